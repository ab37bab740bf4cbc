"""Transforms a face's points into the head frame, which is fixed to the skull, by Procrustes alignment.

The head frame is in millimeters: x to the subject's left, y up and z forwards. Its origin is on the midline, between
the resting eyes.
"""

from dataclasses import dataclass
from math import atan2, degrees, hypot, isfinite
from typing import Literal

import numpy as np

from hemiflow.engine.errors import SettingError
from hemiflow.face.anatomy import (
    MESH_POINT_COUNT,
    MIRROR_INDICES,
    RIGHT,
    add_mirrored_indices,
    parse_indices,
    stack_side_indices,
)
from hemiflow.face.face import Face
from hemiflow.face.geometry import (
    MIDLINE_ANCHOR_INDICES,
    SKULL_INDICES,
    Array,
    compute_head_axes,
    fit_similarity_transform,
)

IRIS_DIAMETER_MM = 11.77
NOMINAL_PUPIL_DISTANCE_MM = 63.0
MIN_PUPIL_DISTANCE_MM = 35
MAX_PUPIL_DISTANCE_MM = 85

ScaleSource = Literal["given", "depth", "iris", "typical"]

_CANTHUS_INDICES = stack_side_indices(np.r_[RIGHT.outer_canthus, RIGHT.inner_canthus])
_LID_CENTER_INDICES = stack_side_indices(parse_indices("159 145"))
_IRIS_DIAMETER_INDICES = stack_side_indices(RIGHT.iris_rim[::2])
_MIN_OPEN_ASPECT_RATIO = 0.2  # Eye height divided by width.
_MAX_MEAN_RESIDUAL_MM = 12.0
_IMAGE_TO_CAMERA_SIGNS = np.array([1.0, -1.0, -1.0])

# MediaPipe's canonical face (Apache-2.0), by mesh index. It supplies the depths of a face with only 68 landmarks.
_CANONICAL_RIGHT_HALF_MM = {
    **{127: (-77, -3, -55), 234: (-77, -20, -59), 132: (-73, -55, -57), 58: (-67, -74, -52)},
    **{
        172: (-59, -88, -41),
        150: (-41, -106, -15),
        149: (-32, -112, -7),
        148: (-13, -119, 6),
        152: (0, -120, 8),
    },
    **{70: (-57, 16, -6), 63: (-50, 22, 3), 105: (-40, 25, 10), 66: (-28, 25, 16), 107: (-14, 24, 19)},
    **{168: (0, 6, 18), 197: (0, -9, 29), 5: (0, -23, 38), 4: (0, -31, 41)},
    **{98: (-14, -43, 18), 97: (-6, -46, 24), 2: (0, -47, 26)},
    **{
        33: (-44, 0, -3),
        160: (-37, 3, 3),
        158: (-27, 3, 4),
        133: (-19, 0, 3),
        153: (-27, -3, 3),
        144: (-37, -3, 2),
    },
    **{61: (-25, -70, 8), 39: (-14, -61, 20), 37: (-7, -60, 24), 0: (0, -60, 25)},
    **{91: (-18, -75, 14), 84: (-7, -79, 20), 17: (0, -80, 21)},
    **{78: (-22, -69, 6), 82: (-5, -66, 17), 13: (0, -66, 18), 87: (-6, -71, 19), 14: (0, -72, 19)},
}
_CANONICAL_MESH_MM = np.full((MESH_POINT_COUNT, 3), np.nan)
_CANONICAL_RIGHT_INDICES = list(_CANONICAL_RIGHT_HALF_MM)
_CANONICAL_MESH_MM[_CANONICAL_RIGHT_INDICES] = list(_CANONICAL_RIGHT_HALF_MM.values())
_CANONICAL_MESH_MM[MIRROR_INDICES[_CANONICAL_RIGHT_INDICES]] = _CANONICAL_MESH_MM[
    _CANONICAL_RIGHT_INDICES
] * (-1, 1, 1)
_RIGID_68_INDICES = add_mirrored_indices(parse_indices("127 234 33 133 168 197 5 4 98 2"))
_CANONICAL_PSEUDOINVERSE = np.linalg.pinv(
    _CANONICAL_MESH_MM[_RIGID_68_INDICES] - _CANONICAL_MESH_MM[_RIGID_68_INDICES].mean(axis=0)
)


