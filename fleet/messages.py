"""The messages between a supervisor and its worker, and their MessagePack encoding.

Each is a flat record, encoded as its class name followed by its fields. Both ends run the same version.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args

import msgpack

from hemiflow.dashboards.server_config import Role

if TYPE_CHECKING:
    # It imports NumPy, which a Ray actor must not load before its environment is set.
    from hemiflow.engine.status import RunState


@dataclass(frozen=True)
class StartRun:
    """The supervisor's first message. It carries the passwords, to keep them out of the command line."""

    session_name: str
    invited_subject: str | None
    graph: str
    params: dict[str, Any] = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    working_directory: str
    """The fleet file's directory, against which relative paths are resolved."""
    output_directory: str
    hang_timeout_s: float


@dataclass(frozen=True)
class StopRun:
    """Requests a graceful stop of the run."""


@dataclass(frozen=True)
class OpenChannel:
    """Announces a websocket whose token was accepted for `role`."""

    channel_id: int
    role: Role
    subprotocols: list[str]
    origin_headers: list[tuple[bytes, bytes]]
    subject_link: str = field(repr=False)


@dataclass(frozen=True)
class ChannelData:
    """One ASGI event of a websocket."""

    channel_id: int
    event: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class ChannelAck:
    """Flow control: the receiver has consumed another `byte_count` bytes."""

    channel_id: int
    byte_count: int


@dataclass(frozen=True)
class CloseChannel:
    """The sender's end of a websocket has closed."""

    channel_id: int


@dataclass(frozen=True)
class WorkerHealth:
    """The worker's heartbeat. The defaults describe a worker that has not compiled its graph yet."""

    loop_count: int | None = None
    """Increases several times a second, unless a node hangs."""
    is_processing: bool = False
    """False while the nodes open, finish and close."""
    is_paced: bool | None = None
    """Whether a source is live or plays in real time."""
    delay_s: float | None = None
    read_frame_count: int = 0
    processed_frame_count: int = 0
    dropped_frame_count: int = 0
    reconnect_count: int = 0


@dataclass(frozen=True)
class LogMessage:
    """A record of the worker's `hemiflow` logger."""

    level: int
    text: str


@dataclass(frozen=True)
class LinkAnnouncement:
    """A link that a node announced. It may contain a token, so it is never logged."""

    label: str
    url: str = field(repr=False)


@dataclass(frozen=True)
class ReportUpdate:
    """The current `contents` of the report files in the run directory called `run_name`."""

    run_name: str
    contents: list[bytes] = field(repr=False)


@dataclass(frozen=True)
class RunOutcome:
    """How a run ended. It is the worker's last message."""

    state: "RunState"
    error: str | None = None
    is_input_error: bool = False


ChannelMessage = ChannelData | ChannelAck | CloseChannel
SupervisorMessage = StartRun | StopRun | OpenChannel | ChannelMessage
WorkerMessage = WorkerHealth | LogMessage | LinkAnnouncement | ReportUpdate | RunOutcome | ChannelMessage
FleetMessage = SupervisorMessage | WorkerMessage

_CLASSES_BY_NAME = {message_class.__name__: message_class for message_class in get_args(FleetMessage)}
_MAX_BUFFER_BYTES = 1 << 27


def encode_message(message: FleetMessage) -> bytes:
    """Return `message` as one MessagePack array."""
    return bytes(msgpack.packb([type(message).__name__, *vars(message).values()], unicode_errors="replace"))


class MessageDecoder:
    """Decodes a byte stream that may be split anywhere."""

    def __init__(self) -> None:
        self._unpacker = msgpack.Unpacker(max_buffer_size=_MAX_BUFFER_BYTES)

    def decode_bytes(self, data: bytes) -> list[FleetMessage]:
        """Return the messages that `data` completes. Raises KeyError for an unknown message class."""
        self._unpacker.feed(data)
        return [_CLASSES_BY_NAME[name](*values) for name, *values in self._unpacker]
