"""Head pose under a weak-perspective (scaled orthographic) camera: a 3D similarity transform.

A pose is constructed from the mesh's bilateral symmetry, or fitted by Procrustes analysis.
"""

from dataclasses import dataclass
from functools import cached_property
from math import hypot

import numpy as np

from hemiflow.face.anatomy import parse_indices
from hemiflow.face.geometry import MIDLINE_ANCHOR_INDICES, compute_head_axes, fit_similarity_transform
from hemiflow.face.tracking.roi import Points
from hemiflow.media.frame import Matrix

OUTER_CANTHAL_DISTANCE_UNITS = 90.0
"""Defines the head unit, which is then about 1 mm."""

_CANTHUS_INDICES = parse_indices("33 133 362 263")


@dataclass(frozen=True)
class HeadPose:
    """Converts between head, image and plane coordinates.

    Head coordinates are fixed to the skull, in head units: x to the subject's left, y down and z backwards from
    between the eyes. Image coordinates are pixels, with depth. Plane coordinates are image points back-projected
    onto the head's plane z = 0, so they differ from the head's x and y only by z times `parallax`.
    """

    axes: Matrix
    """Shape (3, 3): the head's unit vectors in image coordinates, as rows. It is a rotation times `scale`."""
    origin: Points
    """Shape (3,): the head's origin in image coordinates."""

    @classmethod
    def from_mesh(cls, mesh: Points) -> "HeadPose":
        """Return the pose that defines the head coordinates of `mesh`, shape (478, 3), in image coordinates."""
        axes = compute_head_axes(mesh).T * [[1], [-1], [-1]]
        left_axis, center = axes[0], mesh[_CANTHUS_INDICES].mean(axis=0)
        center += left_axis * ((mesh[MIDLINE_ANCHOR_INDICES].mean(axis=0) - center) @ left_axis)
        return cls(axes * ((mesh[263] - mesh[33]) @ left_axis / OUTER_CANTHAL_DISTANCE_UNITS), center)

    @classmethod
    def from_procrustes_fit(cls, head_points: Points, image_points: Points) -> "HeadPose":
        """Return the pose that best maps `head_points` to `image_points`, both of shape (n, 3)."""
        rotation, scale, translation = fit_similarity_transform(head_points, image_points)
        return cls(rotation * scale, translation)

    @cached_property
    def scale(self) -> float:
        """Image pixels per head unit."""
        return hypot(*self.axes[0].tolist())

    @cached_property
    def plane_to_image(self) -> Matrix:
        """The 3 x 3 affine transform from plane to image coordinates."""
        (a, c, _), (b, d, _), _ = self.axes.tolist()
        return np.array([[a, b, self.origin[0]], [c, d, self.origin[1]], [0, 0, 1]])

    @cached_property
    def _image_to_plane(self) -> Matrix:
        """The inverse of the linear part of `plane_to_image`, shape (2, 2), for row vectors."""
        (a, c, _), (b, d, _), _ = self.axes.tolist()
        return np.asarray(np.array([[d, -c], [-b, a]]) / (a * d - b * c))

    @cached_property
    def parallax(self) -> Points:
        """The shift in plane coordinates per head unit of depth, shape (2,). It is zero for a frontal head."""
        return np.asarray(self.axes[2, :2] @ self._image_to_plane)

    def to_image_coordinates(self, head_points: Points) -> Points:
        """Return the image coordinates of `head_points`, shape (..., 3)."""
        return head_points @ self.axes + self.origin

    def to_head_coordinates(self, image_points: Points) -> Points:
        """Return the head coordinates of `image_points`, shape (..., 3)."""
        return (image_points - self.origin) @ (self.axes.T / self.scale**2)

    def project_to_plane(self, head_points: Points) -> Points:
        """Return the plane coordinates, shape (..., 2), of `head_points`, shape (..., 3)."""
        return head_points[..., :2] + head_points[..., 2:] * self.parallax

    def unproject_from_plane(self, plane_points: Points, head_points: Points) -> Points:
        """Return the head x and y of `plane_points`, shape (n, 2), at the depths of `head_points`, shape (n, 3)."""
        return plane_points - head_points[:, 2:] * self.parallax

    def reproject_plane_points(self, source_pose: "HeadPose", plane_points: Points) -> Points:
        """Convert `plane_points`, shape (n, 2), from the plane of `source_pose` to this pose's, via the image."""
        return self.project_image_points(plane_points @ source_pose.axes[:2, :2] + source_pose.origin[:2])

    def project_image_points(self, image_points: Points) -> Points:
        """Return the plane coordinates of `image_points`, shape (..., 2)."""
        return (image_points - self.origin[:2]) @ self._image_to_plane
