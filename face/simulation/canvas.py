"""Anti-aliased 2D drawing in millimetre coordinates, with subpixel accuracy."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatField = NDArray[np.floating[Any]]

SUBPIXEL_BITS = 4


@dataclass(frozen=True, slots=True)
class Canvas:
    """A floating-point RGB image with coordinates in mm. A mask is a (rows, columns) coverage from 0 to 1."""

    rgb: FloatField
    """Shape (3, rows, columns), from 0 to 255."""
    x: FloatField
    """The x of each column in mm, with shape (1, columns)."""
    y: FloatField
    """The y of each row in mm, with shape (rows, 1), decreasing."""
    pixel_size_mm: float

    @classmethod
    def make_blank(cls, half_width: float, bottom: float, top: float, pixel_size_mm: float) -> "Canvas":
        """Return a black canvas that spans `half_width` to each side and `bottom` to `top`, in mm."""
        half_column_count = round(half_width / pixel_size_mm)
        x = (np.arange(-half_column_count, half_column_count + 1) * pixel_size_mm).astype(np.float32)
        y = np.arange(top, bottom, -pixel_size_mm).astype(np.float32)
        return cls(np.zeros((3, len(y), len(x)), np.float32), x[None], y[:, None], pixel_size_mm)

    def get_side_view(self, sign: int) -> "Canvas":
        """Return a view whose x is multiplied by `sign`, so that one routine draws both sides."""
        return Canvas(self.rgb, sign * self.x, self.y, self.pixel_size_mm)

    def get_roi_slices(self, x0: float, x1: float, y0: float, y1: float) -> tuple[slice, slice]:
        """Return the row and column slices of the box from (`x0`, `y0`) to (`x1`, `y1`)."""
        (left, top), (right, bottom) = self.to_pixels([(x0, y1), (x1, y0)]).clip(0).round().astype(int)
        return slice(top, bottom), slice(min(left, right), max(left, right))

    def get_roi_view(self, x0: float, x1: float, y0: float, y1: float) -> "Canvas":
        """Return a view of the box from (`x0`, `y0`) to (`x1`, `y1`)."""
        rows, columns = self.get_roi_slices(x0, x1, y0, y1)
        return Canvas(self.rgb[:, rows, columns], self.x[:, columns], self.y[rows], self.pixel_size_mm)

    def copy(self) -> "Canvas":
        """Return a canvas with a copy of the pixels."""
        return Canvas(self.rgb.copy(), self.x, self.y, self.pixel_size_mm)

    def to_pixels(self, points: ArrayLike) -> FloatField:
        """Convert `points` of shape (..., 2) from mm to (column, row)."""
        x_step_mm = self.pixel_size_mm if self.x[0, 1] > self.x[0, 0] else -self.pixel_size_mm
        pixels: FloatField = (np.asarray(points, float) - (self.x[0, 0], self.y[0, 0])) / (
            x_step_mm,
            -self.pixel_size_mm,
        )
        return pixels

    def blend_color(self, color: ArrayLike, mask: FloatField) -> None:
        """Alpha-blend `color`, one RGB triple or three planes, with `mask` as its opacity."""
        change = to_color_planes(color) - self.rgb
        change *= mask
        self.rgb[...] += change

    def apply_gain(self, gain: ArrayLike, mask: FloatField) -> None:
        """Multiply by the RGB `gain` within `mask`, so that shading preserves the skin's tone and texture."""
        factor = (to_color_planes(gain) - 1) * mask
        factor += 1
        self.rgb[...] *= factor

    def apply_gaussian_gain(
        self, gain: ArrayLike, x: float, y: float, radius_x: float, radius_y: float, strength: float
    ) -> None:
        """Apply `gain` in a Gaussian spot centered at (`x`, `y`), with radii in mm and peak opacity `strength`."""
        if strength:
            roi = self.get_roi_view(
                x - 2.3 * radius_x, x + 2.3 * radius_x, y - 2.3 * radius_y, y + 2.3 * radius_y
            )
            roi.apply_gain(
                gain, strength * evaluate_gaussian(roi.x, x, radius_x) * evaluate_gaussian(roi.y, y, radius_y)
            )

    def compute_edge_mask(self, signed_distance: FloatField, blur_mm: float = 0.0) -> FloatField:
        """Return the coverage of each pixel, from its `signed_distance` in mm to an edge (positive inside)."""
        mask: FloatField = signed_distance * np.float32(1 / max(self.pixel_size_mm, blur_mm)) + 0.5
        return mask.clip(0, 1, out=mask)

    def compute_band_mask(self, lower: FloatField, upper: FloatField, blur_mm: float = 0.0) -> FloatField:
        """Return the mask between the curves `lower` and `upper`. A column's sum is exact for subpixel gaps too."""
        return self.compute_edge_mask(upper - self.y, blur_mm) - self.compute_edge_mask(
            lower - self.y, blur_mm
        )

    def rasterize_polygon(self, outline: ArrayLike, blur_mm: float = 0.0) -> FloatField:
        """Return the mask of the polygon `outline`, of shape (n, 2), blurred by `blur_mm`."""
        mask = np.zeros(self.rgb.shape[1:], np.uint8)
        cv2.fillPoly(mask, [self._to_fixed_point(outline)], (255,), cv2.LINE_AA, SUBPIXEL_BITS)
        return self.blur_field(mask * np.float32(1 / 255), max(blur_mm, 0.6 * self.pixel_size_mm))

    def rasterize_polylines(self, lines: ArrayLike, width: float, blur_mm: float = 0.0) -> FloatField:
        """Return the mask of `lines`, of shape (line_count, n, 2), `width` mm thick and blurred by `blur_mm`."""
        mask = np.zeros(self.rgb.shape[1:], np.uint8)
        thickness = max(1, round(width / self.pixel_size_mm))
        cv2.polylines(
            mask, list(self._to_fixed_point(lines)), False, (255,), thickness, cv2.LINE_AA, SUBPIXEL_BITS
        )
        return self.blur_field(mask * np.float32(min(1, width / self.pixel_size_mm) / 255), blur_mm)

    def blur_field(self, field: FloatField, blur_mm: float) -> FloatField:
        """Return `field` blurred with a standard deviation of `blur_mm`."""
        sigma = blur_mm / self.pixel_size_mm
        if sigma > 3:  # Stack blur costs the same at any radius.
            size = 2 * round(2.4 * sigma) - 1
            return np.asarray(cv2.stackBlur(field, (size, size)), np.float32)
        return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma), np.float32) if sigma else field

    def _to_fixed_point(self, points: ArrayLike) -> NDArray[np.int32]:
        return np.ascontiguousarray((self.to_pixels(points) * 2**SUBPIXEL_BITS).round(), np.int32)


