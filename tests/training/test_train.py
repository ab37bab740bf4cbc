"""Tests `hemiflow train` end to end, from a labels file to a model."""

import json
import shutil

import numpy as np
import pytest
from helpers.cli import run_cli
from helpers.files import parse_float_column, read_csv_rows, write_dedented_text

from hemiflow import Graph, GraphError, HemiflowError, train
from hemiflow.learning.recipe import BUILTIN_RECIPES, read_recipe
from hemiflow.training import batch_extraction
from hemiflow.training.extraction import extract_file_features
from hemiflow.training.labels import Sample

MINIMAL_RECIPE = """
    graph: parra
    features: {all: "f*"}
    folds: 3
    classifiers: {minimal: {type: logistic}}
"""


@pytest.fixture
def minimal_recipe(tmp_path):
    """The path of a recipe with one classifier and no grid search."""
    return str(write_dedented_text(tmp_path / "minimal.yaml", MINIMAL_RECIPE))


def copy_cohort(cohort, directory, edit_labels):
    """Copy `cohort` into `directory`, apply `edit_labels` to its labels text, and return the new labels path."""
    shutil.copytree(cohort.parent, directory / "copy")
    (directory / "copy" / "labels.csv").write_text(edit_labels(cohort.read_text()))
    return directory / "copy" / "labels.csv"


@pytest.mark.parametrize("recipe_name", BUILTIN_RECIPES)
def test_builtin_recipe_exceeds_chance_and_its_model_runs_in_its_graph(recipe_name, cohort, tmp_path):
    report = train(recipe_name, cohort, tmp_path / "trained")
    assert report["accuracy"] > report["chance"] + 0.1
    assert "Confusion matrix" in (tmp_path / "trained" / "evaluation.html").read_text()
    steps_parameters = (
        {"steps": cohort.with_name("steps.csv")}
        if "steps" in Graph.load(report["graph"]).get_parameter_help()
        else {}
    )
    Graph.load(report["graph"]).run(
        source=cohort.with_name("1.csv"),
        classifier=tmp_path / "trained",
        out=tmp_path / "run",
        **steps_parameters,
    )
    rows = read_csv_rows(tmp_path / "run" / "classes.csv")
    mean_probabilities = {
        label: np.nanmean(parse_float_column(rows, f"p_{label}")) for label in report["classes"]
    }
    assert sum(mean_probabilities.values()) == pytest.approx(1, abs=0.01)
    if recipe_name != "movement":
        assert max(mean_probabilities, key=mean_probabilities.get) in ("left_severe", "severe", "palsy", "5")
    if steps_parameters:
        [verdict] = json.loads((tmp_path / "run" / "report.json").read_text())["classifiers"]
        assert verdict["label"] == max(mean_probabilities, key=mean_probabilities.get)
        assert "Trained classifier" in (tmp_path / "run" / "report.html").read_text()


def test_examination_classifies_ability_with_trained_movement_model(cohort, tmp_path):
    train("movement", cohort, tmp_path / "trained")
    parameters = {
        "steps": cohort.with_name("steps.csv"),
        "movement_classifier": tmp_path / "trained" / "model.json",
    }
    [assessment] = Graph.load("assess").stream(
        "examination", source=cohort.with_name("0.csv"), out=tmp_path / "run", **parameters
    )
    assert assessment.result.to_dict()["gaber"]["ability"]["smile"] == "yes"
    assert "snarl" in assessment.result.to_dict()["gaber"]["probabilities"]["smile"]


def test_symmetry_recipe_separates_palsy_from_healthy_in_real_photos(shared_data, tmp_path):
    labels_path = shared_data / "landmarks" / "palsy-photos.csv"
    completed_process = run_cli(
        "train", "symmetry-29", labels_path, "--merge", "palsy=central,peripheral", "--out", tmp_path
    )
    report = json.loads((tmp_path / "evaluation.json").read_text())
    assert report["accuracy"] * report["samples"] / (report["samples"] + report["abstained"]) >= 0.95
    assert 'no "subject" column' in completed_process.stdout
    assert "no &#34;subject&#34; column" in (tmp_path / "evaluation.html").read_text()


