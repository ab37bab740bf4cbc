"""Flood protection for websockets. uvicorn itself limits only the size of a message."""

from time import monotonic

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from hemiflow.dashboards.sockets import CLOSE_POLICY_VIOLATION

MAX_QUEUED_MESSAGES = 1000
MAX_FRAGMENTS = 1000
MAX_PINGS_PER_S = 100


class RateLimitedProtocol(WebSocketsSansIOProtocol):
    """Closes a connection with code 1008 if it exceeds the limit on queued messages, fragments or pings."""

    _window_start_s = 0
    _ping_count = 0

    def data_received(self, data: bytes) -> None:
        """Process `data`, then abort the connection if it exceeds a limit."""
        super().data_received(data)
        if self.queue.qsize() > MAX_QUEUED_MESSAGES:
            self._abort_connection(f"Limit exceeded: {MAX_QUEUED_MESSAGES} queued messages.")
        elif len(self.frames) > MAX_FRAGMENTS:
            # Empty fragments do not count towards the message size limit.
            self._abort_connection(f"Limit exceeded: {MAX_FRAGMENTS} fragments per message.")
        elif self._ping_count > MAX_PINGS_PER_S:
            # Pongs are buffered even if the peer never reads.
            self._abort_connection(f"Limit exceeded: {MAX_PINGS_PER_S} pings per second.")

    def handle_ping(self) -> None:
        """Count the ping in a fixed one-second window, and reply with a pong."""
        window_start_s = int(monotonic())
        self._ping_count = self._ping_count + 1 if window_start_s == self._window_start_s else 1
        self._window_start_s = window_start_s
        super().handle_ping()

    def _abort_connection(self, reason: str) -> None:
        while not self.queue.empty():
            self.queue.get_nowait()
        self.conn.fail(CLOSE_POLICY_VIOLATION, reason)
        self.transport.write(b"".join(self.conn.data_to_send()))
        # A graceful close would retain the write buffer until the peer reads it.
        self.transport.abort()
