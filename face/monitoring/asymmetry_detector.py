"""Detects persistent left-right asymmetry, in movement or at rest."""

from collections.abc import Sequence
from math import isnan

from hemiflow.face.monitoring.alert_state import Finding, ObservationClock
from hemiflow.face.monitoring.symmetry import MIN_MOVEMENT_DURATION_S

MIN_MOVEMENT_EVIDENCE_S = 3.0
MIN_RESTING_EVIDENCE_S = 10.0
MIN_MOVEMENT_WEIGHT_S = 1.0
"""The minimum evidence of one movement, so that several brief movements equal a sustained one."""
SIDE_CHANGE_DEBOUNCE_S = 0.8
MAX_EVIDENCE_AGE_S = 120.0
"""Evidence that has raised no alert expires, so that a healthy subject's occasional smirks do not accumulate."""
HYSTERESIS_RATIO = 0.7

# In the order of `regions.REGIONS`.
RESTING_CHANNELS = ("asymmetry_brow_height_mm", "asymmetry_eye_gap_mm", "asymmetry_mouth_corner_y_mm")
_RESTING_THRESHOLDS_MM = (3.5, 2.0, 3.0)
_RESTING_DESCRIPTIONS = (
    "the {} brow is lower",
    "the {} eye is narrower",
    "the {} corner of the mouth is lower",
)
_MOVEMENT_DESCRIPTIONS = ("raising the brows", "closing the eyes", "smiling")


class _MovementEvidence:
    """Accumulates the time for which one region's recent movements have had the same weaker side."""

    def __init__(self) -> None:
        self.side = 0
        self.start_time = 0.0
        self.evidence_s = 0.0
        self._current_side: int | None = None
        self._current_duration_s = self._evidence_age_s = 0.0

    def add_sample(self, time: float, interval_s: float, side: int | None) -> None:
        """Add `interval_s` of observation at `time`. `side` is +1 left, -1 right, 0 neither, or None at rest."""
        if self._current_side is None and side is not None:
            interval_s += MIN_MOVEMENT_DURATION_S  # The detection latency of `MovementDetector`.
        if side != self._current_side:
            if side is None and self.side and self._current_side == self.side:
                self.evidence_s += max(MIN_MOVEMENT_WEIGHT_S - self._current_duration_s, 0)
            self._current_side, self._current_duration_s = side, 0.0
        self._evidence_age_s += interval_s
        if side is None:
            return
        self._current_duration_s += interval_s
        # A movement's onset is unreliable, so a side change is debounced before it resets the evidence.
        if side != self.side and (not self.side or self._current_duration_s >= SIDE_CHANGE_DEBOUNCE_S):
            self.side, self.start_time, self.evidence_s = side, time - self._current_duration_s, 0.0
        if side and side == self.side:
            self.evidence_s += interval_s
            self._evidence_age_s = 0.0

    def clear_expired_evidence(self) -> None:
        """Reset the evidence if none was added for `MAX_EVIDENCE_AGE_S`."""
        if self._evidence_age_s > MAX_EVIDENCE_AGE_S:
            self.side, self.evidence_s = 0, 0.0


class _RestingEvidence:
    """Up-down timer with hysteresis: counts up while one region is asymmetric at rest, otherwise down."""

    def __init__(self, threshold_mm: float, min_duration_s: float) -> None:
        self._threshold_mm, self._min_duration_s = threshold_mm, min_duration_s
        self._evidence_s = 0.0
        self.sign = 0
        self.start_time = 0.0
        self.is_asymmetric = False

    def add_sample(self, time: float, interval_s: float, difference_mm: float) -> None:
        """Add `interval_s` of observation at `time`. `difference_mm` is left minus right."""
        if self._evidence_s == 0:
            self.sign, self.start_time = (1 if difference_mm > 0 else -1), time
        threshold_mm = self._threshold_mm * (HYSTERESIS_RATIO if self.is_asymmetric else 1)
        change_s = interval_s if self.sign * difference_mm >= threshold_mm else -interval_s
        self._evidence_s = min(max(self._evidence_s + change_s, 0), self._min_duration_s)
        self.is_asymmetric = (
            self._evidence_s > 0 if self.is_asymmetric else self._evidence_s == self._min_duration_s
        )


