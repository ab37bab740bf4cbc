"""The nodes that output window statistics, as `CHANNEL_STAT`. Missing values are skipped."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from hemiflow.engine.config.settings import (
    BufferLength,
    BufferSeconds,
    Channels,
    WindowLength,
    WindowSize,
    split_comma_list,
)
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.engine.windowing.statistics import RunningStatistics, Statistic
from hemiflow.engine.windowing.windows import (
    SampleLimit,
    SlidingAggregator,
    TumblingAggregator,
    WindowTrigger,
    to_statistics_signal,
)

_MAX_OPEN_WINDOWS = 100
_ONE_SAMPLE = WindowSize(1, is_sample_count=True)


class _StatisticsNode(Node):
    """Base class of the nodes that output `stats` for each of `channels`."""

    channels: Channels = ("*",)
    """The input channels, as names or glob patterns."""
    stats: Annotated[tuple[Statistic, ...], BeforeValidator(split_comma_list), Field(min_length=1)] = (
        "mean",
        "std",
    )
    """The statistics to compute. Moments are population moments, and kurtosis is excess kurtosis. Skewness and
    kurtosis are missing for a constant signal."""

    def _select_channels(self, stream: Stream) -> Iterator[tuple[str, str]]:
        """Select the input channels of `stream`, and return the name and unit of each output channel."""
        self._channel_indices = stream.select(self.channels)
        return (
            (f"{name}_{statistic}", "" if statistic in ("count", "skewness", "kurtosis") else unit)
            for name, unit in stream.channels_at(self._channel_indices)
            for statistic in self.stats
        )


class _PeriodicWindowNode(_StatisticsNode):
    """Base class of the nodes whose output times are set by a `WindowTrigger`."""

    def connect(self, stream: Stream) -> Stream:
        channels = self._select_channels(stream)
        self._trigger = self._create_trigger(len(self._channel_indices))
        self._is_clock_driven = not stream.is_delayed
        interval = self._trigger.interval
        return Stream.of_signals(channels, timing="" if interval == _ONE_SAMPLE else f"every {interval}")

    def _create_trigger(self, channel_count: int) -> WindowTrigger:
        raise NotImplementedError

    def process(self, signal: Signal) -> Signal | list[Signal] | None:
        return self._trigger.add_sample(signal.time, signal.values[self._channel_indices])

    def tick(self, time: float) -> list[Signal] | None:
        return self._trigger.advance_time(time) if self._is_clock_driven else None

    def finish(self, time: float) -> Signal | None:
        return self._trigger.flush_window(time)


class RollingWindowNode(_PeriodicWindowNode):
    """Outputs statistics of a sliding window: at time t, of the samples in (t - window, t]."""

    window: BufferLength
    """The window size: a duration such as `5s`, or a count such as `150 samples`."""
    every: WindowLength = _ONE_SAMPLE
    """The output interval: a duration, for an output at each of its multiples, or a sample count."""
    least: Annotated[int, Field(ge=1)] = 1
    """The minimum number of values in the window. For a channel with fewer, every statistic except `count` is
    missing."""

    def _create_trigger(self, channel_count: int) -> WindowTrigger:
        return WindowTrigger(
            SlidingAggregator(self.window, channel_count, self.stats, self.least),
            self.every,
            channel_count * len(self.stats),
        )


class TumblingWindowNode(_PeriodicWindowNode):
    """Outputs statistics of consecutive, non-overlapping windows, at the end of each window."""

    window: WindowLength
    """The window size: a duration such as `5s`, or a count such as `150 samples`."""

    def _create_trigger(self, channel_count: int) -> WindowTrigger:
        return WindowTrigger(
            TumblingAggregator(channel_count, self.stats), self.window, channel_count * len(self.stats)
        )


class EventWindowNode(_StatisticsNode):
    """Outputs statistics of the samples between two events, or during each event, with `start_s` and `end_s`.

    A window that is still open when the stream ends has no output.
    """

    inputs = {"signals": Signal, "events": Event}
    has_variadic_inputs = True

    start: str | None = None
    """The name of the event whose start opens a window. By default each event defines its own window."""
    end: str | None = None
    """The name of the event whose start closes the window. It may equal `start`."""
    lookback: BufferSeconds = 10.0
    """The maximum delay with which an event may be emitted, for example because of a threshold's `hold`. A longer
    delay is an error."""

    def connect(self, stream: Stream, *_: Stream) -> Stream:
        if (self.start is None) != (self.end is None):
            raise SettingError('needs both "start" and "end", or neither.')
        channels = self._select_channels(stream)
        self._lookback_samples: deque[Signal] = deque()
        self._sample_limit = SampleLimit(len(self._channel_indices))
        self._last_evicted_time = self._last_close_time = -np.inf
        self._open_windows: dict[str, tuple[float, RunningStatistics]] = {}
        return Stream.of_signals(chain([("start_s", "s"), ("end_s", "s")], channels), timing=self.node_name)

    def process(self, signal: Signal | None, *events: Event | None) -> list[Signal]:
        if signal:
            self._lookback_samples.append(Signal(signal.time, signal.values[self._channel_indices]))
        results = [result for event in events if event and (result := self._handle_event(event))]
        # A sample is added to the open windows only after `lookback`, when no late event can precede it.
        while signal and self._lookback_samples[0].time < signal.time - self.lookback:
            evicted_sample = self._lookback_samples.popleft()
            self._last_evicted_time = evicted_sample.time
            for start_time, statistics in self._open_windows.values():
                if evicted_sample.time >= start_time:
                    statistics.add_sample(evicted_sample.values)
        self._sample_limit.check_sample_count(len(self._lookback_samples), "lookback")
        return results

    def _handle_event(self, event: Event) -> Signal | None:
        if self.start is None:
            if event.name not in self._open_windows:
                self._open_window(event.name, event.start)
            return None if event.end is None else self._close_window(event.name, event.end, event.time)
        result = None
        if (
            event.name == self.end
            and self.start in self._open_windows
            and event.start > self._open_windows[self.start][0]
        ):
            result = self._close_window(self.start, event.start, event.time)
        is_new = event.start >= self._last_close_time
        if event.name == self.start and self.start not in self._open_windows and is_new:
            self._open_window(self.start, event.start)
        return result

    def _open_window(self, name: str, start_time: float) -> None:
        self._check_within_lookback(start_time)
        if len(self._open_windows) == _MAX_OPEN_WINDOWS:
            raise SettingError(
                f"exceeds the limit of {_MAX_OPEN_WINDOWS} open windows. Its input events must end."
            )
        self._open_windows[name] = start_time, RunningStatistics(len(self._channel_indices), self.stats)

    def _close_window(self, name: str, end_time: float, time: float) -> Signal:
        self._check_within_lookback(end_time)
        start_time, statistics = self._open_windows.pop(name)
        self._last_close_time = end_time
        for sample in self._lookback_samples:
            if start_time <= sample.time < end_time or start_time == sample.time == end_time:
                statistics.add_sample(sample.values)
        return Signal(
            time, np.concatenate([[start_time, end_time], to_statistics_signal(statistics, time).values])
        )

    def _check_within_lookback(self, time: float) -> None:
        if time <= self._last_evicted_time:
            raise SettingError(f'received an event more than {self.lookback:g} s late. Increase "lookback".')
