"""Tests that cross-validation by subject prevents identity leakage."""

from dataclasses import replace

import pytest

from hemiflow.learning import evaluation
from hemiflow.learning.recipe import BUILTIN_RECIPES, read_recipe


def compute_cv_accuracy(recipe, examples):
    preparation = next(iter(recipe.preparations.values()))
    classifier = next(iter(recipe.classifiers.values()))
    folds = [
        evaluation.evaluate_fold(examples, preparation, classifier, fold)
        for fold in examples.split_folds(3, 0)
    ]
    return evaluation.summarize_folds(examples, folds)["accuracy"]


@pytest.mark.parametrize("recipe_name", BUILTIN_RECIPES)
def test_accuracy_on_random_labels_is_near_chance_when_split_by_subject(
    recipe_name, randomly_labeled_examples
):
    assert compute_cv_accuracy(read_recipe(recipe_name), randomly_labeled_examples) < 0.68


def test_accuracy_on_random_labels_is_inflated_when_split_by_row(randomly_labeled_examples):
    examples = randomly_labeled_examples
    assert compute_cv_accuracy(read_recipe("symmetry-29"), replace(examples, subjects=examples.samples)) > 0.9
