"""The landmark signals of Gogu and Sathe (2024). Lengths are normalized by the interocular distance."""

import numpy as np

from hemiflow.face.geometry import Array

# Indices 68 and 69 are the eye centers. The paper defines the 18 lateral distances only in a figure, so they
# are a reconstruction. d1 to d7, d9 and d10 are on the subject's right.
_LANDMARK_PAIRS = np.array(
    [
        *((17, 68), (19, 68), (21, 39), (39, 30), (68, 48), (30, 48), (48, 51)),
        *((48, 54), (50, 58), (48, 8), (30, 51), (51, 57)),
        *((26, 69), (24, 69), (22, 42), (42, 30), (69, 54), (30, 54), (54, 51), (52, 56), (54, 8)),
    ]
)
_MOTION_INDICES = [19, 24, 30, 38, 44, 48, 54]
_CONTOUR_INDICES = {"eye_left": range(42, 48), "eye_right": range(36, 42), "mouth": range(48, 60)}

CHANNELS = (
    *(f"d{index + 1}" for index in range(len(_LANDMARK_PAIRS))),
    *(
        f"{quantity}_{point}"
        for quantity in ("displacement", "velocity", "acceleration")
        for point in _MOTION_INDICES
    ),
    *(f"area_{name}" for name in _CONTOUR_INDICES),
)


class LandmarkSignalExtractor:
    """Computes landmark distances, motion and areas from faces sampled at `rate` frames per second."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self.reset_motion()

    def reset_motion(self) -> None:
        """Discard the previous frame after a gap, so that no motion is computed across it."""
        self._previous_positions = self._previous_velocity = np.full(len(_MOTION_INDICES), np.nan)

    def process_landmarks(self, points: Array) -> Array:
        """Return the values of `CHANNELS` for the next frame's 68 `points`, with x and y in the first two columns.

        After a reset, displacement and velocity are NaN for one frame, and acceleration for two.
        """
        positions = points[:, 0] + 1j * points[:, 1]
        positions = np.r_[positions, (positions[36] + positions[39]) / 2, (positions[42] + positions[45]) / 2]
        interocular_distance = abs(positions[69] - positions[68])
        displacement = np.abs(positions[_MOTION_INDICES] - self._previous_positions) / interocular_distance
        velocity = displacement * self._rate
        acceleration = (velocity - self._previous_velocity) * self._rate
        self._previous_positions, self._previous_velocity = positions[_MOTION_INDICES], velocity
        polygons = (positions[indices] - positions[68] for indices in _CONTOUR_INDICES.values())
        areas = [
            abs(np.vdot(polygon, np.roll(polygon, -1)).imag) / 2 / interocular_distance**2
            for polygon in polygons
        ]
        distances = (
            np.abs(positions[_LANDMARK_PAIRS[:, 0]] - positions[_LANDMARK_PAIRS[:, 1]]) / interocular_distance
        )
        return np.concatenate([distances, displacement, velocity, acceleration, areas])
