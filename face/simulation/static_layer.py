"""Draws the parts that no expression changes: background, shoulders, neck, ears, hair, skin and nose."""

import numpy as np

from hemiflow.face.simulation import hair
from hemiflow.face.simulation.anatomy import compute_head_outline
from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.canvas import (
    Canvas,
    FloatField,
    evaluate_gaussian,
    evaluate_smoothstep,
    interpolate_spline,
    mirror_outline,
    to_color_planes,
)

CANVAS_HALF_WIDTH_MM = 215.0
CANVAS_BOTTOM_MM = -215.0
CANVAS_TOP_MM = 150.0

# RGB gains. Subsurface scattering makes shadows on skin redder than the skin.
SHADOW_GAIN = (0.72, 0.6, 0.56)
DEEP_SHADOW_GAIN = (0.36, 0.24, 0.22)
HIGHLIGHT_GAIN = (1.07, 1.11, 1.15)
BLUSH_GAIN = (1.0, 0.84, 0.85)


def draw_static_layer(appearance: Appearance, pixel_size_mm: float, rng: np.random.Generator) -> Canvas:
    """Return a new canvas of `appearance` with a resolution of `pixel_size_mm`. `rng` determines the textures."""
    canvas = Canvas.make_blank(CANVAS_HALF_WIDTH_MM, CANVAS_BOTTOM_MM, CANVAS_TOP_MM, pixel_size_mm)
    canvas.rgb[...] = to_color_planes(appearance.background) * (
        1.03 - 0.1 * evaluate_smoothstep(canvas.y, CANVAS_TOP_MM, CANVAS_BOTTOM_MM)
    )
    head = canvas.get_roi_view(-105, 105, -150, CANVAS_TOP_MM)
    hair.draw_back_hair(head, appearance, rng)
    _draw_body(canvas, appearance)
    for sign in (1, -1):
        _draw_ear(canvas.get_side_view(sign), appearance)
    _draw_face(canvas.get_roi_view(-88, 88, -135, 105), appearance, rng)
    hair.draw_front_hair(head.get_roi_view(-100, 100, -30, 135), appearance, rng)
    return canvas


def _draw_body(canvas: Canvas, appearance: Appearance) -> None:
    width, chin_y = 0.78 * appearance.jaw_x, appearance.chin_y
    neck = canvas.get_roi_view(-95, 95, -200, -55)
    neck_outline = interpolate_spline(
        [(width + 3, -56), (width, -95), (width + 1, -119), (width + 9, -135), (width + 28, -148)]
    )
    mask = neck.rasterize_polygon(mirror_outline(np.concatenate([neck_outline, [(60, -198)]])))
    neck.blend_color(np.multiply(appearance.skin, (0.97, 0.95, 0.94)), mask)
    abs_x = np.abs(neck.x)
    jaw_shadow = evaluate_smoothstep(neck.y - chin_y - 0.011 * abs_x * abs_x, -26, 2)
    edge_shading = evaluate_smoothstep(abs_x, 0.4 * width, 1.15 * width) * evaluate_smoothstep(
        neck.y, -165, -125
    )
    sternal_notch = evaluate_gaussian(neck.x, 0, 9) * evaluate_gaussian(neck.y, -158, 7)
    collarbones = evaluate_gaussian(neck.y, -162 + 0.14 * abs_x, 3.5) * evaluate_gaussian(abs_x, 34, 20)
    neck.apply_gain(
        SHADOW_GAIN,
        mask * (0.8 * jaw_shadow + 0.35 * edge_shading + 0.12 * sternal_notch - 0.12 * collarbones),
    )

    shirt = canvas.get_roi_view(-CANVAS_HALF_WIDTH_MM, CANVAS_HALF_WIDTH_MM, CANVAS_BOTTOM_MM - 5, -125)
    collar = interpolate_spline(
        [(-26, -172), (0, -177), (26, -172), (width + 6, -157), (width + 14, -138)], 49
    )[12:]
    shoulder = interpolate_spline([(width + 14, -138), (100, -155), (146, -168), (176, -192), (188, -230)])
    mask = shirt.rasterize_polygon(mirror_outline(np.concatenate([collar, shoulder])), 0.5)
    shirt.apply_gain(SHADOW_GAIN, 0.5 * shirt.blur_field(mask, 1.5) * (np.abs(shirt.x) < width + 14))
    rim_shading = evaluate_smoothstep(np.abs(shirt.x), 70, 200)
    seam = collar * (1.08, 1) - (0, 4.5)
    hem = shirt.rasterize_polylines([seam, seam * (-1, 1)], 0.8, 0.6)
    shirt.blend_color(
        to_color_planes(appearance.shirt)
        * (1.08 - 0.2 * rim_shading - 0.16 * evaluate_smoothstep(shirt.y, -150, -220) - 0.16 * hem),
        mask,
    )


