"""Estimates of four clinical scales. The scales define no percentages, so the thresholds are hemiflow's own."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan

from hemiflow.face.anatomy import SIDES
from hemiflow.face.examination.classification import select_closure_movement
from hemiflow.face.examination.excursions import Excursion, SustainedPosture
from hemiflow.face.examination.movement_specs import CLOSURE_MOVEMENTS, MOVEMENT_SPECS
from hemiflow.face.examination.posture import get_side_slice
from hemiflow.face.examination.rest_symmetry import (
    MIN_NOTICEABLE_DIFFERENCE_MM,
    compute_difference_mm,
    is_noticeable,
)
from hemiflow.face.examination.synkinesis import GRADE_THRESHOLDS_MM, SYNKINESIS_REGIONS, Synkinesis
from hemiflow.face.monitoring.blinks import MAX_CLOSED_GAP_MM
from hemiflow.face.regions import EYE_GAP_SLICE

ROMAN_NUMERALS = ("I", "II", "III", "IV", "V", "VI")
MIN_MOVEMENT_PERCENT = 10
"""A smaller ratio is indistinguishable from the tracking error on a motionless side."""
_FNGS_THRESHOLDS_PERCENT = (MIN_MOVEMENT_PERCENT, 25, 50, 75, 90)
_FNGS_GRADE_THRESHOLDS = (5, 10, 15, 20, 24)
_SUNNYBROOK_THRESHOLDS_PERCENT = (MIN_MOVEMENT_PERCENT, 35, 65, 90)
_SUNNYBROOK_MOVEMENTS = ("brow_raise", "eye_closure", "smile", "snarl", "whistle")
_EFACE_MAX_CLOSED_GAP_MM = 1.0


@dataclass(frozen=True)
class ScaleItem:
    """One item of a scale: its `score` (None if unmeasured), measurement and rule. Fields are report keys."""

    name: str
    score: float | None
    measured: str
    rule: str
    at_most: float | None = None
    """The upper bound, if `score` is only a lower bound."""


@dataclass(frozen=True)
class ScaleEstimate:
    """One scale's result. `value` is None unless the `items` determine it exactly. Fields are report keys."""

    title: str
    value: float | None
    text: str
    rule: str
    items: Sequence[ScaleItem]
    low: float | None = None
    high: float | None = None
    """`low` and `high` bound the value over all possible scores of the missing items."""


@dataclass(frozen=True)
class ScaleInputs:
    """The measurements and the affected side of an examination, with the item scoring common to all scales."""

    rest: SustainedPosture
    excursions: Mapping[str, Excursion]
    synkinesis: Sequence[Synkinesis]
    affected_side: str
    normal_percent: float
    has_millimeters: bool

    @property
    def is_scorable(self) -> bool:
        """Whether there is a healthy side, which every scale requires as its reference."""
        return self.affected_side in (*SIDES, "none")

    def get_scored_side(self, movement: str) -> str:
        """Return the affected side, or the smaller side of `movement` if neither is affected."""
        return self.affected_side if self.affected_side in SIDES else self.excursions[movement].smaller_side

    def compute_ratio_percent(self, movement: str) -> float:
        """Return the scored side's ratio in `movement`, or NaN if it is unmeasured or not scorable."""
        if not self.is_scorable:
            return nan
        return self.excursions[movement].compute_ratio_percent(self.get_scored_side(movement))

    def get_remaining_gap_mm(self, closure: str) -> float:
        """Return the scored side's eye gap at the peak of the movement `closure`, or NaN if it is unknown."""
        if not self.has_millimeters or isnan(self.compute_ratio_percent(closure)):
            return nan
        side_index = SIDES.index(self.get_scored_side(closure))
        return float(self.excursions[closure].posture[EYE_GAP_SLICE][side_index])

    def score_movement(
        self, name: str, movement: str, score_ratio: Callable[[float], float], rule: str
    ) -> ScaleItem:
        """Return the item `name` for `movement`, scored by `score_ratio(percent)` as `rule` describes.

        If no side is affected, a difference within the normal range is scored as 100%.
        """
        excursion, ratio_percent = self.excursions[movement], self.compute_ratio_percent(movement)
        if isnan(ratio_percent):
            return ScaleItem(
                name, None, excursion.reason or "There is no healthy side to compare with.", rule
            )
        is_normal = self.affected_side == "none" and excursion.find_weaker_side(self.normal_percent) == "none"
        description = (
            f"{ratio_percent:.0f}% on the {self.get_scored_side(movement)} in the {excursion.spec.name}"
        )
        return ScaleItem(
            name,
            score_ratio(100 if is_normal else ratio_percent),
            description + ", within normal" * is_normal,
            rule,
        )

    def score_resting_symmetry(self, name: str, measure: str) -> ScaleItem:
        """Return the item `name`: 1 if the resting asymmetry of `measure` is noticeable, otherwise 0."""
        rule = f"1 from a difference of {MIN_NOTICEABLE_DIFFERENCE_MM[measure]:g} mm"
        if not (self.is_scorable and self.has_millimeters):
            return ScaleItem(name, None, "Not measured.", rule)
        description = f"the sides differ by {abs(compute_difference_mm(self.rest.posture, measure)):.1f} mm"
        return ScaleItem(name, int(bool(is_noticeable(self.rest.posture, measure))), description, rule)

    def score_synkinesis(self, name: str, movements: Sequence[str]) -> ScaleItem:
        """Return the item `name`: the highest synkinesis grade, from 0 to 3, among `movements`."""
        rule = "; ".join(
            f"{region}: 1, 2 and 3 from {', '.join(f'{threshold_mm:g}' for threshold_mm in thresholds_mm)} "
            "mm more than the other side"
            for region, thresholds_mm in GRADE_THRESHOLDS_MM.items()
            if region in {SYNKINESIS_REGIONS[movement] for movement in movements}
        )
        entries = [entry for entry in self.synkinesis if entry.during in movements and self.is_scorable]
        if not entries:
            return ScaleItem(name, None, "Not measured.", rule)
        highest = max(entries, key=lambda entry: entry.grade)
        description = f"the {highest.region} in the {MOVEMENT_SPECS[highest.during].name}"
        if self.has_millimeters:
            description += f": {highest.left_mm:.1f} mm on the left, {highest.right_mm:.1f} mm on the right"
        return ScaleItem(name, highest.grade, description, rule)


