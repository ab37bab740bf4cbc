"""Tests of the `classify` node."""

import json
import pickle

import numpy as np
import pytest

from hemiflow import Graph, HemiflowError
from hemiflow.testing import make_list_source, run_node


def make_format_1_model(**overrides):
    """Return a format 1 model with `overrides`. The probability of "weak" is logistic(`drop` + `tilt`)."""
    rows = [[index / 4 - 2, index % 3] for index in range(16)]
    weak_probabilities = 1 / (1 + np.exp(-np.sum(rows, axis=1)))
    return {
        "format": 1,
        "recipe": "own",
        "about": "Written by hand.",
        "simulated": True,
        "classes": ["healthy", "weak"],
        "features": ["drop", "tilt"],
        "missing_is_zero": ["tilt"],
        "conditions": {},
        "method": [],
        "training": {"graph": "own.yaml"},
        "versions": {"scikit-learn": "0.1"},
        "reference": {
            "rows": rows,
            "probabilities": np.c_[1 - weak_probabilities, weak_probabilities].tolist(),
        },
        "chain": {
            "steps": [{"kind": "linear", "weights": [[0, 1], [0, 1]], "bias": [0, 0]}, {"kind": "softmax"}]
        },
    } | overrides


@pytest.fixture
def write_model(tmp_path):
    def write_model_file(**overrides):
        (tmp_path / "model.json").write_text(json.dumps(make_format_1_model(**overrides)))
        return tmp_path / "model.json"

    return write_model_file


def test_classify_reads_channels_by_name_and_abstains_on_missing_or_invalid_input(write_model):
    rows = [
        {"time_s": 0, "valid": 1, "tilt": 1, "drop": 2},
        {"time_s": 1, "valid": 1, "tilt": None, "drop": -2},
        {"time_s": 2, "valid": 1, "tilt": 1, "drop": None},
        {"time_s": 3, "valid": 0, "tilt": 1, "drop": -9},
    ]
    weak_probabilities = [row["p_weak"] for row in run_node("classify", rows, model=write_model())]
    assert weak_probabilities == pytest.approx([0.9526, 0.1192, np.nan, np.nan], abs=1e-4, nan_ok=True)
    verdicts = [event.details for event in run_node("classify", rows, port="verdicts", model=write_model())]
    assert [verdict["label"] for verdict in verdicts] == ["weak", "healthy", "", ""]
    assert "unfit" in verdicts[3]["reason"]
    assert all(verdict["simulated"] for verdict in verdicts)


def test_alternating_predictions_emit_at_most_two_verdicts_per_second(write_model):
    rows = [{"drop": (-1) ** index, "tilt": 0} for index in range(90)]
    assert 3 <= len(run_node("classify", rows, port="verdicts", model=write_model())) <= 6


def test_classify_abstains_when_training_condition_differs(write_model):
    rows = [{"drop": 1, "tilt": 0, "units_from_source": 0}]
    [verdict] = run_node(
        "classify", rows, port="verdicts", model=write_model(conditions={"units_from_source": 1})
    )
    assert "trained with units_from_source = 1" in verdict.details["reason"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": 2}, "needs a newer hemiflow"),
        ({"features": ["droop", "tilt"]}, 'does not output, such as "droop"'),
        ({"chain": {"steps": [{"kind": "softmax"}]}}, "does not reproduce its stored reference"),
        ({"chain": {"steps": [{"kind": "columns", "kept": [7]}]}}, "is corrupt"),
        ({"chain": {"steps": [{"kind": "os.system"}]}}, "is corrupt"),
        (
            {"method": [["smooth", {"window": "1s"}]]},
            r"computed by a different method.\nTraining: smooth \(window: 1s\)",
        ),
    ],
)
def test_incompatible_model_is_rejected(overrides, message, write_model):
    with pytest.raises(HemiflowError, match=message):
        run_node("classify", [{"drop": 1, "tilt": 0}], model=write_model(**overrides))


@pytest.mark.parametrize(
    ("content", "message"),
    [(pickle.dumps([1]), "is a pickle"), (b'{"form', "is corrupt"), (b"3", "is corrupt")],
)
def test_check_rejects_pickled_or_corrupt_model_file(content, message, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    graph = (
        Graph()
        .add("rows", make_list_source([{"drop": 1}]))
        .add("classify", "classify", "rows", model=tmp_path)
    )
    with pytest.raises(HemiflowError, match=message):
        graph.check()
