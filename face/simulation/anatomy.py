"""The geometry of the frontal face, from which both the image and the ground truth are computed.

Coordinates are millimetres from the midpoint of the pupils, with y upward. For a feature of one side, x points
outward; for the whole face it points to the subject's left.
"""

from dataclasses import dataclass

import numpy as np

from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.canvas import (
    FloatField,
    evaluate_gaussian,
    evaluate_smoothstep,
    interpolate_spline,
)
from hemiflow.face.simulation.expression import SIGN_BY_SIDE, Expression, Half

IRIS_DIAMETER_MM = 11.77
MAX_CHEEK_PUFF_MM = 8.0
"""The outward displacement of the face's outline at a full cheek puff."""
CHEEK_KNOT_INDEX = 3


def compute_jaw_knots(appearance: Appearance) -> FloatField:
    """Return the (9, 2) spline knots of one side's outline, from eye level to the chin."""
    face_x, jaw_x, chin_y = appearance.face_x, appearance.jaw_x, appearance.chin_y
    xs = (
        face_x,
        face_x - 1,
        0.7 * face_x + 0.3 * jaw_x,
        0.38 * face_x + 0.62 * jaw_x,
        jaw_x - 1.5,
        0.78 * jaw_x,
        0.54 * jaw_x,
    )
    ys = np.array([0, 0.17, 0.35, 0.53, 0.69, 0.82, 0.925, 0.985, 1]) * chin_y
    return np.column_stack([(*xs, 0.28 * jaw_x, 0), ys])


def compute_head_outline(appearance: Appearance) -> FloatField:
    """Return one side's outline from the crown to the chin, with shape (105, 2)."""
    skull = np.array([(0, 100), (0.45, 94), (0.8, 74), (0.96, 46), (0.995, 20)]) * (appearance.face_x, 1)
    return interpolate_spline(np.concatenate([skull, compute_jaw_knots(appearance)]), 105)


def compute_eye_corners(appearance: Appearance) -> tuple[float, float]:
    """Return the x of the inner and of the outer eye corner."""
    return appearance.pupil_x - 0.52 * appearance.eye_width, appearance.pupil_x + 0.48 * appearance.eye_width


def compute_lid_edges(appearance: Appearance, half: Half, x: FloatField) -> tuple[FloatField, FloatField]:
    """Return the y of the lower and of the upper lid margin at each `x`, for the activations in `half`."""
    inner, outer = compute_eye_corners(appearance)
    normalized_x = ((x - inner) / (outer - inner)).clip(0, 1)
    corner_line = 2.2 * (normalized_x - 0.52) - 0.8

    def compute_arch(skew: float, power: float) -> FloatField:
        skewed, pupil_position = normalized_x**skew, 0.52**skew
        height: FloatField = (skewed * (1 - skewed) / (pupil_position * (1 - pupil_position))) ** power
        return height

    lower = corner_line - (0.55 * appearance.eye_gap - 0.8 + 1.5 * half.upper_droop) * compute_arch(1.2, 0.9)
    upper = corner_line + (0.45 * appearance.eye_gap + 0.8) * compute_arch(0.95, 0.8)
    closure_mm = (upper - lower) * half.eye_closure
    lower_lid_fraction = 0.1 + 0.25 * half.squeeze
    return lower + lower_lid_fraction * closure_mm, upper - (1 - lower_lid_fraction) * closure_mm


def compute_brow_lift(half: Half) -> float:
    """Return the brow's upward displacement in mm for the activations in `half`."""
    return 8.0 * half.brow_raise - 3.5 * half.squeeze - 4.0 * half.upper_droop


def compute_brow_knots(appearance: Appearance) -> FloatField:
    """Return the (5, 2) knots of the resting brow's upper edge, inner end first. The third is above the pupil."""
    offsets_mm = np.array([(-20, -2.4), (-10.5, -0.8), (0, 0), (12, -0.2), (23.5, -6.0)])
    knots: FloatField = np.add(offsets_mm, (appearance.pupil_x, appearance.brow_y))
    return knots


def compute_mouth_corner(appearance: Appearance, half: Half) -> tuple[float, float]:
    """Return the (x, y) of the mouth corner for the activations in `half`."""
    x = appearance.mouth_x + 8.0 * half.smile + 1.5 * half.snarl - 8.5 * half.pucker - 2.0 * half.cheek_puff
    y = (
        appearance.mouth_y
        + 1.4
        + 7.5 * half.smile
        + 1.5 * half.snarl
        - 1.4 * half.pucker
        - 5.0 * half.lower_droop
    )
    return x, y


