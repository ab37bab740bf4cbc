"""Tests of `Frame`."""

import numpy as np
import pytest

from hemiflow import Frame
from hemiflow.face.tracking.roi import SquareRoi


@pytest.mark.parametrize("side_px", [60, 150, 700, 5000])
def test_crop_from_cached_pyramid_matches_uncached_crop(monkeypatch, side_px):
    frame = Frame.from_rgb(0.0, np.random.default_rng(0).integers(0, 256, (601, 803, 3), np.uint8))
    crop_to_image = SquareRoi(410.3, 290.7, side_px, 0.2).compute_crop_transform(64)
    uncached_crop = frame.crop(crop_to_image, (64, 64))
    monkeypatch.setattr("hemiflow.media.frame._MIN_PYRAMID_PIXELS", 0)
    assert np.abs(frame.crop(crop_to_image, (64, 64)).astype(int) - uncached_crop).max() <= 1
