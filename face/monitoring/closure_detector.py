"""Detects incomplete eye closure (lagophthalmos). Pairs are ordered left, right."""

from collections.abc import Sequence
from math import inf, isnan, nan

from hemiflow.face.anatomy import SIDES
from hemiflow.face.monitoring.alert_state import Finding, ObservationClock
from hemiflow.face.monitoring.blinks import MAX_CLOSED_GAP_MM, MAX_TIMING_INTERVAL_S
from hemiflow.face.regions import LID_LAG_THRESHOLD_MM, MIN_NORMAL_RATIO

LAG_RATIO_THRESHOLD = MIN_NORMAL_RATIO
"""An eye lags in a blink if it closes by less than this fraction of the other eye's closure."""
MIN_CLOSURE_FRACTION = 0.5
MIN_FAILED_BLINKS = 3
MIN_SUSTAINED_S = 1.0
WINK_WINDOW_S = 30.0
"""Within this time after an eye has closed, a single closure of only the other eye is treated as a wink."""
MIN_CLOSURES_TO_CLEAR = 2
NO_CLOSURE_TIMEOUT_S = 90.0
CLOSURE_GRACE_PERIOD_S = 300.0
"""Half of healthy blinks are partial, so bilateral evidence is ignored for this long after a full closure."""
MIN_PARTIAL_BLINKS = 4.0
"""Each blink is weighted by the fraction of the gap that remains open."""
MIN_PARTIAL_CLOSURES = 3
MAX_NARROWED_GAP_RATIO = 0.6
BASELINE_TIME_CONSTANT_S = 10.0


class _EyeClosureState:
    """The closure history of one eye. It fails when `failure_score` reaches 1."""

    def __init__(self) -> None:
        self.last_closed_time = -inf
        """On the `ObservationClock`, which excludes gaps."""
        self.is_closed = False
        self.sustained_open_s = 0.0
        self.failure_score = 0.0
        self.closure_count = 0
        self.start_time = 0.0
        self.is_failing = False

    def record_failure(self, time: float, weight: float) -> None:
        """Add `weight` to `failure_score` for a failed closure at `time`."""
        if not self.failure_score and not self.is_failing:
            self.start_time = time
        self.failure_score += weight
        self.closure_count = 0
        self.is_failing |= self.failure_score >= 1 - 1e-9

    def record_closure(self) -> None:
        """Reset `failure_score`, and clear `is_failing` after `MIN_CLOSURES_TO_CLEAR` consecutive closures."""
        self.failure_score = 0.0
        self.closure_count += 1
        self.is_failing &= self.closure_count < MIN_CLOSURES_TO_CLEAR


class _BilateralEvidence:
    """Evidence that neither eye closes, from elapsed time and partial blinks or closures. The threshold is 1."""

    def __init__(self, no_closure_timeout_s: float) -> None:
        self._no_closure_timeout_s = no_closure_timeout_s
        self._baseline_gap_mm = nan
        self._narrowed_s = self._grace_remaining_s = 0.0
        self.evidence_score = 0.0
        self.start_time = nan

    def add_sample(self, time: float, interval_s: float, gap_mm: float) -> None:
        """Add `interval_s` of observation at `time`. `gap_mm` is the smaller of the two eye gaps."""
        self._grace_remaining_s -= interval_s
        # A low frame rate misses the closed phase of most blinks, so the interval is capped.
        self.add_evidence(time, min(interval_s, MAX_TIMING_INTERVAL_S) / self._no_closure_timeout_s)
        if isnan(self._baseline_gap_mm):
            self._baseline_gap_mm = gap_mm
        self._baseline_gap_mm += (gap_mm - self._baseline_gap_mm) * interval_s / BASELINE_TIME_CONSTANT_S
        if gap_mm > MAX_NARROWED_GAP_RATIO * self._baseline_gap_mm:
            self._narrowed_s = 0.0
            return
        if self._narrowed_s < MIN_SUSTAINED_S <= self._narrowed_s + interval_s:
            self.add_evidence(time, 1 / MIN_PARTIAL_CLOSURES)
        self._narrowed_s += interval_s

    def add_evidence(self, time: float, weight: float) -> None:
        """Add `weight` to `evidence_score` at `time`, except during the grace period."""
        if self._grace_remaining_s <= 0:
            self.start_time = self.start_time if self.evidence_score else time
            self.evidence_score += weight

    def record_closure(self) -> None:
        """Reset the evidence and start the grace period."""
        self.evidence_score, self._grace_remaining_s = 0.0, CLOSURE_GRACE_PERIOD_S


