"""Tests of the `threshold` node."""

import pytest
from numpy import nan

from hemiflow.testing import run_node


@pytest.fixture
def collect_threshold_intervals(make_series):
    def collect_intervals(values, **settings):
        """Run `threshold` on `values`, and return the start, end and peak of each event."""
        events = run_node("threshold", make_series(*values), channel="x", **settings)
        assert [event.end is None for event in events] == [True, False] * (len(events) // 2)
        return [(event.start, event.end, event.details["peak"]) for event in events[1::2]]

    return collect_intervals


def test_threshold_applies_release_level_hysteresis(collect_threshold_intervals):
    noisy_values = [0, 6, 4, 7, 4, 1, 6]
    assert collect_threshold_intervals(noisy_values, above=5) == [(1, 2, 6), (3, 4, 7), (6, 6, 6)]
    assert collect_threshold_intervals(noisy_values, above=5, release=2) == [(1, 5, 7), (6, 6, 6)]
    assert collect_threshold_intervals([-value for value in noisy_values], below=-5, release=-2) == [
        (1, 5, -7),
        (6, 6, -6),
    ]


def test_threshold_debounces_with_hold_and_release_hold(collect_threshold_intervals):
    assert collect_threshold_intervals([6, 6, 0, 6, 6, 6, 0, 0], above=5, hold="2s") == [(3, 6, 6)]
    assert collect_threshold_intervals([6, 0, 6, 0, 0, 0, 0], above=5, release_hold="1s") == [(0, 3, 6)]


def test_missing_values_neither_start_nor_end_threshold_event(collect_threshold_intervals):
    assert collect_threshold_intervals([6, nan, nan, nan, 6, 0], above=5, hold="2s") == []
    assert collect_threshold_intervals([6, nan, nan, 6, 0], above=5) == [(0, 4, 6)]
    assert collect_threshold_intervals([6, 6, "gap", 6], above=5) == [(0, 1, 6), (3, 3, 6)]
