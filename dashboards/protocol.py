"""The websocket protocol's messages and their JSON and MessagePack encodings. It performs no I/O."""

import base64
import json
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import msgpack
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from hemiflow.engine.config.validation import get_error_message
from hemiflow.engine.errors import HemiflowError
from hemiflow.engine.items import Event
from hemiflow.engine.serialization import to_serializable

PROTOCOL_VERSION = 1
MSGPACK_SUBPROTOCOL = f"hemiflow.v{PROTOCOL_VERSION}.msgpack"
JSON_SUBPROTOCOL = f"hemiflow.v{PROTOCOL_VERSION}.json"
MAX_REQUEST_BYTES = 16_384
_MAX_ERROR_LENGTH = 300

ParsedT = TypeVar("ParsedT")
_Name = Annotated[str, Field(max_length=200)]


class ProtocolError(HemiflowError):
    """A client's request is invalid. The connection stays open."""


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class SubscribeRequest(_Request):
    """Subscribes to the streams that match the glob pattern `stream`.

    Attributes:
        channels: Selects the channels of a signal.
        rate: The maximum message rate in Hz, or None for every sample.
        history: How many seconds of earlier items to send first.
        size: The longest side of a preview image, in pixels.
    """

    type: Literal["subscribe"]
    stream: _Name
    channels: Annotated[list[_Name], Field(min_length=1, max_length=256)] = ["*"]
    rate: Annotated[float, Field(ge=0.001, le=10_000)] | None = None
    history: Annotated[float, Field(ge=0, le=1e9)] = 0
    size: Annotated[int, Field(ge=16, le=640)] = 640


class UnsubscribeRequest(_Request):
    """Cancels the subscriptions to the streams that match the glob pattern `stream`."""

    type: Literal["unsubscribe"]
    stream: _Name


class CommandRequest(_Request):
    """Submits the command `name`, with the argument `text`, to the graph."""

    type: Literal["command"]
    name: _Name
    text: Annotated[str, Field(max_length=1000)] = ""


Request = SubscribeRequest | UnsubscribeRequest | CommandRequest
_REQUEST_ADAPTER: TypeAdapter[Request] = TypeAdapter(
    Annotated[Request, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)


def parse_request(data: str | bytes) -> Request:
    """Parse a viewer's request from `data`. Raises ProtocolError if it is invalid."""
    return parse_message(_REQUEST_ADAPTER, data)


def parse_message(adapter: TypeAdapter[ParsedT], data: str | bytes) -> ParsedT:
    """Validate `data`, which is JSON if a string and MessagePack if bytes, with `adapter`.

    Raises:
        ProtocolError: With the location and the message of the first error.
    """
    try:
        if isinstance(data, str):
            return adapter.validate_json(data)
        return adapter.validate_python(msgpack.unpackb(data))
    except ValidationError as error:
        detail = error.errors()[0]
        location = ".".join(map(str, detail["loc"])) or "The request"
        raise ProtocolError(f"{location}: {get_error_message(detail)}"[:_MAX_ERROR_LENGTH]) from None
    except (ValueError, TypeError, msgpack.UnpackException):
        raise ProtocolError("The request is not valid MessagePack.") from None


def build_event_message(stream_name: str, sequence_number: int, event: Event) -> dict[str, Any]:
    """Return the `event` message for `event`. `sequence_number` counts from 1 within `stream_name`."""
    return {
        "type": "event",
        "stream": stream_name,
        "number": sequence_number,
        "name": event.name,
        "time": event.time,
        "start": event.start,
        "end": event.end,
        "details": event.details,
    }


def to_json(message: dict[str, Any]) -> str:
    """Encode `message` as compact JSON. Non-finite numbers become null, and bytes become Base64."""
    return json.dumps(
        to_serializable(message), separators=(",", ":"), default=lambda data: base64.b64encode(data).decode()
    )


def to_msgpack(message: dict[str, Any]) -> bytes:
    """Encode `message` as MessagePack. Non-finite numbers become nil."""
    return bytes(msgpack.packb(to_serializable(message), unicode_errors="replace"))


_ENCODERS: dict[str, Callable[[dict[str, Any]], str | bytes]] = {
    MSGPACK_SUBPROTOCOL: to_msgpack,
    JSON_SUBPROTOCOL: to_json,
}


class Message:
    """An outgoing message. Its `content` is encoded at most once per subprotocol, for any number of viewers."""

    __slots__ = ("_encoded_by_subprotocol", "content")

    def __init__(self, content: dict[str, Any]) -> None:
        self.content = content
        self._encoded_by_subprotocol: dict[str, str | bytes] = {}

    def encode_content(self, subprotocol: str) -> str | bytes:
        """Return `content` encoded for `subprotocol`: a string for JSON, bytes for MessagePack."""
        if subprotocol not in self._encoded_by_subprotocol:
            self._encoded_by_subprotocol[subprotocol] = _ENCODERS[subprotocol](self.content)
        return self._encoded_by_subprotocol[subprotocol]
