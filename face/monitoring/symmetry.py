"""Online comparison of the two sides in the latest movement of the brows, the eyes and the mouth."""

from collections import deque
from collections.abc import Callable
from math import dist, nan

import numpy as np

from hemiflow.face.geometry import Array, compute_median_row
from hemiflow.face.monitoring.alert_state import ObservationClock
from hemiflow.face.regions import HEAD_POSE_SLICE, MIN_NORMAL_RATIO, REGIONS, FacialRegion, SideComparison
from hemiflow.face.rest import OnlineRestEstimator

SMOOTHING_WINDOW_S = 0.25
MIN_MOVEMENT_DURATION_S = 0.5
"""Excludes blinks and speech, which are shorter."""
HYSTERESIS_RATIO = 0.7
MAX_HEAD_ROTATION_DEG = 12.0
"""Relative to the resting pose. A larger rotation biases the measures enough to resemble a movement."""
MAX_MOVEMENT_AGE_S = 60.0

SYMMETRY_CHANNELS = tuple(
    (f"{region.name}_{name}", unit)
    for region in REGIONS
    for name, unit in (
        ("movement_left_mm", "mm"),
        ("movement_right_mm", "mm"),
        ("share_percent", "%"),
        ("weaker_side", ""),
        ("age_s", "s"),
    )
)


class MovementDetector:
    """Detects the movements of one `region`, and compares the sides at the peak of each."""

    def __init__(self, region: FacialRegion) -> None:
        self.region = region
        self.rest_estimator = OnlineRestEstimator(region.is_full_movement)
        self._latest_comparison: tuple[float, SideComparison] | None = None
        self._previous_comparison: tuple[float, SideComparison] | None = None
        self.reset_movement()

    def reset_movement(self) -> None:
        """End the movement in progress. Its comparison remains available."""
        self._previous_comparison = self._latest_comparison
        self._start_time: float | None = None
        self._peak_mm = 0.0
        self._peak_comparison: SideComparison | None = None

    def add_posture(
        self, time: float, posture: Array, rest: Array, compute_max_activation: Callable[[], Array]
    ) -> None:
        """Add the `posture` at `time`, in seconds, relative to the posture `rest`.

        `compute_max_activation` returns the left and right activation of the most active region.
        """
        normalized_mm = self.region.compute_normalized_displacement(posture, rest).tolist()
        threshold_mm = self.region.min_asymmetric_mm * (1 if self._start_time is None else HYSTERESIS_RATIO)
        if (
            max(normalized_mm) < threshold_mm
            or dist(posture[HEAD_POSE_SLICE], rest[HEAD_POSE_SLICE]) > MAX_HEAD_ROTATION_DEG
        ):
            self.reset_movement()
            return
        if self._start_time is None:
            self._start_time = time
        if sum(normalized_mm) > self._peak_mm:
            self._peak_mm = sum(normalized_mm)
            self._peak_comparison = self.region.compare_sides(posture, rest)
            if self._peak_comparison and _is_possible_synkinesis(
                self._peak_comparison, compute_max_activation()
            ):
                self._peak_comparison = None
        if time - self._start_time >= MIN_MOVEMENT_DURATION_S:
            self._latest_comparison = (
                (time, self._peak_comparison) if self._peak_comparison else self._previous_comparison
            )

    def get_channel_values(self, time: float, max_age_s: float) -> list[float]:
        """Return the region's five `SYMMETRY_CHANNELS` at `time`, or NaN if no movement is within `max_age_s`."""
        if self._latest_comparison is None or time - self._latest_comparison[0] > max_age_s:
            return [nan] * 5
        movement_time, comparison = self._latest_comparison
        return [
            comparison.left_mm,
            comparison.right_mm,
            100 * comparison.ratio,
            comparison.weaker_side,
            time - movement_time,
        ]


def _is_possible_synkinesis(comparison: SideComparison, max_activation: Array) -> bool:
    """Return whether the apparently weaker side is normally active in the most active region.

    Synkinesis moves the weak side along with another region, so that the healthy side appears weaker.
    """
    if comparison.weaker_side == 0:
        return False
    weaker_activation, stronger_activation = max_activation[:: comparison.weaker_side]
    return bool(weaker_activation >= MIN_NORMAL_RATIO * stronger_activation)


class SymmetryMonitor:
    """Computes `SYMMETRY_CHANNELS` from a posture stream. A movement's values expire after `max_age_s`."""

    def __init__(self, max_age_s: float = MAX_MOVEMENT_AGE_S) -> None:
        self._max_age_s = max_age_s
        self._detectors = [MovementDetector(region) for region in REGIONS]
        self._clock = ObservationClock()
        self._smoothing_window: deque[tuple[float, Array]] = deque()

    def mark_gap(self) -> None:
        """End the movements in progress at the next sample."""
        self._clock.mark_gap()

    def process_posture(self, time: float, posture: Array) -> list[float]:
        """Add the `posture` at `time`, in seconds, and return the values of `SYMMETRY_CHANNELS`.

        `posture` is a vector of `POSTURE_INPUT_CHANNELS`. A non-finite value marks a gap.
        """
        if np.isfinite(posture).all():
            self._update_detectors(time, posture)
        else:
            self.mark_gap()
        return [
            value
            for detector in self._detectors
            for value in detector.get_channel_values(time, self._max_age_s)
        ]

    def _update_detectors(self, time: float, posture: Array) -> None:
        interval_s = self._clock.advance_time(time)
        if not interval_s:
            self._smoothing_window.clear()
            for detector in self._detectors:
                detector.reset_movement()
        posture = self._apply_median_filter(time, posture)
        for detector in self._detectors:
            region = detector.region
            detector.rest_estimator.add_posture(
                interval_s,
                posture,
                region.compute_mean_position(posture),
                is_unlikely_rest=region.is_unlikely_rest(posture),
            )
        detectors_with_rest = [
            (detector, detector.rest_estimator.posture)
            for detector in self._detectors
            if detector.rest_estimator.posture is not None
        ]

        def compute_max_activation() -> Array:
            return max(
                (detector.region.compute_activation(posture, rest) for detector, rest in detectors_with_rest),
                key=max,
            )

        for detector, rest in detectors_with_rest:
            detector.add_posture(time, posture, rest, compute_max_activation)

    def _apply_median_filter(self, time: float, posture: Array) -> Array:
        self._smoothing_window.append((time, posture))
        while self._smoothing_window[0][0] < time - SMOOTHING_WINDOW_S:
            self._smoothing_window.popleft()
        return compute_median_row([sample for _, sample in self._smoothing_window])
