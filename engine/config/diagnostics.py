"""Errors in graphs, fleet files, recipes and protocols, as data with a source location."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Self

from hemiflow.engine.errors import HemiflowError, SettingError, append_hint
from hemiflow.engine.redaction import redact_secrets

KeyPath = tuple[str | int, ...]
"""The mapping keys and list indices that lead from a document's root to a value."""


class DiagnosticCode(StrEnum):
    """The category of a diagnostic. Code branches on it, never on the message."""

    INVALID_SYNTAX = auto()
    LIMIT_EXCEEDED = auto()
    UNKNOWN_NAME = auto()
    DUPLICATE_NAME = auto()
    MISSING_VALUE = auto()
    MISSING_PARAMETER = auto()
    INVALID_VALUE = auto()
    INVALID_CONNECTION = auto()
    LOAD_FAILED = auto()


@dataclass(frozen=True)
class Diagnostic:
    """One error in a document. `str()` gives `file:line: message`, and the hint on the next line.

    Attributes:
        file: The document's display name, or "" if the error has no location.
        line: The 1-based line number, or None if it is unknown.
        key_path: The path of the invalid value within the document.
        code: The error's category.
        message: What is invalid.
        hint: How to fix it, or "".
        parameters: The top-level graph's parameters from which the invalid value was substituted.
    """

    file: str
    line: int | None
    key_path: KeyPath
    code: DiagnosticCode
    message: str
    hint: str = ""
    parameters: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A message quotes the invalid value, which may be a URL with credentials under the wrong key.
        object.__setattr__(self, "message", redact_secrets(self.message))

    @classmethod
    def from_message(
        cls, code: DiagnosticCode, message: str, hint: str = "", key_path: Sequence[str | int] = ()
    ) -> Self:
        """Create a diagnostic with no file or line. `Document.locate_diagnostic` adds them."""
        return cls("", None, tuple(key_path), code, message, hint)

    def with_prefix(self, prefix: str) -> Self:
        """Return a copy whose message starts with `prefix`, such as `node "face"`."""
        return replace(self, message=f"{prefix} {self.message}")

    @property
    def sort_key(self) -> tuple[str, int]:
        """Orders by file and line, after the diagnostics that have no line."""
        return ("", 0) if self.line is None else (self.file, self.line)

    def __str__(self) -> str:
        location = self.file if self.line is None else f"{self.file}:{self.line}"
        return append_hint(f"{location}: {self.message}" if location else self.message, self.hint)


class GraphError(HemiflowError):
    """A graph, fleet file, recipe or protocol is invalid.

    Attributes:
        diagnostics: All errors that were detected. `mistakes` has the same errors as strings.
    """

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    @property
    def mistakes(self) -> list[str]:
        """The text of each diagnostic."""
        return [str(diagnostic) for diagnostic in self.diagnostics]

    def __str__(self) -> str:
        return "\n".join(self.mistakes)


def to_diagnostics(error: SettingError) -> list[Diagnostic]:
    """Return one diagnostic per message of `error`, with no file and with `error.at` as the key path."""
    code = DiagnosticCode.INVALID_CONNECTION if error.at == ("in",) else DiagnosticCode.INVALID_VALUE
    return [
        Diagnostic.from_message(code, message, hint, error.at)
        for message, hint in zip(error.messages, error.hints, strict=True)
    ]


def remove_duplicates(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return `diagnostics` in order, without those that would print the same text as an earlier one."""
    diagnostics_by_text: dict[str, Diagnostic] = {}
    for diagnostic in diagnostics:
        diagnostics_by_text.setdefault(str(diagnostic), diagnostic)
    return list(diagnostics_by_text.values())
