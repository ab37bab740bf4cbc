"""Cross-validation grouped by subject. Preprocessing, tuning and calibration are refitted within each fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import pearsonr, spearmanr

from hemiflow.face.geometry import Array
from hemiflow.learning import metrics
from hemiflow.learning.combiner import select_classes
from hemiflow.learning.examples import Examples, Indices
from hemiflow.learning.fitting import fit_pipeline
from hemiflow.learning.predictors import EnsembleMembers, Pipeline
from hemiflow.learning.recipe import ClassifierSpec, PreprocessingStepSpec, VotingSpec
from hemiflow.learning.relief import compute_relief_weights


@dataclass(frozen=True)
class FoldResult:
    """The predictions for one fold's test rows, from a pipeline that was trained without their subjects.

    The probabilities, of the pipeline and of each ensemble member, have shape (test_row_count, class_count).
    `feature_count` is the number of features after preprocessing.
    """

    test_indices: Indices
    probabilities: Array
    member_probabilities: dict[str, Array]
    feature_count: int


def evaluate_fold(
    examples: Examples,
    preprocessing_specs: Sequence[PreprocessingStepSpec],
    classifier: ClassifierSpec,
    fold: tuple[Indices, Indices],
) -> FoldResult:
    """Fit `preprocessing_specs` and `classifier` on a fold of `examples`, and predict its test rows.

    `fold` is the pair of train indices and test indices.
    """
    train_indices, test_indices = fold
    fit_result = fit_pipeline(examples[train_indices], preprocessing_specs, classifier)
    test_rows = examples.rows[test_indices]
    steps = fit_result.pipeline.steps
    member_probabilities = {}
    for step_index, step in enumerate(steps):
        if isinstance(step, EnsembleMembers):
            preprocessed_rows = Pipeline(steps=steps[:step_index])(test_rows)
            member_probabilities = {name: member(preprocessed_rows) for name, member in step.members.items()}
    return FoldResult(
        test_indices, fit_result.pipeline(test_rows), member_probabilities, fit_result.feature_count
    )


@dataclass(frozen=True)
class Predictions:
    """Out-of-fold predictions: one entry per sample and repeat, with the mean probabilities of its rows.

    `probabilities` has shape (entry_count, class_count), and the other arrays (entry_count,).
    """

    samples: Indices
    true_labels: Indices
    subjects: Indices
    probabilities: Array

    @classmethod
    def from_folds(
        cls, examples: Examples, folds: Sequence[FoldResult], member_name: str | None = None
    ) -> "Predictions":
        """Average the probabilities in `folds` by sample of `examples`; with `member_name`, that member's."""
        first_row_indices, mean_probabilities = [], []
        for fold in folds:
            _, first_indices, sample_indices = np.unique(
                examples.samples[fold.test_indices], return_index=True, return_inverse=True
            )
            probability_sums = np.zeros((len(first_indices), len(examples.classes)))
            np.add.at(
                probability_sums,
                sample_indices,
                fold.probabilities if member_name is None else fold.member_probabilities[member_name],
            )
            first_row_indices.append(fold.test_indices[first_indices])
            mean_probabilities.append(probability_sums / np.bincount(sample_indices)[:, None])
        first_rows = examples[np.concatenate(first_row_indices)]
        return cls(first_rows.samples, first_rows.labels, first_rows.subjects, np.vstack(mean_probabilities))

    def compute_scores(self, classes: list[str], normal_below: float = 0) -> dict[str, Any]:
        """Return `metrics.compute_scores` for `classes`. `normal_below` is passed to `select_classes`."""
        predicted_labels = select_classes(self.probabilities, classes, normal_below)
        return metrics.compute_scores(classes, self.true_labels, predicted_labels, self.subjects)


def summarize_folds(examples: Examples, folds: Sequence[FoldResult]) -> dict[str, Any]:
    """Return the scores of `folds` on `examples`, and the minimum and maximum number of features used."""
    feature_counts = [fold.feature_count for fold in folds]
    scores = Predictions.from_folds(examples, folds).compute_scores(examples.classes)
    return scores | {"features_used": [min(feature_counts), max(feature_counts)]}


