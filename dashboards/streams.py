"""The streams that a session publishes. Each retains a history and delivers its items to its subscribers."""

import asyncio
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from hemiflow.dashboards.protocol import Message, ProtocolError, SubscribeRequest, build_event_message
from hemiflow.dashboards.viewer import Subscription, Viewer
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event, Signal, format_kind
from hemiflow.engine.streams import Stream
from hemiflow.face.face import Face
from hemiflow.media.frame import Frame
from hemiflow.media.item_records import encode_jpeg

PREVIEW_STREAM_NAME = "preview"
_MAX_HISTORY_VALUES = 500_000
_MAX_HISTORY_EVENTS = 1000
_PREVIEW_JPEG_QUALITY = 75
_MAX_PREVIEW_RATE_HZ = 15.0


def find_stream_index(streams: Sequence[Stream], kind: type) -> int | None:
    """Return the index of the first of `streams` whose items are of `kind`, or None."""
    return next((index for index, stream in enumerate(streams) if stream.kind is kind), None)


def _iter_due_subscribers(
    viewers: Iterable[Viewer], stream_name: str, time_s: float
) -> Iterable[tuple[Viewer, Subscription]]:
    for viewer in viewers:
        if (subscription := viewer.subscriptions.get(stream_name)) and subscription.admit_sample(time_s):
            yield viewer, subscription


def _describe_stream(stream: Stream) -> dict[str, Any]:
    channels = [{"name": name, "unit": unit} for name, unit in stream.channels]
    return {"name": stream.name, "kind": format_kind(stream.kind), "channels": channels}


def _register_subscription(
    viewer: Viewer, stream_name: str, subscription: Subscription, channel_names: list[str]
) -> None:
    viewer.remove_subscription(stream_name)
    viewer.subscriptions[stream_name] = subscription
    viewer.send_reply(Message({"type": "subscribed", "stream": stream_name, "channels": channel_names}))


