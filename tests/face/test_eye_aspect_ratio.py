"""Tests of the amplified eye aspect ratio and of the distances between its left and right curves."""

import numpy as np
import pytest
import similaritymeasures
from hypothesis import given
from hypothesis import strategies as st

from hemiflow.face import eye_aspect_ratio


def test_amplified_ratios_match_manual_calculation():
    points = np.zeros((68, 2))
    points[[27, 30, 19, 24]] = (0, 0), (0, 40), (-45, -20), (30, 0)
    points[36:42] = (-50, 0), (-40, -5), (-30, -4), (-20, 0), (-30, 4), (-40, 5)
    points[42:48] = (20, 0), (30, -1), (40, -2), (45, 0), (40, 2), (30, 1)
    left, right = (2 + 4) / (2 * 25) * 50 / 40, (10 + 8) / (2 * 30) * 75 / 40
    assert eye_aspect_ratio.compute_amplified_ratios(points) == pytest.approx([left, right])


SERIES_STRATEGY = st.lists(st.floats(-10, 10), min_size=1, max_size=25).map(np.array)


@given(SERIES_STRATEGY, SERIES_STRATEGY)
def test_frechet_distance_matches_similaritymeasures(first_series, second_series):
    expected = similaritymeasures.frechet_dist(first_series[:, None], second_series[:, None])
    assert eye_aspect_ratio.compute_frechet_distance(first_series, second_series) == pytest.approx(expected)


def test_time_shift_affects_largest_difference_but_not_frechet_distance():
    ratios = np.array([[0.6, 0.1, 0.6, np.nan, 0.6], [0.6, 0.6, 0.2, 0.9, 0.6]])
    difference = eye_aspect_ratio.compute_bilateral_difference(ratios)
    assert difference.frechet == pytest.approx(0.1)
    assert difference.largest_difference == pytest.approx(0.5)