def estimate_scales(inputs: ScaleInputs) -> dict[str, ScaleEstimate]:
    """Return the four scale estimates for `inputs`, by report key."""
    return {
        "fngs2": estimate_fngs2(inputs),
        "house_brackmann": estimate_house_brackmann(inputs),
        "sunnybrook": estimate_sunnybrook(inputs),
        "auto_eface": estimate_auto_eface(inputs),
    }


def compute_fngs_score(ratio_percent: float) -> int:
    """Return the FNGS 2.0 region score, from 1 (normal) to 6, for a side's `ratio_percent`."""
    return 6 - bisect_right(_FNGS_THRESHOLDS_PERCENT, ratio_percent)


def compute_fngs_grade(total: float) -> int:
    """Return the FNGS 2.0 grade, from 1 to 6, for the `total` of the item scores."""
    return 1 + bisect_right(_FNGS_GRADE_THRESHOLDS, total)


def estimate_fngs2(inputs: ScaleInputs) -> ScaleEstimate:
    """Estimate the Facial Nerve Grading Scale 2.0 total, from 4 (normal) to 27, from `inputs`."""
    rule = "1 from 90%, 2 from 75%, 3 from 50%, 4 from 25%, 5 from 10%, 6 below"
    eye = inputs.score_movement("Eye", select_closure_movement(inputs.excursions), compute_fngs_score, rule)
    closure_item = _score_eye_closure(inputs)
    if eye.score and closure_item.score:
        rule_with_gap = f"{rule}; at least 3 if only a tight closure shuts the eye, and 4 if none does"
        eye = ScaleItem(
            "Eye",
            max(eye.score, closure_item.score),
            f"{eye.measured}; {closure_item.measured}",
            rule_with_gap,
        )
        if closure_item.at_most and closure_item.at_most > (eye.score or 0):
            eye = replace(eye, at_most=closure_item.at_most)
    items = [
        inputs.score_movement("Brow", "brow_raise", compute_fngs_score, rule),
        eye,
        inputs.score_movement(
            "Nasolabial fold", "snarl", compute_fngs_score, f"The upper lip stands in: {rule}"
        ),
        inputs.score_movement("Mouth", "smile", compute_fngs_score, rule),
        inputs.score_synkinesis("Secondary movement", tuple(SYNKINESIS_REGIONS)),
    ]
    low, high = _sum_score_bounds(items, [(1, 6)] * 4 + [(0, 3)])
    grade_text = _format_roman_range(compute_fngs_grade(low), compute_fngs_grade(high))
    text = f"{grade_text} (total {_format_range(low, high)})"
    rule = "The sum of the items: I is 4, II 5 to 9, III 10 to 14, IV 15 to 19, V 20 to 23, VI from 24."
    return _make_scale_estimate(inputs, "FNGS 2.0", text, rule, items, low, high)


