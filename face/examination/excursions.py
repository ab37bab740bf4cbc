"""Measures the resting posture, and each side's peak displacement from it in each movement."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Literal

import numpy as np

from hemiflow.face.anatomy import SIDES
from hemiflow.face.examination.movement_specs import CLOSURE_MOVEMENTS, MOVEMENT_SPECS, MovementSpec
from hemiflow.face.examination.posture import POSTURE_CHANNELS
from hemiflow.face.examination.posture_series import FrameMask, PostureSeries
from hemiflow.face.geometry import Array, compute_median_column
from hemiflow.face.movements import Step
from hemiflow.face.regions import EYE_GAP_SLICE, HEAD_POSE_SLICE, MIN_OPEN_EYE_GAP_MM

MeasurementStatus = Literal["measured", "missing", "too_little", "poor_view"]

REACTION_TIME_S = 1.0
MIN_VALID_FRACTION = 0.4
MIN_PEAK_FRACTION = 0.85
"""Frames that reach this fraction of the peak displacement belong to the sustained posture."""
MIN_SUSTAINED_S = 0.3
MIN_SYMMETRIC_RATIO = 0.9
MIN_VOLUNTARY_FRACTION = 0.75
"""A one-sided movement that reaches this fraction of `min_symmetric_mm` is too large to be synkinesis."""


def _make_nan_array(size: int = 2) -> Array:
    return np.full(size, nan)


@dataclass(frozen=True, kw_only=True)
class SustainedPosture:
    """The median posture over the frames in `frame_mask`, or the `reason` why none was measured in `steps`."""

    status: MeasurementStatus
    reason: str | None = None
    steps: Sequence[Step] = ()
    frame_mask: FrameMask | None = None
    time_s: float = nan
    """The time of the frame nearest to `posture`."""
    posture: Array = field(default_factory=lambda: _make_nan_array(len(POSTURE_CHANNELS)))

    @property
    def is_measured(self) -> bool:
        """Whether `status` is `measured`."""
        return self.status == "measured"

    @property
    def representative_step(self) -> Step | None:
        """The step that contains `time_s`, if any."""
        return next((step for step in self.steps if step.start_s <= self.time_s < step.end_s), None)


@dataclass(frozen=True, kw_only=True)
class Excursion(SustainedPosture):
    """The peak posture of the movement `spec`. Displacements from rest have shape (2,): left, right."""

    spec: MovementSpec
    displacement_mm: Array = field(default_factory=_make_nan_array)
    normalized_displacement_mm: Array = field(default_factory=_make_nan_array)
    has_alternating_sides: bool = False
    """Whether each side was dominant in some frame, as in winks and smirks. A weak side is never dominant."""

    @property
    def smaller_side(self) -> str:
        """The side with the smaller normalized displacement."""
        return SIDES[int(self.normalized_displacement_mm.argmin())]

    def compute_ratio_percent(self, side: str | None = None) -> float:
        """Return the normalized displacement of `side` as a percentage of the larger one, or NaN if unmeasured.

        `side` defaults to `smaller_side`.
        """
        if not self.is_measured:
            return nan
        return float(
            100
            * self.normalized_displacement_mm[SIDES.index(side or self.smaller_side)]
            / self.normalized_displacement_mm.max()
        )

    def find_weaker_side(self, normal_percent: float) -> str | None:
        """Return the weaker side, `none` if the movement is symmetric, or None if it is unmeasured.

        A side is weaker only if its ratio is below `normal_percent` and its deficit in mm is also abnormal.
        """
        if not self.is_measured:
            return None
        is_weak = (
            self.compute_ratio_percent() < normal_percent
            and self.spec.compute_asymmetry_sign(self.normalized_displacement_mm) != 0
        )
        return self.smaller_side if is_weak else "none"


def measure_rest(series: PostureSeries, steps: Sequence[Step]) -> SustainedPosture:
    """Return the median open-eyed posture of `series` during the rest steps in `steps`."""
    steps = [step for step in steps if step.movement == "rest" and series.is_recorded(step)]
    if not steps:
        return SustainedPosture(status="missing", reason="No rest was recorded.")
    frame_mask = series.make_step_mask(map(_skip_reaction_time, steps)) & series.has_valid_neighbors
    if series.compute_duration_s(frame_mask) < MIN_SUSTAINED_S:
        return SustainedPosture(
            status="poor_view", reason="The face was not seen well enough at rest.", steps=steps
        )
    frame_mask &= series.filtered_postures[EYE_GAP_SLICE].max(axis=0) >= MIN_OPEN_EYE_GAP_MM
    if series.compute_duration_s(frame_mask) < MIN_SUSTAINED_S:
        return SustainedPosture(status="missing", reason="The eyes were shut during the rest.", steps=steps)
    posture, time_s = _find_median_posture(series, frame_mask)
    return SustainedPosture(
        status="measured", steps=steps, frame_mask=frame_mask, time_s=time_s, posture=posture
    )


def measure_movement(
    series: PostureSeries, movement: str, steps: Sequence[Step], rest: SustainedPosture
) -> Excursion:
    """Return the largest sustained excursion from `rest` in `series` during the `steps` of `movement`.

    If it cannot be measured, the result's `status` and `reason` give the cause.
    """
    spec = MOVEMENT_SPECS[movement]
    steps = [step for step in steps if step.movement == movement and series.is_recorded(step)]
    valid_steps = [step for step in steps if series.compute_valid_fraction(step) >= MIN_VALID_FRACTION]

    def make_unmeasured_excursion(status: MeasurementStatus, reason: str) -> Excursion:
        return Excursion(spec=spec, status=status, reason=reason, steps=steps)

    if not steps:
        return make_unmeasured_excursion("missing", f"No {spec.name} was recorded.")
    if not valid_steps:
        return make_unmeasured_excursion(
            "poor_view", f"The face was not seen well enough in the {spec.name}."
        )
    if not rest.is_measured:
        return make_unmeasured_excursion("missing", f"There is no rest to compare the {spec.name} with.")
    if movement in CLOSURE_MOVEMENTS and rest.posture[EYE_GAP_SLICE].min() < MIN_OPEN_EYE_GAP_MM:
        return make_unmeasured_excursion(
            "poor_view", "One eye was nearly shut at rest, so its closure cannot be compared."
        )
    displacements = spec.compute_normalized_displacement(series.filtered_postures, rest.posture[:, None])
    amplitude = displacements.sum(axis=0)
    frame_mask = (
        series.make_step_mask(_trim_carry_over(series, step, amplitude) for step in valid_steps)
        & series.has_valid_neighbors
        & ~np.isnan(amplitude)
    )
    if not frame_mask.any():
        return make_unmeasured_excursion("missing", f"The {spec.measure_description} could not be read.")
    dominant_sides = spec.compute_asymmetry_sign(displacements) * (
        displacements.max(axis=0) >= MIN_VOLUNTARY_FRACTION * spec.min_symmetric_mm
    )
    has_alternating_sides = np.ptp(dominant_sides[frame_mask]) == 2
    # A weak side cannot make a full symmetric movement, so one takes precedence over a larger asymmetric one.
    symmetric_mask = frame_mask & (
        displacements.min(axis=0)
        >= np.maximum(MIN_SYMMETRIC_RATIO * displacements.max(axis=0), spec.min_symmetric_mm)
    )
    if series.compute_duration_s(symmetric_mask) >= MIN_SUSTAINED_S:
        frame_mask = symmetric_mask
    frame_mask &= amplitude >= MIN_PEAK_FRACTION * amplitude[frame_mask].max()
    posture, time_s = _find_median_posture(series, frame_mask)
    normalized_mm = spec.compute_normalized_displacement(posture, rest.posture)
    is_sufficient = (
        normalized_mm.max() >= spec.min_symmetric_mm or spec.compute_asymmetry_sign(normalized_mm) != 0
    )
    return Excursion(
        spec=spec,
        status="measured" if is_sufficient else "too_little",
        reason=None
        if is_sufficient
        else f"Neither side moved far enough in the {spec.name} to compare them.",
        steps=steps,
        frame_mask=frame_mask,
        time_s=time_s,
        posture=posture,
        displacement_mm=spec.compute_displacement(posture, rest.posture),
        normalized_displacement_mm=normalized_mm,
        has_alternating_sides=bool(has_alternating_sides),
    )


def _skip_reaction_time(step: Step) -> Step:
    return Step(
        step.movement, step.start_s + min(REACTION_TIME_S, (step.end_s - step.start_s) / 3), step.end_s
    )


def _trim_carry_over(series: PostureSeries, step: Step, amplitude: Array) -> Step:
    """Drop the reaction time from `step` if `amplitude` starts high, a carry-over from the previous step."""
    step_amplitudes, trimmed_step = amplitude[series.get_step_slice(step)], _skip_reaction_time(step)
    return (
        trimmed_step
        if step_amplitudes[0] > step_amplitudes.max() / 2
        and amplitude[series.get_step_slice(trimmed_step)].size
        else step
    )


def _find_median_posture(series: PostureSeries, frame_mask: FrameMask) -> tuple[Array, float]:
    """Return the median posture in `frame_mask`, and the time of the frame nearest to it in L1 distance."""
    posture = compute_median_column(series.filtered_postures[:, frame_mask])
    residuals = np.nansum(
        np.abs(series.postures[:, frame_mask] - posture[:, None])[: HEAD_POSE_SLICE.start], axis=0
    )
    return posture, float(series.valid_times[frame_mask][residuals.argmin()])
