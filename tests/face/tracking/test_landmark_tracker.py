"""Tests on simulated faces that the two sides are tracked independently."""

import numpy as np
import pytest

from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.expression import Expression, Half

MEASURE_NAMES = ("eye_gap", "brow_height", "mouth_corner_x", "mouth_corner_y")
OPPOSITE_SIDE = {"left": "right", "right": "left"}


@pytest.fixture
def measure_changes(track_images, render_face, measure_faces):
    """A function that returns each channel's change from rest to an expression."""

    def compute_changes(expression, seed):
        channels = measure_faces(
            track_images([render_face(seed=seed)] * 2 + [render_face(expression, seed=seed)] * 4)
        )
        return {name: values[-1] - values[1] for name, values in channels.items()}

    return compute_changes


@pytest.mark.parametrize(("side", "seed"), [("left", 1), ("right", 2)])
@pytest.mark.parametrize(
    ("movement", "name", "expected_mm"),
    [("eye_closure", "eye_gap", -9), ("brow_raise", "brow_height", 8), ("smile", "mouth_corner_x", 8)],
)
def test_static_side_has_no_displacement_while_the_other_side_moves(
    measure_changes, side, seed, movement, name, expected_mm
):
    changes = measure_changes(Expression(**{side: Half(**{movement: 1})}), seed)
    assert changes[f"{name}_{side}_mm"] == pytest.approx(expected_mm, rel=0.2)
    assert abs(changes[f"{name}_{OPPOSITE_SIDE[side]}_mm"]) < 0.06 * abs(expected_mm)


def test_displacement_of_1_5_mm_is_measured_within_30_percent(measure_changes):
    changes = measure_changes(Expression(left=Half(brow_raise=1.5 / 8), right=Half(lower_droop=1.5 / 5)), 3)
    assert [changes["brow_height_left_mm"], changes["mouth_corner_y_right_mm"]] == pytest.approx(
        [1.5, -1.5], rel=0.3
    )


@pytest.mark.parametrize("seed", range(3))
def test_eye_gap_of_2_mm_is_distinguished_from_a_closed_eye(track_images, render_face, measure_faces, seed):
    narrow_eye = Half(eye_closure=1 - 2 / Appearance.from_seed(seed).eye_gap)
    channels = measure_faces(
        track_images(
            [render_face(seed=seed), render_face(Expression(narrow_eye, Half(eye_closure=1)), seed=seed)]
        )
    )
    assert channels["eye_gap_right_mm"][1] < 0.25
    assert 1 < channels["eye_gap_left_mm"][1] < 3


def test_single_frame_blink_is_measured_as_full_closure(track_images, render_face, measure_faces):
    closed_eyes = Expression(Half(eye_closure=1), Half(eye_closure=1))
    gaps_mm = measure_faces(
        track_images([render_face(), render_face(), render_face(closed_eyes), render_face()])
    )["eye_gap_left_mm"]
    assert gaps_mm[2] < 0.5
    assert gaps_mm[3] == pytest.approx(gaps_mm[1], abs=0.3)


def test_mirrored_images_swap_the_left_and_right_measures(track_images, tracker, render_face, measure_faces):
    images = [
        render_face(seed=4),
        *[render_face(Expression(left=Half(smile=0.6, brow_raise=0.5, eye_closure=0.4)), seed=4)] * 3,
    ]
    original_channels = measure_faces(track_images(images))
    tracker.forget()
    mirrored_channels = measure_faces(track_images(np.flip(images, axis=2)))
    for name in MEASURE_NAMES:
        for side in OPPOSITE_SIDE:
            assert mirrored_channels[f"{name}_{OPPOSITE_SIDE[side]}_mm"] == pytest.approx(
                original_channels[f"{name}_{side}_mm"], abs=0.3
            )
