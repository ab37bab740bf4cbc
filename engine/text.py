"""Opens text files in the encodings that editors and spreadsheets write."""

import math
from pathlib import Path
from typing import TextIO

from hemiflow.engine.errors import InputError

_SAMPLE_BYTES = 1 << 20
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252", "latin_1"]
"""By priority. The first two require a byte order mark, and the last decodes the five bytes that cp1252 lacks."""


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """Open `path` for reading, in `encoding` or else the encoding detected from its first mebibyte.

    Line endings and a UTF-8 byte order mark stay in the text. Undecodable bytes become U+FFFD.

    Raises:
        InputError: If `path` cannot be read, or detection finds binary data.
    """
    try:
        return path.open(encoding=encoding or _detect_encoding(path), errors="replace", newline="")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _detect_encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        # The sample ends at a line end and has an even length, so that no character is truncated.
        sample = file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)
    sample += b" " * (len(sample) % 2)
    # The library's plausibility scores reject or misread short files, so priority decides among valid encodings.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    encoding = min((name for match in matches for name in match.could_be_from_charset), key=_ENCODINGS.index)
    if "\0" in sample.decode(encoding):
        raise InputError(f"{path} is not a text file. Save it as plain text in UTF-8.")
    return encoding
