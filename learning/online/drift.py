"""Detects a sustained shift of one channel from a subject's baseline.

Blinks, speech and exercises skew a channel's distribution temporarily, whereas a drift shifts all of it. A detection
therefore requires that the 10th and 90th percentiles shift with the median, and that River's Page-Hinkley test finds
the shift large relative to the baseline's standard deviation. The test receives one value per second, since
consecutive frames are strongly autocorrelated.
"""

import math
import re
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from river.drift import PageHinkley

from hemiflow.engine.items import Vector

SecondQuantiles = Sequence[float]
"""The quantiles of one second's samples at `_QUANTILE_LEVELS`."""

_QUANTILE_LEVELS = np.array([[0.1], [0.3], [0.5], [0.7], [0.9]])
_MEDIAN_INDEX = 2
_TAIL_FRACTION = 0.1
"""The fraction of values beyond each bound of a range: above that of blinks, and below that of exercise pauses."""
_SIGMAS_PER_RANGE = 2.56
"""The distance between the 10th and 90th percentiles of a normal distribution, in standard deviations."""
_THRESHOLD_SIGMAS_PER_S = 0.25
"""The Page-Hinkley threshold, in baseline standard deviations per second of the window."""
_MIN_BOUND_SHIFT_RATIO = 0.75
"""The minimum shift of both bounds of the range, as a fraction of `min_shift`."""


class SecondAggregator:
    """Reduces each second of samples to quantiles per channel."""

    def __init__(self) -> None:
        self._second = 0
        self._rows: list[Vector] = []

    def add_sample(self, time: float, row: Vector) -> tuple[float, list[SecondQuantiles | None]] | None:
        """Add `row`, of shape (channel_count,), at `time` in seconds.

        Returns:
            If `time` begins a new second, the previous second's start time and quantiles per channel; otherwise None.
            A channel that was missing in over half of the samples has None instead of quantiles.
        """
        completed_second = None
        if self._rows and math.floor(time) != self._second:
            rows = np.array(self._rows)
            is_finite = np.isfinite(rows)
            finite_counts = is_finite.sum(axis=0)
            sorted_rows = np.sort(np.where(is_finite, rows, np.nan), axis=0)
            all_quantiles = np.take_along_axis(
                sorted_rows, (_QUANTILE_LEVELS * finite_counts).astype(int), axis=0
            ).T.tolist()
            channel_quantiles = [
                quantiles if 2 * finite_count >= len(rows) else None
                for quantiles, finite_count in zip(all_quantiles, finite_counts, strict=True)
            ]
            completed_second = (float(self._second), channel_quantiles)
            self._rows = []
        self._second = math.floor(time)
        self._rows.append(row)
        return completed_second

    def clear_samples(self) -> None:
        """Discard the samples of the current second."""
        self._rows = []


class QuantileRange(NamedTuple):
    """The 10th percentile, median and 90th percentile of a channel."""

    low: float
    median: float
    high: float

    @classmethod
    def from_seconds(cls, seconds: Iterable[SecondQuantiles]) -> "QuantileRange":
        """Estimate the range from the pooled quantiles of `seconds`, which must not be empty."""
        sorted_values = sorted(chain.from_iterable(seconds))
        return cls(
            *(
                sorted_values[round(level * (len(sorted_values) - 1))]
                for level in (_TAIL_FRACTION, 0.5, 1 - _TAIL_FRACTION)
            )
        )


class LevelShift(NamedTuple):
    """A detected drift, which began at `start_time` in seconds."""

    signed_size: float
    """The current level minus the baseline level, in the channel's unit."""
    start_time: float
    baseline_median: float


