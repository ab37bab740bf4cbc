"""The typed result of an examination, and its serialization.

Values are unrounded, and NaN if unknown. Field names and their order are the keys of report.json.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from hemiflow.engine.serialization import to_serializable
from hemiflow.face.examination.classification import Cutoffs, Verdict
from hemiflow.face.examination.excursions import MeasurementStatus
from hemiflow.face.examination.gaber import GaberResult, UnitOrigin
from hemiflow.face.examination.rest_symmetry import RestingMeasure
from hemiflow.face.examination.scales import ScaleEstimate
from hemiflow.face.examination.synkinesis import Synkinesis
from hemiflow.face.eye_aspect_ratio import BilateralDifference
from hemiflow.face.geometry import Array
from hemiflow.face.head_frame import ScaleSource

REPORT_DECIMALS = 3


@dataclass(frozen=True)
class DisplacementCurve:
    """Each side's displacement from rest during one step. Arrays have shape (n,), with NaN at invalid frames."""

    time_s: Array
    left: Array
    right: Array
    unit: Literal["mm", "%"]
    """Percent of the nominal displacement, if the input was animation units."""


@dataclass(frozen=True)
class MovementResult:
    """The peak excursion of one movement."""

    status: MeasurementStatus
    reason: str | None
    """Why the movement was not measured."""
    measure: str
    """A description of the measured quantity."""
    steps: Sequence[tuple[float, float]]
    """The start and end of each step, in seconds."""
    peak_s: float
    left_mm: float
    right_mm: float
    share_percent: float
    """The smaller excursion as a percentage of the larger."""
    weaker_side: str | None
    """`left`, `right`, `none` if the difference is normal, or None if it is unknown."""
    curve: DisplacementCurve | None


@dataclass(frozen=True)
class ClosureResult(MovementResult):
    """The peak excursion of an eye closure, with the gap that remains in each eye."""

    gap_left_mm: float
    gap_right_mm: float


@dataclass(frozen=True)
class RestResult:
    """The resting posture, which is the baseline of every excursion."""

    status: MeasurementStatus
    reason: str | None
    """Why rest was not measured."""
    steps: Sequence[tuple[float, float]]
    """The start and end of each step, in seconds."""
    time_s: float
    """The time of the frame nearest to the resting posture."""
    measures: Mapping[str, RestingMeasure]
    points_mm: Array | None
    """The median landmarks in the head frame, shape (68, 2)."""


@dataclass(frozen=True)
class DataQuality:
    """The amount, validity and scale of the examined frames."""

    frames: int
    valid_percent: float
    rate: float
    """Frames per second."""
    pixels_per_mm: float
    pupil_distance_mm: float
    scale_from: ScaleSource | None
    faults: Mapping[str, float]
    """The percentage of frames with each `Fault`, by lowercase name, in descending order."""


@dataclass(frozen=True)
class ExaminationResult:
    """The verdict of an examination and its supporting measurements. Mappings are keyed by movement or scale."""

    verdict: Verdict
    cutoffs: Cutoffs
    steps_from: Literal["given", "found"]
    movements: Mapping[str, MovementResult]
    rest: RestResult
    synkinesis: Sequence[Synkinesis]
    finding_from: UnitOrigin
    sides_disputed: bool
    """Whether the video and the source's animation units indicate opposite sides."""
    gaber: GaberResult
    feng: Mapping[str, BilateralDifference]
    scales: Mapping[str, ScaleEstimate]
    quality: DataQuality

    def to_dict(self) -> dict[str, Any]:
        """Return the findings of report.json: floats have `REPORT_DECIMALS` decimals, and NaN becomes None."""
        verdict = self.verdict
        document: dict[str, Any] = to_serializable(
            {
                "affected_side": verdict.affected_side,
                "category": verdict.category,
                "finding": verdict.finding,
                "reasons": verdict.displayed_reasons,
                "share_percent": verdict.share_percent,
                "urgent": verdict.urgent,
                **{
                    field.name: getattr(self, field.name) for field in fields(self) if field.name != "verdict"
                },
            },
            REPORT_DECIMALS,
        )
        return document
