"""Tests of the `teach` node and graph."""

import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from helpers.files import parse_float_column, read_csv_rows
from helpers.servers import ThreadedSession, wait_until

from hemiflow import Graph
from hemiflow.engine.config.diagnostics import GraphError
from hemiflow.engine.errors import HemiflowError
from hemiflow.engine.items import Event, Gap
from hemiflow.testing import make_list_source, run_node

POSES = {"rest": (0, 0), "smile": (5, 0), "brow": (0, 5)}
POSE_SEQUENCE = ["rest", "smile", "brow"] * 4


def make_pose_rows(poses, seed=0, names=("a_mm", "b_mm")):
    """Return noisy rows of the channels `names`, with 6 s at 10 Hz for each of `poses`."""
    rng = np.random.default_rng(seed)
    values = [rng.normal(POSES[pose], 0.3) for pose in poses for _ in range(60)]
    return [{"time_s": index / 10, **dict(zip(names, row, strict=True))} for index, row in enumerate(values)]


def make_command(time, name, text=""):
    return Event(time, name, time, time, {"text": text})


def make_label_commands(labels):
    return [make_command(6 * index + 3.05, "label", label) for index, label in enumerate(labels)]


def run_teach_node(rows, commands=(), **settings):
    commands = commands or [make_command(0.05, "note")]
    return run_node("teach", rows, commands, **{"labels": list(POSES)} | settings)


def test_teach_abstains_until_two_labels_are_learned_then_predicts_pose():
    output_rows = run_teach_node(make_pose_rows(POSE_SEQUENCE), make_label_commands(POSE_SEQUENCE))
    assert all(np.isnan(row["p_rest"]) == (row["time_s"] < 9.05) for row in output_rows)
    assert all(
        output_rows[60 * index + 10][f"p_{label}"] > 0.9
        for index, label in enumerate(POSE_SEQUENCE)
        if index > 2
    )
    # The first two labels precede any model, and the first "brow" is an unknown class, so it is mispredicted.
    score_names = ("accuracy", "commonest_accuracy", "labels_tested", "labels_given", "given_smile")
    assert [output_rows[-1][name] for name in score_names] == [0.9, 0.4, 10, 12, 4]


def test_verdicts_report_label_changes_and_missing_input():
    rows = make_pose_rows(["rest", "smile", "rest"])
    rows[130] |= {"a_mm": np.nan, "b_mm": np.nan}
    rows[140] |= {"b_mm": np.inf}
    verdicts = run_teach_node(rows, make_label_commands(["rest", "smile"]), port="verdicts")
    assert [(verdict.time, verdict.details["label"] or verdict.details["reason"]) for verdict in verdicts][
        1:
    ] == [
        (3.1, "It has not been taught two different labels yet."),
        (9.1, "smile"),
        (12.0, "rest"),
        (13.0, "The input is missing."),
        (13.1, "rest"),
        (14.0, '"b_mm" is missing.'),
        (14.1, "rest"),
    ]
    assert (verdicts[0].name, verdicts[0].start, verdicts[0].end) == ("classified", 0, 0)
    assert np.isnan(verdicts[4].details["p_rest"])


def test_random_labels_score_at_chance_despite_duplicate_adjacent_frames():
    """Each label is sent three times per pose, so leakage from adjacent frames would score over 80%."""
    rng = np.random.default_rng(0)
    names = [f"x{number}" for number in range(12)]
    rows, commands = [], []
    for step in range(40):
        pose, label = dict(zip(names, rng.normal(size=12), strict=True)), str(rng.choice(["a", "b"]))
        rows += [{"time_s": 4 * step + index, **pose} for index in range(4)]
        commands += [make_command(4 * step + index + 0.1, "label", label) for index in range(3)]
    last_row = run_teach_node(rows, commands, labels="a, b")[-1]
    assert last_row["labels_tested"] > 100
    assert 0.3 < last_row["accuracy"] < 0.68
    assert last_row["commonest_accuracy"] >= 0.5


