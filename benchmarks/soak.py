"""Soak test: reports RSS and CPU time per frame over hours of unpaced video, with a viewer attached."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import (
    HEMIFLOW_COMMAND,
    make_clip,
    read_cpu_seconds,
    read_memory_mb,
    write_looped_clip,
    write_looped_recording,
)

from hemiflow import Client

LOOP_DURATION_S = 12
INTERVAL_COUNT = 12
DASHBOARD_CHANNELS = {
    "measures": ["eye_gap_*", "brow_height_*", "mouth_corner_*", "quality_fault", "head_yaw_deg"],
    "recent": ["eye_gap_*", "brow_height_*", "mouth_corner_y_*"],
    "symmetry": ["*"],
    "teach": ["*"],
    "classify": ["*"],
}
"""Channel patterns that the dashboard subscribes to, keyed by signal stream."""


def subscribe_to_dashboard_streams(client):
    """Subscribe `client` to the `DASHBOARD_CHANNELS` and to every stream that is not a signal stream."""
    for stream in client.hello["streams"]:
        if stream["kind"] != "signals":
            client.subscribe(stream["name"], history=86400)
        elif stream["name"] in DASHBOARD_CHANNELS:
            client.subscribe(stream["name"], DASHBOARD_CHANNELS[stream["name"]], rate=30, history=60)


def run_soak_test(graph, source, output_directory):
    """Run `graph` on `source` with a viewer attached, writing to `output_directory`.

    Returns:
        An (n, 3) array of frame count, CPU seconds and RSS in MB at each status message; the peak RSS in MB;
        and the number of messages received.

    Raises:
        SystemExit: The run failed.
    """
    command = [*HEMIFLOW_COMMAND, "run", graph, f"source={source}", f"out={output_directory}", "serve=true"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        url = next(filter(None, (re.search(r"http\S+", line) for line in process.stdout)))[0]
        samples, message_count, peak_rss_mb = [], 0, 0
        with Client(url) as client:
            subscribe_to_dashboard_streams(client)
            for message in client:
                message_count += 1
                if message["type"] == "status":
                    peak_rss_mb, rss_mb, _ = read_memory_mb(process.pid)
                    samples.append((message["frames"]["processed"], read_cpu_seconds([process.pid]), rss_mb))
        output = process.stdout.read()
    if process.returncode:
        raise SystemExit(output)
    return np.array(samples), peak_rss_mb, message_count


def main():
    """Parse the command line and print the CPU time and RSS per interval for each run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="GRAPH:INPUT_KIND, such as monitor:video assess:recording")
    parser.add_argument("--source", default="simulated", help="face video from which the input is generated")
    parser.add_argument("--minutes", type=float, default=120)
    parser.add_argument("--work", type=Path, help="directory that caches the generated input")
    arguments = parser.parse_args()
    loop_count = round(arguments.minutes * 60 / LOOP_DURATION_S)
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = arguments.work or Path(temporary_directory)
        clip_path = make_clip(work_directory / "loop.mp4", arguments.source, 480, LOOP_DURATION_S)
        for run in arguments.runs:
            graph, input_kind = run.split(":")
            if input_kind == "video":
                source = write_looped_clip(clip_path, loop_count, work_directory / f"{loop_count}.mp4")
            else:
                source = write_looped_recording(
                    clip_path, loop_count, work_directory / f"{loop_count}.hemiflow"
                )
            samples, peak_rss_mb, message_count = run_soak_test(
                graph, source, tempfile.mkdtemp(dir=temporary_directory)
            )
            # Exclude the samples after the last frame: finalization counts toward peak RSS, not per-frame cost.
            frame_counts, cpu_s, rss_mb = samples[samples[:, 0] < samples[-1, 0]].T
            bin_edges = np.linspace(frame_counts[0], frame_counts[-1], INTERVAL_COUNT + 1)
            frame_costs_ms = 1000 * np.diff(np.interp(bin_edges, frame_counts, cpu_s)) / np.diff(bin_edges)
            interval_rss_mb = np.interp(bin_edges[1:], frame_counts, rss_mb)
            print(
                f"{run}: {samples[-1, 0]:,.0f} frames, {message_count:,} messages, "
                f"peak {peak_rss_mb:.0f} MB. In each of {INTERVAL_COUNT} intervals:\n"
                f"  CPU ms per frame: {' '.join(f'{cost_ms:.3f}' for cost_ms in frame_costs_ms)}\n"
                f"  final RSS in MB: {' '.join(f'{size_mb:.1f}' for size_mb in interval_rss_mb)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
