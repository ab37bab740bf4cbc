"""Rotated square regions of interest (ROIs), from which model inputs are cropped, and 2D affine transforms."""

from dataclasses import dataclass
from math import atan2, cos, sin

import numpy as np
from numpy.typing import NDArray

from hemiflow.media.frame import Matrix

Points = NDArray[np.float64]

_FACE_ROI_SCALE_FACTOR = 1.5  # The side of a face ROI relative to the longer side of the bounding box.


@dataclass(frozen=True, slots=True)
class SquareRoi:
    """A square with center (`x`, `y`), in image coordinates, rotated about that center."""

    x: float
    y: float
    side_px: float
    angle_rad: float = 0.0
    """Clockwise in the image."""

    @classmethod
    def from_mesh(cls, mesh: Points) -> "SquareRoi":
        """Return a mesh model's input ROI: the enlarged bounding square of `mesh`, aligned with the outer canthi.

        `mesh` has shape (478, 2) or (478, 3), and the ROI is in the same coordinates.
        """
        dx, dy = mesh[263, :2] - mesh[33, :2]
        angle_rad = atan2(dy, dx)
        rotation = make_rotation_matrix(angle_rad)
        aligned_points = rotation.T @ mesh[:, :2].T
        box_min, box_max = aligned_points.min(axis=1), aligned_points.max(axis=1)
        x, y = rotation @ (box_min + box_max) / 2
        return cls(x, y, _FACE_ROI_SCALE_FACTOR * float((box_max - box_min).max()), angle_rad)

    @classmethod
    def from_detection(cls, box: Points, keypoints: Points) -> "SquareRoi":
        """Return a mesh model's input ROI from the `box` and `keypoints` of a face `Detection`."""
        dx, dy = keypoints[1] - keypoints[0]
        return cls(box[0], box[1], _FACE_ROI_SCALE_FACTOR * float(box[2:].max()), atan2(dy, dx))

    def compute_crop_transform(self, size_px: int) -> Matrix:
        """Return the 3 x 3 transform from a crop of this ROI, `size_px` on each side, to image coordinates."""
        scaled_cos = cos(self.angle_rad) * self.side_px / size_px
        scaled_sin = sin(self.angle_rad) * self.side_px / size_px
        crop_center = (size_px - 1) / 2
        return np.array(
            [
                [scaled_cos, -scaled_sin, self.x - (scaled_cos - scaled_sin) * crop_center],
                [scaled_sin, scaled_cos, self.y - (scaled_sin + scaled_cos) * crop_center],
                [0, 0, 1],
            ]
        )

    def compute_relative_distance(self, other: "SquareRoi") -> float:
        """Return the distance to the center of `other`, divided by this ROI's side."""
        return float(np.hypot(self.x - other.x, self.y - other.y)) / self.side_px


def make_rotation_matrix(angle_rad: float) -> Matrix:
    """Return the 2 x 2 matrix that rotates column vectors by `angle_rad`, clockwise if y points down."""
    return np.array([[cos(angle_rad), -sin(angle_rad)], [sin(angle_rad), cos(angle_rad)]])


def apply_affine_transform(points: Points, matrix: Matrix) -> Points:
    """Return `points`, shape (..., 2), transformed by the 3 x 3 affine `matrix`."""
    return points @ matrix[:2, :2].T + matrix[:2, 2]
