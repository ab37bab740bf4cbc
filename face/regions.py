"""Displacement measures and symmetry thresholds of the brows, eyes and mouth. Pairs are ordered left, right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemiflow.face.geometry import Array

POSTURE_INPUT_CHANNELS = (
    *(
        f"{measure}_{side}_mm"
        for measure in ("brow_height", "eye_gap", "mouth_corner_x", "mouth_corner_y")
        for side in ("left", "right")
    ),
    "mouth_open_mm",
    "head_yaw_deg",
    "head_pitch_deg",
)
"""The channels of a posture vector, in order."""
BROW_HEIGHT_SLICE = slice(0, 2)
EYE_GAP_SLICE = slice(2, 4)
CORNER_X_SLICE = slice(4, 6)
CORNER_Y_SLICE = slice(6, 8)
MOUTH_OPENING_INDEX = 8
HEAD_POSE_SLICE = slice(9, 11)

MIN_NORMAL_PERCENT = 80
"""The weaker side's minimum excursion, as a percentage of the stronger side's, that is normal."""
MIN_NORMAL_RATIO = MIN_NORMAL_PERCENT / 100
MIN_CONCLUSIVE_RATIO = 0.7
"""Below this ratio, a small absolute difference indicates too small a movement and not symmetry."""
MIN_OPEN_EYE_GAP_MM = 3.0
MAX_CLOSED_LIP_GAP_MM = 3.0
LID_LAG_THRESHOLD_MM = 1.5
"""The gaps of healthy eyes differ by less than this, even in a partial blink."""


def has_narrow_eye(postures: Array) -> NDArray[np.bool_]:
    """Return whether either eye is nearly closed, for one posture or for each column of `postures`."""
    return np.asarray(postures[EYE_GAP_SLICE].min(axis=0) < MIN_OPEN_EYE_GAP_MM)


def has_parted_lips(postures: Array) -> NDArray[np.bool_]:
    """Return whether the mouth is open, for one posture or for each column of `postures`."""
    return np.asarray(postures[MOUTH_OPENING_INDEX] > MAX_CLOSED_LIP_GAP_MM)


@dataclass(frozen=True, slots=True)
class SideComparison:
    """The two sides' displacements from rest in one movement, and the verdict on their symmetry."""

    left_mm: float
    right_mm: float
    ratio: float
    """The weaker side's normalized displacement divided by the stronger side's."""
    weaker_side: int
    """+1 left, -1 right, 0 neither."""


class FacialRegion:
    """Base class for one region's movement. `posture` and `rest` are vectors of `POSTURE_INPUT_CHANNELS`."""

    name: str
    nominal_mm: float
    """The displacement of a healthy voluntary movement."""
    min_asymmetric_mm: float
    """The stronger side's minimum displacement for a verdict of asymmetry."""
    min_symmetric_mm: float
    """The stronger side's minimum displacement for a verdict of symmetry."""
    max_normal_difference_mm: float
    """The maximum difference between the sides' displacements that is normal at any ratio."""

    def compute_mean_position(self, posture: Array) -> float:
        """Return a scalar, in mm, of `posture` that increases with the movement."""
        raise NotImplementedError

    def compute_displacement(self, posture: Array, rest: Array) -> Array:
        """Return each side's displacement in mm from `rest` to `posture`, shape (2,), or 0 if against the movement."""
        raise NotImplementedError

    def compute_normalized_displacement(self, posture: Array, rest: Array) -> Array:
        """Return the displacements from `rest` to `posture` that are compared: 0 for a different kind of movement."""
        return self.compute_displacement(posture, rest)

    def compute_activation(self, posture: Array, rest: Array) -> Array:
        """Return each side's activity in `posture` relative to `rest`, in any movement: about 1 if voluntary."""
        return self.compute_normalized_displacement(posture, rest) / self.nominal_mm

    def is_unlikely_rest(self, posture: Array) -> bool:
        """Return whether `posture` is an improbable resting posture for this region."""
        return bool(has_narrow_eye(posture))

    def is_full_movement(self, posture: Array, rest: Array) -> bool:
        """Return whether either side is displaced by at least `min_symmetric_mm` from `rest` to `posture`."""
        return bool(self.compute_normalized_displacement(posture, rest).max() >= self.min_symmetric_mm)

    def compare_sides(self, posture: Array, rest: Array) -> SideComparison | None:
        """Compare the sides' displacements from `rest` to `posture`. Return None if too small for a verdict."""
        left, right = self.compute_normalized_displacement(posture, rest).tolist()
        weaker_mm, stronger_mm = sorted((left, right))
        if stronger_mm < self.min_asymmetric_mm:
            return None
        ratio = weaker_mm / stronger_mm
        if ratio < MIN_NORMAL_RATIO and stronger_mm - weaker_mm > self.max_normal_difference_mm:
            weaker_side = 1 if left < right else -1
        elif ratio >= MIN_CONCLUSIVE_RATIO and stronger_mm >= self.min_symmetric_mm:
            weaker_side = 0
        else:
            return None
        left_mm, right_mm = self.compute_displacement(posture, rest).tolist()
        return SideComparison(left_mm, right_mm, ratio, weaker_side)


