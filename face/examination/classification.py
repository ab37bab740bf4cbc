"""Rule-based classification of the affected side and the category, with the reasons for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import nan
from statistics import fmean

from hemiflow.engine.errors import SettingError
from hemiflow.face.anatomy import SIDES
from hemiflow.face.examination.excursions import Excursion, SustainedPosture
from hemiflow.face.examination.movement_specs import CLOSURE_MOVEMENTS
from hemiflow.face.examination.rest_symmetry import is_noticeable
from hemiflow.face.regions import MIN_CONCLUSIVE_RATIO, MIN_NORMAL_PERCENT, MIN_NORMAL_RATIO

UPPER_FACE_SPARING_THRESHOLDS_PERCENT = ((70.0, 20.0), (55.0, 40.0))
"""Pairs of a minimum upper-face ratio and its minimum margin over the smile's. Either pair indicates sparing."""
MIN_CONTRADICTING_PERCENT = 90.0
"""An asymmetric smile is inconclusive if its weak side averages this ratio in the snarl and the whistle."""
MIN_BLINK_COUNT = 2
_REPEAT_HINT = "Repeat the examination, with each movement as large as possible on both sides."
_STROKE_WARNING = "this can be a stroke: get urgent medical attention."
_CONDITIONAL_STROKE_WARNING = f"If the smile cannot be made even, {_STROKE_WARNING}"
_ONSET_WARNING = "Weakness that began suddenly needs urgent medical attention, whatever this report says."


@dataclass(frozen=True)
class Cutoffs:
    """The minimum side ratio, in percent, of each category. Below `moderate` is severe. Fields are report keys.

    Raises:
        SettingError: Unless `100 >= normal > mild > moderate > 0`.
    """

    normal: float = MIN_NORMAL_PERCENT
    mild: float = 55
    moderate: float = 25

    def __post_init__(self) -> None:
        if not 100 >= self.normal > self.mild > self.moderate > 0:
            raise SettingError(
                f"has invalid cut-offs: normal={self.normal:g}, mild={self.mild:g}, moderate={self.moderate:g}. "
                "They must satisfy 100 >= normal > mild > moderate > 0."
            )

    def classify_severity(self, ratio_percent: float) -> str:
        """Return `mild`, `moderate` or `severe` for a weak side's `ratio_percent`."""
        return (
            "mild"
            if ratio_percent >= self.mild
            else "moderate"
            if ratio_percent >= self.moderate
            else "severe"
        )


@dataclass(frozen=True)
class Verdict:
    """The affected side and the category, with the sentences that explain them."""

    affected_side: str
    category: str
    finding: str
    reasons: Sequence[str]
    share_percent: float = nan
    urgent: str | None = None
    has_onset_warning: bool = False
    """Whether the reader is warned that a weakness of sudden onset is an emergency."""

    @property
    def displayed_reasons(self) -> list[str]:
        """`reasons`, followed by the onset warning if there is one."""
        return [*self.reasons, *([_ONSET_WARNING] if self.has_onset_warning else [])]


def classify_weakness(
    rest: SustainedPosture,
    excursions: Mapping[str, Excursion],
    blink_closures: Sequence[float],
    cutoffs: Cutoffs,
    *,
    was_prompted: bool,
) -> Verdict:
    """Return the affected side and the category of an examination.

    Args:
        rest: The resting posture.
        excursions: The excursion of every movement in `MOVEMENT_SPECS`, by name.
        blink_closures: For each blink, the fraction of its resting gap by which the stronger eye closed.
        cutoffs: The category thresholds.
        was_prompted: False if the steps came from segmentation, which requires stronger evidence.
    """
    if not rest.is_measured:
        return make_undetermined_verdict("there is no rest to compare the movements with", rest.reason or "")
    graded_excursions = (
        excursions["brow_raise"],
        excursions[select_closure_movement(excursions)],
        excursions["smile"],
    )
    verdict = _detect_bilateral_weakness(excursions, blink_closures, was_prompted) or _compare_sides(
        rest, graded_excursions, excursions, cutoffs
    )
    if not was_prompted and verdict.affected_side == "undetermined":
        verdict = replace(verdict, urgent=None)
    elif not was_prompted and verdict.affected_side in SIDES:
        verdict = _require_second_movement(
            verdict, [*graded_excursions, excursions["snarl"], excursions["whistle"]], cutoffs
        )
    return replace(
        verdict,
        reasons=[*verdict.reasons, *(_describe_excursion(excursion) for excursion in graded_excursions)],
    )