def estimate_house_brackmann(inputs: ScaleInputs) -> ScaleEstimate:
    """Estimate the House-Brackmann grade, from 1 (normal) to 6, from `inputs`."""
    rule = "1 from 80%, 2 from 70%, 3 from 40%, 4 from 25%, 5 from 10%, 6 below"

    def score_ratio(ratio_percent: float) -> int:
        return 6 - bisect_right((MIN_MOVEMENT_PERCENT, 25, 40, 70, 80), ratio_percent)

    regions = [
        inputs.score_movement(name, movement, score_ratio, rule)
        for name, movement in (
            ("Forehead", "brow_raise"),
            ("Eye", select_closure_movement(inputs.excursions)),
            ("Mouth", "smile"),
        )
    ]
    closure_item = _score_eye_closure(inputs)
    min_grade = max(closure_item.score or 1, 1 + (inputs.affected_side in SIDES))
    low, high = (
        max(int(total / 3 + 0.5), int(min_grade)) for total in _sum_score_bounds(regions, [(1, 6)] * 3)
    )
    high = max(high, int(closure_item.at_most or 0))
    rule = "The mean of the three regions, but at least the score for shutting the eye, and II if a side is weak."
    return _make_scale_estimate(
        inputs, "House-Brackmann", _format_roman_range(low, high), rule, [*regions, closure_item], low, high
    )


def estimate_sunnybrook(inputs: ScaleInputs) -> ScaleEstimate:
    """Estimate the Sunnybrook composite score, from 0 to 100 (normal), from `inputs`."""

    def score_ratio(ratio_percent: float) -> int:
        return 1 + bisect_right(_SUNNYBROOK_THRESHOLDS_PERCENT, ratio_percent)

    rule = "5 from 90%, 4 from 65%, 3 from 35%, 2 from 10%, 1 below"
    names = {movement: MOVEMENT_SPECS[movement].name for movement in _SUNNYBROOK_MOVEMENTS}
    voluntary_items = [
        inputs.score_movement(name.capitalize(), movement, score_ratio, rule)
        for movement, name in names.items()
    ]
    resting_items = [
        inputs.score_resting_symmetry("Eye at rest", "eye_gap"),
        ScaleItem("Nasolabial fold at rest", None, "Landmarks do not show the fold.", "0 to 2, by eye"),
        inputs.score_resting_symmetry("Mouth at rest", "mouth_corner_y"),
    ]
    synkinesis_items = [
        inputs.score_synkinesis(f"Synkinesis in the {name}", [movement]) for movement, name in names.items()
    ]
    voluntary_range = _sum_score_bounds(voluntary_items, [(1, 5)] * 5)
    resting_range = _sum_score_bounds(resting_items, [(0, 1), (0, 2), (0, 1)])
    synkinesis_range = _sum_score_bounds(synkinesis_items, [(0, 3)] * 5)
    low, high = (
        max(4 * voluntary_range[bound] - 5 * resting_range[1 - bound] - synkinesis_range[1 - bound], 0)
        for bound in (0, 1)
    )
    rule = "4 times the voluntary movements, less 5 times the resting items, less the synkinesis."
    items = [*voluntary_items, *resting_items, *synkinesis_items]
    return _make_scale_estimate(
        inputs, "Sunnybrook", f"{_format_range(low, high)} of 100", rule, items, low, high
    )


