"""Measures the time until a viewer receives data at the same URL after SIGKILL of a session or a Ray node.

The script re-executes itself in a loopback-only network namespace, because Ray probes external addresses.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from fleet_load import make_numbered_clip
from harness import BENCHMARK_DIRECTORY, read_cpu_seconds, read_memory_mb

from hemiflow import Client, HemiflowError

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "tests"))
from helpers.fleet_graph import assert_outputs_parse
from helpers.ray_cluster import HEAD_NODE_ADDRESS, ISOLATION_COMMAND_PREFIX, open_cluster
from helpers.servers import FleetProcess, RtspCamera


def measure_outage_s(url, kill_process):
    """Call `kill_process`, and return the seconds until a client receives a signal from `url` again."""
    with Client(url) as client, suppress(HemiflowError):
        kill_time = time.monotonic()
        kill_process()
        list(client)
    while True:
        with suppress(HemiflowError), Client(url) as client:
            client.subscribe("measures", "valid")
            if any(message["type"] == "signal" for message in client):
                return time.monotonic() - kill_time
        time.sleep(0.05)


def kill_sessions(fleet, session_names):
    """Kill each of `session_names` in `fleet` in turn, and format the median and maximum outage."""
    outages_s = []
    for name in session_names:
        pid = fleet.fetch_health(name)["pid"]
        outages_s.append(
            measure_outage_s(fleet.fetch_wall_row(name)["link"], lambda pid=pid: os.kill(pid, signal.SIGKILL))
        )
        fleet.wait_for_frames(name, 30)
    return f"{np.median(outages_s):.1f} s (median of {len(outages_s)}), {max(outages_s):.1f} s (max)"


def benchmark_local_recovery(directory, camera, session_count):
    """Run `session_count` sessions of `camera` in `directory`, kill up to six in turn, and print the outages."""
    sessions = {f"s{index}": {"source": camera.url} for index in range(session_count)}
    with FleetProcess(directory, sessions) as fleet:
        for name in sessions:
            fleet.wait_for_frames(name, 30)
        print(f"One of {session_count} sessions killed: {kill_sessions(fleet, list(sessions)[:6])}")
    assert_outputs_parse(fleet.output_directory)


def benchmark_ray_recovery(directory, camera):
    """Run four sessions of `camera` in `directory` on two Ray nodes, and print resource usage and outages."""
    with open_cluster() as cluster:
        cluster.start_node("head")
        worker_node = cluster.start_node("worker", "127.0.0.2")
        sessions = {f"s{index}": {"source": camera.url} for index in range(4)}
        settings = {
            "ray": {"address": HEAD_NODE_ADDRESS, "private_network": True},
            "environment": cluster.environment,
        }
        with FleetProcess(directory, sessions, **settings) as fleet:
            for name in sessions:
                fleet.wait_for_frames(name, 90)
            health = fleet.fetch_health()
            head_sessions, worker_sessions = (
                [name for name in sessions if health[name]["machine"] == machine]
                for machine in ("head", "worker")
            )
            pids = [fleet.fetch_health(head_sessions[0])["pid"], fleet.process.pid]
            initial_cpu_s = np.array([read_cpu_seconds([pid]) for pid in pids])
            time.sleep(10)
            actor_cores, supervisor_cores = (
                np.array([read_cpu_seconds([pid]) for pid in pids]) - initial_cpu_s
            ) / 10
            print(
                "An actor: peak RSS {:.0f} MB, RSS {:.0f} MB, PSS {:.0f} MB".format(*read_memory_mb(pids[0])),
                f"and {actor_cores:.3f} cores;",
                f"the supervisor of {len(sessions)} sessions: {supervisor_cores:.3f} cores",
            )
            print(f"An actor killed: {kill_sessions(fleet, head_sessions)}")
            outage_s = measure_outage_s(fleet.fetch_wall_row(worker_sessions[0])["link"], worker_node.kill)
            print(f"A node with {len(worker_sessions)} sessions killed: {outage_s:.1f} s")
    assert_outputs_parse(fleet.output_directory)


def main():
    """Parse the command line, isolate the network, and run the local and the Ray benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="simulated", help="face video that the camera streams")
    parser.add_argument("--sessions", type=int, default=12)
    arguments = parser.parse_args()
    if len(socket.if_nameindex()) > 1:
        sys.exit(subprocess.run([*ISOLATION_COMMAND_PREFIX, sys.executable, *sys.argv]).returncode)
    mediamtx_path = shutil.which("mediamtx") or sys.exit("mediamtx was not found on PATH")
    with tempfile.TemporaryDirectory() as temporary_directory:
        local_directory, ray_directory = Path(temporary_directory, "local"), Path(temporary_directory, "ray")
        for directory in (local_directory, ray_directory):
            directory.mkdir()
        with RtspCamera(mediamtx_path, local_directory, make_numbered_clip(arguments.source)) as camera:
            benchmark_local_recovery(local_directory, camera, arguments.sessions)
            benchmark_ray_recovery(ray_directory, camera)
    print("All output files parse.")


if __name__ == "__main__":
    main()
