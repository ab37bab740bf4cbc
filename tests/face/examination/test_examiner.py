"""Tests of `Examiner` on simulated landmarks, scripted animation units and real videos."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from helpers.examinations import (
    EXAMINATION_STEPS,
    make_examiner,
    make_graded_movements,
    make_ground_truth_faces,
    make_scripted_examiner,
    make_unit_vector,
)

from hemiflow import Graph
from hemiflow.engine.errors import InputError
from hemiflow.face.examination.examiner import Examiner
from hemiflow.face.face import Face
from hemiflow.face.movements import Step
from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.subject import Subject

WEAK_SUBJECT = Subject("right", 0.4, seed=1, sway=0, blinking=False)


@pytest.fixture(scope="module")
def weak_result():
    return make_examiner(make_ground_truth_faces(WEAK_SUBJECT)).result(EXAMINATION_STEPS)


def test_displacements_match_simulated_ground_truth(weak_result):
    scale = weak_result["movements"]["brow_raise"]["left_mm"] / 8
    assert scale == pytest.approx(1, abs=0.12)
    for movement, healthy_mm in {"brow_raise": 8, "smile": np.hypot(8, 7.5), "whistle": 8.5}.items():
        movement_result = weak_result["movements"][movement]
        assert movement_result["left_mm"] == pytest.approx(healthy_mm * scale, abs=1)
        assert movement_result["right_mm"] == pytest.approx(0.4 * healthy_mm * scale, abs=1)
        assert movement_result["weaker_side"] == "right"
    closure = weak_result["movements"]["eye_closure"]
    open_mm = weak_result["rest"]["measures"]["eye_gap"]["right_mm"]
    assert (closure["gap_left_mm"], closure["gap_right_mm"]) == pytest.approx((0, 0.6 * open_mm), abs=0.3)
    assert weak_result["category"] == "right_moderate"


def test_result_is_json_serializable_with_curves_and_points(weak_result):
    assert json.loads(json.dumps(weak_result, allow_nan=False)) == weak_result
    smile = weak_result["movements"]["smile"]
    assert smile["steps"] == [[8, 10]]
    assert len(smile["curve"]["time_s"]) == 20
    assert np.median(smile["curve"]["left"]) == pytest.approx(smile["left_mm"], abs=0.3)
    assert np.shape(weak_result["rest"]["points_mm"]) == (68, 2)
    assert weak_result["feng"]["eye_closure"]["frechet"] > 3 * weak_result["feng"]["whistle"]["frechet"]
    assert weak_result["quality"]["scale_from"] == "typical"


def test_cheek_puff_is_missing_with_68_landmarks(weak_result):
    assert weak_result["movements"]["cheek_puff"]["status"] == "missing"
    assert weak_result["gaber"]["grades"]["cheek_puff"] == {"left": None, "right": None}
    assert weak_result["gaber"]["ability"]["cheek_puff"] is None


def test_displacements_scale_with_provided_pupil_distance():
    small_result, large_result = (
        make_examiner(make_ground_truth_faces(WEAK_SUBJECT), pupil_distance_mm=distance_mm).result(
            EXAMINATION_STEPS
        )
        for distance_mm in (55, 66)
    )
    assert large_result["movements"]["smile"]["left_mm"] == pytest.approx(
        1.2 * small_result["movements"]["smile"]["left_mm"], 0.01
    )
    assert large_result["quality"]["scale_from"] == "given"


def test_segmentation_detects_reordered_movements_with_rest_last():
    steps = examination(
        ["whistle", "tight_eye_closure", "smile", "brow_raise", "snarl", "eye_closure", "rest"], 2
    )
    result = make_examiner(make_ground_truth_faces(WEAK_SUBJECT, steps)).result(None)
    assert result["category"] == "right_moderate"
    assert result["steps_from"] == "found"
    for step in steps[:-1]:
        assert step.start_s < result["movements"][step.movement]["peak_s"] < step.end_s


def test_segmentation_detects_rest_if_smile_fills_most_frames():
    faces = make_ground_truth_faces(WEAK_SUBJECT, (Step("smile", 0, 12), Step("rest", 12, 14)))
    assert make_examiner(faces).result(None)["movements"]["smile"]["weaker_side"] == "right"


def test_rest_is_missing_if_face_moves_continuously():
    examiner = Examiner()
    for time in np.arange(0, 2, 0.05):
        examiner.add_units(
            time, make_unit_vector(brow_lowerer=(0, 1 - time), lip_corner_puller=(0, time / 2))
        )
    assert examiner.result(None)["rest"]["status"] == "missing"


def test_snarl_ignores_smile_that_extends_into_its_step():
    delayed_steps = (Step("smile", 3.9, 7.3),)
    faces = make_ground_truth_faces(WEAK_SUBJECT, (*delayed_steps, Step("rest", 8, 9)))
    movements = make_examiner(faces).result(examination(["rest", "smile", "snarl"]))["movements"]
    assert movements["smile"]["status"] == "measured"
    assert movements["snarl"]["status"] == "too_little"


def test_result_is_undetermined_without_rest_step():
    result = make_examiner(make_ground_truth_faces(WEAK_SUBJECT)).result(EXAMINATION_STEPS[1:])
    assert result["category"] == "undetermined"
    assert "no rest" in result["finding"]
    assert result["rest"]["points_mm"] is None
    assert result["movements"]["smile"]["left_mm"] is None


def test_result_uses_remaining_steps_if_some_are_unobserved():
    faces = [
        Face.make_missing(face.time) if 2 <= face.time < 3.8 else face
        for face in make_ground_truth_faces(WEAK_SUBJECT)
    ]
    result = make_examiner(faces).result([*EXAMINATION_STEPS[:5], Step("whistle", 100, 103)])
    assert [result["movements"][name]["status"] for name in ("brow_raise", "whistle")] == [
        "poor_view",
        "missing",
    ]
    assert result["category"] == "right_moderate"
    assert result["quality"]["faults"] == {"no_face": 11.25}


def test_result_has_lighting_hint_at_low_contrast():
    result = make_examiner(
        [replace(face, contrast=1) for face in make_ground_truth_faces(WEAK_SUBJECT)]
    ).result(EXAMINATION_STEPS)
    assert result["category"] == "undetermined"
    assert "more light" in result["reasons"][0]


@pytest.mark.parametrize("frame_count", [0, 1, 2])
@pytest.mark.parametrize("steps", [None, (), EXAMINATION_STEPS])
def test_result_is_undetermined_with_at_most_two_frames(frame_count, steps):
    assert (
        make_examiner(make_ground_truth_faces(WEAK_SUBJECT)[:frame_count]).result(steps)["category"]
        == "undetermined"
    )


def test_synkinesis_is_reported_only_on_weak_side(weak_result):
    assert {entry["side"] for entry in weak_result["synkinesis"]} == {None}
    result = make_examiner(make_ground_truth_faces(replace(WEAK_SUBJECT, synkinesis=1))).result(
        EXAMINATION_STEPS
    )
    right_synkinesis = {
        (entry["during"], entry["region"]) for entry in result["synkinesis"] if entry["side"] == "right"
    }
    assert {("smile", "eye"), ("whistle", "eye"), ("eye_closure", "mouth")} <= right_synkinesis


def test_result_has_no_lengths_with_only_animation_units():
    examiner, steps = make_scripted_examiner(
        *make_graded_movements(), ("whistle", make_unit_vector(lip_pucker=0.8))
    )
    result = examiner.result(steps)
    assert result["category"] == "normal"
    assert result["gaber"]["ability"]["whistle"] == "yes"

    def collect_lengths(value, key=""):
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else ((key, child) for child in value)
            return [length for name, child in items for length in collect_lengths(child, name)]
        return [value] if key.endswith("_mm") else []

    assert set(collect_lengths(result)) == {None}


def test_add_units_raises_for_wrong_unit_count():
    with pytest.raises(InputError, match="17 animation units"):
        Examiner().add_units(0, [0] * 16)


def test_gaber_modules_use_sensor_units_if_faces_are_also_added():
    examiner = make_examiner(make_ground_truth_faces(WEAK_SUBJECT))
    for face in make_ground_truth_faces(WEAK_SUBJECT):
        examiner.add_units(
            face.time, make_unit_vector(lip_corner_puller=np.array([0.7, 0.2]) * (8 <= face.time < 10))
        )
    result = examiner.result(EXAMINATION_STEPS)
    assert result["category"] == "right_moderate"
    assert result["gaber"]["units_from"] == "sensor"
    assert result["gaber"]["grades"]["smile"] == {"left": 7, "right": 2}


def make_examiner_from_video(video_path):
    graph = Graph()
    graph.add("video", "video", uri=str(video_path))
    graph.add("face", "face_tracker", "video")
    return make_examiner(graph.stream("face"))


@pytest.mark.parametrize("name", ["d9-still-left", "d9-still-none", "d19-still-right", "d14-still-none"])
def test_category_matches_frozen_side_in_real_videos(shared_data, name):
    subject_id, _, side = name.split("-")
    rows = csv.reader((shared_data / f"half-still/{subject_id}-steps.csv").read_text().splitlines()[1:])
    steps = [Step(movement, float(start), float(end)) for movement, start, end in rows]
    examiner = make_examiner_from_video(shared_data / f"half-still/{name}.mp4")
    for result in (examiner.result(steps), examiner.result(None)):
        assert result["category"] in (("normal", "undetermined") if side == "none" else (f"{side}_severe",))
        # Subject d9 has an asymmetric prompted smile, which triggers the conditional stroke warning.
        assert bool(result["urgent"]) == ((name, result["steps_from"]) == ("d9-still-none", "given"))


def test_side_is_undetermined_for_real_voluntary_asymmetry(shared_data):
    assert (
        make_examiner_from_video(shared_data / "clips/expressions-d3.mp4").result(None)["affected_side"]
        == "undetermined"
    )


def test_category_is_correct_with_variable_frame_rate():
    examiner = Examiner()
    faces = list(make_ground_truth_faces(WEAK_SUBJECT))
    for face in faces[::3]:
        examiner.add_face(face)
    for index in range(1, 900):
        examiner.add_face(replace(faces[0], time=faces[-1].time + index / 30))
    assert examiner.result(EXAMINATION_STEPS)["category"] == "right_moderate"


def test_result_has_stroke_warning_for_weak_whistle_without_smile():
    faces = make_ground_truth_faces(replace(WEAK_SUBJECT, strength=0.1, forehead_spared=True))
    result = make_examiner(faces).result([step for step in EXAMINATION_STEPS if step.movement != "smile"])
    assert result["category"] == "undetermined"
    assert "stroke" in result["urgent"]
