"""A table of labeled feature rows, with mirror augmentation and cross-validation folds grouped by subject."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hemiflow.face.geometry import Array
from hemiflow.learning.classes import swap_side_words

Indices = NDArray[np.intp]


def get_mirrored_feature_name(feature: str, mirror_pairs: Mapping[str, str]) -> str:
    """Return the name of the feature that corresponds to `feature` in a mirror image.

    Words for left and right are swapped, and so are the underscore-separated name parts in `mirror_pairs`.
    """
    symmetric_pairs = {**mirror_pairs, **{second: first for first, second in mirror_pairs.items()}}
    return swap_side_words("_".join(symmetric_pairs.get(part, part) for part in feature.split("_")))


@dataclass(frozen=True)
class Examples:
    """Labeled feature rows. A sample is one labeled item, such as a video, and has one or more rows.

    `rows` has shape (row_count, feature_count). The other arrays have shape (row_count,), and hold each row's index
    into `classes`, sample id and subject id. Indexing with a mask or an index array selects rows.
    """

    features: list[str]
    classes: list[str]
    rows: Array
    labels: Indices
    samples: Indices
    subjects: Indices
    is_augmented: NDArray[np.bool_]
    """True for a rotated, mirrored or synthetic row, which is used for training and never for testing."""

    def __getitem__(self, selection: NDArray[Any]) -> Self:
        field_names = ("rows", "labels", "samples", "subjects", "is_augmented")
        return replace(self, **{name: getattr(self, name)[selection] for name in field_names})

    def __len__(self) -> int:
        return len(self.rows)

    def select_columns(self, column_indices: Indices) -> Self:
        """Return a copy with only the features at `column_indices`."""
        return replace(
            self,
            rows=self.rows[:, column_indices],
            features=[self.features[index] for index in column_indices],
        )

    def compute_mirrored_rows(self, mirror_pairs: Mapping[str, str]) -> Array:
        """Return `rows` with left, right and `mirror_pairs` swapped, and `asymmetry_*` (left minus right) negated."""
        mirrored_indices = [
            self.features.index(get_mirrored_feature_name(name, mirror_pairs)) for name in self.features
        ]
        return self.rows[:, mirrored_indices] * np.where(
            np.char.startswith(self.features, "asymmetry_"), -1, 1
        )

    def augment_with_mirrored_rows(self, mirror_pairs: Mapping[str, str] = {}) -> Self:
        """Return a copy with `compute_mirrored_rows(mirror_pairs)` appended, under labels of the opposite side."""
        mirrored_labels = np.array([self.classes.index(swap_side_words(name)) for name in self.classes])
        return replace(
            self[np.tile(np.arange(len(self)), 2)],
            rows=np.vstack([self.rows, self.compute_mirrored_rows(mirror_pairs)]),
            labels=np.r_[self.labels, mirrored_labels[self.labels]],
            is_augmented=np.r_[self.is_augmented, np.ones(len(self), bool)],
        )

    def split_folds(self, fold_count: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
        """Yield the train indices and test indices of a stratified group k-fold split, shuffled with `seed`.

        Rows are grouped by subject, and augmented rows are never test rows. `fold_count` is reduced if there are
        too few subjects or samples.
        """
        from sklearn.model_selection import StratifiedGroupKFold

        original_indices = np.flatnonzero(~self.is_augmented)
        first_row_indices = original_indices[np.unique(self.samples[original_indices], return_index=True)[1]]
        labels, subjects = self.labels[first_row_indices], self.subjects[first_row_indices]
        fold_count = max(min(fold_count, len(set(subjects)), np.bincount(labels).max()), 2)
        if np.bincount(labels).max() < fold_count:
            labels = np.zeros_like(labels)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed)
            splits = list(splitter.split(first_row_indices, labels, subjects))
        for _, test_sample_indices in splits:
            is_test_row = np.isin(self.subjects, subjects[test_sample_indices])
            if is_test_row.any():
                yield np.flatnonzero(~is_test_row), np.flatnonzero(is_test_row & ~self.is_augmented)
