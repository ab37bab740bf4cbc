"""The `threshold` node, a level detector with hysteresis and debouncing."""

import math

from hemiflow.engine.config.settings import FiniteFloat, Seconds
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.engine.windowing.windows import TIME_TOLERANCE_S


class ThresholdNode(Node):
    """Emits an event, with the peak value, for each interval in which a channel is beyond a threshold.

    Missing values neither start nor end an interval, and do not count towards `hold`. A gap ends the interval.
    """

    outputs = {"out": Event}

    channel: str
    """The channel to monitor."""
    above: FiniteFloat | None = None
    """An interval starts when the value exceeds this threshold."""
    below: FiniteFloat | None = None
    """An interval starts when the value falls below this threshold. Set either this or `above`."""
    release: FiniteFloat | None = None
    """The level at which an interval ends. This hysteresis prevents repeated events from noise around the
    threshold. By default it equals the threshold."""
    hold: Seconds = 0.0
    """The minimum duration of an interval that emits an event."""
    release_hold: Seconds = 0.0
    """The minimum time for which the value must stay at or past the release level to end the event."""
    event: str | None = None
    """The name of the events. By default it is the node's name."""
    message: str = ""
    """A message for the viewer, included in each event."""

    def connect(self, stream: Stream) -> Stream:
        self._channel_index = stream.index(self.channel)
        threshold = self.above if self.below is None else self.below
        if threshold is None or (self.above is not None and self.below is not None):
            raise SettingError('needs either "above" or "below", and not both.')
        self._sign = 1 if self.below is None else -1
        self._trigger_level = self._sign * threshold
        self._release_level = self._trigger_level if self.release is None else self._sign * self.release
        if self._release_level > self._trigger_level:
            raise SettingError(
                f'needs "release" {"below" if self._sign > 0 else "above"} {threshold:g}, not {self.release:g}.',
                at=["release"],
            )
        self._reset_state()
        unit = stream.channels[self._channel_index].unit
        return Stream(Event, (Channel("peak", unit), *[Channel("message")] * bool(self.message)))

    def _reset_state(self) -> None:
        self._start_time: float | None = None
        self._release_time: float | None = None
        self._previous_time: float | None = None
        self._last_sample_time = self._sustained_s = 0.0
        self._peak = -math.inf
        self._is_event_active = False

    def process(self, signal: Signal) -> Event | None:
        time, value = signal.time, self._sign * signal.values.item(self._channel_index)
        if math.isnan(value):
            self._previous_time = None
            return None
        if self._start_time is None:
            if value <= self._trigger_level:
                return None
            self._start_time = time
        self._sustained_s += 0.0 if self._previous_time is None else time - self._previous_time
        self._previous_time = self._last_sample_time = time
        if value <= self._release_level:
            self._release_time = time if self._release_time is None else self._release_time
            has_ended = (
                not self._is_event_active or time - self._release_time >= self.release_hold - TIME_TOLERANCE_S
            )
            return self.gap(time) if has_ended else None
        self._release_time = None
        self._peak = max(self._peak, value)
        if self._is_event_active or self._sustained_s < self.hold - TIME_TOLERANCE_S:
            return None
        self._is_event_active = True
        return self._make_event(time, self._start_time, None)

    def gap(self, time: float) -> Event | None:
        end_time = self._last_sample_time if self._release_time is None else self._release_time
        event = (
            self._make_event(time, self._start_time, end_time)
            if self._is_event_active and self._start_time is not None
            else None
        )
        self._reset_state()
        return event

    finish = gap

    def _make_event(self, time: float, start_time: float, end_time: float | None) -> Event:
        details: dict[str, float | str] = {"peak": self._sign * self._peak}
        if self.message:
            details["message"] = self.message
        return Event(time, self.event or self.node_name, start_time, end_time, details)
