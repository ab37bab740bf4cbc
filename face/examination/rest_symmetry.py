"""Left-right differences of the resting posture."""

from dataclasses import dataclass

from hemiflow.face.examination.posture import get_side_slice
from hemiflow.face.geometry import Array

MIN_NOTICEABLE_DIFFERENCE_MM = {
    "brow_height": 3.5,
    "eye_gap": 2.0,
    "mrd1": 2.0,
    "mrd2": 2.0,
    "mouth_corner_y": 3.0,
    "mouth_corner_x": None,
    "commissure_excursion": None,
    "upper_lip_y": None,
}
"""The published perception threshold of each measure, or None if there is none."""


@dataclass(frozen=True)
class RestingMeasure:
    """One measure of both sides at rest. Fields are report keys."""

    left_mm: float
    right_mm: float
    difference_mm: float
    """Left minus right."""
    noticeable: bool | None
    """None if the difference is unknown, or has no published threshold."""


def compute_difference_mm(posture: Array, measure: str) -> float:
    """Return the left minus the right value of `measure` in `posture`."""
    left_mm, right_mm = posture[get_side_slice(measure)]
    return float(left_mm - right_mm)


def is_noticeable(posture: Array, measure: str) -> bool | None:
    """Return whether the asymmetry of `measure` in `posture` reaches its threshold; None if either is unknown."""
    threshold_mm, difference_mm = (
        MIN_NOTICEABLE_DIFFERENCE_MM[measure],
        compute_difference_mm(posture, measure),
    )
    return (
        None if threshold_mm is None or difference_mm != difference_mm else abs(difference_mm) >= threshold_mm
    )


def compute_resting_measures(posture: Array) -> dict[str, RestingMeasure]:
    """Compare the sides of `posture` in each measure of `MIN_NOTICEABLE_DIFFERENCE_MM`."""
    measures = {}
    for name in MIN_NOTICEABLE_DIFFERENCE_MM:
        left_mm, right_mm = posture[get_side_slice(name)].tolist()
        measures[name] = RestingMeasure(left_mm, right_mm, left_mm - right_mm, is_noticeable(posture, name))
    return measures
