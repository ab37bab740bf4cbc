"""Runs the commands of release 0.1.0. A simulated source replaces each camera, and shortens each long run."""

import re
import shutil
from pathlib import Path

import pytest
import trustme
from ruamel.yaml import YAML

import hemiflow

API = YAML(typ="safe").load(Path(__file__).with_name("api.yaml"))
HARDWARE_COMMANDS = [
    "readme/monitor",
    "readme/assess",
    "examination/live",
    "examination/kinect",
    "kinect/assess",
    "kinect/check",
    "kinect/swap",
    "live/monitor",
    "live/webcam_index",
    "live/webcam_name",
    "live/record",
    "remote/browser",
    "remote/proxy",
    "remote/certificate",
    "teaching/teach",
]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", API["commands"])
def test_command_help_lists_documented_options(command, run_cli):
    output = run_cli([*command.split(), "--help"]).stdout
    assert {"--help", *API["commands"][command]} <= set(re.findall(r"-[\w-]+", output))


@pytest.mark.parametrize("key", HARDWARE_COMMANDS)
def test_hardware_command_parameters_pass_check(key, get_command):
    certificate = trustme.CA().issue_cert("clinic.example")
    certificate.cert_chain_pems[0].write_to_path("fullchain.pem")
    certificate.private_key_pem.write_to_path("key.pem")
    _, graph_name, *assignments = get_command(key)
    parameters = dict(assignment.split("=", 1) for assignment in assignments)
    assert "measures" in hemiflow.Graph.load(graph_name).check(**parameters)


def test_check_lists_parameters_of_monitor(run_cli, get_command):
    arguments = set(run_cli(get_command("live/check")).stdout.split())
    assert set(API["graphs"]["monitor"]["parameters"]) <= arguments


def test_nodes_markdown_names_every_node_type(run_cli, get_command):
    assert set(API["node_types"]) <= set(re.findall(r"\w+", run_cli(get_command("nodes/markdown")).stdout))


def test_cameras_prints_a_result(run_cli, get_command):
    assert run_cli(get_command("live/cameras")).stdout.strip()


def test_demo_reports_moderate_left_weakness(run_cli, get_command, read_json, tmp_path):
    run_cli([*get_command("readme/demo"), "--headless"])
    [path] = tmp_path.glob("results/*/report.json")
    assert read_json(path)["category"] == "left_moderate"


def test_measure_writes_a_row_for_each_frame(run_cli, get_command, read_rows, inputs_directory, tmp_path):
    shutil.copy(inputs_directory / "clip.mp4", tmp_path)
    run_cli(get_command("readme/measure"))
    rows = read_rows(tmp_path / "results/first/frames.csv")
    assert [row["valid"] for row in rows] == ["1"] * 27
    assert float(rows[22]["asymmetry_mouth_corner_y_mm"]) < -3  # The smile, at 7.3 s.


def test_watch_raises_alerts_for_weak_side(run_cli, get_command, read_rows, tmp_path):
    run_cli(get_command("alerts/watch", source="simulated:side=right,rate=5", duration="9s"))
    alerts = {(row["event"], row["side"]) for row in read_rows(tmp_path / "results/watch/alerts.csv")}
    assert alerts == {("incomplete_eye_closure", "right"), ("sustained_asymmetry", "right")}


def test_assess_grades_video_with_steps(
    run_cli, get_command, copy_examples, read_json, inputs_directory, tmp_path
):
    copy_examples("examination")
    shutil.copy(inputs_directory / "clip.mp4", "visit.mp4")
    run_cli(get_command("examination/video"))
    [path] = tmp_path.glob("results/*/report.json")
    report = read_json(path)
    assert report["subject"] == "P-017"
    assert report["date"] == "2027-01-31"
    assert report["category"] == "left_moderate"


@pytest.mark.parametrize(("key", "steps_from"), [("examination/units", "given"), ("files/units", "found")])
def test_assess_grades_table_of_units(
    key, steps_from, run_cli, get_command, copy_examples, read_json, inputs_directory, tmp_path
):
    copy_examples("examination")
    shutil.copy(inputs_directory / "units.csv", tmp_path)
    run_cli(get_command(key))
    [path] = tmp_path.glob("results/*/report.json")
    report = read_json(path)
    assert report["category"] == "left_moderate"
    assert report["steps_from"] == steps_from
    assert report["gaber"]["units_from"] == "table"


def test_assess_grades_recording(run_cli, get_command, read_json, formats_directory, tmp_path):
    shutil.copy(formats_directory / "results-1/recording.hemiflow", tmp_path)
    run_cli(get_command("kinect/replay"))
    [path] = tmp_path.glob("results/*/report.json")
    assert read_json(path)["category"] == "right_moderate"


def test_report_orders_three_visits_by_date(run_cli, get_command, read_rows, inputs_directory, tmp_path):
    dates = {"january": "2027-01-31", "march": "2027-03-31", "june": "2027-06-30"}
    graph = hemiflow.Graph.load("assess", source=inputs_directory / "landmarks.csv", subject="P-017")
    for month, date in dates.items():
        graph.run(date=date, out=f"results/{month}")
    run_cli(get_command("examination/recovery"))
    rows = read_rows(tmp_path / "results/recovery/recovery.csv")
    assert [row["date"] for row in rows] == list(dates.values())
    assert "P-017" in (tmp_path / "results/recovery/recovery.html").read_text(encoding="utf-8")


def test_replay_writes_same_measures_as_recorded_run(run_cli, get_command, tmp_path):
    run_cli(get_command("live/record", source="simulated:rate=5", duration="1s"))
    run_cli(get_command("live/replay"))
    recorded = (tmp_path / "results/visit/frames.csv").read_text().splitlines()
    assert len(recorded) == 6
    assert (tmp_path / "results/again/frames.csv").read_text().splitlines() == recorded


def test_teach_writes_a_probability_column_for_each_label(
    run_cli, get_command, read_rows, inputs_directory, tmp_path
):
    run_cli(get_command("teaching/teach", source=inputs_directory / "landmarks.csv", out="out"))
    columns = set(read_rows(tmp_path / "out/probabilities.csv")[0])
    assert {"p_rest", "p_smile", "p_smile with synkinesis"} <= columns
    assert {"taught.sqlite", "baseline.sqlite"} <= {path.name for path in tmp_path.glob("people/P-17/*")}


def test_run_writes_nothing_with_unknown_parameter(run_cli, tmp_path):
    run_cli(["run", "measure", "source=simulated", "unknown=1"], exit_code=API["exit_codes"]["invalid_graph"])
    assert list(tmp_path.iterdir()) == []


def test_run_is_partial_with_truncated_recording(run_cli, read_json, formats_directory, tmp_path):
    recording = (formats_directory / "results-1/recording.hemiflow").read_bytes()
    (tmp_path / "cut.hemiflow").write_bytes(recording[:50_000])
    run_cli(["run", "measure", "source=cut.hemiflow", "out=out"], exit_code=API["exit_codes"]["partial"])
    assert read_json(tmp_path / "out/run.json")["status"] == "partial"
