"""Tests of text encoding detection."""

import codecs

import pytest

from hemiflow.engine.errors import InputError
from hemiflow.engine.text import open_text

BOM = "\ufeff"
MEBIBYTE = 1 << 20
WESTERN_TEXTS = ["José", "Müller", "µ", "°", "é", "\u201ca\u201d", "it\u2019s", "€", "5 €,±3°,µm²\r\n"]
OTHER_TEXTS = ["मुस्कुराइए", "请微笑", "笑", "🙂", "Ã©"]


@pytest.fixture
def decode_file(tmp_path):
    def decode_bytes(content, encoding=None):
        path = tmp_path / "input.txt"
        path.write_bytes(content)
        with open_text(path, encoding) as file:
            return file.read()

    return decode_bytes


@pytest.mark.parametrize("template", ["{}", "name: {}\n", "subject,label\r\n{},left\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", WESTERN_TEXTS)
def test_short_western_text_is_decoded(decode_file, text, encoding, template):
    expected = template.format(text)
    assert decode_file(expected.encode(encoding)) == expected


@pytest.mark.parametrize("text", OTHER_TEXTS)
def test_valid_utf8_is_never_decoded_as_cp1252(decode_file, text):
    assert decode_file(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["a,b\r\n", "José", *OTHER_TEXTS])
def test_byte_order_mark_selects_encoding(decode_file, text, encoding):
    assert decode_file((BOM + text).encode(encoding)).removeprefix(BOM) == text


@pytest.mark.parametrize("content", [b"", codecs.BOM_UTF8])
def test_empty_file_has_no_text(decode_file, content):
    assert decode_file(content).removeprefix(BOM) == ""


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,2\n".encode("utf-16-le"),
        "a,b\n1,2\n".encode("utf-16-be"),
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        bytes(range(256)),
        bytes(100),
    ],
    ids=["utf-16-le without BOM", "utf-16-be without BOM", "png", "all bytes", "zeros"],
)
def test_null_characters_are_rejected(decode_file, content):
    with pytest.raises(InputError, match="is not a text file"):
        decode_file(content)


@pytest.mark.parametrize("byte", [0x81, 0x8D, 0x8F, 0x90, 0x9D])
def test_byte_undefined_in_cp1252_is_decoded_as_latin1(decode_file, byte):
    assert decode_file(b"Jos\xe9 " + bytes([byte])) == f"José {chr(byte)}"


@pytest.mark.parametrize(
    ("encoding", "offset", "expected"),
    [
        ("utf-8", MEBIBYTE - 100, "José\n"),
        ("cp1252", MEBIBYTE - 100, "José\n"),
        ("utf-8", 3 * MEBIBYTE, "José\n"),
        ("cp1252", 3 * MEBIBYTE, "Jos\ufffd\n"),
    ],
)
def test_encoding_is_detected_from_first_mebibyte(decode_file, encoding, offset, expected):
    content = b"1,2\n" * (offset // 4) + "José\n".encode(encoding)
    assert decode_file(content)[offset:] == expected


def test_encoding_declaration_in_text_is_ignored(decode_file):
    text = "# coding: cp1252\nJosé\n"
    assert decode_file(text.encode()) == text


def test_explicit_encoding_overrides_detection(decode_file):
    assert decode_file("é".encode(), "cp1252") == "Ã©"


def test_missing_file_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        open_text(tmp_path / "missing.csv")
