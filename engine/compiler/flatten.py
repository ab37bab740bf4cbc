"""Expands a graph's includes, subgraphs and parameters into a flat set of node entries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hemiflow.engine.compiler.catalog import Catalog
from hemiflow.engine.config.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    GraphError,
    KeyPath,
    to_diagnostics,
)
from hemiflow.engine.config.document import Document
from hemiflow.engine.config.params import UNKNOWN_VALUE, ResolvedValue, estimate_size, substitute_parameters
from hemiflow.engine.config.settings import split_comma_list
from hemiflow.engine.errors import (
    HemiflowError,
    SettingError,
    find_closest_match,
    format_hint,
)

GRAPH_FORMAT_VERSION = 1
MAX_NODES = 1000
MAX_NESTING_DEPTH = 10
MAX_DIAGNOSTICS = 100
MAX_TOTAL_CHARACTERS = 2_000_000
"""The limit for all values in a graph and its subgraphs, after parameter substitution."""

_SECTIONS = ("version", "description", "include", "params", "nodes", "output")
_NODE_NAME_PATTERN = re.compile(r"\w[\w-]*")
_BOOLEAN_ADAPTER = TypeAdapter(bool)


@dataclass
class NodeEntry:
    """A node's definition after parameter substitution, with its location (`document`, `key_path`)."""

    name: str
    type: Any
    settings: dict[str, ResolvedValue]
    inputs: list[str]
    is_enabled: bool
    document: Document
    key_path: KeyPath
    is_explicitly_enabled: bool = False
    """Whether the node has a `when` or `when_set` condition with a known value."""
    parameters_by_key: dict[str | int, tuple[str, ...]] = field(default_factory=dict)
    """For each of the node's keys, the top-level graph's parameters that were substituted into its value."""

    def create_diagnostic(
        self, key_path: Sequence[str | int], code: DiagnosticCode, message: str, hint: str = ""
    ) -> Diagnostic:
        """Return a diagnostic at `key_path` within this node. `message` continues `node "NAME" ...`."""
        return self.locate_diagnostic(Diagnostic.from_message(code, message, hint, key_path))

    def locate_diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        """Return `diagnostic`, whose key path is relative to this node, with the node's location and name."""
        parameters = self.parameters_by_key.get(diagnostic.key_path[0], ()) if diagnostic.key_path else ()
        located_diagnostic = self.document.locate_diagnostic(
            replace(diagnostic, parameters=parameters), self.key_path
        )
        return located_diagnostic.with_prefix(f'node "{self.name}"')


@dataclass
class FlatGraph:
    """A graph with includes and subgraphs expanded. A subgraph's nodes are named `SUBGRAPH/NODE`."""

    entries: dict[str, NodeEntry] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """Maps a subgraph's name to its output nodes, and its `input` to the nodes that the caller connected."""
    params: dict[str, ResolvedValue] = field(default_factory=dict)
    parameter_help: dict[str, str] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def add_diagnostics(self, *diagnostics: Diagnostic) -> None:
        """Record `diagnostics`. Raises GraphError above MAX_DIAGNOSTICS, since each hint costs a search."""
        self.diagnostics += diagnostics
        if len(self.diagnostics) > MAX_DIAGNOSTICS:
            message = f"There are more than {MAX_DIAGNOSTICS} errors. Fix these first."
            overflow_diagnostic = Diagnostic.from_message(DiagnosticCode.LIMIT_EXCEEDED, message)
            raise GraphError([*self.diagnostics[:MAX_DIAGNOSTICS], overflow_diagnostic])


def format_missing_parameter(name: str, *, is_yaml: bool) -> str:
    """Return the message for the missing parameter `name`, in YAML syntax if `is_yaml`, or else the CLI's."""
    return f'parameter "{name}" needs a value. Add {name}{": " if is_yaml else "="}VALUE.'


def flatten_graph(
    document: Document, arguments: Mapping[str, Any], catalog: Catalog, *, allow_missing_parameters: bool
) -> FlatGraph:
    """Expand `document` into a FlatGraph. Recoverable errors are collected in its `diagnostics`.

    Args:
        document: The top-level graph.
        arguments: The values of its parameters, by name.
        catalog: Resolves the names of included graphs and subgraphs.
        allow_missing_parameters: Whether top-level parameters and environment variables may be unset.

    Raises:
        GraphError: If a referenced graph cannot be loaded, the format is unsupported, or a limit is exceeded.
    """
    flattener = _Flattener(catalog, allow_missing_parameters)
    values = {
        name: replace(ResolvedValue.from_raw(value), parameters=(name,)) for name, value in arguments.items()
    }
    flattener.flat_graph.params = flattener.add_graph(document, values, "", None, ())
    return flattener.flat_graph


