"""Computes the clinical measures of each side of a face in the head frame, as a vector of named channels."""

from dataclasses import dataclass
from math import asin, atan2, degrees, hypot, inf, nan

import numpy as np

from hemiflow.face.anatomy import (
    LOWER_LIP,
    LOWER_LIP_INSIDE,
    NOSE_BASE,
    SIDES,
    UPPER_LIP_INSIDE,
    parse_indices,
    stack_side_indices,
)
from hemiflow.face.face import Face
from hemiflow.face.geometry import Array
from hemiflow.face.head_frame import AlignedFace, HeadFrame, ScaleSource, compute_pupil_distance
from hemiflow.face.turn_correction import ParallaxCorrector
from hemiflow.face.validity import Fault, find_fault

_BILATERAL_MEASURES = (
    ("eye_gap", "mm"),
    ("brow_height", "mm"),
    ("mouth_corner_x", "mm"),
    ("mouth_corner_y", "mm"),
    ("ear", ""),
    ("mrd1", "mm"),
    ("mrd2", "mm"),
    ("commissure_excursion", "mm"),
    ("smile_angle", "deg"),
    ("dental_show", "mm"),
    ("upper_lip_y", "mm"),
    ("lower_lip_y", "mm"),
)
_GAZE_MEASURES = (("gaze_x", "deg"), ("gaze_y", "deg"))


def _make_channel(*name_parts: str, unit: str) -> tuple[str, str]:
    return "_".join(part for part in (*name_parts, unit) if part), unit


CHANNELS: tuple[tuple[str, str], ...] = (
    ("face", ""),
    ("valid", ""),
    *(
        _make_channel(measure_name, side, unit=unit)
        for measure_name, unit in _BILATERAL_MEASURES + _GAZE_MEASURES
        for side in SIDES
    ),
    *(_make_channel("asymmetry", measure_name, unit=unit) for measure_name, unit in _BILATERAL_MEASURES),
    ("mouth_width_mm", "mm"),
    ("mouth_open_mm", "mm"),
    ("head_yaw_deg", "deg"),
    ("head_pitch_deg", "deg"),
    ("head_roll_deg", "deg"),
    ("quality_pixels_per_mm", "px/mm"),
    ("quality_sharpness", ""),
    ("quality_contrast", ""),
    ("quality_in_view", ""),
    ("quality_covered", ""),
    ("quality_confidence", ""),
    ("quality_fault", ""),
)
"""Each channel's name and unit. An asymmetry is left minus right."""

_FACIAL_CHANNEL_COUNT = CHANNELS.index(("head_yaw_deg", "deg")) - 2
_NO_FACE_VALUES = np.array([0, 0, *[nan] * (len(CHANNELS) - 3), Fault.NO_FACE])
_EYEBALL_RADIUS_MM = 12.0
_PUPIL_OFFSET_MM = (1.0, 2.0)
"""The lateral and upward offset from the midpoint of an eye's canthi to its pupil, at a straight-ahead gaze."""
_MIN_IRIS_VISIBLE_GAP_MM = 3.0

# In the order in which `_measure_side` unpacks them. The 68-point layout substitutes neighbors for those it lacks.
_EYE_INDEX_TEXT = "33 133 160 158 144 153"
_MESH_LANDMARK_INDICES = stack_side_indices(
    parse_indices(f"{_EYE_INDEX_TEXT} 159 145 468 105 52 61 39 181 81 178")
)
_IBUG_LANDMARK_INDICES = stack_side_indices(
    parse_indices(f"{_EYE_INDEX_TEXT} 158 153 468 105 105 61 39 91 82 87")
)


