"""Majority voting for the ensemble of Gaber et al. (2022). Their tie-break is unpublished, so this one is ours."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hemiflow.face.geometry import Array
from hemiflow.learning.classes import find_normal_class_index, parse_severity_rank, parse_side

_TIE_BREAK_BONUS = 1e-3


def select_classes(probabilities: Array, classes: Sequence[str], normal_below: float) -> NDArray[np.intp]:
    """Return the index of the most probable of `classes` along the last axis of `probabilities`.

    If the normal class has a probability under `normal_below`, the most probable other class is selected.
    """
    if (normal_index := find_normal_class_index(classes)) is not None:
        probabilities = probabilities.copy()
        probabilities[..., normal_index] = np.where(
            probabilities[..., normal_index] < normal_below, -1, probabilities[..., normal_index]
        )
    return np.asarray(probabilities.argmax(axis=-1))


def combine_votes(probabilities: Array, classes: Sequence[str], normal_below: float) -> Array:
    """Count the members' votes for each of `classes`.

    The winner gets `_TIE_BREAK_BONUS`. A tie goes to a class other than normal, then to the side with more votes,
    then to the larger probability sum, then to the higher severity.

    Args:
        probabilities: Shape (row_count, member_count, class_count).
        classes: The class names.
        normal_below: The minimum probability at which a member votes for the normal class.

    Returns:
        The vote counts, of shape (row_count, class_count).
    """
    votes = np.eye(len(classes))[select_classes(probabilities, classes, normal_below)].sum(axis=1)
    normal_index = find_normal_class_index(classes)
    sides = [parse_side(name) for name in classes]
    same_side_matrix = np.array(
        [[side is not None and side == other_side for other_side in sides] for side in sides], float
    )
    for row_votes, side_votes, probability_sums in zip(
        votes, votes @ same_side_matrix, probabilities.sum(axis=1), strict=True
    ):
        sort_keys = [
            (
                row_votes[index],
                index != normal_index,
                side_votes[index],
                probability_sums[index],
                parse_severity_rank(name),
                -index,
            )
            for index, name in enumerate(classes)
        ]
        row_votes[sort_keys.index(max(sort_keys))] += _TIE_BREAK_BONUS
    return np.asarray(votes)
