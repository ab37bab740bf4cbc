"""Measures rest and every movement in one posture series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from hemiflow.face.examination.excursions import Excursion, SustainedPosture, measure_movement, measure_rest
from hemiflow.face.examination.movement_specs import CLOSURE_MOVEMENTS, EYE_REGION, MOVEMENT_SPECS
from hemiflow.face.examination.posture_series import PostureSeries
from hemiflow.face.examination.rest_symmetry import compute_resting_measures
from hemiflow.face.examination.result import ClosureResult, DisplacementCurve, MovementResult, RestResult
from hemiflow.face.geometry import Array
from hemiflow.face.movements import Step
from hemiflow.face.regions import EYE_GAP_SLICE, MIN_OPEN_EYE_GAP_MM

MAX_CURVE_POINTS = 200
MIN_BLINK_FRACTION = 0.15
_MAX_FRAME_INTERVAL_FOR_BLINKS_S = 0.15
_BLINK_MARGIN_S = 0.15


@dataclass(frozen=True)
class Measurements:
    """The resting posture and the excursions of one posture series."""

    series: PostureSeries
    rest: SustainedPosture
    excursions: dict[str, Excursion]
    has_millimeters: bool
    """False if the postures were derived from animation units, so that their lengths are only nominal."""

    @classmethod
    def from_steps(
        cls, series: PostureSeries, steps: Sequence[Step], *, has_millimeters: bool
    ) -> "Measurements":
        """Measure `series` during `steps`. A movement without a step gets the status `missing`."""
        rest = measure_rest(series, steps)
        excursions = {
            movement: measure_movement(series, movement, steps, rest) for movement in MOVEMENT_SPECS
        }
        if not has_millimeters and excursions["whistle"].is_measured:
            reason = "The units give one pucker for both sides."
            excursions["whistle"] = replace(excursions["whistle"], status="missing", reason=reason)
        return cls(series, rest, excursions, has_millimeters)

    @property
    def sustained_postures(self) -> dict[str, SustainedPosture]:
        """Rest and the excursions, by movement name."""
        return {"rest": self.rest, **self.excursions}

    def compute_blink_closures(self) -> list[float]:
        """Return, for each blink, the fraction of its resting gap by which the stronger eye closed."""
        # A low frame rate misses the minimum gap, so complete blinks would be measured as partial.
        if not self.rest.is_measured or self.series.interval_s > _MAX_FRAME_INTERVAL_FOR_BLINKS_S:
            return []
        series, rest = self.series, self.rest.posture[:, None]
        narrowing = (series.filtered_postures - series.postures)[EYE_GAP_SLICE] / np.maximum(
            rest[EYE_GAP_SLICE], MIN_OPEN_EYE_GAP_MM
        )
        closure = (
            EYE_REGION.compute_normalized_displacement(series.postures, rest).max(axis=0)
            / EYE_REGION.nominal_mm
        )
        blinks = series.segment_mask("rest", narrowing.max(axis=0) >= MIN_BLINK_FRACTION, _BLINK_MARGIN_S)
        return [float(closure[series.get_step_slice(blink)].max()) for blink in blinks]

    def to_rest_result(self, points_mm: Array | None) -> RestResult:
        """Summarize rest. `points_mm` has the resting landmarks, shape (68, 2), if there are any."""
        rest = self.rest
        measures = compute_resting_measures(self._to_mm(rest.posture))
        return RestResult(
            rest.status, rest.reason, _to_intervals(rest.steps), rest.time_s, measures, points_mm
        )

    def to_movement_result(self, movement: str, normal_percent: float) -> MovementResult:
        """Summarize `movement`. A side can be the weaker only below `normal_percent` of the other."""
        excursion = self.excursions[movement]
        left_mm, right_mm = self._to_mm(excursion.displacement_mm).tolist()
        result = MovementResult(
            status=excursion.status,
            reason=excursion.reason,
            measure=excursion.spec.measure_description,
            steps=_to_intervals(excursion.steps),
            peak_s=excursion.time_s,
            left_mm=left_mm,
            right_mm=right_mm,
            share_percent=excursion.compute_ratio_percent(),
            # A flaccid cheek can inflate further, so the smaller puff does not identify the weak side.
            weaker_side=None if movement == "cheek_puff" else excursion.find_weaker_side(normal_percent),
            curve=self._sample_curve(excursion),
        )
        if movement not in CLOSURE_MOVEMENTS:
            return result
        gap_left_mm, gap_right_mm = self._to_mm(excursion.posture[EYE_GAP_SLICE]).tolist()
        return ClosureResult(**vars(result), gap_left_mm=gap_left_mm, gap_right_mm=gap_right_mm)

    def _to_mm(self, lengths: Array) -> Array:
        return lengths * (1 if self.has_millimeters else nan)

    def _sample_curve(self, excursion: Excursion) -> DisplacementCurve | None:
        """Return at most `MAX_CURVE_POINTS` frames of the step that contains the peak."""
        series, spec = self.series, excursion.spec
        if (step := excursion.representative_step) is None:
            return None
        times = series.all_times[(series.all_times >= step.start_s) & (series.all_times < step.end_s)]
        times = times[:: -(-len(times) // MAX_CURVE_POINTS)]
        indices = np.searchsorted(series.valid_times, times).clip(max=len(series.valid_times) - 1)
        displacement = spec.compute_displacement(series.postures[:, indices], self.rest.posture[:, None])
        displacement[:, series.valid_times[indices] != times] = nan
        left, right = displacement if self.has_millimeters else 100 * displacement / spec.nominal_mm
        return DisplacementCurve(times, left, right, "mm" if self.has_millimeters else "%")


def _to_intervals(steps: Sequence[Step]) -> list[tuple[float, float]]:
    return [(step.start_s, step.end_s) for step in steps]
