"""Tests of the facial measures on simulated faces, whose distances and angles are known."""

import cv2
import numpy as np
import pytest

from hemiflow.engine.errors import SettingError
from hemiflow.face.face import Face
from hemiflow.face.measures import CHANNELS, FacialMeasures, measure_points
from hemiflow.face.simulation.expression import Expression, Half, Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.validity import ADVICE, Fault

CHANNEL_NAMES = [name for name, _ in CHANNELS]
FACIAL_CHANNEL_NAMES = CHANNEL_NAMES[2 : CHANNEL_NAMES.index("head_yaw_deg")]
CLOSED_EYE = Half(eye_closure=1)


def test_channel_names_are_unique_and_end_with_their_unit():
    assert len(set(CHANNEL_NAMES)) == len(CHANNEL_NAMES)
    assert all(name.endswith(f"_{unit}") for name, unit in CHANNELS if unit in ("mm", "deg"))


def test_every_fault_has_advice():
    assert set(ADVICE) == set(Fault)


def test_measures_are_nan_for_a_missing_face(measure_faces):
    channels = measure_faces([Face.make_missing(0)])
    assert [channels.pop(name)[0] for name in ("face", "valid", "quality_fault")] == [0, 0, Fault.NO_FACE]
    assert np.isnan(list(channels.values())).all()


