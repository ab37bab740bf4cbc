"""One viewer's subscriptions and outbox. The outbox is bounded, so a stalled viewer uses bounded memory."""

import asyncio
import math
from collections import deque
from dataclasses import dataclass

from hemiflow.dashboards.protocol import Message

MAX_QUEUED_SIGNALS = 64
MAX_QUEUED_EVENTS = 2000


@dataclass
class Subscription:
    """A viewer's channel selection and rate limit for one stream."""

    channel_indices: tuple[int, ...] = ()
    max_rate_hz: float | None = None
    max_side_px: int = 0
    """A preview's longest side."""
    _next_period_index: float = -math.inf

    def admit_sample(self, time_s: float) -> bool:
        """Return whether the sample at `time_s` is the first of its period, and if so consume the period."""
        if self.max_rate_hz is None:
            return True
        period_index = math.floor(time_s * self.max_rate_hz + 1e-3)
        if period_index < self._next_period_index:
            return False
        self._next_period_index = period_index + 1
        return True


class Viewer:
    """A connected client's subscriptions by stream name, and its prioritized queues of outgoing messages."""

    def __init__(self) -> None:
        self.subscriptions: dict[str, Subscription] = {}
        self._replies: deque[Message] = deque()
        self._events: deque[Message] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._signals: deque[Message] = deque(maxlen=MAX_QUEUED_SIGNALS)
        self._latest_by_type: dict[str, Message] = {}
        self._lost_event_count = 0
        self._end_message: Message | None = None
        self._message_queued = asyncio.Event()

    async def wait_until_replies_sent(self) -> None:
        """Wait until the reply queue is empty. Awaiting this between requests bounds that queue."""
        while self._replies:
            await asyncio.sleep(0.01)

    def send_reply(self, message: Message) -> None:
        """Queue `message` with the highest priority. Replies are never dropped."""
        self._replies.append(message)
        self._message_queued.set()

    def send_event(self, message: Message) -> None:
        """Queue the event `message`. If the queue is full, drop the oldest event and count it as lost."""
        self._lost_event_count += len(self._events) == MAX_QUEUED_EVENTS
        self._events.append(message)
        self._message_queued.set()

    def send_signal(self, message: Message) -> None:
        """Queue the signal `message`. If the queue is full, drop the oldest signal."""
        self._signals.append(message)
        self._message_queued.set()

    def send_latest(self, message: Message) -> None:
        """Queue a status or preview `message`, replacing an unsent one of the same type."""
        self._latest_by_type[message.content["type"]] = message
        self._message_queued.set()

    def remove_subscription(self, stream_name: str) -> None:
        """Unsubscribe from `stream_name` and discard its queued signals.

        The client would otherwise decode them with the channel list of its next subscription.
        """
        if self.subscriptions.pop(stream_name, None):
            retained_signals = (
                message for message in self._signals if message.content["stream"] != stream_name
            )
            self._signals = deque(retained_signals, MAX_QUEUED_SIGNALS)

    def send_end_message(self, message: Message) -> None:
        """Queue `message` to be sent once all other queues are empty."""
        self._end_message = message
        self._message_queued.set()

    async def get_next_message(self) -> Message:
        """Return the queued message with the highest priority, and wait for one if there is none."""
        while True:
            if self._replies:
                return self._replies.popleft()
            if self._lost_event_count:
                lost_count, self._lost_event_count = self._lost_event_count, 0
                return Message({"type": "lost", "events": lost_count})
            if self._events:
                return self._events.popleft()
            # The status precedes signals and the preview follows them, to prevent starvation on a slow link.
            if "status" in self._latest_by_type:
                return self._latest_by_type.pop("status")
            if self._signals:
                return self._signals.popleft()
            if self._latest_by_type:
                return self._latest_by_type.popitem()[1]
            if self._end_message:
                return self._end_message
            self._message_queued.clear()
            await self._message_queued.wait()
