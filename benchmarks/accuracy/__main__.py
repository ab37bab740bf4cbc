"""Measures how accurately each side of the face is tracked independently, and prints a Markdown table."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

import agreement
import checks
from analyzer import ClipAnalyzer
from baseline import BaselineTracker
from cases import CaseFactory

from hemiflow.face.tracking.tracker import FaceTracker

CHECKS = checks.CHECKS | {
    "openface": agreement.compare_with_openface,
    "mediapipe": agreement.compare_with_mediapipe,
}


def main():
    """Parse the command line and print the rows of the selected checks."""
    parser = argparse.ArgumentParser(prog="python benchmarks/accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="directory with clips/, half-still/, models/ and openface/")
    parser.add_argument("--model", type=Path, help="face_landmarker.task, to measure Face Mesh V2")
    parser.add_argument("--plain", action="store_true", help="measure the model alone, one pass per frame")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--work", type=Path, help="directory that caches the derived clips")
    arguments = parser.parse_args()
    analyzer = ClipAnalyzer((BaselineTracker if arguments.plain else FaceTracker)(arguments.model))
    with tempfile.TemporaryDirectory() as temporary_directory:
        case_factory = CaseFactory(arguments.data, arguments.work or Path(temporary_directory))
        case_factory.work_directory.mkdir(parents=True, exist_ok=True)
        print("| Check | Cases | Median | Worst | Target |\n|---|--:|--:|--:|---|")
        for check_name in arguments.only:
            for row in CHECKS[check_name](case_factory, analyzer):
                decimals = 2 if row.description.endswith(("(mm)", "(px)")) else 1
                median, worst = np.median(row.values), row.worst_case_reducer(row.values)
                statistics = f"{median:.{decimals}f} | {worst:.{decimals}f}"
                print(f"| {row.description} | {len(row.values)} | {statistics} | {row.target} |", flush=True)


main()
