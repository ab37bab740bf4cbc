"""Draws the landmarks and the subject's sides on a frame."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from hemiflow.face.anatomy import MIRROR_INDICES_68, OUTLINES_68
from hemiflow.face.face import Face
from hemiflow.media.color import Pixels
from hemiflow.media.frame import Frame

# Blue and orange are distinguishable with every common color vision deficiency.
LEFT_COLOR = (86, 180, 233)
RIGHT_COLOR = (240, 160, 30)
MIDLINE_COLOR = (240, 240, 240)
LABEL_BACKGROUND_COLOR = (24, 28, 34)

_RIGHT_INDICES = {*range(8), *range(17, 22), 31, 32, *range(36, 42), 48, 49, 50, 58, 59, 60, 61, 67}
_LEFT_INDICES = set(MIRROR_INDICES_68[list(_RIGHT_INDICES)].tolist())
_FRACTION_BITS = 4


def annotate_frame(frame: Frame, face: Face | None, longest_side: int) -> Pixels:
    """Return `frame` as an RGB image of shape (height, width, 3), at most `longest_side` pixels on a side.

    It shows the outlines of `face`, or a "No face" label if there is none, and the subject's L and R.
    """
    image = frame.rgb(longest_side)
    height, width = image.shape[:2]
    font_scale = max(0.45, min(width, height) / 640)
    points = face.landmarks68() if face else None
    if points is None:
        _draw_label(image, "No face", (width / 2, 28 * font_scale), MIDLINE_COLOR, font_scale)
        label_positions = (28 * font_scale, height / 2), (width - 28 * font_scale, height / 2)
    else:
        points = (points + 0.5) * (width / frame.width) - 0.5
        _draw_outlines(
            image, np.rint(points * 2**_FRACTION_BITS).astype(int).tolist(), max(1, round(1.5 * font_scale))
        )
        outward_offset = (points[16] - points[0]) * 0.2
        label_positions = points[0] - outward_offset, points[16] + outward_offset
    _draw_label(image, "R", label_positions[0], RIGHT_COLOR, font_scale)
    _draw_label(image, "L", label_positions[1], LEFT_COLOR, font_scale)
    return image


def _draw_outlines(image: Pixels, points: list[list[int]], thickness: int) -> None:
    for outline in OUTLINES_68:
        for segment in pairwise(outline):
            color = (
                LEFT_COLOR
                if _LEFT_INDICES.intersection(segment)
                else RIGHT_COLOR
                if _RIGHT_INDICES.intersection(segment)
                else MIDLINE_COLOR
            )
            cv2.line(
                image, points[segment[0]], points[segment[1]], color, thickness, cv2.LINE_AA, _FRACTION_BITS
            )


def _draw_label(
    image: Pixels, text: str, center: Sequence[float], color: tuple[int, int, int], font_scale: float
) -> None:
    font, thickness = cv2.FONT_HERSHEY_SIMPLEX, max(1, round(2 * font_scale))
    (text_width, text_height), _ = cv2.getTextSize(text, font, font_scale, thickness)
    half_size = np.array([text_width, text_height]) / 2 + 9 * font_scale
    x, y = np.clip(center, half_size, np.maximum(half_size, image.shape[1::-1] - half_size))
    cv2.rectangle(
        image,
        (round(x - half_size[0]), round(y - half_size[1])),
        (round(x + half_size[0]), round(y + half_size[1])),
        LABEL_BACKGROUND_COLOR,
        -1,
    )
    cv2.putText(
        image,
        text,
        (round(x - text_width / 2), round(y + text_height / 2)),
        font,
        font_scale,
        color,
        thickness,
        cv2.LINE_AA,
    )