def _draw_ear(side: Canvas, appearance: Appearance) -> None:
    origin = (appearance.face_x, 0)
    ear = side.get_roi_view(appearance.face_x - 12, appearance.face_x + 20, -54, 16)
    rim = (
        interpolate_spline(
            [(-4, -4), (2, 4), (8, 3.5), (10.5, -7), (8.5, -21), (4, -32), (1, -39), (-3, -41.5), (-8, -37)]
        )
        + origin
    )
    mask = ear.rasterize_polygon(rim)
    ear.blend_color(np.multiply(appearance.skin, (0.95, 0.88, 0.87)), mask)
    groove = interpolate_spline([(0, -6), (3, 0), (6.5, -1), (7.5, -9), (5.5, -21), (2.5, -28)]) + origin
    concha = evaluate_gaussian(ear.x, appearance.face_x + 0.5 + 0.12 * (ear.y + 19), 3.8) * evaluate_gaussian(
        ear.y, -19, 9
    )
    shadow = (
        0.7 * ear.rasterize_polylines([groove], 1.3, 0.8) + concha + 0.7 * (1 - ear.blur_field(mask, 1.5))
    )
    ear.apply_gain(SHADOW_GAIN, mask * shadow)


def _draw_face(canvas: Canvas, appearance: Appearance, rng: np.random.Generator) -> None:
    mask = canvas.rasterize_polygon(mirror_outline(compute_head_outline(appearance)))
    skin = canvas.copy()
    skin.rgb[...] = to_color_planes(appearance.skin)
    edge_shading = 0.8 * (1 - skin.blur_field(mask, 9)) + 0.3 * (1 - skin.blur_field(mask, 2))
    skin.apply_gain(
        SHADOW_GAIN,
        edge_shading
        + 0.2 * evaluate_smoothstep(np.abs(skin.x), 25, 75)
        + 0.06 * evaluate_smoothstep(skin.y, -30, -110),
    )
    skin.apply_gaussian_gain(HIGHLIGHT_GAIN, 0, 40, 34, 19, 0.65)
    skin.apply_gaussian_gain(HIGHLIGHT_GAIN, 0, appearance.chin_y + 14, 12, 7, 0.55)
    for sign in (1, -1):
        _shade_face_side(skin.get_side_view(sign), appearance)
    _draw_nose(skin.get_roi_view(-34, 34, appearance.nose_y - 14, 22), appearance)
    skin.rgb[...] *= (
        1 + 0.009 * _generate_skin_texture(skin, 0.5, rng) + 0.005 * _generate_skin_texture(skin, 1.6, rng)
    )
    canvas.blend_color(skin.rgb, mask)


