"""Tests of the lookup and estimation of animation units."""

import numpy as np
import pytest

from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES, estimate_units, find_unit_columns
from hemiflow.face.examination.posture import CHIN_X_INDEX, CHIN_Y_INDEX, POSTURE_CHANNELS, get_side_slice

SDK_COLUMN_NAMES = """jawopen lippucker jawslideright lipstretcherright lipstretcherleft lipcornerpullerleft
lipcornerpullerright lipcornerdepressorleft lipcornerdepressorright leftcheekpuff rightcheekpuff lefteyeclosed
righteyeclosed righteyebrowlowerer lefteyebrowlowerer lowerlipdepressorleft lowerlipdepressorright"""


def test_find_unit_columns_accepts_each_naming_scheme():
    assert find_unit_columns(SDK_COLUMN_NAMES.split()) == [
        0,
        11,
        12,
        14,
        13,
        5,
        6,
        4,
        3,
        7,
        8,
        15,
        16,
        1,
        2,
        9,
        10,
    ]
    assert find_unit_columns(["x", *(f"fau{number}" for number in range(17, 0, -1))]) == list(
        range(17, 0, -1)
    )
    assert find_unit_columns(ANIMATION_UNIT_NAMES) == list(range(17))
    assert find_unit_columns(ANIMATION_UNIT_NAMES[1:]) is None


def test_estimate_units_normalizes_displacements_from_rest():
    rest = np.zeros(len(POSTURE_CHANNELS))
    rest[get_side_slice("eye_gap")] = 10, 8
    posture = rest.copy()
    posture[get_side_slice("eye_gap")] = 5, 0
    posture[get_side_slice("brow_height")] = 7, -2
    posture[get_side_slice("mouth_corner_x")] = 6, -8
    posture[get_side_slice("mouth_corner_y")] = 6, -6.5
    posture[get_side_slice("lower_lip_y")] = -5, -7
    posture[get_side_slice("cheek")] = 3.5, np.nan
    posture[[CHIN_X_INDEX, CHIN_Y_INDEX]] = -2, -5
    expected = [0.2, 0.5, 1, -0.7, 0.2, 72**0.5 / 12, 0, 0.5, 0, 0, 0.5, 0, 0.25, 1 / 8, 0.2, 0.5, np.nan]
    assert estimate_units(posture, rest) == pytest.approx(expected, nan_ok=True)
    assert estimate_units(rest, rest)[1:3] == pytest.approx([0, 0.2])
