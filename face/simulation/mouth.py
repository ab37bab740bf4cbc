"""Draws the lower face: lips, teeth, cheeks and nasolabial folds."""

import numpy as np

from hemiflow.face.simulation.anatomy import compute_lip_edges, compute_mouth_center_x, compute_mouth_corner
from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.canvas import (
    Canvas,
    FloatField,
    evaluate_gaussian,
    evaluate_smoothstep,
    to_color_planes,
)
from hemiflow.face.simulation.expression import Expression, Half
from hemiflow.face.simulation.static_layer import DEEP_SHADOW_GAIN, HIGHLIGHT_GAIN, SHADOW_GAIN

TOOTH_EDGES_MM = (0, 8.4, 14.8, 20.2, 24.4, 28, 31, 40)
"""Millimetres from the midline to each gap between the upper teeth."""


class MouthLayer:
    """Draws on `canvas`, whose x points to the subject's left. `rng` determines the lips' texture."""

    def __init__(self, canvas: Canvas, appearance: Appearance, rng: np.random.Generator) -> None:
        self._canvas, self._appearance = canvas, appearance
        self._mouth = canvas.get_roi_view(-40, 40, appearance.mouth_y - 25, appearance.mouth_y + 19)
        self._interior = _draw_mouth_interior(self._mouth.copy(), appearance)
        self._lip_noise = rng.normal(0, 0.014, 61)

    def draw_expression(self, expression: Expression) -> None:
        """Draw the cheeks, lips and visible teeth for `expression`."""
        for sign in (1, -1):
            _draw_cheek(self._canvas.get_side_view(sign), self._appearance, expression.get_half(sign))
        self._draw_lips(expression)

    def _draw_lips(self, expression: Expression) -> None:
        mouth, appearance = self._mouth, self._appearance
        edges, y = compute_lip_edges(appearance, expression, mouth.x), mouth.y
        abs_x, center_x = np.abs(edges.normalized_x), compute_mouth_center_x(expression)
        mouth_mask = evaluate_smoothstep(abs_x, 1, 0.93)

        groove = evaluate_gaussian(mouth.x, center_x, 2.6) - 0.6 * evaluate_gaussian(
            np.abs(mouth.x - center_x), 5.5, 2.2
        )
        philtrum = (
            0.17
            * groove
            * evaluate_smoothstep(y - edges.top, 13, 3)
            * evaluate_smoothstep(y, appearance.mouth_y + 19, appearance.mouth_y + 16)
        )
        under_lip = (
            0.42 * evaluate_gaussian(y, edges.bottom - 1.8, 3.2) * evaluate_smoothstep(abs_x, 0.95, 0.1)
        )
        mouth.apply_gain(SHADOW_GAIN, philtrum * (y > edges.upper) + under_lip)

        redness = 1 - appearance.lip_redness * to_color_planes((0.15, 0.39, 0.32))
        lip_texture = np.interp(edges.normalized_x, np.linspace(-1, 1, len(self._lip_noise)), self._lip_noise)
        gloss = evaluate_gaussian(y, 0.58 * edges.lower + 0.42 * edges.bottom, 2.0) * evaluate_gaussian(
            edges.normalized_x, 0, 0.42
        )
        shade = (
            1
            + lip_texture.astype(np.float32)
            + 0.13 * gloss
            - 0.06 * mouth.compute_edge_mask(y - edges.lower)
            - 0.1 * abs_x * abs_x
        )
        shade -= 0.16 * (evaluate_gaussian(y, edges.upper, 2.0) + evaluate_gaussian(y, edges.lower, 1.3))
        mouth.blend_color(
            to_color_planes(appearance.skin) * redness * shade,
            mouth.compute_band_mask(edges.bottom, edges.top, 1.3),
        )

        mouth.apply_gain(
            DEEP_SHADOW_GAIN,
            0.72 * mouth_mask * mouth.compute_band_mask(edges.lower - 0.45, edges.upper + 0.45),
        )
        max_pucker = max(expression.left.pucker, expression.right.pucker)
        illumination = (
            (1 - 0.4 * evaluate_gaussian(y, edges.upper, 1.4))
            * evaluate_smoothstep(abs_x, 1.2, 0.6)
            * (1 - min(0.85, 3 * max_pucker))
        )
        mouth.blend_color(
            self._interior.rgb * illumination, mouth.compute_band_mask(edges.lower, edges.upper)
        )


