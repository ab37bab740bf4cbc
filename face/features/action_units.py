"""OpenFace's channels for 18 FACS action units and gaze, and approximate action units from 68 landmarks."""

from collections import deque
from math import inf

import numpy as np

from hemiflow.face.anatomy import MIRROR_INDICES_68
from hemiflow.face.geometry import Array
from hemiflow.face.head_frame import NOMINAL_PUPIL_DISTANCE_MM

# By action unit: two landmark indices, and the change of their distance in mm at full intensity.
# The distance is averaged with that of the mirrored pair.
_UNIT_DEFINITIONS = {
    1: (21, 39, 6.0),  # inner brow raiser
    2: (18, 36, 6.0),  # outer brow raiser
    4: (21, 39, -5.0),  # brow lowerer
    5: (37, 41, 3.0),  # upper lid raiser
    6: (19, 41, -4.0),  # cheek raiser
    7: (37, 41, -5.0),  # lid tightener
    9: (27, 31, -4.0),  # nose wrinkler
    10: (39, 50, -5.0),  # upper lip raiser
    12: (36, 48, -12.0),  # lip corner puller
    14: (48, 62, 5.0),  # dimpler
    15: (39, 48, 6.0),  # lip corner depressor
    17: (33, 8, -6.0),  # chin raiser
    20: (48, 54, 16.0),  # lip stretcher
    23: (51, 62, -3.0),  # lip tightener
    25: (62, 66, 10.0),  # lips part
    26: (33, 8, 16.0),  # jaw drop
    28: (51, 57, -25.0),  # lip suck
    45: (38, 40, -8.0),  # blink
}
PRESENCE_UNITS = tuple(_UNIT_DEFINITIONS)
INTENSITY_UNITS = tuple(unit for unit in _UNIT_DEFINITIONS if unit != 28)


def _make_channel_names(suffix: str) -> tuple[str, ...]:
    return (
        *(f"au{unit:02}_present{suffix}" for unit in PRESENCE_UNITS),
        *(f"au{unit:02}_intensity{suffix}" for unit in INTENSITY_UNITS),
        *(f"gaze_{axis}{suffix}_deg" for axis in "xy"),
    )


CHANNELS = _make_channel_names("")
ESTIMATED_CHANNELS = _make_channel_names("_estimate")

_LANDMARK_PAIRS = np.array([definition[:2] for definition in _UNIT_DEFINITIONS.values()])
_START_INDICES, _END_INDICES = np.stack([_LANDMARK_PAIRS, MIRROR_INDICES_68[_LANDMARK_PAIRS]]).transpose(
    2, 0, 1
)
_INTENSITY_PER_MM = 5 / np.array([definition[2] for definition in _UNIT_DEFINITIONS.values()])
_HAS_INTENSITY = np.isin(PRESENCE_UNITS, INTENSITY_UNITS)
_MAX_BASELINE_SAMPLES = 120
_SAMPLE_INTERVAL_S = 0.5


class ActionUnitEstimator:
    """Estimates action units from landmark distances, relative to their medians over the last minute."""

    def __init__(self) -> None:
        self._samples: deque[Array] = deque(maxlen=_MAX_BASELINE_SAMPLES)
        self._last_sample_time = -inf

    def process_landmarks(self, time: float, points: Array) -> Array:
        """Return the presences (0 or 1) of `PRESENCE_UNITS`, then the intensities (0 to 5) of `INTENSITY_UNITS`.

        `points` has the 68 landmarks at `time`, in seconds, with x and y in its first two columns.
        """
        positions = points[:, 0] + 1j * points[:, 1]
        mm_per_px = (
            2 * NOMINAL_PUPIL_DISTANCE_MM / abs(positions[36] + positions[39] - positions[42] - positions[45])
        )
        distances_mm = np.abs(positions[_START_INDICES] - positions[_END_INDICES]).sum(axis=0) * (
            mm_per_px / 2
        )
        if time - self._last_sample_time >= _SAMPLE_INTERVAL_S:
            self._samples.append(distances_mm)
            self._baseline_mm, self._last_sample_time = np.median(self._samples, axis=0), time
        intensities = np.minimum(np.maximum((distances_mm - self._baseline_mm) * _INTENSITY_PER_MM, 0), 5)
        return np.concatenate([intensities >= 1, intensities[_HAS_INTENSITY]])
