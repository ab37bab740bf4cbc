"""The `hello` and `status` messages, which describe the run to viewers. They omit settings and paths."""

from collections import deque
from dataclasses import asdict
from time import monotonic
from typing import Any, NamedTuple

from hemiflow.dashboards.protocol import PROTOCOL_VERSION, Message
from hemiflow.engine.context import Context
from hemiflow.face.validity import Fault

_RATE_WINDOW_SAMPLE_COUNT = 5


class SessionInfo(NamedTuple):
    """How the server that accepted a connection identifies the session."""

    name: str
    subject_link: str
    is_resumable: bool = False
    """Whether another run may follow this one at the same links."""
    invited_subject: str | None = None
    """The subject's id, if a fleet invited them."""


def build_invitation(link: str) -> dict[str, str]:
    """Return `link` together with its QR code as an SVG data URI."""
    import segno

    return {"link": link, "qr": segno.make(link).svg_data_uri(border=2)}


def build_hello_message(
    context: Context, run_id: str, session: SessionInfo, streams: list[dict[str, Any]], *, has_camera: bool
) -> Message:
    """Return a viewer's first message. It lists `streams` and, if `has_camera`, the subject's link."""
    status = context.get_status()
    return Message(
        {
            "type": "hello",
            "protocol": PROTOCOL_VERSION,
            "session": session.name,
            "subject": session.invited_subject or status.params.get("subject"),
            "resumes": session.is_resumable,
            "run": run_id,
            "started": status.start_time.isoformat(timespec="seconds"),
            "streams": streams,
            "faults": [fault.name.lower() for fault in Fault],
            "commands": sorted(context.commands.accepted_names),
            "graph": {
                name: {"type": node.type_name, "in": node.inputs, "gives": node.outputs}
                for name, node in context.nodes.items()
            },
            "invitation": build_invitation(session.subject_link) if has_camera else None,
        }
    )


class StatusSampler:
    """Samples the status of the run in `context`, and estimates its frame rate over a sliding window."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.latest_status = context.get_status()
        self._frame_counts: deque[tuple[float, int]] = deque([(monotonic(), 0)], _RATE_WINDOW_SAMPLE_COUNT)
        self._last_frame_time: float | None = None

    def sample_status(self) -> None:
        """Update `latest_status` and the frame rate's window."""
        self.latest_status = self._context.get_status()
        now, frame_count = monotonic(), self.latest_status.frames.processed
        previous_count = self._frame_counts[-1][1]
        if frame_count > previous_count:
            self._last_frame_time = now
        if previous_count == 0:
            self._frame_counts.clear()
        self._frame_counts.append((now, frame_count))

    def build_message(self, viewer_count: int) -> Message:
        """Return the `status` message for the latest sample, with `viewer_count` as its `viewers`."""
        (start_time, start_count), (end_time, end_count) = self._frame_counts[0], self._frame_counts[-1]
        status = self.latest_status
        return Message(
            {
                "type": "status",
                "time": status.time_s,
                "silent_s": None if self._last_frame_time is None else end_time - self._last_frame_time,
                "rate": (end_count - start_count) / (end_time - start_time)
                if end_time > start_time
                else None,
                "delay_s": self._context.latency_s,
                "frames": asdict(status.frames),
                "gaps": status.gap_count,
                "sources": dict(self._context.source_states),
                "viewers": viewer_count,
                "nodes": {name: node.to_dict() for name, node in status.nodes.items()},
            }
        )