@dataclass(frozen=True, slots=True)
class AlignedFace:
    """A face in the head frame, with the pose and the image scale that the alignment yields."""

    points_mm: Array
    """The mesh in the head frame, shape (478, 3). Points that the face lacks are NaN."""
    yaw_deg: float
    """Positive when the head turns to the subject's left."""
    pitch_deg: float
    """Positive when the chin rises."""
    roll_deg: float
    """Positive when the head leans towards the subject's left shoulder."""
    pixels_per_mm: float
    is_face_shaped: bool
    """False for 68 landmarks that do not fit the canonical face, such as random or misordered points."""


class HeadFrame:
    """Calibrates one subject's resting mesh and scale with `learn`, and aligns their faces to it with `place`."""

    def __init__(self, pupil_distance_mm: float | None = None) -> None:
        """Take the scale from `pupil_distance_mm`, or estimate it if that is None.

        Raises:
            SettingError: `pupil_distance_mm` is outside the range of 35 to 85.
        """
        if (
            pupil_distance_mm is not None
            and not MIN_PUPIL_DISTANCE_MM <= pupil_distance_mm <= MAX_PUPIL_DISTANCE_MM
        ):
            raise SettingError(
                f"has a pupil_distance_mm of {pupil_distance_mm:g} mm, outside the valid range of "
                f"{MIN_PUPIL_DISTANCE_MM} to {MAX_PUPIL_DISTANCE_MM} mm.",
                at=["pupil_distance_mm"],
            )
        self._provided_pupil_distance_mm = pupil_distance_mm
        self._learned_shapes_mm: list[Array] = []
        self._has_observed_open_eye = False
        self.rest_mm: Array | None = None
        """The mean of the learned faces in the head frame, shape (478, 3), or None before `learn`."""
        self.scale_source: ScaleSource | None = None

    @property
    def is_calibrated(self) -> bool:
        """Whether a face with an open eye has been learned, which determines the scale."""
        return self._has_observed_open_eye

    @property
    def pupil_distance_mm(self) -> float | None:
        """The learned pupil distance, or None. Pass it to another visit's `HeadFrame` to use the same scale."""
        return None if self.rest_mm is None else compute_pupil_distance(self.rest_mm)

    def learn(self, face: Face) -> None:
        """Add `face` to the mean resting mesh. A face with both eyes closed is used only until an eye is open.

        Raises:
            ValueError: `face` is missing.
        """
        shape, scale_source = self._normalize_shape(_to_camera_coordinates(face))
        has_open_eye = bool((_compute_eye_aspect_ratios(shape) > _MIN_OPEN_ASPECT_RATIO).any())
        if has_open_eye and not self._has_observed_open_eye:
            self._learned_shapes_mm, self._has_observed_open_eye = [], True
        if has_open_eye or not self._learned_shapes_mm:
            self._learned_shapes_mm.append(shape)
            self.rest_mm, self.scale_source = np.mean(self._learned_shapes_mm, axis=0), scale_source

    def calibrate_scale_from_depth(self, face: Face, aligned_face: AlignedFace) -> bool:
        """Rescale the resting mesh to the depth camera's scale in `face`, and return whether it was rescaled.

        `aligned_face` is the result of `place(face)`. Only the first plausible depth is used, and none if a pupil
        distance was provided.
        """
        if self.rest_mm is None or self.scale_source in ("given", "depth") or not face.pixels_per_mm > 0:
            return False
        scale_factor = aligned_face.pixels_per_mm / face.pixels_per_mm
        pupil_distance_mm = scale_factor * compute_pupil_distance(self.rest_mm)
        # Glasses and hair can corrupt the depth measurement.
        if not MIN_PUPIL_DISTANCE_MM <= pupil_distance_mm <= MAX_PUPIL_DISTANCE_MM:
            return False
        self._learned_shapes_mm = [shape * scale_factor for shape in self._learned_shapes_mm]
        self.rest_mm, self.scale_source = self.rest_mm * scale_factor, "depth"
        return True

    def place(self, face: Face) -> AlignedFace:
        """Align `face` to the resting mesh on its rigid points, or to its own normalized shape before `learn`.

        Raises:
            ValueError: `face` is missing.
        """
        points = _to_camera_coordinates(face)
        rest_mm = self._normalize_shape(points)[0] if self.rest_mm is None else self.rest_mm
        fit_indices = SKULL_INDICES if face.has_mesh else _RIGID_68_INDICES
        rotation, scale, translation = fit_similarity_transform(points[fit_indices], rest_mm[fit_indices])
        left_axis, up_axis, forward_axis = rotation.T.tolist()
        points_mm = points @ (rotation * scale) + translation
        return AlignedFace(
            points_mm,
            yaw_deg=degrees(atan2(-left_axis[2], forward_axis[2])),
            pitch_deg=degrees(atan2(-up_axis[2], hypot(up_axis[0], up_axis[1]))),
            roll_deg=degrees(atan2(up_axis[0], up_axis[1])),
            pixels_per_mm=1 / scale,
            is_face_shaped=face.has_mesh
            or bool(np.abs(points_mm - _CANONICAL_MESH_MM)[fit_indices, :2].mean() < _MAX_MEAN_RESIDUAL_MM),
        )

    def _normalize_shape(self, points: Array) -> tuple[Array, ScaleSource]:
        """Return camera-space `points`, shape (478, 3), in their own head frame in mm, and the source of the scale."""
        if isfinite(points[10, 0]):
            axes, midline_indices = compute_head_axes(points), MIDLINE_ANCHOR_INDICES
        else:
            midline_indices = _RIGID_68_INDICES
            axes = fit_similarity_transform(points[_RIGID_68_INDICES], _CANONICAL_MESH_MM[_RIGID_68_INDICES])[
                0
            ]
        shape: Array = points @ axes
        shape -= (shape[midline_indices, 0].mean(), *shape[_CANTHUS_INDICES, 1:].mean(axis=(0, 1)))
        iris_widths = np.linalg.norm(np.diff(shape[_IRIS_DIAMETER_INDICES, :2], axis=1), axis=2)
        open_iris_widths = iris_widths[_compute_eye_aspect_ratios(shape) > _MIN_OPEN_ASPECT_RATIO]
        if (
            self._provided_pupil_distance_mm is None
            and open_iris_widths.size
            and np.isfinite(open_iris_widths).all()
        ):
            return shape * IRIS_DIAMETER_MM / float(open_iris_widths.mean()), "iris"
        provided_mm = self._provided_pupil_distance_mm
        shape_mm = shape * (provided_mm or NOMINAL_PUPIL_DISTANCE_MM) / compute_pupil_distance(shape)
        return shape_mm, "given" if provided_mm else "typical"