def compute_detailed_metrics(
    examples: Examples, folds: Sequence[FoldResult], classifier: ClassifierSpec
) -> dict[str, Any]:
    """Return the metrics of `folds` on `examples` that are reported only for the selected `classifier`.

    These are the majority-class and per-row accuracies, critical error rates, confusion matrix (averaged over
    repeats), ROC curves, and the scores of each ensemble member.
    """
    classes = examples.classes
    predictions = Predictions.from_folds(examples, folds)
    repeat_count = len(predictions.samples) / len(set(predictions.samples))
    confusion_matrix = (
        metrics.compute_confusion_matrix(
            classes, predictions.true_labels, predictions.probabilities.argmax(axis=1)
        )
        / repeat_count
    )
    is_correct_by_fold = [
        fold.probabilities.argmax(axis=1) == examples.labels[fold.test_indices] for fold in folds
    ]
    member_scores = []
    for name in folds[0].member_probabilities:
        member_predictions = Predictions.from_folds(examples, folds, name)
        for threshold in (0, classifier.normal_below) if isinstance(classifier, VotingSpec) else (0,):
            member_scores.append(
                {
                    "member": name,
                    "normal_below": threshold,
                    **member_predictions.compute_scores(classes, threshold),
                }
            )
    return {
        "chance": confusion_matrix.sum(axis=1).max() / confusion_matrix.sum(),
        "row_accuracy": np.concatenate(is_correct_by_fold).mean(),
        **metrics.compute_critical_error_rates(classes, confusion_matrix),
        "confusion": confusion_matrix,
        "roc": metrics.compute_roc_curves(classes, predictions.true_labels, predictions.probabilities),
        "members": member_scores,
    }


def compute_correlations(examples: Examples, predictions: Predictions) -> dict[str, Any]:
    """Correlate each feature of `examples`, and the score in `predictions`, with the true score.

    The class names must be numbers. The Pearson and Spearman coefficients of a constant feature are None.
    """
    originals = examples[~examples.is_augmented]
    class_scores = np.array(examples.classes, float)
    predicted_scores = class_scores[predictions.probabilities.argmax(axis=1)]
    true_scores = class_scores[predictions.true_labels]

    def compute_coefficients(values: Array, true_values: Array) -> dict[str, float | None]:
        has_variance = np.ptp(values) > 0
        return {
            "pearson": pearsonr(values, true_values).statistic if has_variance else None,
            "spearman": spearmanr(values, true_values).statistic if has_variance else None,
        }

    feature_statistics = {
        name: compute_coefficients(column, class_scores[originals.labels])
        | {
            "quartiles": {
                originals.classes[label]: _compute_quartiles(column[originals.labels == label])
                for label in np.unique(originals.labels)
            }
        }
        for name, column in zip(originals.features, originals.rows.T, strict=True)
    }
    within_one_fraction = np.mean(np.abs(predicted_scores - true_scores) <= 1)
    return {
        "features": feature_statistics,
        "predicted": compute_coefficients(predicted_scores, true_scores),
        "within_one": within_one_fraction,
    }


def _compute_quartiles(values: Array) -> Array:
    return np.asarray(np.percentile(values, [0, 25, 50, 75, 100]))


def compute_relief_weights_by_class(examples: Examples, reference_class: str) -> dict[str, dict[str, float]]:
    """Return the ReliefF weights by class and feature of `examples`, each class against `reference_class`."""
    originals = examples[~examples.is_augmented]
    reference_label = examples.classes.index(reference_class)
    return {
        originals.classes[label]: dict(
            zip(
                originals.features,
                compute_relief_weights(originals[np.isin(originals.labels, (reference_label, label))]),
                strict=True,
            )
        )
        for label in np.unique(originals.labels)
        if label != reference_label
    }
