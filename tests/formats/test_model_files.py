"""The models in models-1 still classify, and `train` still writes each of their keys."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import hemiflow

DIRECTORY = Path(__file__).parent
MODELS = DIRECTORY / "models-1"


def read_json(path):
    return json.loads(path.read_bytes())


EXPECTED = read_json(MODELS / "probabilities.json")


def train_on_noisy_copies(recipe, table_name, noise, directory):
    """Train on six noisy copies of a table of results-1. The labels are arbitrary."""
    table = DIRECTORY / "results-1" / table_name
    header = table.read_text().splitlines()[0]
    values = np.genfromtxt(table, delimiter=",", skip_header=1)
    lines = ["path,label,subject,steps"]
    for index in range(6):
        copy = values.copy()
        copy[:, 1:] += np.random.default_rng(index).normal(0, noise, copy[:, 1:].shape)
        np.savetxt(directory / f"{index}.csv", copy, "%.4f", ",", header=header, comments="")
        label = "right_moderate" if index % 2 else "normal"
        lines.append(f"{index}.csv,{label},P-{index},{DIRECTORY}/inputs-1/steps.csv")
    (directory / "labels.csv").write_text("\n".join(lines) + "\n")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Worker processes would cost more than the training.
        hemiflow.train(recipe, directory / "labels.csv", directory / "trained")
    return directory / "trained"


@pytest.fixture(scope="module")
def ensemble_directory(tmp_path_factory):
    return train_on_noisy_copies("fau-ensemble", "units.csv", 0.02, tmp_path_factory.mktemp("ensemble"))


@pytest.fixture(scope="module")
def all_nodes_model(tmp_path_factory):
    recipe = DIRECTORY / "inputs-1/recipe.yaml"
    directory = train_on_noisy_copies(recipe, "landmarks.csv", 0.3, tmp_path_factory.mktemp("all_nodes"))
    return read_json(directory / "model.json")


@pytest.mark.parametrize("name", EXPECTED)
def test_stored_model_produces_stored_probabilities(name, tmp_path, monkeypatch):
    # `classify` rejects a model whose stored node types or settings differ from those of the graph.
    monkeypatch.chdir(DIRECTORY)
    graph = hemiflow.Graph.load(EXPECTED[name]["graph"], source=EXPECTED[name]["source"], out=tmp_path)
    rows = {row["time_s"]: row for row in graph.stream("classify", classifier=MODELS / name)}
    expected = EXPECTED[name]["row"]
    # A simulated source goes through the tracker, whose output varies with the processor.
    tolerance = 0.05 if EXPECTED[name]["source"].startswith("simulated") else 0.005
    assert rows[expected["time_s"]] == pytest.approx(expected, abs=tolerance)


def test_stored_model_is_rejected_with_other_node_setting(tmp_path):
    graph = hemiflow.Graph.load("parra", source=DIRECTORY / "results-1/recording.hemiflow", out=tmp_path)
    with pytest.raises(hemiflow.HemiflowError):
        graph.run(classifier=MODELS / "symmetry-29", level="jaw")


@pytest.mark.parametrize("name", ["model.json", "evaluation.json"])
def test_train_writes_every_stored_key(name, ensemble_directory, collect_key_paths):
    stored = read_json(MODELS / "fau-ensemble" / name)
    actual = collect_key_paths(read_json(ensemble_directory / name), stored["classes"])
    assert collect_key_paths(stored, stored["classes"]) - actual == set()


def test_train_writes_every_stored_file(ensemble_directory):
    expected = {path.name for path in (MODELS / "fau-ensemble").iterdir()}
    assert expected <= {path.name for path in ensemble_directory.iterdir()}


def test_train_writes_every_stored_prediction_column(ensemble_directory):
    actual, stored = (
        next(csv.reader((path / "predictions.csv").read_text().splitlines()))
        for path in (ensemble_directory, MODELS / "fau-ensemble")
    )
    classes = read_json(ensemble_directory / "model.json")["classes"]
    expected = {name for name in stored if not name.startswith("p_") or name[2:] in classes}
    assert expected <= set(actual)


def test_stored_recipe_writes_stored_node_types_and_settings(all_nodes_model):
    assert all_nodes_model["method"] == read_json(MODELS / "all-nodes/model.json")["method"]


def test_stored_recipe_writes_every_stored_key(all_nodes_model, collect_key_paths):
    expected = collect_key_paths(read_json(MODELS / "all-nodes/model.json"))
    assert expected - collect_key_paths(all_nodes_model) == set()
