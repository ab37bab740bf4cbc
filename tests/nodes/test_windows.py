"""Tests of the `rolling`, `tumbling` and `between` nodes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemiflow import Event, HemiflowError
from hemiflow.testing import run_node


def make_ramp_rows(times):
    return [{"time_s": time, "x": float(index)} for index, time in enumerate(times)]


def select_columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


# Times are integer deciseconds (ds), so that the expected window boundaries are exact.
IRREGULAR_TIMES_DS = st.lists(st.sampled_from([0, 1, 1, 3, 10, 70]), min_size=1, max_size=40).map(np.cumsum)


@given(IRREGULAR_TIMES_DS, st.sampled_from([5, 10, 25]), st.sampled_from([5, 10, 30]))
def test_rolling_window_contains_exactly_samples_in_half_open_interval(times_ds, window, every):
    rows = run_node(
        "rolling",
        make_ramp_rows(times_ds / 10),
        window=f"{window}00ms",
        every=f"{every}00ms",
        stats="count,mean",
    )
    first_end = (times_ds[0] // every + 1) * every
    ends = range(first_end, max(first_end, times_ds[-1] + every - 1) + 1, every)
    assert [row["time_s"] for row in rows] == pytest.approx([end / 10 for end in ends])
    for row, end in zip(rows, ends, strict=True):
        window_indices = np.flatnonzero((end - window < times_ds) & (times_ds <= end))
        assert row["x_count"] == len(window_indices)
        assert row["x_mean"] == pytest.approx(
            window_indices.mean() if len(window_indices) else np.nan, nan_ok=True
        )


@given(IRREGULAR_TIMES_DS)
def test_tumbling_windows_contain_every_sample_once(times_ds):
    for window in ("1s", "7 samples"):
        rows = run_node("tumbling", make_ramp_rows(times_ds / 10), window=window, stats="count")
        assert sum(row["x_count"] for row in rows) == len(times_ds)


def test_windows_can_be_sized_by_sample_count():
    rows = run_node("rolling", make_ramp_rows(range(5)), window="3 samples", stats="min,max")
    assert select_columns(rows, "x_min", "x_max") == [(0, 0), (0, 1), (0, 2), (1, 3), (2, 4)]
    rows = run_node("tumbling", make_ramp_rows(range(5)), window="2 frames", stats="mean")
    assert select_columns(rows, "time_s", "x_mean") == [(1, 0.5), (3, 2.5), (4, 4)]


def test_empty_window_count_is_bounded_after_large_time_jump():
    rows = run_node("rolling", make_ramp_rows([0.5, 1e9 + 0.5]), window="5s", every="1s", stats="count")
    assert len(rows) < 1100
    assert rows[-1] == {"time_s": 1e9 + 1, "x_count": 1}


def test_between_aggregates_each_event_including_delayed_ones():
    events = [Event(4, "high", 2, None), Event(9, "blink", 7, 9), Event(30, "high", 2, 29)]
    rows = run_node("between", make_ramp_rows(range(40)), events, stats="min,max,count", lookback="3s")
    assert select_columns(rows, "start_s", "end_s", "x_min", "x_max", "x_count") == [
        (7, 9, 7, 8, 2),
        (2, 29, 2, 28, 27),
    ]


def test_between_aggregates_from_start_event_to_end_event():
    events = [
        Event(time, name, time, time)
        for time, name in [(1, "stop"), (2, "go"), (3, "go"), (6, "stop"), (8, "go")]
    ]
    rows = run_node("between", make_ramp_rows(range(10)), events, start="go", end="stop", stats="mean")
    assert select_columns(rows, "start_s", "end_s", "x_mean") == [(2, 6, 3.5)]
    rows = run_node("between", make_ramp_rows(range(10)), events, start="go", end="go", stats="count")
    assert select_columns(rows, "start_s", "end_s", "x_count") == [(2, 3, 1), (3, 8, 5)]


def test_event_delayed_beyond_lookback_raises_error():
    with pytest.raises(HemiflowError, match="lookback"):
        run_node("between", make_ramp_rows(range(40)), [Event(30, "late", 2, 29)])


def test_statistics_are_missing_below_minimum_sample_count():
    rows = run_node(
        "rolling", [{"x": 1}, {"x": None}, {"x": 3}], window="1s", least=2, stats=["count", "mean"]
    )
    assert [row["x_count"] for row in rows] == [1, 1, 2]
    assert [row["x_mean"] for row in rows] == pytest.approx([np.nan, np.nan, 2], nan_ok=True)
