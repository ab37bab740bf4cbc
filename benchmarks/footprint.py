"""Measures peak RSS on a 20 s and a 200 s clip, and the latency of `--help` and `check`."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import HEMIFLOW_COMMAND, make_clip, measure_command, write_looped_clip

with tempfile.TemporaryDirectory() as temporary_directory:
    work_directory = Path(temporary_directory)
    short_clip_path = make_clip(
        work_directory / "short.mp4", sys.argv[1] if sys.argv[1:] else "simulated", 720, 20
    )
    for duration_s, clip_path in (
        (20, short_clip_path),
        (200, write_looped_clip(short_clip_path, 10, work_directory / "long.mp4")),
    ):
        command = [
            *HEMIFLOW_COMMAND,
            "run",
            "measure",
            f"source={clip_path}",
            f"out={work_directory / clip_path.stem}",
            "landmarks=true",
            "-q",
        ]
        print(f"measure on {duration_s} s of 720p: {measure_command(command).peak_rss_mb:.0f} MB")
    (work_directory / "custom.yaml").write_text("include: measure\n")
    for arguments in (
        ["--help"],
        ["check", "measure"],
        ["check", work_directory / "custom.yaml", f"source={short_clip_path}"],
    ):
        elapsed_s = median(measure_command([*HEMIFLOW_COMMAND, *arguments]).elapsed_s for _ in range(7))
        command_line = " ".join(map(str, arguments)).replace(temporary_directory + "/", "")
        print(f"hemiflow {command_line}: {elapsed_s:.2f} s")
