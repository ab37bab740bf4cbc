"""Incremental statistics, vectorized over channels. Non-finite values are ignored.

This is the shifted-data algorithm: it sums the powers of each sample's deviation from a pivot. The pivot is
always a sample in the window, so it lies within sqrt(n) standard deviations of the mean, which prevents
catastrophic cancellation at any offset. Sums are never decremented, so an evicted outlier leaves no error.

>>> window = SlidingStatistics(1, ["mean", "std"])
>>> for value in (1e9, 2.0, 4.0):
...     window.add_sample(np.array([value]))
>>> window.remove_oldest_sample()
>>> window.compute_statistics().tolist()
[[3.0], [1.0]]
"""

from collections.abc import Sequence
from math import isfinite
from typing import Literal, get_args

import numpy as np
from numpy import add, divide, fmax, fmin, multiply, sqrt, subtract

from hemiflow.engine.items import Vector

Statistic = Literal["count", "mean", "std", "min", "max", "rms", "skewness", "kurtosis"]
STATISTICS: tuple[Statistic, ...] = get_args(Statistic)


class RunningStatistics:
    """Statistics of all samples added, in constant memory. Moments are population moments; kurtosis is excess.

    Args:
        channel_count: The number of values per sample.
        statistics: The statistics to compute, in output order.
        min_sample_count: A channel with fewer finite samples yields NaN for every statistic except `count`.
    """

    def __init__(
        self, channel_count: int, statistics: Sequence[Statistic], min_sample_count: int = 1
    ) -> None:
        self._min_sample_count = min_sample_count
        self._statistic_indices = np.array([STATISTICS.index(name) for name in statistics])
        self._has_min, self._has_max = "min" in statistics, "max" in statistics
        self._has_higher_moments = "skewness" in statistics or "kurtosis" in statistics
        self._pivot = np.full(channel_count, np.nan)
        self._power_sums = np.zeros((5, channel_count))
        """Row k is the sum of the deviations from the pivot to the power k, for k from 0 to 4."""
        self._minima, self._maxima = np.full((2, channel_count), np.nan)
        # NumPy call overhead dominates here, so buffers and their row views are preallocated.
        self._powers = np.ones((5, channel_count))
        self._power_rows = tuple(self._powers)
        self._totals = np.zeros((5, channel_count))
        self._total_rows = tuple(self._totals)
        self._results = np.zeros((len(STATISTICS), channel_count))
        self._result_rows = tuple(self._results)
        self._threes = np.full(channel_count, 3.0)

    def add_sample(self, values: Vector) -> None:
        """Add the sample `values`, of shape (channel_count,)."""
        power_0, power_1, power_2, power_3, power_4 = self._power_rows
        subtract(values, self._pivot, power_1)
        is_complete = isfinite(power_1.dot(power_1))
        if not is_complete:
            is_finite = np.isfinite(values)
            values = np.where(is_finite, values, np.nan)
            np.copyto(self._pivot, values, where=np.isnan(self._pivot))
            power_1[:] = np.where(is_finite, values - self._pivot, 0.0)
            power_0[:] = is_finite
        multiply(power_1, power_1, power_2)
        if self._has_higher_moments:
            multiply(power_2, power_1, power_3)
            multiply(power_2, power_2, power_4)
        add(self._power_sums, self._powers, self._power_sums)
        if not is_complete:
            power_0.fill(1.0)
        if self._has_min:
            fmin(self._minima, values, self._minima)
        if self._has_max:
            fmax(self._maxima, values, self._maxima)

    def clear(self) -> None:
        """Remove all samples."""
        self._power_sums.fill(0.0)
        for row in (self._pivot, self._minima, self._maxima):
            row.fill(np.nan)

    @np.errstate(all="ignore")
    def compute_statistics(self) -> Vector:
        """Return an array of shape (len(statistics), channel_count).

        Values are NaN if there are too few samples. The skewness and kurtosis of a constant channel are NaN.
        """
        count, mean, std, minima, maxima, rms, skewness, kurtosis = self._result_rows
        self._combine_aggregates(minima, maxima)
        sample_counts, sum_1, sum_2, sum_3, sum_4 = self._total_rows
        count[:] = sample_counts
        shift = sum_1 / sample_counts
        add(shift, self._pivot, mean)
        shift_squared = shift * shift
        variance = sum_2 / sample_counts - shift_squared
        sqrt(variance, std)
        sqrt(mean * mean + variance, rms)
        if self._has_higher_moments:
            three_variances = self._threes * variance
            shared_term = three_variances + shift_squared
            third_moment = sum_3 / sample_counts - shift * shared_term
            divide(third_moment, variance * std, skewness)
            twice_third_moment = third_moment + third_moment
            fourth_moment_correction = shift * (
                twice_third_moment + twice_third_moment + shift * (shared_term + three_variances)
            )
            subtract(
                (sum_4 / sample_counts - fourth_moment_correction) / (variance * variance),
                self._threes,
                kurtosis,
            )
        if self._min_sample_count > 1:
            self._results[1:, sample_counts < self._min_sample_count] = np.nan
        return self._results.take(self._statistic_indices, axis=0)

    def _combine_aggregates(self, minima: Vector, maxima: Vector) -> None:
        self._totals[:], minima[:], maxima[:] = self._power_sums, self._minima, self._maxima


