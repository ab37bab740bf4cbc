"""The version-1 graph, protocol and fleet files in inputs-1, and fleet-1.json, keep their meaning."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import threading
from pathlib import Path
from time import time
from types import SimpleNamespace

import pytest
from websockets.sync.client import connect

from hemiflow import Graph

DIRECTORY = Path(__file__).parent
INPUTS = DIRECTORY / "inputs-1"
TIMEOUT_S = 120


def test_stored_graph_computes_stored_asymmetry(tmp_path):
    graph = Graph.load(INPUTS / "graph.yaml", source=DIRECTORY / "results-1/recording.hemiflow")
    differences = [row["difference"] for row in graph.stream("derived", out=tmp_path / "derived")]
    expected = [row["asymmetry_mouth_corner_y_mm"] for row in graph.stream("measures", out=tmp_path / "all")]
    assert len(differences) == 48
    assert differences == pytest.approx(expected)


def test_stored_protocol_prompts_its_steps(tmp_path):
    graph = Graph.load("assess", protocol=INPUTS / "protocol.yaml", autostart=True, out=tmp_path)
    source = "simulated:rate=2,movements=turn_left,rest,brow_raise,smile,smile,rest"
    prompts = [event.details for event in graph.stream("protocol.prompts", source=source)]
    texts = {value for details in prompts for value in details.values() if isinstance(value, str)}
    assert {"de", "Breit lächeln", "Das war alles."} <= texts
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert report["movements"]["smile"]["steps"] == [[9, 12], [12, 15]]
    assert report["category"] == "left_moderate"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """The stored state, the wall's first message, and the state that `serve` leaves."""
    directory = tmp_path_factory.mktemp("fleet")
    shutil.copytree(INPUTS, directory, dirs_exist_ok=True)
    stored = json.loads((DIRECTORY / "fleet-1.json").read_bytes())
    for entry in stored["sessions"].values():
        if entry["invitation"]:
            entry["invitation"]["expires"] = time() + 3600  # An expired invitation would be removed.
    state_path = directory / "fleet-output/fleet.json"
    state_path.parent.mkdir()
    state_path.write_text(json.dumps(stored))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen(
        [Path(sysconfig.get_path("scripts")) / "hemiflow", "serve", "fleet.yaml"],
        cwd=directory,
        env=os.environ | {"FLEET_PORT": str(port), "ROOM_1": "example", "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        watchdog = threading.Timer(TIMEOUT_S, process.kill)
        watchdog.start()
        try:
            output = ""
            while "token=" not in output:
                line = process.stdout.readline()
                assert line, output
                output += line
            with connect(f"ws://127.0.0.1:{port}/ws?token={stored['wall_token']}") as wall:
                message = json.loads(wall.recv(TIMEOUT_S))
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
            watchdog.cancel()
    return SimpleNamespace(stored=stored, message=message, rewritten=json.loads(state_path.read_bytes()))


def test_serve_restores_stopped_and_invited_sessions(fleet):
    states = {session["name"]: session["state"] for session in fleet.message["sessions"]}
    assert states == {"Room 1": "stopped", "invited-63111cae3b73": "invited"}


def test_serve_keeps_stored_links(fleet):
    for session in fleet.message["sessions"]:
        assert session["link"].startswith("https://clinic.example/s/")
        assert session["link"].endswith(fleet.stored["sessions"][session["name"]]["tokens"]["viewer"])


def test_serve_offers_invitations_of_stored_fleet_file(fleet):
    assert fleet.message["invitations"] == ["short examination"]


def test_serve_writes_every_stored_key(fleet, collect_key_paths):
    assert collect_key_paths(fleet.stored) - collect_key_paths(fleet.rewritten) == set()


def test_serve_keeps_stored_metrics_token(fleet):
    assert fleet.rewritten["metrics_token"] == fleet.stored["metrics_token"]