def compute_mouth_center_x(expression: Expression) -> float:
    """Return the x of the lips' center in `expression`. The stronger side pulls it off the midline."""
    left, right = (
        3.5 * half.smile + half.snarl - 2 * half.lower_droop for half in (expression.left, expression.right)
    )
    return left - right


@dataclass(frozen=True, slots=True)
class LipEdges:
    """The y of the lips' four edges, from the bottom up, at each sampled x."""

    normalized_x: FloatField
    """From -1 at the right corner to 1 at the left."""
    bottom: FloatField
    lower: FloatField
    upper: FloatField
    top: FloatField


def compute_lip_edges(appearance: Appearance, expression: Expression, x: FloatField) -> LipEdges:
    """Return the lip edges for `expression`, each with the shape of `x`."""
    left, right = expression.left, expression.right
    (left_x, left_y), (right_x, right_y) = (
        compute_mouth_corner(appearance, left),
        compute_mouth_corner(appearance, right),
    )
    center_x = compute_mouth_center_x(expression)
    normalized_x = np.maximum((x - center_x) / (left_x - center_x), 0) + np.minimum(
        (x - center_x) / (right_x + center_x), 0
    )
    normalized_x = normalized_x.clip(-1, 1)
    abs_x, left_weight = np.abs(normalized_x), evaluate_smoothstep(normalized_x, -0.9, 0.9)

    def blend_sides(left_value: float, right_value: float) -> FloatField:
        return right_value + (left_value - right_value) * left_weight

    smile, snarl = blend_sides(left.smile, right.smile), blend_sides(left.snarl, right.snarl)
    pucker, puff = blend_sides(left.pucker, right.pucker), blend_sides(left.cheek_puff, right.cheek_puff)
    arch = 1 - abs_x * abs_x
    lip_line = appearance.mouth_y * arch + blend_sides(left_y, right_y) * (1 - arch)
    lip_line += (
        0.4
        * (1 - smile)
        * (1 - pucker)
        * (evaluate_gaussian(abs_x, 0.3, 0.2) - evaluate_gaussian(abs_x, 0, 0.16))
        * arch
    )
    aperture = 2.3 * pucker * np.sqrt((1 - np.square(abs_x / 0.3)).clip(0))
    upper = (
        lip_line
        + 4.6 * smile * arch
        + snarl * (5.5 + 2.5 * evaluate_gaussian(abs_x, 0.55, 0.3)) * arch**0.7
        + aperture
    )
    lower = lip_line - (5.2 * smile + 1.5 * snarl) * arch**0.75 - aperture
    fullness = appearance.lip_fullness * (1 - 0.24 * smile - 0.15 * snarl - 0.25 * puff + 0.06 * pucker)
    taper = 1 - 0.42 * pucker
    upper_lip_height = (
        7.3 * arch ** (1.1 * taper) - 1.25 * (1 - 0.6 * smile) * evaluate_gaussian(abs_x, 0, 0.13) * arch
    )
    return LipEdges(
        normalized_x,
        lower - 9.8 * fullness * arch ** (0.85 * taper),
        lower,
        upper,
        upper + fullness * upper_lip_height,
    )


def compute_deformation_fields(appearance: Appearance, x: FloatField, y: FloatField) -> FloatField:
    """Return one side's skin displacement (outward, upward) at a full cheek puff, smile and snarl.

    The shape is (3, rows, columns, 2) for grids `x` and `y` of shape (rows, columns). The displacement is zero at
    the eyes, brows and mouth corners, which are drawn at their final positions.
    """

    def compute_bump(center_x: float, center_y: float, radius_x: float, radius_y: float) -> FloatField:
        return evaluate_smoothstep(np.hypot((x - center_x) / radius_x, (y - center_y) / radius_y), 1, 0)

    cheek_x, cheek_y = compute_jaw_knots(appearance)[CHEEK_KNOT_INDEX].tolist()
    lower_cheek, upper_cheek = (
        compute_bump(cheek_x, cheek_y, cheek_x - appearance.mouth_x - 6, 50),
        compute_bump(54, -32, 34, 22),
    )
    nasal_ala = compute_bump(appearance.nose_x, appearance.nose_y + 6, appearance.nose_x, 15)
    puff = (MAX_CHEEK_PUFF_MM * lower_cheek, 0 * lower_cheek)
    smile = (1.8 * upper_cheek + 1.5 * nasal_ala, 3 * upper_cheek + 0.8 * nasal_ala)
    snarl = (0.8 * nasal_ala, 1.5 * upper_cheek + 2.8 * nasal_ala)
    return np.moveaxis(np.array([puff, smile, snarl]), 1, -1)