def to_color_planes(color: ArrayLike) -> FloatField:
    """Return `color` as float32 that broadcasts against (3, rows, columns)."""
    values = np.asarray(color, np.float32)
    return values if values.ndim == 3 else values.reshape(-1, 1, 1)


def evaluate_gaussian(value: FloatField, center: FloatField | float, width: FloatField | float) -> FloatField:
    """Return exp(-((`value` - `center`) / `width`) ** 2), elementwise."""
    # The cap avoids denormal numbers in the tails, which are very slow.
    height: FloatField = np.exp(-np.minimum(np.square((value - center) / width), 20))
    return height


def evaluate_smoothstep(value: FloatField, start: float, end: float) -> FloatField:
    """Return the cubic smoothstep of `value`: 0 at `start` and 1 at `end`."""
    fraction = ((value - start) / (end - start)).clip(0, 1)
    eased: FloatField = fraction * fraction * (3 - 2 * fraction)
    return eased


def interpolate_spline(points: ArrayLike, count: int = 48) -> FloatField:
    """Return `count` samples, with shape (count, 2), of the Catmull-Rom spline through `points`."""
    knots = np.asarray(points, float)
    slopes = np.gradient(knots, axis=0)
    parameters = np.linspace(0, len(knots) - 1, count)
    i = np.minimum(parameters.astype(int), len(knots) - 2)
    t = (parameters - i)[:, None]
    curve: FloatField = knots[i] + t * t * (3 - 2 * t) * (knots[i + 1] - knots[i])
    curve += t * (1 - t) * ((1 - t) * slopes[i] - t * slopes[i + 1])
    return curve


def mirror_outline(half: FloatField) -> FloatField:
    """Return the closed outline whose left side is `half`, of shape (n, 2)."""
    return np.concatenate([half, half[::-1] * (-1, 1)])
