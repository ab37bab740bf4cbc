"""Accumulates the faces or animation units of an examination, and computes its result."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hemiflow.engine.errors import InputError
from hemiflow.face.examination import gaber
from hemiflow.face.examination.animation_units import (
    ANIMATION_UNIT_NAMES,
    BROW_LOWERER_SLICE,
    CHEEK_PUFF_SLICE,
    CORNER_PULLER_SLICE,
    EYE_CLOSED_SLICE,
    compute_nominal_postures,
    estimate_units,
)
from hemiflow.face.examination.classification import Cutoffs, classify_weakness
from hemiflow.face.examination.gaber import GaberResult, UnitOrigin
from hemiflow.face.examination.measurements import Measurements
from hemiflow.face.examination.movement_classifier import MovementClassifier, classify_movement
from hemiflow.face.examination.posture import PostureBuffer
from hemiflow.face.examination.posture_series import PostureSeries
from hemiflow.face.examination.reconciliation import (
    ModalityResult,
    find_side_conflict,
    mark_side_unconfirmed,
    reconcile_modalities,
)
from hemiflow.face.examination.result import DataQuality, ExaminationResult
from hemiflow.face.examination.scales import ScaleInputs, estimate_scales
from hemiflow.face.examination.segmentation import find_steps
from hemiflow.face.examination.synkinesis import find_synkinesis
from hemiflow.face.eye_aspect_ratio import BilateralDifference, compute_bilateral_difference
from hemiflow.face.face import Face
from hemiflow.face.geometry import Array, compute_median_column
from hemiflow.face.measures import FacialMeasures, MeasuredFace
from hemiflow.face.movements import Step
from hemiflow.face.validity import ADVICE, Fault

__all__ = ["Cutoffs", "ExaminationAccumulator", "Examiner"]

MAX_FRAMES = 500_000

_DEFAULT_CUTOFFS = Cutoffs()
_REQUIRED_UNIT_INDICES = np.r_[EYE_CLOSED_SLICE, BROW_LOWERER_SLICE, CORNER_PULLER_SLICE]


def _check_frame_limit(times: Sequence[float]) -> None:
    if len(times) >= MAX_FRAMES:
        raise InputError(
            f"The examination exceeds the limit of {MAX_FRAMES:,} frames. Set the source's duration."
        )


class ExaminationAccumulator:
    """Accumulates measured faces, animation units or both, in time order, and computes their result.

    With both, the units go to Gaber's modules, cross-check the video's verdict, and replace it if the video shows
    too few movements.
    """

    def __init__(
        self,
        cutoffs: Cutoffs = _DEFAULT_CUTOFFS,
        classifier: MovementClassifier = classify_movement,
        *,
        units_from: UnitOrigin = "sensor",
        may_estimate_units: bool = True,
    ) -> None:
        """`cutoffs` sets the categories, and `classifier` decides Gaber's ability module.

        `units_from` labels the added units in the result. With `may_estimate_units`, units estimated from the
        video replace added ones that contain no movement.
        """
        self._units_from, self._may_estimate_units = units_from, may_estimate_units
        self._cutoffs, self._classifier = cutoffs, classifier
        self._face_times, self._unit_times, self._units = array("d"), array("d"), array("d")
        self._faults: list[Fault] = []
        self._posture_buffer = PostureBuffer()
        self._latest_face: MeasuredFace | None = None

    def add_measured_face(self, measured: MeasuredFace) -> None:
        """Add the next frame's `measured` face. Raises `InputError` beyond `MAX_FRAMES` frames."""
        previous, self._latest_face = self._latest_face, measured
        if previous and previous.scale_source not in (None, "depth") and measured.scale_source == "depth":
            # Depth became available late (the subject was too close), and all frames must use one scale.
            self._posture_buffer.rescale_lengths(measured.pupil_distance_mm / previous.pupil_distance_mm)
        _check_frame_limit(self._face_times)
        self._face_times.append(measured.face.time)
        self._faults.append(measured.fault)
        if measured.aligned_face and measured.facial_values:
            self._posture_buffer.append_face(measured.face, measured.aligned_face, measured.facial_values)

    def add_units(self, time: float, values: ArrayLike) -> None:
        """Add the animation units at `time`, in seconds.

        `values` has shape (17,), in the order of `ANIMATION_UNIT_NAMES`, with NaN for a missing unit.

        Raises:
            InputError: If `values` has another shape, or beyond `MAX_FRAMES` frames.
        """
        units = np.array(values, np.float64)
        if units.shape != (len(ANIMATION_UNIT_NAMES),):
            raise InputError(
                f"add_units expects {len(ANIMATION_UNIT_NAMES)} animation units, but values has shape {units.shape}."
            )
        _check_frame_limit(self._unit_times)
        self._unit_times.append(time)
        self._units.frombytes(units.tobytes())

    def compute_result(self, steps: Sequence[Step] | None) -> ExaminationResult:
        """Grade the movements in `steps`, or those that segmentation finds if `steps` is None."""
        normal_percent = self._cutoffs.normal
        video = self._evaluate_modality(self._build_face_series(), steps, has_millimeters=True)
        selected, units, side_conflict = video, None, None
        if self._units:
            units = self._evaluate_modality(self._build_unit_series()[0], steps, has_millimeters=False)
            side_conflict = find_side_conflict(video, units, normal_percent)
            selected = (
                reconcile_modalities(video, units, side_conflict)
                if self._posture_buffer
                else mark_side_unconfirmed(units)
            )
        measurements, verdict = selected.measurements, selected.verdict
        rest, excursions = measurements.rest, measurements.excursions
        has_millimeters = measurements.has_millimeters
        if verdict.affected_side == "undetermined":
            verdict = replace(verdict, reasons=[*self._list_framing_hints(), *verdict.reasons])
        synkinesis = find_synkinesis(rest, excursions, verdict.affected_side)
        scale_inputs = ScaleInputs(
            rest, excursions, synkinesis, verdict.affected_side, normal_percent, has_millimeters
        )
        if not has_millimeters:
            synkinesis = [replace(entry, left_mm=nan, right_mm=nan) for entry in synkinesis]
        movements = {name: measurements.to_movement_result(name, normal_percent) for name in excursions}
        if side_conflict:
            movements = {name: replace(movement, weaker_side=None) for name, movement in movements.items()}
        return ExaminationResult(
            verdict=verdict,
            cutoffs=self._cutoffs,
            steps_from="found" if steps is None else "given",
            movements=movements,
            rest=measurements.to_rest_result(self._compute_resting_points(measurements)),
            synkinesis=synkinesis,
            finding_from="video" if has_millimeters else self._units_from,
            sides_disputed=side_conflict is not None,
            gaber=self._run_gaber_modules(video, units, is_disputed=side_conflict is not None),
            feng=self._compare_eye_curves(measurements),
            scales=estimate_scales(scale_inputs),
            quality=self._compute_quality(measurements.series),
        )

    def _evaluate_modality(
        self, series: PostureSeries, steps: Sequence[Step] | None, *, has_millimeters: bool
    ) -> ModalityResult:
        effective_steps = find_steps(series) if steps is None else steps
        measurements = Measurements.from_steps(series, effective_steps, has_millimeters=has_millimeters)
        verdict = classify_weakness(
            measurements.rest,
            measurements.excursions,
            measurements.compute_blink_closures(),
            self._cutoffs,
            was_prompted=steps is not None,
        )
        return ModalityResult(measurements, verdict)

    def _build_face_series(self) -> PostureSeries:
        times = np.array(self._face_times)
        return PostureSeries(
            times[np.equal(self._faults, Fault.NONE)], self._posture_buffer.get_field("posture"), times
        )

    def _build_unit_series(self) -> tuple[PostureSeries, Array]:
        """Return the series derived from the units, and the units of its valid frames, shape (17, n)."""
        times = np.array(self._unit_times)
        units = np.array(self._units).reshape(-1, len(ANIMATION_UNIT_NAMES)).T
        is_valid = np.isfinite(units[_REQUIRED_UNIT_INDICES]).all(axis=0)
        valid_units = units[:, is_valid]
        return PostureSeries(times[is_valid], compute_nominal_postures(valid_units), times), valid_units

    def _compute_resting_points(self, measurements: Measurements) -> Array | None:
        if measurements.rest.frame_mask is None or not measurements.has_millimeters:
            return None
        return self._posture_buffer.compute_median_points_mm(measurements.rest.frame_mask)

    def _run_gaber_modules(
        self, video: ModalityResult, units: ModalityResult | None, *, is_disputed: bool
    ) -> GaberResult:
        if units is None or (
            self._may_estimate_units and video.observed_movement_count and not units.observed_movement_count
        ):
            return gaber.run_gaber_modules(
                _estimate_sustained_units(video.measurements), self._classifier, "video"
            )
        values, postures = self._build_unit_series()[1], units.measurements.sustained_postures
        median_units = {
            name: compute_median_column(values[:, sustained.frame_mask])
            for name, sustained in postures.items()
            if sustained.frame_mask is not None
        }
        result = gaber.run_gaber_modules(median_units, self._classifier, self._units_from)
        return result.mask_sides() if is_disputed else result

    def _compare_eye_curves(self, measurements: Measurements) -> dict[str, BilateralDifference]:
        ratios, differences = self._posture_buffer.get_field("amplified_ratios"), {}
        for name, excursion in measurements.excursions.items():
            step = excursion.representative_step if measurements.has_millimeters else None
            step_ratios = ratios[:, measurements.series.get_step_slice(step)] if step else ratios[:, :0]
            differences[name] = compute_bilateral_difference(step_ratios)
        return differences

    def _compute_fault_percentages(self) -> dict[Fault, float]:
        counts = Counter(fault for fault in self._faults if fault is not Fault.NONE)
        return {fault: 100 * count / len(self._faults) for fault, count in counts.most_common()}

    def _list_framing_hints(self) -> list[str]:
        percentages = self._compute_fault_percentages()
        if (invalid_percent := sum(percentages.values())) < 20:
            return []
        return [
            f"The face was unfit to measure in {invalid_percent:.0f}% of the frames. {ADVICE[next(iter(percentages))]}"
        ]

    def _compute_quality(self, series: PostureSeries) -> DataQuality:
        frame_count = len(series.all_times)
        scales = self._posture_buffer.get_field("pixels_per_mm")
        latest_face = self._latest_face
        return DataQuality(
            frames=frame_count,
            valid_percent=100 * len(series.valid_times) / frame_count if frame_count else nan,
            rate=1 / series.interval_s if frame_count > 1 else nan,
            pixels_per_mm=float(np.median(scales)) if scales.size else nan,
            pupil_distance_mm=latest_face.pupil_distance_mm if latest_face else nan,
            scale_from=latest_face.scale_source if latest_face and scales.size else None,
            faults={
                fault.name.lower(): percent for fault, percent in self._compute_fault_percentages().items()
            },
        )