def get_deformation_weights(half: Half) -> tuple[float, float, float]:
    """Return the activations of `half` that scale the fields of `compute_deformation_fields`."""
    return half.cheek_puff, half.smile, half.snarl


def compute_measures(appearance: Appearance, expression: Expression) -> dict[str, float]:
    """Return the ground-truth measures of both sides in `expression`, in mm by channel name."""
    values = {}
    for side, sign in SIGN_BY_SIDE.items():
        half = expression.get_half(sign)
        corner_x, corner_y = compute_mouth_corner(appearance, half)
        lower, upper = compute_lid_edges(appearance, half, np.array([appearance.pupil_x]))
        values[f"eye_gap_{side}_mm"] = max(float(upper[0] - lower[0]), 0.0)
        values[f"brow_height_{side}_mm"] = (
            appearance.brow_y - appearance.brow_thickness / 2 + compute_brow_lift(half)
        )
        values[f"mouth_corner_x_{side}_mm"] = corner_x
        values[f"mouth_corner_y_{side}_mm"] = corner_y - appearance.nose_y
        values[f"cheek_puff_{side}_mm"] = MAX_CHEEK_PUFF_MM * half.cheek_puff
    return values


def compute_landmarks(appearance: Appearance, expression: Expression) -> FloatField:
    """Return the (68, 2) landmarks of `expression` in iBUG order, before skin deformation and head rotation."""
    mirror = (-1, 1)
    jaw = compute_jaw_knots(appearance)
    left_brow, right_brow = (
        np.add(compute_brow_knots(appearance), (0, compute_brow_lift(expression.get_half(sign))))
        for sign in (1, -1)
    )
    bridge = [(0, y) for y in np.linspace(2, appearance.nose_y + 9, 4)]
    nose_base = [
        (fraction * appearance.nose_x, appearance.nose_y + 3 * abs(fraction))
        for fraction in np.linspace(-0.8, 0.8, 5)
    ]
    right_eye = _compute_eye_points(appearance, expression.right)[[3, 2, 1, 0, 5, 4]] * mirror
    left_eye = _compute_eye_points(appearance, expression.left)
    parts = (
        jaw * mirror,
        jaw[-2::-1],
        right_brow[::-1] * mirror,
        left_brow,
        bridge,
        nose_base,
        right_eye,
        left_eye,
    )
    return np.concatenate([*parts, _compute_mouth_points(appearance, expression)])


def _compute_eye_points(appearance: Appearance, half: Half) -> FloatField:
    """Return the (6, 2) eye landmarks, from the inner corner along the upper lid and back along the lower."""
    x = np.linspace(*compute_eye_corners(appearance), 4)
    lower, upper = compute_lid_edges(appearance, half, x)
    return np.concatenate([np.column_stack([x, upper]), np.column_stack([x, lower])[[2, 1]]])


def _compute_mouth_points(appearance: Appearance, expression: Expression) -> FloatField:
    anchor_xs = (
        -compute_mouth_corner(appearance, expression.right)[0],
        compute_mouth_center_x(expression),
        compute_mouth_corner(appearance, expression.left)[0],
    )

    def sample_edge(edge: str, *normalized_xs: float) -> FloatField:
        x = np.interp(normalized_xs, (-1, 0, 1), anchor_xs)
        return np.column_stack([x, getattr(compute_lip_edges(appearance, expression, x), edge)])

    return np.concatenate(
        [
            sample_edge("top", -1, -0.6, -0.25, 0, 0.25, 0.6, 1),
            sample_edge("bottom", 0.65, 0.3, 0, -0.3, -0.65),
            sample_edge("upper", -0.9, -0.25, 0, 0.25, 0.9),
            sample_edge("lower", 0.25, 0, -0.25),
        ]
    )