class BrowRegion(FacialRegion):
    """Brow raise, measured as the increase in brow height."""

    name = "brow"
    nominal_mm = 7.0
    min_asymmetric_mm = 3.0
    min_symmetric_mm = 4.0
    max_normal_difference_mm = 2.5

    def compute_mean_position(self, posture: Array) -> float:
        """Return the mean brow height of `posture`, in mm."""
        return _average_sides(posture[BROW_HEIGHT_SLICE])

    def compute_displacement(self, posture: Array, rest: Array) -> Array:
        """Return each brow's rise from `rest` to `posture`, in mm."""
        return np.maximum(posture[BROW_HEIGHT_SLICE] - rest[BROW_HEIGHT_SLICE], 0)


class EyeRegion(FacialRegion):
    """Eye closure. The thresholds are high, because smiles, frowns and a lowered gaze also narrow the eyes."""

    name = "eye"
    nominal_mm = 9.0
    min_asymmetric_mm = 7.0
    min_symmetric_mm = 7.0
    max_normal_difference_mm = 1.8

    def compute_mean_position(self, posture: Array) -> float:
        """Return the negated mean eye gap of `posture`, in mm."""
        return -_average_sides(posture[EYE_GAP_SLICE])

    def compute_displacement(self, posture: Array, rest: Array) -> Array:
        """Return the decrease in each eye's gap from `rest` to `posture`, in mm."""
        return np.maximum(rest[EYE_GAP_SLICE] - posture[EYE_GAP_SLICE], 0)

    def compute_normalized_displacement(self, posture: Array, rest: Array) -> Array:
        """Return each eye's closure in `posture` as a fraction of its gap in `rest`, times `nominal_mm`."""
        # Scaled to the nominal gap, because a weak eye is often wider and so needs a larger displacement to close.
        return (
            self.nominal_mm
            * self.compute_displacement(posture, rest)
            / np.maximum(rest[EYE_GAP_SLICE], MIN_OPEN_EYE_GAP_MM)
        )

    def compare_sides(self, posture: Array, rest: Array) -> SideComparison | None:
        """Compare the closures. The eyes must be open in `rest`, and asymmetry needs unequal gaps in `posture`."""
        # An eye that is closed in `rest` has no displacement, and would be misclassified as the weak one.
        comparison = (
            super().compare_sides(posture, rest) if rest[EYE_GAP_SLICE].min() >= MIN_OPEN_EYE_GAP_MM else None
        )
        if comparison is None or comparison.weaker_side == 0:
            return comparison
        # Noise dominates the ratio of narrow eyes, so the absolute gaps must differ too.
        weaker_gap_mm, stronger_gap_mm = posture[EYE_GAP_SLICE][:: comparison.weaker_side]
        return comparison if weaker_gap_mm - stronger_gap_mm >= LID_LAG_THRESHOLD_MM else None


class SmileRegion(FacialRegion):
    """Smile, measured as the lateral and upward displacement of the mouth corners."""

    name = "smile"
    nominal_mm = 10.0
    min_asymmetric_mm = 5.0
    min_symmetric_mm = 6.5
    max_normal_difference_mm = 3.0
    min_widening_mm = 2.0
    min_slope = 0.4  # A corner's upward displacement divided by its lateral displacement.

    def compute_mean_position(self, posture: Array) -> float:
        """Return the mouth corners' mean position in `posture` along the lateral-upward diagonal, in mm."""
        return (_average_sides(posture[CORNER_X_SLICE]) + _average_sides(posture[CORNER_Y_SLICE])) / 2**0.5

    def compute_displacement(self, posture: Array, rest: Array) -> Array:
        """Return the norm of each corner's lateral and upward displacement from `rest` to `posture`, in mm."""
        change_mm = np.maximum(posture - rest, 0)
        return np.hypot(change_mm[CORNER_X_SLICE], change_mm[CORNER_Y_SLICE])

    def compute_normalized_displacement(self, posture: Array, rest: Array) -> Array:
        """Return the corners' displacements from `rest` to `posture` if they form a smile, or else zeros."""
        change_mm, displacements_mm = posture - rest, self.compute_displacement(posture, rest)
        stronger_index = displacements_mm.argmax()
        # Rejects a lateral shift of the mouth (no widening), the release of a pucker (no lift), and jaw closure,
        # which displaces a paralyzed corner as much as a healthy one.
        is_smile = (
            change_mm[CORNER_X_SLICE].sum() >= 0
            and change_mm[CORNER_X_SLICE][stronger_index] >= self.min_widening_mm
            and change_mm[CORNER_Y_SLICE][stronger_index]
            >= self.min_slope * change_mm[CORNER_X_SLICE][stronger_index]
            and change_mm[MOUTH_OPENING_INDEX] > -MAX_CLOSED_LIP_GAP_MM
        )
        return displacements_mm if is_smile else np.zeros(2)

    def compute_activation(self, posture: Array, rest: Array) -> Array:
        """Return each corner's distance from `rest` to `posture` in any direction, divided by `nominal_mm`."""
        change_mm = posture - rest
        return np.hypot(change_mm[CORNER_X_SLICE], change_mm[CORNER_Y_SLICE]) / self.nominal_mm

    def is_unlikely_rest(self, posture: Array) -> bool:
        """Return whether the mouth is open in `posture`."""
        return bool(has_parted_lips(posture))


def _average_sides(side_values: Array) -> float:
    return float(side_values.item(0) + side_values.item(1)) / 2


REGIONS = (BrowRegion(), EyeRegion(), SmileRegion())
