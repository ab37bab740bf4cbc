"""Draws hair as sections of strands that are interpolated between two guide curves."""

import numpy as np
from numpy.typing import ArrayLike

from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.canvas import (
    Canvas,
    FloatField,
    evaluate_gaussian,
    evaluate_smoothstep,
    interpolate_spline,
    to_color_planes,
)

REFERENCE_FACE_HALF_WIDTH_MM = 68.0
HAIR_SHADOW_GAIN = (0.66, 0.56, 0.52)


def draw_back_hair(canvas: Canvas, appearance: Appearance, rng: np.random.Generator) -> None:
    """Draw the hair behind the neck and the ears on `canvas`."""
    for sign in (1, -1):
        if appearance.hair_style == "bun":
            side = canvas.get_side_view(sign).get_roi_view(-5, 45, 85, 140)
            inner = [(-1, 129), (-1, 118), (-1, 106), (-1, 92)]
            outer = [(0, 129), (19, 124), (30, 110), (28, 92)]
            mask, shade = _compute_strands(side, inner, outer, 40, rng)
            side.blend_color(
                to_color_planes(appearance.hair)
                * shade
                * (0.5 + 0.5 * evaluate_smoothstep(side.y, 100, 126)),
                mask,
            )
        if appearance.hair_style == "bob":
            side = canvas.get_side_view(sign).get_roi_view(10, 105, -150, 85)
            inner = [(40, 75), (40, 40), (38, 0), (35, -40), (30, -80), (27, -110), (24, -128), (20, -140)]
            outer = [(64, 75), (81, 40), (88, 0), (92, -40), (93, -78), (87, -108), (72, -128), (46, -140)]
            mask, shade = _compute_strands(
                side, _scale_to_face(inner, appearance), _scale_to_face(outer, appearance), 130, rng
            )
            sheen = 0.25 * evaluate_gaussian(side.y, -68, 26) * evaluate_smoothstep(side.x, 55, 85)
            side.blend_color(
                to_color_planes(appearance.hair)
                * shade
                * (0.42 + 0.4 * evaluate_smoothstep(side.x, 45, 92) + sheen),
                mask,
            )


def draw_front_hair(canvas: Canvas, appearance: Appearance, rng: np.random.Generator) -> None:
    """Draw the two sections on either side of the parting, which leave the forehead and the ears visible."""
    # The smaller section is drawn first, so that the larger overlaps it.
    for sign in (1, -1) if appearance.parting_x > 0 else (-1, 1):
        side, parting_x = canvas.get_side_view(sign), sign * appearance.parting_x
        inner, outer = (
            _scale_to_face(_compute_hairline(appearance, parting_x), appearance),
            _scale_to_face(_compute_hair_outline(appearance, parting_x), appearance),
        )
        mask, shade = _compute_strands(side, inner, outer, 190, rng)
        skin_mask = evaluate_smoothstep(np.hypot(side.x / appearance.face_x, side.y.clip(0) / 95), 1.0, 0.94)
        side.apply_gain(HAIR_SHADOW_GAIN, 0.8 * side.blur_field(mask, 3) * skin_mask)
        parting_distance = side.x - parting_x * (1 - (side.y - 66) / 140)
        normalized_radius = np.hypot(side.x / appearance.face_x * 0.92, (side.y - 10) / 80)
        sheen = evaluate_gaussian(normalized_radius, 0.95, 0.14) * evaluate_gaussian(
            parting_distance, 38 - parting_x / 2, 32
        )
        light = (
            0.62
            + 0.26 * side.blur_field(mask, 4) ** 2
            + 0.42 * sheen
            - 0.2 * evaluate_gaussian(parting_distance, 0, 5)
        )
        side.blend_color(
            to_color_planes(appearance.hair) * shade * light + 12 * sheen,
            mask * evaluate_smoothstep(parting_distance, -4.5, -1),
        )


def _compute_hairline(appearance: Appearance, parting_x: float) -> list[tuple[float, float]]:
    if appearance.hair_style == "short":
        return [
            (parting_x - 6, 67),
            (0.55 * parting_x + 20, 66),
            (parting_x / 5 + 44, 59),
            (57, 40),
            (63.5, 16),
            (67.5, -10),
        ]
    sweep = min(parting_x, 0) / 4
    return [
        (parting_x - 5, 67),
        (0.6 * parting_x + 17, 64 + sweep / 2),
        (parting_x / 4 + 40, 52 + sweep),
        (57, 33 + sweep),
        (64.5, 11),
        (68, -7),
    ]


def _compute_hair_outline(appearance: Appearance, parting_x: float) -> FloatField:
    """Return the outer guide curve: an elliptical arc from the parting to the ear."""
    width = {"bob": 85.0, "bun": 77.0, "short": 76.0}[appearance.hair_style]
    angles = np.linspace(np.arcsin((0.7 * parting_x - 6) / width), np.pi / 2, 5)
    arc = np.column_stack([width * np.sin(angles), 24 + 86 * np.cos(angles)])
    return np.concatenate([arc, [(70, 1)]])


def _scale_to_face(guide: ArrayLike, appearance: Appearance) -> FloatField:
    scaled: FloatField = np.multiply(guide, (appearance.face_x / REFERENCE_FACE_HALF_WIDTH_MM, 1))
    return scaled


def _compute_strands(
    canvas: Canvas, inner: ArrayLike, outer: ArrayLike, strand_count: int, rng: np.random.Generator
) -> tuple[FloatField, FloatField]:
    """Return the mask of the section between the guides `inner` and `outer`, and its brightness gain around 1."""
    inner_curve, outer_curve = interpolate_spline(inner), interpolate_spline(outer)

    def rasterize_strands(strand_count: int, width: float, blur_mm: float) -> FloatField:
        endpoint_fractions = rng.random(strand_count) + rng.normal(0, 0.03, (2, strand_count))
        fractions = np.linspace(endpoint_fractions[0], endpoint_fractions[1], len(inner_curve)).T
        return canvas.rasterize_polylines(
            inner_curve + fractions[..., None] * (outer_curve - inner_curve), width, blur_mm
        )

    fine = rasterize_strands(strand_count // 3, 0.4, 0.25) - rasterize_strands(strand_count // 3, 0.4, 0.25)
    broad = rasterize_strands(strand_count // 16, 0.6, 0.9) - rasterize_strands(strand_count // 16, 0.6, 0.9)
    return canvas.rasterize_polygon(
        np.concatenate([inner_curve, outer_curve[::-1]]), 0.55
    ), 1 + 0.15 * fine + 0.36 * broad
