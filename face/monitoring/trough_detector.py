"""Detects brief troughs in one eye's gap. Thresholds are relative to its size and noise, so any unit works."""

from bisect import bisect_left, bisect_right
from collections import deque
from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np

from hemiflow.face.geometry import Array

SMOOTHING_WINDOW_S = 0.075
MAX_CLOSING_S = 0.2
"""From the onset of a blink to half of its depth."""
MAX_OPENING_S = 0.3
"""From half of a blink's depth to the reopened eye."""
MIN_DEPTH_FRACTION = 0.12
"""Relative to the open gap. Gaze shifts move the eyelid by less."""
MIN_CONCURRENT_DEPTH_FRACTION = 0.08
"""The lower threshold that applies during a blink of the other eye."""
MIN_SIGNAL_TO_NOISE_RATIO = 6.0
MIN_REOPENING_FRACTION = 0.6
"""A blink often ends with a lower gaze, so the eye need not reopen fully."""
MIN_OPEN_GAP_FRACTION = 0.5
"""Relative to the median gap. A smaller gap before or after a trough indicates a sustained closure."""
HISTORY_DURATION_S = 10.0

_Sample = tuple[float, float, float]
"""Time, gap and smoothed gap."""


@dataclass(frozen=True, slots=True)
class Trough:
    """A transient decrease of the eye gap from `open_gap` to `min_gap`, which it reaches at `trough_time`.

    `start_time` and `end_time` are the half-depth crossings. Times are in seconds.
    """

    start_time: float
    end_time: float
    trough_time: float
    open_gap: float
    min_gap: float

    @property
    def closure(self) -> float:
        """The closed fraction of `open_gap`, from 0 to 1, or NaN if `open_gap` is not positive."""
        return min(max(1 - self.min_gap / self.open_gap, 0.0), 1.0) if self.open_gap > 0 else nan


