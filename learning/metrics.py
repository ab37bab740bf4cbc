"""Classification metrics, with 95% confidence intervals whose sample size is the effective number of subjects."""

from math import isnan, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, roc_curve

from hemiflow.face.geometry import Array
from hemiflow.learning.classes import find_normal_class_index, parse_side
from hemiflow.learning.examples import Indices

CLASS_METRIC_NAMES = ("precision", "sensitivity", "specificity", "f1")
_Z_95 = 1.96
_MAX_ROC_POINTS = 200


def compute_wilson_interval(proportion: float, sample_size: float) -> tuple[float, float]:
    """Return the bounds of the 95% Wilson score interval for `proportion`.

    Both are NaN if `proportion` is NaN or `sample_size` is not positive.
    """
    if not sample_size > 0 or isnan(proportion):
        return nan, nan
    correction = _Z_95**2 / sample_size
    margin = _Z_95 * sqrt(proportion * (1 - proportion) / sample_size + correction / sample_size / 4)
    center = proportion + correction / 2
    return max((center - margin) / (1 + correction), 0), min((center + margin) / (1 + correction), 1)


def compute_scores(
    classes: list[str], true_labels: Indices, predicted_labels: Indices, subjects: Indices
) -> dict[str, Any]:
    """Return the accuracy and the `CLASS_METRIC_NAMES`, overall and by class, with 95% confidence intervals.

    With two `classes`, the overall metrics are those of the second class. With more, they are macro averages.
    `true_labels`, `predicted_labels` and `subjects` have shape (sample_count,).
    """

    def compute_proportion(is_success: NDArray[np.bool_], mask: NDArray[np.bool_]) -> tuple[float, float]:
        """Return the mean of `is_success` within `mask`, and Kish's effective number of subjects."""
        if not mask.any():
            return 0.0, 0.0
        sample_counts = np.bincount(subjects[mask])
        return float(is_success[mask].mean()), sample_counts.sum() ** 2 / (sample_counts @ sample_counts)

    is_correct = true_labels == predicted_labels
    proportions_by_class = {}
    for label in np.unique(true_labels):
        is_positive = true_labels == label
        is_predicted_positive = predicted_labels == label
        proportions_by_class[classes[label]] = {
            "precision": compute_proportion(is_correct, is_predicted_positive),
            "sensitivity": compute_proportion(is_correct, is_positive),
            "specificity": compute_proportion(~is_predicted_positive, ~is_positive),
            "f1": compute_proportion(is_correct, is_positive | is_predicted_positive),
        }
    estimates_by_class = {
        name: {metric: _estimate_metric(metric, *proportions[metric]) for metric in CLASS_METRIC_NAMES}
        for name, proportions in proportions_by_class.items()
    }
    positive_class = classes[1] if len(classes) == len(estimates_by_class) == 2 else None
    accuracy, effective_subject_count = compute_proportion(is_correct, np.ones(len(true_labels), bool))
    overall_estimates = {"accuracy": _estimate_metric("accuracy", accuracy, effective_subject_count)}
    for metric in CLASS_METRIC_NAMES:
        macro_average = float(np.mean([estimates[metric][0] for estimates in estimates_by_class.values()]))
        sample_size = len(proportions_by_class) ** 2 / sum(
            1 / max(proportions[metric][1], 1) for proportions in proportions_by_class.values()
        )
        overall_estimates[metric] = (
            estimates_by_class[positive_class][metric]
            if positive_class
            else (
                macro_average,
                *compute_wilson_interval(macro_average, min(sample_size, effective_subject_count)),
            )
        )
    return _serialize_estimates(overall_estimates) | {
        "positive_class": positive_class,
        "by_class": {name: _serialize_estimates(estimates) for name, estimates in estimates_by_class.items()},
    }


def _estimate_metric(metric: str, proportion: float, sample_size: float) -> tuple[float, ...]:
    """Return the value of `metric` and the bounds of its interval.

    F1 is not a proportion, so `proportion` is then the Jaccard index J, and F1 = 2J / (1 + J).
    """
    return tuple(
        2 * value / (1 + value) if metric == "f1" else value
        for value in (proportion, *compute_wilson_interval(proportion, sample_size))
    )


def _serialize_estimates(estimates: dict[str, tuple[float, ...]]) -> dict[str, Any]:
    values = {metric: estimate[0] for metric, estimate in estimates.items()}
    return values | {"intervals": {metric: estimate[1:] for metric, estimate in estimates.items()}}


def compute_confusion_matrix(classes: list[str], true_labels: Indices, predicted_labels: Indices) -> Array:
    """Return the counts of `true_labels` (rows) against `predicted_labels` (columns), in the order of `classes`."""
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, (true_labels, predicted_labels), 1)
    return counts


def compute_critical_error_rates(classes: list[str], confusion_matrix: Array) -> dict[str, float | None]:
    """Return the fractions of palsy samples predicted healthy, and of one-sided samples predicted on the wrong side.

    `confusion_matrix` has a row per true class. A rate is None if `classes` has no normal class, or not both sides.
    """
    normal_index = find_normal_class_index(classes)
    sides = [parse_side(name) for name in classes]
    has_side = [side is not None for side in sides]
    is_opposite_side = np.array(
        [
            [{true_side, predicted_side} == {"left", "right"} for predicted_side in sides]
            for true_side in sides
        ]
    )
    palsy_counts = None if normal_index is None else np.delete(confusion_matrix, normal_index, axis=0)
    return {
        "weak_read_as_healthy": None
        if palsy_counts is None
        else palsy_counts[:, normal_index].sum() / palsy_counts.sum(),
        "wrong_side": confusion_matrix[is_opposite_side].sum() / confusion_matrix[has_side].sum()
        if is_opposite_side.any()
        else None,
    }


def compute_roc_curves(classes: list[str], true_labels: Indices, probabilities: Array) -> dict[str, Any]:
    """Return the one-vs-rest ROC curve and its area for each class in `true_labels`.

    `probabilities` has shape (sample_count, class_count). With two `classes`, only the second has a curve.
    """
    curves = {}
    for label in np.unique(true_labels)[len(classes) == 2 :]:
        false_positive_rates, true_positive_rates, _ = roc_curve(
            true_labels == label, probabilities[:, label]
        )
        point_indices = np.unique(np.linspace(0, len(false_positive_rates) - 1, _MAX_ROC_POINTS).astype(int))
        curves[classes[label]] = {
            "area": auc(false_positive_rates, true_positive_rates),
            "false_positive": false_positive_rates[point_indices].round(4),
            "true_positive": true_positive_rates[point_indices].round(4),
        }
    return curves
