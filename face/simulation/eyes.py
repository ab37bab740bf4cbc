"""Draws one side's eye, brow and forehead."""

import cv2
import numpy as np

from hemiflow.face.simulation.anatomy import (
    IRIS_DIAMETER_MM,
    compute_brow_knots,
    compute_brow_lift,
    compute_eye_corners,
    compute_lid_edges,
)
from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.canvas import (
    Canvas,
    FloatField,
    evaluate_gaussian,
    evaluate_smoothstep,
    interpolate_spline,
    to_color_planes,
)
from hemiflow.face.simulation.expression import RESTING_HALF, Half
from hemiflow.face.simulation.static_layer import DEEP_SHADOW_GAIN, HIGHLIGHT_GAIN, SHADOW_GAIN

LASH_COLOR = (34, 24, 22)
BROW_HAIR_COUNT = 260


class EyeLayer:
    """Draws on the canvas `side`, whose x points outward. `rng` determines the iris texture and the brow hairs."""

    def __init__(self, side: Canvas, appearance: Appearance, rng: np.random.Generator) -> None:
        self._appearance = appearance
        inner, outer = compute_eye_corners(appearance)
        self._socket = side.get_roi_view(inner - 3, outer + 5, -13, 13)
        self._brow = side.get_roi_view(inner - 9, outer + 13, appearance.brow_y - 18, appearance.brow_y + 11)
        self._forehead = side.get_roi_view(-12, 52, appearance.brow_y + 8, appearance.brow_y + 32)
        self._temple = side.get_roi_view(outer - 2, outer + 16, -12, 10)
        self._eyeball = _draw_eyeball(self._socket.copy(), appearance, rng)
        self._brow_mask = _compute_brow_mask(self._brow, appearance, rng)
        self._wrinkle_mask = _compute_wrinkle_mask(self._forehead, appearance)
        crows_feet_lines = [
            [(outer + 2, 0.15 * y), (outer + 7, 0.5 * y), (outer + 12, y - 1)] for y in (-8, -2, 5)
        ]
        self._crows_feet = self._temple.rasterize_polylines(crows_feet_lines, 0.6, 0.6) * evaluate_smoothstep(
            self._temple.x, outer + 14, outer + 4
        )

    def draw_expression(self, half: Half) -> None:
        """Draw the eye, brow and wrinkles for the activations in `half`."""
        if half.brow_raise:
            self._forehead.apply_gain(SHADOW_GAIN, half.brow_raise * self._wrinkle_mask)
        if half.squeeze:
            self._temple.apply_gain(SHADOW_GAIN, half.squeeze * self._crows_feet)
        self._draw_brow(half)
        self._draw_lids(half)

    def _draw_brow(self, half: Half) -> None:
        translation = np.array([[1, 0, 0], [0, 1, -compute_brow_lift(half) / self._brow.pixel_size_mm]])
        mask = np.asarray(
            cv2.warpAffine(self._brow_mask, translation, self._brow_mask.shape[::-1]), np.float32
        )
        color = np.minimum(np.multiply(self._appearance.hair, 0.75), np.multiply(self._appearance.skin, 0.36))
        self._brow.blend_color(color, mask)

    def _draw_lids(self, half: Half) -> None:
        socket, appearance = self._socket, self._appearance
        x, y, closure = socket.x, socket.y, half.eye_closure
        inner, outer = compute_eye_corners(appearance)
        lower, upper = compute_lid_edges(appearance, half, x)
        lid_mask = evaluate_smoothstep(x, inner - 1.5, inner + 4) * evaluate_smoothstep(
            x, outer + 3, outer - 2
        )

        crease = compute_lid_edges(appearance, RESTING_HALF, inner + 0.87 * (x - inner) + 1.6)[1]
        crease += 2.7 + 1.2 * half.brow_raise - 1.2 * closure - 2 * half.squeeze
        lower_crease = lower - 3.4
        shadow = (0.75 - 0.55 * closure) * evaluate_gaussian(y, crease, 0.65) + (
            0.3 - 0.1 * closure
        ) * evaluate_gaussian(y, crease + 0.8, 2.0)
        shadow += (0.1 + 0.4 * half.squeeze) * evaluate_gaussian(
            y, lower_crease, 1.0
        ) + 0.4 * evaluate_gaussian(y, lower - 0.5, 1.0)
        socket.apply_gain(SHADOW_GAIN, shadow * lid_mask)
        socket.apply_gain(
            HIGHLIGHT_GAIN,
            closure * evaluate_gaussian(x, appearance.pupil_x, 8) * evaluate_gaussian(y, upper + 5, 3),
        )

        opening = socket.compute_band_mask(lower, upper)
        socket.blend_color(self._eyeball * (1 - 0.45 * evaluate_gaussian(y, upper, 1.9)), opening)
        socket.apply_gain(
            DEEP_SHADOW_GAIN,
            socket.compute_band_mask(lower - 0.7, lower)
            * (0.15 + 0.4 * evaluate_smoothstep(x, inner + 6, outer))
            * lid_mask,
        )

        thickness = (0.55 + 1.0 * evaluate_smoothstep(x, inner, outer - 5)) * evaluate_smoothstep(
            x, inner - 1, inner + 1
        )
        thickness *= evaluate_smoothstep(x, outer + 2.5, outer - 1.5)
        # Lashes point up from an open lid and down from a closed one.
        lash_length = 1.5 * thickness * (1 - 2 * closure * closure)
        lash_mask = socket.compute_band_mask(
            upper + np.minimum(lash_length, 0), upper + thickness + np.maximum(lash_length, 0), 0.9
        )
        lash_pattern = 0.3 + 0.09 * np.cos(4.4 * (x - np.abs(y - upper) * (x - appearance.pupil_x + 4) / 16))
        socket.blend_color(
            LASH_COLOR,
            np.maximum(0.92 * socket.compute_band_mask(upper, upper + thickness), lash_mask * lash_pattern),
        )


