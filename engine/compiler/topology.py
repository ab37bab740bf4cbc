"""Resolves subgraph aliases, and sorts a flat graph's nodes topologically."""

from graphlib import CycleError, TopologicalSorter

from hemiflow.engine.compiler.flatten import MAX_NODES, FlatGraph, NodeEntry
from hemiflow.engine.config.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    GraphError,
)

WILDCARD_INPUTS = ["*"]


def parse_node_name(reference: str) -> str:
    """Return the node name in the input `reference`, such as `face` for `face.blendshapes?`."""
    return reference.partition(".")[0].removesuffix("?")


def sort_topologically(flat_graph: FlatGraph) -> list[NodeEntry]:
    """Return the entries of `flat_graph` in topological order, with wildcard consumers last.

    Aliases in each entry's `inputs` are resolved in place. Each cycle adds a diagnostic and is then broken.
    """
    entries = flat_graph.entries
    for entry in entries.values():
        entry.inputs = resolve_aliases(flat_graph, entry.inputs, entry)
    predecessors = {
        name: list(
            dict.fromkeys(
                node_name for node_name in map(parse_node_name, entry.inputs) if node_name in entries
            )
        )
        for name, entry in entries.items()
    }
    while True:
        try:
            sorted_entries = [entries[name] for name in TopologicalSorter(predecessors).static_order()]
            return sorted(sorted_entries, key=lambda entry: entry.inputs == WILDCARD_INPUTS)
        except CycleError as error:
            cycle = error.args[1]
            message = f"is in a cycle: {' -> '.join(cycle)}."
            hint = 'A graph must be acyclic. Change one "in".'
            flat_graph.add_diagnostics(
                entries[cycle[0]].create_diagnostic(["in"], DiagnosticCode.INVALID_CONNECTION, message, hint)
            )
            predecessors[cycle[1]].remove(cycle[0])


def resolve_aliases(
    flat_graph: FlatGraph, references: list[str], consumer: NodeEntry | None = None
) -> list[str]:
    """Return `references` with each alias in `flat_graph` replaced, recursively, by its targets.

    Raises:
        GraphError: If the expansion exceeds MAX_NODES references. It is located at `consumer`, if provided.
    """
    resolved_references: list[str] = []
    stack = [(reference, frozenset[str]()) for reference in reversed(references)]
    for _ in range(MAX_NODES + 1):
        if not stack:
            return resolved_references
        reference, visited_aliases = stack.pop()
        node_name = parse_node_name(reference)
        if node_name in flat_graph.aliases and node_name not in visited_aliases:
            port = reference.removeprefix(node_name)
            stack += [
                (target + port, visited_aliases | {node_name})
                for target in reversed(flat_graph.aliases[node_name])
            ]
        else:
            resolved_references.append(reference)
    code, message = DiagnosticCode.LIMIT_EXCEEDED, f"has more than the limit of {MAX_NODES:,} inputs."
    if consumer:
        raise GraphError([consumer.create_diagnostic(["in"], code, message)])
    raise GraphError([Diagnostic.from_message(code, f'"{references[0]}" {message}')])
