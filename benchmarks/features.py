"""Times every feature through the CLI and the Python API, on a small input and on ten times the nominal size."""

import argparse
import contextlib
import csv
import io
import shutil
import tempfile
import time
from itertools import count, cycle
from pathlib import Path

import numpy as np
from harness import HEMIFLOW_COMMAND, make_clip, measure_command, write_looped_clip, write_looped_recording
from PIL import Image

from hemiflow import Graph
from hemiflow.reports.recovery import write_recovery_report

CLIP_DURATION_S = 9
STEPS = ("rest", "eye_closure", "smile")
INPUT_SIZES = {
    "small": {"loops": 1, "photos": 3, "megapixels": 1, "visits": 2},
    "large": {"loops": 22, "photos": 80, "megapixels": 120, "visits": 100},
}
"""The nominal sizes are 20 s of video, 8 photos, 12 megapixels and 10 visits."""
GRAPH_RUNS = {
    "measure": ("measure", {"source": "clip.mp4"}),
    "watch": ("watch", {"source": "clip.mp4"}),
    "assess, with steps": ("assess", {"source": "clip.mp4", "steps": "steps.csv"}),
    "annotated video": ("measure", {"source": "clip.mp4", "video": "true"}),
    "photo": ("measure", {"source": "photo.jpg"}),
    "folder of photos": ("measure", {"source": "photos"}),
    "landmark table": ("watch", {"source": "landmarks.csv"}),
    "OpenFace table": ("gogu", {"source": "openface.csv"}),
    "unit table": ("assess", {"source": "units.csv"}),
    "replay": ("watch", {"source": "recording.hemiflow"}),
    "replay and record": ("monitor", {"source": "recording.hemiflow", "record": "true", "serve": "false"}),
    "assess, without steps": ("assess", {"source": "recording.hemiflow"}),
    **{
        graph: (graph, {"source": "recording.hemiflow"})
        for graph in ("gaber", "feng", "gogu", "movement", "parra", "sides")
    },
}


def write_looped_table(source_path, loop_count, output_path):
    """Repeat the rows of `source_path` at 30 Hz for `loop_count` clip durations, and write them to `output_path`."""
    with source_path.open() as file:
        header, *rows = csv.reader(file, skipinitialspace=True)
    time_column = header.index("timestamp" if "timestamp" in header else "time_s")
    with output_path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for index, row in zip(range(loop_count * CLIP_DURATION_S * 30), cycle(rows)):
            writer.writerow([*row[:time_column], f"{index / 30:.4f}", *row[time_column + 1 :]])


def make_inputs(data_directory, work_directory):
    """Generate the inputs for each of `INPUT_SIZES` from `data_directory`, in subdirectories of `work_directory`."""
    clip_path = make_clip(
        work_directory / "clip.mp4",
        data_directory / "half-still/d14-still-left.mp4",
        480,
        CLIP_DURATION_S,
        source_duration_s=CLIP_DURATION_S,
    )
    assessment_directory = work_directory / "assessment"
    Graph.load("assess", source=clip_path, out=assessment_directory, landmarks=True).add(
        "estimate", "animation_units", "face"
    ).add("estimate_csv", "csv", "estimate", path=assessment_directory / "estimate.csv").run()
    portrait = Image.open(data_directory / "photos/one-face.jpg")
    for size_name, size in INPUT_SIZES.items():
        input_directory = work_directory / size_name
        input_directory.mkdir()
        loop_count = size["loops"]
        write_looped_clip(clip_path, loop_count, input_directory / "clip.mp4")
        write_looped_recording(clip_path, loop_count, input_directory / "recording.hemiflow")
        write_looped_table(
            assessment_directory / "landmarks.csv", loop_count, input_directory / "landmarks.csv"
        )
        write_looped_table(assessment_directory / "estimate.csv", loop_count, input_directory / "units.csv")
        write_looped_table(
            data_directory / "openface/old-layout.csv", loop_count, input_directory / "openface.csv"
        )
        step_lines = (
            f"{step},{3 * index},{3 * index + 3}\n" for index, step in enumerate(STEPS * loop_count)
        )
        (input_directory / "steps.csv").write_text("movement,start_s,end_s\n" + "".join(step_lines))

        def resize_portrait(megapixels):
            scale = np.sqrt(1e6 * megapixels / np.prod(portrait.size))
            return portrait.resize([round(scale * length_px) for length_px in portrait.size])

        resize_portrait(size["megapixels"]).save(input_directory / "photo.jpg")
        (input_directory / "photos").mkdir()
        resize_portrait(12).save(input_directory / "photos/0.jpg")
        for index in range(1, size["photos"]):
            (input_directory / f"photos/{index}.jpg").hardlink_to(input_directory / "photos/0.jpg")
        for index in range(size["visits"]):
            shutil.copytree(
                assessment_directory,
                input_directory / f"visits/{index}",
                ignore=shutil.ignore_patterns("*.csv"),
            )
        node_lines = (f"  n{index + 1}: {{type: smooth, in: n{index}}}\n" for index in range(size["photos"]))
        (input_directory / "custom.yaml").write_text(
            "include: assess\nnodes:\n  n0: {type: smooth, in: measures}\n" + "".join(node_lines)
        )


