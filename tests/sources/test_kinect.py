"""Tests of the `kinect` source in the builtin graphs, against the mock SDK."""

import json

import numpy as np
import pytest
from helpers.files import parse_float_column, read_csv_rows, read_manifest, write_dedented_text
from helpers.scripted_kinect import (
    DISTANCE_MM,
    EVENT_DISCONNECTED,
    FOCAL_LENGTH_PX,
    SUBJECT_TRACKING_ID,
    SdkScript,
    make_blank_yuy2,
    make_flat_depth_image,
    make_head_depth_image,
    make_sdk_units,
    render_subject_yuy2,
)

from hemiflow import Graph
from hemiflow.face.simulation.subject import Subject

pytestmark = pytest.mark.usefixtures("lossless_source")

LEFT_WEAK_SUBJECT = Subject("left", 0.4)
HEALTHY_SUBJECT = Subject("none")
REST_UNITS = make_sdk_units(closed=(0.1, 0.1), puller=(0.05, 0.1), puff=(0.2, 0.2))
UNIT_CHANGES_BY_MOVEMENT = {
    "rest": make_sdk_units(),
    "brow_raise": make_sdk_units(lowerer=(-0.3, -0.8)),
    "eye_closure": make_sdk_units(closed=(0.35, 0.9)),
    "smile": make_sdk_units(puller=(0.3, 0.8)),
    "cheek_puff": make_sdk_units(puff=(0.4, 0.7)),
    "whistle": make_sdk_units(pucker=0.6, puff=(-0.1, -0.2)),
}
EXPECTED_GRADES = {
    "brow_raise": {"left": 3.0, "right": 8.0},
    "eye_closure": {"left": 3.5, "right": 9.0},
    "smile": {"left": 3.0, "right": 8.0},
    "cheek_puff": {"left": 4.0, "right": 7.0},
    "whistle": {"left": (6 + 1) / 2, "right": (6 + 2) / 2},
}
"""One point per 0.1 of change. The whistle's grade is the mean of the pucker and the decrease in cheek puff."""
RATE_HZ = 10


@pytest.fixture
def run_assessment(sdk, tmp_path):
    """Return a function that runs the `assess` graph on a scripted session and returns its report.

    Each step lasts 2 s: 0.5 s of rest, then 1.5 s of the movement.
    """
    step_rows = "".join(
        f"{name},{2 * index},{2 * index + 2}\n" for index, name in enumerate(UNIT_CHANGES_BY_MOVEMENT)
    )
    steps_path = write_dedented_text(tmp_path / "steps.csv", f"movement,start_s,end_s\n{step_rows}")

    def run_graph(subject=LEFT_WEAK_SUBJECT, source="kinect", script=None, frame_overrides=None, **params):
        script = script or SdkScript()
        for movement, change in UNIT_CHANGES_BY_MOVEMENT.items():
            for frame_count, rendered_movement, units in [
                (5, "rest", REST_UNITS),
                (15, movement, REST_UNITS + change),
            ]:
                yuy2_image = render_subject_yuy2(subject, rendered_movement) if subject else make_blank_yuy2()
                frame_options = {
                    "yuy2_image": yuy2_image,
                    "depth": make_head_depth_image(),
                    "units": units,
                } | (frame_overrides or {})
                script.add_frames(frame_count, rate=RATE_HZ, **frame_options)
        sdk.play_script(script.add_frames(5, rate=RATE_HZ, yuy2_image=make_blank_yuy2()))
        run_graph.output_directory = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        params = {"steps": steps_path, "duration": "12s"} | params
        Graph.load("assess").run(source=source, out=run_graph.output_directory, **params)
        return json.loads((run_graph.output_directory / "report.json").read_text())

    return run_graph


def test_assessment_of_left_weakness_is_reproduced_from_recording_and_table(run_assessment):
    report = run_assessment(record=True)
    live_directory = run_assessment.output_directory
    assert report["affected_side"] == "left"
    assert report["category"] == "left_moderate"
    assert report["gaber"]["grades"] == EXPECTED_GRADES
    assert report["gaber"]["symmetry"]["smile"]["puller"] == pytest.approx(100 * (1 - (0.9 - 0.35)))
    assert report["gaber"]["units_from"] == "sensor"
    assert report["finding_from"] == "video"
    assert "sensor's own" in read_manifest(live_directory)["nodes"]["examination"]["notes"]["units"]
    assert report["quality"]["scale_from"] == "depth"
    scales = parse_float_column(read_csv_rows(live_directory / "frames.csv"), "quality_pixels_per_mm")
    assert np.nanmedian(scales) == pytest.approx(FOCAL_LENGTH_PX / DISTANCE_MM, rel=0.01)

    assert run_assessment(source=live_directory / "recording.hemiflow", duration=None) == report
    for name in ("frames.csv", "units.csv"):
        assert (run_assessment.output_directory / name).read_text() == (live_directory / name).read_text()

    video_report = run_assessment(source=live_directory / "recording.hemiflow", duration=None, units="video")
    assert (
        video_report["gaber"]["units_from"]
        == read_manifest(run_assessment.output_directory)["graph"]["params"]["units"]
        == "video"
    )
    assert video_report["gaber"]["grades"] != EXPECTED_GRADES
    assert video_report["movements"] == report["movements"]

    table_report = run_assessment(source=live_directory / "units.csv")
    assert table_report["category"] == "left_moderate"
    assert table_report["gaber"]["grades"] == EXPECTED_GRADES