class IncompleteClosureDetector:
    """Reports an eye that stays open while the other closes, or both eyes if neither closes."""

    def __init__(
        self,
        max_closed_gap_mm: float = MAX_CLOSED_GAP_MM,
        min_failed_blinks: int = MIN_FAILED_BLINKS,
        no_closure_timeout_s: float = NO_CLOSURE_TIMEOUT_S,
    ) -> None:
        """Configure the detector.

        Args:
            max_closed_gap_mm: The largest gap of a closed eye.
            min_failed_blinks: The number of failed blinks, without a closure between them, that flags one eye.
            no_closure_timeout_s: The observed time without any closure that flags both eyes.
        """
        self._max_closed_gap_mm, self._min_failed_blinks = max_closed_gap_mm, min_failed_blinks
        self._eyes = (_EyeClosureState(), _EyeClosureState())
        self._clock = ObservationClock()
        self._bilateral_evidence = _BilateralEvidence(no_closure_timeout_s)

    def mark_gap(self) -> None:
        """Exclude the interval before the next sample from the observed time."""
        self._clock.mark_gap()

    def add_sample(self, time: float, gaps_mm: Sequence[float]) -> None:
        """Add both eyes' `gaps_mm` at `time`, in seconds. Any NaN marks a gap in the stream."""
        if any(map(isnan, gaps_mm)):
            self.mark_gap()
            return
        interval_s = self._clock.advance_time(time)
        self._bilateral_evidence.add_sample(time, interval_s, min(gaps_mm))
        for eye, gap_mm, other_gap_mm in zip(self._eyes, gaps_mm, gaps_mm[::-1], strict=True):
            if gap_mm <= self._max_closed_gap_mm:
                self._record_closed_sample(eye)
            elif gap_mm > self._max_closed_gap_mm + LID_LAG_THRESHOLD_MM:
                eye.is_closed = False
            if other_gap_mm <= self._max_closed_gap_mm and self._is_lagging(gap_mm, other_gap_mm):
                self._record_open_sample(eye, time, interval_s)
            elif eye.is_closed or other_gap_mm > self._max_closed_gap_mm + LID_LAG_THRESHOLD_MM:
                eye.sustained_open_s = 0.0

    def add_blink(self, time: float, gaps_mm: Sequence[float], closures: Sequence[float]) -> None:
        """Add the blink at `time`, with each eye's minimum gap in `gaps_mm` and closed fraction in `closures`."""
        if any(map(isnan, (*gaps_mm, *closures))):
            return
        for side, eye in enumerate(self._eyes):
            gap_mm, other_gap_mm, other_closure = gaps_mm[side], gaps_mm[1 - side], closures[1 - side]
            # If neither eye closes, the gap difference alone would flag an eye that is merely wider.
            has_smaller_closure = (
                other_closure >= MIN_CLOSURE_FRACTION and closures[side] < LAG_RATIO_THRESHOLD * other_closure
            )
            if self._is_lagging(gap_mm, other_gap_mm) and (
                other_gap_mm <= self._max_closed_gap_mm or has_smaller_closure
            ):
                eye.record_failure(time, 1 / self._min_failed_blinks)
        self._bilateral_evidence.add_evidence(time, (1 - max(closures)) / MIN_PARTIAL_BLINKS)

    def get_finding(self) -> Finding | None:
        """Return the active finding, if any."""
        failing_eyes = [(side, eye) for side, eye in zip(SIDES, self._eyes, strict=True) if eye.is_failing]
        if self._bilateral_evidence.evidence_score >= 1:
            return Finding(self._bilateral_evidence.start_time, "Neither eye is shutting fully.", "both")
        if len(failing_eyes) == 2:
            start_time = min(eye.start_time for eye in self._eyes)
            return Finding(start_time, "Each eye has stayed open while the other closed.", "both")
        for side, eye in failing_eyes:
            return Finding(
                eye.start_time, f"The {side} eye does not shut fully when the other eye closes.", side
            )
        return None

    def _is_lagging(self, gap_mm: float, other_gap_mm: float) -> bool:
        return gap_mm > self._max_closed_gap_mm and gap_mm - other_gap_mm >= LID_LAG_THRESHOLD_MM

    def _record_closed_sample(self, eye: _EyeClosureState) -> None:
        if not eye.is_closed:
            eye.record_closure()
        eye.is_closed, eye.last_closed_time = True, self._clock.elapsed_s
        self._bilateral_evidence.record_closure()

    def _record_open_sample(self, eye: _EyeClosureState, time: float, interval_s: float) -> None:
        if eye.sustained_open_s < MIN_SUSTAINED_S <= eye.sustained_open_s + interval_s:
            is_possible_wink = self._clock.elapsed_s - eye.last_closed_time < WINK_WINDOW_S
            eye.record_failure(time - MIN_SUSTAINED_S, 0.5 if is_possible_wink else 1.0)
        eye.sustained_open_s += interval_s
