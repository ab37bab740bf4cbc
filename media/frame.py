"""A video frame that references the decoder's planes and converts only the pixels that a node requests."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import hypot, log2, nan

import cv2
import numpy as np
from numpy.typing import NDArray

from hemiflow.media.color import ColorFormat, Pixels

Matrix = NDArray[np.float64]
_Affine = Sequence[float]
"""The first two rows of a 3 x 3 matrix as six floats, which is faster than NumPy for a few multiplications."""
_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_MIN_DEPTH_SAMPLE_COUNT = 3
_MIN_PYRAMID_PIXELS = 2_500_000

# Crops are too small to parallelize, and OpenCV's idle threads busy-wait on a core that the decoder needs.
cv2.setNumThreads(1)


@dataclass(frozen=True, slots=True)
class FrameGeometry:
    """The size of the image that nodes receive (upright, unmirrored, square pixels) and its mapping to the buffer."""

    width: int
    height: int
    image_to_buffer: Matrix
    """The 3 x 3 transform from image coordinates to those of the first plane. Pixel centers are integers."""

    @classmethod
    def from_buffer_size(
        cls,
        buffer_width: int,
        buffer_height: int,
        *,
        pixel_aspect_ratio: float = 1.0,
        quarter_turns: int = 0,
        is_flipped: bool = False,
    ) -> "FrameGeometry":
        """Return the geometry of a buffer of `buffer_width` x `buffer_height` pixels.

        The image is the buffer scaled horizontally by `pixel_aspect_ratio`, rotated counterclockwise by
        `quarter_turns`, and then flipped horizontally if `is_flipped`.
        """
        width, height = round(buffer_width * pixel_aspect_ratio), buffer_height
        image_to_buffer = make_scaling_matrix(buffer_width / width, 1.0)
        for _ in range(quarter_turns % 4):
            image_to_buffer = image_to_buffer @ [[0, -1, width - 1], [1, 0, 0], [0, 0, 1]]
            width, height = height, width
        if is_flipped:
            image_to_buffer = image_to_buffer @ [[-1, 0, width - 1], [0, 1, 0], [0, 0, 1]]
        return cls(width, height, image_to_buffer)


@dataclass(frozen=True, slots=True)
class DepthSamples:
    """Sparse distance measurements from a depth camera, registered to a frame."""

    points_px: NDArray[np.float32]
    """Shape (N, 2), in pixels of the frame's first plane."""
    distances_mm: NDArray[np.uint16]
    """Shape (N,), along the optical axis. 0 means unknown."""
    focal_length_px: float


