"""Tests fold splitting and mirror augmentation."""

import numpy as np

from hemiflow.learning.examples import Examples


def test_folds_separate_subjects_and_test_only_original_rows(randomly_labeled_examples):
    examples = randomly_labeled_examples.augment_with_mirrored_rows()
    folds = list(examples.split_folds(5, 0))
    for train_indices, test_indices in folds:
        assert not set(examples.subjects[train_indices]) & set(examples.subjects[test_indices])
    assert sorted(np.concatenate([test_indices for _, test_indices in folds])) == list(range(160))


def test_mirror_augmentation_swaps_sides_in_features_and_label():
    features = ["gap_left_mm", "gap_right_mm", "asymmetry_gap_mm", "width_mm"]
    classes = ["left_mild", "right_mild"]
    zeros = np.zeros(1, int)
    examples = Examples(features, classes, np.array([[2.0, 9, -7, 50]]), zeros, zeros, zeros, zeros > 0)
    augmented = examples.augment_with_mirrored_rows()
    assert augmented.rows[1].tolist() == [9, 2, 7, 50]
    assert augmented.labels.tolist() == [0, 1]
