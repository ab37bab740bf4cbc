"""The measured quantity and the amplitude thresholds of each examination movement."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hemiflow.face.examination.posture import CHEEK_SLICE, UPPER_LIP_SLICE
from hemiflow.face.geometry import Array
from hemiflow.face.regions import CORNER_X_SLICE, BrowRegion, EyeRegion, FacialRegion, SmileRegion

BROW_REGION = BrowRegion()
EYE_REGION = EyeRegion()
SMILE_REGION = SmileRegion()
CLOSURE_MOVEMENTS = ("eye_closure", "tight_eye_closure")

DisplacementFunction = Callable[[Array, Array], Array]
"""Maps postures and the resting posture to displacements in mm, shape (2,) or (2, n): left, right."""


@dataclass(frozen=True)
class MovementSpec:
    """How one movement is measured. `name` and `measure_description` appear in the report."""

    name: str
    measure_description: str
    compute_displacement: DisplacementFunction
    compute_normalized_displacement: DisplacementFunction
    """The displacement that is compared between sides. For the eyelids it is scaled to an eye of nominal size."""
    nominal_mm: float
    min_asymmetric_mm: float
    """The stronger side's minimum displacement for a finding of asymmetry."""
    min_symmetric_mm: float
    """The stronger side's minimum displacement for a finding of symmetry."""
    max_normal_difference_mm: float

    def compute_asymmetry_sign(self, normalized_mm: Array) -> Array:
        """Return +1 where the left side moved significantly further, -1 where the right did, otherwise 0.

        `normalized_mm` has shape (2,) or (2, n): left, right.
        """
        difference_mm = normalized_mm[0] - normalized_mm[1]
        is_significant = (normalized_mm.max(axis=0) >= self.min_asymmetric_mm) & (
            np.abs(difference_mm) > self.max_normal_difference_mm
        )
        return np.asarray(np.sign(difference_mm) * is_significant)


def _make_region_spec(
    name: str,
    measure_description: str,
    region: FacialRegion,
    compute_normalized_displacement: DisplacementFunction,
    min_asymmetric_mm: float,
) -> MovementSpec:
    thresholds_mm = (
        region.nominal_mm,
        min_asymmetric_mm,
        region.min_symmetric_mm,
        region.max_normal_difference_mm,
    )
    return MovementSpec(
        name,
        measure_description,
        region.compute_displacement,
        compute_normalized_displacement,
        *thresholds_mm,
    )


def _make_displacement_function(side_slice: slice, sign: int) -> DisplacementFunction:
    return lambda posture, rest: np.maximum(sign * (posture[side_slice] - rest[side_slice]), 0)


_compute_lip_lift = _make_displacement_function(UPPER_LIP_SLICE, 1)
_compute_cheek_puff = _make_displacement_function(CHEEK_SLICE, 1)
_compute_pucker = _make_displacement_function(CORNER_X_SLICE, -1)
# Lower than the thresholds of live monitoring, which cannot cross-check a small movement against others.
_MIN_BROW_RAISE_MM = 2.5
_MIN_CLOSURE_MM = 3.0
_MIN_SMILE_MM = 4.0
_CLOSURE_DESCRIPTION = "narrowing of the eye"
_SMILE_DESCRIPTION = "travel of the mouth corner, out and up"

MOVEMENT_SPECS = {
    "brow_raise": _make_region_spec(
        "brow raise", "rise of the brow", BROW_REGION, BROW_REGION.compute_displacement, _MIN_BROW_RAISE_MM
    ),
    "eye_closure": _make_region_spec(
        "eye closure",
        _CLOSURE_DESCRIPTION,
        EYE_REGION,
        EYE_REGION.compute_normalized_displacement,
        _MIN_CLOSURE_MM,
    ),
    "tight_eye_closure": _make_region_spec(
        "tight eye closure",
        _CLOSURE_DESCRIPTION,
        EYE_REGION,
        EYE_REGION.compute_normalized_displacement,
        _MIN_CLOSURE_MM,
    ),
    "smile": _make_region_spec(
        "smile", _SMILE_DESCRIPTION, SMILE_REGION, SMILE_REGION.compute_displacement, _MIN_SMILE_MM
    ),
    "snarl": MovementSpec(
        "snarl", "rise of the upper lip", _compute_lip_lift, _compute_lip_lift, 4.5, 2.5, 3.0, 1.5
    ),
    "cheek_puff": MovementSpec(
        "cheek puff",
        "bulge of the cheek's outline",
        _compute_cheek_puff,
        _compute_cheek_puff,
        5.0,
        2.5,
        3.0,
        2.0,
    ),
    "whistle": MovementSpec(
        "whistle", "inward travel of the mouth corner", _compute_pucker, _compute_pucker, 6.5, 3.5, 4.5, 2.5
    ),
}
