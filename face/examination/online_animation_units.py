"""Estimates animation units frame by frame, relative to a resting posture that is estimated online."""

from collections import deque

import numpy as np

from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES, estimate_units
from hemiflow.face.examination.posture import compute_posture
from hemiflow.face.geometry import Array
from hemiflow.face.measures import MeasuredFace
from hemiflow.face.rest import MAX_REST_SAMPLES, SAMPLE_INTERVAL_S, estimate_rest_posture

_REST_UPDATE_INTERVAL_SAMPLES = 5
"""Equivalent to one update per second."""


class OnlineUnitEstimator:
    """Estimates animation units from a face stream. The first valid face is the initial resting posture."""

    def __init__(self) -> None:
        self._samples: deque[Array] = deque(maxlen=MAX_REST_SAMPLES)
        self._sample_count, self._last_sample_time = 0, -np.inf

    def process_face(self, measured: MeasuredFace) -> Array:
        """Return the animation units of the next `measured` face, shape (17,), or NaN if it is invalid."""
        if measured.aligned_face is None or measured.facial_values is None:
            return np.full(len(ANIMATION_UNIT_NAMES), np.nan)
        face = measured.face
        posture = compute_posture(face, measured.aligned_face, measured.facial_values)
        if abs(face.time - self._last_sample_time) >= SAMPLE_INTERVAL_S - 1e-6:
            self._samples.append(posture)
            if self._sample_count % _REST_UPDATE_INTERVAL_SAMPLES == 0:
                self._rest = estimate_rest_posture(np.transpose(self._samples), SAMPLE_INTERVAL_S)
            self._sample_count, self._last_sample_time = self._sample_count + 1, face.time
        return estimate_units(posture, self._rest)
