"""The eyes' amplified aspect ratios, and the difference between their curves, after Feng et al. (2020)."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np

from hemiflow.face.anatomy import MIRROR_INDICES_68
from hemiflow.face.geometry import Array

# Pairs of iBUG indices for the right eye: its two heights, its width, brow to nose tip, and the nose's length.
_RIGHT_SEGMENT_INDICES = np.array([(37, 41), (38, 40), (36, 39), (19, 30), (27, 30)])
_SEGMENT_INDICES = np.stack([MIRROR_INDICES_68[_RIGHT_SEGMENT_INDICES], _RIGHT_SEGMENT_INDICES])


@dataclass(frozen=True)
class BilateralDifference:
    """The distance between the two eyes' ratio curves, in both interpretations of the paper. Fields are report keys."""

    frechet: float
    """The discrete Frechet distance."""
    largest_difference: float
    """The maximum absolute difference within one frame."""


def compute_amplified_ratios(points: Array) -> Array:
    """Return the left and the right amplified eye aspect ratio of the iBUG landmarks `points`, shape (68, 2).

    A ratio is NaN if the eye width or the nose length is 0.
    """
    endpoints = points[_SEGMENT_INDICES]
    outer_height, inner_height, width, brow_distance, nose_length = np.linalg.norm(
        endpoints[:, :, 0] - endpoints[:, :, 1], axis=2
    ).T
    denominator = 2 * width * nose_length
    return np.asarray(
        (outer_height + inner_height) * brow_distance / np.where(denominator > 0, denominator, nan)
    )


def compute_frechet_distance(first: Array, second: Array) -> float:
    """Return the discrete Frechet distance (Eiter and Mannila) between the 1D series `first` and `second`.

    It is insensitive to a pure delay, and is NaN if either series is empty.
    """
    if not len(first) or not len(second):
        return nan
    # Dynamic programming, vectorized over the table's anti-diagonals. Index i + 1 holds the cell in row i.
    reversed_second = second[::-1]
    second_last_diagonal, last_diagonal = np.full(len(first) + 1, inf), np.full(len(first) + 1, inf)
    second_last_diagonal[0] = 0
    for diagonal_index in range(len(first) + len(second) - 1):
        start_row, end_row = max(diagonal_index - len(second) + 1, 0), min(diagonal_index + 1, len(first))
        offset = len(second) - 1 - diagonal_index
        distances = np.abs(first[start_row:end_row] - reversed_second[start_row + offset : end_row + offset])
        min_predecessors = np.minimum(
            np.minimum(last_diagonal[start_row:end_row], last_diagonal[start_row + 1 : end_row + 1]),
            second_last_diagonal[start_row:end_row],
        )
        second_last_diagonal, last_diagonal = last_diagonal, np.full(len(first) + 1, inf)
        last_diagonal[start_row + 1 : end_row + 1] = np.maximum(distances, min_predecessors)
    return float(last_diagonal[-1])


def compute_bilateral_difference(ratios: Array) -> BilateralDifference:
    """Compare the left and right rows of `ratios`, shape (2, n). Without a complete column, both are NaN."""
    left, right = ratios[:, ~np.isnan(ratios).any(axis=0)]
    max_difference = float(np.abs(left - right).max()) if left.size else nan
    return BilateralDifference(compute_frechet_distance(left, right), max_difference)
