"""Validates a flat graph and builds its steps. It continues after an error, so that one check reports them all."""

import re
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from hemiflow.engine.compiler.catalog import Catalog
from hemiflow.engine.compiler.flatten import FlatGraph, NodeEntry
from hemiflow.engine.compiler.node_factory import get_setting_names, redact_settings, try_create_node
from hemiflow.engine.compiler.port_resolver import PortResolver, check_unique_channels
from hemiflow.engine.compiler.topology import resolve_aliases, sort_topologically
from hemiflow.engine.config.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    GraphError,
    remove_duplicates,
    to_diagnostics,
)
from hemiflow.engine.config.params import UNKNOWN_VALUE
from hemiflow.engine.config.settings import expand_user_path
from hemiflow.engine.errors import (
    HemiflowError,
    SettingError,
    format_exception,
)
from hemiflow.engine.node import Node, Source
from hemiflow.engine.redaction import REDACTED
from hemiflow.engine.runtime.contract import connect_node
from hemiflow.engine.runtime.manifest import MANIFEST_FILE_NAME
from hemiflow.engine.runtime.plan import Edge, Plan
from hemiflow.engine.runtime.steps import InputJoin, Step
from hemiflow.engine.status import NodeInfo
from hemiflow.engine.streams import Stream

_SECRET_NAME_PATTERN = re.compile("password|token|secret", re.IGNORECASE)


def build_plan(name: str, flat_graph: FlatGraph, catalog: Catalog) -> Plan:
    """Instantiate and connect the nodes of `flat_graph`, with types from `catalog`, as a plan named `name`.

    Raises:
        GraphError: With all diagnostics, sorted by file and line.
    """
    params = {key: value.redacted for key, value in flat_graph.params.items() if key != "now"}
    planner = _Planner(
        flat_graph,
        catalog,
        Plan(name, params, flat_graph.parameter_help, _resolve_output_directory(name, flat_graph)),
    )
    planner.build_steps()
    plan = planner.plan
    for key, value in params.items():
        if value and (
            _SECRET_NAME_PATTERN.search(key) or any(str(value) in secret for secret in planner.secrets)
        ):
            params[key] = REDACTED
    if not (
        flat_graph.diagnostics
        or plan.unchecked_nodes
        or any(isinstance(step.node, Source) for step in plan.steps.values())
    ):
        message = "the graph has no source, such as a node of type video."
        flat_graph.add_diagnostics(Diagnostic(name, None, ("nodes",), DiagnosticCode.MISSING_VALUE, message))
    if flat_graph.diagnostics:
        raise GraphError(sorted(remove_duplicates(flat_graph.diagnostics), key=attrgetter("sort_key")))
    return plan


def _resolve_output_directory(name: str, flat_graph: FlatGraph) -> Path | None:
    output_parameter = flat_graph.params.get("out", UNKNOWN_VALUE)
    if output_parameter.raw is None:
        return None
    if output_parameter.raw == "":
        message = 'parameter "out" is empty. Provide an output directory.'
    else:
        try:
            directory = expand_user_path(str(output_parameter.raw))
            directory.resolve()
            return directory
        except (OSError, RuntimeError, ValueError):
            message = f'parameter "out" is not a valid directory path: {output_parameter.redacted!r}.'
    flat_graph.add_diagnostics(
        Diagnostic(
            name,
            None,
            ("params", "out"),
            DiagnosticCode.INVALID_VALUE,
            message,
            parameters=output_parameter.parameters,
        )
    )
    return None


