"""Measures `monitor` on a 720p30 RTSP camera: latency with 1 and 100 subscribers, and camera restart recovery."""

import argparse
import asyncio
import csv
import multiprocessing
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import msgpack
import numpy as np
from harness import BENCHMARK_DIRECTORY, make_clip
from websockets.asyncio.client import connect

from hemiflow import Graph
from hemiflow.sources import video
from hemiflow.sources.rtsp import RtspSource

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "tests"))
from helpers.servers import RtspCamera, ThreadedSession, open_stalled_viewer, to_websocket_url

DECODE_TIMES = {}
"""Monotonic time at which each frame was decoded, keyed by frame time. All processes share that clock."""


class TimedRtspSource(RtspSource):
    """RTSP source that records each item's decode time in `DECODE_TIMES`."""

    def items(self):
        for item in super().items():
            DECODE_TIMES[item.time] = time.monotonic()
            yield item


def run_subscribers(url, subscriber_count, duration_s, has_stalled_viewer, result_queue):
    """Run `subscriber_count` subscribers to `measures` at `url` for `duration_s`, in a child process.

    Put each subscriber's (frame time, arrival time) pairs on `result_queue`. If `has_stalled_viewer`, also
    connect a viewer that never reads.
    """

    async def receive_samples():
        arrivals = []
        async with connect(to_websocket_url(url), subprotocols=["hemiflow.v1.msgpack"]) as viewer:
            await viewer.send(msgpack.packb({"type": "subscribe", "stream": "measures"}))
            async for payload in viewer:
                message, arrival_time = msgpack.unpackb(payload), time.monotonic()
                if message["type"] == "signal":
                    arrivals.append((message["time"], arrival_time))
                if arrival_time > deadline:
                    return arrivals

    async def gather_subscribers():
        return await asyncio.gather(*(receive_samples() for _ in range(subscriber_count)))

    with ExitStack() as exit_stack:
        if has_stalled_viewer:
            exit_stack.enter_context(
                open_stalled_viewer(url, [{"type": "subscribe", "stream": name} for name in ("*", "preview")])
            )
        deadline = time.monotonic() + duration_s
        result_queue.put(asyncio.run(gather_subscribers()))


def read_rss_mb():
    """Return the RSS of this process, in MB of 2**20 bytes."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


def measure_latency(session, subscriber_count, duration_s, has_stalled_viewer):
    """Print the latency, frame counts and RSS of `session` with `subscriber_count` subscribers for `duration_s`.

    If `has_stalled_viewer`, one more viewer subscribes and never reads.
    """
    spawn_context = multiprocessing.get_context("spawn")
    result_queue, initial_counts = spawn_context.Queue(), asdict(session.run.get_status().frames)
    spawn_context.Process(
        target=run_subscribers,
        args=(session.wait_for_link(), subscriber_count, duration_s, has_stalled_viewer, result_queue),
    ).start()
    rss_samples = []
    for _ in range(4):
        time.sleep(duration_s / 4)
        rss_samples.append(f"{read_rss_mb():.0f}")
    final_counts = asdict(session.run.get_status().frames)
    subscriber_arrivals = result_queue.get()
    latencies_ms = [
        1000 * (arrival_time - DECODE_TIMES[frame_time])
        for arrivals in subscriber_arrivals
        for frame_time, arrival_time in arrivals
    ]
    max_missed_count = max(
        sum(arrivals[0][0] <= frame_time <= arrivals[-1][0] for frame_time in list(DECODE_TIMES))
        - len(arrivals)
        for arrivals in subscriber_arrivals
    )
    print(
        f"{subscriber_count} reading{' and 1 stalled' * has_stalled_viewer}: "
        f"latency p50 {np.percentile(latencies_ms, 50):.1f} ms, p99 {np.percentile(latencies_ms, 99):.1f} ms, "
        f"max {max(latencies_ms):.1f} ms; {final_counts['processed'] - initial_counts['processed']} frames, "
        f"{final_counts['dropped'] - initial_counts['dropped']} dropped; "
        f"a subscriber missed at most {max_missed_count}; RSS after each quarter {', '.join(rss_samples)} MB"
    )


def measure_restart_recovery(session, camera, restart_count):
    """Restart `camera` `restart_count` times, and print how long `session` takes to process a frame again."""
    recovery_times_s = []
    for downtime_s in np.random.default_rng(0).uniform(0.2, 3, restart_count):
        camera.kill_server()
        time.sleep(downtime_s)
        restart_time = time.monotonic()
        camera.start_server()
        session.wait_for_frames(1)
        recovery_times_s.append(time.monotonic() - restart_time)
        session.wait_for_frames(15)
    print(
        f"{restart_count} restarts: data resumed after {np.median(recovery_times_s):.2f} s (median), "
        f"{max(recovery_times_s):.2f} s (max)"
    )


def main():
    """Parse the command line, measure latency and recovery, and validate frames.csv."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="simulated", help="face video that the camera streams")
    parser.add_argument("--seconds", type=float, default=60, help="duration of each latency measurement")
    arguments = parser.parse_args()
    video.RtspSource = TimedRtspSource
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        codec_options = {"tune": "zerolatency", "preset": "veryfast", "g": "30"}
        # Encode in a child process, to exclude the encoder's memory from this process's RSS.
        with ProcessPoolExecutor(1) as pool:
            clip_path = pool.submit(
                make_clip, work_directory / "camera.mp4", arguments.source, 720, 10, codec_options
            ).result()
        camera = RtspCamera(
            shutil.which("mediamtx") or sys.exit("mediamtx was not found on PATH"), work_directory, clip_path
        )
        with (
            camera,
            ThreadedSession(Graph.load("monitor"), source=camera.url, out=work_directory / "out") as session,
        ):
            session.wait_for_frames(30)
            measure_latency(session, 1, arguments.seconds, has_stalled_viewer=False)
            measure_latency(session, 99, arguments.seconds, has_stalled_viewer=True)
            measure_restart_recovery(session, camera, 20)
        with (work_directory / "out/frames.csv").open() as file:
            header, *rows = csv.reader(file)
        is_valid = (
            all(len(row) == len(header) for row in rows)
            and (np.diff([float(row[0]) for row in rows]) > 0).all()
        )
        status = "valid" if is_valid else "INVALID"
        print(f"frames.csv: {len(rows)} rows for {session.frame_count} frames, {status}")


if __name__ == "__main__":
    main()
