"""Persists a node's per-subject state across visits, as JSON records with checksums in an SQLite file.

SQLite provides the exclusive lock against a second session, and writes that stay atomic on a kill or a full disk.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import ModelError, OutputError
from hemiflow.engine.files import create_private_file, translate_write_errors

FORMAT_VERSION = 1

StoreKind = Literal["taught labels", "baselines"]
_APPLICATION_IDS: dict[StoreKind, int] = {"taught labels": 0x68665431, "baselines": 0x68664231}
_UNMODIFIED_NOTE = "The file was not modified."


def _check_subject_directory(path: Path) -> Path:
    # "${person}/taught.sqlite" with an empty parameter would resolve to one file shared by all subjects.
    if path.root and len(path.parts) <= 2:
        raise ValueError(
            "the file must be in a per-subject directory, and no parameter in its path may be empty"
        )
    return path


SubjectFilePath = Annotated[FilePath, AfterValidator(_check_subject_directory)]


class RecordStore:
    """A key-value store of `kind` at `path`, locked until `close`. If `path` is None, it is in memory only.

    Raises:
        ModelError: The file is corrupt, or has another kind or format version.
        OutputError: The file is locked or cannot be written.
    """

    def __init__(self, path: Path | None, kind: StoreKind) -> None:
        self.path = path
        self._kind = kind
        if path and not path.exists():
            create_private_file(path).close()
        with self._translate_sqlite_errors():
            self._connection = sqlite3.connect(
                path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
            )
        try:
            with self._translate_sqlite_errors():
                self.initial_records = self._lock_and_read_records()
                """The records by name at the time of opening, oldest first."""
            if path:
                with translate_write_errors(path):
                    path.chmod(0o600)
        except BaseException:
            self.close()
            raise

    def _lock_and_read_records(self) -> dict[str, Any]:
        """Take the exclusive lock, initialize a new file, verify its integrity, and return its records by name."""
        execute = self._connection.execute
        execute("PRAGMA locking_mode = EXCLUSIVE")
        execute("PRAGMA secure_delete = ON")
        # The first read rolls back an interrupted transaction. SQLite reports 0 pages for a 1-byte file too.
        is_new = execute("PRAGMA page_count").fetchone() == (0,) and not (
            self.path and self.path.stat().st_size
        )
        execute("BEGIN EXCLUSIVE")
        if is_new:
            execute(f"PRAGMA application_id = {_APPLICATION_IDS[self._kind]}")
            execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            execute("CREATE TABLE records (name TEXT PRIMARY KEY, json BLOB, crc32 INTEGER)")
        if execute("PRAGMA application_id").fetchone() != (_APPLICATION_IDS[self._kind],):
            raise self._make_file_type_error()
        if (version := execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
            raise ModelError(
                f"{self.path} has format version {version}, not {FORMAT_VERSION}, so it needs a newer hemiflow. "
                f"{_UNMODIFIED_NOTE}"
            )
        records = execute("SELECT name, CAST(json AS BLOB), crc32 FROM records ORDER BY rowid").fetchall()
        is_intact = execute("PRAGMA integrity_check").fetchone() == ("ok",)
        if not is_intact or any(zlib.crc32(payload or b"") != checksum for _, payload, checksum in records):
            raise self.make_corruption_error()
        execute("COMMIT")
        return {name: json.loads(payload) for name, payload, _ in records}

    def put_record(self, name: str, record: Any) -> None:
        """Commit the JSON-serializable `record` under `name`. Raises OutputError if the write fails."""
        payload = json.dumps(record).encode()
        with self._translate_sqlite_errors():
            self._connection.execute(
                "REPLACE INTO records VALUES (?, ?, ?)", (name, payload, zlib.crc32(payload))
            )

    def close(self) -> None:
        """Close the file and release its lock."""
        self._connection.close()

    def make_corruption_error(self) -> ModelError:
        """Return the error to raise if the file or one of its records is corrupt."""
        return ModelError(
            f"{self.path} is corrupt. {_UNMODIFIED_NOTE} Restore a backup, or specify a new file."
        )

    def _make_file_type_error(self) -> ModelError:
        return ModelError(f"{self.path} is not a hemiflow file of {self._kind}. {_UNMODIFIED_NOTE}")

    @contextmanager
    def _translate_sqlite_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            error_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if error_code == sqlite3.SQLITE_BUSY:
                raise OutputError(
                    f"{self.path} is in use by another session or node. {_UNMODIFIED_NOTE}"
                ) from None
            if error_code == sqlite3.SQLITE_NOTADB:
                raise self._make_file_type_error() from None
            if error_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise self.make_corruption_error() from None
            raise OutputError(f"{self.path} cannot be written: {error}.") from None