class TroughDetector:
    """Finds one eye's troughs of up to `max_duration_s`. Each is evaluated `lookahead_s` after its minimum."""

    def __init__(self, max_duration_s: float) -> None:
        self.max_duration_s = max_duration_s
        self.lookahead_s = max_duration_s + MAX_CLOSING_S
        self._samples: list[_Sample] = []
        self._candidate_times: deque[float] = deque()

    def add_sample(self, time: float, gap: float) -> None:
        """Add the `gap` at `time`, in seconds. NaN and out-of-order samples are ignored."""
        samples = self._samples
        if isnan(gap) or (samples and time <= samples[-1][0]):
            return
        recent_gaps = [gap]
        for sample_time, sample_gap, _ in reversed(samples):
            if sample_time < time - SMOOTHING_WINDOW_S:
                break
            recent_gaps.append(sample_gap)
        smoothed_gap = sum(recent_gaps) / len(recent_gaps)
        if len(samples) > 1 and samples[-2][2] > samples[-1][2] <= smoothed_gap:
            self._candidate_times.append(samples[-1][0])
        samples.append((time, gap, smoothed_gap))
        while samples[0][0] < time - HISTORY_DURATION_S - 2 * self.lookahead_s:
            del samples[0]

    def clear_samples(self) -> None:
        """Discard all samples and pending troughs."""
        self._samples.clear()
        self._candidate_times.clear()

    def pop_troughs_until(self, time: float) -> list[Trough]:
        """Remove and return the troughs whose minimum is at or before `time`."""
        troughs = []
        while self._candidate_times and self._candidate_times[0] <= time:
            if trough := self._evaluate_candidate(self._candidate_times.popleft()):
                troughs.append(trough)
        return troughs

    def measure_concurrent_trough(self, other: Trough) -> Trough | None:
        """Measure this eye during the other eye's trough `other`. Return None if there are no samples in it.

        The result's `start_time` and `end_time` are NaN unless this eye also has a significant trough.
        """
        times, gaps, smoothed_gaps = np.reshape(
            self._get_samples_between(other.start_time - self.lookahead_s, other.end_time + self.lookahead_s),
            (-1, 3),
        ).T
        indices_before = np.flatnonzero(
            (times >= other.start_time - MAX_CLOSING_S) & (times < other.start_time)
        )
        indices_inside = np.flatnonzero((times >= other.start_time) & (times <= other.end_time))
        if not len(indices_inside):
            return None
        min_index = indices_inside[gaps[indices_inside].argmin()]
        open_gap = (
            smoothed_gaps[indices_before].max()
            if len(indices_before)
            else smoothed_gaps[max(indices_inside[0] - 1, 0)]
        )
        start_time, end_time = nan, nan
        depth = open_gap - smoothed_gaps[indices_inside[0] : indices_inside[-1] + 2].min()
        if depth >= _compute_min_depth(MIN_CONCURRENT_DEPTH_FRACTION, open_gap, *self._estimate_baseline()):
            start_time, end_time = _find_crossing_times(
                times, gaps, min_index, (open_gap + gaps[min_index]) / 2
            )
        return Trough(start_time, end_time, float(times[min_index]), float(open_gap), float(gaps[min_index]))

    def _get_samples_between(self, start_time: float, end_time: float) -> list[_Sample]:
        samples = self._samples
        return samples[bisect_left(samples, (start_time,)) : bisect_right(samples, (end_time, inf))]

    def _estimate_baseline(self) -> tuple[float, float]:
        """Return the median gap, and the standard deviation of the noise after smoothing."""
        times, gaps, _ = np.array(self._samples).T
        # For white noise, the median absolute difference of consecutive samples is 0.95 standard deviations.
        noise_sigma = np.median(np.abs(np.diff(gaps))) / 0.95 if len(gaps) > 1 else 0.0
        # Tracking errors are autocorrelated, so averaging n samples reduces them by less than sqrt(n).
        window_sample_count = np.count_nonzero(times >= times[-1] - SMOOTHING_WINDOW_S)
        return float(np.median(gaps)), float(noise_sigma / window_sample_count**0.25)

    def _evaluate_candidate(self, trough_time: float) -> Trough | None:
        samples = self._get_samples_between(trough_time - self.lookahead_s, trough_time + self.lookahead_s)
        trough_index = bisect_left(samples, (trough_time,))
        if not 0 < trough_index < len(samples) - 1:
            return None
        # The trough extends to the nearest lower sample on each side. Most troughs are noise, a few samples wide.
        min_smoothed_gap, first_index, last_index = samples[trough_index][2], trough_index, trough_index
        while first_index and samples[first_index - 1][2] > min_smoothed_gap:
            first_index -= 1
        while last_index < len(samples) and samples[last_index][2] >= min_smoothed_gap:
            last_index += 1
        lower_peak_gap = min(
            max(sample[2] for sample in flank)
            for flank in (samples[first_index : trough_index + 1], samples[trough_index:last_index])
        )
        if (
            lower_peak_gap - min_smoothed_gap
            <= MIN_DEPTH_FRACTION * MIN_REOPENING_FRACTION * lower_peak_gap / 2
        ):
            return None
        times, gaps, smoothed_gaps = np.array(samples).T
        start_time, end_time = _find_crossing_times(
            times, smoothed_gaps, trough_index, (lower_peak_gap + min_smoothed_gap) / 2
        )
        start_index, end_index = np.searchsorted(times, [start_time, end_time])
        onset_index, offset_index = np.searchsorted(
            times, [start_time - MAX_CLOSING_S, end_time + MAX_OPENING_S]
        )
        open_gap = smoothed_gaps[max(first_index, min(onset_index, start_index - 1)) : start_index].max(
            initial=min_smoothed_gap
        )
        reopened_gap = smoothed_gaps[end_index : min(last_index, max(offset_index, end_index + 1))].max(
            initial=min_smoothed_gap
        )
        min_index = start_index - 1 + gaps[start_index - 1 : end_index].argmin()
        depth = min(open_gap - min_smoothed_gap, (reopened_gap - min_smoothed_gap) / MIN_REOPENING_FRACTION)
        if end_time - start_time > self.max_duration_s or depth < MIN_DEPTH_FRACTION * open_gap:
            return None
        median_gap, noise_sigma = self._estimate_baseline()
        is_sustained_closure = min(open_gap, reopened_gap) < MIN_OPEN_GAP_FRACTION * max(
            open_gap, reopened_gap, median_gap
        )
        if is_sustained_closure or depth < _compute_min_depth(
            MIN_DEPTH_FRACTION, open_gap, median_gap, noise_sigma
        ):
            return None
        level = (min(open_gap, reopened_gap) + gaps[min_index]) / 2
        start_time, end_time = _find_crossing_times(times, gaps, min_index, level)
        if isnan(start_time + end_time):
            return None
        return Trough(start_time, end_time, float(times[min_index]), float(open_gap), float(gaps[min_index]))


def _compute_min_depth(
    depth_fraction: float, open_gap: float, median_gap: float, noise_sigma: float
) -> float:
    return max(depth_fraction * max(open_gap, median_gap), MIN_SIGNAL_TO_NOISE_RATIO * noise_sigma)


def _find_crossing_times(
    times: Array, gaps: Array, min_index: int | np.intp, level: float
) -> tuple[float, float]:
    """Return the times at which `gaps` crosses `level` before and after `min_index`, NaN if it does not."""
    indices_above = np.flatnonzero(gaps > level)
    indices_before, indices_after = (
        indices_above[indices_above < min_index],
        indices_above[indices_above > min_index],
    )

    def interpolate_crossing_time(outside_index: int, inside_index: int) -> float:
        return float(
            np.interp(level, gaps[[inside_index, outside_index]], times[[inside_index, outside_index]])
        )

    return (
        interpolate_crossing_time(indices_before[-1], indices_before[-1] + 1) if len(indices_before) else nan,
        interpolate_crossing_time(indices_after[0], indices_after[0] - 1) if len(indices_after) else nan,
    )