@dataclass(slots=True)
class MeasuredFace:
    """One face's measurement, with the calibration as it was after that face."""

    face: Face
    aligned_face: AlignedFace | None
    """None if no face was found."""
    fault: Fault
    facial_values: list[float] | None
    """The channels from `eye_gap_left_mm` to `mouth_open_mm`, or None if the face is invalid."""
    rest_mm: Array | None
    """The calibration's resting mesh, shape (478, 3), or None before the first valid face."""
    scale_source: ScaleSource | None

    @property
    def pupil_distance_mm(self) -> float:
        """The calibration's pupil distance, or NaN before the first valid face."""
        return nan if self.rest_mm is None else compute_pupil_distance(self.rest_mm)

    def to_channels(self) -> Array:
        """Return a new array of the values of `CHANNELS`. An invalid face has only pose and quality."""
        face, aligned_face, fault = self.face, self.aligned_face, self.fault
        if aligned_face is None:
            return _NO_FACE_VALUES.copy()
        facial_values = self.facial_values or [nan] * _FACIAL_CHANNEL_COUNT
        pose = (aligned_face.yaw_deg, aligned_face.pitch_deg, aligned_face.roll_deg)
        quality = (face.sharpness, face.contrast, face.in_view, face.covered, face.confidence, fault)
        return np.array(
            [1, fault is Fault.NONE, *facial_values, *pose, aligned_face.pixels_per_mm, *quality], np.float64
        )


class FacialMeasures:
    """Measures one subject's faces in time order, and calibrates on the first valid face with an open eye."""

    def __init__(self, pupil_distance_mm: float | None = None) -> None:
        """Take the scale from `pupil_distance_mm`, or estimate it if that is None.

        Raises:
            SettingError: `pupil_distance_mm` is outside the range of 35 to 85.
        """
        self._pupil_distance_mm = pupil_distance_mm
        self.reset_calibration()

    def reset_calibration(self) -> None:
        """Discard the calibration, because the next face is another subject's or has another reference frame."""
        self.head_frame = HeadFrame(self._pupil_distance_mm)
        self._reference_time = -inf
        self._parallax_corrector: ParallaxCorrector | None = None

    def place(self, face: Face) -> tuple[AlignedFace | None, Fault]:
        """Update the calibration with `face`, and return it in the head frame (None if missing) with its fault."""
        if not face.found:
            return None, Fault.NO_FACE
        # Always false for faces from a landmark table, whose `reference_time` is NaN.
        if abs(face.reference_time - self._reference_time) > 0:
            self.reset_calibration()
            self._reference_time = face.reference_time
        aligned_face = self.head_frame.place(face)
        fault = find_fault(face, aligned_face)
        if fault is Fault.NONE and not self.head_frame.is_calibrated:
            self.head_frame.learn(face)
            aligned_face = self.head_frame.place(face)
            self._parallax_corrector = (
                ParallaxCorrector(aligned_face.points_mm, aligned_face.yaw_deg) if face.has_mesh else None
            )
        if fault is Fault.NONE and self.head_frame.calibrate_scale_from_depth(face, aligned_face):
            aligned_face = self.head_frame.place(face)
        if fault is Fault.NONE and self._parallax_corrector:
            aligned_face.points_mm[:] = self._parallax_corrector.correct_points(
                face.time, aligned_face.points_mm, aligned_face.yaw_deg
            )
        return aligned_face, fault

    def measure(self, face: Face) -> Array:
        """Return the values of `CHANNELS` for `face`. The facial channels of an invalid face are NaN."""
        return self.measure_face(face).to_channels()

    def measure_face(self, face: Face) -> MeasuredFace:
        """Update the calibration with `face`, and return its measurement. Faces must come in time order."""
        aligned_face, fault = self.place(face)
        rest_mm, facial_values = self.head_frame.rest_mm, None
        if aligned_face is not None and rest_mm is not None and fault is Fault.NONE:
            facial_values = measure_points(aligned_face.points_mm, rest_mm)
        return MeasuredFace(face, aligned_face, fault, facial_values, rest_mm, self.head_frame.scale_source)


