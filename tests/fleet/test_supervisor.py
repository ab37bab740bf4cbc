"""Supervision of sessions: restarts, backoff, reloading of the fleet file, and loss of the supervisor."""

import os
import signal
import time

import pytest
from helpers.cli import run_cli
from helpers.files import read_csv_rows, read_manifest
from helpers.fleet_graph import assert_outputs_parse, is_running, write_counter_graph
from helpers.media import render_winking_face, write_clip
from helpers.servers import FleetProcess, fetch_url, wait_until
from prometheus_client.parser import text_string_to_metric_families

from hemiflow import Client

pytestmark = pytest.mark.skipif(not os.path.isdir("/proc"), reason="needs /proc")  # noqa: PTH112


@pytest.fixture
def counter_session(tmp_path):
    (tmp_path / "faults").mkdir()
    return write_counter_graph(tmp_path)


def fetch_first_number(link):
    with Client(link) as client:
        client.subscribe("numbers")
        return next(message for message in client if message["type"] == "signal")["values"]["number"]


def test_kill_crash_and_hang_restart_only_affected_session_in_new_directory(counter_session, tmp_path):
    with FleetProcess(
        tmp_path,
        {"faulty": counter_session | {"fault_directory": "faults"}, "healthy": counter_session},
        hang_after="3s",
    ) as fleet:
        for name in ("faulty", "healthy"):
            fleet.wait_for_frames(name)
        link = fleet.fetch_wall_row("faulty")["link"]
        healthy_pid = fleet.fetch_health("healthy")["pid"]
        fault_injectors = {
            "killed by signal 9": lambda: os.kill(fleet.fetch_health("faulty")["pid"], signal.SIGKILL),
            "ValueError: injected fault": (tmp_path / "faults/crash").touch,
            "made no progress for 3 s": (tmp_path / "faults/hang").touch,
            "no heartbeat for 3 s": (tmp_path / "faults/hang_holding_gil").touch,
        }
        for restart_count, (expected_error, inject_fault) in enumerate(fault_injectors.items(), 1):
            previous_pid = fleet.fetch_health("faulty")["pid"]
            inject_fault()
            wait_until(lambda: fleet.fetch_health("faulty")["restarts"] == restart_count)  # noqa: B023
            fleet.wait_for_frames("faulty", 20)
            assert expected_error in fleet.fetch_wall_row("faulty")["problem"]
            assert not is_running(previous_pid)
            assert fetch_first_number(link) > 0
        assert fleet.fetch_health("healthy")["pid"] == healthy_pid
        assert fleet.fetch_health("healthy")["restarts"] == 0

        families = text_string_to_metric_families(fetch_url(fleet.metrics_url)[1])
        samples = [sample for family in families for sample in family.samples]
        faulty_metrics = {
            sample.name: sample.value for sample in samples if sample.labels == {"session": "faulty"}
        }
        assert faulty_metrics["hemiflow_restarts_total"] == 4
        assert faulty_metrics["hemiflow_live"] == 1
        assert faulty_metrics["hemiflow_frames_processed_total"] >= 80
        assert {
            "hemiflow_frames_dropped_total",
            "hemiflow_reconnects_total",
            "hemiflow_delay_seconds",
        } <= set(faulty_metrics)
        assert fleet.stop_process() == 0
    statuses = [
        read_manifest(run_directory)["status"] for run_directory in fleet.list_run_directories("faulty")
    ]
    assert statuses == ["partial", "failed", "partial", "partial", "stopped"]
    (run_directory,) = fleet.list_run_directories("healthy")
    assert (
        len(read_csv_rows(run_directory / "numbers.csv"))
        == read_manifest(run_directory)["frames"]["processed"]
    )
    assert_outputs_parse(fleet.output_directory)


def test_restart_backoff_doubles_while_session_keeps_failing(counter_session, tmp_path):
    (tmp_path / "faults/always").touch()
    with FleetProcess(tmp_path, {"faulty": counter_session | {"fault_directory": "faults"}}) as fleet:
        wait_until(lambda: "Restarting in 0.4 s" in fleet.log_text)
    assert fleet.log_text.index("Restarting in 0.1 s") < fleet.log_text.index("Restarting in 0.2 s")