def estimate_auto_eface(inputs: ScaleInputs) -> ScaleEstimate:
    """Estimate the Auto-eFACE score, from 0 to 100 (symmetric), from `inputs`."""
    symmetry_rule = "the smaller side as a percentage of the larger"

    def score_symmetry(name: str, sustained: SustainedPosture, measure: str) -> ScaleItem:
        left_mm, right_mm = sustained.posture[get_side_slice(measure)].tolist()
        if not (
            sustained.is_measured and inputs.is_scorable and inputs.has_millimeters and left_mm + right_mm > 0
        ):
            return ScaleItem(name, None, sustained.reason or "Not measured.", symmetry_rule)
        score = round(100 * max(min(left_mm, right_mm), 0) / max(left_mm, right_mm))
        return ScaleItem(
            name, score, f"{left_mm:.1f} mm on the left, {right_mm:.1f} mm on the right", symmetry_rule
        )

    def score_closure(name: str, closure: str) -> ScaleItem:
        gap_mm = inputs.get_remaining_gap_mm(closure)
        rule = "the share of the resting gap that closed; under 1 mm is shut"
        if isnan(gap_mm):
            return ScaleItem(name, None, inputs.excursions[closure].reason or "Not measured.", rule)
        rest_gap_mm = inputs.rest.posture[EYE_GAP_SLICE].item(SIDES.index(inputs.get_scored_side(closure)))
        score = 100 if gap_mm < _EFACE_MAX_CLOSED_GAP_MM else round(100 * max(1 - gap_mm / rest_gap_mm, 0))
        return ScaleItem(name, score, f"{gap_mm:.1f} mm of {rest_gap_mm:.1f} mm stayed open", rule)

    rest, excursions = inputs.rest, inputs.excursions
    synkinesis_items = [
        score_symmetry("Ocular synkinesis", excursions[name], "eye_gap") for name in ("smile", "whistle")
    ]
    items = [
        score_symmetry("Brow at rest", rest, "brow_height"),
        score_symmetry("Fissure at rest", rest, "eye_gap"),
        score_symmetry("Commissure at rest", rest, "commissure_excursion"),
        inputs.score_movement("Brow raise", "brow_raise", round, "the weak side's share"),
        score_closure("Gentle eye closure", "eye_closure"),
        score_closure("Tight eye closure", "tight_eye_closure"),
        inputs.score_movement("Smile", "smile", round, "the weak side's share"),
        min(synkinesis_items, key=lambda item: 101 if item.score is None else item.score),
    ]
    low, high = (round(total / len(items)) for total in _sum_score_bounds(items, [(0, 100)] * len(items)))
    rule = "The mean of the items. The lower lip's item is left out, as no movement here asks for it."
    return _make_scale_estimate(
        inputs, "Auto-eFACE", f"{_format_range(low, high)} of 100", rule, items, low, high
    )


def _score_eye_closure(inputs: ScaleInputs) -> ScaleItem:
    rule = (
        f"1 if a gentle closure leaves at most {MAX_CLOSED_GAP_MM:g} mm, "
        "3 if only a tight one does, 4 if none does"
    )
    gentle_gap_mm, tight_gap_mm = gaps_mm = [inputs.get_remaining_gap_mm(name) for name in CLOSURE_MOVEMENTS]
    descriptions = [
        f"{gap_mm:.1f} mm open when closed {manner}"
        for gap_mm, manner in zip(gaps_mm, ("gently", "tightly"), strict=True)
        if gap_mm >= 0
    ]
    if not descriptions:
        return ScaleItem("Shutting the eye", None, "Not measured.", rule)
    score = (
        1
        if gentle_gap_mm <= MAX_CLOSED_GAP_MM
        else 4
        if tight_gap_mm > MAX_CLOSED_GAP_MM
        else 1
        if isnan(gentle_gap_mm)
        else 3
    )
    closure = inputs.excursions[select_closure_movement(inputs.excursions)]
    if score > 1 and inputs.affected_side == closure.find_weaker_side(inputs.normal_percent) == "none":
        score, descriptions = 1, [*descriptions, "as in the other eye"]
    if score == 3 and isnan(tight_gap_mm):
        return ScaleItem(
            "Shutting the eye", 3, f"{descriptions[0]}; no tight closure was measured", rule, at_most=4
        )
    return ScaleItem("Shutting the eye", score, ", ".join(descriptions), rule)


def _sum_score_bounds(
    items: Sequence[ScaleItem], score_ranges: Sequence[tuple[int, int]]
) -> tuple[float, float]:
    """Return the minimum and maximum sum of `items`. An unscored item contributes its range in `score_ranges`."""
    item_ranges = [
        score_range if item.score is None else (item.score, item.at_most or item.score)
        for item, score_range in zip(items, score_ranges, strict=True)
    ]
    return sum(item_range[0] for item_range in item_ranges), sum(item_range[1] for item_range in item_ranges)


def _make_scale_estimate(
    inputs: ScaleInputs,
    title: str,
    text: str,
    rule: str,
    items: Sequence[ScaleItem],
    low: float,
    high: float,
) -> ScaleEstimate:
    if not inputs.is_scorable:
        return ScaleEstimate(title, None, "not scored", rule, items)
    return ScaleEstimate(title, low if low == high else None, text, rule, items, low, high)


def _format_range(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _format_roman_range(low: int, high: int) -> str:
    return " to ".join(ROMAN_NUMERALS[grade - 1] for grade in sorted({low, high}))
