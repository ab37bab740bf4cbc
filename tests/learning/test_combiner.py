"""Tests majority voting and its tie-break."""

import numpy as np
import pytest

from hemiflow.learning.combiner import combine_votes

CLASSES = ["normal", "left_mild", "left_severe", "right_mild", "right_severe"]


@pytest.mark.parametrize(
    ("votes", "expected_class"),
    [
        ([0, 0, 0, 1, 1], "normal"),
        ([0, 0, 3, 3, 1], "right_mild"),
        ([1, 1, 3, 3, 4], "right_mild"),
        ([1, 1, 3, 3, 2], "left_mild"),
        ([1, 1, 2, 2, 0], "left_severe"),
    ],
)
def test_majority_vote_breaks_ties_against_normal_then_by_side_then_by_severity(votes, expected_class):
    assert CLASSES[combine_votes(np.eye(5)[votes][None], CLASSES, 0.4).argmax()] == expected_class


def test_member_votes_for_second_class_if_normal_is_below_threshold():
    below_threshold = [0.39, 0.1, 0.1, 0.31, 0.1]
    above_threshold = [0.41, 0.1, 0.1, 0.29, 0.1]
    assert combine_votes(np.array([[below_threshold] * 5, [above_threshold] * 5]), CLASSES, 0.4).argmax(
        axis=1
    ).tolist() == [3, 0]
