"""Derives from the graph what the subject is told is stored, so that the notice cannot be stale."""

from collections.abc import Iterable
from dataclasses import dataclass

from hemiflow.engine.status import NodeInfo
from hemiflow.face.guidance.items import Still
from hemiflow.media.frame import Frame


@dataclass(frozen=True)
class PrivacyNotice:
    """The kinds of data that reach a node that writes files."""

    has_stored_measurements: bool
    has_stored_stills: bool
    has_stored_video: bool

    @classmethod
    def from_nodes(cls, nodes: Iterable[NodeInfo]) -> "PrivacyNotice":
        """Return the notice for a graph that consists of `nodes`."""
        writers = [node for node in nodes if node.written_files]
        stored_kinds = {kind for node in writers for kind in node.input_kinds}
        return cls(
            has_stored_measurements=bool(writers),
            has_stored_stills=any(issubclass(kind, Still) for kind in stored_kinds),
            has_stored_video=any(issubclass(kind, Frame) for kind in stored_kinds),
        )

    def to_dict(self) -> dict[str, bool]:
        """Return the `kept` field of the camera's `hello` message."""
        return {
            "measurements": self.has_stored_measurements,
            "stills": self.has_stored_stills,
            "video": self.has_stored_video,
        }