def measure_points(points_mm: Array, rest_mm: Array) -> list[float]:
    """Return the values of the channels from `eye_gap_left_mm` to `mouth_open_mm`.

    `points_mm` is the face and `rest_mm` its resting mesh, both of shape (478, 3) and in the same head frame.
    """
    landmark_indices = _IBUG_LANDMARK_INDICES if np.isnan(points_mm[468, 0]) else _MESH_LANDMARK_INDICES
    # The right side is mirrored, so that x is lateral on both sides and one function measures either.
    mirror_signs = [[[1, 1]], [[-1, 1]]]
    side_points = (points_mm[landmark_indices, :2] * mirror_signs).tolist()
    rest_eyes = (rest_mm[landmark_indices[:, :8], :2] * mirror_signs).tolist()
    lower_lip_center_y, nose_base_y = points_mm.item(LOWER_LIP, 1), rest_mm.item(NOSE_BASE, 1)
    left_values, right_values = (
        _measure_side(points, rest_eye, lower_lip_center_y, nose_base_y)
        for points, rest_eye in zip(side_points, rest_eyes, strict=True)
    )
    right_values[-2] *= -1  # A positive gaze_x is towards the subject's left for both eyes.
    return [
        *(value for pair in zip(left_values, right_values, strict=True) for value in pair),
        *(left_values[index] - right_values[index] for index in range(len(_BILATERAL_MEASURES))),
        left_values[2] + right_values[2],
        max(points_mm.item(UPPER_LIP_INSIDE, 1) - points_mm.item(LOWER_LIP_INSIDE, 1), 0),
    ]


def _measure_side(
    points: list[list[float]], rest_eye: list[list[float]], lower_lip_center_y: float, nose_base_y: float
) -> list[float]:
    """Return one side's `_BILATERAL_MEASURES` and `_GAZE_MEASURES`.

    `points` holds its 16 landmarks and `rest_eye` the first 8 at rest, each as lateral x and upward y in mm.
    """
    outer_canthus, inner_canthus = points[:2]
    upper_lid_outer, upper_lid_inner, lower_lid_outer, lower_lid_inner = points[2:6]
    upper_lid, lower_lid, iris = points[6:9]
    brow_top, brow_bottom, mouth_corner, upper_lip, lower_lip, upper_lip_inside, lower_lip_inside = points[9:]
    gap_mm = max(upper_lid[1] - lower_lid[1], 0)
    # An open eye's canthi locate its socket better than the resting mesh does, but they move down as it closes.
    canthus_weight = min(max(4 * gap_mm / max(rest_eye[6][1] - rest_eye[7][1], 1) - 2.4, 0), 1)
    eye_x, eye_y = (
        (
            canthus_weight * (outer_canthus[axis] + inner_canthus[axis])
            + (1 - canthus_weight) * (rest_eye[0][axis] + rest_eye[1][axis])
        )
        / 2
        + offset_mm
        for axis, offset_mm in enumerate(_PUPIL_OFFSET_MM)
    )
    outer_gap_mm = max(upper_lid_outer[1] - lower_lid_outer[1], 0)
    inner_gap_mm = max(upper_lid_inner[1] - lower_lid_inner[1], 0)
    eye_width_mm = hypot(outer_canthus[0] - inner_canthus[0], outer_canthus[1] - inner_canthus[1])
    iris_x, iris_y = iris if gap_mm > _MIN_IRIS_VISIBLE_GAP_MM else (nan, nan)
    return [
        gap_mm,
        (brow_top[1] + brow_bottom[1]) / 2 - eye_y,
        mouth_corner[0],
        mouth_corner[1] - nose_base_y,
        (outer_gap_mm + inner_gap_mm) / (2 * eye_width_mm or nan),
        upper_lid[1] - iris_y,
        iris_y - lower_lid[1],
        hypot(mouth_corner[0], mouth_corner[1] - lower_lip_center_y),
        90 + degrees(atan2(mouth_corner[1] - lower_lip_center_y, mouth_corner[0])),
        max(upper_lip_inside[1] - lower_lip_inside[1], 0),
        upper_lip[1] - nose_base_y,
        lower_lip[1] - nose_base_y,
        _compute_gaze_angle_deg(iris_x - eye_x),
        _compute_gaze_angle_deg(iris_y - eye_y),
    ]


def _compute_gaze_angle_deg(offset_mm: float) -> float:
    return degrees(asin(offset_mm / _EYEBALL_RADIUS_MM)) if abs(offset_mm) < _EYEBALL_RADIUS_MM else nan