def select_closure_movement(excursions: Mapping[str, Excursion]) -> str:
    """Return `eye_closure`, unless `tight_eye_closure` is the only closure measured in `excursions`."""
    return next((name for name in CLOSURE_MOVEMENTS if excursions[name].is_measured), CLOSURE_MOVEMENTS[0])


def _require_second_movement(verdict: Verdict, excursions: Sequence[Excursion], cutoffs: Cutoffs) -> Verdict:
    """Return `verdict` if two separate `excursions` are asymmetric, otherwise an undetermined verdict.

    An unprompted smirk, wink or one-sided brow raise may be voluntary.
    """
    asymmetric = [
        excursion
        for excursion in excursions
        if excursion.compute_ratio_percent(verdict.affected_side) < cutoffs.normal
    ]
    if any(_is_temporally_separate(*pair) for pair in permutations(asymmetric, 2)):
        return verdict
    undetermined = make_undetermined_verdict(
        "only one expression was uneven, and that may have been by choice", _REPEAT_HINT
    )
    return replace(undetermined, urgent=verdict.urgent and _CONDITIONAL_STROKE_WARNING)


def _is_temporally_separate(excursion: Excursion, other: Excursion) -> bool:
    """Return whether the peak or a step midpoint of `excursion` lies outside every step of `other`."""
    times = (excursion.time_s, *((step.start_s + step.end_s) / 2 for step in excursion.steps))
    return any(all(not step.start_s <= time < step.end_s for step in other.steps) for time in times)


def _detect_bilateral_weakness(
    excursions: Mapping[str, Excursion], blink_closures: Sequence[float], was_prompted: bool
) -> Verdict | None:
    """Return a bilateral verdict or None. Blinks are involuntary, so they separate weakness from low effort."""

    def compute_peak_fractions(*names: str) -> list[float]:
        attempted = [excursions[name] for name in names if excursions[name].frame_mask is not None]
        return [
            float(excursion.normalized_displacement_mm.max()) / excursion.spec.nominal_mm
            for excursion in attempted
        ]

    closure_fractions, other_fractions = (
        compute_peak_fractions(*CLOSURE_MOVEMENTS),
        compute_peak_fractions("brow_raise", "smile"),
    )
    if (
        not closure_fractions
        or len(other_fractions) < (1 if was_prompted else 2)
        or len(blink_closures) < MIN_BLINK_COUNT
    ):
        return None
    if (
        max(*closure_fractions, *blink_closures) >= MIN_NORMAL_RATIO
        or max(other_fractions) >= MIN_NORMAL_RATIO
    ):
        return None
    reason = (
        f"The better eye closed by {max(closure_fractions):.0%} when asked, and by at most "
        f"{max(blink_closures):.0%} in {len(blink_closures)} blinks, which take no effort. "
        f"The brow raise and the smile reached at most {max(other_fractions):.0%} "
        "of their usual size on the better side."
    )
    urgent = "Weakness of both sides of the face needs urgent medical attention."
    return Verdict("both", "bilateral", "Both sides of the face are weak.", [reason], urgent=urgent)


