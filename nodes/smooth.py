"""The `smooth` node and its causal filters."""

import math
from bisect import bisect_left, insort
from collections import deque
from typing import Literal

import numpy as np

from hemiflow.engine.config.settings import BufferPeriod, Channels, WindowSize
from hemiflow.engine.items import Signal, Vector
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.engine.windowing.windows import TIME_TOLERANCE_S, SampleLimit, SlidingAggregator


class SmoothingNode(Node):
    """Smooths each channel over its recent samples, and keeps the channel names.

    A missing value stays missing. A gap resets the filter.
    """

    channels: Channels = ("*",)
    """The input channels, as names or glob patterns."""
    over: BufferPeriod = 0.2
    """The duration of the window, or the time constant of `exponential`."""
    method: Literal["mean", "median", "exponential"] = "mean"
    """The filter. `median` removes short spikes, such as blinks, and preserves step edges."""

    def connect(self, stream: Stream) -> Stream:
        self._channel_indices = stream.select(self.channels)
        self.gap(0.0)
        return Stream.of_signals(stream.channels_at(self._channel_indices))

    def process(self, signal: Signal) -> Signal:
        values = signal.values[self._channel_indices]
        return Signal(signal.time, np.where(np.isnan(values), np.nan, self._filter(signal.time, values)))

    def gap(self, time: float) -> None:
        self._filter = _FILTER_BY_METHOD[self.method](self.over, len(self._channel_indices))


class _MovingMean:
    """The mean of each channel over the last `window_s` seconds, ignoring NaN."""

    def __init__(self, window_s: float, channel_count: int) -> None:
        self._aggregator = SlidingAggregator(WindowSize(window_s), channel_count, ["mean"], setting="over")

    def __call__(self, time: float, values: Vector) -> Vector:
        self._aggregator.add_sample(time, values)
        return self._aggregator.emit_statistics(time).values


class _MovingMedian:
    """The median of each channel over the last `window_s` seconds, ignoring NaN."""

    def __init__(self, window_s: float, channel_count: int) -> None:
        self._window_s = window_s
        self._rows: deque[tuple[float, list[float]]] = deque()
        self._sample_limit = SampleLimit(channel_count)
        self._sorted_columns: list[list[float]] = [[] for _ in range(channel_count)]

    def __call__(self, time: float, values: Vector) -> Vector:
        while self._rows and self._rows[0][0] <= time - self._window_s + TIME_TOLERANCE_S:
            for column, value in zip(self._sorted_columns, self._rows.popleft()[1], strict=True):
                if not math.isnan(value):
                    del column[bisect_left(column, value)]
        self._rows.append((time, values.tolist()))
        self._sample_limit.check_sample_count(len(self._rows), "over")
        for column, value in zip(self._sorted_columns, self._rows[-1][1], strict=True):
            if not math.isnan(value):
                insort(column, value)
        return np.array(
            [
                (column[len(column) // 2] + column[~(len(column) // 2)]) / 2 if column else np.nan
                for column in self._sorted_columns
            ]
        )


class _ExponentialMovingAverage:
    """An exponential moving average of each channel for irregular sample times, ignoring NaN."""

    def __init__(self, time_constant_s: float, channel_count: int) -> None:
        self._time_constant_s = time_constant_s
        self._average = np.zeros(channel_count)
        self._update_times = np.full(channel_count, -np.inf)

    def __call__(self, time: float, values: Vector) -> Vector:
        is_present = ~np.isnan(values)
        decay = np.exp((self._update_times - time) / self._time_constant_s)
        self._average = np.where(is_present, values + decay * (self._average - values), self._average)
        self._update_times[is_present] = time
        return self._average


_FILTER_BY_METHOD: dict[str, type[_MovingMean | _MovingMedian | _ExponentialMovingAverage]] = {
    "mean": _MovingMean,
    "median": _MovingMedian,
    "exponential": _ExponentialMovingAverage,
}