def test_segment_counts_as_one_label_and_undo_removes_last_label():
    rows = make_pose_rows(POSE_SEQUENCE[:4])
    correct_commands = [
        make_command(1.05, "label_start", "rest"),
        make_command(5.05, "label_end"),
        make_command(9.05, "label", "smile"),
    ]
    undone_commands = [
        *correct_commands,
        make_command(15.05, "label", "rest"),
        make_command(16.05, "label_undo"),
    ]
    assert run_teach_node(rows, undone_commands)[-1] == pytest.approx(
        run_teach_node(rows, correct_commands)[-1], nan_ok=True
    )
    events = run_teach_node(rows, undone_commands, port="labels")
    assert (events[0].start, events[0].end) == (1.1, 5.05)
    assert [event.name for event in events] == ["labelled"] * 3 + ["label_undone"]


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ([make_command(1.05, "label", "smlie")], 'Did you mean "smile"?'),
        ([make_command(1.05, "label_undo")], "no label to take back"),
        ([make_command(3.95, "label", "rest")], "the input was missing"),
        ([make_command(8.05, "label", "rest")], "the input was missing"),
        ([make_command(0.05, "label_start", "rest")], "held for over 4 s"),
        ([make_command(0.05, "label_start", "rest"), make_command(1.05, "label_undo")], "taken back"),
    ],
)
def test_invalid_label_command_is_rejected_with_reason(commands, message):
    rows = [row | {"a_mm": np.nan} if 3 < row["time_s"] < 4 else row for row in make_pose_rows(["rest"])]
    (event,) = run_teach_node(rows, commands, port="labels", longest=4)
    assert event.name == "label_refused"
    assert message in event.details["message"]


def test_gap_ends_open_segment():
    rows = make_pose_rows(["rest", "smile"])
    (event,) = run_teach_node(
        [*rows[:60], Gap(5.95, "cut"), *rows[60:]], [make_command(4.05, "label_start", "rest")], port="labels"
    )
    assert (event.name, event.end) == ("labelled", 5.95)


def test_node_prefix_routes_label_to_one_of_two_nodes():
    graph = Graph().add("rows", make_list_source(make_pose_rows(["rest"])))
    graph.add(
        "commands",
        make_list_source([make_command(1.05, "label", "two:rest"), make_command(2.05, "label", "rest")]),
    )
    for name in ("one", "two"):
        graph.add(name, "teach", ["rows", "commands"], labels=list(POSES))
    assert [list(graph.stream(name))[-1]["labels_given"] for name in ("one", "two")] == [1, 2]


@pytest.mark.parametrize("labels", ["one", "a,A", "a,,b", ["a", "b" * 61], list("abcdefghijklm")])
def test_check_rejects_invalid_labels(labels):
    with pytest.raises(GraphError, match="label"):
        Graph.load("teach").check(source="simulated", labels=labels)


def test_check_rejects_empty_person_directory():
    with pytest.raises(GraphError, match="per-subject directory"):
        Graph.load("teach").check(source="simulated", person="")


def test_check_does_not_import_river():
    code = "import sys, hemiflow; hemiflow.Graph.load('teach').check(source='simulated')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'river' not in sys.modules"], check=True)


@pytest.fixture
def memory_path(tmp_path):
    path = tmp_path / "person" / "taught.sqlite"
    run_teach_node(make_pose_rows(POSE_SEQUENCE[:3]), make_label_commands(POSE_SEQUENCE[:3]), memory=path)
    return path


def test_stored_labels_load_regardless_of_channel_and_label_order(memory_path):
    settings = {"memory": memory_path, "channels": "b_mm, a_mm", "labels": "new, brow, smile, rest"}
    first_row = run_teach_node(make_pose_rows(["smile"], seed=1), **settings)[0]
    assert first_row["p_smile"] > 0.9
    assert first_row["p_new"] == 0
    assert first_row["labels_given"] == 3
    assert memory_path.stat().st_mode & 0o777 == 0o600
    assert memory_path.parent.stat().st_mode & 0o777 == 0o700


def test_duplicate_segments_are_not_learned_again(memory_path):
    assert (
        run_teach_node(
            make_pose_rows(POSE_SEQUENCE[:3]), make_label_commands(POSE_SEQUENCE[:3]), memory=memory_path
        )[-1]["labels_given"]
        == 3
    )


