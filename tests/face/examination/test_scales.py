"""Tests of the clinical scales. Expected scores follow the rules in docs/reference/grading.md."""

import numpy as np
import pytest

from hemiflow.face.examination.measurements import Measurements
from hemiflow.face.examination.posture import POSTURE_CHANNELS, get_side_slice
from hemiflow.face.examination.posture_series import PostureSeries
from hemiflow.face.examination.scales import ScaleInputs, compute_fngs_grade, estimate_scales
from hemiflow.face.examination.synkinesis import find_synkinesis
from hemiflow.face.simulation.script import examination

REST_MM = {
    "brow_height": (18, 20),
    "eye_gap": (10, 10),
    "mouth_corner_y": (-24, -20),
    "commissure_excursion": (27, 30),
}
LEFT_WEAK_CHANGES_MM = {
    "rest": {},
    "brow_raise": {"brow_height": (0.4, 8)},  # 5%
    "eye_closure": {"eye_gap": (-8, -10)},  # 80%, with a remaining gap of 2 mm
    "tight_eye_closure": {"eye_gap": (-10, -10)},
    "smile": {"mouth_corner_y": (6, 10), "eye_gap": (-4, 0)},  # 60%, with grade 2 synkinesis
    "snarl": {"upper_lip_y": (1.5, 5)},  # 30%
    "whistle": {"mouth_corner_x": (-5.6, -8)},  # 70%
}


def compute_scales(changes=LEFT_WEAK_CHANGES_MM, side="left", omitted_movements=()):
    steps = examination(changes)
    postures = np.zeros((len(POSTURE_CHANNELS), len(steps)))
    for index, change in enumerate(changes.values()):
        for measure, lengths in (*REST_MM.items(), *change.items()):
            postures[get_side_slice(measure), index] += lengths
    times = np.arange(30 * len(steps)) / 10
    series = PostureSeries(times, postures.repeat(30, axis=1), times)
    measurements = Measurements.from_steps(
        series, [step for step in steps if step.movement not in omitted_movements], has_millimeters=True
    )
    synkinesis = find_synkinesis(measurements.rest, measurements.excursions, side)
    return estimate_scales(
        ScaleInputs(measurements.rest, measurements.excursions, synkinesis, side, 80, has_millimeters=True)
    )


def get_item_scores(scale):
    return [item.score for item in scale.items]


def test_fngs2_scores_match_rules_for_left_weakness():
    scale = compute_scales()["fngs2"]
    assert get_item_scores(scale) == [6, 3, 4, 3, 2]
    assert scale.value == 18
    assert scale.text == "IV (total 18)"


def test_fngs_grade_changes_at_published_totals():
    totals = (4, 5, 9, 10, 14, 15, 19, 20, 23, 24, 27)
    assert [compute_fngs_grade(total) for total in totals] == [1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]


def test_fngs2_is_range_if_item_is_missing():
    scale = compute_scales(omitted_movements=["snarl"])["fngs2"]
    assert scale.value is None
    assert scale.text == "IV to V (total 15 to 20)"
    assert scale.items[2].measured == "No snarl was recorded."


def test_house_brackmann_scores_match_rules_for_left_weakness():
    scale = compute_scales()["house_brackmann"]
    assert get_item_scores(scale) == [6, 1, 3, 3]
    assert scale.value == 3
    assert scale.text == "III"
    incomplete_closure_changes = LEFT_WEAK_CHANGES_MM | {"tight_eye_closure": {"eye_gap": (-8, -10)}}
    assert compute_scales(incomplete_closure_changes)["house_brackmann"].text == "IV"


def test_sunnybrook_is_range_because_nasolabial_fold_is_unscored():
    scale = compute_scales()["sunnybrook"]
    assert get_item_scores(scale) == [1, 4, 3, 2, 4, 0, None, 1, 0, 0, 2, 0, 0]
    assert scale.low == 4 * 14 - 5 * 3 - 2
    assert scale.high == 4 * 14 - 5 * 1 - 2
    assert scale.value is None
    assert scale.text == "39 to 49 of 100"


def test_auto_eface_scores_match_rules_for_left_weakness():
    scale = compute_scales()["auto_eface"]
    assert get_item_scores(scale) == [90, 100, 90, 5, 80, 100, 60, 60]
    assert scale.value == round(585 / 8)


def test_grades_are_extreme_for_healthy_face_and_complete_paralysis():
    def scale_left_side(ratio):
        return {
            name: {measure: (ratio * right, right) for measure, (_, right) in changes.items()}
            for name, changes in LEFT_WEAK_CHANGES_MM.items()
        }

    healthy, paralyzed = compute_scales(scale_left_side(0.88), "none"), compute_scales(scale_left_side(0))
    assert [healthy[name].text for name in ("fngs2", "house_brackmann")] == ["I (total 4)", "I"]
    assert [paralyzed[name].text for name in ("fngs2", "house_brackmann")] == ["VI (total 24)", "VI"]


@pytest.mark.parametrize("side", ["both", "undetermined"])
def test_scales_are_unscored_without_healthy_side(side):
    assert {
        score
        for scale in compute_scales(side=side).values()
        for score in (scale.value, *get_item_scores(scale))
    } == {None}
