"""Tests of the `symmetry` node."""

from math import isnan

import pytest
from helpers.measure_series import (
    invalidate_rows,
    make_blink,
    make_ground_truth_series,
    make_measure_series,
    make_smile,
)

from hemiflow.testing import run_node

REGIONS = ("brow", "eye", "smile")


def collect_weaker_sides(rows, region):
    """Return the distinct non-missing values of `region`'s weaker side that `symmetry` outputs for `rows`."""
    sides = (row[f"{region}_weaker_side"] for row in run_node("symmetry", rows))
    return {side for side in sides if not isnan(side)}


@pytest.mark.parametrize("rate", [5, 30, 60])
@pytest.mark.parametrize(
    ("side", "expected_sign", "expected_percent"), [("left", 1, 40), ("right", -1, 40), ("none", 0, 100)]
)
def test_symmetry_reports_weaker_side_in_each_region(side, expected_sign, expected_percent, rate):
    rows = make_ground_truth_series(side, 0.4, rate=rate)
    last_row = run_node("symmetry", rows)[-1]
    for region in REGIONS:
        assert collect_weaker_sides(rows, region) == {expected_sign}
        assert last_row[f"{region}_share_percent"] == pytest.approx(expected_percent, abs=6)


def test_values_update_during_movement_and_expire_after_keep():
    rows = run_node(
        "symmetry",
        make_measure_series(12, make_smile(2, 6, left=2), make_smile(4, 6, 0, 3), rate=10),
        keep="5s",
    )
    assert isnan(rows[15]["smile_age_s"])
    assert rows[35]["smile_age_s"] == 0
    assert rows[35]["smile_movement_right_mm"] == pytest.approx(9.9, abs=0.4)
    assert rows[90]["smile_movement_right_mm"] == pytest.approx(14.1, abs=0.4)
    assert rows[90]["smile_movement_left_mm"] == pytest.approx(2.8, abs=0.4)
    assert rows[90]["smile_age_s"] == pytest.approx(3, abs=0.2)
    assert isnan(rows[115]["smile_share_percent"])


@pytest.mark.parametrize(
    "make_rows",
    [
        lambda: make_measure_series(10, make_blink(3), make_blink(6), noise=0.4),
        lambda: make_ground_truth_series("both", 0.3),
        lambda: make_measure_series(8, make_smile(3, 6, left=2.2, right=4)),
        lambda: make_measure_series(
            8, (-1, 3, {"mouth_open": 20, "mouth_corner_y": -8, "mouth_corner_x": -4})
        ),
        lambda: make_measure_series(8, (3, 6, {"mouth_corner_x_left": 8, "mouth_corner_x_right": -8})),
        lambda: make_measure_series(12, (4, 7, {"brow_height_left": -3.5, "eye_gap_left": -4})),
        lambda: make_measure_series(8, (3, 6, {"head_pitch": -18, "brow_height": 6})),
    ],
    ids=["rest", "both weak", "below threshold", "jaw closes", "mouth sideways", "frown", "nod"],
)
def test_no_side_is_reported_without_valid_movement(make_rows):
    assert [collect_weaker_sides(make_rows(), region) for region in REGIONS] == [set()] * 3


@pytest.mark.parametrize(
    ("region", "movement"), [("brow", "brow_raise"), ("eye", "eye_closure"), ("smile", "smile")]
)
def test_weaker_side_is_correct_when_session_starts_in_movement(region, movement):
    rows = make_ground_truth_series("right", 0.3, movements=(movement, "rest", movement))[25:]
    assert collect_weaker_sides(rows, region) == {-1}
    assert run_node("symmetry", rows)[-1][f"{region}_share_percent"] == pytest.approx(30, abs=6)


def test_weaker_side_is_correct_when_session_starts_with_speech():
    syllable = {"mouth_open": 10, "mouth_corner_y": -4, "mouth_corner_x_left": -3}
    rows = make_measure_series(
        12, *((index * 0.35, index * 0.35 + 0.3, syllable) for index in range(24)), make_smile(9, 11, right=2)
    )
    assert collect_weaker_sides(rows, "smile") == {-1}


def test_rest_estimate_is_stable_when_subject_mostly_smiles():
    rows = make_measure_series(
        90, *(make_smile(start_s, start_s + 7, left=3) for start_s in range(2, 90, 10)), rate=10
    )
    last_row = run_node("symmetry", rows)[-1]
    assert last_row["smile_age_s"] < 1.5
    assert last_row["smile_share_percent"] == pytest.approx(43, abs=5)


def test_passive_mouth_corner_displacement_is_not_counted_as_movement():
    passive_displacement = (2, 5, {"mouth_corner_x_left": -6})
    last_row = run_node("symmetry", make_measure_series(6, make_smile(2, 5, left=0), passive_displacement))[
        -1
    ]
    assert last_row["smile_weaker_side"] == 1
    assert last_row["smile_share_percent"] < 5


def test_wider_resting_eye_gap_does_not_mark_other_eye_as_weaker():
    rows = make_measure_series(
        6, (-1, 7, {"eye_gap_left": 3}), (2, 5, {"eye_gap_left": -12, "eye_gap_right": -9})
    )
    assert collect_weaker_sides(rows, "eye") == {0}


def test_synkinesis_does_not_swap_weaker_side():
    for region in REGIONS:
        assert collect_weaker_sides(make_ground_truth_series("left", 0.4, synkinesis=1), region) == {1}
    smile_with_eye_synkinesis = make_measure_series(
        6, make_smile(2, 5, left=4, right=8), (2, 5, {"eye_gap_left": -8})
    )
    assert collect_weaker_sides(smile_with_eye_synkinesis, "eye") == set()
    closure_with_mouth_synkinesis = make_measure_series(
        6, (2, 5, {"eye_gap": -9}), make_smile(2, 5, left=4.5, right=0)
    )
    assert collect_weaker_sides(closure_with_mouth_synkinesis, "smile") == set()


def test_values_are_retained_and_age_while_face_is_lost():
    last_row = run_node(
        "symmetry", invalidate_rows(make_measure_series(10, make_smile(2, 5, left=2)), 4, 10)
    )[-1]
    assert last_row["smile_weaker_side"] == 1
    assert last_row["smile_age_s"] == pytest.approx(6, abs=0.1)
