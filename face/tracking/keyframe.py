"""Keyframe registration: Lucas-Kanade patch tracking, then a Gauss-Newton pose update with IRLS.

A mesh model shifts the entire mesh by 1 to 2 mm when one side moves, and underestimates small movements. A patch
of skin whose appearance is unchanged is located to 0.1 mm. A changed patch gets a low weight, so that the model's
prediction prevails.

1. Translation-only Lucas-Kanade, without a pyramid, tracks 13 x 13 patches from the keyframe's texture into the
   current `AlignedCrop`. Anchor patches lie on nearly rigid skin. Feature patches lie on the brows, the canthi
   and the mouth corners.
2. One Gauss-Newton step fits six pose parameters (x and y translation, scale, rotation vector) to the anchors. Each
   anchor is weighted along the eigenvectors of its structure tensor. Iteratively reweighted least squares (IRLS)
   with Geman-McClure weights rejects anchors that an expression has displaced. The model's eye socket landmarks
   and a prior on the scale and the out-of-plane rotation regularize the fit.
3. The feature patches yield corrections to the model's landmarks.

2D points are in plane coordinates and 3D points in head coordinates, both in head units (about 1 mm). The
photometric error of a patch is its mean absolute difference divided by its contrast: 0 if identical, and about 1
if unrelated.
"""

import cv2
import numpy as np

from hemiflow.face.anatomy import (
    LIPS,
    MESH_POINT_COUNT,
    RIGHT,
    add_mirrored_indices,
    parse_indices,
    stack_side_indices,
)
from hemiflow.face.tracking.aligned_crop import CROP_ORIGIN, AlignedCrop
from hemiflow.face.tracking.pose import HeadPose
from hemiflow.face.tracking.roi import Points

_ANCHOR_INDICES = add_mirrored_indices(
    parse_indices("6 195 1 244 47 35 139 227 117 67 54 177 138 129 205 169")
)
_INNER_SOCKET_INDICES = add_mirrored_indices(parse_indices("133 243 244"))
_OUTER_SOCKET_INDICES = add_mirrored_indices(parse_indices("33 130 35"))
EYE_SOCKET_INDICES = np.r_[_INNER_SOCKET_INDICES, _OUTER_SOCKET_INDICES]
"""The 12 model landmarks that constrain the pose when no anchor patch matches."""

_BROW_INDEX_PAIRS = np.stack(
    [stack_side_indices(RIGHT.brow_top).ravel(), stack_side_indices(RIGHT.brow_bottom).ravel()]
)
_CORNER_INDICES = stack_side_indices(
    np.r_[RIGHT.outer_canthus, RIGHT.inner_canthus, RIGHT.mouth_corner]
).T.ravel()
_FEATURE_INDEX_PAIRS = np.hstack([_BROW_INDEX_PAIRS, [_CORNER_INDICES, _CORNER_INDICES]])
"""Shape (2, 16). A feature patch lies midway between two mesh points: 10 on the brows, 4 canthi, 2 mouth corners."""
_BROW_FEATURE_COUNT = _BROW_INDEX_PAIRS.shape[1]

_PATCH_SIZE_PX = 13
_TERMINATION_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)

# The noise model of the pose fit.
_SOCKET_SIGMAS_UNITS = np.r_[
    np.tile((1.0, 1.0), len(_INNER_SOCKET_INDICES)), np.tile((2.0, 1.5), len(_OUTER_SOCKET_INDICES))
]
_MIN_ANCHOR_SIGMA_UNITS = 0.05
_INTENSITY_NOISE_FACTOR = 3.0  # The intensity sigma per gray level of mean absolute difference.
_MISMATCH_SIGMA_UNITS = 4.0  # Per squared photometric error.
_DEPTH_SIGMA_UNITS = 3.0  # Per unit of parallax change from the keyframe.
_VIEWPOINT_SIGMA_UNITS = 200.0  # Per squared parallax change from the keyframe.
_IRLS_SCALES = (6.0, 3.0, 2.0)  # In sigmas, one per iteration.
_POSE_PRIOR_PRECISION = np.diag([0, 0, 0.1**-2, np.radians(1.5) ** -2, np.radians(1.5) ** -2, 0])

# A feature's correction is halved at either of these values.
_FEATURE_ERROR_CUTOFF = 0.5  # Photometric error.
_FEATURE_OFFSET_CUTOFF_UNITS = 3.0