def test_labels_persist_after_abrupt_process_exit(tmp_path):
    code = """
import os, sys
from hemiflow import Graph
from hemiflow.engine.items import Event
from hemiflow.testing import make_list_source
graph = Graph().add("rows", make_list_source([{"a_mm": 0, "b_mm": 0}] * 90))
graph.add("commands", make_list_source([Event(1, "label", 1, 1, {"text": "rest"})]))
graph.add("teach", "teach", ["rows", "commands"], labels="rest,smile", memory=sys.argv[1])
for _ in graph.stream("teach.labels"):
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "taught.sqlite"]).returncode == 9
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert run_teach_node(make_pose_rows(["rest"]), memory=tmp_path / "taught.sqlite")[0]["given_rest"] == 1


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("corrupt_file", "settings", "message"),
    [
        (None, {"channels": "a_mm"}, 'other channels: it has "b_mm"'),
        (None, {"labels": "rest, frown"}, "missing from `labels`: brow, smile"),
        (lambda path: path.write_bytes(pickle.dumps({"rest": 1})), {}, "not a hemiflow file"),
        (lambda path: path.write_bytes(b"\n"), {}, "not a hemiflow file"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), {}, "corrupt"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b'l": "brow', b'l": "rest')), {}, "corrupt"),
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), {}, "newer hemiflow"),
        (lambda path: run_sql(path, "PRAGMA application_id = 0"), {}, "not a hemiflow file"),
    ],
)
def test_incompatible_memory_file_is_rejected_and_unmodified(memory_path, corrupt_file, settings, message):
    if corrupt_file:
        corrupt_file(memory_path)
    original_bytes = memory_path.read_bytes()
    with pytest.raises(HemiflowError, match=message):
        run_teach_node(make_pose_rows(["rest"]), memory=memory_path, **settings)
    assert memory_path.read_bytes() == original_bytes


def test_concurrent_session_on_memory_file_is_rejected(memory_path):
    graph = (
        Graph()
        .add("rows", make_list_source(make_pose_rows(["rest"])))
        .add("commands", "commands", names="label")
    )
    with closing(
        graph.add("teach", "teach", ["rows", "commands"], labels=list(POSES), memory=memory_path).stream(
            "teach"
        )
    ) as first_session:
        next(first_session)
        with pytest.raises(HemiflowError, match="in use by another session"):
            run_teach_node(make_pose_rows(["rest"]), memory=memory_path)
    assert run_teach_node(make_pose_rows(["rest"]), memory=memory_path)[0]["labels_given"] == 3


def test_commands_node_without_label_commands_is_rejected():
    graph = Graph().add("rows", make_list_source(make_pose_rows(["rest"]))).add("commands", "commands")
    with pytest.raises(HemiflowError, match="needs names"):
        graph.add("teach", "teach", ["rows", "commands"], labels=list(POSES)).run()


def test_replay_reproduces_results_without_modifying_memory_file(tmp_path):
    graph = Graph.load("teach", person=tmp_path / "person", serve=False)
    with ThreadedSession(
        graph, source="simulated:repeat=true", out=tmp_path / "live", record=True
    ) as session:
        for name, text in [
            ("label", "rest"),
            ("label", "smile"),
            ("label_undo", ""),
            ("label", "brow raise"),
        ]:
            session.wait_for_frames(10)
            session.run.context.commands.put(name, text)
            wait_until(lambda: not session.run.context.commands)
        session.wait_for_frames(10)
    recording = tmp_path / "live/recording.hemiflow"
    original_bytes = (tmp_path / "person/taught.sqlite").read_bytes()
    graph.run(source=recording, out=tmp_path / "replay")
    for name in ("probabilities.csv", "labels.csv"):
        assert (tmp_path / "replay" / name).read_text() == (tmp_path / "live" / name).read_text()
    labels = read_csv_rows(tmp_path / "live/labels.csv")
    graph.run(source=recording, out=tmp_path / "partial", duration=float(labels[1]["end_s"]) + 0.1)
    assert (tmp_path / "person/taught.sqlite").read_bytes() == original_bytes

    verdict = next(graph.stream("teach.verdicts", source="simulated", out=tmp_path / "next"))
    assert verdict.details["about"] == "Labels taught: 0 in this session and 2 in earlier ones."
    assert verdict.details["simulated"] == 1
    Graph.load("teach").run(source="simulated", duration="0.1s", serve=False, out=tmp_path / "another person")
    assert (
        parse_float_column(read_csv_rows(tmp_path / "another person/probabilities.csv"), "labels_given")[-1]
        == 0
    )
