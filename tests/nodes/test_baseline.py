"""Tests of the `baseline` node."""

import pytest
from numpy import nan

from hemiflow.testing import run_node


@pytest.mark.parametrize(
    ("mode", "expected_last_value"), [("difference", 2), ("ratio", 1.5), ("percent", 50)]
)
def test_baseline_is_median_of_window_from_first_value(make_series, assert_column, mode, expected_last_value):
    rows = run_node("baseline", make_series(nan, 4, 0, 5, "gap", 6), over="3s", mode=mode)
    assert_column(rows, "x_change", [nan, nan, nan, nan, expected_last_value])
