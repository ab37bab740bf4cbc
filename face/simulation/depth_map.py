"""Simulates head rotation and skin deformation as a 2.5D warp of the frontal image."""

from math import cos, radians, sin

import cv2
import numpy as np

from hemiflow.face.simulation.anatomy import (
    compute_deformation_fields,
    compute_jaw_knots,
    get_deformation_weights,
)
from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.canvas import Canvas, FloatField, evaluate_gaussian, evaluate_smoothstep
from hemiflow.face.simulation.expression import Expression, Pose
from hemiflow.face.simulation.static_layer import CANVAS_BOTTOM_MM, CANVAS_HALF_WIDTH_MM, CANVAS_TOP_MM

GRID_SPACING_MM = 3.0
PITCH_AXIS_Y_MM = -30.0
NECK_DEPTH_MM = 20.0
MIN_HORIZONTAL_SCALE = 0.3
INVERSE_WARP_TOLERANCE_MM = 0.03
"""The residual at which `unwarp_points` stops iterating."""
MAX_ITERATIONS = 40


class DepthMap:
    """The depth of the face with `appearance`, in mm in front of the rotation axes at the ears, on a regular grid."""

    def __init__(self, appearance: Appearance) -> None:
        self._grid = grid = Canvas.make_blank(
            CANVAS_HALF_WIDTH_MM, CANVAS_BOTTOM_MM, CANVAS_TOP_MM, GRID_SPACING_MM
        )
        x, y = np.broadcast_arrays(grid.x, grid.y)
        # The rotation fades out along the neck, so the shoulders do not move.
        head_weight = evaluate_smoothstep(y, appearance.chin_y - 50, appearance.chin_y - 4)
        self._points = (
            np.dstack([x, y - PITCH_AXIS_Y_MM, _compute_depth(grid, appearance)]) * head_weight[..., None]
        )
        sides = [compute_deformation_fields(appearance, sign * x, y) * (sign, 1) for sign in (1, -1)]
        self._deformation_fields = np.concatenate(sides).astype(np.float32)

    def compute_displacement_field(self, expression: Expression, pose: Pose) -> FloatField:
        """Return the projected displacement for `expression` and `pose`, with shape (rows, columns, 2), in mm."""
        yaw, pitch = radians(pose.yaw), radians(pose.pitch)
        projection = np.array(
            [[cos(yaw), -sin(yaw) * sin(pitch), sin(yaw) * cos(pitch)], [0, cos(pitch), sin(pitch)]]
        )
        displacements = np.asarray(cv2.transform(self._points, projection - np.eye(2, 3)), np.float32)
        weights = (*get_deformation_weights(expression.left), *get_deformation_weights(expression.right))
        if any(weights):
            deformation = sum(
                weight * field
                for weight, field in zip(weights, self._deformation_fields, strict=True)
                if weight
            )
            displacements += cv2.transform(np.asarray(deformation), projection[:, :2])
        return self._prevent_folding(displacements, 1 if yaw > 0 else -1)

    def _prevent_folding(self, displacements: FloatField, direction: int) -> FloatField:
        """Keep the warp monotonic by compressing the far side of the head, because a warp cannot model occlusion."""
        max_compression = (1 - MIN_HORIZONTAL_SCALE) * self._grid.x
        positions = direction * (displacements[..., 0] + max_compression)
        displacements[..., 0] = (
            direction * np.maximum.accumulate(positions[:, ::direction], axis=1)[:, ::direction]
            - max_compression
        )
        return displacements

    def warp_points(self, points: FloatField, displacements: FloatField) -> FloatField:
        """Return frontal `points`, of shape (rows, columns, 2) in mm, moved by `displacements`."""
        to_grid = np.array([[1, 0, -self._grid.x[0, 0]], [0, -1, self._grid.y[0, 0]]]) / GRID_SPACING_MM
        grid_coordinates = cv2.transform(points, to_grid)
        sampled = cv2.remap(
            displacements, grid_coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        return points + np.asarray(sampled, np.float32)

    def unwarp_points(self, warped_points: FloatField, displacements: FloatField) -> FloatField:
        """Invert `warp_points` for `warped_points` by fixed-point iteration."""
        points = warped_points.copy()
        for _ in range(MAX_ITERATIONS):
            residual = warped_points - self.warp_points(points, displacements)
            # Damped, because a full step oscillates where a turn stretches the near cheek.
            points += 0.65 * residual
            if cv2.norm(residual, cv2.NORM_INF) < INVERSE_WARP_TOLERANCE_MM:
                break
        return points


def _compute_depth(grid: Canvas, appearance: Appearance) -> FloatField:
    x, y, abs_x = grid.x, grid.y, np.abs(grid.x)
    jaw = compute_jaw_knots(appearance)[::-1]
    width = np.interp(y, jaw[:, 1], jaw[:, 0]).clip(0.78 * appearance.face_x)
    normalized_radius = np.hypot(abs_x / width, (y - 20).clip(0) / 76)
    lateral_falloff = np.interp(
        normalized_radius, (0, 0.2, 0.45, 0.66, 0.83, 1, 1.3), (1, 0.98, 0.92, 0.8, 0.6, 0.28, -0.1)
    )
    profile = np.interp(y, (appearance.chin_y, appearance.mouth_y, 0, 20), (68, 80, 76, 79))
    above_jaw = evaluate_smoothstep(y - appearance.chin_y - (0.01 * x * x).clip(0, 30), -26, 0)
    nose = np.interp(
        y, (appearance.nose_y - 4, appearance.nose_y + 9, 4, 18), (0, 23, 5, 0)
    ) * evaluate_gaussian(x, 0, 13)
    sockets = 6 * evaluate_gaussian(abs_x, appearance.pupil_x - 9, 15) * evaluate_gaussian(y, 0, 12)
    depth = (NECK_DEPTH_MM + (profile - NECK_DEPTH_MM) * above_jaw) * lateral_falloff + nose - sockets
    return grid.blur_field(depth.astype(np.float32), GRID_SPACING_MM)