def iter_feature_runs(input_directory, get_output_directory):
    """Yield each feature's name, CLI arguments and equivalent Python callable (or None).

    Inputs come from `input_directory`, and `get_output_directory()` returns a new path for each run.
    """
    for name, (graph, raw_params) in GRAPH_RUNS.items():
        params = {
            key: input_directory / value if (input_directory / value).exists() else value
            for key, value in raw_params.items()
        }
        arguments = ["run", graph, *(f"{key}={value}" for key, value in params.items())]
        yield (
            name,
            [*arguments, f"out={get_output_directory()}", "--quiet"],
            lambda graph=graph, params=params: Graph.load(graph, **params).run(out=get_output_directory()),
        )
    visit_directories = sorted((input_directory / "visits").iterdir())
    yield (
        "report",
        ["report", *visit_directories, "--out", get_output_directory()],
        lambda: write_recovery_report(visit_directories, get_output_directory()),
    )
    yield (
        "check",
        ["check", input_directory / "custom.yaml"],
        lambda: Graph.load(input_directory / "custom.yaml").check(),
    )
    yield "nodes", ["nodes"], None


def measure_cpu_seconds(function):
    """Call `function` with stderr suppressed, and return the CPU seconds that it used."""
    start_time = time.process_time()
    with contextlib.redirect_stderr(io.StringIO()):
        function()
    return time.process_time() - start_time


def main():
    """Parse the command line and print a Markdown row of CPU seconds and peak RSS per feature."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="data directory, as for benchmarks/accuracy")
    parser.add_argument("only", nargs="*", help="the features to time, by default all")
    parser.add_argument("--work", type=Path, help="directory that caches the generated inputs")
    arguments = parser.parse_args()
    print("| Feature | Command, small | Python, small | Command, large | Python, large | Peak MB, large |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory, run_indices = arguments.work or Path(temporary_directory), count()
        if not (work_directory / "large").exists():
            make_inputs(arguments.data, work_directory)
        runs_by_size = (
            iter_feature_runs(
                work_directory / size_name, lambda: Path(temporary_directory, f"out{next(run_indices)}")
            )
            for size_name in INPUT_SIZES
        )
        for small_run, large_run in zip(*runs_by_size, strict=True):
            feature_name, _, warmup_call = small_run
            if arguments.only and feature_name not in arguments.only:
                continue
            if warmup_call:
                measure_cpu_seconds(warmup_call)  # Excludes the one-time cost of imports.
            cells = []
            for _, command, function in (small_run, large_run):
                usage = measure_command([*HEMIFLOW_COMMAND, *command])
                cells += [
                    f"{usage.cpu_seconds:.2f}",
                    f"{measure_cpu_seconds(function):.2f}" if function else "",
                ]
            print(f"| {feature_name} | {' | '.join(cells)} | {usage.peak_rss_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
