"""Writes the outputs of training (evaluation, predictions and model), and formats the terminal summary."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from shlex import join
from typing import Any

import numpy as np
from pydantic_core import to_json

from hemiflow.engine.files import write_result_atomically
from hemiflow.engine.serialization import to_serializable
from hemiflow.learning.classes import find_normal_class_index, normalize_label, parse_side
from hemiflow.learning.model import MODEL_FILE_NAME, Model, ReferencePredictions
from hemiflow.learning.recipe import Recipe, find_matching_indices
from hemiflow.media.csv_text import format_csv_row
from hemiflow.reports.evaluation import EVALUATION_FORMAT_VERSION, render_evaluation_page
from hemiflow.training.comparison import TrainingResult
from hemiflow.training.dataset import Dataset
from hemiflow.training.labels import Exclusion, LabelTable, format_exclusion_lines

OUTPUT_FILE_NAMES = ("evaluation.json", "evaluation.html", "predictions.csv", MODEL_FILE_NAME)
_REPORTED_PACKAGES = ("hemiflow", "numpy", "scikit-learn", "imbalanced-learn")


def write_outputs(
    output_directory: Path,
    recipe_name: str,
    recipe: Recipe,
    dataset: Dataset,
    training_result: TrainingResult,
) -> dict[str, Any]:
    """Write `OUTPUT_FILE_NAMES` for `training_result` to `output_directory`.

    `recipe_name`, `recipe` and `dataset` are recorded as provenance. Shuffled labels produce no model file.

    Returns:
        The content of evaluation.json.

    Raises:
        OutputError: A file cannot be written.
    """
    report: dict[str, Any] = to_serializable(
        _describe_dataset(recipe_name, recipe, dataset) | training_result.evaluation_results
    )
    file_contents = [
        to_json(report, indent=1).decode(),
        render_evaluation_page(report),
        _format_predictions_csv(dataset, training_result),
    ]
    file_contents += (
        []
        if dataset.is_shuffled
        else [_build_model(recipe, dataset, training_result, report).model_dump_json()]
    )
    for file_name, text in zip(OUTPUT_FILE_NAMES, file_contents, strict=False):
        write_result_atomically(output_directory / file_name, text.encode())
    return report


def format_summary(report: Mapping[str, Any], output_directory: Path) -> str:
    """Return the terminal summary of the evaluation `report`, whose files are in `output_directory`."""
    lower_bound, upper_bound = report["intervals"]["accuracy"]
    file_names = [name for name in OUTPUT_FILE_NAMES if (output_directory / name).exists()]
    lines = [
        f"Accuracy {report['accuracy']:.1%} (95% interval {lower_bound:.0%} to {upper_bound:.0%}) "
        f"on {report['samples']:,} samples, cross-validated. "
        f"The majority-class baseline is {report['chance']:.0%}.",
        f"Classes: {', '.join(f'{name} {count}' for name, count in report['class_samples'].items())}.",
        *(f'"{name}" comprises: {", ".join(labels)}.' for name, labels in report["class_labels"].items()),
        *report["cautions"],
        *format_exclusion_lines([Exclusion(**exclusion) for exclusion in report["left_out"]]),
        f"Results in {output_directory}: {', '.join(file_names)}",
    ]
    params = {"source": "webcam", "classifier": output_directory / MODEL_FILE_NAME, **report["params"]}
    command = ["hemiflow", "run", report["graph"], *(f"{name}={value}" for name, value in params.items())]
    return "\n".join(lines if report["shuffled"] else [*lines, f"Run it: {join(command)}"])


def _describe_dataset(recipe_name: str, recipe: Recipe, dataset: Dataset) -> dict[str, Any]:
    examples = dataset.examples
    label_table = dataset.label_table
    first_row_indices = np.unique(examples.samples, return_index=True)[1]
    sample_counts = np.bincount(examples.labels[first_row_indices], minlength=len(examples.classes))
    is_labeled_by_steps = recipe.label_by_steps and any(sample.steps_path for sample in dataset.samples)
    original_labels: dict[str, set[str]] = {}
    for sample, label in (
        () if is_labeled_by_steps else zip(dataset.samples, examples.labels[first_row_indices], strict=True)
    ):
        original_labels.setdefault(examples.classes[label], set()).add(normalize_label(sample.label))
    return {
        "format": EVALUATION_FORMAT_VERSION,
        "recipe": recipe_name,
        "description": recipe.description,
        "graph": recipe.graph,
        "params": recipe.params,
        "label": "steps" if is_labeled_by_steps else label_table.label_column,
        "simulated": dataset.is_simulated,
        "shuffled": dataset.is_shuffled,
        "split_by": "subject" if label_table.has_subjects else "row",
        "cautions": list(_iter_cautions(recipe, dataset, label_table)),
        "samples": len(first_row_indices),
        "subjects": len(set(examples.subjects)) if label_table.has_subjects else None,
        "rows": (~examples.is_augmented).sum(),
        "classes": examples.classes,
        "class_samples": dict(zip(examples.classes, sample_counts, strict=True)),
        "class_labels": {
            name: sorted(labels) for name, labels in original_labels.items() if labels != {name}
        },
        "abstained": dataset.abstained_count,
        "left_out": [exclusion._asdict() for exclusion in sorted(label_table.exclusions)],
        "dropped_features": dataset.dropped_features,
        "versions": {"python": platform.python_version()}
        | {library: version(library) for library in _REPORTED_PACKAGES},
    }


def _iter_cautions(recipe: Recipe, dataset: Dataset, label_table: LabelTable) -> Iterator[str]:
    if dataset.is_simulated:
        yield "The subjects are simulated. These figures show that the recipe runs, and say nothing of patients."
    if dataset.is_shuffled:
        yield "The labels were shuffled, as a control. The accuracy should be no better than guessing."
    if not label_table.has_subjects:
        yield 'There is no "subject" column. If anyone appears in two rows, these figures are too good.'
    classes = dataset.examples.classes
    if find_normal_class_index(classes) is None and not (recipe.scores or recipe.label_by_steps):
        yield "No class is known to be healthy. If one is, name it with --merge healthy=LABEL."
    if recipe.mirror and not any(map(parse_side, classes)):
        yield "Mirror images were learnt under the same labels, so no label may be about one side in particular."
    elif recipe.mirror:
        yield "Mirror images were learnt too, with left and right swapped in their labels."
    if dataset.tracker_count > 1:
        yield "Some points come from tables and some from our tracker. A model can learn that in place of the class."
    if dataset.abstained_count:
        yield (
            f"The figures leave out {dataset.abstained_count} that could not be measured. "
            "On those the model abstains."
        )
    if dropped_features := dataset.dropped_features:
        yield (
            f"These files lack {len(dropped_features)} of the features, such as {dropped_features[0]}, "
            "so the model does without."
        )


def _format_predictions_csv(dataset: Dataset, training_result: TrainingResult) -> str:
    """Return CSV text with each sample's out-of-fold prediction from the first repeat."""
    classes = dataset.examples.classes
    predictions = training_result.predictions
    lines = [format_csv_row(["line", "path", "label", "predicted", *(f"p_{name}" for name in classes)])]
    for sample_id, first_index in zip(*np.unique(predictions.samples, return_index=True), strict=True):
        sample = dataset.samples[sample_id]
        probabilities = predictions.probabilities[first_index]
        labels = classes[predictions.true_labels[first_index]], classes[probabilities.argmax()]
        lines.append(format_csv_row([sample.line_number, sample.name, *labels, *probabilities.round(4)]))
    return "\n".join([*lines, ""])


def _build_model(
    recipe: Recipe, dataset: Dataset, training_result: TrainingResult, report: Mapping[str, Any]
) -> Model:
    features = training_result.examples.features
    description = (
        f"{report['recipe']}, trained on {report['samples']:,} {'simulated ' * dataset.is_simulated}samples. "
    )
    description += f"Its cross-validated accuracy on those was {report['accuracy']:.0%}"
    description += (
        "." if report["rows"] == report["samples"] else f", and {report['row_accuracy']:.0%} for one moment."
    )
    return Model(
        recipe=report["recipe"],
        about=description,
        simulated=dataset.is_simulated,
        classes=report["classes"],
        features=features,
        missing_is_zero=[
            features[index] for index in find_matching_indices(features, recipe.missing_is_zero)
        ],
        conditions=dataset.conditions,
        method=dataset.method,
        training=recipe.model_dump(mode="json")
        | {"graph": Path(recipe.graph).name, "chosen": report["chosen"]},
        versions=report["versions"],
        reference=ReferencePredictions.from_pipeline(training_result.pipeline, training_result.examples.rows),
        chain=training_result.pipeline,
    )
