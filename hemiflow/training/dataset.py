"""Assembles the samples' features into one table of examples, dropping features and rows with missing values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hemiflow.engine.errors import InputError, format_hint_suffix
from hemiflow.learning.classes import sort_labels, swap_side_words
from hemiflow.learning.examples import Examples, Indices, get_mirrored_feature_name
from hemiflow.learning.feature_method import FeatureMethod
from hemiflow.learning.recipe import Recipe, find_matching_indices
from hemiflow.training.batch_extraction import SampleFeaturePairs
from hemiflow.training.extraction import ExtractedFeatures
from hemiflow.training.labels import (
    MIN_SUBJECTS_PER_CLASS,
    LabelTable,
    Sample,
    format_exclusions,
    resolve_class,
)
from hemiflow.training.mirroring import check_side_labels

MAX_CLASSES = 30
_MAX_MISSING_FRACTION = 0.25
"""A feature missing in a larger fraction of the measurable samples is dropped; otherwise those samples are."""


@dataclass(frozen=True)
class Dataset:
    """The training examples, with the provenance that the evaluation and the model file report."""

    examples: Examples
    samples: list[Sample]
    """Indexed by the ids in `examples.samples`."""
    label_table: LabelTable
    dropped_features: list[str]
    conditions: dict[str, float]
    method: FeatureMethod
    is_simulated: bool
    tracker_count: int
    """The number of distinct landmark sources."""
    abstained_count: int
    """The number of readable samples with missing features, on which the model would abstain."""
    is_shuffled: bool = False

    def shuffle_labels(self) -> Self:
        """Return a copy whose labels are permuted among the samples with a fixed seed, as a negative control."""
        _, first_row_indices, sample_indices = np.unique(
            self.examples.samples, return_index=True, return_inverse=True
        )
        labels = np.random.default_rng(0).permutation(self.examples.labels[first_row_indices])[sample_indices]
        return replace(self, examples=replace(self.examples, labels=labels), is_shuffled=True)


def assemble_dataset(
    recipe: Recipe,
    patterns: Sequence[str],
    sample_features: SampleFeaturePairs,
    label_table: LabelTable,
    skipped_labels: Sequence[str],
) -> Dataset:
    """Build the dataset for `recipe` from `sample_features`, with the features that match `patterns`.

    Missing features and samples are dropped independently of their labels, to prevent leakage. Dropped samples are
    added to `label_table.exclusions`. Classes in `skipped_labels` are omitted.

    Raises:
        InputError: No feature matches, no sample is usable, or the classes are unsuitable for training.
    """
    first_extracted = sample_features[0][1]
    requested_indices = find_matching_indices(first_extracted.channels, patterns)
    if not requested_indices.size:
        message = f'Node "{recipe.node}" outputs no channel that matches the feature pattern "{patterns[0]}".'
        raise InputError(f"{message}{format_hint_suffix(patterns[0], first_extracted.channels)}")
    feature_indices = _select_available_features(sample_features, requested_indices, recipe)
    labeled_features: list[tuple[Sample, str, ExtractedFeatures]] = []
    abstained_count = 0
    for sample, extracted in sample_features:
        is_complete = np.isfinite(extracted.rows[:, feature_indices]).all(axis=1) & bool(feature_indices)
        if not (is_complete & ~np.array(extracted.is_augmented, bool)).any():
            label_table.exclude_sample(sample, _format_exclusion_reason(extracted, feature_indices))
            abstained_count += 1
            continue
        for movement in dict.fromkeys(np.compress(is_complete, extracted.movements).tolist()):
            if not (label := resolve_class(movement or sample.label, recipe.classes)):
                label_table.exclude_sample(sample, "It has neither steps nor a label.")
            elif label not in skipped_labels:
                row_indices = np.flatnonzero(is_complete & np.equal(extracted.movements, movement))
                labeled_features.append((sample, label, extracted.select_rows(row_indices)))
    if not labeled_features:
        raise InputError(
            f"No usable samples: every sample was excluded.{format_exclusions(label_table.exclusions)}"
        )
    examples = _concatenate_examples(
        labeled_features, is_mirroring_enabled=bool(recipe.mirror)
    ).select_columns(np.array(feature_indices))
    _check_classes(examples, recipe, label_table)
    if recipe.mirror:
        check_side_labels(examples, recipe)
    dropped_features = [
        first_extracted.channels[index] for index in requested_indices if index not in feature_indices
    ]
    samples = [sample for sample, _, _ in labeled_features]
    is_simulated = any(extracted.is_simulated for _, _, extracted in labeled_features)
    return Dataset(
        examples,
        samples,
        label_table,
        dropped_features,
        first_extracted.get_conditions(recipe),
        first_extracted.method,
        is_simulated,
        len({extracted.landmark_source for _, _, extracted in labeled_features}),
        abstained_count,
    )


def _select_available_features(
    sample_features: SampleFeaturePairs, requested_indices: Indices, recipe: Recipe
) -> list[int]:
    """Return the `requested_indices` within `_MAX_MISSING_FRACTION`; with mirroring, only complete pairs."""
    channels = sample_features[0][1].channels
    has_feature = np.array(
        [np.isfinite(extracted.rows[:, requested_indices]).any(axis=0) for _, extracted in sample_features]
    )
    is_available = has_feature.sum(axis=0) >= max(
        (1 - _MAX_MISSING_FRACTION) * has_feature.any(axis=1).sum(), 1
    )
    available_indices = {channels[index]: int(index) for index in requested_indices[is_available]}
    return [
        index
        for name, index in available_indices.items()
        if not recipe.mirror or get_mirrored_feature_name(name, recipe.twins) in available_indices
    ]


def _concatenate_examples(
    labeled_features: Sequence[tuple[Sample, str, ExtractedFeatures]], *, is_mirroring_enabled: bool
) -> Examples:
    samples, labels, extracted_features = zip(*labeled_features, strict=True)
    classes = sort_labels([*labels, *(map(swap_side_words, labels) if is_mirroring_enabled else ())])
    sample_ids = np.repeat(
        np.arange(len(labeled_features)), [len(extracted.rows) for extracted in extracted_features]
    )
    group_ids = [sample.group_id for sample in samples]
    return Examples(
        features=extracted_features[0].channels,
        classes=classes,
        rows=np.vstack([extracted.rows for extracted in extracted_features]),
        labels=np.array([classes.index(label) for label in labels])[sample_ids],
        samples=sample_ids,
        subjects=np.unique(group_ids, return_inverse=True)[1][sample_ids],
        is_augmented=np.concatenate([extracted.is_augmented for extracted in extracted_features]),
    )


def _format_exclusion_reason(extracted: ExtractedFeatures, feature_indices: Sequence[int]) -> str:
    missing_features = [
        extracted.channels[index]
        for index in feature_indices
        if not np.isfinite(extracted.rows[:, index]).any()
    ]
    if 0 < len(missing_features) < len(feature_indices):
        return (
            f"{len(missing_features)} of its features could not be measured, "
            f"such as {missing_features[0]}. {extracted.diagnostic_note}"
        )
    note = extracted.diagnostic_note or "The face is turned, or is no face."
    return f"Its features could not be measured. {note}"


def _check_classes(examples: Examples, recipe: Recipe, label_table: LabelTable) -> None:
    """Raise InputError for too few or too many classes, non-integer scores, or too few subjects in a class."""
    classes = examples.classes
    exclusion_text = format_exclusions(label_table.exclusions)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The labels have {len(classes)} distinct classes; the limit is {MAX_CLASSES}.")
    if len(set(examples.labels)) < 2:
        hint = " Name the healthy label with --merge healthy=LABEL." * (classes == ["palsy"])
        raise InputError(
            f'Training requires at least 2 classes, but every sample is "{classes[examples.labels[0]]}".'
            f"{hint}{exclusion_text}"
        )
    if recipe.scores and (invalid_label := next((name for name in classes if not name.isdecimal()), None)):
        raise InputError(
            f'The recipe requires integer scores as labels, not "{invalid_label}". '
            "Select the score column with --label."
        )
    augmented = examples.augment_with_mirrored_rows(recipe.twins) if recipe.mirror else examples
    subject_counts = {
        name: len(set(augmented.subjects[augmented.labels == index])) for index, name in enumerate(classes)
    }
    undersized_classes = [
        f'"{name}" has {count}' for name, count in subject_counts.items() if count < MIN_SUBJECTS_PER_CLASS
    ]
    if undersized_classes:
        raise InputError(
            f"Each class needs at least {MIN_SUBJECTS_PER_CLASS} "
            f"{'subjects' if label_table.has_subjects else 'samples'}, but "
            f"{', '.join(undersized_classes)}.\n"
            f"Add data, merge classes with --merge, or exclude a class with --skip.{exclusion_text}"
        )
