"""Writes result files: owner-only permissions, no overwriting, and no partial records if the disk fills."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from itertools import accumulate
from pathlib import Path
from time import monotonic

from hemiflow.engine.errors import OutputError

FLUSH_INTERVAL_S = 0.25
_MAX_PENDING_RECORDS = 1000


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError in the `with` block to an OutputError that names `path`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, FileExistsError) and path.exists():
            raise make_file_exists_error(path) from None
        reason = "a parent path is not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise OutputError(f"{path} cannot be written: {reason}.") from None


def make_file_exists_error(path: Path) -> OutputError:
    """Return the error for an attempt to overwrite the result file `path`."""
    return OutputError(
        f"{path} already exists, and results are never overwritten. Choose another output directory."
    )


def create_private_file(path: Path) -> FileIO:
    """Create `path` and its missing directories, accessible to the owner only, and return it open for writing.

    Raises:
        OutputError: The file exists or cannot be created.
    """
    with translate_write_errors(path):
        return _create_file(path, is_private=True)


def write_result_atomically(path: Path, content: bytes) -> None:
    """Atomically create or replace the result file `path` with `content`, accessible to the owner only.

    Raises:
        OutputError: The file cannot be written. Its previous content is then unchanged.
    """
    with translate_write_errors(path):
        write_atomically(path, content, is_private=True)


def write_atomically(path: Path, content: bytes, *, is_private: bool = False) -> None:
    """Create or replace a file so that no reader sees partial content, even with concurrent writers.

    Args:
        path: The file. Its missing directories are created.
        content: The complete content.
        is_private: Whether only the owner may access the file and the new directories. Otherwise the umask applies.

    Raises:
        OSError: The file cannot be written. Its previous content is then unchanged.
    """
    temporary_path = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    file = _create_file(temporary_path, is_private=is_private)
    try:
        with file:
            _write_all(file, content)
        temporary_path.replace(path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _create_file(path: Path, *, is_private: bool) -> FileIO:
    directory_mode, file_mode = (0o700, 0o600) if is_private else (0o777, 0o666)
    # `mkdir(parents=True)` would apply the mode to the last directory only.
    for directory in reversed(path.parents):
        if not directory.is_dir():
            directory.mkdir(mode=directory_mode, exist_ok=True)
    return FileIO(path, "x", opener=lambda name, flags: os.open(name, flags, file_mode))


class RecordAppender:
    """A buffered writer that creates the private file `path` and appends complete records to it.

    If the process is killed, at most the last FLUSH_INTERVAL_S of records is lost. The constructor and all
    methods raise OutputError if the file cannot be written.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = create_private_file(path)
        self._pending_records: list[bytes] = []
        self._provisional_records = b""
        self._committed_size_bytes = 0
        self._next_flush_s = 0.0

    def append_record(self, record: bytes) -> None:
        """Buffer `record`, and flush if a flush is due."""
        self._pending_records.append(record)
        self.flush_if_due()

    def set_provisional_records(self, records: bytes, final_records: bytes) -> None:
        """Append `final_records`, and write `records` at the end of the file until the next call replaces them."""
        self._provisional_records = records
        self.append_record(final_records)

    def flush_if_due(self) -> None:
        """Flush pending records if FLUSH_INTERVAL_S has elapsed or the buffer is full."""
        if self._pending_records and (
            monotonic() >= self._next_flush_s or len(self._pending_records) >= _MAX_PENDING_RECORDS
        ):
            self.flush()

    def flush(self) -> None:
        """Write the pending and provisional records. On failure, truncate to the last complete record."""
        records, self._pending_records = self._pending_records, []
        self._next_flush_s = monotonic() + FLUSH_INTERVAL_S
        with translate_write_errors(self._path):
            self._file.seek(self._committed_size_bytes)
            try:
                _write_all(self._file, b"".join([*records, self._provisional_records]))
                self._file.truncate()
                self._committed_size_bytes += sum(map(len, records))
            except OSError:
                end_offsets = accumulate(map(len, records), initial=self._committed_size_bytes)
                self._committed_size_bytes = max(
                    offset for offset in end_offsets if offset <= self._file.tell()
                )
                self._file.truncate(self._committed_size_bytes)
                raise

    def close(self) -> None:
        """Flush and close the file."""
        with self._file:
            self.flush()


def _write_all(file: FileIO, content: bytes) -> None:
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[file.write(remaining) :]
