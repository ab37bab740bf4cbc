"""Re-identifies the subject by nearest-neighbor matching of color and texture descriptors.

A descriptor is computed from a 32 x 32 thumbnail, aligned by a least-squares affine fit to seven landmarks. This is
not biometric face recognition, and descriptors are never stored on disk.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from hemiflow.face.tracking.inference import Float32Array
from hemiflow.face.tracking.roi import Points
from hemiflow.media.frame import Frame

_THUMBNAIL_SIZE_PX = 32
# The outer canthi, the nose base, the cheeks, the forehead and the chin, and their positions in a thumbnail.
_ALIGNMENT_INDICES = [33, 263, 2, 234, 454, 10, 152]
_TEMPLATE_POINTS_PX = np.array([[6.5, 15.5], [25.5, 15.5], [16, 26], [0, 20], [32, 20], [16, 3.5], [16, 41]])
# The crop is sampled at twice the thumbnail's resolution.
_TEMPLATE_PSEUDOINVERSE = np.linalg.pinv(
    np.column_stack([_TEMPLATE_POINTS_PX * 2, np.ones(len(_TEMPLATE_POINTS_PX))])
)

# L2 distances that are small for two people and large for one. They normalize the descriptor's components.
_INTENSITY_DISTANCE_SCALE = 0.13
_CHROMATICITY_DISTANCE_SCALE = 0.05
_TEXTURE_DISTANCE_SCALE = 0.9
_TEXTURE_MATCH_THRESHOLD = 0.5  # A smaller L2 distance between textures is a match, whatever the colors.

# Thresholds on `AppearanceDescriptor.compute_distance`.
_GALLERY_MATCH_THRESHOLD = 0.8
_TRACK_MATCH_THRESHOLD = 1.0
_NOVELTY_THRESHOLD = 0.35


@dataclass(frozen=True, slots=True)
class AppearanceDescriptor:
    """An exposure-invariant descriptor of a face and its hair."""

    log_intensity: Float32Array
    """Shape (64, 3): log RGB on an 8 x 8 grid, minus the global mean."""
    chromaticity: Float32Array
    """Shape (64, 3): log RGB on the same grid, minus each cell's mean."""
    texture: Float32Array
    """Shape (32, 32): high-pass log intensity with local contrast normalization, scaled to unit norm."""

    @classmethod
    def from_frame(cls, frame: Frame, mesh: Points) -> "AppearanceDescriptor":
        """Return the descriptor of the face in `frame` whose `mesh`, shape (478, 3), is in image coordinates."""
        crop_to_image = np.vstack([(_TEMPLATE_PSEUDOINVERSE @ mesh[_ALIGNMENT_INDICES, :2]).T, [0, 0, 1]])
        thumbnail = cv2.resize(
            frame.crop(crop_to_image, (2 * _THUMBNAIL_SIZE_PX, 2 * _THUMBNAIL_SIZE_PX)),
            (_THUMBNAIL_SIZE_PX, _THUMBNAIL_SIZE_PX),
        )
        log_rgb = np.log(thumbnail + np.float32(16))
        cell_means = cv2.resize(log_rgb, (8, 8), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        log_gray = log_rgb.sum(axis=2) / 3
        high_pass = log_gray - cv2.GaussianBlur(log_gray, (0, 0), 2.5)
        high_pass /= np.sqrt(cv2.GaussianBlur(high_pass * high_pass, (0, 0), 4) + 4e-4)
        return cls(
            (cell_means - cell_means.mean()) / cell_means.size**0.5,
            (cell_means - cell_means.mean(axis=1, keepdims=True)) / cell_means.size**0.5,
            high_pass / (np.linalg.norm(high_pass) + 1e-9),
        )

    def compute_distance(self, other: "AppearanceDescriptor") -> float:
        """Return the distance to `other`: 0 for identical images, and about 1 or more for different people."""
        texture_distance = cv2.norm(self.texture, other.texture)
        intensity_distance = cv2.norm(self.log_intensity, other.log_intensity)
        chromaticity_distance = cv2.norm(self.chromaticity, other.chromaticity)
        mean_distance = (
            intensity_distance / _INTENSITY_DISTANCE_SCALE
            + chromaticity_distance / _CHROMATICITY_DISTANCE_SCALE
            + texture_distance / _TEXTURE_DISTANCE_SCALE
        ) / 3
        # A change of illumination alters every color, but preserves the texture.
        return min(mean_distance, _GALLERY_MATCH_THRESHOLD * texture_distance / _TEXTURE_MATCH_THRESHOLD)


class AppearanceGallery:
    """The subject's descriptors: the first 8 permanently, the 24 most recent distinct ones, and the last one."""

    def __init__(self, descriptor: AppearanceDescriptor) -> None:
        """Start the gallery with `descriptor`."""
        self._initial_descriptors = [descriptor]
        self._recent_descriptors: deque[AppearanceDescriptor] = deque(maxlen=24)
        self._last_descriptor = descriptor

    def compute_distance(self, descriptor: AppearanceDescriptor) -> float:
        """Return the distance from `descriptor` to its nearest neighbor in the gallery."""
        return min(
            descriptor.compute_distance(entry)
            for entry in (self._last_descriptor, *self._initial_descriptors, *self._recent_descriptors)
        )

    def is_gallery_match(self, descriptor: AppearanceDescriptor) -> bool:
        """Return whether `descriptor`, from a newly detected face, matches the subject."""
        return self.compute_distance(descriptor) < _GALLERY_MATCH_THRESHOLD

    def is_track_match(self, descriptor: AppearanceDescriptor) -> bool:
        """Return whether `descriptor`, from a continuously tracked face, still matches the subject.

        The threshold is looser, because only a scene cut or a passer-by can replace such a face.
        """
        distance = descriptor.compute_distance(self._last_descriptor)
        return distance < _TRACK_MATCH_THRESHOLD or self.is_gallery_match(descriptor)

    def add_descriptor(self, descriptor: AppearanceDescriptor) -> None:
        """Record `descriptor` as the last one, and retain it if it differs enough from the newest retained one."""
        self._last_descriptor = descriptor
        newest_descriptor = (self._recent_descriptors or self._initial_descriptors)[-1]
        if descriptor.compute_distance(newest_descriptor) > _NOVELTY_THRESHOLD:
            has_initial_capacity = len(self._initial_descriptors) < 8
            descriptors = self._initial_descriptors if has_initial_capacity else self._recent_descriptors
            descriptors.append(descriptor)