def _shade_face_side(skin: Canvas, appearance: Appearance) -> None:
    pupil_x = appearance.pupil_x
    skin.apply_gaussian_gain(SHADOW_GAIN, pupil_x, 5, 18, 9, 0.36)
    skin.apply_gaussian_gain(SHADOW_GAIN, pupil_x - 17, 4, 6.5, 10, 0.42)
    skin.apply_gaussian_gain(SHADOW_GAIN, pupil_x + 15, 3, 7, 7, 0.18)
    skin.apply_gaussian_gain(SHADOW_GAIN, pupil_x - 4, -10, 12, 3.5, 0.14)
    skin.apply_gaussian_gain(HIGHLIGHT_GAIN, pupil_x + 9, 13.5, 11, 3.5, 0.4)
    skin.apply_gaussian_gain(HIGHLIGHT_GAIN, pupil_x + 5, -21, 16, 9, 0.6)
    skin.apply_gaussian_gain(BLUSH_GAIN, pupil_x + 10, -35, 17, 14, 0.48)
    skin.apply_gaussian_gain(SHADOW_GAIN, appearance.face_x - 13, -56, 11, 15, 0.12)


def _draw_nose(skin: Canvas, appearance: Appearance) -> None:
    base, width = appearance.nose_y, appearance.nose_x
    abs_x, y = np.abs(skin.x), skin.y
    flank = 8 + 0.3 * width * evaluate_smoothstep(y, -5, base + 8) + 6 * evaluate_smoothstep(y, 0, 18)
    skin.apply_gain(
        SHADOW_GAIN,
        0.3
        * evaluate_gaussian(abs_x, flank, 4.6)
        * evaluate_smoothstep(y, 18, 2)
        * evaluate_smoothstep(y, base + 4, base + 18),
    )
    skin.apply_gain(
        HIGHLIGHT_GAIN,
        0.8
        * evaluate_gaussian(abs_x, 0, 3.4)
        * evaluate_smoothstep(y, 14, -8)
        * evaluate_smoothstep(y, base + 6, base + 16),
    )
    skin.apply_gaussian_gain(BLUSH_GAIN, 0, base + 8, 12, 8, 0.35)
    underside = (
        base
        + 1.2
        + 3.6 * evaluate_smoothstep(abs_x, 0, 0.7 * width)
        - 2.2 * evaluate_smoothstep(abs_x, 0.55 * width, width)
    )
    skin.apply_gain(
        SHADOW_GAIN,
        0.62 * evaluate_gaussian(y, underside, 3.4) * evaluate_smoothstep(abs_x, width + 2, width - 6),
    )
    skin.apply_gaussian_gain(SHADOW_GAIN, 0, base - 2, 9, 3, 0.2)
    skin.apply_gaussian_gain(HIGHLIGHT_GAIN, 0, base + 11, 4.4, 3.6, 0.9)
    ala_outline = interpolate_spline(
        [(width - 3.5, 15), (width - 0.6, 10.5), (width + 0.3, 6), (width - 1.6, 2.4), (width - 5.5, 1.2)]
    )
    ala_outlines = [np.add(ala_outline, (0, base)) * (sign, 1) for sign in (1, -1)]
    crease = 0.75 * skin.rasterize_polylines(ala_outlines, 1.0, 0.7) + 0.8 * skin.rasterize_polylines(
        ala_outlines, 2.0, 2.2
    )
    skin.apply_gain(SHADOW_GAIN, crease * evaluate_smoothstep(y, base + 18, base + 6))
    nostril = np.hypot((abs_x - 0.52 * width) / 4.2, (y - base - 3.3 - 0.16 * (abs_x - 0.52 * width)) / 1.8)
    skin.apply_gain(DEEP_SHADOW_GAIN, 0.8 * evaluate_smoothstep(nostril, 1.35, 0.35))


def _generate_skin_texture(canvas: Canvas, grain_size_mm: float, rng: np.random.Generator) -> FloatField:
    noise = canvas.blur_field(rng.standard_normal(canvas.rgb.shape[1:], np.float32), grain_size_mm)
    texture: FloatField = noise / noise.std()
    return texture
