"""Compares the ground truth with the rendered pixels, which are segmented by color without a face model."""

import cv2
import numpy as np
import pytest

from hemiflow.face.simulation.expression import Expression, Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.subject import Subject

BLUE_EYED_SEED = 5
SIDES = [("left", 1), ("right", -1)]
WEAK_LEFT = Subject("left", 0.3)


@pytest.fixture(scope="module")
def renderer():
    return Renderer(BLUE_EYED_SEED, (1001, 1480))


def locate_pupil(renderer, sign):
    """The column and row of a pupil, for a head that faces the camera."""
    center, eye_level = renderer.landmarks()[[0, 16]].mean(axis=0)
    return round(center + sign * renderer.appearance.pupil_x * renderer.pixels_per_mm), round(eye_level)


def crop_patch(image, center, half_width_px, half_height_px):
    """Return the patch around `center`, and the position of its top left pixel."""
    x, y, half_width_px, half_height_px = (round(value) for value in (*center, half_width_px, half_height_px))
    return image[
        y - half_height_px : y + half_height_px + 1, x - half_width_px : x + half_width_px + 1
    ].astype(float), (x - half_width_px, y - half_height_px)


def measure_drawn_gap(renderer, image, sign):
    column, _ = crop_patch(image, locate_pupil(renderer, sign), 0, 9 * renderer.pixels_per_mm)
    is_eyeball = column[..., 2] > 0.83 * column[..., 0]
    return is_eyeball.sum() / renderer.pixels_per_mm


def locate_drawn_mouth_corner(renderer, image, points, sign):
    """The outermost pixel of the lips or the dark between them."""
    scale = renderer.pixels_per_mm
    patch, origin = crop_patch(image, points[54 if sign > 0 else 48], 5 * scale, 5 * scale)
    rows, columns = np.nonzero(patch[..., 1] < 0.6 * np.percentile(patch[..., 1], 80))
    outermost = sign * columns == (sign * columns).max()
    return np.add(origin, (columns[outermost].mean(), rows[outermost].mean()))


@pytest.mark.parametrize("gap", [0, 2, 5])
def test_renderer_draws_requested_eye_gap_on_requested_side(renderer, gap):
    expression = Expression(left=renderer.lids_apart(gap))
    image = renderer.picture(expression)
    assert renderer.truth(expression)["eye_gap_left_mm"] == pytest.approx(gap, abs=1e-9)
    assert measure_drawn_gap(renderer, image, 1) == pytest.approx(gap, abs=0.35)
    assert measure_drawn_gap(renderer, image, -1) == pytest.approx(renderer.appearance.eye_gap, abs=0.35)


@pytest.mark.parametrize("movement", ["rest", "eye_closure", "tight_eye_closure", "smile"])
@pytest.mark.parametrize(("side", "sign"), SIDES)
def test_drawn_eye_gap_matches_ground_truth(renderer, movement, side, sign):
    expression = WEAK_LEFT.expression(movement)
    truth = renderer.truth(expression)[f"eye_gap_{side}_mm"]
    assert measure_drawn_gap(renderer, renderer.picture(expression), sign) == pytest.approx(truth, abs=0.35)


def test_drawn_iris_has_nominal_diameter(renderer):
    row, _ = crop_patch(renderer.picture(), locate_pupil(renderer, 1), 8 * renderer.pixels_per_mm, 0)
    red = row[0, :, 0]
    iris_columns = np.flatnonzero(red < 0.62 * red[0])
    assert (np.ptp(iris_columns) + 1) / renderer.pixels_per_mm == pytest.approx(11.77, abs=0.3)


@pytest.mark.parametrize("movement", ["rest", "brow_raise", "tight_eye_closure"])
@pytest.mark.parametrize(("side", "sign"), SIDES)
def test_drawn_brow_height_matches_ground_truth(renderer, movement, side, sign):
    expression, scale = WEAK_LEFT.expression(movement), renderer.pixels_per_mm
    x, eye_level = locate_pupil(renderer, sign)
    patch, (_, top) = crop_patch(renderer.picture(expression), (x, eye_level - 22 * scale), scale, 12 * scale)
    red = patch[..., 0].mean(axis=1)
    center = np.average(np.arange(len(red)), weights=(0.8 * red.max() - red).clip(0))
    truth = renderer.truth(expression)[f"brow_height_{side}_mm"]
    assert (eye_level - top - center) / scale == pytest.approx(truth, abs=0.35)


@pytest.mark.parametrize("movement", ["rest", "smile", "snarl", "whistle", "cheek_puff"])
@pytest.mark.parametrize(("side", "sign"), SIDES)
def test_drawn_mouth_corner_matches_ground_truth(renderer, movement, side, sign):
    expression = WEAK_LEFT.expression(movement)
    corner = locate_drawn_mouth_corner(
        renderer, renderer.picture(expression), renderer.landmarks(expression), sign
    )
    drawn_mm = (corner - renderer.landmarks()[33]) * (sign, -1) / renderer.pixels_per_mm
    truth = renderer.truth(expression)
    assert drawn_mm == pytest.approx([truth[f"mouth_corner_{axis}_{side}_mm"] for axis in "xy"], abs=0.8)


@pytest.mark.parametrize(("side", "sign"), SIDES)
def test_drawn_cheek_puff_matches_ground_truth(renderer, side, sign):
    def measure_half_width(expression):
        row = renderer.picture(expression)[round(renderer.landmarks()[13, 1])].astype(int)
        return (row[:, 0] > row[:, 2])[renderer.size[0] // 2 :: sign].sum() / renderer.pixels_per_mm

    puffed = WEAK_LEFT.expression("cheek_puff")
    truth = renderer.truth(puffed)[f"cheek_puff_{side}_mm"]
    assert measure_half_width(puffed) - measure_half_width(WEAK_LEFT.expression()) == pytest.approx(
        truth, abs=0.4
    )


@pytest.mark.parametrize("pose", [Pose(yaw=25), Pose(-12, 10, 8, x=6, y=-9, distance=1.2), Pose(pitch=-12)])
def test_landmarks_match_image_when_head_is_rotated(renderer, pose):
    expression, scale = WEAK_LEFT.expression("smile"), renderer.pixels_per_mm
    image, points = renderer.picture(expression, pose), renderer.landmarks(expression, pose)
    assert locate_drawn_mouth_corner(renderer, image, points, -1) == pytest.approx(
        points[48], abs=0.8 * scale
    )
    for eye in (points[36:42], points[42:48]):
        eye_mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [eye.round().astype(np.int32)], 1) > 0
        red, _, blue = image[eye_mask].T
        assert np.mean(blue > 0.83 * red) > 0.93
