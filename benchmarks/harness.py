"""Shared benchmark utilities: peer environments, process measurement and test clip generation."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path

import av
import cv2
import numpy as np

from hemiflow import Face, Graph, Source, Stream

BENCHMARK_DIRECTORY = Path(__file__).parent
HEMIFLOW_COMMAND = [sys.executable, "-m", "hemiflow"]
PEER_REQUIREMENTS = {
    "landmarker": ["mediapipe==1.5.0"],
    "facemesh": ["mediapipe==0.10.21"],
    "streams": ["bytewax==0.21.1", "river==0.28.0"],
}
# A child inherits its parent's peak RSS, so a minimal intermediate process spawns each command.
_TIMER_SCRIPT = """import os, sys, time
start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
elapsed_s = time.perf_counter() - start_time
print("", elapsed_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(bool(status))"""


def prepare_peer_command(peer_name, script_name):
    """Return the command that runs `script_name` in the virtual environment of `peer_name`.

    The environment is created on first use. The command has no network, because mediapipe sends telemetry.
    """
    venv_directory = BENCHMARK_DIRECTORY.parent / ".peers" / peer_name
    if not venv_directory.exists():
        subprocess.run([sys.executable, "-m", "venv", venv_directory], check=True)
        subprocess.run(
            [venv_directory / "bin/pip", "install", "-q", *PEER_REQUIREMENTS[peer_name]], check=True
        )
    return ["unshare", "-rn", venv_directory / "bin/python", BENCHMARK_DIRECTORY / "peers" / script_name]


@dataclass(frozen=True)
class ProcessUsage:
    """Wall-clock time, CPU time, peak RSS and standard output of a completed process."""

    elapsed_s: float
    cpu_seconds: float
    peak_rss_mb: float
    stdout: str


def measure_command(command):
    """Run `command` and return its `ProcessUsage`. Raise `SystemExit` if it fails."""
    process = subprocess.run(
        [sys.executable, "-S", "-c", _TIMER_SCRIPT, *map(str, command)], capture_output=True, text=True
    )
    if process.returncode:
        raise SystemExit(f"Command failed: {' '.join(map(str, command))}\n{process.stderr}")
    return ProcessUsage(*map(float, process.stderr.split()[-3:]), process.stdout)


def read_cpu_seconds(pids):
    """Return the total user and system CPU time of the processes `pids`, in seconds."""
    process_stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    # Indices 11 and 12 are utime and stime, in clock ticks.
    return sum(int(fields[11]) + int(fields[12]) for fields in process_stats) / os.sysconf("SC_CLK_TCK")


def read_memory_mb(pid):
    """Return the peak RSS, RSS and PSS of process `pid`, in MB of 2**20 bytes."""
    proc_text = Path(f"/proc/{pid}/status").read_text() + Path(f"/proc/{pid}/smaps_rollup").read_text()
    return [int(re.search(rf"^{key}:\s+(\d+)", proc_text, re.M)[1]) / 1024 for key in ("VmHWM", "Rss", "Pss")]


def make_clip(path, source, height, duration_s, codec_options=None, source_duration_s=6):
    """Encode a 16:9 H.264 clip at 30 fps to `path`, unless it exists, and return `path`.

    Args:
        path: Output file.
        source: URI of the video that is looped forward and backward.
        height: Frame height in pixels.
        duration_s: Duration of the output.
        codec_options: Options for libx264.
        source_duration_s: Duration to read from the start of `source`.
    """
    if path.exists():
        return path
    width = round(height * 8 / 9) * 2
    images = []
    for frame in Graph().add("video", "video", uri=source, duration=source_duration_s).stream("video"):
        scaled_image = cv2.resize(frame.rgb(), (round(frame.width * height / frame.height), height))[
            :, :width
        ]
        padding_px = width - scaled_image.shape[1]
        images.append(
            np.pad(scaled_image, [(0, 0), (padding_px // 2, padding_px - padding_px // 2), (0, 0)], "edge")
        )
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, width=width, height=height, options=codec_options)
        stream.thread_type = "FRAME"
        looped_images = chain.from_iterable(repeat(images + images[::-1]))
        for _ in range(round(duration_s * 30)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(next(looped_images), format="rgb24")))
        container.mux(stream.encode(None))
    return path


def write_looped_clip(clip_path, loop_count, path):
    """Remux `loop_count` repetitions of `clip_path` to `path`, unless it exists, and return `path`."""
    if path.exists():
        return path
    with av.open(clip_path) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        duration_ticks = source.streams.video[0].duration
        for loop_index in range(loop_count):
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux(video=0)):
                packet.pts, packet.dts, packet.stream = (
                    packet.pts + loop_index * duration_ticks,
                    packet.dts + loop_index * duration_ticks,
                    stream,
                )
                target.mux(packet)
    return path


def write_looped_recording(clip_path, loop_count, path):
    """Record `loop_count` repetitions of the faces in `clip_path` to `path`, unless it exists.

    The clip is tracked only once. Return `path`.
    """
    if path.exists():
        return path
    faces = list(
        Graph().add("video", "video", uri=clip_path).add("face", "face_tracker", "video").stream("face")
    )

    class LoopedFaceSource(Source):
        """Source that repeats the tracked faces at 30 fps."""

        outputs = {"out": Face}

        def connect(self):
            return Stream(Face)

        def items(self):
            for index in range(loop_count * len(faces)):
                yield replace(faces[index % len(faces)], time=index / 30)

    Graph().add("face", LoopedFaceSource).add("recording", "recording", "face", path=path).run()
    return path
