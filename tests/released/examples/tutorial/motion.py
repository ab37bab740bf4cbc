# motion.py
import numpy as np
from hemiflow import Frame, Node, SettingError, Signal, Stream


class Motion(Node):
    """The share of a region's pixels that changed since the frame before."""

    inputs = {"in": Frame}

    region: tuple[float, float, float, float] = (0, 0, 1, 1)
    """Left, top, right and bottom, as shares of the picture's width and height."""
    least_change: int = 20
    """A pixel has changed if its grey level, of 255, differs by more than this."""

    def connect(self, frames):
        left, top, right, bottom = self.region
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise SettingError("needs a region within the picture.", at=["region"])
        self.before = None
        return Stream.of_signals([("motion", "%")])

    def process(self, frame):
        grey = frame.rgb(160).mean(axis=2)
        left, top, right, bottom = np.ceil(np.tile(grey.shape[::-1], 2) * self.region).astype(int)
        now = grey[top:bottom, left:right]
        before, self.before = self.before, now
        if before is None or before.shape != now.shape:
            return Signal(frame.time, [np.nan])
        return Signal(frame.time, [100 * np.mean(abs(now - before) > self.least_change)])

    def gap(self, time):
        self.before = None
