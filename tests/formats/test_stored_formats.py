"""Format 1 samples of the simulated subject, which every later release must open."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from hemiflow import Event, Graph
from hemiflow.fleet.state import FleetState
from hemiflow.learning.predictors import Pipeline
from hemiflow.reports.recovery import read_visits, render_recovery_page
from hemiflow.testing import run_node

SAMPLE_DIRECTORY = Path(__file__).parent


def test_format_1_recording_replays_to_stored_measures():
    graph = (
        Graph()
        .add("replay", "video", uri=SAMPLE_DIRECTORY / "simulated-1.hemiflow")
        .add("recomputed", "facial_measures", "replay")
    )
    stored, recomputed = (list(graph.stream(node)) for node in ("replay.measures", "recomputed"))
    assert [row["time_s"] for row in recomputed] == [0, 0.5, 1, 1.5, 2, 2.5]
    for stored_row, recomputed_row in zip(stored, recomputed, strict=True):
        assert recomputed_row["mouth_corner_y_left_mm"] == pytest.approx(
            stored_row["mouth_corner_y_left_mm"], abs=0.5
        )
    assert recomputed[3]["asymmetry_mouth_corner_y_mm"] > 4


def test_format_1_report_loads_as_visit():
    [visit] = visits = read_visits([SAMPLE_DIRECTORY / "simulated-report-1.json"])
    assert (visit["subject"], visit["category"]) == ("simulated-1", "right_moderate")
    assert visit["smile_right_mm"] / visit["smile_left_mm"] == pytest.approx(0.4, abs=0.1)
    assert "Right, moderate" in render_recovery_page(visits)


def restore_database(name, directory):
    with closing(sqlite3.connect(directory / "store.sqlite")) as database:
        database.executescript((SAMPLE_DIRECTORY / name).read_text())
    return directory / "store.sqlite"


def test_format_1_label_store_restores_taught_labels(tmp_path):
    rows, note = [{"a_mm": 5, "b_mm": 1}], Event(0, "note", 0, 0, {"text": ""})
    [row] = run_node(
        "teach", rows, [note], labels="rest,smile", memory=restore_database("taught-1.sql", tmp_path)
    )
    assert row["p_smile"] > 0.9


def test_format_1_baseline_is_used_for_drift_detection(tmp_path):
    rows = [{"time_s": second, "a_mm": 4} for second in range(20)]
    drift, *_ = run_node(
        "drift", rows, channels="a_mm", hold="5s", baseline=restore_database("baseline-1.sql", tmp_path)
    )
    assert drift.details["size"] == pytest.approx(4, abs=0.2)


def test_format_1_fleet_state_keeps_tokens_and_invitations(tmp_path):
    invited_session = {
        "tokens": {"viewer": "v" * 32, "subject": "s" * 32},
        "shows": "",
        "ended": None,
        "invitation": {"kind": "examination", "subject": "simulated-1", "expires": 1.8e9},
    }
    stored = {"format": 1, "port": 8765, "wall_token": "w" * 32, "metrics_token": "m" * 32}
    (tmp_path / "fleet.json").write_text(json.dumps(stored | {"sessions": {"invited-1": invited_session}}))
    state = FleetState.from_directory(tmp_path)
    assert (state.wall_token, state.sessions["invited-1"].tokens) == ("w" * 32, invited_session["tokens"])
    assert state.sessions["invited-1"].invitation.subject == "simulated-1"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"kind": "columns", "kept": [1]}, [3]),
        ({"kind": "clip", "low": [2, 0], "high": [9, 2]}, [2, 2]),
        ({"kind": "scale", "factor": [2, 1], "offset": [0, 1]}, [2, 4]),
        ({"kind": "sigmoid"}, [0.7311, 0.9526]),
        ({"kind": "temper", "power": 2}, [0.1, 0.9]),
        ({"kind": "radial_basis", "points": [[1, 1]], "gamma": 0.25}, [0.3679]),
        ({"kind": "coupling", "classes": 2}, [0.7311, 0.2689]),
        (
            {
                "kind": "neighbours",
                "points": [[1, 2], [9, 9]],
                "votes": [[0, 1], [1, 0]],
                "count": 1,
                "distance": "manhattan",
            },
            [0, 1],
        ),
        ({"kind": "gaussians", "priors": [1], "means": [[1, 1]], "variances": [[1, 1]]}, [-2]),
        (
            {
                "kind": "trees",
                "roots": [0],
                "children": [[1, 2], [1, 1], [2, 2]],
                "feature": [1, 0, 0],
                "threshold": [2, 0, 0],
                "probabilities": [[0.5, 0.5], [1, 0], [0, 1]],
                "depth": 1,
            },
            [0, 1],
        ),
        ({"kind": "members", "members": {"a": {"steps": []}, "b": {"steps": []}}}, [1, 3, 1, 3]),
        ({"kind": "vote", "classes": ["normal", "weak"], "normal_below": 0.4}, [0, 1.001]),
    ],
)
def test_format_1_pipeline_step_computes_expected_output(step, expected):
    assert Pipeline.model_validate({"steps": [step]})(np.array([[1.0, 3.0]]))[0] == pytest.approx(
        expected, abs=1e-4
    )
