"""Tests of cropping a frame through a `SquareRoi`."""

import numpy as np
import pytest

from hemiflow.face.tracking.roi import SquareRoi, apply_affine_transform
from hemiflow.media.frame import Frame


@pytest.mark.parametrize("side_px", [20, 70, 150, 330])
def test_crop_samples_the_expected_image_coordinates_at_any_scale(side_px):
    x, y = np.meshgrid(np.arange(601), np.arange(503))
    frame = Frame.from_rgb(0, np.dstack([x * 0.4, y * 0.4, 0 * x]).round().astype(np.uint8))
    crop_to_image = SquareRoi(301, 248, side_px, 0.3).compute_crop_transform(32)
    image_points = apply_affine_transform(np.dstack(np.meshgrid(*[np.arange(32)] * 2)), crop_to_image)
    assert frame.crop(crop_to_image, (32, 32))[..., :2] == pytest.approx(0.4 * image_points, abs=2)


def test_downscaling_does_not_alias_fine_stripes():
    stripes = np.tile(np.array([0, 255], np.uint8)[:, None], (400, 200, 3))
    assert Frame.from_rgb(0, stripes).rgb(longest_side=57) == pytest.approx(128, abs=2)


def test_crop_outside_the_image_replicates_the_border():
    frame = Frame.from_rgb(0, np.full((50, 50, 3), 9, np.uint8))
    assert (frame.crop(SquareRoi(-900, 900, 300).compute_crop_transform(16), (16, 16)) == 9).all()