@dataclass(slots=True)
class Frame:
    """An image at `time`, in seconds. It is upright and unmirrored: the subject's left is on the image's right."""

    time: float
    geometry: FrameGeometry
    planes: tuple[Pixels, ...]
    """One RGB array; or Y, U and V planes; or two views of a YUY2 buffer: 2-byte pixels and 4-byte pixel pairs."""
    color_format: ColorFormat = field(default_factory=ColorFormat)
    depth: DepthSamples | None = None
    _pyramid_cache: dict[int, Pixels] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def from_rgb(cls, time: float, rgb: Pixels) -> "Frame":
        """Wrap `rgb`, shape (height, width, 3), as a frame at `time` seconds, without copying."""
        return cls(time, FrameGeometry.from_buffer_size(rgb.shape[1], rgb.shape[0]), (rgb,))

    @classmethod
    def from_yuy2(
        cls, time: float, yuy2: Pixels, *, is_flipped: bool, depth: DepthSamples | None = None
    ) -> "Frame":
        """Wrap the packed buffer `yuy2`, shape (height, width, 2), as a frame at `time` seconds, without copying.

        The image is the buffer flipped horizontally if `is_flipped`. `depth` is in buffer coordinates.
        """
        height, width, _ = yuy2.shape
        planes = (yuy2, yuy2.reshape(height, width // 2, 4))
        return cls(
            time, FrameGeometry.from_buffer_size(width, height, is_flipped=is_flipped), planes, depth=depth
        )

    @property
    def width(self) -> int:
        """The image's width in pixels."""
        return self.geometry.width

    @property
    def height(self) -> int:
        """The image's height in pixels."""
        return self.geometry.height

    def crop(self, crop_to_image: Matrix, size: tuple[int, int]) -> Pixels:
        """Return an RGB crop, shape (height, width, 3).

        Args:
            crop_to_image: The 3 x 3 affine transform from the crop's pixel coordinates to the image's.
            size: The crop's (width, height) in pixels.
        """
        crop_to_buffer = (self.geometry.image_to_buffer @ crop_to_image).ravel().tolist()[:6]
        first_plane_crop = self._warp_first_plane(crop_to_buffer, size)
        if len(self.planes) == 1:
            return first_plane_crop
        luma_plane, chroma_plane = self.planes[:2]
        crop_to_chroma = _scale_affine(
            crop_to_buffer,
            chroma_plane.shape[1] / luma_plane.shape[1],
            chroma_plane.shape[0] / luma_plane.shape[0],
        )
        chroma_crops = [_warp_plane(plane, crop_to_chroma, size) for plane in self.planes[1:]]
        if len(chroma_crops) == 1:
            # YUY2 interleaves the channels as Y0 U Y1 V.
            first_plane_crop = first_plane_crop[..., 0]
            chroma_crops = [chroma_crops[0][..., 1], chroma_crops[0][..., 3]]
        return self.color_format.to_rgb(np.asarray(cv2.merge((first_plane_crop, *chroma_crops)), np.uint8))

    def crop_grayscale(self, crop_to_image: Matrix, size: tuple[int, int]) -> Pixels:
        """Return the luma of `crop(crop_to_image, size)`, shape (height, width), which is much faster than RGB."""
        crop_to_buffer = (self.geometry.image_to_buffer @ crop_to_image).ravel().tolist()[:6]
        first_plane_crop = self._warp_first_plane(crop_to_buffer, size)
        if len(self.planes) == 2:
            return np.ascontiguousarray(first_plane_crop[..., 0])
        return (
            first_plane_crop
            if first_plane_crop.ndim == 2
            else np.asarray(cv2.cvtColor(first_plane_crop, cv2.COLOR_RGB2GRAY), np.uint8)
        )

    def rgb(self, longest_side: int | None = None) -> Pixels:
        """Return the image as RGB, shape (height, width, 3), downscaled to at most `longest_side` pixels."""
        downscale_factor = max(1.0, max(self.width, self.height) / longest_side) if longest_side else 1.0
        width = max(1, round(self.width / downscale_factor))
        height = max(1, round(self.height / downscale_factor))
        return self.crop(make_scaling_matrix(self.width / width, self.height / height), (width, height))

    def compute_pixels_per_mm(self, centers_px: Matrix, radius_px: float) -> float:
        """Return the image scale at the median depth within `radius_px` of any of `centers_px`, shape (N, 2).

        The result is NaN if that region has too few valid depth samples.
        """
        if self.depth is None:
            return nan
        buffer_centers = (
            centers_px @ self.geometry.image_to_buffer[:2, :2].T + self.geometry.image_to_buffer[:2, 2]
        )
        sample_x, sample_y = self.depth.points_px.T
        band_indices = np.flatnonzero(
            np.abs(sample_y - buffer_centers[:, 1].mean()) < radius_px + np.ptp(buffer_centers[:, 1])
        )
        offsets_px = np.hypot(
            sample_x[band_indices] - buffer_centers[:, :1], sample_y[band_indices] - buffer_centers[:, 1:]
        ).min(axis=0)
        distances_mm = self.depth.distances_mm[band_indices[offsets_px < radius_px]]
        distances_mm = distances_mm[distances_mm > 0]
        return (
            self.depth.focal_length_px / float(np.median(distances_mm))
            if len(distances_mm) >= _MIN_DEPTH_SAMPLE_COUNT
            else nan
        )

    def _warp_first_plane(self, crop_to_buffer: _Affine, size: tuple[int, int]) -> Pixels:
        plane = self.planes[0]
        if len(self.planes) > 1 or plane.size < 3 * _MIN_PYRAMID_PIXELS:
            return _warp_plane(plane, crop_to_buffer, size)
        # A photo is cropped about 40 times, so its image pyramid is computed once and cached.
        for level in range(_count_pyramid_levels(crop_to_buffer)):
            if min(plane.shape[:2]) < 2:
                break
            if level not in self._pyramid_cache:
                self._pyramid_cache[level] = _halve_plane(plane[: plane.shape[0] & ~1, : plane.shape[1] & ~1])
            plane, crop_to_buffer = self._pyramid_cache[level], _scale_affine(crop_to_buffer, 0.5, 0.5)
        return _warp_plane(plane, crop_to_buffer, size)


def make_scaling_matrix(scale_x: float, scale_y: float) -> Matrix:
    """Return the 3 x 3 matrix that scales by `scale_x` and `scale_y`, aligning image edges and not pixel centers."""
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])


def _scale_affine(affine: _Affine, scale_x: float, scale_y: float) -> _Affine:
    a, b, x, c, d, y = affine
    return (
        a * scale_x,
        b * scale_x,
        (x + 0.5) * scale_x - 0.5,
        c * scale_y,
        d * scale_y,
        (y + 0.5) * scale_y - 0.5,
    )


def _count_pyramid_levels(crop_to_plane: _Affine) -> int:
    """Return how many times the plane must be halved so that bilinear sampling does not alias."""
    a, b, _, c, d, _ = crop_to_plane
    return int(log2(min(hypot(a, c), hypot(b, d)))) if a * a + c * c >= 4 and b * b + d * d >= 4 else 0


def _halve_plane(plane: Pixels) -> Pixels:
    return np.asarray(cv2.resize(plane, None, None, 0.5, 0.5, cv2.INTER_AREA))


def _warp_plane(plane: Pixels, crop_to_plane: _Affine, size: tuple[int, int]) -> Pixels:
    if level_count := _count_pyramid_levels(crop_to_plane):
        a, b, x, c, d, y = crop_to_plane
        block_size = 1 << level_count
        left, right = _compute_block_range(x, a * size[0], b * size[1], block_size, plane.shape[1])
        top, bottom = _compute_block_range(y, c * size[0], d * size[1], block_size, plane.shape[0])
        if left < right and top < bottom:
            plane = plane[top:bottom, left:right]
            for _ in range(level_count):
                plane = _halve_plane(plane)
            crop_to_plane = _scale_affine((a, b, x - left, c, d, y - top), 1 / block_size, 1 / block_size)
    matrix = np.array(crop_to_plane).reshape(2, 3)
    return np.asarray(cv2.warpAffine(plane, matrix, size, None, _WARP_FLAGS, cv2.BORDER_REPLICATE))


def _compute_block_range(
    origin: float, x_extent: float, y_extent: float, block_size: int, axis_length: int
) -> tuple[int, int]:
    """Return the range of rows or columns that a crop covers, aligned to multiples of `block_size`."""
    low, high = origin + min(x_extent, 0) + min(y_extent, 0), origin + max(x_extent, 0) + max(y_extent, 0)
    return max(int(low / block_size) - 1, 0) * block_size, min(
        int(high / block_size) + 2, axis_length // block_size
    ) * block_size
