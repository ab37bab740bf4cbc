"""Measures the accuracy, negative controls and speed of the training recipes.

python benchmarks/recipes.py photos PALSY_PHOTOS.csv
python benchmarks/recipes.py cohort LABELS.csv     # from: hemiflow cohort DIR --subjects 200
python benchmarks/recipes.py live LABELS.csv
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from harness import HEMIFLOW_COMMAND, measure_command

import hemiflow
from hemiflow.learning.model import read_model
from hemiflow.learning.recipe import BUILTIN_RECIPES, read_recipe
from hemiflow.training.batch_extraction import extract_all_features
from hemiflow.training.comparison import compare_variants
from hemiflow.training.dataset import assemble_dataset
from hemiflow.training.labels import read_labels
from hemiflow.training.options import TrainingOptions

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
OUTPUT_DIRECTORIES = (Path(TEMPORARY_DIRECTORY.name) / str(index) for index in count())
CLASSIFIER_NODES_BY_GRAPH = {
    "gogu": ("action_units", "signals", "features", "classify"),
    "parra": ("features", "classify"),
}


def format_accuracy(report):
    """Format the accuracy in the evaluation `report` with its confidence interval."""
    lower_bound, upper_bound = report["intervals"]["accuracy"]
    return f"{report['accuracy']:.1%} ({lower_bound:.0%} to {upper_bound:.0%})"


def benchmark_photos(labels_path):
    """Print the accuracy of the photo recipes on the table at `labels_path`, with true and with shuffled labels."""
    for recipe_name in ("symmetry-29", "sides"):
        for merge in ("palsy=central,peripheral", ()):
            report = hemiflow.train(recipe_name, labels_path, next(OUTPUT_DIRECTORIES), merge=merge)
            shuffled_report = hemiflow.train(
                recipe_name, labels_path, next(OUTPUT_DIRECTORIES), merge=merge, shuffle=True
            )
            print(
                f"{recipe_name}, {len(report['classes'])} classes: "
                f"{format_accuracy(report)} on {report['samples']}, "
                f"{report['abstained']} abstained, "
                f"weak classified as healthy {report['weak_read_as_healthy']:.1%}; "
                f"shuffled {shuffled_report['accuracy']:.1%}, majority class {report['chance']:.1%}"
            )


def load_dataset(recipe, labels_path):
    """Return the dataset of the first feature set of `recipe`, for the samples listed at `labels_path`."""
    label_table = read_labels(labels_path, recipe.label, is_label_required=True)
    sample_features = extract_all_features(
        recipe, label_table, labels_path.with_name("feature-cache"), show_progress=False
    )
    return assemble_dataset(recipe, next(iter(recipe.features.values())), sample_features, label_table, ())


def make_identity_control(examples, seed):
    """Return a control for identity leakage: 40 subjects of `examples`, with random binary labels from `seed`.

    Each subject contributes five noisy copies of one row.
    """
    rng = np.random.default_rng(seed)
    repeated_examples = examples[np.unique(examples.subjects, return_index=True)[1][:40].repeat(5)]
    noise = rng.normal(0, 0.02 * repeated_examples.rows.std(axis=0), repeated_examples.rows.shape)
    labels = rng.permutation(np.arange(40) % 2).repeat(5)
    return replace(
        repeated_examples,
        rows=repeated_examples.rows + noise,
        labels=labels,
        classes=["0", "1"],
        samples=np.arange(200),
    )


def benchmark_cohort(labels_path):
    """Print each recipe's accuracy, training time and negative controls on the cohort at `labels_path`."""
    print(
        "recipe: accuracy, row accuracy, seconds; shuffled against majority class; "
        "identity control split by subject against split by row"
    )
    for recipe_name in sys.argv[3:] or BUILTIN_RECIPES:
        recipe = read_recipe(recipe_name)
        # The cohort already contains both sides of every grade.
        recipe = recipe.model_copy(update={"mirror": recipe.mirror is True})
        cohort_dataset, variants = (
            load_dataset(recipe, labels_path),
            TrainingOptions().list_variants(recipe)[:1],
        )
        output_directory = next(OUTPUT_DIRECTORIES)
        training_s = measure_command(
            [*HEMIFLOW_COMMAND, "train", recipe_name, labels_path, "--out", output_directory]
        ).elapsed_s
        report = json.loads((output_directory / "evaluation.json").read_text())
        single_repeat_recipe = recipe.model_copy(update={"repeats": 1})
        identity_controls = [make_identity_control(cohort_dataset.examples, seed) for seed in range(5)]
        controls = [
            cohort_dataset.shuffle_labels().examples,
            replace(identity_controls[0], subjects=identity_controls[0].samples),
            *identity_controls,
        ]
        shuffled_accuracy, row_split_accuracy, *identity_accuracies = (
            compare_variants(single_repeat_recipe, examples, variants).evaluation_results["accuracy"]
            for examples in controls
        )
        identity_accuracy = np.mean(identity_accuracies)
        print(
            f"{recipe_name} ({report['samples']} samples, {len(report['classes'])} classes): "
            f"{format_accuracy(report)}, "
            f"{report['row_accuracy']:.1%}, {training_s:.0f} s; "
            f"{shuffled_accuracy:.1%} against {report['chance']:.1%}; "
            f"{identity_accuracy:.1%} against {row_split_accuracy:.1%}; "
            f"wrong side {report['wrong_side']}",
            flush=True,
        )


def time_scikit_learn_prediction(model):
    """Return the milliseconds per single-row prediction of a scikit-learn pipeline with the shape of `model`."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler
    from sklearn.svm import SVC

    rows = np.random.default_rng(0).normal(size=(200, len(model.features)))
    pipeline = make_pipeline(MinMaxScaler(), CalibratedClassifierCV(SVC(), ensemble=False))
    pipeline.fit(rows, np.arange(200) % len(model.classes))
    start_time = time.perf_counter()
    for row in rows:
        pipeline.predict_proba(row[None])
    return (time.perf_counter() - start_time) * 1000 / len(rows)


def benchmark_live_inference(labels_path):
    """Train two recipes on `labels_path`, and print the time per frame of their feature and classifier nodes."""
    for recipe_name, graph_name in (("fused-grade", "gogu"), ("symmetry-29", "parra")):
        model_directory = next(OUTPUT_DIRECTORIES)
        hemiflow.train(recipe_name, labels_path, model_directory)
        source = "simulated:repeat=true,seed=99999"
        run_report = hemiflow.Graph.load(graph_name).run(
            source=source, duration="60s", classifier=model_directory, out=next(OUTPUT_DIRECTORIES)
        )
        node_costs_ms = {
            node: run_report["nodes"][node]["seconds"] * 1000 / run_report["frames"]["processed"]
            for node in CLASSIFIER_NODES_BY_GRAPH[graph_name]
        }
        breakdown = ", ".join(f"{node} {cost_ms:.3f}" for node, cost_ms in node_costs_ms.items())
        print(f"{recipe_name}: {sum(node_costs_ms.values()):.3f} ms per frame ({breakdown})")
    baseline_ms = time_scikit_learn_prediction(read_model(model_directory / "model.json"))
    print(f"A scikit-learn pipeline for one row: {baseline_ms:.3f} ms")


if __name__ == "__main__":
    benchmarks = {"photos": benchmark_photos, "cohort": benchmark_cohort, "live": benchmark_live_inference}
    benchmarks[sys.argv[1]](Path(sys.argv[2]))