class Keyframe:
    """The patch templates of one head orientation, against which frames of a similar orientation are registered."""

    def __init__(self, crop: AlignedCrop, rest_shape: Points, plane_points: Points) -> None:
        """Extract the patches, and precompute their structure tensors and the pose Jacobians.

        Args:
            crop: The keyframe's image.
            rest_shape: The resting mesh in head coordinates, shape (478, 3).
            plane_points: The mesh in the plane coordinates of `crop`, shape (478, 2).
        """
        self.parallax = crop.pose.parallax
        self._texture = crop.texture
        self._rigid_points = rest_shape[np.r_[_ANCHOR_INDICES, EYE_SOCKET_INDICES]]
        anchor_count = len(_ANCHOR_INDICES)
        patch_centers = np.concatenate(
            [crop.pose.project_to_plane(rest_shape[_ANCHOR_INDICES]), _compute_feature_centers(plane_points)]
        )
        self._patch_centers_px = (patch_centers - CROP_ORIGIN).astype(np.float32)

        patches = np.array(
            [
                cv2.getRectSubPix(crop.texture, (_PATCH_SIZE_PX,) * 2, center)
                for center in self._patch_centers_px.tolist()
            ],
            float,
        )
        self._contrasts = np.abs(patches - patches.mean(axis=(1, 2), keepdims=True)).mean(axis=(1, 2)) + 1
        # An edge constrains only its normal direction (the aperture problem), so the variance is anisotropic.
        gradients = np.stack(np.gradient(patches[:anchor_count], axis=(2, 1)), axis=1).reshape(
            anchor_count, 2, -1
        )
        eigenvalues, eigenvectors = np.linalg.eigh(gradients @ gradients.swapaxes(1, 2) + np.eye(2))
        self._anchor_variances = (
            _INTENSITY_NOISE_FACTOR * self._contrasts[:anchor_count, None]
        ) ** 2 / eigenvalues
        """Shape (anchors, 2): the variance along each eigenvector at a photometric error of 1."""
        self._residual_axes = np.concatenate(
            [eigenvectors.swapaxes(1, 2), np.tile(np.eye(2), (len(EYE_SOCKET_INDICES), 1, 1))]
        )

        x, y, z = self._rigid_points.T
        zero, one = np.zeros(len(self._rigid_points)), np.ones(len(self._rigid_points))
        self._point_jacobians = np.array(
            [[one, zero, x, zero, z, -y], [zero, one, y, -z, zero, x], [zero, zero, z, y, -x, zero]]
        ).transpose(2, 0, 1)
        """Shape (rigid points, 3, 6): the derivatives of x, y and z with respect to the pose parameters."""

    def register_crop(
        self, crop: AlignedCrop, plane_points: Points, socket_points: Points, model_parallax: Points
    ) -> tuple[HeadPose, Points]:
        """Register `crop` against this keyframe.

        Args:
            crop: The current frame. Its pose is the linearization point.
            plane_points: The model's mesh in the plane coordinates of `crop`, shape (478, 2).
            socket_points: The model's `EYE_SOCKET_INDICES` in the same coordinates, shape (12, 2).
            model_parallax: The parallax of the last full-mesh pass, shape (2,), as the prior on the rotation.

        Returns:
            The updated pose, and each feature's offset from `plane_points`, shape (16, 2). An offset is attenuated
            if it is large or its patch matches poorly.
        """
        anchor_count = len(_ANCHOR_INDICES)
        projected_points = crop.pose.project_to_plane(self._rigid_points)
        mean_shift = (socket_points - projected_points[anchor_count:]).sum(axis=0) / len(socket_points)
        feature_centers = _compute_feature_centers(plane_points)
        initial_points = np.concatenate([projected_points[:anchor_count] + mean_shift, feature_centers])
        tracked_points, errors = self._track_patches(crop, initial_points)
        residuals = np.concatenate([tracked_points[:anchor_count], socket_points]) - projected_points
        pose = self._update_pose(crop.pose, residuals, errors[:anchor_count], model_parallax)
        offsets = tracked_points[anchor_count:] - feature_centers
        squared_distances = np.square(offsets).sum(axis=1) / _FEATURE_OFFSET_CUTOFF_UNITS**2
        error_attenuation = 1 + (errors[anchor_count:] / _FEATURE_ERROR_CUTOFF) ** 6
        return pose, offsets / (error_attenuation * (1 + squared_distances * squared_distances))[:, None]

    def _track_patches(self, crop: AlignedCrop, initial_points: Points) -> tuple[Points, Points]:
        """Run Lucas-Kanade in `crop` from `initial_points`, shape (n, 2).

        Return the patches' plane coordinates, shape (n, 2), and photometric errors, shape (n,), 9 if tracking failed.
        """
        points_px, statuses, mean_differences = cv2.calcOpticalFlowPyrLK(
            self._texture,
            crop.texture,
            self._patch_centers_px,
            (initial_points - CROP_ORIGIN).astype(np.float32),
            winSize=(_PATCH_SIZE_PX, _PATCH_SIZE_PX),
            maxLevel=0,
            criteria=_TERMINATION_CRITERIA,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            minEigThreshold=1e-6,
        )
        return points_px + CROP_ORIGIN, np.where(
            statuses.ravel(), mean_differences.ravel() / self._contrasts, 9.0
        )

    def _update_pose(
        self, pose: HeadPose, residuals: Points, anchor_errors: Points, model_parallax: Points
    ) -> HeadPose:
        """Run one Gauss-Newton step from `pose` with IRLS weights, which reject anchors displaced by an expression.

        Args:
            pose: The linearization point.
            residuals: Observed minus projected plane coordinates of the anchors and then the sockets, shape (n, 2).
            anchor_errors: The anchors' photometric errors, shape (anchors,).
            model_parallax: The mean of the rotation prior, shape (2,).
        """
        jacobians = self._point_jacobians[:, :2] + self._point_jacobians[:, 2:] * pose.parallax[:, None]
        # Each point contributes two augmented rows [Jacobian | residual], one per residual axis.
        rows = (self._residual_axes @ np.concatenate([jacobians, residuals[..., None]], axis=2)).reshape(
            -1, 7
        )
        squared_parallax_change = float(np.square(pose.parallax - self.parallax).sum())
        viewpoint_variance = (
            _DEPTH_SIGMA_UNITS**2 * squared_parallax_change
            + (_VIEWPOINT_SIGMA_UNITS * squared_parallax_change) ** 2
        )
        squared_errors = np.square(anchor_errors)[:, None]
        precisions = 1 / (
            squared_errors * (self._anchor_variances + _MISMATCH_SIGMA_UNITS**2 * squared_errors)
            + (_MIN_ANCHOR_SIGMA_UNITS**2 + viewpoint_variance)
        )
        anchor_rows = rows[: precisions.size] * np.sqrt(precisions).reshape(-1, 1)
        socket_rows = rows[precisions.size :] / _SOCKET_SIGMAS_UNITS[:, None]
        parallax_dx, parallax_dy = (model_parallax - pose.parallax).tolist()
        # The terms of the normal equations, shape (6, 7), that IRLS does not reweight.
        prior_equations = socket_rows[:, :6].T @ socket_rows
        prior_equations[:, :6] += _POSE_PRIOR_PRECISION
        prior_equations[:, 6] += _POSE_PRIOR_PRECISION @ (0, 0, 0, -parallax_dy, parallax_dx, 0)

        def solve_normal_equations(weighted_rows: Points) -> Points:
            equations = weighted_rows[:, :6].T @ weighted_rows + prior_equations
            return np.asarray(
                cv2.solve(equations[:, :6], equations[:, 6:], flags=cv2.DECOMP_CHOLESKY)[1], np.float64
            )

        step = solve_normal_equations(anchor_rows)
        for scale in _IRLS_SCALES:
            squared_residuals = np.square(anchor_rows[:, :6] @ step - anchor_rows[:, 6:])
            row_divisors = 1 + (squared_residuals[::2] + squared_residuals[1::2]) / scale**2
            step = solve_normal_equations(anchor_rows / row_divisors.repeat(2, axis=0))
        rotation = cv2.Rodrigues(step[3:])[0]
        return HeadPose(
            (1 + step.item(2)) * rotation.T @ pose.axes, pose.origin + step[:2, 0] @ pose.axes[:2]
        )


def compute_feature_weights(lip_corner_weights: Points) -> Points:
    """Return the weight of each feature's x and y offset on each mesh point, shape (2, 478, 16).

    `lip_corner_weights`, shape (80, 2), is the weight of the left and the right mouth corner on each of `LIPS`.
    Brows are corrected in y only.
    """
    weights = np.zeros((2, MESH_POINT_COUNT, _FEATURE_INDEX_PAIRS.shape[1]))
    weights[:, _FEATURE_INDEX_PAIRS, np.arange(_FEATURE_INDEX_PAIRS.shape[1])] = 1
    weights[0, :, :_BROW_FEATURE_COUNT] = 0
    weights[:, LIPS, -2:] = lip_corner_weights
    return weights


def _compute_feature_centers(plane_points: Points) -> Points:
    return np.asarray((plane_points[_FEATURE_INDEX_PAIRS[0]] + plane_points[_FEATURE_INDEX_PAIRS[1]]) / 2)
