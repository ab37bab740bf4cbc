"""Fixtures for the tests of release 0.1.0's documentation. Every input is simulated."""

import csv
import json
import os
import queue
import re
import shlex
import shutil
import signal
import subprocess
import sysconfig
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from ruamel.yaml import YAML

from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject

collect_ignore = ["examples"]

DIRECTORY = Path(__file__).parent
EXECUTABLE = Path(sysconfig.get_path("scripts")) / "hemiflow"
TIMEOUT_S = 180
LANDMARK_COLUMNS = [f"{axis}_{index}" for axis in "xy" for index in range(68)]
# One process and one thread minimize the CPU time. Wide output is not wrapped.
ENVIRONMENT = {"LOKY_MAX_CPU_COUNT": "1", "PYTHONUNBUFFERED": "1", "COLUMNS": "200"}


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def write_video(path, images, frame_rate):
    with av.open(str(path), "w") as container:
        height, width = images[0].shape[:2]
        stream = container.add_stream(
            "mpeg4", rate=frame_rate, width=width, height=height, bit_rate=4_000_000
        )
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


def make_landmark_rows(simulation, frame_rate):
    times = np.arange(0, simulation.duration, 1 / frame_rate)
    return [[time, *simulation.landmarks(time).T.ravel()] for time in times]


@pytest.fixture(scope="session")
def api():
    return YAML(typ="safe").load(DIRECTORY / "api.yaml")


@pytest.fixture(scope="session")
def examples_directory():
    return DIRECTORY / "examples"


@pytest.fixture(scope="session")
def formats_directory():
    return DIRECTORY.parent / "formats"


@pytest.fixture(scope="session")
def get_command(examples_directory):
    """Return a documented command's arguments, without the program. `overrides` set NAME=VALUE arguments."""
    commands = YAML(typ="safe").load(examples_directory / "commands.yaml")

    def get(key, **overrides):
        arguments = shlex.split(commands[key])[1:]
        retained = [argument for argument in arguments if argument.partition("=")[0] not in overrides]
        return retained + [f"{name}={value}" for name, value in overrides.items()]

    return get


@pytest.fixture(scope="session")
def run_cli():
    """Run `hemiflow` to its end, and require `exit_code`."""

    def run(arguments, cwd=None, *, exit_code=0, environment=None):
        result = subprocess.run(
            [EXECUTABLE, *arguments],
            cwd=cwd,
            env=os.environ | ENVIRONMENT | (environment or {}),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
        )
        assert result.returncode == exit_code, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def start_cli():
    """Start `hemiflow`, yield the first link that it prints, and then stop it with SIGINT."""

    @contextmanager
    def start(arguments, cwd, environment=None, *, exit_code=0):
        with subprocess.Popen(
            [EXECUTABLE, *arguments],
            cwd=cwd,
            env=os.environ | ENVIRONMENT | (environment or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            watchdog = threading.Timer(TIMEOUT_S, process.kill)
            watchdog.start()
            try:
                output = ""
                while not (match := re.search(r"http://127\.0\.0\.1:\d+/\S*token=[\w-]+", output)):
                    line = process.stdout.readline()
                    assert line, output
                    output += line
                yield match[0]
            finally:
                process.send_signal(signal.SIGINT)
                output, _ = process.communicate()
                watchdog.cancel()
        assert process.returncode == exit_code, output

    return start


@pytest.fixture(scope="session")
def read_rows():
    def read(path):
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture(scope="session")
def read_json():
    return lambda path: json.loads(path.read_bytes())


@pytest.fixture
def copy_examples(examples_directory, tmp_path, monkeypatch):
    """Copy one page's examples to `tmp_path`, which becomes the working directory."""
    monkeypatch.chdir(tmp_path)
    return lambda page: shutil.copytree(examples_directory / page, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def start_webhook_receiver():
    """Yield a loopback URL and a queue of the JSON bodies that are posted to it."""

    @contextmanager
    def start():
        bodies = queue.Queue()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                bodies.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/hook", bodies
            finally:
                server.shutdown()

    return start


@pytest.fixture(scope="session")
def inputs_directory(tmp_path_factory):
    """Small input files. The subject has 40% strength on the left: rest, brow raise and smile, 3 s each."""
    directory = tmp_path_factory.mktemp("inputs")
    simulation = Simulation(Subject("left", blinking=False), examination(["rest", "brow_raise", "smile"]))
    images = [simulation.frame(index / 3).rgb(640) for index in range(27)]
    write_video(directory / "clip.mp4", images, 3)
    Image.fromarray(images[0]).save(directory / "photo.png")

    rows = make_landmark_rows(simulation, 5)
    write_csv(directory / "landmarks.csv", ["time_s", *LANDMARK_COLUMNS], rows)
    numbers = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 28, 45)
    columns = [f"AU{number:02}_{kind}" for kind in "rc" for number in numbers]
    columns += [f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"] + ["gaze_angle_x", "gaze_angle_y"]
    write_csv(
        directory / "openface.csv",
        ["timestamp", *LANDMARK_COLUMNS, "frame", "success", *columns],
        [[*row, index, 1, *[0] * len(columns)] for index, row in enumerate(rows)],
    )

    units = np.zeros((270, 17))
    units[105:165, 3:5] = -0.32, -0.8  # FAU4 and FAU5: the brows.
    units[195:255, 5:7] = 0.32, 0.8  # FAU6 and FAU7: the mouth corners.
    write_csv(directory / "units.csv", [f"FAU{number}" for number in range(1, 18)], units)

    ratios = np.full(300, 0.3)
    for start in (60, 150, 240):
        ratios[start : start + 7] = 0.25, 0.15, 0.07, 0.05, 0.1, 0.18, 0.25
    write_csv(directory / "ratios.csv", ["ear"], ratios[:, None])

    # A rectangle moves in the left half for 3 s, and then in the right half for 1 s.
    images = np.full((120, 180, 320, 3), 60, np.uint8)
    for index, image in enumerate(images):
        left = index % 10 * 10 + (170 if index >= 90 else 0)
        image[40:140, left : left + 40] = 230
    write_video(directory / "door.mp4", images, 30)

    # `check` requires that the file exists, and does not load it.
    (directory / "face_landmarker.task").touch()
    return directory


@pytest.fixture(scope="session")
def cohort_directory(tmp_path_factory):
    """Landmark tables of three healthy subjects and three with a severe left weakness, and labels.csv."""
    directory = tmp_path_factory.mktemp("cohort")
    steps = examination(["rest", "brow_raise", "eye_closure", "smile", "cheek_puff", "whistle"], step_s=2.0)
    step_rows = [(step.movement, step.start_s, step.end_s) for step in steps]
    write_csv(directory / "steps.csv", ["movement", "start_s", "end_s"], step_rows)
    labels = []
    for seed in range(6):
        strength, label, eye_score = (0.1, "left_severe", 5) if seed % 2 else (1, "normal", 1)
        subject = Subject("left", strength=strength, seed=seed, droop=1, blinking=False)
        rows = make_landmark_rows(Simulation(subject, steps, size=(320, 240)), 6)
        write_csv(directory / f"{seed}.csv", ["time_s", *LANDMARK_COLUMNS], rows)
        labels.append([f"{seed}.csv", label, f"P-{seed}", "steps.csv", eye_score])
    write_csv(directory / "labels.csv", ["path", "label", "subject", "steps", "eye_score"], labels)
    return directory
