"""A simulated face's proportions and colors."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Color = tuple[float, float, float]
HairStyle = Literal["bob", "bun", "short"]

SKIN_COLORS = ((247, 214, 194), (236, 192, 163), (208, 158, 126), (164, 115, 88), (110, 75, 59))
"""From light to dark."""
HAIR_COLORS = ((38, 31, 31), (62, 44, 36), (150, 146, 144), (92, 60, 42), (116, 68, 46), (172, 132, 84))
IRIS_COLORS = ((74, 48, 32), (104, 70, 42), (96, 102, 76), (92, 116, 134))
SHIRT_COLORS = ((58, 110, 128), (70, 84, 124), (140, 78, 82), (92, 116, 92), (88, 92, 102))
BACKGROUND_COLORS = ((219, 229, 235), (230, 225, 215), (204, 216, 208), (176, 186, 200))
HAIR_STYLES: tuple[HairStyle, ...] = ("bob", "short", "bun", "short")


@dataclass(frozen=True, slots=True)
class Appearance:
    """Proportions in mm from the midpoint of the pupils (x outward, y upward), RGB colors, and lighting."""

    pupil_x: float = 31.5
    eye_width: float = 28.5
    eye_gap: float = 9.8
    brow_y: float = 21.0
    """The brow's upper edge, above the pupil."""
    brow_thickness: float = 4.8
    nose_y: float = -45.0
    nose_x: float = 16.5
    mouth_y: float = -65.5
    mouth_x: float = 25.0
    lip_fullness: float = 1.0
    face_x: float = 68.0
    jaw_x: float = 54.0
    chin_y: float = -108.0
    skin: Color = SKIN_COLORS[1]
    hair: Color = HAIR_COLORS[3]
    iris: Color = IRIS_COLORS[1]
    shirt: Color = SHIRT_COLORS[0]
    background: Color = BACKGROUND_COLORS[0]
    hair_style: HairStyle = "bob"
    parting_x: float = -20.0
    lip_redness: float = 0.8
    brightness: float = 1.0
    light_gradient: float = -0.03
    """The relative increase in illumination towards the subject's left."""
    warmth: float = 0.0

    @classmethod
    def from_seed(cls, seed: int) -> "Appearance":
        """Return a random appearance that depends only on `seed`. Seed 0 is the default appearance."""
        default = cls()
        if seed == 0:
            return default
        rng = np.random.default_rng(seed)
        uniform = rng.uniform
        # Golden-ratio steps spread consecutive seeds over all the skin tones.
        tone = (0.25 + seed * 0.618034) % 1
        red, green, blue = (
            np.interp(tone, np.linspace(0, 1, len(SKIN_COLORS)), channel)
            for channel in np.transpose(SKIN_COLORS)
        )
        width_scale, length_scale = uniform(0.96, 1.07), uniform(0.96, 1.08)
        style = HAIR_STYLES[seed % len(HAIR_STYLES)]
        has_short_hair = style == "short"
        return replace(
            default,
            pupil_x=default.pupil_x * width_scale + uniform(-1, 1),
            eye_width=uniform(27, 29.5),
            eye_gap=uniform(8.4, 10.2),
            brow_y=uniform(19.5, 23) - has_short_hair,
            brow_thickness=uniform(4.4, 5.8) + 1.2 * has_short_hair,
            nose_y=default.nose_y * length_scale + uniform(-1, 1),
            nose_x=uniform(15.5, 18) + 2.5 * tone,
            mouth_y=default.mouth_y * length_scale,
            mouth_x=default.mouth_x * width_scale + uniform(-1.5, 1.5),
            lip_fullness=uniform(0.8, 1.0) + 0.25 * tone,
            face_x=default.face_x * width_scale,
            jaw_x=default.jaw_x * width_scale + uniform(-1, 2) + 3 * has_short_hair,
            chin_y=default.chin_y * length_scale - uniform(0, 2) - 2 * has_short_hair,
            skin=(float(red), float(green), float(blue)),
            hair=HAIR_COLORS[rng.integers(3 if tone > 0.5 else len(HAIR_COLORS))],
            iris=IRIS_COLORS[rng.integers(2 if tone > 0.5 else len(IRIS_COLORS))],
            shirt=SHIRT_COLORS[rng.integers(len(SHIRT_COLORS))],
            background=BACKGROUND_COLORS[rng.integers(len(BACKGROUND_COLORS))],
            hair_style=style,
            parting_x=uniform(-30, 30),
            lip_redness=uniform(0.5, 0.65) + 0.25 * (not has_short_hair),
            brightness=uniform(0.86, 1.03),
            light_gradient=uniform(-0.18, 0.18),
            warmth=uniform(-0.04, 0.04),
        )
