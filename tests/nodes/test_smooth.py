"""Tests of the `smooth` node."""

import math

import pytest
from numpy import nan

from hemiflow.testing import run_node


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("mean", [0, 4.5, 4, nan, 4, 7]),
        ("median", [0, 4.5, 3, nan, 4, 7]),
    ],
)
def test_smooth_skips_missing_values_and_resets_at_gap(make_series, assert_column, method, expected):
    assert_column(
        run_node("smooth", make_series(0, 9, 3, nan, 5, "gap", 7), over="3s", method=method), "x", expected
    )


@pytest.mark.parametrize("rate", [10, 60])
def test_exponential_smoothing_does_not_depend_on_frame_rate(make_series, rate):
    rows = run_node(
        "smooth", make_series(0, *[1] * rate, interval_s=1 / rate), over="1s", method="exponential"
    )
    assert rows[-1]["x"] == pytest.approx(1 - math.exp(-1))