def test_measure_points_matches_manually_computed_values():
    rest_mm = np.zeros((478, 3))
    right_points = {
        33: (-45, 0),
        133: (-15, 0),
        159: (-30, 6),
        145: (-30, -4),
        468: (-33, 2),
        105: (-40, 26),
        52: (-40, 20),
    }
    right_points |= {
        160: (-35, 5),
        144: (-35, -3),
        158: (-25, 6),
        153: (-25, -4),
        61: (-24, -68),
        81: (-9, -68),
        178: (-9, -71),
    }
    for index, point in (
        right_points | {2: (0, -45), 17: (0, -75), 291: (30, -65), 263: (45, 0), 362: (15, 0)}
    ).items():
        rest_mm[index, :2] = point
    values = dict(zip(FACIAL_CHANNEL_NAMES, measure_points(rest_mm, rest_mm), strict=True))
    expected = {
        **{"eye_gap_right_mm": 10, "mrd1_right_mm": 4, "mrd2_right_mm": 6, "ear_right": 18 / 60},
        **{"brow_height_right_mm": 21, "mouth_corner_x_right_mm": 24, "mouth_corner_y_right_mm": -23},
        **{"commissure_excursion_right_mm": 25, "smile_angle_right_deg": 106.26, "dental_show_right_mm": 3},
        **{"asymmetry_mouth_corner_x_mm": 6, "asymmetry_mouth_corner_y_mm": 3, "mouth_width_mm": 54},
        **{"gaze_x_right_deg": -9.59, "gaze_y_right_deg": 0},
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_measures_match_ground_truth_for_a_single_image(track_images, render_face, measure_faces):
    channels, ground_truth = measure_faces(track_images([render_face()])), Renderer(0).truth()
    assert np.isfinite(list(channels.values())).all()
    for name in ("eye_gap_left_mm", "eye_gap_right_mm", "mouth_corner_x_left_mm", "mouth_corner_x_right_mm"):
        assert channels[name][0] == pytest.approx(ground_truth[name], rel=0.15)


def test_face_with_closed_eyes_has_a_scale_but_no_gaze(track_images, render_face, measure_faces):
    channels = measure_faces(track_images([render_face(Expression(CLOSED_EYE, CLOSED_EYE))]))
    assert channels["quality_pixels_per_mm"][0] == pytest.approx(1.41, rel=0.15)
    assert np.isnan([channels["gaze_x_left_deg"], channels["mrd1_right_mm"]]).all()


def test_pupil_distance_sets_the_scale(track_images, render_face, measure_faces):
    channels = measure_faces(
        track_images([render_face()]), pupil_distance_mm=2 * Renderer(0).appearance.pupil_x
    )
    assert channels["quality_pixels_per_mm"][0] == pytest.approx(Renderer(0).pixels_per_mm, rel=0.015)


def test_out_of_range_pupil_distance_is_rejected():
    with pytest.raises(SettingError, match=r"6\.3 mm"):
        FacialMeasures(6.3)


def test_measures_are_invariant_to_resolution_and_camera_distance(
    track_images, tracker, render_face, measure_faces
):
    faces = track_images(
        [
            render_face(),
            *(render_face(pose=Pose(distance=distance)) for distance in (1.05, 1.1, 1.2, 1.3, 1.3)),
        ]
    )
    tracker.reset()
    channels = measure_faces(faces + track_images([cv2.resize(render_face(), None, fx=2, fy=2)] * 2))
    assert channels["quality_pixels_per_mm"][[5, 7]] / channels["quality_pixels_per_mm"][0] == pytest.approx(
        [1 / 1.3, 2], rel=0.02
    )
    for name in ("eye_gap_left_mm", "brow_height_right_mm", "mouth_width_mm", "mouth_corner_y_left_mm"):
        assert channels[name][[5, 7]] == pytest.approx(channels[name][0], abs=0.6)


@pytest.mark.parametrize("angle", ["yaw", "pitch", "roll"])
@pytest.mark.parametrize("degrees", [10, -10])
def test_head_pose_matches_the_simulated_angle(track_images, render_face, measure_faces, angle, degrees):
    channels = measure_faces(
        track_images(
            render_face(pose=Pose(**{angle: fraction * degrees})) for fraction in (0, 0.3, 0.7, 1, 1)
        )
    )
    assert channels[f"head_{angle}_deg"][-1] - channels[f"head_{angle}_deg"][0] == pytest.approx(
        degrees, abs=4
    )


def occlude_mouth(image):
    return cv2.ellipse(image.copy(), (320, 295), (65, 32), 0, 0, 360, image[250, 370].tolist(), -1)


RENDER_FUNCTIONS_BY_FAULT = {
    Fault.TURNED: lambda render_face: render_face(pose=Pose(yaw=27)),
    Fault.TOO_SMALL: lambda render_face: cv2.resize(
        render_face(), None, fx=0.33, fy=0.33, interpolation=cv2.INTER_AREA
    ),
    Fault.BLURRED: lambda render_face: cv2.GaussianBlur(render_face(), (0, 0), 4),
    Fault.TOO_DARK: lambda render_face: render_face() // 10,
    Fault.OUT_OF_VIEW: lambda render_face: render_face()[:300],
}


@pytest.mark.parametrize("fault", RENDER_FUNCTIONS_BY_FAULT)
def test_invalid_face_has_only_pose_quality_and_fault_channels(
    track_images, render_face, measure_faces, fault
):
    channels = measure_faces(track_images([RENDER_FUNCTIONS_BY_FAULT[fault](render_face)]))
    assert channels["face"] == 1
    assert channels["valid"] == 0
    assert channels["quality_fault"] == fault
    assert np.isnan([channels[name] for name in FACIAL_CHANNEL_NAMES]).all()
    assert np.isfinite(
        [channels[name] for name in CHANNEL_NAMES if name.startswith(("head_", "quality_"))]
    ).all()


def test_face_is_invalid_while_the_mouth_is_occluded(track_images, render_face, measure_faces):
    channels = measure_faces(
        track_images([render_face(), *[occlude_mouth(render_face())] * 4, *[render_face()] * 4])
    )
    assert channels["valid"][[0, 4, 8]].tolist() == [1, 0, 1]


def test_calibration_ignores_invalid_frames(track_images, tracker, render_face, measure_faces):
    channels_after_blur = measure_faces(
        track_images([RENDER_FUNCTIONS_BY_FAULT[Fault.BLURRED](render_face), *[render_face()] * 4])
    )
    tracker.forget()
    assert channels_after_blur["mouth_width_mm"][-1] == pytest.approx(
        measure_faces(track_images([render_face()]))["mouth_width_mm"][0], abs=0.5
    )


def test_reference_frame_is_replaced_when_the_head_turns_frontal_at_the_start(
    track_images, tracker, render_face, measure_faces
):
    turning_channels = measure_faces(
        faces := track_images(render_face(pose=Pose(yaw=yaw)) for yaw in (15, 10, 5, 0, 0, 0))
    )
    assert len({face.reference_time for face in faces}) > 1
    tracker.forget()
    frontal_channels = measure_faces(track_images([render_face()]))
    assert turning_channels["asymmetry_mouth_corner_x_mm"][-1] == pytest.approx(
        frontal_channels["asymmetry_mouth_corner_x_mm"][0], abs=2.5
    )


def test_68_point_face_has_displacements_but_no_iris_measures(measure_faces):
    renderer, moved_expression = Renderer(0), Expression(left=Half(smile=1, brow_raise=1), right=CLOSED_EYE)
    channels = measure_faces(
        Face.from_68(0, renderer.landmarks(expression, Pose(roll=8)))
        for expression in (Expression(), moved_expression)
    )
    changes = {name: values[1] - values[0] for name, values in channels.items()}
    assert channels["valid"].all()
    assert [changes[f"{name}_left_mm"] for name in ("mouth_corner_x", "brow_height")] == pytest.approx(
        [8, 8], abs=1.3
    )
    assert [changes[f"{name}_right_mm"] for name in ("mouth_corner_x", "brow_height")] == pytest.approx(
        [0, 0], abs=0.8
    )
    assert channels["eye_gap_right_mm"][1] < 0.2
    assert channels["eye_gap_left_mm"][1] > 7
    assert np.isnan(
        [channels["mrd1_left_mm"], channels["gaze_x_left_deg"], channels["quality_sharpness"]]
    ).all()


def test_68_point_face_is_invalid_at_large_yaw(measure_faces):
    channels = measure_faces(Face.from_68(0, Renderer(0).landmarks(pose=Pose(yaw=yaw))) for yaw in (0, 30))
    assert channels["quality_fault"].tolist() == [Fault.NONE, Fault.TURNED]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_68_point_face_is_invalid_for_random_or_collinear_points(measure_faces, seed):
    random_points = np.random.default_rng(seed).uniform(0, 400, (68, 2))
    collinear_points = random_points[:, :1] * (1, 2)
    assert not measure_faces([Face.from_68(0, random_points), Face.from_68(1, collinear_points)])[
        "valid"
    ].any()
