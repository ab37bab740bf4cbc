"""An examination's feature vector: 41 features of Gaber et al., 2 of Feng et al., and measurements in mm."""

from math import isfinite, nan

import numpy as np

from hemiflow.face.anatomy import SIDES
from hemiflow.face.examination.animation_units import PUCKER_INDEX
from hemiflow.face.examination.gaber import GRADING_UNITS, GaberResult
from hemiflow.face.examination.result import ClosureResult, ExaminationResult
from hemiflow.face.geometry import Array

FEATURE_DECIMALS = 3
"""Stored models were trained on measurements rounded to this precision, so it must not change."""

_SYMMETRY_INDICES = ("brows", "eyes", "puller", "stretcher", "depressor", "cheeks")
_COMPARED_MOVEMENTS = ("brow_raise", "eye_closure", "smile")
_RESTING_MEASURES = ("brow_height", "eye_gap", "mouth_corner_y")


def _list_gaber_features(movement: str) -> list[str]:
    changes = (*SIDES, "pucker") if movement == "whistle" else SIDES
    return [
        *(f"fau_{movement}_asi_{index}" for index in _SYMMETRY_INDICES),
        *(f"fau_{movement}_change_{change}" for change in changes),
    ]


def _list_excursion_features(movement: str) -> list[str]:
    return [*(f"travel_{movement}_{side}_mm" for side in SIDES), f"asymmetry_{movement}_share"]


FEATURES = (
    *(name for movement in GRADING_UNITS for name in _list_gaber_features(movement)),
    *("ear_frechet", "ear_largest_difference"),
    *(name for movement in _COMPARED_MOVEMENTS for name in _list_excursion_features(movement)),
    *(f"remaining_gap_{side}_mm" for side in SIDES),
    *(f"asymmetry_rest_{measure}_mm" for measure in _RESTING_MEASURES),
    "units_from_source",
)


def compute_examination_features(result: ExaminationResult) -> Array:
    """Return the values of `FEATURES` for `result`, shape (len(FEATURES),), with NaN for missing ones.

    A brow raise, eye closure or smile that was too small to compare is missing, since it would appear symmetric.
    Every measurement is missing if a sensor and the video indicate opposite sides.
    """
    features = {"units_from_source": 0.0} if result.sides_disputed else _compute_available_features(result)
    return np.array([features.get(name, nan) for name in FEATURES])


def _compute_available_features(result: ExaminationResult) -> dict[str, float]:
    measured = {
        name: movement for name, movement in result.movements.items() if movement.status == "measured"
    }
    features = {"units_from_source": float(result.gaber.units_from != "video")}
    for movement in GRADING_UNITS:
        if movement in measured or movement not in _COMPARED_MOVEMENTS:
            values = _compute_gaber_features(result.gaber, movement)
            features.update(zip(_list_gaber_features(movement), values, strict=True))
    for movement in measured.keys() & _COMPARED_MOVEMENTS:
        left, right = _round_feature(measured[movement].left_mm), _round_feature(measured[movement].right_mm)
        values = [left, right, (left - right) / (max(left, right) or nan)]
        features.update(zip(_list_excursion_features(movement), values, strict=True))
    if isinstance(closure := measured.get("eye_closure"), ClosureResult):
        difference = result.feng["eye_closure"]
        features |= {
            "ear_frechet": _round_feature(difference.frechet),
            "ear_largest_difference": _round_feature(difference.largest_difference),
            "remaining_gap_left_mm": _round_feature(closure.gap_left_mm),
            "remaining_gap_right_mm": _round_feature(closure.gap_right_mm),
        }
    for measure in _RESTING_MEASURES:
        features[f"asymmetry_rest_{measure}_mm"] = _round_feature(result.rest.measures[measure].difference_mm)
    return features


def _compute_gaber_features(gaber: GaberResult, movement: str) -> list[float]:
    indices = gaber.symmetry[movement]
    unit_pairs = zip(gaber.units[movement], gaber.units["rest"], strict=True)
    changes = [_round_feature(peak) - _round_feature(resting) for peak, resting in unit_pairs]
    graded_units, _ = GRADING_UNITS[movement]
    return [
        *(_round_feature(getattr(indices, index)) for index in _SYMMETRY_INDICES),
        *changes[graded_units],
        *([changes[PUCKER_INDEX]] if movement == "whistle" else []),
    ]


def _round_feature(value: float) -> float:
    # NumPy rounds some ties differently from Python, hence float(). Adding 0.0 turns -0.0 into 0.0.
    return round(float(value), FEATURE_DECIMALS) + 0.0 if isfinite(value) else nan
