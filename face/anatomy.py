"""Landmark indices of the 478-point face mesh and the 68-point iBUG layout. Left and right are the subject's."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def parse_indices(text: str) -> Indices:
    """Return the whitespace-separated integers in `text` as an index array."""
    return np.array(text.split(), np.intp)


MESH_POINT_COUNT = 478
SIDES = ("left", "right")

MIDLINE = parse_indices(
    "0 1 2 4 5 6 8 9 10 11 12 13 14 15 16 17 18 19 94 151 152 164 168 175 195 197 199 200"
)
RIGHT_POINTS = np.r_[np.delete(np.arange(248), MIDLINE), 468:473]
# An iris has a center and four rim points, counterclockwise in the image, so mirroring swaps two of them.
LEFT_POINTS = np.r_[248:468, 473, 476, 475, 474, 477]

MIRROR_INDICES = np.arange(MESH_POINT_COUNT)
"""Shape (478,): the index of each mesh point's mirror counterpart. A midline point maps to itself."""
MIRROR_INDICES[RIGHT_POINTS], MIRROR_INDICES[LEFT_POINTS] = LEFT_POINTS, RIGHT_POINTS

MESH_TO_68 = parse_indices(
    """127 234 132 58 172 150 149 148 152 377 378 379 397 288 361 454 356
    70 63 105 66 107  336 296 334 293 300
    168 197 5 4  98 97 2 326 327
    33 160 158 133 153 144  362 385 387 263 373 380
    61 39 37 0 267 269 291 321 314 17 84 91
    78 82 13 312 308 317 14 87"""
)
"""Shape (68,): the mesh index of each iBUG landmark. The mapping is left-right symmetric."""
MIRROR_INDICES_68 = np.argmax(MIRROR_INDICES[MESH_TO_68, None] == MESH_TO_68, axis=1)
"""Shape (68,): the index of each iBUG landmark's mirror counterpart."""

OUTLINES_68: tuple[tuple[int, ...], ...] = (
    tuple(range(17)),
    tuple(range(17, 22)),
    tuple(range(22, 27)),
    tuple(range(27, 31)),
    tuple(range(31, 36)),
    (*range(36, 42), 36),
    (*range(42, 48), 42),
    (*range(48, 60), 48),
    (*range(60, 68), 60),
)
"""Polylines through the 68 landmarks, for drawing. A closed outline repeats its first index at the end."""

NOSE_BASE = 2
LOWER_LIP = 17
UPPER_LIP_INSIDE = 13
LOWER_LIP_INSIDE = 14
CHIN = 152


@dataclass(frozen=True)
class SideLandmarks:
    """The mesh indices of one side. Each contour is ordered from lateral to medial."""

    outer_canthus: Indices
    inner_canthus: Indices
    upper_lid: Indices
    lower_lid: Indices
    iris_rim: Indices
    brow_top: Indices
    brow_bottom: Indices
    mouth_corner: Indices
    upper_lip: Indices
    lower_lip: Indices

    def to_mirrored(self) -> "SideLandmarks":
        """Return the corresponding landmarks of the opposite side."""
        return SideLandmarks(*(MIRROR_INDICES[getattr(self, field.name)] for field in fields(self)))


RIGHT = SideLandmarks(
    outer_canthus=parse_indices("33"),
    inner_canthus=parse_indices("133"),
    upper_lid=parse_indices("246 161 160 159 158 157 173"),
    lower_lid=parse_indices("7 163 144 145 153 154 155"),
    iris_rim=parse_indices("469 470 471 472"),
    brow_top=parse_indices("70 63 105 66 107"),
    brow_bottom=parse_indices("46 53 52 65 55"),
    mouth_corner=parse_indices("61"),
    upper_lip=parse_indices("185 40 39 37"),
    lower_lip=parse_indices("146 91 181 84"),
)
LEFT = RIGHT.to_mirrored()


def add_mirrored_indices(right_indices: Indices) -> Indices:
    """Return the sorted union of `right_indices`, which may include midline points, and their mirror counterparts."""
    return np.array(sorted({*right_indices.tolist(), *MIRROR_INDICES[right_indices].tolist()}), np.intp)


def stack_side_indices(right_indices: Indices) -> Indices:
    """Return an array of shape (2, n): the left counterparts of `right_indices`, then `right_indices`."""
    return np.stack([MIRROR_INDICES[right_indices], right_indices])


# `LIPS` and `RIGHT_EYE` are in the output order of Attention Mesh's heads.
LIPS = parse_indices(
    """61 146 91 181 84 17 314 405 321 375 291 185 40 39 37 0 267 269 270 409
    78 95 88 178 87 14 317 402 318 324 308 191 80 81 82 13 312 311 310 415
    76 77 90 180 85 16 315 404 320 307 306 184 74 73 72 11 302 303 304 408
    62 96 89 179 86 15 316 403 319 325 292 183 42 41 38 12 268 271 272 407"""
)
RIGHT_EYE = parse_indices(
    """33 7 163 144 145 153 154 155 133 246 161 160 159 158 157 173 130 25 110 24 23 22 26 112 243
    247 30 29 27 28 56 190 226 31 228 229 230 231 232 233 244 113 225 224 223 222 221 189
    35 124 46 53 52 65 143 111 117 118 119 120 121 128 245 156 70 63 105 66 107 55 193"""
)
EYES = stack_side_indices(np.r_[RIGHT_EYE, 468:473])
"""Shape (2, 76): the left and the right eye, each with its brow and, last, its 5 iris points."""
HALF_LIPS = stack_side_indices(LIPS[~np.isin(LIPS, LEFT_POINTS)])
"""Shape (2, 44): the left and the right half of the lips. Both include the midline points."""

BLENDSHAPES = tuple(
    """_neutral browDownLeft browDownRight browInnerUp browOuterUpLeft browOuterUpRight cheekPuff
    cheekSquintLeft cheekSquintRight eyeBlinkLeft eyeBlinkRight eyeLookDownLeft eyeLookDownRight
    eyeLookInLeft eyeLookInRight eyeLookOutLeft eyeLookOutRight eyeLookUpLeft eyeLookUpRight
    eyeSquintLeft eyeSquintRight eyeWideLeft eyeWideRight jawForward jawLeft jawOpen jawRight mouthClose
    mouthDimpleLeft mouthDimpleRight mouthFrownLeft mouthFrownRight mouthFunnel mouthLeft
    mouthLowerDownLeft mouthLowerDownRight mouthPressLeft mouthPressRight mouthPucker mouthRight
    mouthRollLower mouthRollUpper mouthShrugLower mouthShrugUpper mouthSmileLeft mouthSmileRight
    mouthStretchLeft mouthStretchRight mouthUpperUpLeft mouthUpperUpRight noseSneerLeft noseSneerRight""".split()  # noqa: SIM905
)
"""The names of Face Mesh V2's 52 blendshape scores, in output order."""