class _Planner:
    """Adds a step to `plan` for each enabled node of `flat_graph`, and collects the values of secret settings."""

    def __init__(self, flat_graph: FlatGraph, catalog: Catalog, plan: Plan) -> None:
        self.plan = plan
        self._flat_graph = flat_graph
        self._catalog = catalog
        self._port_resolver = PortResolver(flat_graph)
        self._writers_by_path = (
            {(plan.output_directory / MANIFEST_FILE_NAME).resolve(): "the run itself"}
            if plan.output_directory
            else {}
        )
        self.secrets: list[str] = []

    def build_steps(self) -> None:
        """Add the nodes in topological order. Errors are appended to the flat graph's diagnostics."""
        for entry in sort_topologically(self._flat_graph):
            if not entry.is_enabled or self._port_resolver.has_only_excluded_inputs(entry):
                self._port_resolver.exclude_node(entry.name)
            elif entry.type is not None:
                self._add_entry(entry)
        self.plan.omitted_nodes = self._port_resolver.excluded_nodes_by_reason
        for alias in self._flat_graph.aliases:
            if (targets := resolve_aliases(self._flat_graph, [alias])) and targets[0] in self.plan.ports:
                self.plan.ports[alias] = self.plan.ports[targets[0]]

    def _add_entry(self, entry: NodeEntry) -> None:
        try:
            node_type = self._catalog.resolve_node_type(entry.type, entry.document.directory)
        except SettingError as error:
            for message, hint in zip(error.messages, error.hints, strict=True):
                self._flat_graph.add_diagnostics(
                    entry.create_diagnostic(["type"], DiagnosticCode.LOAD_FAILED, message, hint)
                )
            return
        has_unresolved_input = self._port_resolver.has_unresolved_optional_input(entry)
        if not self._port_resolver.prune_inputs(entry, node_type):
            return
        node, diagnostics = try_create_node(node_type, entry.settings)
        self._flat_graph.add_diagnostics(*map(entry.locate_diagnostic, diagnostics))
        self.secrets += [
            value.get_secret_value()
            for value in (vars(node) if node else {}).values()
            if isinstance(value, SecretStr)
        ]
        try:
            edges = self._port_resolver.resolve_inputs(entry, node_type)
            if node is not None and all(edge.is_known for edge in edges):
                self._add_step(
                    entry, _resolve_node(entry, node), edges, redact_settings(node, entry.settings)
                )
            else:
                self.plan.unchecked_nodes.append(entry.name)
        except Exception as error:
            if has_unresolved_input and isinstance(error, SettingError) and error.at == ("in",):
                self.plan.unchecked_nodes.append(entry.name)
            else:
                self._flat_graph.add_diagnostics(*_translate_exception(error, entry))

    def _add_step(self, entry: NodeEntry, node: Node, edges: list[Edge], settings: dict[str, Any]) -> None:
        node.node_name = entry.name
        inputs = [edge.stream for edge in edges]
        declared_streams = connect_node(node, inputs)
        if node.outputs and not declared_streams:
            self._port_resolver.exclude_node(entry.name)
            return
        streams = {
            port: _complete_output_stream(
                stream, f"{entry.name}.{port}" if port_index else entry.name, node, inputs
            )
            for port_index, (port, stream) in enumerate(declared_streams.items())
        }
        for path in node.writes():
            if (writer_name := self._writers_by_path.setdefault(path.resolve(), entry.name)) != entry.name:
                raise SettingError(
                    f'writes {path}, which "{writer_name}" also writes.',
                    at=["path"],
                    hint="Use a different path for each node.",
                )
        upstreams = [edge.upstream for edge in edges] or [self.plan.command_input]
        source_names = frozenset(
            [name for edge in edges for name in edge.source_names] if edges else [entry.name]
        )
        is_joined = len(upstreams) > 1 or node.has_variadic_inputs
        step = Step(node, InputJoin(upstreams) if is_joined else upstreams[0], source_names, streams)
        self.plan.steps[entry.name] = step
        self.plan.nodes[entry.name] = NodeInfo(
            type_name=entry.type if isinstance(entry.type, str) else entry.type.__name__,
            node_class=type(node),
            inputs=tuple(origin for stream in inputs for origin in stream.origins),
            input_kinds=frozenset(stream.kind for stream in inputs),
            outputs=tuple(stream.name for stream in streams.values()),
            written_files=tuple(path.name for path in node.writes()),
            settings=settings,
        )
        outputs = {port: Edge(stream, step.get_port(port), source_names) for port, stream in streams.items()}
        self._port_resolver.register_outputs(entry.name, outputs)
        for port, edge in outputs.items():
            self.plan.ports[edge.stream.name] = self.plan.ports[f"{entry.name}.{port}"] = edge


def _resolve_node(entry: NodeEntry, node: Node) -> Node:
    """Return `node.resolve()`, and attribute the settings that it derived to all of `entry`'s parameters."""
    resolved_node = node.resolve()
    if resolved_node is not node:
        parameters = tuple(name for value in entry.settings.values() for name in value.parameters)
        for name in get_setting_names(resolved_node):
            entry.parameters_by_key.setdefault(name, parameters)
    return resolved_node


def _complete_output_stream(stream: Stream, name: str, node: Node, inputs: Sequence[Stream]) -> Stream:
    """Return the output `stream` of `node` with its port `name` and the attributes that it inherits from `inputs`."""
    check_unique_channels(stream, "outputs")
    first_input = inputs[0] if inputs else stream
    is_retimed = stream.timing not in ("", first_input.timing)
    return replace(
        stream,
        name=name,
        origins=(name,),
        timing=f"{first_input.timing}, {stream.timing}".strip(", ") if is_retimed else first_input.timing,
        still_names=None if is_retimed else first_input.still_names,
        is_live=getattr(node, "live", False)
        or any(related_stream.is_live for related_stream in (stream, *inputs)),
        is_delayed=any(related_stream.is_delayed for related_stream in (stream, *inputs)),
    )


def _translate_exception(error: Exception, entry: NodeEntry) -> list[Diagnostic]:
    if isinstance(error, ExceptionGroup):
        return [
            diagnostic for member in error.exceptions for diagnostic in _translate_exception(member, entry)
        ]
    if isinstance(error, SettingError):
        return [entry.locate_diagnostic(diagnostic) for diagnostic in to_diagnostics(error)]
    if isinstance(error, GraphError):
        return error.diagnostics
    if isinstance(error, HemiflowError):
        return [Diagnostic.from_message(DiagnosticCode.LOAD_FAILED, str(error))]
    message = f"failed while being checked: {format_exception(error)}"
    return [entry.create_diagnostic((), DiagnosticCode.LOAD_FAILED, message)]
