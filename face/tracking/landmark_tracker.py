"""Keyframe-based tracking of one face's mesh, with independent landmarks for each side.

The reference frame defines the resting shape, averaged over shifted, scaled and mirrored crops (test-time
augmentation). Each later frame takes these steps:

1. Warp the frame with the previous pose (`AlignedCrop`).
2. If the crop has changed or 0.25 s have passed, run a full-mesh pass. A Procrustes fit of the resting shape to it
   yields a coarse pose, and it updates the points that step 3 does not predict.
3. Predict each eye and each half of the lips separately (`MeshModel.read_sides`), and refine the upper eyelids.
4. Register the crop against the keyframe with the nearest orientation, which refines the pose and the landmarks.
5. Convert the landmarks to image coordinates, with depths from the head's shape. The skull points stay rigid.

A `mesh`, shape (478, 3), is in image coordinates, a `shape`, (478, 3), in head coordinates, and `plane_points`,
shape (478, 2), in plane coordinates. The package docstring defines these.
"""

from dataclasses import replace

import numpy as np

from hemiflow.face.anatomy import (
    EYES,
    HALF_LIPS,
    LIPS,
    MESH_POINT_COUNT,
    MIRROR_INDICES,
    RIGHT,
    add_mirrored_indices,
    parse_indices,
    stack_side_indices,
)
from hemiflow.face.geometry import SKULL_INDICES
from hemiflow.face.tracking.aligned_crop import AlignedCrop
from hemiflow.face.tracking.eyelid_refinement import refine_upper_lids
from hemiflow.face.tracking.keyframe import EYE_SOCKET_INDICES, Keyframe, compute_feature_weights
from hemiflow.face.tracking.mesh_model import MeshModel, predict_full_mesh
from hemiflow.face.tracking.pose import HeadPose
from hemiflow.face.tracking.roi import Points, SquareRoi
from hemiflow.media.frame import Frame

_POSE_FIT_INDICES = add_mirrored_indices(
    parse_indices("10 109 67 103 168 6 197 195 5 4 127 234 162 21 116 47 114 34 93 132 58 172 150 148 152")
)
_BROW_TOP_INDICES = stack_side_indices(RIGHT.brow_top)
_MOUTH_CORNER_INDICES = stack_side_indices(RIGHT.mouth_corner).ravel()
_LIP_MIDLINE_MASK = HALF_LIPS[0] == HALF_LIPS[1]
_LIP_MIDLINE_INDICES = HALF_LIPS[0, _LIP_MIDLINE_MASK]
_PER_SIDE_INDICES = np.r_[EYES.ravel(), LIPS]
"""The points that are predicted in every frame."""
_FULL_MESH_ONLY_INDICES = np.delete(np.arange(MESH_POINT_COUNT), np.r_[_PER_SIDE_INDICES, SKULL_INDICES])
"""The points that move rigidly with the head between full-mesh passes."""
_OCCLUSION_PROBE_INDICES = add_mirrored_indices(parse_indices("145 78"))
_OUTWARD_SIGNS = np.array([1, -1])

_REFERENCE_ROI_JITTER = ((0.0, 1.0), (0.01, 0.97), (-0.01, 1.03), (0.005, 1.05))
"""Pairs of y shift and scale, relative to the ROI's side. Averaging over them cancels the model's pixel-grid noise."""
_REFERENCE_ITERATION_COUNT = 4

_FULL_MESH_INTERVAL_S = 0.25
_FULL_MESH_CHANGE_THRESHOLD = 0.65  # Normalized L1 difference from the last full-mesh frame.
_MAX_POSE_SHIFT_UNITS = 3.0  # A larger translation requires a new aligned crop.
_MAX_LIP_DRIFT_UNITS = 8.0  # A larger deviation from the full mesh reinitializes the lips.
_BROW_SHIFT_RANGE_UNITS = (-6.0, 14.0)  # In y, which points down.
_KEYFRAME_PARALLAX_RADIUS = 0.09  # About 5 degrees.
_KEYFRAME_DELAY_S = 0.3
_MAX_KEYFRAME_CHANGE = 0.5  # Normalized L1 difference from the last full-mesh frame.
_MAX_KEYFRAME_COUNT = 12
_MIN_VISIBLE_CONTRAST_RATIO = 0.15  # Relative to the reference frame.
_DENTAL_ARCH_SLOPE = 0.6
"""The depth that a mouth corner gains per unit of outward movement along the teeth. It matters at nonzero yaw."""


