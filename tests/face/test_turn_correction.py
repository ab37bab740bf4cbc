"""Tests of `ParallaxCorrector` on synthetic points."""

from math import radians, tan

import numpy as np
import pytest

from hemiflow.face.anatomy import LIPS
from hemiflow.face.turn_correction import ParallaxCorrector

REST_MM = np.zeros((478, 3))
REST_MM[[291, 61]] = (25, -70, 0), (-25, -70, 0)
YAW_SEQUENCE_DEG = [0] * 10 + list(range(16)) + [15] * 40


def simulate_head_turn(depth_error_mm, get_smile_mm):
    """Return both mouth corners' corrected x after a turn. The left one moves out by `get_smile_mm(frame_index)`."""
    corrector = ParallaxCorrector(REST_MM, 0)
    for frame_index, yaw_deg in enumerate(YAW_SEQUENCE_DEG):
        points_mm = REST_MM.copy()
        points_mm[LIPS, 0] += depth_error_mm * tan(radians(yaw_deg))
        points_mm[291, 0] += get_smile_mm(frame_index)
        corrected_mm = corrector.correct_points(frame_index / 30, points_mm, yaw_deg)
    return corrected_mm[[291, 61], 0]


def test_corrector_removes_parallax_and_preserves_a_unilateral_smile():
    assert simulate_head_turn(10, lambda _: 0) == pytest.approx([25, -25], abs=0.2)
    assert simulate_head_turn(10, lambda frame_index: 1.5 * (frame_index > 50)) == pytest.approx(
        [26.5, -25], abs=0.2
    )


def test_corrector_preserves_a_unilateral_smile_that_correlates_with_yaw():
    assert simulate_head_turn(0, lambda frame_index: 8 * YAW_SEQUENCE_DEG[frame_index] / 15) == pytest.approx(
        [33, -25], abs=0.05
    )
