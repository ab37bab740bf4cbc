"""The `derivative` node, which differentiates channels by backward difference."""

import numpy as np

from hemiflow.engine.config.settings import Channels
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream


class DerivativeNode(Node):
    """Outputs each channel's change per second since the previous sample, as `NAME_per_s`.

    Chain two of these nodes for acceleration.
    """

    channels: Channels = ("*",)
    """The input channels, as names or glob patterns."""

    def connect(self, stream: Stream) -> Stream:
        self._channel_indices = stream.select(self.channels)
        self._previous_sample: Signal | None = None
        selected_channels = stream.channels_at(self._channel_indices)
        return Stream.of_signals((f"{name}_per_s", f"{unit or 1}/s") for name, unit in selected_channels)

    def process(self, signal: Signal) -> Signal:
        previous, current = self._previous_sample, Signal(signal.time, signal.values[self._channel_indices])
        self._previous_sample = current
        if previous is None or current.time <= previous.time:
            return Signal(signal.time, np.full(len(self._channel_indices), np.nan))
        return Signal(signal.time, (current.values - previous.values) / (current.time - previous.time))

    def gap(self, time: float) -> None:
        self._previous_sample = None
