"""A pose-normalized grayscale crop of the face, and the image statistics that are computed on it.

The crop is an affine warp of the frame into plane coordinates, 160 x 168 pixels at one head unit per pixel. Its
self-quotient image (the crop divided by its local mean) is the illumination-invariant input of patch tracking.
"""

import cv2
import numpy as np

from hemiflow.face.tracking.pose import HeadPose
from hemiflow.face.tracking.roi import Points
from hemiflow.media.color import Pixels
from hemiflow.media.frame import Frame

CROP_ORIGIN = np.array([-79.5, -64.0])
"""The plane coordinates of the crop's pixel (0, 0)."""

_CROP_SIZE_PX = (160, 168)  # Width, height.
_CROP_TO_PLANE = np.array([[1, 0, CROP_ORIGIN[0]], [0, 1, CROP_ORIGIN[1]], [0, 0, 1]])
_MID_GRAY_LEVEL = 128
_UNIFORM_TEXTURE = np.full(_CROP_SIZE_PX[::-1], _MID_GRAY_LEVEL, np.uint8)
_CONTRAST_PATCH_SIZE_PX = (19, 15)  # Width, height.
_EYE_AND_BROW_SLICE = np.s_[34:80, 30:130]


class AlignedCrop:
    """The face in one frame, warped into the plane coordinates of a head pose."""

    def __init__(self, frame: Frame, pose: HeadPose) -> None:
        """Warp `frame` into the plane coordinates of `pose`."""
        self.pose = pose
        self._grayscale = frame.crop_grayscale(pose.plane_to_image @ _CROP_TO_PLANE, _CROP_SIZE_PX)
        smoothed = cv2.GaussianBlur(self._grayscale, (3, 3), 0)
        self.texture = cv2.divide(smoothed, cv2.blur(smoothed, (15, 15)), scale=_MID_GRAY_LEVEL)
        """The self-quotient image, uint8, shape (168, 160). A pixel that equals its local mean is 128."""

    def sample_intensity(self, plane_points: Points) -> Pixels:
        """Return the bilinearly interpolated gray levels, shape (m, n), at `plane_points`, shape (m, n, 2)."""
        crop_points = (plane_points - CROP_ORIGIN).astype(np.float32)
        return np.asarray(cv2.remap(self._grayscale, crop_points, None, cv2.INTER_LINEAR), np.uint8)

    def compute_difference(self, other: "AlignedCrop") -> float:
        """Return the normalized L1 distance to the texture of `other`: 0 if identical, about 1.4 if unrelated."""
        distance = cv2.norm(self.texture, other.texture, cv2.NORM_L1)
        return distance / (cv2.norm(self.texture, _UNIFORM_TEXTURE, cv2.NORM_L1) + 1)

    def compute_local_contrast(self, plane_points: Points) -> Points:
        """Return the texture's standard deviation, shape (n,), around each of `plane_points`, shape (n, 2)."""
        centers = (plane_points - CROP_ORIGIN).tolist()
        patches = [cv2.getRectSubPix(self.texture, _CONTRAST_PATCH_SIZE_PX, center) for center in centers]
        return np.array([cv2.meanStdDev(patch)[1].item() for patch in patches])

    def compute_sharpness_and_contrast(self) -> tuple[float, float]:
        """Return the sharpness and the contrast of the eyes and brows.

        Sharpness is the ratio of the L2 norms of two difference-of-Gaussians bands, at about 1 and 3 head units.
        Contrast is the standard deviation of the gray levels (0 to 255).
        """
        region = self._grayscale[_EYE_AND_BROW_SLICE].astype(np.float32)
        finest, fine, coarse, coarsest = (
            cv2.GaussianBlur(region, (0, 0), sigma) for sigma in (0.7, 1.2, 2, 4)
        )
        return cv2.norm(finest, fine) / (cv2.norm(coarse, coarsest) + 1), cv2.meanStdDev(fine)[1].item()
