"""Tests of examinations that have both video and a sensor's animation units."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.examinations import (
    EXAMINATION_STEPS,
    make_examiner,
    make_graded_movements,
    make_ground_truth_faces,
    make_unit_vector,
)

from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES
from hemiflow.face.examination.sensor_animation_units import SENSOR_CHANNELS, UnitColumns
from hemiflow.face.face import Face
from hemiflow.face.simulation.script import compute_progress
from hemiflow.face.simulation.subject import Subject

LEFT_WEAK_RATIOS = (0.4, 1)
RIGHT_WEAK_RATIOS = (1, 0.4)
SYMMETRIC_RATIOS = (1, 1)


def run_examination(
    video_side, brow, eye, smile, *, video_end_s=99, steps=EXAMINATION_STEPS, gain=1, **settings
):
    faces = [
        face if face.time < video_end_s else Face.make_missing(face.time)
        for face in make_ground_truth_faces(Subject(video_side))
    ]
    examiner, units_by_movement = (
        make_examiner(faces, **settings),
        dict(make_graded_movements(brow, eye, smile)),
    )
    for step in EXAMINATION_STEPS:
        for time in np.arange(step.start_s, step.end_s - 1e-6, 0.1).tolist():
            examiner.add_units(
                time,
                gain
                * compute_progress(step, time)
                * units_by_movement.get(step.movement, make_unit_vector()),
            )
    return examiner.result(steps)


@pytest.mark.parametrize("steps", [EXAMINATION_STEPS, None])
@pytest.mark.parametrize(
    ("video_side", "sensor_ratios", "expected_side", "is_disputed"),
    [
        ("left", [LEFT_WEAK_RATIOS] * 3, "left", False),
        ("left", [SYMMETRIC_RATIOS] * 3, "left", False),
        ("none", [SYMMETRIC_RATIOS] * 3, "none", False),
        ("none", [LEFT_WEAK_RATIOS] * 3, "undetermined", False),
        ("left", [RIGHT_WEAK_RATIOS] * 3, "undetermined", True),
        ("right", [LEFT_WEAK_RATIOS] * 3, "undetermined", True),
        ("left", [SYMMETRIC_RATIOS, (1, 0.7), SYMMETRIC_RATIOS], "undetermined", True),
    ],
)
def test_side_is_reported_only_without_conflict(video_side, sensor_ratios, expected_side, is_disputed, steps):
    result = run_examination(video_side, *sensor_ratios, steps=steps)
    assert result["affected_side"] == expected_side
    assert result["sides_disputed"] == is_disputed
    assert (result["gaber"]["grades"]["smile"]["left"] is None) == is_disputed
    assert (result["movements"]["smile"]["weaker_side"] is None) == is_disputed


@pytest.mark.parametrize(
    ("sensor_ratios", "expected_side"), [(LEFT_WEAK_RATIOS, "left"), (RIGHT_WEAK_RATIOS, "undetermined")]
)
def test_side_conflict_is_detected_from_one_video_movement(sensor_ratios, expected_side):
    result = run_examination("left", *[sensor_ratios] * 3, video_end_s=4)
    assert result["affected_side"] == expected_side
    assert result["finding_from"] == "sensor"


@pytest.mark.parametrize("video_side", ["left", "none"])
def test_undetermined_verdict_retains_stroke_warning(video_side):
    assert (
        "stroke"
        in run_examination(video_side, SYMMETRIC_RATIOS, SYMMETRIC_RATIOS, RIGHT_WEAK_RATIOS)["urgent"]
    )


@pytest.mark.parametrize(("may_estimate_units", "expected_origin"), [(True, "video"), (False, "sensor")])
def test_estimated_units_replace_missing_sensor_units_only_if_enabled(may_estimate_units, expected_origin):
    result = run_examination(
        "left", *[LEFT_WEAK_RATIOS] * 3, gain=np.nan, may_estimate_units=may_estimate_units
    )
    assert result["affected_side"] == "left"
    assert result["gaber"]["units_from"] == expected_origin


def test_read_valid_units_returns_nan_beyond_yaw_limit():
    names = [*ANIMATION_UNIT_NAMES, *SENSOR_CHANNELS]
    columns, yaw_mask = UnitColumns.from_channel_names(names), np.equal(names, "sensor_yaw_deg")
    assert np.isfinite(columns.read_valid_units(10.0 * yaw_mask)).all()
    assert np.isnan(columns.read_valid_units(-30.0 * yaw_mask)).all()


def test_earlier_frames_are_rescaled_if_depth_arrives_late():
    faces = make_ground_truth_faces(Subject("left", sway=0))
    pixels_per_mm = make_examiner(faces).result(EXAMINATION_STEPS)["quality"]["pixels_per_mm"] / 1.15
    early_depth_result, late_depth_result = (
        make_examiner(
            [
                replace(face, pixels_per_mm=pixels_per_mm if face.time >= depth_start_s else np.nan)
                for face in faces
            ]
        ).result(EXAMINATION_STEPS)
        for depth_start_s in (0, 5)
    )
    assert late_depth_result["quality"]["scale_from"] == "depth"
    assert late_depth_result["quality"]["pupil_distance_mm"] == pytest.approx(63 * 1.15, rel=0.01)
    for name in ("brow_raise", "smile"):
        assert late_depth_result["movements"][name]["left_mm"] == pytest.approx(
            early_depth_result["movements"][name]["left_mm"], abs=0.1
        )
