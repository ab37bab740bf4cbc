"""Compares `hemiflow run measure` with hand-written MediaPipe loops on a video file, process start included."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import HEMIFLOW_COMMAND, make_clip, measure_command, prepare_peer_command

DECODE_SCRIPT = """import av, sys, time
start_time = time.perf_counter()
with av.open(sys.argv[1]) as container:
    container.streams.video[0].codec_context.thread_count = 1
    for _ in container.decode(video=0): pass
print(time.perf_counter() - start_time)"""
LANDMARKER_NAME = "OpenCV + mediapipe 1.5.0 Face Landmarker"


def measure_round(clip_path, model_path, temporary_directory):
    """Run every program on `clip_path`, with `model_path` for the Landmarker and output in `temporary_directory`.

    Return each program's `ProcessUsage` and its seconds from first frame to last, keyed by program name.
    """
    output_directory = Path(tempfile.mkdtemp(dir=temporary_directory))
    hemiflow_usage = measure_command(
        [*HEMIFLOW_COMMAND, "run", "measure", f"source={clip_path}", f"out={output_directory}", "--quiet"]
    )
    baseline_usages = {
        LANDMARKER_NAME: measure_command(
            [
                *prepare_peer_command("landmarker", "mediapipe_loop.py"),
                clip_path,
                output_directory / "a.csv",
                model_path,
            ]
        ),
        "OpenCV + mediapipe 0.10.21 FaceMesh": measure_command(
            [*prepare_peer_command("facemesh", "mediapipe_loop.py"), clip_path, output_directory / "b.csv"]
        ),
        "Decoding alone, one thread": measure_command([sys.executable, "-c", DECODE_SCRIPT, clip_path]),
    }
    processing_s = json.loads((output_directory / "run.json").read_text())["seconds"]
    return {"hemiflow": (hemiflow_usage, processing_s)} | {
        name: (usage, float(usage.stdout)) for name, usage in baseline_usages.items()
    }


def main():
    """Parse the command line and print a Markdown row per video height and program."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="face_landmarker.task, for the peer")
    parser.add_argument(
        "--source", default="simulated", help="face video from which the test clips are generated"
    )
    parser.add_argument("--heights", type=int, nargs="+", default=[480, 720, 1080])
    parser.add_argument("--seconds", type=float, default=35)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", type=Path, help="directory that caches the test clips")
    arguments = parser.parse_args()
    frame_count = round(arguments.seconds * 30)
    print(
        "| Video | Program | Total time (s) | Speedup over Landmarker | Frames/s after startup | CPU ms/frame |"
    )
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        for height in arguments.heights:
            clip_name = f"{Path(arguments.source).stem}-{height}-{frame_count}.mp4"
            clip_path = make_clip(
                (arguments.work or Path(temporary_directory)) / clip_name,
                arguments.source,
                height,
                arguments.seconds,
            )
            rounds = [
                measure_round(clip_path, arguments.model, temporary_directory)
                for _ in range(arguments.rounds)
            ]
            median_elapsed_s = {
                name: median(results[name][0].elapsed_s for results in rounds) for name in rounds[0]
            }
            for name, elapsed_s in median_elapsed_s.items():
                fps = frame_count / median(results[name][1] for results in rounds)
                cpu_ms = 1000 * median(results[name][0].cpu_seconds for results in rounds) / frame_count
                speedup = median_elapsed_s[LANDMARKER_NAME] / elapsed_s
                print(f"| {height}p | {name} | {elapsed_s:.2f} | {speedup:.1f}x | {fps:.0f} | {cpu_ms:.1f} |")


main()