@pytest.mark.parametrize("source", ["kinect:swap_units=true", "kinect:mirrored=false"])
def test_side_is_undetermined_when_video_and_units_disagree(run_assessment, source):
    report = run_assessment(source=source)
    assert report["affected_side"] == "undetermined"
    assert report["category"] == "undetermined"
    assert "the sensor's units show the" in report["finding"]
    assert report["gaber"]["grades"]["smile"] == {"left": None, "right": None}


def test_finding_uses_sensor_units_when_video_has_no_face(run_assessment):
    report = run_assessment(None)
    assert report["category"] == "left_moderate"
    assert report["finding_from"] == "sensor"
    assert report["gaber"]["grades"] == EXPECTED_GRADES
    assert any("No picture confirmed" in reason for reason in report["reasons"])


def test_sensor_units_are_discarded_when_they_belong_to_another_person(run_assessment):
    report = run_assessment(
        HEALTHY_SUBJECT, frame_overrides={"heads_by_tracking_id": {SUBJECT_TRACKING_ID: (0.5, 0, 1.2)}}
    )
    assert report["category"] == "normal"
    assert report["gaber"]["units_from"] == "video"
    assert np.isnan(
        parse_float_column(read_csv_rows(run_assessment.output_directory / "units.csv"), "au_lip_pucker")
    ).all()


@pytest.mark.parametrize(("distance_mm", "pupil_distance_mm"), [(700, None), (900, None), (900, 60)])
def test_scale_uses_depth_once_available_unless_pupil_distance_is_set(
    sdk, tmp_path, distance_mm, pupil_distance_mm
):
    frame_options = {"yuy2_image": render_subject_yuy2(HEALTHY_SUBJECT), "rate": RATE_HZ}
    script = (
        SdkScript()
        .add_frames(3, depth=make_flat_depth_image(0), **frame_options)
        .add_frames(3, depth=make_head_depth_image(distance_mm), **frame_options)
    )
    sdk.play_script(
        script.add_frames(2, event=EVENT_DISCONNECTED).add_frames(
            100, depth=make_head_depth_image(distance_mm), **frame_options
        )
    )
    Graph.load("measure").run(
        source="kinect", out=tmp_path, duration="6s", pupil_distance_mm=pupil_distance_mm
    )
    scales = parse_float_column(read_csv_rows(tmp_path / "frames.csv"), "quality_pixels_per_mm")
    assert scales[3:] == pytest.approx(
        scales[0] if pupil_distance_mm else FOCAL_LENGTH_PX / distance_mm, rel=0.01
    )
    assert scales[0] != pytest.approx(FOCAL_LENGTH_PX / distance_mm, rel=0.03)
    assert read_manifest(tmp_path)["gaps"] == 1
    assert read_manifest(tmp_path)["status"] == "complete"


def test_guided_examination_waits_for_body_and_replays_identically(run_assessment, tmp_path):
    steps_yaml = "".join(
        f"  - {{movement: {name}, prompt: Go, duration: 1.5s}}\n" for name in UNIT_CHANGES_BY_MOVEMENT
    )
    protocol_params = {
        "protocol": write_dedented_text(tmp_path / "protocol.yaml", f"announce: 0.5s\nsteps:\n{steps_yaml}"),
        **{"steps": None, "autostart": True, "duration": "14.2s"},
    }
    script_without_body = SdkScript().add_frames(
        20, rate=RATE_HZ, yuy2_image=render_subject_yuy2(LEFT_WEAK_SUBJECT), heads_by_tracking_id={}
    )
    report = run_assessment(script=script_without_body, record=True, **protocol_params)
    assert report["category"] == "left_moderate"
    assert report["gaber"]["grades"] == EXPECTED_GRADES
    replay_report = run_assessment(
        source=run_assessment.output_directory / "recording.hemiflow", units="video", **protocol_params
    )
    assert replay_report["movements"] == report["movements"]