class Examiner(ExaminationAccumulator):
    """An examination outside a graph: it calibrates and measures the faces itself."""

    def __init__(
        self,
        pupil_distance_mm: float | None = None,
        cutoffs: Cutoffs = _DEFAULT_CUTOFFS,
        classifier: MovementClassifier = classify_movement,
        *,
        units_from: UnitOrigin = "sensor",
        may_estimate_units: bool = True,
    ) -> None:
        """`pupil_distance_mm` sets the scale; the other parameters are those of `ExaminationAccumulator`.

        Raises `SettingError` if `pupil_distance_mm` is out of range.
        """
        super().__init__(cutoffs, classifier, units_from=units_from, may_estimate_units=may_estimate_units)
        self._measures = FacialMeasures(pupil_distance_mm)

    def add_face(self, face: Face) -> None:
        """Measure and add the next frame's `face`. Raises `InputError` beyond `MAX_FRAMES` frames."""
        self.add_measured_face(self._measures.measure_face(face))

    def result(self, steps: Sequence[Step] | None) -> dict[str, Any]:
        """Return the findings of report.json for `steps`, or for automatically detected steps if it is None."""
        return self.compute_result(steps).to_dict()


def _estimate_sustained_units(measurements: Measurements) -> dict[str, Array]:
    """Return the estimated animation units, shape (17,), of each sustained posture in `measurements`."""
    postures = {
        name: sustained
        for name, sustained in measurements.sustained_postures.items()
        if sustained.frame_mask is not None
    }
    units = {
        name: estimate_units(sustained.posture, measurements.rest.posture)
        for name, sustained in postures.items()
    }
    if "whistle" in units:
        units["whistle"][CHEEK_PUFF_SLICE] = nan  # The contour detects a puffed cheek, not a hollowed one.
    return units
