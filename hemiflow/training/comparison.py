"""Cross-validates a recipe's variants on the same folds, and fits the selected variant on all examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hemiflow.engine.errors import InputError
from hemiflow.learning import evaluation
from hemiflow.learning.examples import Examples
from hemiflow.learning.fitting import fit_pipeline
from hemiflow.learning.predictors import Pipeline
from hemiflow.learning.recipe import Recipe, find_matching_indices
from hemiflow.training.options import Variant
from hemiflow.training.parallel import run_parallel_jobs


@dataclass(frozen=True)
class TrainingResult:
    """The selected variant's fitted pipeline and out-of-fold predictions, with the results of all variants."""

    pipeline: Pipeline
    examples: Examples
    """The training examples, with only the input features of `pipeline`."""
    predictions: evaluation.Predictions
    evaluation_results: dict[str, Any]


def compare_variants(
    recipe: Recipe, examples: Examples, variants: Sequence[Variant], *, show_progress: bool = False
) -> TrainingResult:
    """Cross-validate `variants` of `recipe` on `examples`, and fit the first on all of them.

    The variant is selected beforehand, since selecting the best one would bias its accuracy upward.
    With `show_progress`, a progress bar is displayed.

    Raises:
        InputError: `examples` has no feature of the first variant's feature group.
    """
    selected_variant = variants[0]
    all_examples = examples.augment_with_mirrored_rows(recipe.twins) if recipe.mirror else examples
    folds = [
        fold
        for repeat in range(recipe.repeats)
        for fold in all_examples.split_folds(recipe.folds, seed=repeat)
    ]
    examples_by_group = {
        name: all_examples.select_columns(find_matching_indices(all_examples.features, patterns))
        for name, patterns in recipe.features.items()
    }
    if not (selected_examples := examples_by_group[selected_variant.features]).features:
        raise InputError(
            f'No feature of the group "{selected_variant.features}" could be measured in the samples.'
        )
    fit_arguments = {
        variant: (
            examples_by_group[variant.features],
            recipe.preparations[variant.preparation],
            recipe.classifiers[variant.classifier],
        )
        for variant in variants
        if examples_by_group[variant.features].features
    }
    jobs = [(*arguments, fold) for arguments in fit_arguments.values() for fold in folds]
    job_results = iter(
        run_parallel_jobs(evaluation.evaluate_fold, jobs, "Cross-validating" if show_progress else None)
    )
    fold_results = {variant: [next(job_results) for _ in folds] for variant in fit_arguments}
    summaries = {
        variant: evaluation.summarize_folds(all_examples, results)
        for variant, results in fold_results.items()
    }
    fit_result = fit_pipeline(*fit_arguments[selected_variant])
    predictions = evaluation.Predictions.from_folds(all_examples, fold_results[selected_variant])
    has_reference_class = recipe.rank_against in all_examples.classes
    evaluation_results = {
        **summaries[selected_variant],
        **evaluation.compute_detailed_metrics(
            all_examples, fold_results[selected_variant], recipe.classifiers[selected_variant.classifier]
        ),
        "folds": round(len(folds) / recipe.repeats),
        "repeats": recipe.repeats,
        "chosen": selected_variant._asdict(),
        "features": selected_examples.features,
        "comparison": [variant._asdict() | summary for variant, summary in summaries.items()],
        "tuning": fit_result.tuning_trials,
        "correlations": evaluation.compute_correlations(selected_examples, predictions)
        if recipe.scores
        else None,
        "relief": evaluation.compute_relief_weights_by_class(all_examples, str(recipe.rank_against))
        if has_reference_class
        else None,
    }
    return TrainingResult(fit_result.pipeline, selected_examples, predictions, evaluation_results)