def _compare_sides(
    rest: SustainedPosture,
    graded_excursions: Sequence[Excursion],
    excursions: Mapping[str, Excursion],
    cutoffs: Cutoffs,
) -> Verdict:
    measured = [excursion for excursion in graded_excursions if excursion.is_measured]
    if len(measured) < 2:
        cause = "too little movement was measured"
        if any(excursion.status == "poor_view" for excursion in graded_excursions):
            cause = "the face was not seen well enough"
        return make_undetermined_verdict(
            cause, "At least two of brow raise, eye closure and smile are needed."
        )
    weak_excursions = [
        excursion for excursion in measured if excursion.find_weaker_side(cutoffs.normal) in SIDES
    ]
    if len({excursion.smaller_side for excursion in weak_excursions}) > 1 or any(
        excursion.has_alternating_sides for excursion in weak_excursions
    ):
        return make_undetermined_verdict("the movements point to different sides", _REPEAT_HINT)
    mean_ratios = {
        side: fmean(excursion.compute_ratio_percent(side) for excursion in measured) for side in SIDES
    }
    side = weak_excursions[0].smaller_side if weak_excursions else min(SIDES, key=mean_ratios.__getitem__)
    ratio_percent = mean_ratios[side]
    if (
        weak_excursions
        and _is_upper_face_spared(graded_excursions, side)
        and any(excursion is excursions["smile"] for excursion in weak_excursions)
    ):
        return _classify_lower_face_weakness(side, excursions, cutoffs)
    if not weak_excursions or ratio_percent >= cutoffs.normal:
        return _classify_symmetric_face(
            rest, graded_excursions, excursions, weak_excursions, ratio_percent, cutoffs
        )
    severity = cutoffs.classify_severity(ratio_percent)
    reason = (
        f"The {side} side moved {ratio_percent:.0f}% as far as the other, averaged over {len(measured)} movements. "
        f"Normal is from {cutoffs.normal:g}%, mild from {cutoffs.mild:g}%, moderate from "
        f"{cutoffs.moderate:g}%, and severe below that."
    )
    finding = f"The {side} side of the face shows {severity} weakness."
    return Verdict(side, f"{side}_{severity}", finding, [reason], ratio_percent, has_onset_warning=True)


def _is_upper_face_spared(graded_excursions: Sequence[Excursion], side: str) -> bool:
    """Return whether the brow on `side` is spared, or the eye if the brow was not measured."""
    brow, eye, smile = graded_excursions
    upper_face = brow if brow.is_measured else eye
    return any(
        upper_face.compute_ratio_percent(side)
        >= max(min_percent, smile.compute_ratio_percent(side) + margin_percent)
        for min_percent, margin_percent in UPPER_FACE_SPARING_THRESHOLDS_PERCENT
    )


def _classify_lower_face_weakness(
    side: str, excursions: Mapping[str, Excursion], cutoffs: Cutoffs
) -> Verdict:
    ratio_percent = excursions["smile"].compute_ratio_percent(side)
    if ratio_percent >= 100 * MIN_CONCLUSIVE_RATIO:
        return make_undetermined_verdict(
            "the smile was slightly uneven, as in some healthy faces", _REPEAT_HINT
        )
    mouth_excursions = [excursions[name] for name in ("snarl", "whistle") if excursions[name].is_measured]
    if (
        mouth_excursions
        and fmean(excursion.compute_ratio_percent(side) for excursion in mouth_excursions)
        >= MIN_CONTRADICTING_PERCENT
    ):
        names = " and the ".join(excursion.spec.name for excursion in mouth_excursions)
        cause = f"the smile was lopsided, but the same side moved fully in the {names}"
        return replace(
            make_undetermined_verdict(cause, "Repeat the examination with a broad smile."),
            urgent=_CONDITIONAL_STROKE_WARNING,
        )
    severity = "severe" if ratio_percent < cutoffs.moderate else "moderate"
    sparing_text = "the forehead is spared" if excursions["brow_raise"].is_measured else "the eye is spared"
    reason = (
        f"The {side} mouth corner moved {ratio_percent:.0f}% as far as the other, while {sparing_text}. "
        "An average would hide that, so the smile alone sets the category: "
        f"severe below {cutoffs.moderate:g}%, and never mild."
    )
    urgent = f"The lower face is weak while {sparing_text}, and {_STROKE_WARNING}"
    finding = f"The {side} lower face shows {severity} weakness, while {sparing_text}."
    return Verdict(side, f"{side}_{severity}", finding, [reason], ratio_percent, urgent)


