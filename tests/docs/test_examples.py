"""Runs the examples of the documentation, extracted from the pages' own text."""

import json
import re
import shlex
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from helpers.cli import HEMIFLOW_COMMAND, run_cli
from helpers.files import parse_float_column, read_csv_rows, read_manifest
from helpers.media import write_clip
from helpers.servers import RtspCamera, ThreadedSession, wait_until

from hemiflow import Client, Graph

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
CLIENT_PAGE = DOCS / "how-to/write-clients.md"
# A code block whose first line is a comment such as "# door.yaml" is a file that other examples may use.
FILE_HEADER = re.compile(r"# (\w+\.(?:py|yaml))\n")


def read_code_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


EXAMPLE_FILES = {
    header[1]: block
    for page in PAGES
    for block in read_code_blocks(page, "(?:python|yaml)")
    if (header := FILE_HEADER.match(block))
}
GRAPH_FILES = [
    name for name, text in EXAMPLE_FILES.items() if name.endswith(".yaml") and "in: input" not in text
]
PYTHON_EXAMPLES = [
    pytest.param(block, id=f"{page.stem}-{index}")
    for page in PAGES
    if page != CLIENT_PAGE
    for index, block in enumerate(read_code_blocks(page, "python"))
]


@pytest.fixture
def examples_directory(tmp_path):
    for name, text in EXAMPLE_FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def motion_clip(tmp_path):
    """A clip with 3 s of motion outside the tutorial's region, followed by 1 s inside it."""
    images = np.full((120, 180, 320, 3), 60, np.uint8)
    for index, image in enumerate(images):
        left = index % 10 * 10 + (170 if index >= 90 else 0)
        image[40:140, left : left + 40] = 230
    return write_clip(tmp_path / "motion.mp4", images, options={"g": "5"})


@pytest.fixture
def webhook_server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("code", PYTHON_EXAMPLES)
def test_python_example_runs(examples_directory, code):
    subprocess.run([sys.executable, "-c", code], cwd=examples_directory, check=True, timeout=120)


def test_client_example_prints_subscribed_channels(tmp_path):
    [code] = read_code_blocks(CLIENT_PAGE, "python")
    params = {"source": "simulated:repeat=true", "realtime": True, "out": tmp_path}
    with ThreadedSession(Graph.load("monitor"), **params) as session:
        command = [sys.executable, "-u", "-c", code, session.wait_for_link()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
            first_line = client.stdout.readline()
            client.kill()
    assert "eye_gap_left_mm" in first_line


@pytest.mark.parametrize("name", GRAPH_FILES)
def test_graph_example_passes_check(examples_directory, name):
    result = run_cli("check", name, cwd=examples_directory)
    assert result.returncode == 0, result.stderr


def test_protocol_example_passes_check(tmp_path):
    [protocol] = read_code_blocks(DOCS / "how-to/examination.md", "yaml")
    (tmp_path / "protocol.yaml").write_text(protocol)
    assert Graph.load("assess").check(source="browser", protocol=tmp_path / "protocol.yaml")


def test_examination_tutorial_reports_recovery_of_simulated_subject(tmp_path):
    blocks = read_code_blocks(DOCS / "tutorials/first-examination.md", "sh")
    [commands] = [block for block in blocks if "hemiflow report" in block]
    for command in commands.splitlines():
        result = run_cli(*shlex.split(command)[1:], cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    visits = read_csv_rows(tmp_path / "results/recovery/recovery.csv")
    assert [visit["category"] for visit in visits] == ["left_moderate", "left_mild"]


def test_door_graph_alerts_only_on_motion_in_region(examples_directory, motion_clip, webhook_server):
    params = [f"source={motion_clip}", "out=out", f"webhook={webhook_server.url}"]
    result = run_cli("run", "door.yaml", *params, cwd=examples_directory)
    assert result.returncode == 0, result.stderr
    motion = parse_float_column(read_csv_rows(examples_directory / "out/motion.csv"), "motion")
    assert motion[1:90].max() == 0 < motion[90:].min()
    [alert] = read_csv_rows(examples_directory / "out/alerts.csv")
    assert 3 < float(alert["start_s"]) < 3.5
    assert [post["end"] is None for post in webhook_server.posts] == [True, False]


def test_door_graph_alerts_on_rtsp_camera(examples_directory, motion_clip, webhook_server, find_program):
    with RtspCamera(find_program("mediamtx"), examples_directory, motion_clip) as camera:
        params = [f"source={camera.url}", "out=out", f"webhook={webhook_server.url}"]
        command = [*HEMIFLOW_COMMAND, "run", "door.yaml", *params]
        with subprocess.Popen(command, cwd=examples_directory, stdout=subprocess.PIPE, text=True) as run:
            try:
                link = next(match[0] for line in run.stdout if (match := re.search(r"http\S+", line)))
                with Client(link) as client:
                    stream_names = {stream["name"] for stream in client.hello["streams"]}
                wait_until(lambda: webhook_server.posts)
            finally:
                run.send_signal(signal.SIGINT)
                run.communicate(timeout=30)
    assert {"door", "average", "alert"} <= stream_names
    assert webhook_server.posts[0]["details"]["message"] == "Something is moving at the door."
    assert run.returncode == 0
    assert read_manifest(examples_directory / "out")["status"] == "stopped"
    assert read_csv_rows(examples_directory / "out/alerts.csv")


def test_nodes_command_lists_settings_of_motion_node(examples_directory):
    assert "pixel_threshold" in run_cli("nodes", "motion:Motion", cwd=examples_directory).stdout


def test_check_command_lists_channels_of_door_graph(examples_directory):
    result = run_cli("check", "door.yaml", "source=simulated", "--channels", cwd=examples_directory)
    assert "motion_mean" in result.stdout


def test_unit_test_of_motion_node_passes(examples_directory):
    code = "import test_motion; test_motion.test_motion_ignores_pixels_outside_region()"
    subprocess.run([sys.executable, "-c", code], cwd=examples_directory, check=True)


def test_eye_gaps_graph_writes_function_and_class_outputs(examples_directory):
    params = ["source=simulated", "duration=200ms", "out=out"]
    result = run_cli("run", "eye_gaps.yaml", *params, cwd=examples_directory)
    assert result.returncode == 0, result.stderr
    last_row = read_csv_rows(examples_directory / "out/eye_gaps.csv")[-1]
    assert 40 < float(last_row["left_fraction"]) < 60
    assert float(last_row["eye_gap_left_mm"]) > 0


def test_taps_graph_prints_each_tap(examples_directory):
    result = run_cli("run", "taps.yaml", "--quiet", cwd=examples_directory)
    assert result.stdout.splitlines() == ["tap 1 at 0.35 s", "tap 2 at 1.35 s", "tap 3 at 2.35 s"]
