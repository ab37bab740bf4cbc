import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from helpers.cli import HEMIFLOW_COMMAND, run_cli
from helpers.files import read_csv_rows, read_manifest
from helpers.media import make_test_pattern, render_winking_face, write_clip


@pytest.mark.parametrize("side", ["left", "right"])
def test_demo_prints_side_comparison_and_output_directory(tmp_path, side):
    result = run_cli("demo", "--headless", "--side", side, "--strength", "0.2", "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    excursions = re.findall(r"([\d.]+) mm +([\d.]+) mm", result.stdout)
    assert [float(left) < float(right) for left, right in excursions] == [side == "left"] * 3
    assert str(tmp_path / "out") in result.stdout
    assert "simulated" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["run", "measure"], "source=VALUE"),
        (["run", "measure", "clip.mp4"], "not NAME=VALUE"),
        (["run", "measure", "sorce=simulated"], 'Did you mean "source"'),
        (["run", "measure", "source=simulated", "duration=soon"], "expected a time"),
        (["run", "measure", "source=simulated", "landmarks=maybe"], "true or false"),
        (["run", "measure", "source=simulated", "out="], "empty"),
        (["run", "nothing.yaml"], "no graph"),
        (["check", "."], "no graph"),
        (["nodes", "roling"], 'Did you mean "rolling"'),
        (["demo", "--strength", "3"], "--strength"),
    ],
)
def test_invalid_arguments_print_error_without_traceback(tmp_path, arguments, expected_message):
    result = run_cli(*arguments, cwd=tmp_path)
    assert result.returncode != 0
    assert expected_message in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_run_exits_with_3_for_truncated_video_and_1_for_invalid_video(tmp_path):
    clip = write_clip(tmp_path / "a.mkv", map(make_test_pattern, range(200)))
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    result = run_cli("run", "measure", f"source={clip}", f"out={tmp_path}/cut")
    assert (result.returncode, read_manifest(tmp_path / "cut")["status"]) == (3, "partial")
    assert len(read_csv_rows(tmp_path / "cut/frames.csv")) > 50
    clip.write_text("hello")
    result = run_cli("run", "measure", f"source={clip}", f"out={tmp_path}/none")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)


@pytest.mark.parametrize(
    ("signal_number", "status"),
    [
        (signal.SIGINT, "stopped"),
        (signal.SIGTERM, "stopped"),
        (signal.SIGHUP, "stopped"),
        (signal.SIGKILL, "partial"),
    ],
)
def test_run_leaves_valid_files_after_signal(tmp_path, signal_number, status):
    arguments = ["run", "measure", "source=simulated:repeat=true", "realtime=true", f"out={tmp_path}"]
    frames_path = tmp_path / "frames.csv"
    with subprocess.Popen(
        [*HEMIFLOW_COMMAND, *arguments], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not (
            frames_path.exists() and frames_path.read_text().count("\n") > 20
        ):
            time.sleep(0.05)
        process.send_signal(signal_number)
        assert process.communicate(timeout=30)[1] == b""
    rows = read_csv_rows(frames_path)
    assert len(rows) >= 20
    assert None not in rows[-1].values()
    assert read_manifest(tmp_path)["status"] == status
    if status == "stopped":
        assert read_manifest(tmp_path)["frames"]["processed"] == len(rows)


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [(["--help"], "numpy"), (["check", "measure", "source=simulated"], "av ai_edge_litert")],
)
def test_help_and_check_do_not_import_heavy_libraries(arguments, forbidden_modules):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *HEMIFLOW_COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0
    assert not {line.split()[-1] for line in result.stderr.splitlines()} & set(forbidden_modules.split())


def test_nodes_and_schema_commands_print_node_reference():
    assert "facial_measures" in run_cli("nodes").stdout
    assert "release_hold" in run_cli("nodes", "threshold").stdout
    assert "nodes" in json.loads(run_cli("schema").stdout)["properties"]


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_run_makes_no_network_call_for_file_source(tmp_path):
    assert run_cli("models", "fetch").returncode == 0
    clip = write_clip(tmp_path / "a.mp4", [render_winking_face()] * 10)
    strace_command = [
        "strace",
        "-f",
        "-qq",
        "-e",
        "trace=%network",
        "-e",
        "signal=none",
        "-o",
        tmp_path / "calls",
    ]
    subprocess.run(
        [
            *strace_command,
            *HEMIFLOW_COMMAND,
            "run",
            "measure",
            f"source={clip}",
            f"out={tmp_path}/out",
            "video=true",
        ],
        check=True,
    )
    assert read_manifest(tmp_path / "out")["frames"]["processed"] == 10
    assert (tmp_path / "calls").read_text() == ""
