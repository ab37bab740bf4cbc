"""Tests of the incremental statistics against SciPy."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hemiflow.engine.windowing.statistics import STATISTICS, RunningStatistics, SlidingStatistics


def compute_reference_statistics(window):
    columns = []
    for values in np.reshape(window, (len(window), -1) if len(window) else (0, 2)).T:
        values = values[np.isfinite(values)]
        if not len(values):
            columns.append([0, *[np.nan] * 7])
            continue
        # Centered on a sample first, or SciPy itself loses precision at a large offset.
        centered = values - values[0]
        with warnings.catch_warnings(action="ignore"):
            higher_moments = [stats.skew(centered), stats.kurtosis(centered)]
        rms = np.sqrt(np.mean(values**2))
        columns.append(
            [len(values), values.mean(), centered.std(), values.min(), values.max(), rms, *higher_moments]
        )
    return np.transpose(columns)


def assert_matches_reference(statistics, window):
    actual, expected = statistics.compute_statistics(), compute_reference_statistics(window)
    absolute_tolerance = np.nan_to_num(expected[5]) * 1e-12
    np.testing.assert_allclose(actual[[0, 3, 4]], expected[[0, 3, 4]], rtol=0)
    assert np.allclose(actual[[1, 5]], expected[[1, 5]], rtol=1e-9, atol=absolute_tolerance, equal_nan=True)
    np.testing.assert_allclose(actual[2], expected[2], rtol=1e-9)
    np.testing.assert_allclose(actual[6:], expected[6:], rtol=1e-7, atol=1e-7)


FINITE_VALUES = st.integers(-5000, 5000).map(lambda count: count / 64)
SAMPLE_VALUES = FINITE_VALUES | st.sampled_from([np.nan, np.nan, np.inf, 0.0, 0.1, 1e9, -1e12])
SAMPLE_ARRAYS = st.lists(st.tuples(SAMPLE_VALUES, SAMPLE_VALUES), min_size=1, max_size=30).map(np.array)


@given(SAMPLE_ARRAYS, st.lists(st.integers(0, 3), min_size=30, max_size=30), st.sampled_from([0, 1e8]))
def test_sliding_statistics_match_scipy_after_arbitrary_removals(samples, removal_counts, offset):
    statistics, window = SlidingStatistics(2, STATISTICS), []
    for sample, removal_count in zip(samples + offset, removal_counts, strict=False):
        statistics.add_sample(sample)
        window.append(sample)
        for _ in range(min(removal_count * (removal_count != 1), len(window))):
            statistics.remove_oldest_sample()
            window.pop(0)
        assert len(statistics) == len(window)
        assert_matches_reference(statistics, window)


@given(SAMPLE_ARRAYS, SAMPLE_ARRAYS)
def test_running_statistics_match_scipy_before_and_after_clear(first_samples, second_samples):
    statistics = RunningStatistics(2, STATISTICS)
    for samples in (first_samples, second_samples):
        for sample in samples:
            statistics.add_sample(sample)
        assert_matches_reference(statistics, samples)
        statistics.clear()


@pytest.mark.parametrize("nan_count", [0, 3, 9, 25])
@pytest.mark.parametrize("prefix_length", range(0, 12, 3))
def test_sliding_statistics_are_exact_after_outlier_is_removed(prefix_length, nan_count):
    statistics = SlidingStatistics(1, ["std", "skewness", "mean"])
    for sample in [0.3] * prefix_length + [1e15] + [np.nan] * nan_count + [0.1] * 10:
        statistics.add_sample(np.array([sample]))
        if len(statistics) > 10:
            statistics.remove_oldest_sample()
    np.testing.assert_array_equal(statistics.compute_statistics().ravel(), [0.0, np.nan, 0.1])


def test_sliding_statistics_retain_precision_at_large_offset():
    samples = 1e8 + np.random.default_rng(1).gamma(2, 0.01, (5000, 2))
    statistics = SlidingStatistics(2, STATISTICS)
    for sample in samples:
        statistics.add_sample(sample)
        if len(statistics) > 1800:
            statistics.remove_oldest_sample()
    assert_matches_reference(statistics, samples[-1800:])


@pytest.mark.parametrize("statistic", STATISTICS)
def test_sliding_statistics_match_scipy_for_single_statistic(statistic):
    samples = np.random.default_rng(2).normal(size=(9, 2))
    statistics = SlidingStatistics(2, [statistic])
    for index, sample in enumerate(samples):
        statistics.add_sample(sample)
        if index >= 5:
            statistics.remove_oldest_sample()
    np.testing.assert_allclose(
        statistics.compute_statistics()[0],
        compute_reference_statistics(samples[-5:])[STATISTICS.index(statistic)],
    )
