"""Measures how many 720p30 RTSP sessions of `monitor`, or hand-written MediaPipe loops, this machine sustains.

The script re-executes itself in a loopback-only network namespace, because mediapipe sends telemetry. mediamtx
and one publisher of pre-encoded packets share the CPU with the measured processes, which all read that stream.
"""

import argparse
import asyncio
import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import av
import msgpack
import numpy as np
from fleet_probe import BLOCK_SIZE_PX, FRAME_NUMBER_BITS
from harness import BENCHMARK_DIRECTORY, make_clip, prepare_peer_command, read_cpu_seconds, read_memory_mb
from websockets.asyncio.client import connect

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "tests"))
from helpers.ray_cluster import ISOLATION_COMMAND_PREFIX
from helpers.servers import FleetProcess, RtspCamera, to_websocket_url, wait_until

LOOP_FRAME_COUNT = 300
WARMUP_S = 8
MIN_SUSTAINED_FPS = 29.7
PROBE_GRAPH_YAML = """
include: monitor
nodes:
  probe: {type: "fleet_probe:FrameNumberProbe", in: [video, symmetry]}
  probe_csv: {type: csv, in: probe, path: "${out}/probe.csv"}
"""
TILE_SUBSCRIPTIONS = [
    {"stream": "measures", "channels": ["quality_fault"], "rate": 2},
    {"stream": "symmetry", "channels": ["*_share_percent", "*_weaker_side"], "rate": 2},
    {"stream": "preview", "rate": 2, "size": 320},
    *({"stream": name} for name in ("alerts", "blinks", "notes")),
    {"stream": "probe", "channels": ["number"], "rate": 2},
]


def make_numbered_clip(source):
    """Return the path of a cached low-latency 720p clip of `source`, with binary frame numbers in the corner."""
    cache_directory = BENCHMARK_DIRECTORY.parent / ".peers/clips"
    cache_directory.mkdir(parents=True, exist_ok=True)
    path = cache_directory / f"{Path(source).stem}-numbered.mp4"
    if path.exists():
        return path
    unnumbered_path = make_clip(
        cache_directory / f"{Path(source).stem}.mp4", source, 720, LOOP_FRAME_COUNT / 30, {"crf": "12"}
    )
    codec_options = {"tune": "zerolatency", "preset": "veryfast", "g": "30"}
    with av.open(unnumbered_path) as clip, av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, width=1280, height=720, options=codec_options)
        for frame_number, frame in enumerate(clip.decode(video=0)):
            image = frame.to_ndarray(format="rgb24")
            for bit in range(FRAME_NUMBER_BITS):
                image[:BLOCK_SIZE_PX, bit * BLOCK_SIZE_PX : (bit + 1) * BLOCK_SIZE_PX] = 255 * (
                    frame_number >> bit & 1
                )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode(None))
    return path


def read_system_cpu_seconds():
    """Return the non-idle CPU time of all cores since boot, in seconds."""
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def compute_latencies_s(camera, frame_numbers, arrival_times):
    """Return the seconds from the scheduled send time of `frame_numbers` by `camera` to `arrival_times`.

    `arrival_times` come from the monotonic clock, which all processes share.
    """
    return (np.asarray(arrival_times) - camera.start_time - np.asarray(frame_numbers) / 30) % (
        LOOP_FRAME_COUNT / 30
    )


async def simulate_wall_viewers(urls, duration_s):
    """Subscribe to each of `urls` like a wall tile for `duration_s`.

    Return the (frame number, arrival time) pairs of the probe samples, and the number of bytes received.
    """
    arrivals, message_sizes = [], []

    async def receive_tile_messages(url):
        async with connect(to_websocket_url(url), subprotocols=["hemiflow.v1.msgpack"], proxy=None) as viewer:
            for request in TILE_SUBSCRIPTIONS:
                await viewer.send(msgpack.packb({"type": "subscribe", **request}))
            async for payload in viewer:
                message_sizes.append(len(payload))
                if (message := msgpack.unpackb(payload))["type"] == "signal" and message["stream"] == "probe":
                    arrivals.append((message["values"][0], time.monotonic()))

    tasks = [asyncio.create_task(receive_tile_messages(url)) for url in urls]
    await asyncio.sleep(duration_s)
    for task in tasks:
        task.cancel()
    return arrivals, sum(message_sizes)


