"""Tests of cheek contour tracking on simulated faces."""

import numpy as np
import pytest

from hemiflow.face.face import Face
from hemiflow.face.simulation.expression import Expression, Half, Pose

PIXELS_PER_MM = 1.41
PUFFED_CHEEK = Half(cheek_puff=1)


@pytest.mark.parametrize(
    ("expression", "expected_mm"),
    [
        (Expression(left=PUFFED_CHEEK), (8, 0)),
        (Expression(right=PUFFED_CHEEK), (0, 8)),
        (Expression(Half(smile=1), Half(smile=1)), (0, 0)),
    ],
)
def test_cheek_displacement_is_measured_independently_per_side(
    render_face, track_images, expression, expected_mm
):
    face = track_images([render_face()] * 2 + [render_face(expression)] * 4)[-1]
    deserialized_face = Face.from_record(face.to_record())
    assert np.divide(
        (deserialized_face.cheek_left, deserialized_face.cheek_right), PIXELS_PER_MM
    ) == pytest.approx(expected_mm, abs=1.5)


def test_cheek_displacement_is_nan_at_large_yaw(render_face, track_images):
    face = track_images([render_face(pose=Pose(yaw=yaw)) for yaw in (0, 0, 5, 10, 15, 15, 15)])[-1]
    assert face.found
    assert np.isnan([face.cheek_left, face.cheek_right]).all()


def test_cheek_displacement_is_nan_for_an_occluded_contour(render_face, track_images):
    rest_face = track_images([render_face()] * 2)[-1]
    occluded_image, (x, y) = render_face().copy(), rest_face.points[132, :2].astype(int)
    occluded_image[y - 10 : y + 50, : x + 25] = 128
    face = track_images([occluded_image] * 3)[-1]
    assert np.isnan(face.cheek_right)
    assert face.cheek_left == pytest.approx(0, abs=1.5)
