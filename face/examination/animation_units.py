"""The Kinect's 17 animation units, in the order of Gaber et al. (2022), and their estimation from video."""

import re
from collections.abc import Sequence
from math import sqrt

import numpy as np

from hemiflow.face.examination.movement_specs import EYE_REGION
from hemiflow.face.examination.posture import (
    CHEEK_SLICE,
    CHIN_X_INDEX,
    CHIN_Y_INDEX,
    LOWER_LIP_SLICE,
    POSTURE_CHANNELS,
)
from hemiflow.face.geometry import Array
from hemiflow.face.regions import (
    BROW_HEIGHT_SLICE,
    CORNER_X_SLICE,
    CORNER_Y_SLICE,
    EYE_GAP_SLICE,
    MIN_OPEN_EYE_GAP_MM,
)

KINECT_SDK_NAMES = {
    "au_jaw_open": "JawOpen",
    "au_eye_closed_left": "LefteyeClosed",
    "au_eye_closed_right": "RighteyeClosed",
    "au_brow_lowerer_left": "LefteyebrowLowerer",
    "au_brow_lowerer_right": "RighteyebrowLowerer",
    "au_lip_corner_puller_left": "LipCornerPullerLeft",
    "au_lip_corner_puller_right": "LipCornerPullerRight",
    "au_lip_stretcher_left": "LipStretcherLeft",
    "au_lip_stretcher_right": "LipStretcherRight",
    "au_lip_corner_depressor_left": "LipCornerDepressorLeft",
    "au_lip_corner_depressor_right": "LipCornerDepressorRight",
    "au_lower_lip_depressor_left": "LowerlipDepressorLeft",
    "au_lower_lip_depressor_right": "LowerlipDepressorRight",
    "au_lip_pucker": "LipPucker",
    "au_jaw_slide_right": "JawSlideRight",
    "au_cheek_puff_left": "LeftcheekPuff",
    "au_cheek_puff_right": "RightcheekPuff",
}
ANIMATION_UNIT_NAMES = tuple(KINECT_SDK_NAMES)
"""FAU1 to FAU17. The brow lowerers and the jaw slide range from -1 to 1, the others from 0 to 1."""

JAW_OPEN_INDEX = 0
EYE_CLOSED_SLICE = slice(1, 3)
BROW_LOWERER_SLICE = slice(3, 5)
CORNER_PULLER_SLICE = slice(5, 7)
LIP_STRETCHER_SLICE = slice(7, 9)
CORNER_DEPRESSOR_SLICE = slice(9, 11)
LIP_DEPRESSOR_SLICE = slice(11, 13)
PUCKER_INDEX = 13
JAW_SLIDE_INDEX = 14
CHEEK_PUFF_SLICE = slice(15, 17)

# The displacement at which each unit reaches 1.
_BROW_MM = 10.0
_PULL_MM = 12.0
_STRETCH_MM = 12.0
_DEPRESS_MM = 8.0
_PUCKER_MM = 8.0
_PUFF_MM = 7.0
_JAW_OPEN_MM = 25.0
_JAW_SLIDE_MM = 10.0

_MIN_UNIT_VALUES = np.array(
    [-1.0 if "brow" in name or "slide" in name else 0.0 for name in ANIMATION_UNIT_NAMES]
)
_MIRROR_INDICES = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 13, 14, 16, 15]
_NUMBERED_UNIT_PATTERN = re.compile(r"fau[_ ]?(\d+)(?:[_ ][a-z].*)?")


def locate_units(column_names: Sequence[str]) -> list[int | None]:
    """Return the index in `column_names` of each of FAU1 to FAU17, or None for one that is absent.

    A column may have hemiflow's name, the papers' number or the Kinect SDK's name.
    """

    def normalize_name(name: str) -> str:
        if match := _NUMBERED_UNIT_PATTERN.fullmatch(name.lower()):
            return f"fau{int(match[1])}"
        return re.sub(
            r"^(faceshapeanimations?|animationunits?|au)", "", re.sub("[^a-z0-9]", "", name.lower())
        )

    index_by_name = {normalize_name(name): index for index, name in reversed(list(enumerate(column_names)))}
    return [
        next(
            (
                index_by_name[name]
                for name in map(normalize_name, (unit_name, sdk_name, f"fau{number}"))
                if name in index_by_name
            ),
            None,
        )
        for number, (unit_name, sdk_name) in enumerate(KINECT_SDK_NAMES.items(), start=1)
    ]


