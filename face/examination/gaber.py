"""The three modules of Gaber et al. (2022): symmetry indices, ability and grades.

"Comprehensive assessment of facial paralysis based on facial animation units", PLoS ONE.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isnan, nan
from statistics import fmean
from typing import Literal

import numpy as np

from hemiflow.face.examination.animation_units import (
    ANIMATION_UNIT_NAMES,
    BROW_LOWERER_SLICE,
    CHEEK_PUFF_SLICE,
    CORNER_DEPRESSOR_SLICE,
    CORNER_PULLER_SLICE,
    EYE_CLOSED_SLICE,
    LIP_STRETCHER_SLICE,
    PUCKER_INDEX,
)
from hemiflow.face.examination.movement_classifier import CLASSIFIER_UNIT_INDICES, MovementClassifier
from hemiflow.face.geometry import Array

GRADING_UNITS = {
    "brow_raise": (BROW_LOWERER_SLICE, -1),
    "eye_closure": (EYE_CLOSED_SLICE, 1),
    "smile": (CORNER_PULLER_SLICE, 1),
    "cheek_puff": (CHEEK_PUFF_SLICE, 1),
    "whistle": (CHEEK_PUFF_SLICE, -1),
}
"""The left and right units that grade each movement, and the sign of their change."""
AMBIGUITY_MARGIN = 0.07
"""Two classes whose probabilities differ by less than this are ambiguous."""

UnitOrigin = Literal["video", "sensor", "table"]
Ability = Literal["yes", "maybe", "no"]


@dataclass(frozen=True)
class SymmetryIndices:
    """The symmetry of each region and mouth unit, from 0 to 100. Fields are report keys."""

    brows: float
    eyes: float
    mouth: float
    total: float
    puller: float
    stretcher: float
    depressor: float
    cheeks: float


@dataclass(frozen=True)
class Grades:
    """Each side's grade for one movement, from 0 to 10. Fields are report keys."""

    left: float
    right: float


@dataclass(frozen=True)
class GaberResult:
    """The output of the three modules, with mappings keyed by movement. Fields are report keys."""

    units_from: UnitOrigin
    symmetry: Mapping[str, SymmetryIndices]
    ability: Mapping[str, Ability | None]
    grades: Mapping[str, Grades]
    probabilities: Mapping[str, Mapping[str, float]]
    """For each requested movement, the classifier's probability of each class."""
    units: Mapping[str, Array]
    """The median animation units, shape (17,), with NaN for missing ones."""

    def mask_sides(self) -> "GaberResult":
        """Return a copy with NaN for every value that identifies a side."""
        return replace(
            self,
            grades=dict.fromkeys(self.grades, Grades(nan, nan)),
            units={name: np.full(len(ANIMATION_UNIT_NAMES), nan) for name in self.units},
        )


def compute_symmetry_indices(units: Array) -> SymmetryIndices:
    """Apply equations 1 to 8 to `units`, shape (17,). Missing cheeks are omitted from the mouth's mean."""

    def compute_symmetry_index(side_slice: slice) -> float:
        left, right = units[side_slice]
        return float(np.maximum(100 * (1 - abs(left - right)), 0))

    brows, eyes, puller, stretcher, depressor, cheeks = map(
        compute_symmetry_index,
        (
            BROW_LOWERER_SLICE,
            EYE_CLOSED_SLICE,
            CORNER_PULLER_SLICE,
            LIP_STRETCHER_SLICE,
            CORNER_DEPRESSOR_SLICE,
            CHEEK_PUFF_SLICE,
        ),
    )
    mouth = fmean([puller, stretcher, depressor, *([] if isnan(cheeks) else [cheeks])])
    return SymmetryIndices(
        brows, eyes, mouth, fmean([brows, eyes, mouth]), puller, stretcher, depressor, cheeks
    )


def compute_grades(movement: str, differences: Array) -> Grades:
    """Apply equations 9 to 19 to the units' `differences` from rest, shape (17,): one point for each 0.1.

    A side's whistle is the mean of the pucker and its cheek.
    """
    side_slice, sign = GRADING_UNITS[movement]
    scores = np.clip(10 * sign * differences[side_slice], 0, 10)
    if movement == "whistle":
        pucker = np.clip(10 * differences[PUCKER_INDEX], 0, 10)
        scores = np.where(np.isnan(scores), pucker, (pucker + scores) / 2)
    return Grades(*scores.tolist())


def classify_ability(movement: str, probabilities: Mapping[str, float]) -> Ability | None:
    """Return whether `movement` was performed, given the classifier's `probabilities` by class.

    The result is `maybe` if it is one of two ambiguous top classes, and None if it is not a class.
    """
    if movement not in probabilities:
        return None
    top_class, second_class = sorted(probabilities, key=lambda name: -probabilities[name])[:2]
    if (
        movement in (top_class, second_class)
        and probabilities[top_class] - probabilities[second_class] < AMBIGUITY_MARGIN
    ):
        return "maybe"
    return "yes" if movement == top_class else "no"


def run_gaber_modules(
    sustained_units: Mapping[str, Array], classifier: MovementClassifier, units_from: UnitOrigin
) -> GaberResult:
    """Compute the symmetry indices, abilities and grades.

    Args:
        sustained_units: The units, shape (17,), at rest and in each observed movement, by name.
        classifier: The classifier of the ability module.
        units_from: The origin of the units, which is copied to the result.
    """
    units = {
        name: sustained_units.get(name, np.full(len(ANIMATION_UNIT_NAMES), nan))
        for name in ("rest", *GRADING_UNITS)
    }
    differences = {name: units[name] - units["rest"] for name in GRADING_UNITS}
    probabilities = {
        name: {} if np.isnan(changes).all() else classifier(changes[CLASSIFIER_UNIT_INDICES])
        for name, changes in differences.items()
    }
    return GaberResult(
        units_from=units_from,
        symmetry={name: compute_symmetry_indices(values) for name, values in units.items()},
        ability={name: classify_ability(name, probabilities[name]) for name in GRADING_UNITS},
        grades={name: compute_grades(name, differences[name]) for name in GRADING_UNITS},
        probabilities=probabilities,
        units=units,
    )