def compute_pupil_distance(shape: Array) -> float:
    """Return the pupil distance of the mesh `shape`, (478, 3), in its unit. Eye centers replace hidden pupils."""
    has_pupils = (
        isfinite(shape[468, 0]) and (_compute_eye_aspect_ratios(shape) > _MIN_OPEN_ASPECT_RATIO).all()
    )
    left_pupil, right_pupil = shape[[473, 468]] if has_pupils else shape[_CANTHUS_INDICES].mean(axis=1)
    return float(np.linalg.norm(left_pupil - right_pupil))


def _to_camera_coordinates(face: Face) -> Array:
    """Return the points of `face` in pixels, shape (478, 3), with y up and z towards the camera."""
    if face.points is None:
        raise ValueError("Cannot transform a missing face into the head frame: face.points is None.")
    points = face.points * _IMAGE_TO_CAMERA_SIGNS
    return points if face.has_mesh else _fill_canonical_depths(points)


def _fill_canonical_depths(points: Array) -> Array:
    """Fit a weak-perspective pose of the canonical face to `points`, and set their z in place from its depths."""
    image_points = points[_RIGID_68_INDICES, :2]
    u, singular_values, vt = np.linalg.svd(_CANONICAL_PSEUDOINVERSE @ image_points, full_matrices=False)
    x_axis, y_axis = (u @ vt).T
    scale, z_axis = singular_values.mean(), np.cross(x_axis, y_axis)
    # The depth at which the line of sight through each point intersects the canonical point's frontal plane.
    offsets_mm = (points[:, :2] - image_points.mean(axis=0)) / scale
    canonical_depths = _CANONICAL_MESH_MM[:, 2] - _CANONICAL_MESH_MM[_RIGID_68_INDICES, 2].mean()
    points[:, 2] = scale * (canonical_depths - offsets_mm @ (x_axis[2], y_axis[2])) / max(z_axis[2], 0.1)
    return points


def _compute_eye_aspect_ratios(shape: Array) -> Array:
    """Return the height divided by the width of the left and the right eye of `shape`, a mesh in the head frame."""
    lid_y, canthus_x = shape[_LID_CENTER_INDICES, 1], shape[_CANTHUS_INDICES, 0]
    if np.isnan(lid_y).any():
        lid_y = shape[stack_side_indices(parse_indices("158 153")), 1]
    aspect_ratios: Array = (lid_y[:, 0] - lid_y[:, 1]) / (np.abs(canthus_x[:, 0] - canthus_x[:, 1]) + 1e-9)
    return aspect_ratios
