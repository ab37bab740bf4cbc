"""Estimates and removes the false asymmetry that yaw causes through errors in the mesh's depths.

A single image does not determine the depth of the mouth and the brows, and a depth error shifts them in proportion to
tan(yaw). The error is estimated online by ridge regression of changes in the left-right differences on changes in
tan(yaw). A unilateral movement is not mistaken for parallax, because it changes the sum of the two sides as much as
their difference. Points are in the head frame, in millimeters.
"""

from collections import deque
from math import copysign, exp, hypot, radians, tan

import numpy as np

from hemiflow.face.anatomy import LIPS, MESH_POINT_COUNT, RIGHT, parse_indices, stack_side_indices
from hemiflow.face.geometry import Array

_LAG_S = 0.3
"""The interval over which changes are computed. It is short, so that slow changes of expression have little effect."""
_MOVEMENT_SCALE_MM = 1.5
"""A change in the sum of the sides by this much reduces a sample's weight to 1/e."""
_RIDGE_PENALTY = 3e-4
"""The prior's weight, in seconds times squared change of tan(yaw). It equals about one head turn of 4 degrees."""
_MAX_DEPTH_ERROR_MM = 25.0

_FEATURE_INDICES = stack_side_indices(parse_indices("61 105 52 33 133"))
_BROW_INDICES = stack_side_indices(np.r_[RIGHT.brow_top, RIGHT.brow_bottom])


class ParallaxCorrector:
    """Corrects three left-right differences of one subject: mouth corner x, mouth corner y and brow height."""

    def __init__(self, rest_mm: Array, rest_yaw_deg: float) -> None:
        """Correct relative to the resting mesh `rest_mm`, shape (478, 3), which was observed at `rest_yaw_deg`."""
        self._rest_tan_yaw = tan(radians(rest_yaw_deg))
        self._history: deque[tuple[float, float, list[float], list[float]]] = deque()
        # Each difference's regression coefficient is its numerator divided by its denominator.
        self._numerators, self._denominators = [0.0] * 3, [_RIDGE_PENALTY] * 3
        # The displacement of each point per millimeter of each difference.
        basis = np.zeros((3, MESH_POINT_COUNT, 3))
        basis[0, LIPS, 0] = 0.5
        basis[1, LIPS, 1] = np.nan_to_num(rest_mm[LIPS, 0] / (rest_mm[291, 0] - rest_mm[61, 0]))
        basis[2, _BROW_INDICES, 1] = [[0.5], [-0.5]]
        self._displacement_basis = basis.reshape(3, -1)

    def correct_points(self, time: float, points_mm: Array, yaw_deg: float) -> Array:
        """Update the regression, and return `points_mm`, shape (478, 3), without the parallax at `yaw_deg`.

        `time` is in seconds, and must not decrease between calls.
        """
        tan_yaw = tan(radians(yaw_deg)) - self._rest_tan_yaw
        self._update_regression(time, tan_yaw, *_compute_differences_and_sums(points_mm))
        parallax_mm = [
            tan_yaw * min(max(numerator / denominator, -_MAX_DEPTH_ERROR_MM), _MAX_DEPTH_ERROR_MM)
            for numerator, denominator in zip(self._numerators, self._denominators, strict=True)
        ]
        return points_mm - (parallax_mm @ self._displacement_basis).reshape(-1, 3)

    def _update_regression(
        self, time: float, tan_yaw: float, differences: list[float], sums: list[float]
    ) -> None:
        history = self._history
        duration_s = min(time - history[-1][0], _LAG_S) if history else 0.0
        while len(history) > 1 and history[1][0] <= time - _LAG_S:
            history.popleft()
        if history and time - history[0][0] < 3 * _LAG_S:
            _, lagged_tan_yaw, lagged_differences, lagged_sums = history[0]
            tan_yaw_change = tan_yaw - lagged_tan_yaw
            sum_changes_mm = [
                abs(current - lagged) for current, lagged in zip(sums, lagged_sums, strict=True)
            ]
            corner_x_change_mm, corner_y_change_mm, brow_change_mm = sum_changes_mm
            mouth_change_mm = hypot(corner_x_change_mm, corner_y_change_mm)
            for index, movement_mm in enumerate((mouth_change_mm, mouth_change_mm, brow_change_mm)):
                weighted_change = (
                    duration_s * exp(-((movement_mm / _MOVEMENT_SCALE_MM) ** 2)) * tan_yaw_change
                )
                shift_mm = differences[index] - lagged_differences[index]
                # Soft thresholding removes the part of the shift that a unilateral movement could explain.
                unexplained_shift_mm = copysign(max(abs(shift_mm) - sum_changes_mm[index], 0), shift_mm)
                self._numerators[index] += weighted_change * unexplained_shift_mm
                self._denominators[index] += weighted_change * tan_yaw_change
        history.append((time, tan_yaw, differences, sums))


def _compute_differences_and_sums(points_mm: Array) -> tuple[list[float], list[float]]:
    """Return left minus right and left plus right of the mouth corner's lateral x, its y, and the brow height."""
    left_values, right_values = (
        (
            outward_sign * corner[0],
            corner[1],
            (brow_top[1] + brow_bottom[1] - outer_canthus[1] - inner_canthus[1]) / 2,
        )
        for outward_sign, (corner, brow_top, brow_bottom, outer_canthus, inner_canthus) in zip(
            (1, -1), points_mm[_FEATURE_INDICES].tolist(), strict=True
        )
    )
    differences = [left - right for left, right in zip(left_values, right_values, strict=True)]
    sums = [left + right for left, right in zip(left_values, right_values, strict=True)]
    return differences, sums
