"""Resolves each node's `in` references to edges, and excludes nodes whose inputs are unavailable."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import UnionType

from hemiflow.engine.compiler.flatten import FlatGraph, NodeEntry
from hemiflow.engine.compiler.topology import WILDCARD_INPUTS, parse_node_name
from hemiflow.engine.config.diagnostics import (
    DiagnosticCode,
)
from hemiflow.engine.errors import (
    SettingError,
    format_hint,
)
from hemiflow.engine.items import Event, Signal, format_kind
from hemiflow.engine.node import Node
from hemiflow.engine.redaction import redact_secrets
from hemiflow.engine.runtime.plan import Edge
from hemiflow.engine.runtime.steps import InputMerge
from hemiflow.engine.streams import Stream, format_kinds, unpack_kinds


class PortResolver:
    """Resolves the input references of `flat_graph`. Nodes must be processed in topological order."""

    def __init__(self, flat_graph: FlatGraph) -> None:
        self._flat_graph = flat_graph
        self._outputs_by_node: dict[str, dict[str, Edge]] = {}
        self._connected_nodes: set[str] = set()
        self._disabled_nodes: set[str] = set()
        self._exclusion_reasons: dict[str, str] = {}
        """By node name, for nodes that are excluded because a source lacks the required item kind."""
        self.excluded_nodes_by_reason: dict[str, list[str]] = {}

    def register_outputs(self, name: str, outputs: Mapping[str, Edge]) -> None:
        """Record that the node `name` is connected and has the edges `outputs`, keyed by port."""
        self._outputs_by_node[name] = dict(outputs)
        self._connected_nodes.add(name)

    def exclude_node(self, name: str) -> None:
        """Mark the node `name` as disabled, so that references to it are pruned."""
        self._outputs_by_node.pop(name, None)
        self._disabled_nodes.add(name)

    def has_only_excluded_inputs(self, entry: NodeEntry) -> bool:
        """Return whether `entry` has inputs and all of them refer to disabled nodes."""
        return bool(entry.inputs) and all(
            parse_node_name(reference) in self._disabled_nodes for reference in entry.inputs
        )

    def has_unresolved_optional_input(self, entry: NodeEntry) -> bool:
        """Return whether `entry` has an optional (`?`) input from a node that is not connected."""
        return any(
            reference.endswith("?") and parse_node_name(reference) not in self._connected_nodes
            for reference in entry.inputs
        )

    def prune_inputs(self, entry: NodeEntry, node_type: type[Node]) -> bool:
        """Remove unavailable references from `entry.inputs`, and return whether the node remains in the graph.

        If it does, the outputs of `node_type` are registered as placeholders until `register_outputs` is called.
        """
        kinds = tuple(kind for port_kinds in node_type.inputs.values() for kind in unpack_kinds(port_kinds))
        reasons_by_input = {
            reference: reason
            for reference in entry.inputs
            if (reason := self._find_exclusion_reason(reference, kinds))
        }
        retained_inputs = [
            reference
            for reference in entry.inputs
            if reference not in reasons_by_input and self._is_input_available(reference)
        ]
        if reasons_by_input and len(retained_inputs) < len(node_type.inputs):
            reason = self._exclusion_reasons[entry.name] = next(iter(reasons_by_input.values()))
            self.excluded_nodes_by_reason.setdefault(reason, []).append(entry.name)
            if entry.is_explicitly_enabled:
                self._report_input_error(entry, f"is explicitly enabled, but {reason}.")
            return False
        if entry.inputs and not retained_inputs:
            self.exclude_node(entry.name)
            return False
        entry.inputs = [reference.removesuffix("?") for reference in retained_inputs]
        self._outputs_by_node[entry.name] = {
            port: _create_placeholder_edge(entry.name, kind) for port, kind in node_type.outputs.items()
        }
        return True

    def _is_input_available(self, reference: str) -> bool:
        """Return False if `reference` is to a disabled node, or to an absent optional port such as `video.units?`."""
        node_name, _, port = reference.partition(".")
        if port.endswith("?") and node_name in self._flat_graph.entries:
            return port.removesuffix("?") in self._outputs_by_node.get(node_name, ())
        return parse_node_name(reference) not in self._disabled_nodes

    def _find_exclusion_reason(self, reference: str, kinds: tuple[type, ...]) -> str | None:
        """Return why `reference` is unavailable (its node is excluded, or `node?` has none of `kinds`), or None."""
        node_name = parse_node_name(reference)
        if reference != f"{node_name}?" or node_name not in self._connected_nodes:
            return self._exclusion_reasons.get(node_name)
        outputs = self._outputs_by_node[node_name]
        if any(issubclass(edge.stream.kind, kinds) for edge in outputs.values()):
            return None
        consumed_references = {
            other_reference.removesuffix("?")
            for entry in self._flat_graph.entries.values()
            for other_reference in entry.inputs
            if entry.is_enabled
        }
        # If no other node reads the source, the mismatch remains an error, or the run would do nothing.
        if not any(f"{node_name}.{port}" in consumed_references for port in outputs):
            return None
        return f'"{node_name}" outputs no {" or ".join(map(format_kind, kinds))}'

    def resolve_inputs(self, entry: NodeEntry, node_type: type[Node]) -> list[Edge]:
        """Return one edge per input of `entry`. An invalid reference adds a diagnostic and yields a placeholder.

        Raises:
            SettingError: If `node_type` does not accept this number of inputs, or the inputs cannot be merged.
        """
        port_kinds = list(node_type.inputs.values())
        if entry.inputs == WILDCARD_INPUTS:
            if node_type.outputs or not node_type.has_variadic_inputs:
                raise SettingError(
                    'cannot use "in: *", which requires a sink with variadic inputs.', at=["in"]
                )
            candidate_edges = [
                edge for outputs in self._outputs_by_node.values() for edge in outputs.values()
            ]
            return [edge for edge in candidate_edges if issubclass(edge.stream.kind, port_kinds[-1])]
        is_repeatable = node_type.has_variadic_inputs or len(port_kinds) == 1
        if len(entry.inputs) < len(port_kinds) or (len(entry.inputs) > len(port_kinds) and not is_repeatable):
            expected_kinds = ", ".join(format_kinds(kinds) for kinds in port_kinds)
            message = (
                f'needs "in" to name the nodes that supply {expected_kinds}.'
                if port_kinds
                else 'does not accept "in".'
            )
            raise SettingError(message, at=["in"])
        port_kinds += port_kinds[-1:] * (len(entry.inputs) - len(port_kinds))
        edges = [
            self._resolve_edge(entry, reference, kinds) or _create_placeholder_edge(reference, kinds)
            for reference, kinds in zip(entry.inputs, port_kinds, strict=True)
        ]
        is_merged = len(node_type.inputs) == 1 and len(edges) > 1 and not node_type.has_variadic_inputs
        return [_merge_edges(edges)] if is_merged and all(edge.is_known for edge in edges) else edges

    def _resolve_edge(self, entry: NodeEntry, reference: str, kinds: type | UnionType) -> Edge | None:
        node_name, _, port = reference.partition(".")
        outputs = self._outputs_by_node.get(node_name)
        if node_name not in self._flat_graph.entries:
            other_names = [
                other_name
                for other_name in (*self._flat_graph.entries, *self._flat_graph.aliases)
                if other_name != entry.name
            ]
            message, hint = (
                f'reads from "{parse_node_name(redact_secrets(reference))}", which is not a node.',
                format_hint(node_name, other_names),
            )
        elif outputs is None or (
            node_name not in self._connected_nodes and not self._flat_graph.entries[node_name].inputs
        ):
            # A source's outputs can depend on the setting that is invalid or missing.
            return None
        elif port and port not in outputs:
            message = f'reads from "{reference}", but "{node_name}" has no such output.'
            hint = format_hint(port, outputs)
        else:
            candidate_edges = [outputs[port]] if port else list(outputs.values())
            if compatible_edges := [edge for edge in candidate_edges if issubclass(edge.stream.kind, kinds)]:
                return compatible_edges[0]
            actual_kinds = (
                " and ".join(format_kind(edge.stream.kind) for edge in candidate_edges) or "nothing"
            )
            compatible_nodes = [
                other_name
                for other_name, edges in self._outputs_by_node.items()
                if other_name != entry.name
                and any(issubclass(edge.stream.kind, kinds) for edge in edges.values())
            ]
            hint = format_hint("", compatible_nodes) or _format_input_kind_hint(entry, candidate_edges)
            message = f'expects {format_kinds(kinds)}, but "{reference}" outputs {actual_kinds}.'
        self._report_input_error(entry, message, hint)
        return None

    def _report_input_error(self, entry: NodeEntry, message: str, hint: str = "") -> None:
        self._flat_graph.add_diagnostics(
            entry.create_diagnostic(["in"], DiagnosticCode.INVALID_CONNECTION, message, hint)
        )


def _format_input_kind_hint(entry: NodeEntry, candidate_edges: Sequence[Edge]) -> str:
    """Return a hint on declaring the input kind, which defaults to Signal, if `entry` is a user-defined node."""
    if not candidate_edges or (isinstance(entry.type, str) and ":" not in entry.type):
        return ""
    kind = candidate_edges[0].stream.kind.__name__
    return (
        f'To accept them, set inputs = {{"in": {kind}}} in a class, '
        f"or annotate a function's parameter as {kind}."
    )


def _create_placeholder_edge(name: str, kinds: type | UnionType) -> Edge:
    """Return a placeholder for the output `name` of an invalid node, so that downstream nodes are still checked."""
    kind = unpack_kinds(kinds)[0]
    return Edge(Stream(kind, name=name, origins=(name,)), is_known=kind not in (Signal, Event))


def _merge_edges(edges: Sequence[Edge]) -> Edge:
    streams = [edge.stream for edge in edges]
    if len({stream.kind for stream in streams}) > 1:
        kind_descriptions = ", ".join(
            f'"{stream.name}" outputs {format_kind(stream.kind)}' for stream in streams
        )
        raise SettingError(f"can merge inputs of one kind only, but {kind_descriptions}.", at=["in"])
    channels = [channel for stream in streams for channel in stream.channels]
    stream = replace(
        streams[0],
        name=" + ".join(stream.name for stream in streams),
        origins=tuple(origin for stream in streams for origin in stream.origins),
        channels=tuple(
            channels
            if streams[0].kind is Signal
            else {channel.name: channel for channel in channels}.values()
        ),
        is_delayed=any(stream.is_delayed for stream in streams),
    )
    source_names = frozenset(name for edge in edges for name in edge.source_names)
    if (
        stream.kind is Signal
        and len({(edge.source_names, edge.stream.timing) for edge in edges if edge.source_names}) > 1
    ):
        raise SettingError(
            "merges signals with different sample times.", at=["in"], hint='Insert an "align" node before it.'
        )
    check_unique_channels(stream, "receives")
    return Edge(stream, InputMerge([edge.upstream for edge in edges], streams), source_names)


def check_unique_channels(stream: Stream, verb: str) -> None:
    """Raise SettingError if `stream` has duplicate channel names, ignoring case. The message starts with `verb`."""
    if duplicate_names := [
        name for name, count in Counter(map(str.lower, stream.names)).items() if count > 1
    ]:
        raise SettingError(
            f'{verb} two channels named "{duplicate_names[0]}".', hint='A "select" node can rename one.'
        )