def find_unit_columns(column_names: Sequence[str]) -> list[int] | None:
    """Return the indices in `column_names` of FAU1 to FAU17, or None if any is absent."""
    columns = [column for column in locate_units(column_names) if column is not None]
    return columns if len(columns) == len(ANIMATION_UNIT_NAMES) else None


def swap_sides(units: Array) -> Array:
    """Return a copy of `units`, shape (17,), for the mirrored face."""
    swapped = units[_MIRROR_INDICES]
    swapped[JAW_SLIDE_INDEX] = 0 - swapped[JAW_SLIDE_INDEX]
    return swapped


def estimate_units(posture: Array, rest: Array) -> Array:
    """Estimate the animation units, shape (17,), of `posture` relative to `rest`.

    Both are vectors of `POSTURE_CHANNELS`. As in the Kinect, zero is a symmetric face, so a side that droops at
    rest has nonzero units at rest.
    """

    def normalize_displacement(lengths_mm: Array, rest_mm: Array, full_scale_mm: float) -> Array:
        return np.asarray((lengths_mm - rest_mm.min()) / full_scale_mm)

    def compute_corner_pull(values: Array) -> Array:
        return (values[CORNER_X_SLICE] + values[CORNER_Y_SLICE]) / sqrt(2)

    displacement = posture - rest
    jaw_drop_mm = max(-displacement[CHIN_Y_INDEX], 0)
    units = np.empty(len(ANIMATION_UNIT_NAMES))
    units[JAW_OPEN_INDEX] = jaw_drop_mm / _JAW_OPEN_MM
    units[JAW_SLIDE_INDEX] = -displacement[CHIN_X_INDEX] / _JAW_SLIDE_MM
    units[EYE_CLOSED_SLICE] = 1 - posture[EYE_GAP_SLICE] / max(rest[EYE_GAP_SLICE].max(), MIN_OPEN_EYE_GAP_MM)
    units[BROW_LOWERER_SLICE] = (rest[BROW_HEIGHT_SLICE].mean() - posture[BROW_HEIGHT_SLICE]) / _BROW_MM
    units[CORNER_PULLER_SLICE] = normalize_displacement(
        compute_corner_pull(posture), compute_corner_pull(rest), _PULL_MM
    )
    units[LIP_STRETCHER_SLICE] = normalize_displacement(
        posture[CORNER_X_SLICE], rest[CORNER_X_SLICE], _STRETCH_MM
    )
    # The lower lip follows the full jaw drop, and the mouth corners half of it.
    units[CORNER_DEPRESSOR_SLICE] = normalize_displacement(
        -posture[CORNER_Y_SLICE] - jaw_drop_mm / 2, -rest[CORNER_Y_SLICE], _DEPRESS_MM
    )
    units[LIP_DEPRESSOR_SLICE] = normalize_displacement(
        -posture[LOWER_LIP_SLICE] - jaw_drop_mm, -rest[LOWER_LIP_SLICE], _DEPRESS_MM
    )
    units[PUCKER_INDEX] = -displacement[CORNER_X_SLICE].mean() / _PUCKER_MM
    units[CHEEK_PUFF_SLICE] = displacement[CHEEK_SLICE] / _PUFF_MM
    return np.clip(units, _MIN_UNIT_VALUES, 1)


def compute_nominal_postures(units: Array) -> Array:
    """Convert `units`, shape (17, n), to the postures of a face of nominal size.

    This lets the same grading rules apply to units and to video. The result has shape (len(POSTURE_CHANNELS), n),
    with NaN in the channels that the units do not determine.
    """
    postures = np.full((len(POSTURE_CHANNELS), units.shape[1]), np.nan)
    postures[EYE_GAP_SLICE] = EYE_REGION.nominal_mm * (1 - units[EYE_CLOSED_SLICE])
    postures[BROW_HEIGHT_SLICE] = -_BROW_MM * units[BROW_LOWERER_SLICE]
    postures[CORNER_Y_SLICE] = _PULL_MM * units[CORNER_PULLER_SLICE] / sqrt(2)
    postures[CORNER_X_SLICE] = postures[CORNER_Y_SLICE] - _PUCKER_MM * np.nan_to_num(units[PUCKER_INDEX])
    postures[CHEEK_SLICE] = _PUFF_MM * units[CHEEK_PUFF_SLICE]
    postures[POSTURE_CHANNELS.index("mouth_open_mm")] = 0
    return postures
