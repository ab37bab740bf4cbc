"""A fleet on Ray. The test runs this file as a script, in namespaces whose only interface is loopback."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.cli import run_cli
from helpers.files import read_manifest
from helpers.fleet_graph import assert_outputs_parse, is_running, write_counter_graph
from helpers.media import render_winking_face, write_clip
from helpers.ray_cluster import (
    HEAD_NODE_ADDRESS,
    ISOLATION_COMMAND_PREFIX,
    is_isolation_available,
    open_cluster,
)
from helpers.servers import FleetProcess, fetch_url, wait_until

from hemiflow import Client


@pytest.mark.real_time
def test_fleet_schedules_and_recovers_sessions_on_two_ray_nodes(tmp_path):
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs the extra `ray`")
    if not is_isolation_available():
        pytest.skip("needs unshare, ip and permission to create namespaces, to keep Ray off the network")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [*ISOLATION_COMMAND_PREFIX, sys.executable, __file__, tmp_path]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr + (tmp_path / "fleet.log").read_text()


def run_cluster_scenario(directory):
    counter_session = write_counter_graph(directory) | {"source": "simulated"}
    write_clip(directory / "clip.mp4", [render_winking_face()] * 10)
    (directory / "out").mkdir()
    with open_cluster() as cluster:
        cluster.start_node("head")
        worker_node = cluster.start_node("worker", "127.0.0.2", private_directory=directory / "out")

        fleet = FleetProcess(
            directory,
            {"remote": counter_session | {"machine": "worker"}},
            ray=HEAD_NODE_ADDRESS,
            environment=cluster.environment,
        )
        (directory / "invalid_token").write_text("0" * 64)
        unauthorized_environment = (
            os.environ | cluster.environment | {"RAY_AUTH_TOKEN_PATH": str(directory / "invalid_token")}
        )
        result = run_cli("serve", fleet.config_path, env=unauthorized_environment)
        assert result.returncode == 1, result.stderr
        assert "token" in result.stderr, result.stderr
        with fleet:
            wait_until(lambda: "unencrypted" in fleet.log_text)

        sessions = {
            "local": counter_session | {"machine": "head"},
            "unpinned": counter_session,
            "remote": {"source": "simulated:repeat=true", "realtime": True, "machine": "worker"},
            "visit": {"graph": "assess", "source": "clip.mp4", "subject": "P-1", "machine": "worker"},
        }
        settings = {
            "ray": {"address": HEAD_NODE_ADDRESS, "private_network": True},
            "environment": cluster.environment,
        }
        with FleetProcess(
            directory, {name: sessions[name] for name in ("local", "unpinned")}, **settings
        ) as fleet:
            fleet.wait_for_frames("unpinned")
            fleet.write_config(sessions)
            fleet.wait_for_frames("remote", timeout=60)
            fleet.wait_for_state("visit", "complete")
            assert [fleet.fetch_health(name)["machine"] for name in sessions] == [
                "head",
                "worker",
                "worker",
                None,
            ]
            with Client(fleet.fetch_wall_row("remote")["link"]) as client:
                client.subscribe("preview")
                preview = next(message for message in client if message["type"] == "preview")
                assert preview["jpeg"][:2] == b"\xff\xd8"

            os.kill(fleet.fetch_health("local")["pid"], signal.SIGKILL)
            wait_until(lambda: fleet.fetch_health("local")["restarts"])
            fleet.wait_for_frames("local")

            link = fleet.fetch_wall_row("unpinned")["link"]
            local_pid = fleet.fetch_health("local")["pid"]
            worker_node.kill()
            wait_until(lambda: fleet.fetch_health("unpinned")["machine"] == "head", 60)
            fleet.wait_for_frames("unpinned")
            with Client(link) as client:
                assert client.hello["session"] == "unpinned"
            assert fleet.fetch_health("remote")["live"] is False
            assert fleet.fetch_health("local")["pid"] == local_pid
            (report,) = json.loads(fetch_url(fleet.build_url("reports"))[1])["reports"]
            assert "P-1" in fetch_url(fleet.build_url(f"reports/{report['id']}"))[1]
            assert sorted(path.name for path in fleet.list_run_directories("visit")[0].iterdir()) == [
                "report.html",
                "report.json",
            ]
            assert fleet.stop_process() == 0
        assert read_manifest(fleet.list_run_directories("local")[-1])["status"] == "stopped"
        wait_until(lambda: not is_running(local_pid))
        assert_outputs_parse(fleet.output_directory)


if __name__ == "__main__":
    run_cluster_scenario(Path(sys.argv[1]))
