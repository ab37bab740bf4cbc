"""Tests of the verdict, on scripted animation units."""

import numpy as np
import pytest
from helpers.examinations import make_graded_movements, make_scripted_examiner, make_unit_vector

from hemiflow.engine.errors import SettingError
from hemiflow.face.examination.examiner import Cutoffs


def run_examination(*, is_segmented=False, blinks=(), cutoffs=None, **ratios):
    examiner, steps = make_scripted_examiner(
        *make_graded_movements(**ratios), blinks=blinks, cutoffs=cutoffs or Cutoffs()
    )
    return examiner.result(None if is_segmented else steps)


@pytest.mark.parametrize("is_segmented", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("ratio", "severity"),
    [(0, "severe"), (0.24, "severe"), (0.26, "moderate"), (0.54, "moderate"), (0.56, "mild"), (0.78, "mild")],
)
def test_category_follows_default_cutoffs(ratio, severity, side, is_segmented):
    side_ratios = (ratio, 1) if side == "left" else (1, ratio)
    result = run_examination(brow=side_ratios, eye=side_ratios, smile=side_ratios, is_segmented=is_segmented)
    assert result["affected_side"] == side
    assert result["category"] == f"{side}_{severity}"
    assert result["urgent"] is None
    assert result["share_percent"] == pytest.approx(100 * ratio)


def test_share_percent_is_mean_of_three_graded_movements():
    assert run_examination(brow=(0.1, 1), eye=(0.6, 1), smile=(0.5, 1))["share_percent"] == pytest.approx(40)


def test_category_follows_custom_cutoffs():
    weak_ratios = dict.fromkeys(("brow", "eye", "smile"), (0.5, 1))
    assert run_examination(**weak_ratios, cutoffs=Cutoffs(mild=45))["category"] == "left_mild"


def test_cutoffs_raise_unless_descending():
    with pytest.raises(SettingError, match="invalid cut-offs: normal=80, mild=90"):
        Cutoffs(mild=90)


def test_category_is_normal_at_low_ratio_if_differences_are_small():
    result = run_examination(brow=(0.33, 0.55), eye=None, smile=(0.45, 0.65))
    assert result["category"] == "normal"
    assert result["share_percent"] < 70
    assert "no eye closure was measured" in result["finding"]


@pytest.mark.parametrize(("ratio", "category"), [(0.1, "right_severe"), (0.65, "right_moderate")])
@pytest.mark.parametrize("brow", [(1, 1), (1, 0.88), None])
def test_verdict_is_urgent_and_not_mild_if_forehead_is_spared(ratio, category, brow):
    result = run_examination(brow=brow, smile=(1, ratio))
    assert result["category"] == category
    assert "stroke" in result["urgent"]


@pytest.mark.parametrize(
    ("ratios", "expected_text"),
    [
        ({"brow": None, "eye": None, "smile": (0, 1)}, "too little movement"),
        ({"brow": (0.2, 1), "smile": (1, 0.2)}, "different sides"),
        ({"smile": (0.3, 0.3)}, "smile was small on both sides"),
        ({"eye": (0.6, 0.6)}, "eye closure was small on both sides"),
        ({"brow": (0.5, 1)}, "brow raise was clearly uneven"),
        ({"smile": (0.71, 1)}, "slightly uneven"),
    ],
)
def test_verdict_is_undetermined_with_inconclusive_evidence(ratios, expected_text):
    result = run_examination(**ratios)
    assert result["affected_side"] == "undetermined"
    assert result["category"] == "undetermined"
    assert expected_text in result["finding"]
    assert result["share_percent"] is None
    assert {scale["text"] for scale in result["scales"].values()} == {"not scored"}


@pytest.mark.parametrize(
    ("blink_closure", "category"), [(0.4, "bilateral"), (1, "undetermined"), (0, "undetermined")]
)
def test_verdict_is_bilateral_only_with_incomplete_blinks(blink_closure, category):
    small_ratios = dict.fromkeys(("brow", "eye", "smile"), (0.4, 0.4))
    result = run_examination(
        **small_ratios, blinks=[(1, blink_closure), (4.5, blink_closure), (10.5, blink_closure)]
    )
    assert result["category"] == category
    assert bool(result["urgent"]) == (category == "bilateral")


def test_category_is_severe_if_forehead_is_partly_spared():
    result = run_examination(brow=(0.62, 1), smile=(0.1, 1))
    assert result["category"] == "left_severe"
    assert "stroke" in result["urgent"]


def test_verdict_is_undetermined_with_warning_for_unprompted_asymmetric_smile():
    result = run_examination(smile=(0, 1), is_segmented=True)
    assert result["affected_side"] == "undetermined"
    assert result["urgent"].startswith("If the smile")


def test_side_is_undetermined_if_unprompted_asymmetries_are_simultaneous():
    combined_units = make_unit_vector(eye_closed=(0, 1), lip_corner_puller=(0, 0.9))
    examiner, _ = make_scripted_examiner(("rest", make_unit_vector()), ("smile", combined_units))
    assert examiner.result(None)["affected_side"] == "undetermined"


def test_side_is_undetermined_if_dominant_side_alternates():
    movements = make_graded_movements(brow=(0, 1), smile=(0, 1))
    examiner, steps = make_scripted_examiner(
        *movements, ("smile", make_unit_vector(lip_corner_puller=(0.7, 0)))
    )
    assert examiner.result(steps[:-1])["affected_side"] == "left"
    assert examiner.result(steps)["affected_side"] == "undetermined"


def test_category_is_normal_if_symmetric_smile_precedes_larger_asymmetric_one():
    examiner, _ = make_scripted_examiner(
        *make_graded_movements(smile=(0.65, 0.65)), ("smile", make_unit_vector(lip_corner_puller=(0.4, 1)))
    )
    assert examiner.result(None)["category"] == "normal"


def test_verdict_ignores_asymmetric_cheek_puff():
    examiner, steps = make_scripted_examiner(
        *make_graded_movements(), ("cheek_puff", make_unit_vector(cheek_puff=(0.9, 0)))
    )
    result = examiner.result(steps)
    assert result["category"] == "normal"
    assert result["movements"]["cheek_puff"]["weaker_side"] is None
    assert result["gaber"]["grades"]["cheek_puff"] == {"left": 9, "right": 0}


def test_eye_closure_is_too_little_if_step_contains_only_blink():
    examiner, steps = make_scripted_examiner(*make_graded_movements(eye=(0, 0)), blinks=[(7.5, 1)])
    assert examiner.result(steps)["movements"]["eye_closure"]["status"] == "too_little"


def test_movement_result_uses_largest_attempt():
    small_smile = ("smile", make_unit_vector(lip_corner_puller=np.array([0.2, 0.2])))
    examiner, steps = make_scripted_examiner(small_smile, *make_graded_movements(smile=(0.9, 1)), small_smile)
    smile = examiner.result(steps)["movements"]["smile"]
    assert len(smile["steps"]) == 3
    assert 12 < smile["peak_s"] < 15
    assert smile["share_percent"] == pytest.approx(90)


def test_category_is_undetermined_without_mouth_movement():
    result = run_examination(smile=None)
    assert result["category"] == "undetermined"
    assert "mouth" in result["finding"]


def test_category_is_undetermined_if_only_one_eye_stays_open():
    result = run_examination(eye=(0.6, 1))
    assert result["category"] == "undetermined"
    assert "left eye did not shut" in result["finding"]
