"""A compiled graph: the compiler's output and the runner's input."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hemiflow.engine.runtime.steps import InputSlot, Step, Upstream
from hemiflow.engine.status import NodeInfo
from hemiflow.engine.streams import Stream

_EMPTY_INPUT = InputSlot()


@dataclass(frozen=True)
class Edge:
    """An output port, as the input of downstream nodes.

    Attributes:
        stream: The description of its items.
        upstream: Supplies its items in each pass.
        source_names: The source nodes on which it depends.
        is_known: False if its node is invalid or lacks a parameter, so that its channels cannot be checked.
    """

    stream: Stream
    upstream: Upstream = _EMPTY_INPUT
    source_names: frozenset[str] = frozenset()
    is_known: bool = True


@dataclass
class Plan:
    """A compiled graph. Its nodes are stateful, so it can run only once."""

    name: str
    params: dict[str, Any]
    """The parameter values, with secrets redacted."""
    param_help: dict[str, str]
    """The help text of each parameter."""
    output_directory: Path | None
    steps: dict[str, Step] = field(default_factory=dict)
    """Keyed by node name, in topological order."""
    nodes: dict[str, NodeInfo] = field(default_factory=dict)
    ports: dict[str, Edge] = field(default_factory=dict)
    """Keyed by both `node` and `node.port`."""
    command_input: InputSlot = field(default_factory=InputSlot)
    """The input of the nodes that receive commands."""
    unchecked_nodes: list[str] = field(default_factory=list)
    """The nodes that could not be checked because they depend on a parameter that was not provided."""
    omitted_nodes: dict[str, list[str]] = field(default_factory=dict)
    """The names of excluded nodes, keyed by reason, such as `"video" outputs no frames or faces`."""
