"""The 29 symmetry features of Parra-Dominguez et al. (2022), from 68 landmarks."""

from cmath import phase
from math import degrees, nan
from typing import Literal

from hemiflow.face.geometry import Array

AlignmentReference = Literal["eyes", "jaw"]
FEATURES = tuple(f"f{number}" for number in range(29))

# The paper's canonical frame is unpublished. Only f3 depends on it.
_OUTER_CANTHAL_DISTANCE = 0.4
_EYE_LINE_Y = 1 / 3
_MIN_RESOLVABLE_LENGTH = 0.004
"""In canonical units, about 1 mm. Smaller lengths are noise."""


def compute_symmetry_features(points: Array, reference: AlignmentReference = "eyes") -> list[float]:
    """Return the values of `FEATURES`. Side ratios are smaller over larger; angles are degrees from horizontal.

    Args:
        points: The 68 landmarks, with x and y in the first two columns.
        reference: The line that is rotated to horizontal: between the outer eye corners or the ends of the jaw.
    """
    positions = points[:, 0] + 1j * points[:, 1]
    reference_axis = positions[45] - positions[36] if reference == "eyes" else positions[16] - positions[0]
    similarity_transform = (
        abs(reference_axis) / reference_axis * _OUTER_CANTHAL_DISTANCE / abs(positions[45] - positions[36])
    )
    aligned: list[complex] = (
        (positions - (positions[36] + positions[45]) / 2) * similarity_transform + _EYE_LINE_Y * 1j
    ).tolist()

    def compute_distance(start_index: int, end_index: int) -> float:
        return abs(aligned[start_index] - aligned[end_index])

    def compute_angle_deg(start_index: int, end_index: int) -> float:
        return abs(degrees(phase(aligned[end_index] - aligned[start_index])))

    def compute_slope(start_index: int, end_index: int) -> float:
        segment = aligned[end_index] - aligned[start_index]
        return abs(segment.imag / (segment.real or nan))

    def compute_perimeter(*indices: int) -> float:
        return sum(map(compute_distance, indices, (*indices[1:], indices[0])))

    brow_pairs = ((17, 26), (19, 24), (21, 22))
    brow_y_sums = (sum(point.imag for point in aligned[start : start + 5]) for start in (17, 22))
    eye_gaps = (
        compute_distance(37, 41),
        compute_distance(38, 40),
        compute_distance(43, 47),
        compute_distance(44, 46),
    )
    outer_lips, inner_lips = (
        (compute_distance(49, 59), compute_distance(53, 55)),
        (compute_distance(50, 58), compute_distance(52, 56)),
    )
    face_width, mouth_width = compute_distance(0, 16) or nan, compute_distance(48, 54) or nan
    return [
        *(compute_angle_deg(*pair) for pair in brow_pairs),
        _compute_ratio(*brow_y_sums),
        *(compute_slope(*pair) for pair in brow_pairs),
        compute_angle_deg(36, 45) if reference == "jaw" else 0.0,
        _compute_ratio(compute_distance(36, 39), compute_distance(42, 45)),
        _compute_ratio(compute_distance(36, 0), compute_distance(45, 16)),
        _compute_ratio(compute_distance(36, 31), compute_distance(45, 35)),
        _compute_ratio((eye_gaps[0] + eye_gaps[1]) / 2, (eye_gaps[2] + eye_gaps[3]) / 2),
        _compute_ratio(eye_gaps[0], eye_gaps[3]),
        _compute_ratio(eye_gaps[1], eye_gaps[2]),
        compute_angle_deg(48, 54),
        _compute_ratio(compute_distance(36, 57), compute_distance(45, 57)),
        _compute_ratio(*outer_lips),
        _compute_ratio(*inner_lips),
        max(compute_distance(48, 57), compute_distance(54, 57)) / face_width,
        max(outer_lips) / mouth_width,
        max(inner_lips) / mouth_width,
        max(compute_perimeter(48, 49, 50, 51, 57, 58, 59), compute_perimeter(51, 52, 53, 54, 55, 56, 57))
        / mouth_width,
        compute_angle_deg(31, 35),
        compute_angle_deg(30, 57),
        _compute_ratio(compute_distance(31, 57), compute_distance(35, 57)),
        max(compute_distance(19, 57), compute_distance(24, 57)) / face_width,
        max(compute_distance(20, 57), compute_distance(23, 57)) / face_width,
        compute_distance(57, 8) / face_width,
        compute_distance(33, 51) / face_width,
    ]


def _compute_ratio(first_length: float, second_length: float) -> float:
    """Return the smaller length over the larger, or 1 if both are negligible, as for two closed eyes."""
    return (
        min(first_length, second_length) / max(first_length, second_length)
        if max(first_length, second_length) > _MIN_RESOLVABLE_LENGTH
        else 1.0
    )
