"""Fixtures shared by the learning tests."""

import numpy as np
import pytest
from helpers.cohort_fixtures import cohort, sequential_backend  # noqa: F401
from sklearn.datasets import make_classification

from hemiflow.face.features.examination import FEATURES
from hemiflow.learning.examples import Examples


@pytest.fixture
def make_examples():
    """A function that returns `Examples` in which each of `rows` is a separate sample and subject."""

    def build_examples(rows, labels, classes=None):
        rows = np.array(rows, float)
        feature_names = [f"x{index}" for index in range(rows.shape[1])]
        classes = classes or [f"c{index}" for index in range(max(labels) + 1)]
        row_ids = np.arange(len(rows))
        return Examples(
            feature_names, classes, rows, np.array(labels), row_ids, row_ids, np.zeros(len(rows), bool)
        )

    return build_examples


@pytest.fixture
def make_train_test_split(make_examples):
    """A function that returns 120 training examples of `class_count` classes, and 40 test rows."""

    def build_split(class_count):
        rows, labels = make_classification(
            160, 8, n_informative=5, n_classes=class_count, random_state=class_count
        )
        return make_examples(rows[:120], labels[:120]), rows[120:]

    return build_split


@pytest.fixture
def randomly_labeled_examples():
    """Four near-duplicate rows for each of 40 subjects, whose labels are random."""
    subject_count = 40
    rng = np.random.default_rng(1)
    subjects = np.repeat(np.arange(subject_count), 4)
    rows = rng.normal(size=(subject_count, len(FEATURES)))[subjects]
    rows += rng.normal(0, 0.05, rows.shape)
    labels = rng.permutation(np.arange(subject_count) % 2)[subjects]
    samples = np.arange(len(rows))
    return Examples(list(FEATURES), ["normal", "palsy"], rows, labels, samples, subjects, samples < 0)
