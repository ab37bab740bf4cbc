"""Runs the `watch` graph on healthy and on weak faces, and counts its alerts, reported sides and blinks.

python benchmarks/alerts.py DATA    # the videos in DATA/clips and DATA/half-still
python benchmarks/alerts.py         # the simulated subject
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hemiflow import Graph
from hemiflow.face.anatomy import SIDES
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject, WeakSide

SIDE_BY_SIGN = {"1": "left", "-1": "right", "0": "none"}
SIMULATED_CONDITIONS: list[tuple[WeakSide, float]] = [
    *[("none", 1.0)] * 8,
    *((side, strength) for strength in (0.0, 0.2, 0.4, 0.6, 0.7) for side in ("left", "right")),
    ("both", 0.2),
    ("both", 0.4),
]


class AlertCase(NamedTuple):
    """A video source, its table group and its true weak side. `subject` is set for simulated sources only."""

    group: str
    source: str
    weak_side: str
    subject: Subject | None = None


def iter_real_cases(data_directory: Path) -> Iterator[AlertCase]:
    """Yield a case for each healthy clip and half-still video in `data_directory`."""
    for path in sorted(data_directory.glob("clips/*.*")):
        yield AlertCase("Healthy clips", str(path), "none")
    for path in sorted(data_directory.glob("half-still/*.mp4")):
        side = path.stem.rpartition("-")[2]
        yield AlertCase(
            "Examinations, unaltered" if side == "none" else "Examinations, half still", str(path), side
        )


def iter_simulated_cases() -> Iterator[AlertCase]:
    """Yield a case for each of `SIMULATED_CONDITIONS`."""
    for seed, (side, strength) in enumerate(SIMULATED_CONDITIONS, start=20):
        group = {"none": "healthy", "both": "both sides weak"}.get(side, "one side weak")
        source = f"simulated:side={side},strength={strength},seed={seed}"
        yield AlertCase(f"Simulated, {group}", source, side, Subject(side, strength, seed))


def iter_outcomes(case: AlertCase) -> Iterator[str]:
    """Run `watch` on `case`, and yield a label for each outcome. Only the labels of errors contain uppercase."""
    with TemporaryDirectory() as output_directory:
        Graph.load("watch").run(source=case.source, out=output_directory)
        alerts, blinks, symmetry = (
            list(csv.DictReader(Path(output_directory, f"{name}.csv").read_text().splitlines()))
            for name in ("alerts", "blinks", "symmetry")
        )
    yield "runs"
    for name, side in {(row["event"], row["side"]) for row in alerts if row["event"] != "face_lost"}:
        yield f"{name}: {classify_reported_side(side, case)}"
    for region in ("brow", "eye", "smile"):
        for sign in {row[f"{region}_weaker_side"] for row in symmetry} - {""}:
            yield f"regions reported: {classify_reported_side(SIDE_BY_SIGN[sign], case)}"
    if case.subject:
        expected_count = len(Simulation(case.subject, size=(64, 64)).blinks)
        for side in SIDES:
            strength = case.subject.strength if case.weak_side in (side, "both") else 1
            blink_count = sum(row[f"duration_{side}_s"] != "" for row in blinks)
            complete_count = sum(row[f"complete_{side}"] == "1" for row in blinks)
            expected = (expected_count, expected_count * (strength > 0), expected_count * (strength == 1))
            is_correct = (len(blinks), blink_count, complete_count) == expected
            yield f"blink counts per eye: {'correct' if is_correct else 'WRONG'}"


def classify_reported_side(reported_side: str, case: AlertCase) -> str:
    """Return the outcome label for `reported_side`, given the true weak side of `case`."""
    if reported_side == case.weak_side:
        return "correct"
    if case.weak_side == "none":
        return "FLAGGED"
    return {"": "no side", "none": "WITHIN NORMAL"}.get(reported_side, "WRONG SIDE")


def main() -> None:
    """Parse the command line, and print each case's errors and each group's outcome counts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    data_directory = parser.parse_args().data
    counts_by_group: dict[str, Counter[str]] = defaultdict(Counter)
    for case in iter_real_cases(data_directory) if data_directory else iter_simulated_cases():
        case_outcomes = list(iter_outcomes(case))
        counts_by_group[case.group].update(case_outcomes)
        if errors := [outcome for outcome in case_outcomes if outcome != outcome.lower()]:
            print(f"{Path(case.source).name}: {'; '.join(errors)}")
    for group, counts in counts_by_group.items():
        print(f"\n{group}", *(f"{count:4} {outcome}" for outcome, count in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    main()
