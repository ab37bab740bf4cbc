"""Tests of CSV parsing, through the `table` source."""

import numpy as np
import pytest

from hemiflow import Graph, HemiflowError
from hemiflow.face.guidance.steps_file import read_steps

CANONICAL_CSV = "time_s,gap_mm,höhe\n0,1.5,1200.25\n0.5,,-2\n1,3.125,4\n"
EXPECTED_ROWS = [
    {"time_s": 0, "gap_mm": 1.5, "höhe": 1200.25},
    {"time_s": 0.5, "gap_mm": np.nan, "höhe": -2},
    {"time_s": 1, "gap_mm": 3.125, "höhe": 4},
]


@pytest.fixture
def read_table(tmp_path):
    """Return a function that writes CSV content to a file and returns the rows that a `table` node reads."""

    def read_rows(content, **settings):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Graph().add("t", "table", path=tmp_path / "t.csv", **settings).stream("t"))

    return read_rows


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_CSV,
        CANONICAL_CSV.replace("-2", "\N{MINUS SIGN}2"),
        CANONICAL_CSV.replace(",", ";").replace(".", ","),
        CANONICAL_CSV.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CANONICAL_CSV.replace("1200.25", '"1,200.25"'),
        CANONICAL_CSV.replace(",", "\t").encode("utf-16"),
        CANONICAL_CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CANONICAL_CSV.replace("\n", "\r").encode("cp1252"),
        CANONICAL_CSV.replace(",", " , ").replace("\n", "\n\n,,\n"),
        CANONICAL_CSV.replace("time_s,gap_mm", "Time (s),GAP mm").replace(",,", ",N/A,"),
        CANONICAL_CSV.replace("\n", ",\n").rstrip(),
        "Visit, clinic\n\nExported,2027\n" + CANONICAL_CSV,
        "sep=;\n" + CANONICAL_CSV.replace(",", ";"),
        "time_ms,gap_mm,höhe,note\n0,1.5,1200.25,a\n500,,-2,\n1000,3.125,4,b\n",
        CANONICAL_CSV.replace("ö", "o\N{COMBINING DIAERESIS}"),
        CANONICAL_CSV.replace("time_s", '"time, s"').encode("utf-8-sig"),
        CANONICAL_CSV.replace("\n1,", "\n\N{BYTE ORDER MARK}time_s,gap_mm,höhe\n1,"),
    ],
    ids=range(17),
)
def test_table_parses_identically_across_dialects_and_encodings(read_table, content):
    np.testing.assert_equal(read_table(content), EXPECTED_ROWS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("1,2\n3,4\n", "no header"),
        ("time_s,a\n", "no rows"),
        ("frame,a\n0,1\n", 'set "time" or "rate"'),
        ("time_s,a,a\n0,1,2\n", 'two columns are named "a"'),
        ("time_s,a\n0,1\n1,tall\n", 't.csv:3: "tall" in column "a" is not a number'),
        ("time_s,a\n1,1\n0,1\n", "t.csv:3: time decreases"),
        ("time_s,a\n0,1\n,1\n", "t.csv:3: .* is not a time"),
        ("time_s,a\n0,1\n1,2,5\n", "t.csv:3: this row has 3 cells"),
        ("time_s,a,b\n0,1,1\n1,2", "t.csv:3: the file is truncated"),
        ("time_s;a\n0;1,234\n", "decimal comma or a thousands separator"),
        (bytes(range(256)) * 9, "not a text file"),
        ('time_s,a,note\n0,1,x\n1,2,"see\n2,3,y\n', "t.csv:3: a quoted cell has no closing quote"),
    ],
    ids=range(13),
)
def test_error_names_cause_for_invalid_table(read_table, content, message):
    with pytest.raises(HemiflowError, match=message):
        read_table(content)


def test_rate_decimal_and_channels_settings_resolve_ambiguous_table(read_table):
    assert read_table("n;a\n0;1,234\n1;2\n", rate=4, decimal=",") == [
        {"time_s": 0, "n": 0, "a": 1.234},
        {"time_s": 0.25, "n": 1, "a": 2},
    ]
    assert read_table("time_s,a,tag\n0,1,0\n1,2,half\n", channels="-tag")[1] == {"time_s": 1, "a": 2}


def test_table_is_read_at_max_column_count(read_table):
    header = ",".join(["time_s", *(f"a_long_name_{index}" for index in range(9999))])
    assert len(read_table(f"{header}\n0{',1' * 9999}\n")[0]) == 10_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("padding", ["", " "])
def test_encoding_is_detected_when_sample_ends_inside_character(read_table, encoding, padding):
    rows = "".join(f"{index},1,{'é' * 20_000}\n" for index in range(30))
    assert read_table(f"{padding}time_s,höhe,note\n{rows}".encode(encoding))[-1] == {"time_s": 29, "höhe": 1}


def test_read_steps_accepts_decimal_comma_in_clock_times_and_durations(tmp_path):
    (tmp_path / "s.csv").write_text("movement;start;end\nrest;0,5s;0:01,500\nsmile;0:02,25;1 min")
    assert [(step.start_s, step.end_s) for step in read_steps(tmp_path / "s.csv")] == [(0.5, 1.5), (2.25, 60)]