class DriftDetector:
    """Compares a sliding window of one channel with its baseline.

    Args:
        min_shift: The minimum shift to report, in the channel's unit.
        baseline_duration_s: The number of initial seconds that form the baseline, unless `baseline` is provided.
        window_s: The length of the sliding window.
        baseline: The quantiles of a stored baseline, one entry per second.
    """

    def __init__(
        self,
        min_shift: float,
        baseline_duration_s: int,
        window_s: int,
        baseline: Sequence[SecondQuantiles] = (),
    ) -> None:
        self.baseline_seconds = list(baseline)
        self.baseline_range = QuantileRange.from_seconds(baseline) if baseline else None
        """None until the baseline is complete."""
        self.active_shift: LevelShift | None = None
        """The current drift, if any. It is replaced when its size changes by `min_shift` or more."""
        self._min_shift = min_shift
        self._baseline_duration_s = baseline_duration_s
        self._window_times: deque[float] = deque(maxlen=window_s)
        self._window_quantiles: deque[SecondQuantiles] = deque(maxlen=window_s)

    def add_second(self, time: float, quantiles: SecondQuantiles) -> None:
        """Add the `quantiles` of the second that starts at `time`, and update the baseline or `active_shift`."""
        if self.baseline_range is None:
            self.baseline_seconds.append(quantiles)
            self.baseline_range = (
                QuantileRange.from_seconds(self.baseline_seconds)
                if len(self.baseline_seconds) == self._baseline_duration_s
                else None
            )
            return
        self._window_times.append(time)
        self._window_quantiles.append(quantiles)
        if len(self._window_quantiles) == self._window_quantiles.maxlen:
            self._update_active_shift(self.baseline_range)

    def _update_active_shift(self, baseline_range: QuantileRange) -> None:
        quantile_shifts = sorted(
            current_value - baseline_value
            for current_value, baseline_value in zip(
                QuantileRange.from_seconds(self._window_quantiles), baseline_range, strict=True
            )
        )
        signed_size = quantile_shifts[1]
        # All three quantiles must return to the baseline, so that exercises are not detected as a recovery.
        if (
            self.active_shift
            and (quantile_shifts[2] if self.active_shift.signed_size > 0 else -quantile_shifts[0])
            < self._min_shift / 2
        ):
            self.active_shift = None
        has_range_shifted = (
            quantile_shifts[0] >= _MIN_BOUND_SHIFT_RATIO * self._min_shift
            or quantile_shifts[2] <= -_MIN_BOUND_SHIFT_RATIO * self._min_shift
        )
        is_new_shift = (
            not self.active_shift or abs(signed_size - self.active_shift.signed_size) >= self._min_shift
        )
        if (
            abs(signed_size) >= self._min_shift
            and has_range_shifted
            and is_new_shift
            and self._is_shift_significant(baseline_range, signed_size)
        ):
            self.active_shift = LevelShift(
                signed_size, self._window_times[-1 if self.active_shift else 0], baseline_range.median
            )

    def _is_shift_significant(self, baseline_range: QuantileRange, signed_size: float) -> bool:
        """Run a one-sided Page-Hinkley test on the window's medians, in the direction of `signed_size`."""
        # The running mean of a continuous test would track a slow drift, so each test restarts from the baseline.
        sigma = max((baseline_range.high - baseline_range.low) / _SIGMAS_PER_RANGE, self._min_shift / 4)
        page_hinkley = PageHinkley(
            min_instances=len(self.baseline_seconds) + 1,
            delta=0.5,
            threshold=_THRESHOLD_SIGMAS_PER_S * len(self._window_quantiles),
            alpha=1.0,
            mode="up" if signed_size > 0 else "down",
        )
        window_medians = [quantiles[_MEDIAN_INDEX] for quantiles in self._window_quantiles]
        for value in [baseline_range.median] * len(self.baseline_seconds) + window_medians:
            page_hinkley.update((value - baseline_range.median) / sigma)
            if page_hinkley.drift_detected:
                return True
        return False


_CHANNEL_PATTERN = re.compile(r"(asymmetry_)?(.+?)(?:_(left|right))?")
_WORDING_BY_MEASURE = {
    "brow_height": ("brow", "lower", "higher"),
    "eye_gap": ("eye", "narrower", "wider"),
    "mouth_corner_x": ("mouth corner", "further in", "further out"),
    "mouth_corner_y": ("mouth corner", "lower", "higher"),
}


def format_drift_message(channel: str, unit: str, signed_size: float) -> str:
    """Return the alert text, in plain words, for a drift of `channel` by `signed_size` in `unit`."""
    size_text = (
        f"{abs(signed_size):.1f} {unit}" if abs(signed_size) >= 1 else f"{abs(signed_size):.2g} {unit}"
    )
    size_text = size_text.strip()
    match = _CHANNEL_PATTERN.fullmatch(channel.removesuffix(f"_{unit}"))
    if match and match[2] in _WORDING_BY_MEASURE and bool(match[1]) != bool(match[3]):
        face_part, decrease_word, increase_word = _WORDING_BY_MEASURE[match[2]]
        direction, opposite_direction = (
            (increase_word, decrease_word) if signed_size > 0 else (decrease_word, increase_word)
        )
        if match[3]:
            return f"The {match[3]} {face_part} is {size_text} {direction} than at this person's baseline."
        # A left-right difference does not identify the side that moved, so the message names both.
        return (
            f"The {face_part}s have drifted {size_text} from this person's baseline: "
            f"the left is {direction} or the right is {opposite_direction}."
        )
    return f"{channel} has drifted {size_text} {'up' if signed_size > 0 else 'down'} from this person's baseline."
