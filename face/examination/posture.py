"""The posture vector: the facial measures that an examination uses. Pairs are ordered left, right."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hemiflow.face.anatomy import CHIN, MESH_TO_68, SIDES
from hemiflow.face.eye_aspect_ratio import compute_amplified_ratios
from hemiflow.face.face import Face
from hemiflow.face.geometry import Array
from hemiflow.face.head_frame import AlignedFace
from hemiflow.face.measures import CHANNELS
from hemiflow.face.regions import HEAD_POSE_SLICE, POSTURE_INPUT_CHANNELS

_EXTRA_MEASURES = ("upper_lip_y", "lower_lip_y", "commissure_excursion", "mrd1", "mrd2", "cheek")
POSTURE_CHANNELS = (
    *POSTURE_INPUT_CHANNELS,
    *(f"{measure}_{side}_mm" for measure in _EXTRA_MEASURES for side in SIDES),
    "chin_x_mm",
    "chin_y_mm",
)
"""Starts with `POSTURE_INPUT_CHANNELS`, so that the slices and methods of `face.regions` apply."""


def get_side_slice(measure: str) -> slice:
    """Return the slice of a posture that has the left and right values of `measure`, such as `eye_gap`."""
    left_index = POSTURE_CHANNELS.index(f"{measure}_left_mm")
    return slice(left_index, left_index + 2)


UPPER_LIP_SLICE = get_side_slice("upper_lip_y")
LOWER_LIP_SLICE = get_side_slice("lower_lip_y")
CHEEK_SLICE = get_side_slice("cheek")
CHIN_X_INDEX = POSTURE_CHANNELS.index("chin_x_mm")
CHIN_Y_INDEX = POSTURE_CHANNELS.index("chin_y_mm")

_CHANNEL_NAMES = [name for name, _ in CHANNELS]
_SOURCE_CHANNELS = (
    *_CHANNEL_NAMES[_CHANNEL_NAMES.index("eye_gap_left_mm") : _CHANNEL_NAMES.index("head_yaw_deg")],
    *("head_yaw_deg", "head_pitch_deg", "cheek_left_mm", "cheek_right_mm", "chin_x_mm", "chin_y_mm"),
)
_SOURCE_INDICES = np.array([_SOURCE_CHANNELS.index(name) for name in POSTURE_CHANNELS])
_FIXED_POINT_STEPS_PER_MM = 100
_RECORD_DTYPE = np.dtype(
    [
        ("posture", np.float64, len(POSTURE_CHANNELS)),
        ("amplified_ratios", np.float64, 2),
        ("pixels_per_mm", np.float64),
        ("points", np.int16, (68, 2)),  # Fixed point at 0.01 mm, which suffices for drawing.
    ]
)


def compute_posture(face: Face, aligned_face: AlignedFace, facial_values: Sequence[float]) -> Array:
    """Return the values of `POSTURE_CHANNELS` for a valid `face`.

    `face`, `aligned_face` and `facial_values` are the fields of its `MeasuredFace`.
    """
    points_mm = aligned_face.points_mm
    cheeks_mm = (face.cheek_left / aligned_face.pixels_per_mm, face.cheek_right / aligned_face.pixels_per_mm)
    source_values = [
        *facial_values,
        aligned_face.yaw_deg,
        aligned_face.pitch_deg,
        *cheeks_mm,
        *points_mm[CHIN, :2],
    ]
    return np.asarray(np.array(source_values)[_SOURCE_INDICES], np.float64)


class PostureBuffer:
    """One record for each valid face, packed in bytes because a session can last for hours."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def __len__(self) -> int:
        return len(self._buffer) // _RECORD_DTYPE.itemsize

    def append_face(self, face: Face, aligned_face: AlignedFace, facial_values: Sequence[float]) -> None:
        """Append the record of a valid `face`, with `aligned_face` and `facial_values` from its `MeasuredFace`."""
        points_2d_mm, posture = (
            aligned_face.points_mm[MESH_TO_68, :2],
            compute_posture(face, aligned_face, facial_values),
        )
        record = (
            posture,
            compute_amplified_ratios(points_2d_mm),
            aligned_face.pixels_per_mm,
            _to_fixed_point(points_2d_mm),
        )
        self._buffer += np.array(record, _RECORD_DTYPE).tobytes()

    def rescale_lengths(self, scale_factor: float) -> None:
        """Multiply every buffered length by `scale_factor`. Angles and ratios are unchanged."""
        records = self._view_records()
        records["posture"][:, : HEAD_POSE_SLICE.start] *= scale_factor
        records["posture"][:, HEAD_POSE_SLICE.stop :] *= scale_factor
        records["pixels_per_mm"] /= scale_factor
        records["points"] = _to_fixed_point(records["points"] * (scale_factor / _FIXED_POINT_STEPS_PER_MM))

    def get_field(self, name: Literal["posture", "amplified_ratios", "pixels_per_mm"]) -> Array:
        """Return a copy of the field `name` of all records. The last axis indexes the faces."""
        return np.array(self._view_records()[name].T)

    def compute_median_points_mm(self, frame_mask: NDArray[np.bool_]) -> Array:
        """Return the median landmarks in the head frame, shape (68, 2), of the faces in `frame_mask`."""
        points_mm = self._view_records()["points"][frame_mask]
        return np.asarray(np.median(points_mm, axis=0, overwrite_input=True) / _FIXED_POINT_STEPS_PER_MM)

    def _view_records(self) -> NDArray[np.void]:
        """Return a view of the buffer. Do not retain it: a bytearray with a view cannot be resized."""
        return np.frombuffer(self._buffer, _RECORD_DTYPE)


def _to_fixed_point(points_mm: Array) -> Array:
    # Landmarks from a table are unbounded, and must not overflow int16.
    return np.rint(points_mm * _FIXED_POINT_STEPS_PER_MM).clip(-32_000, 32_000)
