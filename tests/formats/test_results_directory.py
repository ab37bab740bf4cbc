"""results-1 still opens, and `assess` still writes each of its files, keys and columns."""

import csv
import json
import shutil
import subprocess
import sysconfig
import zlib
from pathlib import Path

import msgpack
import pytest

from hemiflow import Graph

DIRECTORY = Path(__file__).parent
SAMPLE = DIRECTORY / "results-1"
CSV_NAMES = sorted(path.name for path in SAMPLE.glob("*.csv"))


def read_json(path):
    return json.loads(path.read_bytes())


def read_table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def read_columns(path):
    header, *rows = read_table(path)
    return {name: [row[index] for row in rows] for index, name in enumerate(header)}


def to_numbers(cells):
    return [float(cell or "nan") for cell in cells]


def read_records(path):
    with path.open("rb") as file:
        assert file.readline() == b"hemiflow recording\n"
        pairs = list(msgpack.Unpacker(file))
    assert all(checksum == zlib.crc32(record) for checksum, record in pairs)
    return [msgpack.unpackb(record, strict_map_key=False) for _, record in pairs]


def run_sample_graph(output_directory, **overrides):
    """Run `assess` with the parameters that the sample's run.json stores."""
    stored = read_json(SAMPLE / "run.json")["graph"]["params"]
    parameters = {name: value for name, value in stored.items() if value is not None}
    parameters |= {
        "steps": DIRECTORY / "inputs-1/steps.csv",
        "classifier": DIRECTORY / "models-1/fau-ensemble",
        "out": output_directory,
    }
    Graph.load("assess").run(**parameters | overrides)
    return output_directory


@pytest.fixture(scope="module")
def rewritten_directory(tmp_path_factory):
    return run_sample_graph(tmp_path_factory.mktemp("rewritten"))


@pytest.fixture(scope="module")
def replayed_directory(tmp_path_factory):
    return run_sample_graph(tmp_path_factory.mktemp("replayed"), source=SAMPLE / "recording.hemiflow")


def test_report_command_reads_stored_visit(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "visit")
    executable = Path(sysconfig.get_path("scripts")) / "hemiflow"
    subprocess.run(
        [executable, "report", "visit", "--out", "recovery"], cwd=tmp_path, check=True, timeout=120
    )
    columns = read_columns(tmp_path / "recovery/recovery.csv")
    smile = read_json(SAMPLE / "report.json")["movements"]["smile"]
    assert columns["date"] == ["2027-01-31"]
    assert columns["category"] == ["right_moderate"]
    assert to_numbers(columns["smile_right_mm"]) == pytest.approx([smile["right_mm"]], abs=0.01)
    assert "simulated-1" in (tmp_path / "recovery/recovery.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["frames.csv", "landmarks.csv", "units.csv", "symmetry.csv", "classes.csv"])
def test_replay_reproduces_stored_table(name, replayed_directory):
    actual = read_columns(replayed_directory / name)
    for column, cells in read_columns(SAMPLE / name).items():
        assert to_numbers(actual[column]) == pytest.approx(to_numbers(cells), abs=0.011, nan_ok=True), column


def test_replay_reproduces_stored_alerts(replayed_directory):
    actual, expected = (read_columns(path / "alerts.csv") for path in (replayed_directory, SAMPLE))
    for column in ("event", "start_s", "end_s", "side", "outcome"):
        assert actual[column] == expected[column]


def test_replay_reproduces_stored_finding(replayed_directory):
    actual, expected = (read_json(path / "report.json") for path in (replayed_directory, SAMPLE))
    assert actual["simulated"] is True
    assert actual["category"] == expected["category"]
    assert actual["share_percent"] == pytest.approx(expected["share_percent"], abs=0.01)
    assert actual["scales"]["fngs2"]["value"] == expected["scales"]["fngs2"]["value"]


def test_recording_produces_stored_measures_as_named_output():
    rows = Graph().add("replay", "replay", path=SAMPLE / "recording.hemiflow").stream("replay.measures")
    expected = to_numbers(read_columns(SAMPLE / "frames.csv")["eye_gap_left_mm"])
    assert [row["eye_gap_left_mm"] for row in rows] == pytest.approx(expected, abs=1e-5)


def test_stored_landmarks_open_as_faces():
    faces = list(Graph().add("table", "video", uri=SAMPLE / "landmarks.csv").stream("table"))
    expected = to_numbers(read_columns(SAMPLE / "landmarks.csv")["y_48"])
    assert [face.landmarks68()[48, 1] for face in faces] == pytest.approx(expected, abs=1e-3)


def test_assess_writes_every_stored_file(rewritten_directory):
    assert {path.name for path in SAMPLE.iterdir()} <= {path.name for path in rewritten_directory.iterdir()}


@pytest.mark.parametrize("name", CSV_NAMES)
def test_assess_writes_every_stored_column_in_order(name, rewritten_directory):
    expected = read_table(SAMPLE / name)[0]
    assert [column for column in read_table(rewritten_directory / name)[0] if column in expected] == expected


@pytest.mark.parametrize("name", ["run.json", "report.json"])
def test_assess_writes_every_stored_key(name, rewritten_directory, collect_key_paths):
    actual, expected = (collect_key_paths(read_json(path / name)) for path in (rewritten_directory, SAMPLE))
    assert expected - actual == set()


def test_assess_writes_stored_node_types_and_connections(rewritten_directory):
    actual = read_json(rewritten_directory / "run.json")["graph"]["nodes"]
    for name, node in read_json(SAMPLE / "run.json")["graph"]["nodes"].items():
        assert actual[name]["type"] == node["type"]
        for key in ("in", "takes", "gives", "writes"):
            assert set(node[key]) <= set(actual[name][key]), (name, key)


def test_assess_writes_every_stored_recording_key(rewritten_directory, collect_key_paths):
    actual, expected = (
        collect_key_paths(read_records(path / "recording.hemiflow")) for path in (rewritten_directory, SAMPLE)
    )
    assert expected - actual == set()
