"""Measures cheek puff as the outward displacement of the face contour beside the mouth.

The mesh models recover under a third of a puff, and divide it equally between the sides. This module uses 1D
template matching instead: it samples a strip across each contour in plane coordinates, takes the Sobel derivative
along it, and maximizes the normalized cross-correlation with the edge template from the reference frame.
"""

from math import degrees, nan

import cv2
import numpy as np

from hemiflow.face.anatomy import parse_indices, stack_side_indices
from hemiflow.face.geometry import SKULL_INDICES, Array
from hemiflow.face.tracking.pose import HeadPose
from hemiflow.media.frame import Frame

MEASUREMENT_INTERVAL_S = 0.2
MAX_YAW_CHANGE_DEG = 8.0
"""At a larger yaw from the reference frame, a different part of the cheek forms the contour."""
MIN_CORRELATION = 0.7

_CONTOUR_INDICES = stack_side_indices(parse_indices("132 58"))
# A strip's column index increases outwards across the contour.
_COLUMN_WIDTH_UNITS = 0.5
_STRIP_ROW_COUNT = 8
_TEMPLATE_HALF_WIDTH_UNITS = 6.0
_MAX_INWARD_SHIFT_UNITS = 8.0
_MAX_OUTWARD_SHIFT_UNITS = 14.0
_ZERO_SHIFT_COLUMN = round(_MAX_INWARD_SHIFT_UNITS / _COLUMN_WIDTH_UNITS)
_TEMPLATE_COLUMN_COUNT = round(2 * _TEMPLATE_HALF_WIDTH_UNITS / _COLUMN_WIDTH_UNITS)
_STRIP_SIZE_PX = (
    _ZERO_SHIFT_COLUMN + _TEMPLATE_COLUMN_COUNT + round(_MAX_OUTWARD_SHIFT_UNITS / _COLUMN_WIDTH_UNITS),
    _STRIP_ROW_COUNT,
)


class CheekContourTracker:
    """Tracks both cheek contours relative to a reference frame."""

    def __init__(self, frame: Frame, mesh: Array) -> None:
        """Extract the edge templates from the reference `frame`, whose `mesh`, shape (478, 3), is in pixels."""
        pose = HeadPose.from_mesh(mesh)
        self._skull_points = pose.to_head_coordinates(mesh[SKULL_INDICES])
        self._contour_points = pose.to_head_coordinates(mesh[_CONTOUR_INDICES])
        self._reference_parallax_x = pose.parallax.item(0)
        self._templates = [
            strip[:, _ZERO_SHIFT_COLUMN:][:, :_TEMPLATE_COLUMN_COUNT]
            for strip in self._sample_gradient_strips(frame, pose)
        ]
        self._last_measurement_time = frame.time
        self._displacements_px = (0.0, 0.0)

    def measure_displacements(self, frame: Frame, mesh: Array) -> tuple[float, float]:
        """Return the outward displacement in pixels of the left and the right contour in `frame`.

        `mesh`, shape (478, 3), is in image coordinates. A displacement is NaN if its template has no match, or the
        yaw change exceeds `MAX_YAW_CHANGE_DEG`. The result is cached for `MEASUREMENT_INTERVAL_S`.
        """
        if abs(frame.time - self._last_measurement_time) < MEASUREMENT_INTERVAL_S - 1e-6:
            return self._displacements_px
        pose = HeadPose.from_procrustes_fit(self._skull_points, mesh[SKULL_INDICES])
        left_shift = right_shift = nan
        # For small angles, the horizontal parallax approximates the yaw in radians.
        if degrees(abs(pose.parallax.item(0) - self._reference_parallax_x)) <= MAX_YAW_CHANGE_DEG:
            left_shift, right_shift = map(
                _match_template, self._sample_gradient_strips(frame, pose), self._templates
            )
        self._last_measurement_time = frame.time
        self._displacements_px = (left_shift * pose.scale, right_shift * pose.scale)
        return self._displacements_px

    def _sample_gradient_strips(self, frame: Frame, pose: HeadPose) -> list[Array]:
        """Return the outward intensity gradient across the left and the right contour, each of shape (8, 68)."""
        strips = []
        for outward_sign, ((top_x, top_y), (bottom_x, bottom_y)) in zip(
            (1, -1), pose.project_to_plane(self._contour_points).tolist(), strict=True
        ):
            origin_x = top_x - outward_sign * (_MAX_INWARD_SHIFT_UNITS + _TEMPLATE_HALF_WIDTH_UNITS)
            strip_to_plane = [
                [outward_sign * _COLUMN_WIDTH_UNITS, (bottom_x - top_x) / (_STRIP_ROW_COUNT - 1), origin_x],
                [0, (bottom_y - top_y) / (_STRIP_ROW_COUNT - 1), top_y],
                [0, 0, 1],
            ]
            grayscale = frame.crop_grayscale(pose.plane_to_image @ np.array(strip_to_plane), _STRIP_SIZE_PX)
            strips.append(np.asarray(cv2.Sobel(grayscale, cv2.CV_64F, 1, 0, ksize=5), np.float64))
        return strips


def _match_template(strip: Array, template: Array) -> float:
    """Return the outward shift of `template` in `strip`, in head units.

    It is NaN if the correlation peak is below `MIN_CORRELATION` or at either end of the search range.
    """
    windows = np.lib.stride_tricks.sliding_window_view(strip, template.shape)[0].reshape(-1, template.size)
    correlations = (
        windows @ template.ravel() / (np.linalg.norm(windows, axis=1) * np.linalg.norm(template) + 1)
    )
    peak_index = int(correlations.argmax())
    is_match = correlations[peak_index] >= MIN_CORRELATION and 0 < peak_index < len(correlations) - 1
    return (peak_index - _ZERO_SHIFT_COLUMN) * _COLUMN_WIDTH_UNITS if is_match else nan
