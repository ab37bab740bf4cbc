"""Runs the recipes, options and commands of training.md on six simulated subjects."""

import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import hemiflow

RECIPES = YAML(typ="safe").load(Path(__file__).with_name("api.yaml"))["recipes"]
# These two are trained by their documented commands.
COMMAND_RECIPES = ("fau-ensemble", "symmetry-29")


@pytest.fixture(autouse=True)
def use_one_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def assert_recipe_has_documented_names(name, model):
    assert model["training"]["graph"] == RECIPES[name]["graph"]
    for section in ("features", "preparations", "classifiers"):
        assert set(RECIPES[name][section]) <= set(model["training"][section])


@pytest.mark.parametrize("name", [name for name in RECIPES if name not in COMMAND_RECIPES])
def test_builtin_recipe_learns_simulated_cohort(name, cohort_directory, read_json, tmp_path):
    evaluation = hemiflow.train(name, cohort_directory / "labels.csv", "trained")
    assert evaluation["accuracy"] > evaluation["chance"]
    assert_recipe_has_documented_names(name, read_json(tmp_path / "trained/model.json"))


def test_train_command_drops_side_with_symmetry_recipe(
    run_cli, get_command, cohort_directory, read_json, tmp_path
):
    shutil.copytree(cohort_directory, tmp_path, dirs_exist_ok=True)
    run_cli(get_command("readme/train"))
    model = read_json(tmp_path / "trained/model.json")
    assert model["classes"] == ["normal", "severe"]
    assert_recipe_has_documented_names("symmetry-29", model)


def test_trained_ensemble_classifies_mirrored_side(
    run_cli, get_command, cohort_directory, read_json, read_rows, tmp_path
):
    shutil.copytree(cohort_directory, "cohort")
    run_cli(get_command("training/train"))
    assert_recipe_has_documented_names("fau-ensemble", read_json(tmp_path / "trained/model.json"))
    assert (tmp_path / "cohort/feature-cache").is_dir()
    run_cli(get_command("training/classify", source="simulated:side=right,strength=0.1,rate=2", out="out"))
    [row] = read_rows(tmp_path / "out/classes.csv")
    del row["time_s"]
    assert max(row, key=lambda column: float(row[column])) == "p_right_severe"


def test_cohort_command_writes_labelled_recordings(run_cli, get_command, read_rows, tmp_path):
    run_cli([argument.replace("200", "1") for argument in get_command("training/large_cohort")])
    [row] = read_rows(tmp_path / "cohort/labels.csv")
    assert row["label"] == "normal"
    graph = hemiflow.Graph.load("assess", source=f"cohort/{row['path']}", steps=f"cohort/{row['steps']}")
    graph.run(out="out")
    assert len(read_rows(tmp_path / "out/frames.csv")) == 270


def test_own_recipe_example_learns_both_sides(copy_examples, cohort_directory):
    copy_examples("training")
    evaluation = hemiflow.train("own_recipe.yaml", cohort_directory / "labels.csv", "trained")
    assert evaluation["chosen"] == {"features": "eyes", "preparation": "reduced", "classifier": "svm"}
    assert [variant["classifier"] for variant in evaluation["comparison"]] == ["svm", "forest"]


def test_labels_example_rows_are_used(copy_examples, cohort_directory, inputs_directory, read_rows, tmp_path):
    copy_examples("training")
    (tmp_path / "videos").mkdir()
    shutil.copy(inputs_directory / "clip.mp4", "videos/017-a.mp4")
    shutil.copy(inputs_directory / "clip.mp4", "videos/018.mov")
    with (tmp_path / "videos/018.mov").open("ab") as file:
        file.write(b"\0\0\0\x08free")  # An empty MP4 box, since a copy of another row is left out.
    shutil.copy(cohort_directory / "steps.csv", "videos/017-a-steps.csv")
    with (tmp_path / "labels.csv").open("a") as file:
        for seed in range(6):
            file.write(
                f"{cohort_directory}/{seed}.csv,{'left_moderate' if seed % 2 else 'normal'},P-{seed},,\n"
            )
    (tmp_path / "recipe.yaml").write_text(
        "graph: sides\nfeatures: {gaps: eye_gap_*}\nclassifiers: {bayes: {type: bayes}}\n"
    )
    hemiflow.train("recipe.yaml", "labels.csv", "trained")
    labels = {row["path"]: row["label"] for row in read_rows(tmp_path / "trained/predictions.csv")}
    assert labels["videos/017-a.mp4"] == "left_moderate"
    assert labels["videos/018.mov"] == "normal"


def test_train_function_accepts_command_options(cohort_directory, tmp_path):
    (tmp_path / "recipe.yaml").write_text("graph: sides\nclassifiers: {bayes: {type: bayes}}\n")
    evaluation = hemiflow.train(
        "recipe.yaml",
        cohort_directory / "labels.csv",
        "trained",
        label="label",
        merge=["palsy=left_severe"],
        skip=[],
        features="all",
        preparation="standardised",
        classifier="bayes",
        full=True,
        shuffle=True,
        cache="cache",
    )
    assert evaluation["classes"] == ["normal", "palsy"]
    assert evaluation["shuffled"]
    assert not (tmp_path / "trained/model.json").exists()
    assert (tmp_path / "cache").is_dir()
