"""The `symmetry` node, which compares the movements of the two sides."""

import numpy as np

from hemiflow.engine.config.settings import Period
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.face.monitoring.symmetry import MAX_MOVEMENT_AGE_S, SYMMETRY_CHANNELS, SymmetryMonitor
from hemiflow.face.regions import POSTURE_INPUT_CHANNELS


class SymmetryNode(Node):
    """Compares the two sides in the latest brow raise, eye closure and smile.

    It estimates the rest posture automatically.
    """

    keep: Period = MAX_MOVEMENT_AGE_S
    """The time for which a movement's values are retained after it ends. They are missing afterwards."""

    def connect(self, stream: Stream) -> Stream:
        self._channel_indices = stream.select(POSTURE_INPUT_CHANNELS, at=["in"])
        self._monitor = SymmetryMonitor(self.keep)
        return Stream.of_signals(SYMMETRY_CHANNELS)

    def process(self, signal: Signal) -> Signal:
        return Signal(
            signal.time,
            np.array(self._monitor.process_posture(signal.time, signal.values[self._channel_indices])),
        )

    def gap(self, time: float) -> None:
        self._monitor.mark_gap()
