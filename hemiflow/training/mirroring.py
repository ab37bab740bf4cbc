"""Decides whether to augment with mirror images, and checks that no label denotes a side in unrecognized words."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from hemiflow.engine.errors import InputError
from hemiflow.learning.classes import (
    NORMAL_LABELS,
    normalize_label,
    parse_severity_rank,
    parse_side,
    swap_side_words,
)
from hemiflow.learning.examples import Examples
from hemiflow.learning.recipe import Recipe
from hemiflow.training.labels import MIN_SUBJECTS_PER_CLASS, Sample

_MIN_T_STATISTIC = 3.0
"""The minimum magnitude of a significant mean asymmetry, in standard errors."""


def is_mirroring_required(recipe: Recipe, samples: Sequence[Sample]) -> bool:
    """Resolve `recipe.mirror`. "if_one_sided" is true unless `samples` has both sides of every palsy label.

    A model trained on one side only would classify the other side as healthy, or as the trained side.
    """
    if recipe.mirror != "if_one_sided":
        return bool(recipe.mirror)
    subjects_by_label: dict[str, set[str]] = {}
    for sample in samples:
        subjects_by_label.setdefault(normalize_label(sample.label), set()).add(sample.group_id)
    palsy_labels = [label for label in subjects_by_label if label not in NORMAL_LABELS]
    return not all(
        parse_side(label) and len(subjects_by_label.get(swap_side_words(label), ())) >= MIN_SUBJECTS_PER_CLASS
        for label in palsy_labels
    )


def check_side_labels(examples: Examples, recipe: Recipe) -> None:
    """Check that mirroring with `recipe.twins` swaps every label of `examples` that denotes a side.

    Raises:
        InputError: Two classes of equal severity, without a recognized side, have significant opposite asymmetries.
    """
    first_row_indices = np.unique(examples.samples, return_index=True)[1]
    asymmetries = (examples.rows - examples.compute_mirrored_rows(recipe.twins))[first_row_indices]
    asymmetry_signs = {}
    for index, name in enumerate(examples.classes):
        class_asymmetries = asymmetries[examples.labels[first_row_indices] == index]
        if len(class_asymmetries) > 1 and not (parse_side(name) or name in NORMAL_LABELS or name.isdecimal()):
            t_statistics = class_asymmetries.mean(axis=0) / (
                class_asymmetries.std(axis=0, ddof=1) / len(class_asymmetries) ** 0.5 + 1e-9
            )
            asymmetry_signs[name] = np.sign(t_statistics) * (np.abs(t_statistics) > _MIN_T_STATISTIC)
    for first_class, second_class in combinations(asymmetry_signs, 2):
        sign_products = asymmetry_signs[first_class] * asymmetry_signs[second_class]
        if (
            parse_severity_rank(first_class) == parse_severity_rank(second_class)
            and (sign_products < 0).sum() > 2 * (sign_products > 0).sum() + 2
        ):
            raise InputError(
                f'The features of classes "{first_class}" and "{second_class}" are each other\'s mirror images. '
                "If these labels denote sides, map them, "
                f"as in --merge left={first_class} --merge right={second_class}."
            )
