"""Parses YAML into lists, dicts and strings, and records the line number of each value.

Scalars remain strings until a setting validates them against its type. So `0123` is unchanged in a string
setting, and `on` is true only in a boolean setting.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from hemiflow.engine.config.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    GraphError,
    KeyPath,
)
from hemiflow.engine.text import open_text

MAX_CHARACTERS = 250_000
MAX_VALUES = 50_000
MAX_DEPTH = 20
_CURLY_QUOTES = ("\u201c", "\u201d", "\u201e", "\u2018", "\u2019")


@dataclass
class Document:
    """A parsed YAML file with source locations.

    Attributes:
        name: The file name to display in diagnostics.
        content: The root value: nested dicts, lists, strings and None.
        directory: The base directory for references to other files.
        lines: The 1-based line number of each key path.
        diagnostics: The errors that did not stop parsing.
    """

    name: str
    content: Any
    directory: Path = Path()
    lines: dict[KeyPath, int] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def find_line(self, key_path: Sequence[str | int]) -> int | None:
        """Return the line of `key_path`, or of its nearest ancestor in the file, or None if there is none."""
        for length in range(len(key_path), -1, -1):
            if line := self.lines.get(tuple(key_path[:length])):
                return line
        return None

    def create_diagnostic(
        self, key_path: Sequence[str | int], code: DiagnosticCode, message: str, hint: str = ""
    ) -> Diagnostic:
        """Return a diagnostic at the line of `key_path`."""
        return Diagnostic(self.name, self.find_line(key_path), tuple(key_path), code, message, hint)

    def locate_diagnostic(self, diagnostic: Diagnostic, parent_path: Sequence[str | int]) -> Diagnostic:
        """Return `diagnostic`, whose key path is relative to `parent_path`, with its location in this file."""
        key_path = (*parent_path, *diagnostic.key_path)
        return replace(diagnostic, file=self.name, line=self.find_line(key_path), key_path=key_path)

    def get_sections(self, kind: str, version: int, required_section: str) -> dict[str, Any]:
        """Return the top-level mapping. `kind`, such as "graph", and `required_section` appear in error messages.

        Raises:
            GraphError: If the root is not a mapping, or it declares a format version other than `version`.
        """
        if not isinstance(self.content, dict):
            message = f'a {kind} needs "version: {version}" and a "{required_section}:" section.'
            raise GraphError([Diagnostic(self.name, 1, (), DiagnosticCode.MISSING_VALUE, message)])
        if str(actual_version := self.content.get("version", version)) not in (str(version), f"{version}.0"):
            message = f"this hemiflow reads {kind}s of version {version}, not {actual_version}."
            raise GraphError([self.create_diagnostic(["version"], DiagnosticCode.INVALID_VALUE, message)])
        return self.content


def read_document(path: Path, name: str | None = None, encoding: str | None = None) -> Document:
    """Parse the YAML file at `path`. `name` replaces the path in diagnostics; `encoding` skips detection.

    Raises:
        GraphError: If the file is not valid YAML or exceeds a limit.
        InputError: If the file cannot be read as text.
    """
    document = Document(name or str(path), None, path.parent)
    with open_text(path, encoding) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        message = f"the file is longer than the limit of {MAX_CHARACTERS:,} characters."
        raise GraphError([document.create_diagnostic((), DiagnosticCode.LIMIT_EXCEEDED, message)])
    depth_diagnostic = document.create_diagnostic(
        (), DiagnosticCode.LIMIT_EXCEEDED, f"values exceed the maximum nesting depth of {MAX_DEPTH}."
    )
    yaml = YAML(typ="safe", pure=True)
    # YAML allows redefining an anchor, and the warning would quote lines that may contain a password.
    yaml.composer.warn_double_anchors = False
    # The scanner is quadratic in the depth. Before ruamel.yaml 0.19, only the recursion limit bounds it.
    yaml.max_depth = 2 * MAX_DEPTH
    try:
        # Text pasted from a web page may be indented with no-break spaces, which are not YAML whitespace.
        root = yaml.compose(text.replace("\N{NO-BREAK SPACE}", " "))
    except MarkedYAMLError as error:
        is_depth_error = "maximum depth" in str(error.problem)
        raise GraphError(
            [depth_diagnostic if is_depth_error else _translate_syntax_error(document.name, text, error)]
        ) from None
    except (YAMLError, AssertionError, OverflowError, ValueError):
        # ruamel.yaml raises the last three for an unsupported %YAML version or an out-of-range escape.
        message = "this is not a YAML text file."
        raise GraphError([document.create_diagnostic((), DiagnosticCode.INVALID_SYNTAX, message)]) from None
    except RecursionError:
        raise GraphError([depth_diagnostic]) from None
    if root is not None:
        document.lines[()] = root.start_mark.line + 1
        document.content = _NodeConverter(document).read_value(root, ())
    return document


def _translate_syntax_error(name: str, text: str, error: MarkedYAMLError) -> Diagnostic:
    is_unclosed = any(keyword in (error.context or "") for keyword in ("flow", "quoted", "simple key"))
    mark = error.context_mark if is_unclosed else error.problem_mark
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    if "\t" in line:
        hint = "Use spaces: YAML does not allow tabs here."
    elif "escape" in str(error.problem):
        hint = "Use single quotes for text that contains a backslash, such as a Windows path."
    elif line.startswith("```"):
        hint = "Remove the lines of backticks."
    elif "${" in line or "*" in line:
        hint = 'Put quotes around values that contain ${...} or *, as in "${out}/frames.csv".'
    else:
        hint = "Check the indentation, the quotes and the brackets, and that a space follows each colon."
    # The token parsed as an alias or a tag may be a password that starts with * or !.
    reason = re.sub(r"(alias|tag handle) .*", r"\1", str(error.problem))
    message = f"this is not valid YAML: {reason}."
    return Diagnostic(name, mark.line + 1, (), DiagnosticCode.INVALID_SYNTAX, message, hint)


class _NodeConverter:
    """Converts YAML nodes to Python values within the size limits, and records line numbers in `document`."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._value_count = self._character_count = 0

    def read_value(self, node: Node, key_path: KeyPath) -> Any:
        """Return the value of `node`, located at `key_path`. Raises GraphError if it is invalid or exceeds a limit."""
        self._value_count += 1
        if self._value_count > MAX_VALUES or len(key_path) > MAX_DEPTH:
            message = (
                f"with aliases expanded, the file exceeds {MAX_VALUES:,} values or a depth of {MAX_DEPTH}."
            )
            raise self._create_error(node, key_path, DiagnosticCode.LIMIT_EXCEEDED, message)
        if not str(node.tag).startswith("tag:yaml.org,2002:"):
            message = "YAML parses a value that starts with ! as a tag."
            hint = "Put quotes around the value."
            raise self._create_error(node, key_path, DiagnosticCode.INVALID_SYNTAX, message, hint)
        if isinstance(node, MappingNode):
            return self._read_mapping(node, key_path)
        if isinstance(node, SequenceNode):
            for index, child in enumerate(node.value):
                self._document.lines[*key_path, index] = child.start_mark.line + 1
            return [self.read_value(child, (*key_path, index)) for index, child in enumerate(node.value)]
        return self._read_scalar(cast(ScalarNode, node), key_path)

    def _read_scalar(self, node: ScalarNode, key_path: KeyPath) -> str | None:
        if not node.style and node.value.startswith(_CURLY_QUOTES):
            message = "YAML parses curly quotes as part of the value. Use straight quotes."
            self._document.diagnostics.append(
                self._create_diagnostic(node, key_path, DiagnosticCode.INVALID_SYNTAX, message)
            )
        return None if str(node.tag).endswith(":null") else self._read_text(node, key_path)

    def _read_text(self, scalar: Node, key_path: KeyPath) -> str:
        self._character_count += len(scalar.value)
        if self._character_count > 4 * MAX_CHARACTERS:
            message = (
                f"with aliases expanded, the file exceeds the limit of {4 * MAX_CHARACTERS:,} characters."
            )
            raise self._create_error(scalar, key_path, DiagnosticCode.LIMIT_EXCEEDED, message)
        return str(scalar.value)

    def _read_mapping(self, node: MappingNode, key_path: KeyPath) -> dict[str, Any]:
        merged_entries: dict[str, Any] = {}
        explicit_entries: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                message = "a key must be a scalar. Put quotes around values that contain ${...}."
                raise self._create_error(key, key_path, DiagnosticCode.INVALID_SYNTAX, message)
            child_path = (*key_path, self._read_text(key, key_path))
            if key.value == "<<":
                for parent in reversed(value.value if isinstance(value, SequenceNode) else [value]):
                    if not isinstance(parent, MappingNode):
                        message = '"<<" merges mappings only.'
                        raise self._create_error(key, child_path, DiagnosticCode.INVALID_SYNTAX, message)
                    merged_entries |= self.read_value(parent, child_path)
            elif key.value in explicit_entries:
                message = f'"{key.value}" is already defined on line {self._document.lines[child_path]}.'
                hint = "Remove or rename one of the keys."
                self._document.diagnostics.append(
                    self._create_diagnostic(key, child_path, DiagnosticCode.DUPLICATE_NAME, message, hint)
                )
            else:
                self._document.lines[child_path] = key.start_mark.line + 1
                explicit_entries[key.value] = self.read_value(value, child_path)
        return merged_entries | explicit_entries

    def _create_diagnostic(
        self, node: Node, key_path: KeyPath, code: DiagnosticCode, message: str, hint: str = ""
    ) -> Diagnostic:
        return Diagnostic(self._document.name, node.start_mark.line + 1, key_path, code, message, hint)

    def _create_error(
        self, node: Node, key_path: KeyPath, code: DiagnosticCode, message: str, hint: str = ""
    ) -> GraphError:
        return GraphError([self._create_diagnostic(node, key_path, code, message, hint)])