class SignalStream:
    """Publishes the signals of `stream`, and retains the last `history_s` seconds for late subscribers."""

    def __init__(self, stream: Stream, history_s: float) -> None:
        self.description = _describe_stream(stream)
        self._stream = stream
        self._history_s = history_s
        self._history: deque[Signal] = deque(maxlen=_MAX_HISTORY_VALUES // (len(stream.channels) + 10))

    def add_subscriber(self, viewer: Viewer, request: SubscribeRequest, time_s: float) -> None:
        """Subscribe `viewer` to the channels in `request`, and send the requested history.

        The history ends at the latest sample, so `time_s` is unused. Raises ProtocolError for an unknown channel.
        """
        try:
            channel_indices = self._stream.select(request.channels)
        except SettingError as error:
            raise ProtocolError(f"The request {error.formatted_messages[0]}") from None
        subscription = Subscription(tuple(channel_indices.tolist()), request.rate)
        channel_names = [name for name, _ in self._stream.channels_at(channel_indices)]
        _register_subscription(viewer, self._stream.name, subscription, channel_names)
        if request.history and self._history:
            start_time_s = self._history[-1].time - request.history
            recent_signals = list(
                takewhile(lambda signal: signal.time >= start_time_s, reversed(self._history))
            )
            admitted_signals = [
                signal for signal in reversed(recent_signals) if subscription.admit_sample(signal.time)
            ]
            times = np.array([signal.time for signal in admitted_signals])
            values = np.array([signal.values for signal in admitted_signals])
            content = {
                "type": "history",
                "stream": self._stream.name,
                "times": times,
                "values": values[:, channel_indices],
            }
            viewer.send_reply(Message(content))

    def publish_item(self, signal: Signal, viewers: Iterable[Viewer]) -> None:
        """Append `signal` to the history, and send it to those of `viewers` that are due a sample."""
        self._history.append(signal)
        while self._history[0].time < signal.time - self._history_s:
            self._history.popleft()
        stream_name = self._stream.name
        messages_by_channels: dict[tuple[int, ...], Message] = {}
        for viewer, subscription in _iter_due_subscribers(viewers, stream_name, signal.time):
            if (message := messages_by_channels.get(subscription.channel_indices)) is None:
                values = signal.values[list(subscription.channel_indices)]
                message = Message(
                    {"type": "signal", "stream": stream_name, "time": signal.time, "values": values}
                )
                messages_by_channels[subscription.channel_indices] = message
            viewer.send_signal(message)


class EventStream:
    """Publishes the events of `stream` with sequence numbers, and retains the recent and the active ones."""

    def __init__(self, stream: Stream) -> None:
        self.description = _describe_stream(stream)
        self._stream = stream
        self._event_count = 0
        self._history: deque[Message] = deque(maxlen=_MAX_HISTORY_EVENTS)
        self._active_events: dict[tuple[Any, ...], Message] = {}

    def add_subscriber(self, viewer: Viewer, request: SubscribeRequest, time_s: float) -> None:
        """Subscribe `viewer`, and send the active events and `request.history` seconds before `time_s`."""
        _register_subscription(viewer, self._stream.name, Subscription(), self._stream.names)
        # Active events are always sent, even if they started before the requested history.
        recent_messages = [
            message
            for message in self._history
            if request.history and message.content["time"] >= time_s - request.history
        ]
        messages = {*recent_messages, *self._active_events.values()}
        for message in sorted(messages, key=lambda message: message.content["number"]):
            viewer.send_event(message)

    def publish_item(self, event: Event, viewers: Iterable[Viewer]) -> None:
        """Append `event` to the history, and send it to the subscribers among `viewers`."""
        self._event_count += 1
        message = Message(build_event_message(self._stream.name, self._event_count, event))
        if event.name == "report":
            # A report contains a complete HTML page and supersedes the previous report.
            self._history = deque(
                (
                    previous_message
                    for previous_message in self._history
                    if previous_message.content["name"] != "report"
                ),
                _MAX_HISTORY_EVENTS,
            )
        self._history.append(message)
        key = event.name, event.start, event.details.get("side"), event.details.get("channel")
        if event.end is not None:
            self._active_events.pop(key, None)
        elif len(self._active_events) < _MAX_HISTORY_EVENTS:
            self._active_events[key] = message
        for viewer, _ in _iter_due_subscribers(viewers, self._stream.name, event.time):
            viewer.send_event(message)


class PreviewStream:
    """Publishes a downscaled JPEG with the same instant's landmarks. Without subscribers it encodes nothing."""

    def __init__(self) -> None:
        self.description = {"name": PREVIEW_STREAM_NAME, "kind": "preview", "channels": []}
        self._encoding_task: asyncio.Task[None] | None = None

    def add_subscriber(self, viewer: Viewer, request: SubscribeRequest, time_s: float) -> None:
        """Subscribe `viewer` at the rate and the image size in `request`. `time_s` is unused."""
        rate_hz = min(request.rate or _MAX_PREVIEW_RATE_HZ, _MAX_PREVIEW_RATE_HZ)
        _register_subscription(
            viewer, PREVIEW_STREAM_NAME, Subscription(max_rate_hz=rate_hz, max_side_px=request.size), []
        )

    def publish_frame(self, frame: Frame | None, face: Face | None, viewers: Iterable[Viewer]) -> None:
        """Encode `frame` and `face` for those of `viewers` that are due, unless an encoding is in progress."""
        if self._encoding_task and not self._encoding_task.done():
            return
        # Rate-limited by the monotonic clock, since a file may be processed much faster than real time.
        if due_subscriptions := dict(
            _iter_due_subscribers(viewers, PREVIEW_STREAM_NAME, asyncio.get_running_loop().time())
        ):
            # All viewers share one image, so the encoding cost does not depend on their number.
            max_side_px = max(subscription.max_side_px for subscription in due_subscriptions.values())
            self._encoding_task = asyncio.create_task(
                self._encode_and_send(frame, face, max_side_px, list(due_subscriptions))
            )

    async def _encode_and_send(
        self, frame: Frame | None, face: Face | None, max_side_px: int, viewers: list[Viewer]
    ) -> None:
        landmarks = face.landmarks68() if face else None
        message = Message(
            {
                "type": "preview",
                "time": frame.time if frame else face and face.time,
                "width": frame and frame.width,
                "height": frame and frame.height,
                "jpeg": frame
                and await asyncio.to_thread(encode_jpeg, frame, _PREVIEW_JPEG_QUALITY, max_side_px),
                "points": None if landmarks is None else landmarks.round(1),
            }
        )
        for viewer in viewers:
            viewer.send_latest(message)