def _draw_mouth_interior(canvas: Canvas, appearance: Appearance) -> Canvas:
    """Draw the teeth, which are fixed to the skull, and return `canvas`."""
    abs_x = np.abs(canvas.x)
    tooth_index = np.interp(abs_x, TOOTH_EDGES_MM, range(len(TOOTH_EDGES_MM))).astype(np.float32)
    edge_proximity = np.abs(2 * (tooth_index % 1) - 1)
    arch = appearance.mouth_y + 0.0062 * abs_x * abs_x
    incisal_edge, gum_line = arch - 3.0 + 0.8 * edge_proximity**6, arch + 7.4 - 2.0 * edge_proximity**3
    enamel = (
        to_color_planes((244, 239, 229))
        * (1 - 0.14 * edge_proximity**8)
        * (1 - 0.25 * evaluate_smoothstep(abs_x, 8, 32))
    )
    canvas.rgb[...] = to_color_planes((66, 26, 30))
    canvas.blend_color(
        0.72 * enamel, canvas.compute_band_mask(arch - 12, arch - 4.4) * evaluate_smoothstep(abs_x, 24, 14)
    )
    canvas.blend_color((204, 118, 120), canvas.compute_edge_mask(canvas.y - gum_line + 1))
    canvas.blend_color(enamel, canvas.compute_band_mask(incisal_edge, gum_line))
    return canvas


def _draw_cheek(side: Canvas, appearance: Appearance, half: Half) -> None:
    corner_x, corner_y = compute_mouth_corner(appearance, half)
    side.apply_gaussian_gain(SHADOW_GAIN, corner_x + 0.4, corner_y + 0.2, 2.3, 2.0, 0.6)
    side.apply_gaussian_gain(HIGHLIGHT_GAIN, appearance.pupil_x + 8, -27, 12, 8, 0.5 * half.smile)
    side.apply_gaussian_gain(
        HIGHLIGHT_GAIN, appearance.mouth_x + 19, appearance.mouth_y + 9, 11, 14, 0.9 * half.cheek_puff
    )
    side.apply_gaussian_gain(SHADOW_GAIN, corner_x + 5, corner_y, 3.5, 10, 0.3 * half.cheek_puff)
    side.apply_gaussian_gain(
        SHADOW_GAIN, appearance.mouth_x + 17, appearance.mouth_y + 6, 9, 13, 0.25 * half.pucker
    )
    side.apply_gaussian_gain(SHADOW_GAIN, 8, -17, 4, 1.1, 0.35 * half.snarl)
    side.apply_gaussian_gain(SHADOW_GAIN, 10, -22, 4, 1.1, 0.3 * half.snarl)

    top, bottom = appearance.nose_y + 11, corner_y - 10
    cheek = side.get_roi_view(appearance.nose_x - 4, corner_x + 18, bottom, top)
    depth = 0.13 * (1 - half.lower_droop) * (1 - half.cheek_puff) + 0.36 * half.smile + 0.42 * half.snarl
    cheek.apply_gain(
        SHADOW_GAIN,
        depth * _compute_fold_mask(cheek, (appearance.nose_x + 0.5, top), (corner_x + 5, corner_y), bottom),
    )


def _compute_fold_mask(
    cheek: Canvas, nasal_ala: tuple[float, float], corner: tuple[float, float], bottom: float
) -> FloatField:
    """Return the mask of the nasolabial fold from `nasal_ala` around the mouth `corner`, with the cheek's shadow."""
    fraction = (nasal_ala[1] - cheek.y) / (nasal_ala[1] - corner[1])
    lateral_distance = cheek.x - nasal_ala[0] - (corner[0] - nasal_ala[0]) * np.sin(1.5 * fraction)
    crease = 0.6 * evaluate_gaussian(lateral_distance, 0, 1.3) + 0.6 * evaluate_gaussian(
        lateral_distance, 2, 4
    )
    return (
        crease * evaluate_smoothstep(fraction, 0, 0.25) * evaluate_smoothstep(cheek.y, bottom, corner[1] + 8)
    )