def test_file_session_runs_once_whether_complete_or_unreadable(tmp_path):
    write_clip(tmp_path / "clip.mp4", [render_winking_face()] * 5)
    (tmp_path / "invalid.mp4").write_text("no video")
    sessions = {"valid": {"graph": "measure", "source": "clip.mp4"}, "invalid": {"source": "invalid.mp4"}}
    with FleetProcess(tmp_path, sessions) as fleet:
        fleet.wait_for_state("valid", "complete")
        fleet.wait_for_state("invalid", "failed")
        time.sleep(0.5)
        assert [health["restarts"] for health in fleet.fetch_health().values()] == [0, 0]
        assert [health["pid"] for health in fleet.fetch_health().values()] == [None, None]
        assert "invalid.mp4" in fleet.fetch_wall_row("invalid")["problem"]
    (run_directory,) = fleet.list_run_directories("valid")
    assert len(read_csv_rows(run_directory / "frames.csv")) == 5
    assert fleet.list_run_directories("invalid") == []


def test_reload_affects_only_changed_sessions_and_ignores_invalid_edit(counter_session, tmp_path):
    with FleetProcess(tmp_path, dict.fromkeys(("unchanged", "changed", "removed"), counter_session)) as fleet:
        for name in fleet.fetch_health():
            fleet.wait_for_frames(name)
        initial_health = fleet.fetch_health()
        link = fleet.fetch_wall_row("changed")["link"]

        fleet.write_config({"unchanged": counter_session | {"fault_directry": "x"}})
        wait_until(lambda: "was not applied" in fleet.log_text)
        assert 'Did you mean "fault_directory"?' in fleet.send_wall_request()["mistakes"][0]
        assert [health["pid"] for health in fleet.fetch_health().values()] == [
            health["pid"] for health in initial_health.values()
        ]

        fleet.write_config(
            {
                "unchanged": counter_session,
                "changed": counter_session | {"subject": "P-2"},
                "added": counter_session,
            }
        )
        fleet.wait_for_frames("added")
        wait_until(
            lambda: (
                len(fleet.list_run_directories("changed")) == 2
                and not is_running(initial_health["removed"]["pid"])
            )
        )
        assert set(fleet.fetch_health()) == {"unchanged", "changed", "added"}
        assert fleet.send_wall_request()["mistakes"] == []
        assert fleet.fetch_health("unchanged")["pid"] == initial_health["unchanged"]["pid"]
        assert read_manifest(fleet.list_run_directories("removed")[0])["status"] == "stopped"
        assert fetch_url(link)[0] == 403, "the viewer token must rotate when the subject changes"


def test_workers_exit_and_state_persists_when_supervisor_is_killed(counter_session, tmp_path):
    sessions = {
        "healthy": counter_session,
        "hung": counter_session | {"fault_directory": "faults"},
        "stopped": counter_session,
    }
    fleet = FleetProcess(tmp_path, sessions, hang_after="3s")
    with fleet:
        for name in sessions:
            fleet.wait_for_frames(name)
        pids = [health["pid"] for health in fleet.fetch_health().values()]
        wall_url = fleet.wall_url
        link = fleet.fetch_wall_row("healthy")["link"]
        assert "Another fleet is running" in run_cli("serve", fleet.config_path).stderr
        fleet.send_wall_request(type="stop", session="stopped")
        (tmp_path / "faults/hang").touch()
        wait_until(lambda: not (tmp_path / "faults/hang").exists())
        fleet.process.kill()
        wait_until(lambda: not any(map(is_running, pids)))
    assert read_manifest(fleet.list_run_directories("healthy")[0])["status"] == "stopped"
    assert_outputs_parse(fleet.output_directory)
    with fleet:
        assert fleet.wall_url == wall_url
        assert fetch_first_number(link) >= 0
        assert fleet.fetch_health("stopped")["state"] == "stopped"
        fleet.send_wall_request(type="start", session="stopped")
        fleet.wait_for_frames("stopped")
