"""Fits a recipe's preprocessing and classifier. Grid search, calibration and stacking use inner cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hemiflow.engine.errors import InputError
from hemiflow.face.geometry import Array
from hemiflow.learning.classifiers import fit_classifier
from hemiflow.learning.examples import Examples, Indices
from hemiflow.learning.predictors import (
    MIN_PROBABILITY,
    ColumnSelector,
    EnsembleMembers,
    MajorityVote,
    Pipeline,
    Softmax,
    TemperatureScaling,
)
from hemiflow.learning.preprocessing import fit_preprocessing
from hemiflow.learning.recipe import (
    BaseClassifierSpec,
    ClassifierSpec,
    PreprocessingStepSpec,
    StackingSpec,
    VotingSpec,
    find_matching_indices,
)

INNER_FOLD_COUNT = 4
MAX_TRAINING_ROWS = 10_000
"""Larger training sets are subsampled, since an SVM's training time is quadratic in the row count."""
_MAX_TUNING_ROWS = 600
_INVERSE_TEMPERATURES = np.geomspace(0.02, 12, 32)


@dataclass(frozen=True)
class FitResult:
    """A fitted pipeline, with the results of its inner cross-validation."""

    pipeline: Pipeline
    held_out_probabilities: Array
    """Out-of-fold probabilities of the inner folds' test rows, of shape (test_row_count, class_count)."""
    tuning_trials: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The grid search results of each classifier, in order of increasing log loss."""
    feature_count: int = 0
    """The number of features after preprocessing."""


@dataclass(frozen=True)
class _InnerFolds:
    """The inner cross-validation folds, preprocessed once for all hyperparameter combinations."""

    all_examples: Examples
    train_test_pairs: list[tuple[Examples, Examples]]

    def select_features(self, patterns: Sequence[str]) -> "_InnerFolds":
        """Return a copy with only the features that match `patterns`."""

        def select_matching(examples: Examples) -> Examples:
            return examples.select_columns(find_matching_indices(examples.features, patterns))

        return _InnerFolds(
            select_matching(self.all_examples),
            [(select_matching(train), select_matching(test)) for train, test in self.train_test_pairs],
        )

    def to_test_examples(self, rows: Array) -> Examples:
        """Return the concatenated test examples of all folds, with `rows` as their features."""
        test_fields: dict[str, Any] = {
            name: np.concatenate([getattr(test, name) for _, test in self.train_test_pairs])
            for name in ("labels", "samples", "subjects", "is_augmented")
        }
        return replace(self.all_examples, rows=rows, features=[""] * rows.shape[1], **test_fields)


def fit_pipeline(
    examples: Examples, preprocessing_specs: Sequence[PreprocessingStepSpec], classifier: ClassifierSpec
) -> FitResult:
    """Fit `preprocessing_specs` and `classifier` on `examples`, tuning and calibrating on inner folds.

    Raises:
        InputError: No member of a voting `classifier` matches a feature after preprocessing.
    """
    train_test_pairs = []
    for train_indices, test_indices in examples.split_folds(INNER_FOLD_COUNT, seed=0):
        train = examples[_subsample_indices(train_indices, _MAX_TUNING_ROWS)]
        test = examples[_subsample_indices(test_indices, _MAX_TUNING_ROWS)]
        train, preprocessing = fit_preprocessing(train, preprocessing_specs)
        test = replace(test, rows=preprocessing(test.rows), features=train.features)
        train_test_pairs.append((train, test))
    all_indices = _subsample_indices(np.arange(len(examples)), MAX_TRAINING_ROWS)
    all_examples, preprocessing = fit_preprocessing(examples[all_indices], preprocessing_specs)
    result = _fit_classifier_spec(classifier, _InnerFolds(all_examples, train_test_pairs))
    pipeline = Pipeline(steps=[*preprocessing.steps, *result.pipeline.steps])
    return replace(result, pipeline=pipeline, feature_count=len(all_examples.features))


def _subsample_indices(indices: Indices, max_count: int) -> Indices:
    if len(indices) <= max_count:
        return indices
    return np.random.default_rng(0).choice(indices, max_count, replace=False)


def _fit_classifier_spec(classifier: ClassifierSpec, folds: _InnerFolds) -> FitResult:
    if isinstance(classifier, StackingSpec):
        return _fit_stacking_ensemble(classifier, folds)
    if isinstance(classifier, VotingSpec):
        return _fit_voting_ensemble(classifier, folds)
    return _fit_with_grid_search(classifier, folds, classifier.type)


def _fit_with_grid_search(classifier: BaseClassifierSpec, folds: _InnerFolds, name: str) -> FitResult:
    """Refit with the hyperparameters of lowest out-of-fold log loss, which has less variance than accuracy."""
    results: list[tuple[float, TemperatureScaling, Array, dict[str, Any]]] = []
    for hyperparameters in classifier.expand_grid():
        fold_probabilities = [
            fit_classifier(classifier.type, hyperparameters, train)(test.rows)
            for train, test in folds.train_test_pairs
        ]
        out_of_fold = folds.to_test_examples(np.vstack(fold_probabilities))
        log_loss, calibration = _fit_temperature_scaling(out_of_fold)
        accuracy = float(np.mean(out_of_fold.rows.argmax(axis=1) == out_of_fold.labels))
        results.append(
            (log_loss, calibration, out_of_fold.rows, {"settings": hyperparameters, "accuracy": accuracy})
        )
    results.sort(key=lambda result: result[0])
    _, calibration, probabilities, best_trial = results[0]
    pipeline = fit_classifier(classifier.type, best_trial["settings"], folds.all_examples)
    trials = [trial for *_, trial in results]
    return FitResult(
        Pipeline(steps=[*pipeline.steps, calibration]), calibration(probabilities), {name: trials}
    )


def _fit_temperature_scaling(out_of_fold: Examples) -> tuple[float, TemperatureScaling]:
    """Return the minimum log loss and its calibration step, for the probabilities in `out_of_fold.rows`.

    The labels are smoothed as in Platt scaling, so that a few subjects never yield a probability of 1.
    """
    probabilities = out_of_fold.rows
    class_count = len(out_of_fold.classes)
    smoothing = 1 / (len(set(out_of_fold.subjects)) + 2)
    targets = np.eye(class_count)[out_of_fold.labels] * (1 - smoothing) + smoothing / class_count
    logits = np.log(np.maximum(probabilities / probabilities.max(axis=1, keepdims=True), MIN_PROBABILITY))
    losses = np.log(np.exp(_INVERSE_TEMPERATURES[:, None, None] * logits).sum(axis=2)).mean(axis=1)
    losses -= _INVERSE_TEMPERATURES * (targets * logits).sum(axis=1).mean()
    return float(losses.min()), TemperatureScaling(power=_INVERSE_TEMPERATURES[losses.argmin()])


def _fit_stacking_ensemble(stacking: StackingSpec, folds: _InnerFolds) -> FitResult:
    """Fit the members of `stacking`, then a logistic meta-classifier on their out-of-fold probabilities."""
    members = {name: _fit_with_grid_search(member, folds, name) for name, member in stacking.members.items()}
    members_step, out_of_fold, trials = _concatenate_members(members, folds)
    meta_classifier = fit_classifier(
        "logistic", {"c": stacking.c, "balanced": stacking.balanced}, out_of_fold
    )
    pipeline = Pipeline(steps=[members_step, *meta_classifier.steps])
    return FitResult(pipeline, meta_classifier(out_of_fold.rows), trials)


def _fit_voting_ensemble(voting: VotingSpec, folds: _InnerFolds) -> FitResult:
    """Fit one member per feature group of `voting`, then calibrate the softmax of their vote counts."""
    members = {}
    for name, patterns in voting.members.items():
        if (column_indices := find_matching_indices(folds.all_examples.features, patterns)).size:
            result = _fit_with_grid_search(voting.each, folds.select_features(patterns), name)
            steps = [ColumnSelector(kept=column_indices), *result.pipeline.steps]
            members[name] = replace(result, pipeline=Pipeline(steps=steps))
    if not members:
        raise InputError(
            'Cannot fit the "vote" classifier: after preprocessing, no feature matches any of its members '
            f"({', '.join(voting.members)})."
        )
    members_step, out_of_fold, trials = _concatenate_members(members, folds)
    combiner = Pipeline(
        steps=[MajorityVote(classes=out_of_fold.classes, normal_below=voting.normal_below), Softmax()]
    )
    probabilities = combiner(out_of_fold.rows)
    _, calibration = _fit_temperature_scaling(replace(out_of_fold, rows=probabilities))
    pipeline = Pipeline(steps=[members_step, *combiner.steps, calibration])
    return FitResult(pipeline, calibration(probabilities), trials)


def _concatenate_members(
    members: dict[str, FitResult], folds: _InnerFolds
) -> tuple[EnsembleMembers, Examples, dict[str, Any]]:
    """Return the step that runs all `members`, their out-of-fold probabilities, and their tuning trials."""
    return (
        EnsembleMembers(members={name: member.pipeline for name, member in members.items()}),
        folds.to_test_examples(np.hstack([member.held_out_probabilities for member in members.values()])),
        {name: member.tuning_trials[name] for name, member in members.items()},
    )
