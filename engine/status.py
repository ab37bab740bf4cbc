"""Typed descriptions of a run and its nodes. `runtime.manifest` serializes them as run.json."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from hemiflow.engine.items import format_kind

RunState = Literal["complete", "partial", "stopped", "failed"]


@dataclass(frozen=True)
class NodeInfo:
    """The static description of a node in a compiled graph. Secrets are redacted."""

    type_name: str
    node_class: type
    """The class of the node that runs, after `Node.resolve`."""
    inputs: tuple[str, ...]
    """The output ports that it reads, as `node` or `node.port`."""
    input_kinds: frozenset[type]
    """The item classes on those ports."""
    outputs: tuple[str, ...]
    written_files: tuple[str, ...]
    """File names, without their directories."""
    settings: Mapping[str, Any]
    """Only the settings that the graph provides."""

    def to_dict(self) -> dict[str, Any]:
        """Return the node's entry in run.json."""
        return {
            "type": self.type_name,
            "in": list(self.inputs),
            "takes": sorted({format_kind(kind) for kind in self.input_kinds}),
            "gives": list(self.outputs),
            "writes": list(self.written_files),
            "settings": dict(self.settings),
        }


@dataclass(frozen=True)
class NodeStatus:
    """One node's totals since the start of the run."""

    item_count: int
    processing_s: float
    notes: Mapping[str, str]

    def to_dict(self) -> dict[str, Any]:
        """Return the node's entry in run.json and in `status` messages."""
        return {"items": self.item_count, "seconds": round(self.processing_s, 6), "notes": dict(self.notes)}


@dataclass(frozen=True)
class FrameCounts:
    """Frame totals over all sources. The field names are keys of run.json and of `status` messages."""

    read: int = 0
    processed: int = 0
    dropped: int = 0


@dataclass(frozen=True)
class RunStatus:
    """A snapshot of a run's progress."""

    state: RunState = "partial"
    """`partial` until the run ends."""
    error: str | None = None
    start_time: datetime = field(default_factory=lambda: datetime.now().astimezone())
    elapsed_s: float = 0.0
    """Wall-clock time from the first item to the latest."""
    time_s: float | None = None
    """The source time of the latest instant, or None before the first item."""
    frames: FrameCounts = FrameCounts()
    gap_count: int = 0
    graph_name: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The graph's parameters, with secrets redacted."""
    nodes: Mapping[str, NodeStatus] = field(default_factory=dict)