class LandmarkTracker:
    """Tracks one face from a reference frame. The caller detects the face, and decides when it is lost."""

    mesh: Points
    """The latest mesh in image coordinates, shape (478, 3)."""
    logit: float
    """The face logit of the latest full-mesh pass."""
    has_full_mesh_pass: bool
    """Whether the latest frame had a full-mesh pass."""

    def __init__(self, model: MeshModel, frame: Frame, roi: SquareRoi) -> None:
        """Estimate the resting shape and the first keyframe with `model`, from the face at `roi` in `frame`."""
        self._model = model
        self.reference_time = frame.time
        unmirrored_mesh, mirrored_mesh, self.logit = _predict_reference_meshes(model, frame, roi)
        mean_mesh = (unmirrored_mesh + mirrored_mesh) / 2
        self._pose = pose = HeadPose.from_mesh(mean_mesh)
        self._rest_shape = rest_shape = pose.to_head_coordinates(mean_mesh)
        self._model_bias = pose.to_head_coordinates(unmirrored_mesh) - rest_shape
        """The model's left-right bias on this face, shape (478, 3). A mirrored pass has the opposite sign."""
        self._is_pass_mirrored = False
        self._shape = rest_shape.copy()
        """The model's latest prediction of each point, in head coordinates."""

        self._lip_center = np.array([0, *rest_shape[_LIP_MIDLINE_INDICES, 1:].mean(axis=0)])
        self._lip_midline_offset = float(rest_shape[_LIP_MIDLINE_INDICES, 0].mean())
        # Shape (80, 2): each lip point's position from the midline (0) to the left and to the right corner (1).
        lateral_fractions = (rest_shape[LIPS, :1] - self._lip_midline_offset) / (
            rest_shape[_MOUTH_CORNER_INDICES, 0] - self._lip_midline_offset
        )
        lateral_fractions = lateral_fractions.clip(0, 1) * (MIRROR_INDICES[LIPS] != LIPS)[:, None]
        self._lip_midline_weights = 1 - lateral_fractions.sum(axis=1)
        self._lip_corner_weights = lateral_fractions**2
        self._feature_weights = compute_feature_weights(self._lip_corner_weights)

        self.aligned_crop = AlignedCrop(frame, pose)
        # Each prediction determines the crops of the next, so the first is discarded as a warm-up.
        predictions = [
            self._predict_sides(frame, pose.project_to_plane(self._shape))
            for _ in range(_REFERENCE_ITERATION_COUNT)
        ]
        plane_points = np.mean(predictions[1:], axis=0)
        rest_shape[_PER_SIDE_INDICES, :2] = pose.unproject_from_plane(plane_points, rest_shape)[
            _PER_SIDE_INDICES
        ]
        self._reference_contrasts = self._compute_probe_contrasts()
        self._keyframes = [Keyframe(self.aligned_crop, rest_shape, plane_points)]
        self._model_parallax = pose.parallax
        self._socket_errors = (np.zeros((len(EYE_SOCKET_INDICES), 2)),) * 2
        """The per-side minus the full-mesh socket positions, for the last two passes, of which one is mirrored."""
        self._last_full_mesh_time = self._keyframe_timer_start = frame.time
        self._last_full_mesh_crop, self.has_full_mesh_pass = self.aligned_crop, True
        self._update_mesh(plane_points)

    def track_frame(self, frame: Frame, detected_roi: SquareRoi | None = None) -> None:
        """Update `mesh` from the next `frame`. After tracking was lost, pass the face's new ROI as `detected_roi`."""
        self.aligned_crop = AlignedCrop(frame, self._pose)
        crop_change = self.aligned_crop.compute_difference(self._last_full_mesh_crop)
        is_full_mesh_due = (
            crop_change > _FULL_MESH_CHANGE_THRESHOLD
            or abs(frame.time - self._last_full_mesh_time) > _FULL_MESH_INTERVAL_S
        )
        coarse_pose = (
            self._run_full_mesh_pass(frame, detected_roi) if detected_roi or is_full_mesh_due else None
        )
        self.has_full_mesh_pass = coarse_pose is not None
        plane_points, keyframe_distance = self._register_frame(frame, coarse_pose)
        if (
            np.abs(self._pose.origin - self.aligned_crop.pose.origin).max()
            > _MAX_POSE_SHIFT_UNITS * self._pose.scale
        ):
            self.aligned_crop = AlignedCrop(frame, self._pose)
            plane_points, keyframe_distance = self._register_frame(frame, None)
        self._update_mesh(self._pose.reproject_plane_points(self.aligned_crop.pose, plane_points))
        # A keyframe is added once the image has been stable at a new orientation for `_KEYFRAME_DELAY_S`.
        if keyframe_distance < _KEYFRAME_PARALLAX_RADIUS or crop_change > _MAX_KEYFRAME_CHANGE:
            self._keyframe_timer_start = frame.time
        elif (
            frame.time - self._keyframe_timer_start > _KEYFRAME_DELAY_S
            and len(self._keyframes) < _MAX_KEYFRAME_COUNT
        ):
            plane_points = self._pose.project_image_points(self.mesh[:, :2])
            self._keyframes.append(Keyframe(AlignedCrop(frame, self._pose), self._rest_shape, plane_points))

    def has_occluded_feature(self) -> bool:
        """Return whether an eye or a mouth corner has lost its contrast, as under a mask or an eye patch.

        The model still predicts landmarks for an occluded feature.
        """
        return bool(
            (self._compute_probe_contrasts() < _MIN_VISIBLE_CONTRAST_RATIO * self._reference_contrasts).any()
        )

    def _compute_probe_contrasts(self) -> Points:
        """Return the local contrast at both lower eyelids and both mouth corners, shape (4,)."""
        return self.aligned_crop.compute_local_contrast(
            self.aligned_crop.pose.project_to_plane(self._shape[_OCCLUSION_PROBE_INDICES])
        )

    def _run_full_mesh_pass(self, frame: Frame, detected_roi: SquareRoi | None) -> HeadPose:
        """Update the shape from the full mesh of `frame`, and return its coarse pose. Alternate passes are mirrored."""
        self._is_pass_mirrored, self._model_bias = not self._is_pass_mirrored, -self._model_bias
        roi = detected_roi or SquareRoi.from_mesh(self.mesh)
        mesh, self.logit = predict_full_mesh(
            self._model, frame, roi, self._is_pass_mirrored, skip_eye_refinement=True
        )
        coarse_pose = HeadPose.from_procrustes_fit(
            self._rest_shape[_POSE_FIT_INDICES] + self._model_bias[_POSE_FIT_INDICES], mesh[_POSE_FIT_INDICES]
        )
        rest_sockets = self._rest_shape[EYE_SOCKET_INDICES]
        shifts_px = coarse_pose.to_image_coordinates(rest_sockets) - self._pose.to_image_coordinates(
            rest_sockets
        )
        if (
            detected_roi
            or np.abs(shifts_px[:, :2]).mean(axis=0).max() > _MAX_POSE_SHIFT_UNITS * coarse_pose.scale
        ):
            self._pose, self.aligned_crop = coarse_pose, AlignedCrop(frame, coarse_pose)
        observed_shape = coarse_pose.to_head_coordinates(mesh) - self._model_bias
        self._shape[_FULL_MESH_ONLY_INDICES] = observed_shape[_FULL_MESH_ONLY_INDICES]
        if (
            detected_roi
            or np.abs(observed_shape[LIPS, :2] - self._shape[LIPS, :2]).max() > _MAX_LIP_DRIFT_UNITS
        ):
            self._shape[LIPS, :2] = observed_shape[LIPS, :2]
        self._lip_midline_offset = float(observed_shape[_LIP_MIDLINE_INDICES, 0].mean())
        self._model_parallax = coarse_pose.parallax
        self._last_full_mesh_time, self._last_full_mesh_crop = frame.time, self.aligned_crop
        return coarse_pose

    def _register_frame(self, frame: Frame, coarse_pose: HeadPose | None) -> tuple[Points, float]:
        """Predict both sides in `frame`, and update the pose by registration against the nearest keyframe.

        Args:
            frame: The frame of `aligned_crop`.
            coarse_pose: The pose from this frame's full-mesh pass, or None without one.

        Returns:
            The mesh in the plane coordinates of `aligned_crop`, shape (478, 2), and the Chebyshev distance between
            the parallax of the crop and that of the keyframe.
        """
        crop_pose = self.aligned_crop.pose
        # The eye ROIs are fixed to the skull, because an ROI that follows its own predictions can collapse.
        prior_shape = self._rest_shape.copy()
        prior_shape[LIPS] = self._shape[LIPS]
        brow_shifts = self._shape[_BROW_TOP_INDICES, 1] - prior_shape[_BROW_TOP_INDICES, 1]
        prior_shape[_BROW_TOP_INDICES, 1] += brow_shifts.clip(*_BROW_SHIFT_RANGE_UNITS)
        plane_points = self._predict_sides(frame, crop_pose.project_to_plane(prior_shape))
        socket_points = plane_points[EYE_SOCKET_INDICES]
        if coarse_pose:
            # The full mesh locates a rotated skull best. Between passes, the eye landmarks supply the motion.
            socket_error = socket_points - crop_pose.reproject_plane_points(
                coarse_pose, coarse_pose.project_to_plane(self._rest_shape[EYE_SOCKET_INDICES])
            )
            self._socket_errors = (self._socket_errors[1], socket_error)
        socket_points -= (self._socket_errors[0] + self._socket_errors[1]) / 2
        distances = [
            max(map(abs, (keyframe.parallax - crop_pose.parallax).tolist())) for keyframe in self._keyframes
        ]
        keyframe = self._keyframes[distances.index(min(distances))]
        self._pose, feature_offsets = keyframe.register_crop(
            self.aligned_crop, plane_points, socket_points, self._model_parallax
        )
        return plane_points + (self._feature_weights @ feature_offsets.T[..., None])[..., 0].T, min(distances)

    def _predict_sides(self, frame: Frame, plane_points: Points) -> Points:
        """Overwrite the eyes and lips in the prior `plane_points` with per-side predictions, and return the array."""
        pose = self.aligned_crop.pose
        plane_points[EYES], half_lips = self._model.read_sides(
            frame, pose.plane_to_image, plane_points, pose.project_to_plane(self._lip_center).item(0)
        )
        plane_points[HALF_LIPS] = half_lips
        plane_points[_LIP_MIDLINE_INDICES] = (
            half_lips[0, _LIP_MIDLINE_MASK] + half_lips[1, _LIP_MIDLINE_MASK]
        ) / 2
        self._shape[_PER_SIDE_INDICES, :2] = pose.unproject_from_plane(plane_points, self._shape)[
            _PER_SIDE_INDICES
        ]
        # A mirrored half cannot show a lateral shift of the lips' midline, so that comes from the full mesh.
        plane_points[LIPS, 0] += self._lip_midline_offset * self._lip_midline_weights
        refine_upper_lids(self.aligned_crop, plane_points)
        return plane_points

    def _update_mesh(self, plane_points: Points) -> None:
        """Set `mesh` from `plane_points` of the current pose, moving the lips' depth along the dental arch."""
        pose, shape = self._pose, self._shape.copy()
        rest_corner_x = pose.project_to_plane(self._rest_shape[_MOUTH_CORNER_INDICES])[:, 0]
        outward_shifts = (plane_points[_MOUTH_CORNER_INDICES, 0] - rest_corner_x) * _OUTWARD_SIGNS
        # The observed shift includes the parallax of the depth change, which the denominator removes.
        depth_slopes = _DENTAL_ARCH_SLOPE / (
            1 + _DENTAL_ARCH_SLOPE * min(max(pose.parallax.item(0), -1), 1) * _OUTWARD_SIGNS
        )
        shape[LIPS, 2] += self._lip_corner_weights @ (depth_slopes * outward_shifts)
        shape[_PER_SIDE_INDICES, :2] = pose.unproject_from_plane(plane_points, shape)[_PER_SIDE_INDICES]
        self.mesh = pose.to_image_coordinates(shape)


def _predict_reference_meshes(model: MeshModel, frame: Frame, roi: SquareRoi) -> tuple[Points, Points, float]:
    """Refine `roi`, and return the mean unmirrored mesh, mirrored mesh and logit over jittered copies of it."""
    for _ in range(2):
        unmirrored_mesh, mirrored_mesh = (
            predict_full_mesh(model, frame, roi, is_mirrored)[0] for is_mirrored in (False, True)
        )
        roi = SquareRoi.from_mesh((unmirrored_mesh + mirrored_mesh) / 2)
    jittered_rois = [
        replace(roi, y=roi.y + y_shift * roi.side_px, side_px=scale * roi.side_px)
        for y_shift, scale in _REFERENCE_ROI_JITTER
    ]
    predictions = [
        predict_full_mesh(model, frame, jittered_roi, is_mirrored)
        for is_mirrored in (False, True)
        for jittered_roi in jittered_rois
    ]
    meshes, logits = zip(*predictions, strict=True)
    return (
        np.mean(meshes[: len(jittered_rois)], axis=0),
        np.mean(meshes[len(jittered_rois) :], axis=0),
        float(np.mean(logits)),
    )
