"""Detects synkinesis: involuntary movement of one region of the weak side while another region moves."""

from collections.abc import Mapping
from dataclasses import dataclass

from hemiflow.face.anatomy import SIDES
from hemiflow.face.examination.excursions import Excursion, SustainedPosture
from hemiflow.face.examination.movement_specs import EYE_REGION, SMILE_REGION

SYNKINESIS_REGIONS = {
    "brow_raise": "mouth",
    "eye_closure": "mouth",
    "tight_eye_closure": "mouth",
    "smile": "eye",
    "snarl": "eye",
    "whistle": "eye",
}
GRADE_THRESHOLDS_MM = {"eye": (1.5, 3.0, 4.5), "mouth": (2.0, 4.0, 6.0)}
"""The weak side's minimum excess displacement for slight, obvious and disfiguring synkinesis."""


@dataclass(frozen=True)
class Synkinesis:
    """The displacement of `region` in the movement `during`. `side` is None at grade 0. Fields are report keys."""

    during: str
    region: str
    left_mm: float
    right_mm: float
    side: str | None
    grade: int
    """From 0 to 3."""


def find_synkinesis(
    rest: SustainedPosture, excursions: Mapping[str, Excursion], affected_side: str
) -> list[Synkinesis]:
    """Grade the involuntary displacement from `rest` in each measured movement of `excursions`.

    Only `affected_side` is graded: an excess on the healthy side results from the weakness itself.
    """
    results = []
    for movement, region in SYNKINESIS_REGIONS.items():
        if excursions[movement].is_measured:
            facial_region = EYE_REGION if region == "eye" else SMILE_REGION
            left_mm, right_mm = facial_region.compute_displacement(
                excursions[movement].posture, rest.posture
            ).tolist()
            excess_mm = dict(zip(SIDES, (left_mm - right_mm, right_mm - left_mm), strict=True)).get(
                affected_side, 0
            )
            grade = sum(excess_mm >= threshold_mm for threshold_mm in GRADE_THRESHOLDS_MM[region])
            results.append(
                Synkinesis(movement, region, left_mm, right_mm, affected_side if grade else None, grade)
            )
    return results