def _classify_symmetric_face(
    rest: SustainedPosture,
    graded_excursions: Sequence[Excursion],
    excursions: Mapping[str, Excursion],
    weak_excursions: Sequence[Excursion],
    ratio_percent: float,
    cutoffs: Cutoffs,
) -> Verdict:
    """Return a normal verdict, or an undetermined one if any observation contradicts it."""
    for excursion in graded_excursions:
        if excursion.status == "poor_view":
            return make_undetermined_verdict(
                f"the {excursion.spec.name} was not seen well enough", _REPEAT_HINT
            )
        if excursion.status == "too_little":
            cause = f"the {excursion.spec.name} was small on both sides, from little effort or from weakness of both"
            return make_undetermined_verdict(cause, _REPEAT_HINT)
    for excursion in weak_excursions:
        if excursion.compute_ratio_percent() < cutoffs.mild:
            return make_undetermined_verdict(
                f"the {excursion.spec.name} was clearly uneven, but no other movement was", _REPEAT_HINT
            )
    if verdict := _check_eye_closure(excursions, cutoffs) or _check_mouth_evidence(rest, excursions, cutoffs):
        return verdict
    reason = f"The lesser side moved {ratio_percent:.0f}% as far as the other on average"
    if ratio_percent >= cutoffs.normal:
        reason += f", and normal is from {cutoffs.normal:g}%."
    else:
        reason += ", but every difference in millimetres is one that healthy faces show."
    unmeasured_text = "".join(
        f", but no {excursion.spec.name} was measured"
        for excursion in graded_excursions
        if not excursion.is_measured
    )
    asymmetry_text = "".join(
        f" The {excursion.spec.name} was smaller on the {excursion.smaller_side}."
        for excursion in weak_excursions
    )
    qualifier = " on average" * bool(weak_excursions)
    finding = f"Both sides of the face move alike{qualifier}{unmeasured_text}.{asymmetry_text}"
    return Verdict("none", "normal", finding, [reason], ratio_percent)


def _check_eye_closure(excursions: Mapping[str, Excursion], cutoffs: Cutoffs) -> Verdict | None:
    """Return an undetermined verdict if one eye stays open, which is a risk whatever the mean ratio."""
    closure = excursions[select_closure_movement(excursions)]
    if (side := closure.find_weaker_side(cutoffs.normal)) in SIDES:
        return make_undetermined_verdict(
            f"the {side} eye did not shut as the other did, though the rest moved evenly", _REPEAT_HINT
        )
    return None


def _check_mouth_evidence(
    rest: SustainedPosture, excursions: Mapping[str, Excursion], cutoffs: Cutoffs
) -> Verdict | None:
    """Without a measured smile, return an undetermined verdict unless the mouth is otherwise symmetric.

    A stroke spares the brows and eyes, so they alone cannot establish a normal result.
    """
    if excursions["smile"].is_measured:
        return None
    mouth_excursions = [excursions[name] for name in ("snarl", "whistle") if excursions[name].is_measured]
    for excursion in mouth_excursions:
        if excursion.find_weaker_side(cutoffs.normal) in SIDES:
            cause = f"no smile was measured, and the {excursion.spec.name} was uneven"
            return replace(make_undetermined_verdict(cause, _REPEAT_HINT), urgent=_CONDITIONAL_STROKE_WARNING)
    if is_noticeable(rest.posture, "mouth_corner_y"):
        return make_undetermined_verdict(
            "the mouth is uneven at rest, and no smile was measured", _REPEAT_HINT
        )
    if mouth_excursions:
        return None
    return make_undetermined_verdict(
        "the brows and eyes moved evenly, but no movement of the mouth was measured", _REPEAT_HINT
    )


def make_undetermined_verdict(cause: str, hint: str) -> Verdict:
    """Return an undetermined verdict whose finding states `cause`, with `hint` as its only reason."""
    finding = f"No finding can be given: {cause}."
    return Verdict("undetermined", "undetermined", finding, [hint], has_onset_warning=True)


def _describe_excursion(excursion: Excursion) -> str:
    if excursion.reason:
        return excursion.reason
    if excursion.compute_ratio_percent() > 99.5:
        return f"In the {excursion.spec.name}, both sides moved equally far."
    ratio_percent = excursion.compute_ratio_percent()
    return (
        f"In the {excursion.spec.name}, the {excursion.smaller_side} side "
        f"moved {ratio_percent:.0f}% as far as the other."
    )
