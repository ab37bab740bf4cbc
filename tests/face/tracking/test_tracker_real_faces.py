"""Tests of `FaceTracker` on the shared clips of real people."""

import csv
from itertools import permutations

import numpy as np
import pytest

from hemiflow.face.anatomy import BLENDSHAPES
from hemiflow.face.simulation.expression import Expression, Half
from hemiflow.face.tracking.tracker import FaceTracker
from hemiflow.media.frame import Frame

MEASURES_BY_MOVEMENT = {
    "eye_closure": ["eye_gap"],
    "brow_raise": ["brow_height"],
    "smile": ["mouth_corner_x", "mouth_corner_y"],
}


def test_landmarks_agree_with_openface(tracker, read_clip, shared_data):
    with (shared_data / "openface/frown.csv").open() as file:
        rows = list(csv.DictReader(file, skipinitialspace=True))
    expected_points = np.array(
        [[(row[f"x_{index}"], row[f"y_{index}"]) for index in range(68)] for row in rows], float
    )
    actual_points = np.array(
        [tracker.track(frame).landmarks68() for frame in read_clip("openface/frown.mp4")]
    )
    assert actual_points.shape == expected_points.shape
    canthal_distances_px = np.linalg.norm(expected_points[:, 45] - expected_points[:, 36], axis=1)
    errors_px = np.linalg.norm(actual_points - expected_points, axis=2)[:, 17:].mean(axis=1)
    assert (errors_px < 0.06 * canthal_distances_px).all()


@pytest.mark.parametrize("person", ["d0", "d9", "d14", "d19"])
@pytest.mark.parametrize(("static_side", "moving_side"), list(permutations(["left", "right"])))
def test_static_side_displacement_is_below_10_percent_of_the_moving_side(
    tracker, read_clip, measure_faces, shared_data, person, static_side, moving_side
):
    frames = read_clip(f"half-still/{person}-still-{static_side}.mp4", stride=2)
    channels, times = measure_faces(map(tracker.track, frames)), np.array([frame.time for frame in frames])
    with (shared_data / f"half-still/{person}-steps.csv").open() as file:
        hold_masks = {
            step["movement"]: abs(times - float(step["start_s"]) - 1.55) < 0.85
            for step in csv.DictReader(file)
        }

    def compute_displacement_mm(movement, side):
        series = [channels[f"{name}_{side}_mm"] for name in MEASURES_BY_MOVEMENT[movement]]
        return np.linalg.norm(
            [
                np.median(values[hold_masks[movement]]) - np.median(values[hold_masks["rest"]])
                for values in series
            ]
        )

    assert channels["valid"].all()
    for movement in hold_masks.keys() & MEASURES_BY_MOVEMENT:
        static_mm = compute_displacement_mm(movement, static_side)
        moving_mm = compute_displacement_mm(movement, moving_side)
        assert static_mm < 0.1 * moving_mm, movement


def test_no_face_is_found_in_text(tracker, read_clip):
    frames = read_clip("clips/no-face.mp4")[60:]
    assert not any(tracker.track(frame).found for frame in frames)
    for frame in frames[26:]:
        tracker.forget()
        assert not tracker.track(frame).found


def test_subject_is_lost_on_leaving_and_found_on_return(tracker, read_clip):
    frames = read_clip("clips/face-leaves.mov")
    detection_flags = [tracker.track(frame).found for frame in frames[:80] + frames[:5]]
    assert detection_flags == [True] * 72 + [False] * 8 + [True] * 5


def test_face_is_invalid_under_a_hand_in_video_and_photo(tracker, read_clip, measure_faces):
    frames = read_clip("clips/hand-over-face.mp4")[:300]
    is_valid = measure_faces(map(tracker.track, frames))["valid"]
    assert is_valid[:54].all()
    assert not is_valid[66:225].any()
    assert is_valid[246:].all()
    tracker.forget()
    assert tracker.track(frames[120]).covered == 1


def test_tracker_stays_on_one_of_two_faces(tracker, read_clip):
    nose_x_px = np.array(
        [tracker.track(frame).landmarks68()[30, 0] for frame in read_clip("clips/two-faces.gif")]
    )
    assert (nose_x_px < 240).all() or (nose_x_px > 240).all()


def test_other_people_are_rejected_with_the_same_background(tracker, read_clip):
    names = ("bbaf2n", "lbax4n", "lwbsza", "swiz3n")
    for subject_frames, other_frames in permutations(
        [read_clip(f"clips/talking-{name}.mpg", stride=70) for name in names], 2
    ):
        tracker.forget()
        frames = (subject_frames[0], *other_frames, subject_frames[1])
        assert [tracker.track(frame).found for frame in frames] == [True, False, False, True]


def test_face_mesh_v2_measures_each_side_and_outputs_blendshapes(
    shared_data, render_face, measure_faces, read_clip
):
    tracker = FaceTracker(shared_data / "models/face_landmarker.task")
    images = [
        render_face(),
        render_face(Expression(right=Half(eye_closure=0.8))),
        render_face(Expression(left=Half(eye_closure=1))),
    ]
    faces = [tracker.track(Frame.from_rgb(index, image)) for index, image in enumerate(images)]
    channels, scores = measure_faces(faces), dict(zip(BLENDSHAPES, faces[-1].blendshapes, strict=True))
    assert channels["eye_gap_left_mm"][-1] < 0.5
    assert 0.5 < channels["eye_gap_right_mm"][1] < 3
    assert channels["eye_gap_right_mm"][-1] == pytest.approx(channels["eye_gap_right_mm"][0], abs=0.4)
    assert scores["eyeBlinkLeft"] > scores["eyeBlinkRight"] + 0.3
    tracker.forget()
    assert not any(tracker.track(frame).found for frame in read_clip("clips/no-face.mp4")[85:])
