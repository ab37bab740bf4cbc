"""The `resample` and `align` nodes, which change the timestamps at which signals are sampled."""

import math
from collections import Counter, deque
from itertools import islice
from typing import Literal

import numpy as np

from hemiflow.engine.config.settings import BufferPeriod, Channels, Period, Rate
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Signal, Vector
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.engine.windowing.windows import TIME_TOLERANCE_S, SampleLimit

_MAX_LAG_S = 2.0
"""The maximum lag of a resampled or live input relative to the run's clock."""


class ResampleNode(Node):
    """Resamples signals at a constant rate, at the multiples of its period.

    It never interpolates across a gap.
    """

    rate: Rate
    """The output rate in samples per second."""
    channels: Channels = ("*",)
    """The input channels, as names or glob patterns."""
    method: Literal["linear", "nearest", "previous"] = "linear"
    """The method of interpolation between the two adjacent input samples."""
    max_gap: Period = 2.0
    """The maximum interval between input samples that is interpolated. A longer interval has no output."""

    def connect(self, stream: Stream) -> Stream:
        self._channel_indices = stream.select(self.channels)
        self._previous_sample: Signal | None = None
        self._next_index = -math.inf
        self._sample_limit = SampleLimit(len(self._channel_indices))
        return Stream.of_signals(
            stream.channels_at(self._channel_indices), is_delayed=True, timing=f"{self.rate:g} a second"
        )

    def process(self, signal: Signal) -> list[Signal]:
        previous, current = self._previous_sample, Signal(signal.time, signal.values[self._channel_indices])
        self._previous_sample = current
        if previous is None or current.time - previous.time > self.max_gap:
            previous = current
        first_index = max(self._next_index, math.ceil((previous.time - TIME_TOLERANCE_S) * self.rate))
        self._next_index = max(first_index, math.floor((current.time + TIME_TOLERANCE_S) * self.rate) + 1)
        self._sample_limit.check_sample_count(
            self._next_index - first_index, "max_gap", 'Reduce "max_gap" or "rate".'
        )
        times = (index / self.rate for index in range(int(first_index), int(self._next_index)))
        return [Signal(time, self._interpolate_values(previous, current, time)) for time in times]

    def _interpolate_values(self, previous: Signal, current: Signal, time: float) -> Vector:
        if time >= current.time - TIME_TOLERANCE_S:
            return current.values
        fraction = (time - previous.time) / (current.time - previous.time)
        if self.method == "linear":
            return previous.values + fraction * (current.values - previous.values)
        return current.values if self.method == "nearest" and fraction > 0.5 else previous.values

    def gap(self, time: float) -> None:
        self._previous_sample = None


class AlignNode(Node):
    """Joins signals from different sources by nearest timestamp.

    Each sample of the first input is joined with the nearest sample of every other input. A channel name that
    occurs in several inputs is prefixed with its node's name.
    """

    has_variadic_inputs = True

    tolerance: BufferPeriod = 0.05
    """The maximum time difference of a match, and the maximum wait for one. Without a match, that input's channels
    are missing."""

    def connect(self, *streams: Stream) -> Stream:
        if len(streams) < 2:
            raise SettingError(
                f'needs two or more inputs, as in "in: [front, side]", but has {len(streams)}.', at=["in"]
            )
        self._pending_samples: deque[Signal] = deque()
        self._input_buffers: list[deque[Signal]] = [deque() for _ in streams[1:]]
        self._missing_rows = [np.full(len(stream.channels), np.nan) for stream in streams[1:]]
        self._sample_limit = SampleLimit(max(len(stream.channels) for stream in streams))
        self._is_input_delayed = [stream.is_delayed for stream in streams]
        name_counts = Counter(name for stream in streams for name in stream.names)
        channels = [
            (
                f"{stream.name.replace('/', '_').replace('.', '_')}_{name}"
                if name_counts[name] > 1
                else name,
                unit,
            )
            for stream in streams
            for name, unit in stream.channels
        ]
        return Stream.of_signals(channels, is_delayed=True, timing=self.node_name)

    def process(self, reference_sample: Signal | None, *other_samples: Signal | None) -> list[Signal]:
        if reference_sample:
            self._pending_samples.append(reference_sample)
        for buffer, signal in zip(self._input_buffers, other_samples, strict=True):
            if signal:
                buffer.append(signal)
        self._sample_limit.check_sample_count(
            max(map(len, (self._pending_samples, *self._input_buffers))), "tolerance"
        )
        return self.tick(max(signal.time for signal in (reference_sample, *other_samples) if signal))

    def tick(self, time: float) -> list[Signal]:
        aligned_samples = []
        while self._pending_samples and self._is_ready_to_align(self._pending_samples[0].time, time):
            aligned_samples.append(self._align_sample(self._pending_samples.popleft()))
        self._evict_samples_before(
            self._pending_samples[0].time if self._pending_samples else time - _MAX_LAG_S
        )
        return aligned_samples

    def finish(self, time: float) -> list[Signal]:
        return self.tick(math.inf)

    def _is_ready_to_align(self, sample_time: float, current_time: float) -> bool:
        return all(
            (buffer and buffer[-1].time >= sample_time)
            or current_time > sample_time + self.tolerance + is_delayed * _MAX_LAG_S
            for buffer, is_delayed in zip(self._input_buffers, self._is_input_delayed[1:], strict=True)
        )

    def _align_sample(self, reference_sample: Signal) -> Signal:
        self._evict_samples_before(reference_sample.time)
        value_arrays = [reference_sample.values]
        for buffer, missing_row in zip(self._input_buffers, self._missing_rows, strict=True):
            nearest = min(
                islice(buffer, 2), key=lambda signal: abs(signal.time - reference_sample.time), default=None
            )
            is_within_tolerance = (
                nearest and abs(nearest.time - reference_sample.time) <= self.tolerance + TIME_TOLERANCE_S
            )
            value_arrays.append(nearest.values if nearest and is_within_tolerance else missing_row)
        return Signal(reference_sample.time, np.concatenate(value_arrays))

    def _evict_samples_before(self, time: float) -> None:
        """Evict the samples up to `time` except the last, which may still be the nearest."""
        for buffer in self._input_buffers:
            while len(buffer) > 1 and buffer[1].time <= time:
                buffer.popleft()
