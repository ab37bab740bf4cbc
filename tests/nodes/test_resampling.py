"""Tests of the `resample` and `align` nodes."""

import pytest
from numpy import nan

from hemiflow import Graph
from hemiflow.testing import make_list_source, run_node


@pytest.mark.parametrize(
    ("method", "expected"),
    [("linear", [2.5, 7.5, 12.5, 17.5]), ("previous", [0, 0, 10, 10]), ("nearest", [0, 10, 10, 20])],
)
def test_resample_interpolates_at_multiples_of_period(make_series, assert_column, method, expected):
    rows = run_node("resample", make_series(0, 10, 20, start_s=0.25), rate=2, method=method)
    assert_column(rows, "time_s", [0.5, 1, 1.5, 2])
    assert_column(rows, "x", expected)


def test_resample_does_not_interpolate_across_gap_or_missing_value(make_series, assert_column):
    rows = run_node("resample", [*make_series(0, nan, 2, "gap", 4), *make_series(9, start_s=1e6)], rate=2)
    assert_column(rows, "time_s", [0, 0.5, 1, 1.5, 2, 4, 1e6])
    assert_column(rows, "x", [0, nan, nan, nan, 2, 4, 9])


def test_window_after_resample_includes_delayed_samples(make_series, assert_column):
    graph = Graph().add("rows", make_list_source(make_series(*range(41), interval_s=0.1)))
    graph.add("slow", "tumbling", "rows", window="2s", stats="mean").add(
        "resampled", "resample", "slow", rate=2
    )
    rows = graph.add("count", "tumbling", "resampled", window="1s", stats="count").stream("count")
    assert_column(list(rows), "x_mean_count", [3, 2])


def test_align_selects_nearest_sample_within_tolerance(make_series, assert_column):
    other_rows = [
        {"time_s": time, "x": value} for time, value in [(-0.2, 1), (0.1, 2), (0.9, 3), (1.2, 4), (3.25, 5)]
    ]
    rows = run_node("align", make_series(10, 11, 12, 13, 14), other_rows, tolerance="300ms")
    assert_column(rows, "input_1_x", [10, 11, 12, 13, 14])
    assert_column(rows, "input_2_x", [2, 3, nan, 5, nan])