class SlidingStatistics(RunningStatistics):
    """RunningStatistics that can also remove the oldest sample, in amortized constant time.

    This is the Two-Stacks algorithm (Tangwongsan, Hirzel and Schneider, 2017). The inherited sums aggregate the
    back stack. When the front stack is empty, the back stack is moved to it as suffix aggregates.
    """

    def __init__(
        self, channel_count: int, statistics: Sequence[Statistic], min_sample_count: int = 1
    ) -> None:
        super().__init__(channel_count, statistics, min_sample_count)
        self._back_stack: list[Vector] = []
        self._front_count = 0
        """The size of the front stack. Row i of each front array aggregates its newest i + 1 samples."""
        self._front_sums = self._front_minima = self._front_maxima = np.empty(0)
        self._channels_by_pivot_row: dict[int, list[int]] = {}

    def __len__(self) -> int:
        return self._front_count + len(self._back_stack)

    def add_sample(self, values: Vector) -> None:
        """Add the sample `values`, of shape (channel_count,). It is not copied, so it must not be modified later."""
        self._back_stack.append(values)
        RunningStatistics.add_sample(self, values)

    def remove_oldest_sample(self) -> None:
        """Remove the oldest sample. The window must not be empty."""
        if not self._front_count:
            self._flip_stacks()
        self._front_count -= 1
        if not self._front_count and self._back_stack:
            self._flip_stacks()
        elif self._front_count in self._channels_by_pivot_row:
            self._replace_pivots(self._channels_by_pivot_row.pop(self._front_count))

    def clear(self) -> None:
        """Remove all samples from both stacks."""
        super().clear()
        self._back_stack, self._front_count, self._channels_by_pivot_row = [], 0, {}

    def _combine_aggregates(self, minima: Vector, maxima: Vector) -> None:
        if not self._front_count:
            RunningStatistics._combine_aggregates(self, minima, maxima)
            return
        row = self._front_count - 1
        add(self._power_sums, self._front_sums[row], self._totals)
        if self._has_min:
            fmin(self._minima, self._front_minima[row], minima)
        if self._has_max:
            fmax(self._maxima, self._front_maxima[row], maxima)

    def _flip_stacks(self) -> None:
        samples, pivots, pivot_rows, powers = _compute_pivot_powers(np.array(self._back_stack[::-1]))
        self.clear()
        self._pivot[:] = pivots
        self._front_count = len(samples)
        self._front_sums = np.cumsum(powers, axis=0, out=powers)
        if self._has_min:
            self._front_minima = fmin.accumulate(samples)
        if self._has_max:
            self._front_maxima = fmax.accumulate(samples)
        for channel in np.flatnonzero(~np.isnan(pivots)).tolist():
            self._channels_by_pivot_row.setdefault(pivot_rows[channel], []).append(channel)

    def _replace_pivots(self, channels: list[int]) -> None:
        """Select pivots from the back stack for `channels`, which have no finite sample left in the front stack."""
        if not self._back_stack:
            self._pivot[channels] = np.nan
            return
        _, pivots, _, powers = _compute_pivot_powers(np.array(self._back_stack[::-1])[:, channels])
        self._pivot[channels] = pivots
        self._power_sums[:, channels] = powers.sum(axis=0)


def _compute_pivot_powers(samples: Vector) -> tuple[Vector, Vector, list[int], Vector]:
    """Compute the powers of each deviation from its channel's pivot, which is the newest finite sample.

    Args:
        samples: Shape (sample_count, channel_count), newest first. Infinities are replaced by NaN in place.

    Returns:
        `samples`, the pivots, their row indices, and the powers 0 to 4 with shape (sample_count, 5, channel_count).
    """
    is_finite = np.isfinite(samples)
    samples[~is_finite] = np.nan
    pivot_rows = is_finite.argmax(axis=0)
    pivots = samples[pivot_rows, np.arange(samples.shape[1])]
    powers = np.empty((len(samples), 5, samples.shape[1]))
    powers[:, 0] = is_finite
    powers[:, 1] = deviations = np.where(is_finite, samples - pivots, 0.0)
    for power in (2, 3, 4):
        multiply(powers[:, power - 1], deviations, powers[:, power])
    return samples, pivots, pivot_rows.tolist(), powers
