"""Multiplexes websockets between the supervisor and a worker, so that a worker needs no socket of its own.

Each connection is a channel of ASGI events with window-based flow control. A slow viewer therefore blocks
only its own channel, and the worker's outbox for that viewer retains the newest messages.
"""

import asyncio
from collections.abc import Callable

from starlette.types import Message

from hemiflow.fleet.messages import ChannelAck, ChannelData, ChannelMessage, CloseChannel

_WINDOW_BYTES = 32_768
_OVERHEAD_BYTES = 200


def _estimate_size(event: Message) -> int:
    return _OVERHEAD_BYTES + len(event.get("text") or event.get("bytes") or "")


class Channel:
    """One end of the connection `channel_id`. `send_message` transmits to the other end."""

    def __init__(self, channel_id: int, send_message: Callable[[ChannelMessage], None]) -> None:
        self._channel_id = channel_id
        self._send_message = send_message
        self._inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._in_flight_bytes = self._consumed_bytes = 0
        self._window_changed = asyncio.Event()
        self._is_disconnected = False

    async def send(self, event: Message) -> None:
        """Send the ASGI `event` once the window allows it. After a disconnect, it is discarded."""
        while self._in_flight_bytes >= _WINDOW_BYTES and not self._is_disconnected:
            self._window_changed.clear()
            await self._window_changed.wait()
        if not self._is_disconnected:
            self._in_flight_bytes += _estimate_size(event)
            self._send_message(ChannelData(self._channel_id, dict(event)))

    async def receive(self) -> Message:
        """Return the next ASGI event from the other end."""
        event = await self._inbox.get()
        self._consumed_bytes += _estimate_size(event)
        if self._consumed_bytes >= _WINDOW_BYTES // 2 and not self._is_disconnected:
            self._send_message(ChannelAck(self._channel_id, self._consumed_bytes))
            self._consumed_bytes = 0
        return event

    def handle_message(self, message: ChannelMessage) -> None:
        """Process a `message` from the other end."""
        match message:
            case ChannelData():
                self._inbox.put_nowait(message.event)
            case ChannelAck():
                self._in_flight_bytes -= message.byte_count
                self._window_changed.set()
            case CloseChannel():
                self.disconnect()

    def disconnect(self) -> None:
        """Give this end's reader a disconnect event, and unblock its writer."""
        self._is_disconnected = True
        self._inbox.put_nowait({"type": "websocket.disconnect", "code": 1006})
        self._window_changed.set()

    def close(self) -> None:
        """Tell the other end that this end has closed, unless it is disconnected already."""
        if not self._is_disconnected:
            self._send_message(CloseChannel(self._channel_id))