def format_percentiles(durations_s):
    """Format the median, 99th percentile and maximum of `durations_s` in milliseconds."""
    return "median {:.0f} ms, p99 {:.0f} ms, max {:.0f} ms".format(
        *1000 * np.percentile(durations_s, [50, 99, 100])
    )


def measure_fleet(camera, directory, session_count, duration_s, has_wall):
    """Run `session_count` sessions of `camera` in `directory`, and print throughput, latency and resource usage.

    The measurement lasts `duration_s`. If `has_wall`, one viewer per session subscribes like a wall tile.
    """
    shutil.copy(BENCHMARK_DIRECTORY / "fleet_probe.py", directory)
    (directory / "probed.yaml").write_text(PROBE_GRAPH_YAML)
    sessions = {f"s{index}": {"graph": "probed.yaml", "source": camera.url} for index in range(session_count)}
    with FleetProcess(directory, sessions) as fleet:
        wait_until(
            lambda: time.sleep(0.5) or all(status["live"] for status in fleet.fetch_health().values()), 120
        )
        time.sleep(WARMUP_S)
        urls = [row["link"] for row in fleet.send_wall_request()["sessions"] if has_wall]
        pid_groups = [
            [status["pid"] for status in fleet.fetch_health().values()],
            [fleet.process.pid],
            [camera.pid, os.getpid()],
        ]
        start_time = time.monotonic()
        initial_cpu_s = np.array([*map(read_cpu_seconds, pid_groups), read_system_cpu_seconds()])
        arrivals, byte_count = asyncio.run(simulate_wall_viewers(urls, duration_s))
        end_time = time.monotonic()
        cpu_s = np.array([*map(read_cpu_seconds, pid_groups), read_system_cpu_seconds()]) - initial_cpu_s
        session_mb = np.max([read_memory_mb(pid) for pid in pid_groups[0]], axis=0)
        supervisor_mb = read_memory_mb(fleet.process.pid)
        statuses = fleet.fetch_health().values()
    frame_rates, latencies_s, frame_intervals_s = [], [], []
    for name in sessions:
        with (fleet.list_run_directories(name)[-1] / "probe.csv").open() as file:
            _, frame_numbers, completion_times = np.array(list(csv.reader(file))[1:], float).T
        is_in_interval = (start_time <= completion_times) & (completion_times < end_time)
        frame_rates.append(is_in_interval.sum() / (end_time - start_time))
        session_latencies_s = compute_latencies_s(
            camera, frame_numbers[is_in_interval], completion_times[is_in_interval]
        )
        latencies_s += list(session_latencies_s)
        frame_intervals_s += list(np.diff(completion_times[is_in_interval] - session_latencies_s))
    cores = cpu_s / (end_time - start_time)
    print(
        f"hemiflow x{session_count}{', wall open' * has_wall}: {format_frame_rates(frame_rates)}\n"
        f"  result latency: {format_percentiles(latencies_s)}; "
        f"interval between processed frames: {format_percentiles(frame_intervals_s)}\n"
        f"  cores: sessions {cores[0]:.2f} ({1000 * cores[0] / sum(frame_rates):.2f} ms per processed frame), "
        f"supervisor {cores[1]:.3f}, camera and viewers {cores[2]:.2f}, "
        f"other {cores[3] - cores[:3].sum():.2f}\n"
        f"  largest session: peak RSS {session_mb[0]:.0f} MB, RSS {session_mb[1]:.0f} MB, "
        f"PSS {session_mb[2]:.0f} MB; supervisor RSS {supervisor_mb[1]:.0f} MB; "
        f"reconnects {sum(status['reconnects'] for status in statuses)}, "
        f"restarts {sum(status['restarts'] for status in statuses)}"
    )
    if has_wall:
        wall_latencies_s = compute_latencies_s(camera, *zip(*arrivals, strict=True))
        print(
            f"  wall latency: {format_percentiles(wall_latencies_s)}; "
            f"{8e-3 * byte_count / session_count / (end_time - start_time):.0f} kbit/s per tile"
        )