def _draw_eyeball(canvas: Canvas, appearance: Appearance, rng: np.random.Generator) -> FloatField:
    offset_x, radius = canvas.x - appearance.pupil_x, IRIS_DIAMETER_MM / 2
    pupil_distance = np.hypot(offset_x, canvas.y)
    sclera_color = 0.82 * to_color_planes((246, 243, 241)) + 0.16 * to_color_planes(appearance.skin)
    canvas.rgb[...] = sclera_color * (0.97 - 0.22 * evaluate_smoothstep(pupil_distance, 5, 16))
    inner = compute_eye_corners(appearance)[0]
    canvas.blend_color(
        np.multiply(appearance.skin, (0.9, 0.68, 0.72)),
        evaluate_smoothstep(canvas.x, inner + 4.2, inner + 1.8),
    )
    iris_texture = rng.normal(0, 0.09, 48).astype(np.float32)[
        (np.arctan2(canvas.y, offset_x) * 7.6).astype(int)
    ]
    iris_highlight = 0.35 * evaluate_gaussian(pupil_distance, 3.6, 1.5) * evaluate_smoothstep(canvas.y, 2, -3)
    canvas.blend_color(
        to_color_planes(appearance.iris)
        * (1 + iris_texture + iris_highlight - 0.55 * evaluate_smoothstep(pupil_distance, 4.4, radius)),
        canvas.compute_edge_mask(radius - pupil_distance),
    )
    canvas.blend_color((14, 12, 12), canvas.compute_edge_mask(2.1 - pupil_distance))
    # Both eyes reflect one light source, so the glint's offset uses the image's x, not the outward x.
    image_offset_x = offset_x * np.sign(canvas.x[0, 1] - canvas.x[0, 0])
    canvas.blend_color(
        (255, 255, 255), 0.9 * canvas.compute_edge_mask(0.85 - np.hypot(image_offset_x + 1.6, canvas.y - 1.6))
    )
    return canvas.rgb


def _compute_brow_mask(canvas: Canvas, appearance: Appearance, rng: np.random.Generator) -> FloatField:
    top = interpolate_spline(compute_brow_knots(appearance), BROW_HAIR_COUNT)
    position = np.linspace(0, 1, BROW_HAIR_COUNT)
    thickness = appearance.brow_thickness * np.interp(
        position, (0, 0.2, 0.5, 0.75, 1), (0.95, 1.05, 1, 0.78, 0.15)
    )
    thickness_vectors = np.column_stack([0 * position, -thickness])
    body = canvas.rasterize_polygon(np.concatenate([top, (top + thickness_vectors)[::-1]]), 0.6)
    angle = np.interp(position, (0, 0.15, 0.6, 1), (1.3, 0.55, 0.1, -0.6)) + rng.normal(
        0, 0.13, BROW_HAIR_COUNT
    )
    hair_centers = top + thickness_vectors * rng.uniform(0.2, 0.8, (BROW_HAIR_COUNT, 1))
    half_vectors = 1.7 * np.column_stack([np.cos(angle), np.sin(angle)])
    hairs = canvas.rasterize_polylines(
        np.stack([hair_centers - half_vectors, hair_centers + half_vectors], axis=1)[::3], 0.22, 0.2
    )
    inner_x = float(top[0, 0])
    mask: FloatField = 0.66 * body * evaluate_smoothstep(canvas.x, inner_x - 3, inner_x + 8) + 0.5 * hairs
    return mask.clip(0, 0.92)


def _compute_wrinkle_mask(canvas: Canvas, appearance: Appearance) -> FloatField:
    """Return one side's mask of the forehead wrinkles. The two sides cross-fade at the midline."""
    height = canvas.y - appearance.brow_y - 2.2 * evaluate_gaussian(canvas.x, appearance.pupil_x - 4, 18)
    lines = sum(
        evaluate_gaussian(height, wrinkle_y, 0.9) - 0.35 * evaluate_gaussian(height, wrinkle_y + 2.4, 1.6)
        for wrinkle_y in (12, 18, 24)
    )
    return 0.26 * lines * evaluate_smoothstep(canvas.x, -12, 12) * evaluate_smoothstep(canvas.x, 50, 28)
