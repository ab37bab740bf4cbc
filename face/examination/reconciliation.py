"""Reconciles the verdict from video with the verdict from a source's own animation units.

The Kinect SDK does not define whose left a unit's "Left" is, and video may be mirrored, so neither modality
resolves a side conflict.
"""

from dataclasses import dataclass, replace
from itertools import product

from hemiflow.face.anatomy import SIDES
from hemiflow.face.examination.classification import Verdict, make_undetermined_verdict
from hemiflow.face.examination.measurements import Measurements
from hemiflow.face.examination.movement_specs import CLOSURE_MOVEMENTS

_COMPARED_MOVEMENTS = ("brow_raise", "eye_closure", "tight_eye_closure", "smile")
_UNCONFIRMED_SIDE_REASON = (
    "No picture confirmed the side. It rests on the units' left being the subject's left."
)
_WINK_CHECK_HINT = "Check the sides with a wink, as docs/how-to/kinect.md describes, and examine again."


@dataclass(frozen=True)
class ModalityResult:
    """The measurements and the verdict of one modality: video or animation units."""

    measurements: Measurements
    verdict: Verdict

    @property
    def observed_movement_count(self) -> int:
        """How many of the three graded movements (brow raise, eye closure, smile) have valid frames."""
        excursions = self.measurements.excursions
        groups = (("brow_raise",), CLOSURE_MOVEMENTS, ("smile",))
        return sum(any(excursions[name].frame_mask is not None for name in group) for group in groups)

    def find_weak_sides(self, normal_percent: float) -> dict[str, str]:
        """Return the weak side at `normal_percent` by movement and under the key `verdict`, where there is one."""
        sides = {
            name: self.measurements.excursions[name].find_weaker_side(normal_percent)
            for name in _COMPARED_MOVEMENTS
        }
        sides["verdict"] = self.verdict.affected_side
        return {name: side for name, side in sides.items() if side is not None and side in SIDES}


def find_side_conflict(
    video: ModalityResult, units: ModalityResult, normal_percent: float
) -> tuple[str, str] | None:
    """Return the weak sides of `video` and `units` at `normal_percent` if they conflict, otherwise None.

    They conflict if they are opposite in the same movement, or if one is opposite to the other modality's verdict.
    """
    video_sides, unit_sides = video.find_weak_sides(normal_percent), units.find_weak_sides(normal_percent)
    for (video_key, video_side), (unit_key, unit_side) in product(video_sides.items(), unit_sides.items()):
        if video_side != unit_side and (video_key == unit_key or "verdict" in (video_key, unit_key)):
            return video_side, unit_side
    return None


def reconcile_modalities(
    video: ModalityResult, units: ModalityResult, side_conflict: tuple[str, str] | None
) -> ModalityResult:
    """Return `video`, or `units` if the video has too few movements.

    The verdict becomes undetermined if there is a `side_conflict` (see `find_side_conflict`), or if only the
    units indicate a weakness.
    """
    should_use_units = video.observed_movement_count < min(2, units.observed_movement_count)
    selected = units if should_use_units else video
    verdict, unit_side = selected.verdict, units.verdict.affected_side
    if side_conflict:
        cause = (
            f"the picture shows the {side_conflict[0]} side weaker, "
            f"but the sensor's units show the {side_conflict[1]}"
        )
        verdict = make_undetermined_verdict(cause, _WINK_CHECK_HINT)
    elif should_use_units:
        return mark_side_unconfirmed(units)
    elif verdict.affected_side == "none" and unit_side in (*SIDES, "both"):
        cause = "the face moved evenly in the picture, but the sensor's units show a weakness"
        verdict = make_undetermined_verdict(cause, "Repeat the examination in good light.")
    elif verdict.affected_side in SIDES and unit_side == "none":
        verdict = _insert_reason(
            verdict, "The sensor's units did not show the weakness that the picture did."
        )
    if verdict.affected_side == "undetermined":
        verdict = replace(verdict, urgent=video.verdict.urgent or units.verdict.urgent)
    return replace(selected, verdict=verdict)


def mark_side_unconfirmed(units: ModalityResult) -> ModalityResult:
    """Return `units` with an added reason that no video confirmed the side, if its verdict has one."""
    if units.verdict.affected_side not in SIDES:
        return units
    return replace(units, verdict=_insert_reason(units.verdict, _UNCONFIRMED_SIDE_REASON))


def _insert_reason(verdict: Verdict, reason: str) -> Verdict:
    return replace(verdict, reasons=[verdict.reasons[0], reason, *verdict.reasons[1:]])
