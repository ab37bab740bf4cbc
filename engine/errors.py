"""The exception hierarchy and hint formatting. Messages are self-contained and printed without a traceback."""

import os
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from hemiflow.engine.redaction import redact_secrets

_MAX_LISTED_CANDIDATES = 12
_LIBRARY_PATH_PARTS = ("site-packages", "<", str(Path(__file__).parent), str(Path(os.__file__).parent))


class HemiflowError(Exception):
    """Base class of all errors whose message is intended for the user."""


class SettingError(HemiflowError):
    """A node's settings are invalid.

    Args:
        *messages: One per error. Each continues the prefix `node "NAME" ...`.
        at: The key path of the invalid value, starting with the setting's name. It selects the line to report.
        hint: How to fix the error: one string for all messages, or one per message. It is printed on the next line.
    """

    def __init__(self, *messages: str, at: Sequence[str | int] = (), hint: str | Sequence[str] = "") -> None:
        self.messages = messages
        self.at = tuple(at)
        self.hints = (hint,) * len(messages) if isinstance(hint, str) else tuple(hint)
        super().__init__("\n".join(self.formatted_messages))

    @property
    def formatted_messages(self) -> tuple[str, ...]:
        """Each message, followed by its hint."""
        return tuple(map(append_hint, self.messages, self.hints))


class InputError(HemiflowError):
    """A file or a camera cannot be read."""


class TruncatedInputError(InputError):
    """An input is truncated or has missing segments. The items read are valid, and the run status is `partial`."""


class OutputError(HemiflowError):
    """Results cannot be written."""


class ModelError(HemiflowError):
    """A model file is missing or corrupt, or cannot be downloaded."""


class NodeError(HemiflowError):
    """A node raised an exception during a run."""


def find_closest_match(name: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate of which `name` is a likely typo, ignoring case, or None if none is similar."""
    candidates_by_lowercase = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(name.lower(), candidates_by_lowercase, n=1)
    return candidates_by_lowercase[matches[0]] if matches else None


def format_hint(name: str, candidates: Iterable[str]) -> str:
    """Return a hint that names the closest match to `name`, or else lists `candidates`; "" if there are none."""
    names = list({candidate.lower(): candidate for candidate in candidates}.values())
    if (match := find_closest_match(name, names)) is not None:
        return f'Did you mean "{match}"?'
    if not names:
        return ""
    suffix = ", ..." if len(names) > _MAX_LISTED_CANDIDATES else "."
    return f"Choose from: {', '.join(names[:_MAX_LISTED_CANDIDATES])}{suffix}"


def append_hint(message: str, hint: str) -> str:
    """Return `message`, with `hint` on the next line unless it is empty."""
    return f"{message}\n{hint}" if hint else message


def format_hint_suffix(name: str, candidates: Iterable[str]) -> str:
    """Return `format_hint(name, candidates)` after a line break, to end an exception's message with."""
    return append_hint("", format_hint(name, candidates))


def format_exception(error: BaseException) -> str:
    """Return the message to display for `error`.

    Unless it is a HemiflowError, the message includes the exception type and the innermost traceback location
    in user code, and secrets are redacted.
    """
    if isinstance(error, HemiflowError):
        return str(error)
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[1:]
    user_frames = [
        frame for frame in frames if not any(part in frame.filename for part in _LIBRARY_PATH_PARTS)
    ]
    location = ""
    if frames and not isinstance(error, SyntaxError):
        frame = (user_frames or frames)[-1]
        location = f" ({Path(frame.filename).name}:{frame.lineno})"
    return redact_secrets(f"{type(error).__name__}: {error}{location}")
