"""Tests of subject selection and re-identification on simulated faces."""

import cv2
import numpy as np
import pytest

from hemiflow.face.simulation.expression import Pose

LEFT_X_PX = 180
RIGHT_X_PX = 620


@pytest.fixture
def render_scene(render_face):
    """A function that renders several subjects in one image, from a dict of each nose's x to the subject's seed."""

    def compose_image(seeds_by_x):
        image = np.full((480, 800, 3), 150, np.uint8)
        for x, seed in seeds_by_x.items():
            image[:, x - 160 : x + 160] = render_face(seed=seed)[:, 160:480]
        return image

    return compose_image


def get_nose_x_positions(faces):
    """Return each face's nose tip x, rounded to 10 px, or None for a missing face."""
    return [round(face.landmarks68()[30, 0], -1) if face.found else None for face in faces]


@pytest.mark.parametrize("shape", [(480, 640), (1, 1), (2, 900), (900, 3)])
def test_no_face_is_found_in_noise_of_any_shape(track_images, shape):
    noise_images = np.random.default_rng(0).integers(0, 255, (3, *shape, 3), np.uint8)
    assert get_nose_x_positions(track_images(noise_images)) == [None] * 3


def test_subject_is_lost_immediately_and_redetected_at_another_position(track_images, render_scene):
    faces = track_images(
        [render_scene({LEFT_X_PX: 0})] * 2 + [render_scene({})] * 2 + [render_scene({RIGHT_X_PX: 0})] * 2
    )
    assert get_nose_x_positions(faces) == [LEFT_X_PX] * 2 + [None] * 2 + [RIGHT_X_PX] * 2


@pytest.mark.parametrize("other_seed", [1, 2, 3, 4])
def test_second_person_is_never_tracked_as_the_subject(track_images, render_scene, other_seed):
    subject_image, two_person_image, other_image = (
        render_scene({LEFT_X_PX: 0}),
        render_scene({LEFT_X_PX: 0, RIGHT_X_PX: other_seed}),
        render_scene({RIGHT_X_PX: other_seed}),
    )
    faces = track_images(
        [
            subject_image,
            two_person_image,
            two_person_image,
            other_image,
            other_image,
            two_person_image,
            subject_image,
        ]
    )
    assert get_nose_x_positions(faces) == [LEFT_X_PX] * 3 + [None] * 2 + [LEFT_X_PX] * 2


def test_identical_face_is_a_bystander_once_detected_beside_the_subject(track_images, render_scene):
    two_person_image = render_scene({LEFT_X_PX: 0, RIGHT_X_PX: 0})
    faces = track_images(
        [
            render_scene({LEFT_X_PX: 0}),
            *[two_person_image] * 14,
            render_scene({RIGHT_X_PX: 0}),
            two_person_image,
        ]
    )
    assert get_nose_x_positions(faces) == [LEFT_X_PX] * 15 + [None, LEFT_X_PX]


@pytest.mark.parametrize("other_seed", [1, 2, 3, 4])
def test_new_subject_is_accepted_after_forget_but_not_after_reset(
    track_images, tracker, render_face, other_seed
):
    detection_flags = [face.found for face in track_images([render_face(), render_face(seed=other_seed)])]
    for reset_tracker in (tracker.reset, tracker.forget):
        reset_tracker()
        detection_flags.append(track_images([render_face(seed=other_seed)])[0].found)
    assert detection_flags == [True, False, False, True]


def test_subject_is_retained_when_the_illumination_changes(track_images, render_face):
    relit_image = (render_face() * np.linspace(0.3, 0.8, 640)[:, None] * (1.1, 0.9, 0.6)).astype(np.uint8)
    assert all(face.found for face in track_images([render_face(), relit_image, relit_image, render_face()]))


def test_largest_face_is_selected_as_the_subject(track_images, render_scene, render_face):
    image = render_scene({RIGHT_X_PX: 0})
    image[120:360, 240:400] = cv2.resize(render_face(seed=1)[:, 160:480], (160, 240))
    assert get_nose_x_positions(track_images([image])) == [RIGHT_X_PX]


def test_sudden_translation_is_tracked_within_one_frame(track_images, render_face):
    initial_points, shifted_points = (
        face.landmarks68() for face in track_images([render_face(), render_face(pose=Pose(x=20, y=-10))])
    )
    assert np.abs(shifted_points - initial_points - (28.2, 14.1))[17:].max() < 2


@pytest.mark.parametrize(
    ("size", "corner", "zoom"), [((1080, 1920), (820, 60), 0.4), ((6000, 8000), (700, 6400), 1.6)]
)
def test_small_face_is_found_in_a_corner_of_a_large_image(
    track_images, tracker, render_face, size, corner, zoom
):
    (reference_face,) = track_images([render_face()])
    tracker.forget()
    image, face_image = np.full((*size, 3), 150, np.uint8), cv2.resize(render_face(), None, fx=zoom, fy=zoom)
    image[corner[0] :, corner[1] :][: len(face_image), : face_image.shape[1]] = face_image
    landmarks = (track_images([image])[0].landmarks68() - corner[::-1]) / zoom
    assert np.abs(landmarks - reference_face.landmarks68())[17:].mean() < 2


def test_measures_at_48_megapixels_match_those_at_low_resolution(
    track_images, tracker, render_face, measure_faces
):
    low_resolution_channels = measure_faces(track_images([render_face()]))
    tracker.forget()
    high_resolution_channels = measure_faces(track_images([cv2.resize(render_face(), (8000, 6000))]))
    for name in ("eye_gap_left_mm", "brow_height_right_mm", "mouth_corner_x_left_mm"):
        assert high_resolution_channels[name] == pytest.approx(low_resolution_channels[name], abs=0.6)