class AsymmetryDetector:
    """Reports asymmetry after `movement_evidence_s` of it in movement, or `resting_evidence_s` at rest."""

    def __init__(
        self,
        movement_evidence_s: float = MIN_MOVEMENT_EVIDENCE_S,
        resting_evidence_s: float = MIN_RESTING_EVIDENCE_S,
    ) -> None:
        self._min_movement_evidence_s = movement_evidence_s
        self._clock = ObservationClock()
        self._movement_evidence = [_MovementEvidence() for _ in _MOVEMENT_DESCRIPTIONS]
        self._resting_evidence = [
            _RestingEvidence(threshold_mm, resting_evidence_s) for threshold_mm in _RESTING_THRESHOLDS_MM
        ]
        self._weak_sides: set[int] = set()

    def mark_gap(self) -> None:
        """Exclude the interval before the next sample from the evidence."""
        self._clock.mark_gap()

    def add_sample(
        self,
        time: float,
        differences_mm: Sequence[float],
        weaker_sides: Sequence[float],
        ages_s: Sequence[float],
    ) -> None:
        """Add the sample at `time`, in seconds. Each sequence has one element per region.

        Args:
            differences_mm: The current left minus right values of `RESTING_CHANNELS`. Any NaN marks a gap.
            weaker_sides: The weaker side of the latest movement: +1 left, -1 right or 0 neither.
            ages_s: The age of the latest movement, which is 0 while it is in progress.
        """
        if any(map(isnan, differences_mm)):
            self.mark_gap()
            return
        interval_s = self._clock.advance_time(time)
        for movement, side, age_s in zip(self._movement_evidence, weaker_sides, ages_s, strict=True):
            movement.add_sample(time, interval_s, int(side) if age_s == 0 else None)
            if movement.side not in self._weak_sides:
                movement.clear_expired_evidence()
        if 0 not in ages_s:
            for resting, difference_mm in zip(self._resting_evidence, differences_mm, strict=True):
                resting.add_sample(time, interval_s, difference_mm)
        for side in (1, -1):
            evidence_s = sum(
                movement.evidence_s for movement in self._movement_evidence if movement.side == side
            )
            if evidence_s >= self._min_movement_evidence_s:
                self._weak_sides.add(side)
            elif evidence_s == 0:
                self._weak_sides.discard(side)

    def get_finding(self) -> Finding | None:
        """Return the active finding, if any. Asymmetry in movement takes precedence over asymmetry at rest."""
        return self._make_movement_finding() if self._weak_sides else self._make_resting_finding()

    def _make_movement_finding(self) -> Finding:
        weak_regions = [
            (name, evidence)
            for name, evidence in zip(_MOVEMENT_DESCRIPTIONS, self._movement_evidence, strict=True)
            if evidence.side in self._weak_sides
        ]
        start_time = min(evidence.start_time for _, evidence in weak_regions)
        if len(self._weak_sides) == 2:
            return Finding(start_time, "The sides move unequally, but the weaker is not always the same one.")
        side = "left" if 1 in self._weak_sides else "right"
        movements = _join_phrases([name for name, _ in weak_regions])
        return Finding(start_time, f"The {side} side moves less than the other in {movements}.", side)

    def _make_resting_finding(self) -> Finding | None:
        asymmetric_regions = [
            (template, evidence)
            for template, evidence in zip(_RESTING_DESCRIPTIONS, self._resting_evidence, strict=True)
            if evidence.is_asymmetric
        ]
        if not asymmetric_regions:
            return None
        # A weak side droops at first and may contract later, so resting asymmetry does not identify it.
        description = _join_phrases(
            [
                template.format("right" if evidence.sign > 0 else "left")
                for template, evidence in asymmetric_regions
            ]
        )
        start_time = min(evidence.start_time for _, evidence in asymmetric_regions)
        return Finding(start_time, f"At rest, {description}. Ask for a smile to see which side is weak.")


def _join_phrases(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(phrases[:-1]), phrases[-1])))
