"""Buffers recent frames, from which a labeled segment is sampled."""

import math
from collections import deque

import numpy as np

from hemiflow.engine.items import Vector

MAX_ROWS_PER_SEGMENT = 20


class FrameBuffer:
    """The feature rows of the last `min_segment_s` seconds, and of any segment in progress."""

    def __init__(self, min_segment_s: float) -> None:
        self._min_segment_s = min_segment_s
        self._frames: deque[tuple[float, Vector | None]] = deque()
        self._frame_interval_s = 0.0

    def add_frame(self, time: float, row: Vector | None, retain_from: float = math.inf) -> None:
        """Add `row` at `time`, and drop frames over `min_segment_s` before both `time` and `retain_from`.

        Times are in seconds. `row` has shape (channel_count,), or is None if any value is missing.
        """
        if self._frames:
            self._frame_interval_s = time - self._frames[-1][0]
        self._frames.append((time, row))
        while self._frames[0][0] < min(time, retain_from) - self._min_segment_s:
            self._frames.popleft()

    def clear_frames(self) -> None:
        """Discard all frames and the measured frame interval."""
        self._frames.clear()
        self._frame_interval_s = 0.0

    def sample_segment(self, start_time: float, end_time: float) -> tuple[float, list[list[float]]]:
        """Sample the segment from `start_time` to `end_time`, extended backward to at least `min_segment_s`.

        Returns:
            The time of its first frame (`end_time` if it has none), and up to `MAX_ROWS_PER_SEGMENT` evenly spaced
            rows without missing values.
        """
        start_time = min(start_time, end_time - self._min_segment_s)
        frames = [frame for frame in self._frames if frame[0] >= start_time]
        # A low-rate signal may have no sample in the segment, so its latest sample is used while it is current.
        if not frames and self._frames and end_time - self._frames[-1][0] <= 1.5 * self._frame_interval_s:
            frames = [self._frames[-1]]
        rows = [row for _, row in frames if row is not None]
        row_indices = np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS_PER_SEGMENT)).round().astype(int)
        return (frames[0][0] if frames else end_time), [rows[index].tolist() for index in row_indices]
