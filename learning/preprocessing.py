"""Fits the preprocessing steps before a classifier: scaling, feature selection and class resampling."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from hemiflow.learning.classes import find_normal_class_index
from hemiflow.learning.examples import Examples
from hemiflow.learning.predictors import AffineScaler, Clip, ColumnSelector, Linear, Pipeline, PipelineStep
from hemiflow.learning.recipe import PreprocessingStepSpec
from hemiflow.learning.relief import compute_relief_weights


def fit_preprocessing(
    examples: Examples, preprocessing_specs: Sequence[PreprocessingStepSpec]
) -> tuple[Examples, Pipeline]:
    """Fit `preprocessing_specs` in order on the training `examples`.

    Returns:
        The transformed and resampled examples, and the pipeline that transforms new rows, without resampling.
    """
    steps = []
    for spec in preprocessing_specs:
        if spec.name in _RESAMPLERS:
            examples = _RESAMPLERS[spec.name](examples, spec.amount)
            continue
        step = _TRANSFORM_FIT_FUNCTIONS[spec.name](examples, spec.amount)
        steps.append(step)
        if isinstance(step, ColumnSelector):
            examples = examples.select_columns(step.kept)
        else:
            rows = step(examples.rows)
            component_names = [f"component_{index + 1}" for index in range(rows.shape[1])]
            features = component_names if isinstance(step, Linear) else examples.features
            examples = replace(examples, rows=rows, features=features)
    return examples, Pipeline(steps=steps)


def _fit_clipping(examples: Examples, sigma_count: float) -> PipelineStep:
    mean = examples.rows.mean(axis=0)
    margin = sigma_count * examples.rows.std(axis=0)
    return Clip(low=mean - margin, high=mean + margin)


def _fit_min_max_scaling(examples: Examples, max_magnitude: float) -> PipelineStep:
    scaler = MinMaxScaler((-max_magnitude, max_magnitude)).fit(examples.rows)
    return AffineScaler(factor=scaler.scale_, offset=scaler.min_)


def _fit_standardization(examples: Examples, target_sigma: float) -> PipelineStep:
    scaler = StandardScaler().fit(examples.rows)
    return AffineScaler(
        factor=target_sigma / scaler.scale_, offset=-target_sigma * scaler.mean_ / scaler.scale_
    )


def _fit_correlation_filter(examples: Examples, max_correlation: float) -> PipelineStep:
    """Select each nonconstant feature whose |r| with every earlier selected one is at most `max_correlation`."""
    nonconstant_indices = np.flatnonzero(np.ptp(examples.rows, axis=0) > 1e-12)
    correlations = (
        np.abs(np.atleast_2d(np.corrcoef(examples.rows[:, nonconstant_indices].T)))
        if nonconstant_indices.size
        else None
    )
    selected_indices: list[int] = []
    for index in range(len(nonconstant_indices)):
        if correlations is not None and not (correlations[index, selected_indices] > max_correlation).any():
            selected_indices.append(index)
    return ColumnSelector(
        kept=nonconstant_indices[selected_indices] if selected_indices else np.zeros(1, np.intp)
    )


def _fit_pca(examples: Examples, explained_variance_ratio: float) -> PipelineStep:
    pca = PCA(explained_variance_ratio, svd_solver="full").fit(examples.rows)
    return Linear(weights=pca.components_.T, bias=-pca.mean_ @ pca.components_.T)


def _fit_relief_selection(examples: Examples, feature_count: float) -> PipelineStep:
    return ColumnSelector(
        kept=np.sort(np.argsort(-compute_relief_weights(examples), kind="stable")[: int(feature_count)])
    )


def _undersample_normal_class(examples: Examples, ratio: float) -> Examples:
    """Randomly undersample the normal class to `ratio` times the size of the largest other class."""
    class_counts = np.bincount(examples.labels, minlength=len(examples.classes))
    normal_index = find_normal_class_index(examples.classes)
    target_count = 0 if normal_index is None else round(ratio * np.delete(class_counts, normal_index).max())
    if normal_index is None or not 0 < target_count < class_counts[normal_index]:
        return examples
    sampler = RandomUnderSampler(sampling_strategy={normal_index: target_count}, random_state=0)
    sampler.fit_resample(examples.rows, examples.labels)
    return examples[sampler.sample_indices_]


def _oversample_with_smote(examples: Examples, neighbor_count: float) -> Examples:
    """Oversample each class to the size of the largest. A class with one row has no neighbor, and is unchanged."""
    class_counts = np.bincount(examples.labels)
    minority_labels = np.flatnonzero((class_counts > 1) & (class_counts < class_counts.max()))
    if not minority_labels.size:
        return examples
    sampler = SMOTE(
        sampling_strategy=dict.fromkeys(minority_labels.tolist(), int(class_counts.max())),
        k_neighbors=int(min(neighbor_count, class_counts[minority_labels].min() - 1)),
        random_state=0,
    )
    rows, labels = sampler.fit_resample(examples.rows, examples.labels)
    placeholder_ids = np.full(len(rows) - len(examples), -1)
    return replace(
        examples,
        rows=rows,
        labels=labels,
        samples=np.r_[examples.samples, placeholder_ids],
        subjects=np.r_[examples.subjects, placeholder_ids],
        is_augmented=np.r_[examples.is_augmented, placeholder_ids < 0],
    )


_TRANSFORM_FIT_FUNCTIONS: dict[str, Callable[[Examples, float], PipelineStep]] = {
    "clip": _fit_clipping,
    "range": _fit_min_max_scaling,
    "standardise": _fit_standardization,
    "correlation": _fit_correlation_filter,
    "pca": _fit_pca,
    "relief": _fit_relief_selection,
}
_RESAMPLERS = {"undersample": _undersample_normal_class, "smote": _oversample_with_smote}
