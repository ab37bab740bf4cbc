"""The `baseline` node, which expresses channels relative to their initial medians."""

import math
from typing import Literal

import numpy as np

from hemiflow.engine.config.settings import BufferPeriod, Channels, Seconds
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.engine.windowing.windows import SampleLimit


class BaselineNode(Node):
    """Outputs each channel relative to its initial median, as `NAME_change`.

    The output is missing until the baseline is complete.
    """

    channels: Channels = ("*",)
    """The input channels, as names or glob patterns."""
    over: BufferPeriod = 1.0
    """The duration of the baseline, from each channel's first value."""
    start: Seconds = 0.0
    """Values before this time are excluded from the baseline."""
    mode: Literal["difference", "ratio", "percent"] = "difference"
    """`difference` is value minus baseline, `ratio` is value divided by baseline, and `percent` is the difference
    as a percentage of the baseline."""

    def connect(self, stream: Stream) -> Stream:
        self._channel_indices = stream.select(self.channels)
        self._baseline = np.full(len(self._channel_indices), np.nan)
        self._pending_samples: dict[int, list[float]] = {
            index: [] for index in range(len(self._channel_indices))
        }
        self._end_times: dict[int, float] = {}
        self._sample_limit = SampleLimit(len(self._channel_indices))
        unit_by_mode = {"ratio": "", "percent": "%"}
        selected_channels = stream.channels_at(self._channel_indices)
        return Stream.of_signals(
            (f"{name}_change", unit_by_mode.get(self.mode, unit)) for name, unit in selected_channels
        )

    def process(self, signal: Signal) -> Signal:
        values = signal.values[self._channel_indices]
        if self._pending_samples and signal.time >= self.start:
            self._update_baseline(signal.time, values.tolist())
        if self.mode == "difference":
            return Signal(signal.time, values - self._baseline)
        divisor = np.where(self._baseline == 0, np.nan, self._baseline)
        change = values / divisor if self.mode == "ratio" else 100 * (values - divisor) / abs(divisor)
        return Signal(signal.time, change)

    def _update_baseline(self, time: float, values: list[float]) -> None:
        max_sample_count = 0
        for index, samples in list(self._pending_samples.items()):
            if time >= self._end_times.get(index, math.inf):
                self._baseline[index] = np.median(self._pending_samples.pop(index))
            elif not math.isnan(values[index]):
                if not samples:
                    self._end_times[index] = time + self.over
                samples.append(values[index])
                max_sample_count = max(max_sample_count, len(samples))
        self._sample_limit.check_sample_count(max_sample_count, "over")
