"""Tests classification metrics and their confidence intervals."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from hemiflow.learning import metrics


@pytest.mark.parametrize("class_count", [2, 3])
def test_scores_match_scikit_learn_and_scipy(class_count):
    true_labels, predicted_labels = np.random.default_rng(0).integers(class_count, size=(2, 90))
    scores = metrics.compute_scores(list("abc")[:class_count], true_labels, predicted_labels, np.arange(90))
    expected = precision_recall_fscore_support(
        true_labels, predicted_labels, average="binary" if class_count == 2 else "macro"
    )
    assert [scores[metric] for metric in ("precision", "sensitivity", "f1")] == pytest.approx(expected[:3])
    expected_interval = binomtest(int((true_labels == predicted_labels).sum()), 90).proportion_ci(
        method="wilson"
    )
    assert scores["intervals"]["accuracy"] == pytest.approx(tuple(expected_interval), abs=1e-4)


def test_confidence_interval_is_unchanged_by_repeated_samples_of_same_subjects():
    true_labels = np.arange(10) % 2
    single_scores = metrics.compute_scores(["a", "b"], true_labels, true_labels, np.arange(10))
    repeated_scores = metrics.compute_scores(
        ["a", "b"], *(np.tile(array, 20) for array in (true_labels, true_labels, np.arange(10)))
    )
    assert single_scores["intervals"]["accuracy"] == pytest.approx(repeated_scores["intervals"]["accuracy"])
    assert repeated_scores["intervals"]["accuracy"][0] < 0.75


def test_critical_error_rates_separate_missed_palsy_from_wrong_side():
    confusion_matrix = np.array([[9, 1, 0], [2, 7, 1], [0, 0, 10]])
    assert metrics.compute_critical_error_rates(["normal", "left_mild", "right_mild"], confusion_matrix) == {
        "weak_read_as_healthy": 0.1,
        "wrong_side": 0.05,
    }
