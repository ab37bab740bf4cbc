"""Tests of atomic writes and file permissions."""

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from hemiflow.engine.errors import OutputError
from hemiflow.engine.files import write_atomically, write_result_atomically


def get_permissions(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_concurrent_writers_leave_one_complete_file(tmp_path):
    contents = [bytes([index]) * 100_000 for index in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda content: write_atomically(tmp_path / "file", content), contents))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
    assert (tmp_path / "file").read_bytes() in contents


def test_result_file_and_its_new_directories_are_private(tmp_path):
    path = tmp_path / "outer" / "inner" / "file"
    write_result_atomically(path, b"content")
    assert list(map(get_permissions, [path, *path.parents[:2]])) == [0o600, 0o700, 0o700]


def test_non_private_file_has_default_permissions(tmp_path):
    (tmp_path / "reference").touch()
    write_atomically(tmp_path / "file", b"content")
    assert get_permissions(tmp_path / "file") == get_permissions(tmp_path / "reference")


def test_failed_replacement_removes_the_temporary_file(tmp_path):
    (tmp_path / "directory").mkdir()
    with pytest.raises(OutputError, match="directory cannot be written"):
        write_result_atomically(tmp_path / "directory", b"content")
    assert [path.name for path in tmp_path.iterdir()] == ["directory"]
