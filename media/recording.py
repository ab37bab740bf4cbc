"""The recording's container format: a signature, followed by MessagePack records that each have a CRC-32.

The file is append-only, so every complete record remains readable if the writer is killed.
"""

import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgpack

from hemiflow.engine.errors import InputError, TruncatedInputError
from hemiflow.engine.streams import MAX_CHANNELS

RECORDING_SUFFIX = ".hemiflow"
RECORDING_FORMAT_VERSION = 1
RECORDING_SIGNATURE = b"hemiflow recording\n"
MAX_RECORD_BYTES = 32 << 20
MAX_RECORD_VALUES = 1_000_000


def pack_record(record: dict[str, Any]) -> bytes:
    """Return `record` as the MessagePack array `[crc32, body]`."""
    body = msgpack.packb(record)
    return bytes(msgpack.packb([zlib.crc32(body), body]))


def _unpack_record_body(body: bytes) -> Any:
    """Unpack `body`, and raise OverflowError if it has more than `MAX_RECORD_VALUES` values in total.

    One byte can expand to 60 in memory, and msgpack's own limits apply only to each list or dict separately.
    """
    if len(body) <= MAX_RECORD_VALUES:
        return msgpack.unpackb(body, max_array_len=min(len(body), MAX_CHANNELS))
    value_count = 0

    def count_values(container: Any) -> Any:
        nonlocal value_count
        if (value_count := value_count + len(container) + 1) > MAX_RECORD_VALUES:
            raise OverflowError
        return container

    limits = {"max_array_len": MAX_CHANNELS, "max_map_len": MAX_CHANNELS}
    return msgpack.unpackb(body, list_hook=count_values, object_hook=count_values, **limits)


def read_records(path: Path) -> Generator[dict[str, Any]]:
    """Yield the records of the recording at `path`, starting with the header.

    Raises:
        InputError: The file is unreadable, is not a recording, or has an unsupported format version.
        TruncatedInputError: A record is corrupt or too large, or the end record is missing. All the valid records
            before it are yielded first.
    """
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        if file.read(len(RECORDING_SIGNATURE)) != RECORDING_SIGNATURE:
            raise InputError(f"{path} is not a hemiflow recording.")
        limits = {"max_buffer_size": MAX_RECORD_BYTES, "max_array_len": 2, "max_map_len": 0}
        try:
            for checksum, body in msgpack.Unpacker(file, **limits):
                if zlib.crc32(body) != checksum:
                    raise ValueError("record checksum mismatch")
                record = _unpack_record_body(body)
                if record.get("format", RECORDING_FORMAT_VERSION) != RECORDING_FORMAT_VERSION:
                    raise InputError(
                        f"{path} has format version {record['format']}, so it needs a newer hemiflow."
                    )
                yield record
                if "end" in record:
                    return
        except (msgpack.BufferFull, OverflowError):
            raise TruncatedInputError(
                f"{path} is corrupt, or has a record that exceeds the limit of {MAX_RECORD_BYTES >> 20} MiB or "
                f"{MAX_RECORD_VALUES:,} values. The results cover the preceding records."
            ) from None
        except (ValueError, TypeError, AttributeError, msgpack.UnpackException):
            raise TruncatedInputError(
                f"{path} is corrupt. The results cover the records before the first invalid one."
            ) from None
    raise TruncatedInputError(
        f"{path} was not finished: it has no end record, as after a crash. The results cover all of its records."
    )