def test_training_excludes_and_reports_invalid_rows(cohort, minimal_recipe, tmp_path):
    invalid_rows = [
        "missing.mp4,A,normal,1,",
        "broken.mp4,B,normal,1,",
        "0.csv,C,normal,1,steps.csv",
        "1.csv,,normal,1,",
        "<b>.csv,D,,,",
    ]
    labels_path = copy_cohort(cohort, tmp_path, lambda text: text + "\n".join(invalid_rows) + "\n")
    labels_path.with_name("broken.mp4").write_text("not a video")
    report = train(minimal_recipe, labels_path, tmp_path / "out")
    assert report["samples"] == 12
    reasons = {exclusion["line"]: exclusion["reason"] for exclusion in report["left_out"]}
    for line, expected_text in enumerate(
        ["does not exist", "broken.mp4", "copy of line 2", "subject is empty", "label is empty"], start=14
    ):
        assert expected_text in reasons[line]
    assert "<b>.csv" not in (tmp_path / "out" / "evaluation.html").read_text()


def test_results_are_independent_of_labels_file_formatting(cohort, minimal_recipe, tmp_path):
    def reformat_labels(text):
        return "Study 3\n\n" + text.replace(",left_severe", ", Left Severe", 2).replace(
            "subject", "Patient ID"
        ).replace(",", ";")

    original_report = train(minimal_recipe, cohort, tmp_path / "first")
    reformatted_report = train(
        minimal_recipe, copy_cohort(cohort, tmp_path, reformat_labels), tmp_path / "second"
    )
    assert reformatted_report["split_by"] == "subject"
    assert reformatted_report["classes"] == original_report["classes"]
    assert reformatted_report["confusion"] == original_report["confusion"]


def test_features_are_recomputed_only_for_modified_file(cohort, minimal_recipe, tmp_path, monkeypatch):
    labels_path = copy_cohort(cohort, tmp_path, str)
    train(minimal_recipe, labels_path, tmp_path / "first")
    extracted_names = []

    def record_extraction(recipe, sample, temporary_directory):
        extracted_names.append(sample.name)
        return extract_file_features(recipe, sample, temporary_directory)

    monkeypatch.setattr(batch_extraction, "extract_file_features", record_extraction)
    with labels_path.with_name("3.csv").open("a") as file:
        file.write("\n")
    train(minimal_recipe, labels_path, tmp_path / "second")
    assert extracted_names == ["3.csv"]
    assert (tmp_path / "first" / "model.json").read_text() == (tmp_path / "second" / "model.json").read_text()


def test_error_states_minimum_if_class_has_too_few_subjects(cohort, minimal_recipe, tmp_path):
    labels_path = copy_cohort(
        cohort, tmp_path, lambda text: text.replace("S4,", "s-01,").replace("S7,", "S1,")
    )
    with pytest.raises(HemiflowError, match='at least 3 subjects, but "left_severe" has 2'):
        train(minimal_recipe, labels_path, tmp_path / "out")


def test_shuffled_training_writes_no_model_and_results_are_not_overwritten(cohort, minimal_recipe, tmp_path):
    assert train(minimal_recipe, cohort, tmp_path, shuffle=True)["accuracy"] < 0.7
    assert not (tmp_path / "model.json").exists()
    with pytest.raises(HemiflowError, match="already exists"):
        train(minimal_recipe, cohort, tmp_path)


