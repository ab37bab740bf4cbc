# my_nodes.py
import numpy as np
from hemiflow import Channels, Node, Signal, Stream


def lid_share(eye_gap_left_mm, eye_gap_right_mm, *, percent: bool = True):
    total = eye_gap_left_mm + eye_gap_right_mm
    return eye_gap_left_mm / total * (100 if percent else 1) if total else None


class Highest(Node):
    """The highest value so far."""

    channels: Channels = ("*",)
    """Names or patterns."""

    def connect(self, stream):
        self.chosen, self.best = stream.select(self.channels), np.nan
        return Stream.of_signals(stream.channels_at(self.chosen))

    def process(self, signal):
        self.best = np.fmax(self.best, signal.values[self.chosen])
        return Signal(signal.time, self.best)
