"""A time series of postures, with median filtering and frame selection by step."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemiflow.face.anatomy import Indices
from hemiflow.face.geometry import Array
from hemiflow.face.movements import Step

FrameMask = NDArray[np.bool_]

_FILTER_OFFSETS_S = np.linspace(-0.3, 0.3, 7)
"""A median over these time offsets removes transients under about 0.35 s, such as blinks."""
_MAX_FRAME_INTERVAL_S = 0.35


class PostureSeries:
    """The postures of the valid frames of an examination. A `FrameMask` has one element per valid frame."""

    def __init__(self, times: Array, postures: Array, all_times: Array) -> None:
        """Store the series. Times are in seconds, in ascending order.

        Args:
            times: The times of the valid frames, shape (n,).
            postures: Their postures, shape (len(POSTURE_CHANNELS), n).
            all_times: The times of all frames, including invalid ones.
        """
        self.valid_times, self.postures, self.all_times = times, postures, all_times
        intervals = np.diff(np.unique(all_times))
        self.interval_s = float(np.median(intervals)) if intervals.size else 1.0
        # The frame rate varies on a poor connection, so a frame's duration is the mean of its adjacent intervals.
        frame_intervals = np.diff(
            all_times, prepend=all_times[:1] - self.interval_s, append=all_times[-1:] + self.interval_s
        )
        frame_intervals = np.minimum(frame_intervals, max(self.interval_s, _MAX_FRAME_INTERVAL_S))
        self._durations = ((frame_intervals[:-1] + frame_intervals[1:]) / 2)[
            np.searchsorted(all_times, times)
        ]

    @cached_property
    def filtered_postures(self) -> Array:
        """`postures` after a temporal median filter, which removes blinks and twitches."""
        filtered = np.empty(self.postures.shape)
        for row, lengths in zip(filtered, self.postures, strict=True):
            row[:] = np.sort(lengths[self._neighbor_indices], axis=1)[:, len(_FILTER_OFFSETS_S) // 2]
        return filtered

    @cached_property
    def has_valid_neighbors(self) -> FrameMask:
        """Mask of the frames that have enough valid neighbors for the median filter."""
        time_errors_s = np.abs(
            self.valid_times[self._neighbor_indices] - self.valid_times[:, None] - _FILTER_OFFSETS_S
        )
        return np.asarray((time_errors_s <= np.maximum(self._durations, 0.05)[:, None]).mean(axis=1) > 0.7)

    @cached_property
    def _neighbor_indices(self) -> Indices:
        midpoints = (self.valid_times[1:] + self.valid_times[:-1]) / 2
        return np.searchsorted(midpoints, self.valid_times[:, None] + _FILTER_OFFSETS_S)

    def make_step_mask(self, steps: Iterable[Step]) -> FrameMask:
        """Return the mask of the valid frames within any of `steps`."""
        mask = np.zeros(len(self.valid_times), bool)
        for step in steps:
            mask[self.get_step_slice(step)] = True
        return mask

    def get_step_slice(self, step: Step) -> slice:
        """Return the slice of the valid frames within `step`, in O(log n) time, unlike a mask."""
        return _find_step_slice(self.valid_times, step)

    def compute_duration_s(self, mask: FrameMask) -> float:
        """Return the total duration of the frames in `mask`."""
        return float(self._durations[mask].sum())

    def is_recorded(self, step: Step) -> bool:
        """Return whether `step` contains any frame, valid or not."""
        return bool(self.all_times[_find_step_slice(self.all_times, step)].size)

    def compute_valid_fraction(self, step: Step) -> float:
        """Return the fraction of the recorded duration of `step` in which the face was valid."""
        recorded_s = min(step.end_s, self.all_times[-1] + self.interval_s) - step.start_s
        step_slice = self.get_step_slice(step)
        valid_s = self._durations[step_slice][self.has_valid_neighbors[step_slice]].sum()
        return float(valid_s / max(recorded_s, self.interval_s))

    def segment_mask(self, movement: str, mask: FrameMask, margin_s: float = 0.0) -> list[Step]:
        """Return a step of `movement` for each contiguous run in `mask`, padded by `margin_s` at both ends."""
        times = self.valid_times[mask]
        nominal_intervals = np.maximum(self._durations[mask][1:], max(self.interval_s, margin_s))
        split_indices = np.flatnonzero(np.diff(times) > 2 * nominal_intervals) + 1
        return [
            Step(movement, max(run.item(0) - margin_s, 0), run.item(-1) + self.interval_s / 2 + margin_s)
            for run in np.split(times, split_indices)
            if run.size and run[-1] >= 0
        ]


def _find_step_slice(times: Array, step: Step) -> slice:
    return slice(*np.searchsorted(times, (step.start_s, step.end_s)))
