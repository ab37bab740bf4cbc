"""The server's side of a subject's camera: incoming chunks, and outgoing prompts and framing hints."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, NamedTuple

from hemiflow.dashboards.privacy_notice import PrivacyNotice
from hemiflow.dashboards.protocol import ProtocolError
from hemiflow.dashboards.streams import find_stream_index
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.streams import Stream
from hemiflow.face.face import Face
from hemiflow.face.validity import ADVICE, Fault
from hemiflow.media.frame import Frame

MAX_CHUNK_BYTES = 1 << 20
_HEADER = struct.Struct("<Bd")
_CODECS = ("mjpeg", "vp8")

_PROMPT_EVENT = "prompt"
_PROMPT_FIELDS = ("phase", "movement", "text", "speech", "language", "seconds")
"""The only details of a prompt that are sent: the subject's link must reveal no measurement."""
_FAULT_CHANNEL = "quality_fault"
_MIN_FACE_SIZE_RATIO = 0.28  # Of the frame's shorter side.
_MAX_CENTER_OFFSET_RATIO = 0.18  # Of the frame's shorter side.
_OVAL_CENTER_HEIGHT_RATIO = 0.55


@dataclass(frozen=True)
class Chunk:
    """One compressed frame."""

    connection_id: int
    codec: str
    capture_time_s: float
    """On the sender's clock."""
    data: bytes
    acknowledge: Callable[[bool], None]
    """Must be called after decoding, with whether that succeeded."""

    @classmethod
    def from_message(
        cls, message: bytes | None, connection_id: int, acknowledge: Callable[[bool], None]
    ) -> "Chunk":
        """Parse the binary websocket `message`. Raises ProtocolError if it lacks a valid header or data."""
        if message and len(message) > _HEADER.size:
            codec_index, capture_time_s = _HEADER.unpack_from(message)
            if codec_index < len(_CODECS) and math.isfinite(capture_time_s):
                data = message[_HEADER.size :]
                return cls(connection_id, _CODECS[codec_index], capture_time_s, data, acknowledge)
        raise ProtocolError(
            f"Invalid camera chunk: expected a {_HEADER.size}-byte header (codec index, capture time) and image data."
        )


class _FramingSample(NamedTuple):
    width_px: int
    height_px: int
    face: Face
    fault_code: float


class RemoteCamera:
    """The state that the subject's connection shares with the graph.

    The page scales its frames to `max_side_px`, and displays `privacy_notice` before the camera starts.
    """

    def __init__(self, max_side_px: int, privacy_notice: PrivacyNotice) -> None:
        self.max_side_px = max_side_px
        self.privacy_notice = privacy_notice
        self.chunks: SimpleQueue[Chunk] = SimpleQueue()
        """At most one for each connection, which waits for the acknowledgement before it reads the next."""
        self.is_connected = False
        self.has_run_ended = False
        self.connection_id = 0
        self.last_chunk_time = -math.inf
        """On the monotonic clock."""
        self.prompt: dict[str, float | str | None] | None = None
        self._framing_sample: _FramingSample | None = None
        self._framing_indices: list[int | None] = [None, None]
        """The inputs that carry the frame and the face."""
        self._fault_indices: tuple[int, int] | None = None
        """The input that carries the fault code, and the channel within it."""

    def register_connection(self) -> int:
        """Replace the current connection by a new one, and return its id."""
        self.connection_id += 1
        self.is_connected, self._framing_sample = True, None
        return self.connection_id

    def bind_streams(self, streams: Sequence[Stream]) -> None:
        """Locate the first frame, face and fault code in `streams`, for `update_guidance`."""
        self._framing_indices = [find_stream_index(streams, kind) for kind in (Frame, Face)]
        for index, stream in enumerate(streams):
            if stream.kind is Signal and _FAULT_CHANNEL in stream.names:
                self._fault_indices = index, stream.names.index(_FAULT_CHANNEL)
                break

    def update_guidance(self, items: tuple[Any, ...]) -> None:
        """Record the prompt and the framing in `items`, which holds an item or None for each bound stream."""
        for item in items:
            if isinstance(item, Event) and item.name == _PROMPT_EVENT and item.end is None:
                self.prompt = {field: item.details.get(field) for field in _PROMPT_FIELDS}
        frame, face = (None if index is None else items[index] for index in self._framing_indices)
        if frame and face:
            self._framing_sample = _FramingSample(
                frame.width, frame.height, face, self._get_fault_code(items)
            )

    def compute_framing_hint(self) -> str | None:
        """Return how the subject should sit: empty if the framing is good, None if no face is tracked."""
        if (sample := self._framing_sample) is None:
            return None
        if (landmarks := sample.face.landmarks68()) is None:
            return ADVICE[Fault.NO_FACE]
        if sample.fault_code > 0 and sample.fault_code in tuple(Fault):
            return ADVICE[Fault(int(sample.fault_code))]
        min_corner, max_corner = landmarks.min(axis=0), landmarks.max(axis=0)
        short_side_px = min(sample.width_px, sample.height_px)
        if (max_corner - min_corner).max() < _MIN_FACE_SIZE_RATIO * short_side_px:
            return ADVICE[Fault.TOO_SMALL]
        oval_center = sample.width_px / 2, sample.height_px * _OVAL_CENTER_HEIGHT_RATIO
        offset_ratios = abs((min_corner + max_corner) / 2 - oval_center) / short_side_px
        return "Move your face into the oval." if offset_ratios.max() > _MAX_CENTER_OFFSET_RATIO else ""

    def _get_fault_code(self, items: tuple[Any, ...]) -> float:
        if self._fault_indices is None:
            return Fault.NONE
        input_index, channel_index = self._fault_indices
        signal = items[input_index]
        return Fault.NONE if signal is None else float(signal.values[channel_index])