class _Flattener:
    """Accumulates the nodes of a graph and its subgraphs in `flat_graph`."""

    def __init__(self, catalog: Catalog, allow_missing_parameters: bool) -> None:
        self.flat_graph = FlatGraph()
        self._catalog = catalog
        self._allow_missing_parameters = allow_missing_parameters
        self._start_timestamp = ResolvedValue.from_raw(datetime.now().strftime("%Y-%m-%d_%H-%M-%S"))
        self._loaded_graph_count = self._character_count = 0
        self._documents_by_path: dict[Path, Document] = {}

    def add_graph(
        self,
        document: Document,
        arguments: Mapping[str, ResolvedValue],
        prefix: str,
        caller: NodeEntry | None,
        ancestor_paths: tuple[Path, ...],
    ) -> dict[str, ResolvedValue]:
        """Add the nodes of `document` and its includes, and return its resolved parameters.

        Args:
            document: The graph.
            arguments: The values of its parameters, by name.
            prefix: Prepended to its node names: "" at the top level, or `SUBGRAPH/`.
            caller: The entry that uses it as a subgraph, or None at the top level.
            ancestor_paths: The enclosing graphs' files, for cycle detection.
        """
        documents = self._expand_includes(document, ancestor_paths, set())
        params = self._resolve_parameters(
            [member_document for member_document, _ in documents], arguments, prefix, caller
        )
        for member_document, document_ancestors in documents:
            for name, definition in self._get_section(member_document, "nodes").items():
                self._add_node(member_document, name, definition, params, prefix, document_ancestors)
        return params

    def _expand_includes(
        self, document: Document, ancestor_paths: tuple[Path, ...], visited_paths: set[Path]
    ) -> list[tuple[Document, tuple[Path, ...]]]:
        """Return the transitively included graphs, each once, and then `document`, each with its ancestor paths."""
        self.flat_graph.add_diagnostics(*document.diagnostics)
        content = document.get_sections("graph", GRAPH_FORMAT_VERSION, "nodes")
        unknown_sections = [section for section in content if section not in _SECTIONS]
        for section in unknown_sections:
            if is_node_definition(content[section]):
                hint = 'If it is a node, indent it under "nodes:".'
            else:
                hint = format_hint(section, _SECTIONS)
            message = f'a graph has no section "{section}".'
            self._report_error(document, [section], DiagnosticCode.UNKNOWN_NAME, message, hint)
        if not (content.get("nodes") or content.get("include") or unknown_sections):
            message = 'the graph has no nodes. List them under "nodes:".'
            self._report_error(document, ["nodes"], DiagnosticCode.MISSING_VALUE, message)
        documents = []
        for name in _to_name_list(content.get("include")):
            path, included_document = self._load_graph(name, document, ("include",), ancestor_paths)
            if path not in visited_paths:
                visited_paths.add(path)
                documents += self._expand_includes(included_document, (*ancestor_paths, path), visited_paths)
        return [*documents, (document, ancestor_paths)]

    def _load_graph(
        self, name: str, referrer: Document, key_path: KeyPath, ancestor_paths: tuple[Path, ...]
    ) -> tuple[Path, Document]:
        self._loaded_graph_count += 1
        try:
            path = self._catalog.find_graph(name, referrer.directory).resolve()
            if path in ancestor_paths:
                raise SettingError(f'"{name}" references itself. Move the shared nodes to a separate graph.')
            if len(ancestor_paths) >= MAX_NESTING_DEPTH or self._loaded_graph_count > MAX_NODES:
                raise SettingError(
                    f"graphs exceed a nesting depth of {MAX_NESTING_DEPTH}, or {MAX_NODES} references."
                )
            if path not in self._documents_by_path:
                self._documents_by_path[path] = self._catalog.read_graph(name, referrer.directory)
            return path, self._documents_by_path[path]
        except GraphError as error:
            raise GraphError([*self.flat_graph.diagnostics, *error.diagnostics]) from None
        except HemiflowError as error:
            diagnostic = referrer.create_diagnostic(key_path, DiagnosticCode.LOAD_FAILED, str(error))
            raise GraphError([*self.flat_graph.diagnostics, diagnostic]) from None

    def _resolve_parameters(
        self,
        documents: list[Document],
        arguments: Mapping[str, ResolvedValue],
        prefix: str,
        caller: NodeEntry | None,
    ) -> dict[str, ResolvedValue]:
        declarations: dict[str, tuple[Document, dict[str, Any]]] = {}
        for document in documents:
            for name, definition in self._get_section(document, "params").items():
                definition = (
                    definition
                    if isinstance(definition, dict)
                    else {}
                    if definition is None
                    else {"default": definition}
                )
                for key in definition.keys() - {"help", "default"}:
                    message = f'parameter "{name}" has the unknown key "{key}".'
                    hint = format_hint(key, ["help", "default"])
                    self._report_error(
                        document, ["params", name, key], DiagnosticCode.UNKNOWN_NAME, message, hint
                    )
                declarations[name] = (
                    document,
                    (declarations[name][1] if name in declarations else {}) | definition,
                )
        # Arguments come from the node that uses the subgraph, or else from outside any file.
        caller_document = caller.document if caller else Document(documents[-1].name, None)
        caller_path = caller.key_path if caller else ()
        for name in arguments.keys() - declarations.keys():
            message, hint = f'there is no parameter "{name}".', format_hint(name, declarations)
            self._report_error(caller_document, caller_path, DiagnosticCode.UNKNOWN_NAME, message, hint)
        params = {"now": self._start_timestamp}
        for name, (document, definition) in declarations.items():
            if not prefix:
                default = definition.get("default", "required")
                default_suffix = (
                    "" if default is None else f" ({'default: ' * ('default' in definition)}{default})"
                )
                self.flat_graph.parameter_help[name] = (
                    f"{definition.get('help') or ''}{default_suffix}".strip()
                )
            if name in arguments:
                params[name] = arguments[name]
            elif "default" in definition:
                params[name] = self._resolve_value(
                    definition["default"], params, document, ("params", name), f'parameter "{name}"'
                )
            else:
                params[name] = UNKNOWN_VALUE
                if prefix or not self._allow_missing_parameters:
                    diagnostic = caller_document.create_diagnostic(
                        caller_path,
                        DiagnosticCode.MISSING_PARAMETER,
                        format_missing_parameter(name, is_yaml=caller is not None),
                        str(definition.get("help", "")).rstrip(),
                    )
                    self.flat_graph.add_diagnostics(replace(diagnostic, parameters=() if caller else (name,)))
        return params

    def _add_node(
        self,
        document: Document,
        name: str,
        definition: Any,
        params: Mapping[str, ResolvedValue],
        prefix: str,
        ancestor_paths: tuple[Path, ...],
    ) -> None:
        key_path: KeyPath = ("nodes", name)
        entry = NodeEntry(prefix + name, None, {}, [], True, document, key_path)
        if len(self.flat_graph.entries) >= MAX_NODES:
            message = f"exceeds the limit of {MAX_NODES} nodes."
            raise GraphError([entry.create_diagnostic((), DiagnosticCode.LIMIT_EXCEEDED, message)])
        if entry.name in self.flat_graph.entries or entry.name in self.flat_graph.aliases:
            message, hint = "is already defined in an included graph.", "Rename it."
            self.flat_graph.add_diagnostics(
                entry.create_diagnostic((), DiagnosticCode.DUPLICATE_NAME, message, hint)
            )
            return
        if not _NODE_NAME_PATTERN.fullmatch(name):
            message = "needs a name that contains only letters, digits, _ and -."
            self.flat_graph.add_diagnostics(
                entry.create_diagnostic((), DiagnosticCode.INVALID_VALUE, message)
            )
        self.flat_graph.entries[entry.name] = entry
        if not isinstance(definition, dict) or not (definition.get("type") or definition.get("graph")):
            message, hint = 'has no "type".', _format_missing_type_hint(definition)
            self.flat_graph.add_diagnostics(
                entry.create_diagnostic((), DiagnosticCode.MISSING_VALUE, message, hint)
            )
            return
        message_prefix = f'node "{entry.name}"'
        entry.settings = {
            key: self._resolve_value(value, params, document, (*key_path, key), message_prefix)
            for key, value in definition.items()
        }
        entry.parameters_by_key = {key: value.parameters for key, value in entry.settings.items()}
        inputs = entry.settings.pop("in", ResolvedValue.from_raw(None))
        entry.inputs = [
            reference if reference == "*" else prefix + reference for reference in _to_name_list(inputs.raw)
        ]
        entry.is_explicitly_enabled = any(
            entry.settings.get(key, UNKNOWN_VALUE).is_known for key in ("when", "when_set")
        )
        entry.is_enabled = inputs.is_known and self._evaluate_condition(
            entry, entry.settings.pop("when", UNKNOWN_VALUE)
        )
        if (
            required_value := entry.settings.pop("when_set", UNKNOWN_VALUE)
        ).is_known and required_value.raw in (None, ""):
            entry.is_enabled = False
        if "type" in definition:
            type_value = entry.settings.pop("type")
            entry.type = (type_value.raw or "") if type_value.is_known else None
        elif (graph := entry.settings.pop("graph")).is_known:
            self._add_subgraph(entry, str(graph.raw), ancestor_paths)

    def _add_subgraph(self, entry: NodeEntry, graph_name: str, ancestor_paths: tuple[Path, ...]) -> None:
        del self.flat_graph.entries[entry.name]
        path, subgraph = self._load_graph(
            graph_name, entry.document, (*entry.key_path, "graph"), ancestor_paths
        )
        prefix = f"{entry.name}/"
        self.add_graph(subgraph, entry.settings, prefix, entry, (*ancestor_paths, path))
        subgraph_entries = [
            child for name, child in self.flat_graph.entries.items() if name.startswith(prefix)
        ]
        for child in subgraph_entries:
            child.is_enabled &= entry.is_enabled
        if entry.inputs:
            self.flat_graph.aliases[f"{prefix}input"] = entry.inputs
        output_names = [prefix + name for name in _to_name_list(subgraph.content.get("output"))]
        self.flat_graph.aliases[entry.name] = output_names or [child.name for child in subgraph_entries[-1:]]

    def _evaluate_condition(self, entry: NodeEntry, when: ResolvedValue) -> bool:
        try:
            return not when.is_known or (when.raw is not None and _BOOLEAN_ADAPTER.validate_python(when.raw))
        except ValidationError:
            condition_text = entry.document.content["nodes"][entry.key_path[1]]["when"]
            message = f'needs "when: {condition_text}" to be true or false, but it is "{when.redacted}".'
            self.flat_graph.add_diagnostics(
                entry.create_diagnostic(["when"], DiagnosticCode.INVALID_VALUE, message)
            )
            return False

    def _resolve_value(
        self,
        template: Any,
        params: Mapping[str, ResolvedValue],
        document: Document,
        key_path: KeyPath,
        message_prefix: str,
    ) -> ResolvedValue:
        try:
            value = substitute_parameters(
                template, params, require_environment=not self._allow_missing_parameters
            )
        except SettingError as error:
            for diagnostic in to_diagnostics(error):
                self.flat_graph.add_diagnostics(
                    document.locate_diagnostic(diagnostic.with_prefix(message_prefix), key_path)
                )
            return UNKNOWN_VALUE
        self._character_count += len(message_prefix) + estimate_size(template) + estimate_size(value.raw)
        if self._character_count > MAX_TOTAL_CHARACTERS:
            message = f"the total size of the graph's values exceeds the limit of {MAX_TOTAL_CHARACTERS:,} characters."
            raise GraphError([document.create_diagnostic(key_path, DiagnosticCode.LIMIT_EXCEEDED, message)])
        return value

    def _get_section(self, document: Document, name: str) -> dict[str, Any]:
        section = document.content.get(name) or {}
        if isinstance(section, dict):
            return section
        message = f'"{name}" must be a mapping: lines of the form "name: {{...}}", with no dashes.'
        self._report_error(document, [name], DiagnosticCode.INVALID_VALUE, message)
        return {}

    def _report_error(
        self,
        document: Document,
        key_path: Sequence[str | int],
        code: DiagnosticCode,
        message: str,
        hint: str = "",
    ) -> None:
        self.flat_graph.add_diagnostics(document.create_diagnostic(key_path, code, message, hint))


def is_node_definition(value: Any) -> bool:
    """Return whether `value` is a dict with a "type" or "graph" key."""
    return isinstance(value, dict) and ("type" in value or "graph" in value)


def _format_missing_type_hint(definition: Any) -> str:
    if definition is None:
        return "Indent its settings further than its name."
    if not isinstance(definition, dict):
        return 'If it is a setting of the node above, indent it further. A node is "name: {type: ...}".'
    if any(key.startswith("type:") for key in definition):
        return "Put a space after each colon."
    if typo := next((key for key in definition if key != "type" and find_closest_match(key, ["type"])), None):
        return f'Is "{typo}" a typo for "type"?'
    return "List the types with: hemiflow nodes"


def _to_name_list(value: Any) -> list[str]:
    value = split_comma_list(value)
    return [] if value is None else [str(name) for name in (value if isinstance(value, list) else [value])]
