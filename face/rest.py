"""Estimates the resting posture without labels, as the posture with the longest dwell time.

`OnlineRestEstimator` clusters one region by its scalar level, which is cheap enough to repeat at every sample.
`estimate_rest_posture` clusters all regions together by pairwise distance.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hemiflow.face.geometry import Array, compute_median_column, compute_median_row
from hemiflow.face.regions import (
    MOUTH_OPENING_INDEX,
    REGIONS,
    BrowRegion,
    EyeRegion,
    has_narrow_eye,
    has_parted_lips,
)

SAMPLE_INTERVAL_S = 0.2
HISTORY_DURATION_S = 60.0
POSTURE_TOLERANCE_MM = 1.0
MIN_DWELL_S = 0.5
MIN_DWELL_FRACTION = 0.2
"""Of the modal posture's dwell time. A transient frown or yawn has less, and so does not become rest."""
UNLIKELY_REST_WEIGHT = 0.1
MAX_REST_SAMPLES = round(HISTORY_DURATION_S / SAMPLE_INTERVAL_S)
MAX_REST_CANDIDATES = 400


class OnlineRestEstimator:
    """Estimates rest as the modal posture of the last minute, unless that is a full movement from another one.

    The exception handles a session that starts with a smile, or consists mostly of practicing one. The estimate is
    in `posture`, which is None until `MIN_DWELL_S` of samples exist.
    """

    def __init__(self, is_full_movement: Callable[[Array, Array], bool]) -> None:
        """Use the predicate `is_full_movement(posture, candidate_rest)` to test the modal posture."""
        self.posture: Array | None = None
        self._is_full_movement = is_full_movement
        self._samples: Array | None = None
        """One row per sample, oldest first: the level, the weight, and the posture vector."""
        self._unsampled_s = 0.0

    def add_posture(
        self, duration_s: float, posture: Array, level_mm: float, *, is_unlikely_rest: bool
    ) -> None:
        """Add a posture, and update the estimate if a sample is due.

        Args:
            duration_s: How long `posture` lasted.
            posture: The posture vector, shape (m,).
            level_mm: The scalar by which postures are clustered. It increases with the movement.
            is_unlikely_rest: Whether to weight the sample by `UNLIKELY_REST_WEIGHT`.
        """
        self._unsampled_s += duration_s
        if self._unsampled_s < SAMPLE_INTERVAL_S:
            return
        weight = UNLIKELY_REST_WEIGHT if is_unlikely_rest else 1.0
        sample = np.concatenate([(level_mm, weight), posture])[None]
        samples = sample[:0] if self._samples is None else self._samples
        while self._unsampled_s >= SAMPLE_INTERVAL_S:
            self._unsampled_s -= SAMPLE_INTERVAL_S
            self._samples = samples = np.concatenate([samples[1 - MAX_REST_SAMPLES :], sample])
        if len(samples) * SAMPLE_INTERVAL_S >= MIN_DWELL_S:
            self.posture = self._estimate_posture(samples[samples[:, 0].argsort(kind="stable")])

    def _estimate_posture(self, sorted_samples: Array) -> Array:
        """Return the resting posture of `sorted_samples`, which ascend by level, from a box-kernel density estimate."""
        levels, weights, postures = sorted_samples[:, 0].copy(), sorted_samples[:, 1], sorted_samples[:, 2:]
        window_starts = levels.searchsorted(levels - POSTURE_TOLERANCE_MM / 2)
        window_ends = levels.searchsorted(levels + POSTURE_TOLERANCE_MM / 2, side="right")
        cumulative_dwell_s = np.concatenate([(0,), weights.cumsum()]) * SAMPLE_INTERVAL_S
        dwell_s = cumulative_dwell_s[window_ends] - cumulative_dwell_s[window_starts]

        def compute_window_median(index: np.intp) -> Array:
            return compute_median_row(postures[window_starts[index] : window_ends[index]])

        modal_index = dwell_s.argmax()
        modal_posture = compute_window_median(modal_index)
        is_lower = levels < levels[modal_index] - 2 * POSTURE_TOLERANCE_MM
        lower_dwell_s = dwell_s * is_lower
        if lower_dwell_s.max() >= _compute_min_dwell_s(dwell_s):
            lower_posture = compute_window_median(lower_dwell_s.argmax())
            if self._is_full_movement(modal_posture, lower_posture):
                return lower_posture
        return modal_posture


def estimate_rest_posture(postures: Array, interval_s: float) -> Array:
    """Return the resting posture, shape (m,), of `postures`, shape (m, n), sampled every `interval_s` seconds.

    It is the modal posture, unless that is a full movement from another sustained posture in which neither the
    brows nor the eyelids are displaced. Each column starts with the values of `POSTURE_INPUT_CHANNELS`.
    """
    stride = -(-postures.shape[1] // MAX_REST_CANDIDATES)
    postures = postures[:, ::stride]
    weights = np.where(has_narrow_eye(postures) | has_parted_lips(postures), UNLIKELY_REST_WEIGHT, 1)
    matches = match_postures(postures, postures)
    dwell_s = matches @ weights * stride * interval_s
    is_modal = matches[dwell_s.argmax()]
    modal_posture = compute_median_column(postures[:, is_modal])
    is_candidate = (dwell_s >= _compute_min_dwell_s(dwell_s)) & ~is_modal
    for region in (BrowRegion(), EyeRegion()):
        is_candidate &= (
            region.compute_displacement(postures, modal_posture[:, None]).max(axis=0)
            < region.max_normal_difference_mm
        )
    for index in sorted(np.flatnonzero(is_candidate), key=lambda index: -dwell_s[index]):
        if any(region.is_full_movement(modal_posture, postures[:, index]) for region in REGIONS):
            return compute_median_column(postures[:, matches[index]])
    return modal_posture


def match_postures(queries: Array, postures: Array) -> NDArray[np.bool_]:
    """Return which columns of `queries`, shape (m, k), and `postures`, shape (m, n), are equal within noise.

    The result has shape (k, n). The RMS difference of the brows, eyes and mouth corners must be below
    `POSTURE_TOLERANCE_MM`.
    """
    query_values, posture_values = queries[:MOUTH_OPENING_INDEX], postures[:MOUTH_OPENING_INDEX]
    squared_distances = (
        np.square(query_values).sum(axis=0)[:, None]
        + np.square(posture_values).sum(axis=0)
        - 2 * query_values.T @ posture_values
    )
    return np.asarray(squared_distances < len(query_values) * POSTURE_TOLERANCE_MM**2)


def _compute_min_dwell_s(dwell_s: Array) -> float:
    """Return the dwell time that a posture needs to replace the modal one, from every posture's `dwell_s`."""
    return max(MIN_DWELL_S, MIN_DWELL_FRACTION * float(dwell_s.max()))