def measure_peer_loops(camera, directory, process_count, duration_s, peer_name, model_path):
    """Run `process_count` MediaPipe loops on `camera` for `duration_s`, and print throughput and resource usage.

    `peer_name` selects the environment, `model_path` is the Landmarker's model, and output goes to `directory`.
    """
    # Drop the `unshare` prefix: this process is already isolated, and a new namespace cannot reach the camera.
    command = prepare_peer_command(peer_name, "mediapipe_loop.py")[2:]
    environment = os.environ | {"OPENCV_FFMPEG_CAPTURE_OPTIONS": "rtsp_transport;tcp"}

    def poll_frame_counts():
        for process in processes:
            process.send_signal(signal.SIGUSR1)
        return np.array([process.stdout.readline().split() for process in processes], float)

    with ExitStack() as exit_stack:
        csv_paths, processes = [directory / f"{index}.csv" for index in range(process_count)], []
        for csv_path in csv_paths:
            arguments = [*command, camera.url, csv_path, *([model_path] if peer_name == "landmarker" else [])]
            processes.append(
                subprocess.Popen(
                    arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
                )
            )
            exit_stack.callback(processes[-1].kill)
        wait_until(lambda: all(csv_path.exists() and csv_path.stat().st_size for csv_path in csv_paths), 120)
        time.sleep(WARMUP_S)
        pids = [process.pid for process in processes]
        initial_counts, cpu_s, system_cpu_s = (
            poll_frame_counts(),
            read_cpu_seconds(pids),
            read_system_cpu_seconds(),
        )
        time.sleep(duration_s)
        frame_counts, elapsed_s = (poll_frame_counts() - initial_counts).T
        cpu_s = read_cpu_seconds(pids) - cpu_s
        system_cpu_s = read_system_cpu_seconds() - system_cpu_s
        memory_mb = np.max([*map(read_memory_mb, pids)], axis=0)
    print(
        f"{peer_name} x{process_count}: {format_frame_rates(frame_counts / elapsed_s)}\n"
        f"  {1000 * cpu_s / frame_counts.sum():.2f} ms per frame; "
        f"cores: loops {cpu_s / duration_s:.2f}, other {(system_cpu_s - cpu_s) / duration_s:.2f}; "
        f"RSS {memory_mb[1]:.0f} MB, PSS {memory_mb[2]:.0f} MB"
    )


def format_frame_rates(frame_rates):
    """Format the range of `frame_rates`, and whether all of them reach `MIN_SUSTAINED_FPS`."""
    status = "sustained" if min(frame_rates) >= MIN_SUSTAINED_FPS else "NOT sustained"
    return f"{min(frame_rates):.2f} to {max(frame_rates):.2f} frames/s, {status}"


def main():
    """Parse the command line, isolate the network, and measure each run against a new camera."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", nargs="+", help="KIND:COUNT, such as hemiflow:12 wall:12 facemesh:7 landmarker:5"
    )
    parser.add_argument("--source", default="simulated", help="face video that the camera streams")
    parser.add_argument("--model", help="face_landmarker.task, for landmarker")
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    runs = [(run.partition(":")[0], int(run.partition(":")[2])) for run in arguments.runs]
    if len(socket.if_nameindex()) > 1:
        for kind in {kind for kind, _ in runs} - {"hemiflow", "wall"}:
            prepare_peer_command(kind, "")
        sys.exit(subprocess.run([*ISOLATION_COMMAND_PREFIX, sys.executable, *sys.argv]).returncode)
    clip_path = make_numbered_clip(arguments.source)
    print(f"The camera sends {8e-6 * clip_path.stat().st_size * 30 / LOOP_FRAME_COUNT:.2f} Mbit/s.")
    mediamtx_path = shutil.which("mediamtx") or sys.exit("mediamtx was not found on PATH")
    for kind, process_count in runs:
        with (
            tempfile.TemporaryDirectory() as directory,
            RtspCamera(mediamtx_path, Path(directory), clip_path) as camera,
        ):
            if kind in ("hemiflow", "wall"):
                measure_fleet(camera, Path(directory), process_count, arguments.seconds, kind == "wall")
            else:
                measure_peer_loops(
                    camera, Path(directory), process_count, arguments.seconds, kind, arguments.model
                )
        sys.stdout.flush()


if __name__ == "__main__":
    main()