def test_full_option_compares_all_feature_groups_with_custom_label_column(cohort, tmp_path):
    recipe = write_dedented_text(
        tmp_path / "two.yaml", MINIMAL_RECIPE.replace('{all: "f*"}', "{eyes: f11, mouth: f14}")
    )
    report = train(
        str(recipe), cohort, tmp_path / "out", label="Eye score", skip=["4"], features="mouth", full=True
    )
    assert [variant["features"] for variant in report["comparison"]] == ["mouth", "eyes"]
    assert report["features"] == ["f14"]
    assert report["classes"] == ["1", "5"]


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_message"),
    [
        ("folds", "fold", r'minimal.yaml:3: a recipe has no "fold".\nDid you mean "folds"'),
        ("logistic", "logistik", r'minimal.yaml:4: there is no type "logistik".\nDid you mean "logistic"'),
        ("logistic", "svm, gamma: [1, -1]", r'minimal.yaml:4: "gamma": Input should be greater than 0'),
        ("folds: 3", "preparations: {a: [pac]}", r'minimal.yaml:3: .*\nDid you mean "pca"'),
    ],
)
def test_recipe_error_reports_line_number(valid_text, invalid_text, expected_message, tmp_path):
    with pytest.raises(GraphError, match=expected_message):
        read_recipe(
            str(
                write_dedented_text(
                    tmp_path / "minimal.yaml", MINIMAL_RECIPE.replace(valid_text, invalid_text)
                )
            )
        )


def test_features_of_generated_cohort_are_marked_as_simulated(minimal_recipe, tmp_path):
    assert run_cli("cohort", tmp_path / "cohort", "--subjects", 2).returncode == 0
    normal_row, palsy_row = read_csv_rows(tmp_path / "cohort" / "labels.csv")
    assert normal_row["label"] == "normal"
    assert palsy_row["label"] == "left_mild"
    sample = Sample(2, "", "a", None, None, None, tmp_path / "cohort" / palsy_row["path"])
    assert extract_file_features(read_recipe(minimal_recipe), sample).is_simulated


@pytest.mark.parametrize(
    ("recipe_name", "expected_label"), [("fau-ensemble", "left_moderate"), ("fused-detect", "palsy")]
)
def test_model_detects_palsy_on_side_absent_from_training(recipe_name, expected_label, cohort, tmp_path):
    report = train(recipe_name, cohort, tmp_path / "trained", skip="left_severe")
    parameters = {"steps": cohort.with_name("steps.csv")} if recipe_name == "fau-ensemble" else {}
    graph = Graph.load(report["graph"], classifier=tmp_path / "trained", out=tmp_path / "run", **parameters)
    *_, verdict = graph.stream("classify.verdicts", source=cohort.with_name("1.csv"))
    assert verdict.details["label"] == expected_label


def test_mirroring_rejects_unrecognized_side_labels_until_merged(cohort, tmp_path):
    labels_path = copy_cohort(
        cohort, tmp_path, lambda text: text.replace("left_severe", "vas").replace("right_moderate", "oik")
    )
    with pytest.raises(HemiflowError, match="each other's mirror images"):
        train("sides", labels_path, tmp_path / "out")
    assert train("sides", labels_path, tmp_path / "out", merge=["left=vas", "right=oik"])["wrong_side"] == 0


def test_detection_recipe_rejects_unknown_label_until_merged(cohort, tmp_path):
    labels_path = copy_cohort(cohort, tmp_path, lambda text: text.replace("normal", "I", 2))
    with pytest.raises(HemiflowError, match="does not map these labels to healthy or palsy: i"):
        train("fused-detect", labels_path, tmp_path / "out")
    report = train("fused-detect", labels_path, tmp_path / "out", merge="healthy=I")
    assert report["class_samples"]["healthy"] == 4
    assert report["class_labels"]["healthy"] == ["i", "normal"]


def test_cached_features_are_not_reused_if_recipe_changes_source_parameters(cohort, tmp_path):
    for variant_name, params in (("unmirrored", ""), ("mirrored", "    params: {mirrored: true}")):
        recipe = write_dedented_text(
            tmp_path / f"{variant_name}.yaml", MINIMAL_RECIPE.replace('"f*"', "f23") + params
        )
        train(recipe, cohort, tmp_path / variant_name)
    unmirrored_model, mirrored_model = (
        json.loads((tmp_path / variant_name / "model.json").read_text())
        for variant_name in ("unmirrored", "mirrored")
    )
    assert unmirrored_model["chain"] != mirrored_model["chain"]


def test_misspelled_option_error_suggests_correct_name(cohort, tmp_path):
    with pytest.raises(HemiflowError, match='Did you mean "classifier"'):
        train("sides", cohort, tmp_path, clasifier="svm")
