"""Tests the ReliefF feature weights."""

import numpy as np

from hemiflow.learning.relief import compute_relief_weights


def test_relief_weights_are_high_for_interacting_features(make_examples):
    rows = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    weights = compute_relief_weights(make_examples(rows, (rows[:, 1] * rows[:, 3] > 0).astype(int)))
    assert weights[[1, 3]].min() > 0.05
    assert weights[[0, 2]].max() < 0.05
