"""A synchronous websocket client for a running session."""

import math
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

import msgpack
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from hemiflow.engine.errors import HemiflowError

_SUBPROTOCOL = Subprotocol("hemiflow.v1.msgpack")


class SessionError(HemiflowError):
    """The session rejected a connection or a request, or the connection closed unexpectedly."""


class Client:
    """A viewer's connection to a session. Iteration yields protocol messages until the session ends.

    A signal's `values` are a dict by channel name, with NaN for a missing value, and history is yielded as signals.

    Args:
        link: The session's viewer link, with its token.
        tls: The TLS context for an `https` link. By default the system's certificate authorities are trusted.

    Raises:
        SessionError: If connecting fails, or during iteration if a request is rejected or the connection closes.
    """

    def __init__(self, link: str, *, tls: ssl.SSLContext | None = None) -> None:
        parts = urlsplit(link.strip())
        url = f"{'wss' if parts.scheme == 'https' else 'ws'}://{parts.netloc}{parts.path.rstrip('/')}/ws"
        headers = {"Authorization": f"Bearer {parse_qs(parts.query).get('token', [''])[0]}"}
        try:
            self._socket = connect(
                url,
                ssl=tls,
                subprotocols=[_SUBPROTOCOL],
                additional_headers=headers,
                max_size=None,
                proxy=True if parts.scheme == "https" else None,
            ).__enter__()
        except InvalidStatus as error:
            raise SessionError(
                f"The session rejected the connection: {bytes(error.response.body).decode(errors='replace')}"
            ) from None
        except (OSError, ValueError, WebSocketException) as error:
            raise SessionError(f"Cannot connect to {parts.netloc}: {error}") from None
        if self._socket.subprotocol != _SUBPROTOCOL:
            self.close()
            raise SessionError("Invalid link: expected a session's viewer link, not a wall or subject link.")
        self._channels_by_stream: dict[str, list[str]] = {}
        self.hello = self._receive_message()
        """The `hello` message, which lists the session's streams, channels and units."""

    def subscribe(
        self,
        stream: str,
        channels: str | Sequence[str] = "*",
        *,
        rate: float | None = None,
        history: float = 0,
    ) -> None:
        """Request the items of `stream`.

        Args:
            stream: A stream name or pattern.
            channels: Channel names or patterns.
            rate: The maximum number of samples per second, or None for every sample.
            history: The seconds of past samples to send first.
        """
        patterns = [channels] if isinstance(channels, str) else list(channels)
        self._send_request(type="subscribe", stream=stream, channels=patterns, rate=rate, history=history)

    def unsubscribe(self, stream: str) -> None:
        """Cancel the subscription to `stream`."""
        self._send_request(type="unsubscribe", stream=stream)

    def command(self, name: str, text: str = "") -> None:
        """Send the command `name`, one of `hello["commands"]`, with its `text`."""
        self._send_request(type="command", name=name, text=text)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while (message := self._receive_message())["type"] != "end":
            match message:
                case {"type": "error"}:
                    raise SessionError(message["message"])
                case {"type": "subscribed"}:
                    self._channels_by_stream[message["stream"]] = message["channels"]
                case {"type": "signal"}:
                    yield self._build_signal_message(message["stream"], message["time"], message["values"])
                case {"type": "history"}:
                    for time, values in zip(message["times"], message["values"], strict=True):
                        yield self._build_signal_message(message["stream"], time, values)
                case _:
                    yield message

    def close(self) -> None:
        """Close the connection."""
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _build_signal_message(self, stream: str, time: float, values: list[float | None]) -> dict[str, Any]:
        channel_values = zip(
            self._channels_by_stream[stream],
            (math.nan if value is None else value for value in values),
            strict=True,
        )
        return {"type": "signal", "stream": stream, "time": time, "values": dict(channel_values)}

    def _send_request(self, **request: Any) -> None:
        # A session that has just ended is reported by the next read.
        with suppress(ConnectionClosed):
            self._socket.send(msgpack.packb(request))

    def _receive_message(self) -> dict[str, Any]:
        try:
            return dict(msgpack.unpackb(self._socket.recv()))
        except ConnectionClosed:
            raise SessionError("The connection closed before the session ended.") from None
