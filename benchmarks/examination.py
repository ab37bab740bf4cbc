"""Grades real and simulated examinations, with and without step annotations, and prints Markdown tables.

python benchmarks/examination.py DATA [--only GROUP ...] [--work DIR]
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import numpy as np

sys.path.append(str(Path(__file__).parent / "accuracy"))

from cases import CaseFactory
from clips import read_frames

from hemiflow.face.anatomy import SIDES
from hemiflow.face.examination.examiner import Examiner
from hemiflow.face.face import Face
from hemiflow.face.movements import EXAMINATION_MOVEMENTS, Step
from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.face.tracking.cheeks import CheekContourTracker
from hemiflow.face.tracking.tracker import FaceTracker
from hemiflow.media.frame import Frame

SIMULATED_FPS = 15
# Each range is at least 7 percentage points from every severity threshold.
STRENGTH_RANGES = {"mild": (0.62, 0.73), "moderate": (0.32, 0.48), "severe": (0.0, 0.18)}
NO_SIDE_CATEGORIES = ("normal", "undetermined")


@dataclass(frozen=True)
class ExaminationCase:
    """One examination and its expected result. `group` is its table row, and `name` keys its face cache."""

    group: str
    name: str
    load_frames: Callable[[], Iterable[Frame]]
    steps: tuple[Step, ...] | None
    expected_categories: tuple[str, ...]
    is_urgent: bool = False
    simulation: Simulation | None = None


def iter_half_still_cases(group, subjects):
    """Yield a case in `group` for each clip in `subjects`, an iterable of clips keyed by immobile side."""
    for clips_by_side in subjects:
        for side, clip in clips_by_side.items():
            steps = tuple(Step(name, *interval) for name, interval in clip.steps.items())
            # A finding requires at least two movements besides rest.
            expected_categories = (f"{side}_severe",) if len(steps) > 2 else ("undetermined",)
            kind = "unaltered" if side == "none" else "one side still"
            kind += ", one movement" * (len(steps) == 2)
            load_frames = partial(read_frames, clip.path)
            yield ExaminationCase(
                f"{group}, {kind}",
                clip.path.stem,
                load_frames,
                steps,
                NO_SIDE_CATEGORIES if side == "none" else expected_categories,
            )


def iter_healthy_clip_cases(case_factory):
    """Yield a case without steps for each healthy clip in the data directory of `case_factory`."""
    for path in sorted(case_factory.data_directory.glob("clips/*.*")):
        yield ExaminationCase(
            "Healthy clips", path.stem, partial(read_frames, path), None, NO_SIDE_CATEGORIES
        )


def make_simulated_case(
    group, subject, expected_categories, steps=None, *, reaction_delay_s=0.0, is_urgent=False
):
    """Return a simulated case in `group` that should be graded as one of `expected_categories`.

    The seed of `subject` determines appearance, lighting, sway, pose, droop, noise and, if `steps` is None, the
    movement order. The subject lags the steps by `reaction_delay_s`. `is_urgent` requires an urgent result.
    """
    rng = np.random.default_rng(subject.seed)
    sway, droop, noise, yaw, pitch, roll = rng.uniform(
        (0.3, 0, 0.5, -6, -6, -5), (1.8, 1, 4, 6, 6, 5)
    ).tolist()
    subject = replace(subject, sway=sway, droop=droop, noise=noise, pose=Pose(yaw, pitch, roll))
    steps = steps or examination(rng.permutation(EXAMINATION_MOVEMENTS).tolist())
    performed_steps = [
        Step(step.movement, step.start_s + reaction_delay_s, step.end_s + reaction_delay_s) for step in steps
    ]
    simulation = Simulation(subject, performed_steps)

    def render_frames():
        return (
            simulation.frame(index / SIMULATED_FPS) for index in range(round(steps[-1].end_s * SIMULATED_FPS))
        )

    return ExaminationCase(
        f"Simulated, {group}",
        f"simulated-{subject.seed}",
        render_frames,
        steps,
        expected_categories,
        is_urgent,
        simulation,
    )


def iter_cohort_cases(first_seed, case_count):
    """Yield `case_count` simulated cases, seeded from `first_seed`, that cycle through the seven categories."""
    conditions = [("none", None), *((side, severity) for severity in STRENGTH_RANGES for side in SIDES)]
    for seed in range(first_seed, first_seed + case_count):
        side, severity = conditions[seed % 7]
        strength = np.random.default_rng([seed, 1]).uniform(*STRENGTH_RANGES[severity]) if severity else 1
        category = f"{side}_{severity}" if severity else "normal"
        yield make_simulated_case(severity or "healthy", Subject(side, strength, seed), (category,))


def iter_hard_cases():
    """Yield simulated cases: bilateral, low effort, forehead spared, synkinesis, delayed, and no rest step."""
    for index, (strength, severity) in enumerate(
        [(0.1, "severe"), (0.35, "moderate"), (0.45, "moderate")] * 2
    ):
        side = SIDES[index % 2]
        weak_subject, categories = Subject(side, strength), (f"{side}_{severity}",)

        def reseed_subject(subject, first_seed, index=index, **changes):
            return replace(subject, seed=first_seed + index, **changes)

        bilateral_subject = reseed_subject(Subject("both", 0.2 + 0.1 * index), 200)
        yield make_simulated_case("both sides weak", bilateral_subject, ("bilateral",), is_urgent=True)
        yield make_simulated_case(
            "little effort", reseed_subject(Subject("none", effort=0.1 * index), 210), ("undetermined",)
        )
        yield make_simulated_case(
            "forehead spared",
            reseed_subject(weak_subject, 220, forehead_spared=True),
            categories,
            is_urgent=True,
        )
        yield make_simulated_case(
            "synkinesis", reseed_subject(weak_subject, 230, synkinesis=0.5 + 0.1 * index), categories
        )
        yield make_simulated_case(
            "a second late", reseed_subject(weak_subject, 240), categories, reaction_delay_s=1.0
        )
        if index < 2:
            yield make_simulated_case(
                "no rest step",
                reseed_subject(weak_subject, 250),
                ("undetermined",),
                examination(EXAMINATION_MOVEMENTS[1:]),
            )


CASE_GROUPS = {
    "half-still": lambda case_factory: iter_half_still_cases(
        "Half-still videos", case_factory.iter_half_still_clips()
    ),
    "composites": lambda case_factory: iter_half_still_cases(
        "Composites of other people", case_factory.iter_composite_clips()
    ),
    "clips": iter_healthy_clip_cases,
    "cohort": lambda case_factory: iter_cohort_cases(100, 70),
    "hard": lambda case_factory: iter_hard_cases(),
}


@cache
def get_tracker():
    """Return the face tracker that all cases share."""
    return FaceTracker()


def load_tracked_faces(case, work_directory):
    """Return the tracked faces of `case`, cached in `work_directory`."""
    cache_path = work_directory / f"{case.name}.faces"
    if not cache_path.exists():
        get_tracker().forget()
        cache_path.write_bytes(
            msgpack.packb([get_tracker().track(frame).to_record() for frame in case.load_frames()])
        )
    return [Face.from_record(record) for record in msgpack.unpackb(cache_path.read_bytes())]


def make_examiner(faces):
    """Return an `Examiner` to which `faces` have been added."""
    examiner = Examiner()
    for face in faces:
        examiner.add_face(face)
    return examiner


def iter_outcomes(case, result):
    """Yield the names of the table columns in which `result` counts for `case`."""
    category, side = result["category"], result["affected_side"]
    expected_sides = {
        {"normal": "none", "bilateral": "both"}.get(expected, expected.split("_")[0])
        for expected in case.expected_categories
    }
    yield "Runs"
    if category in case.expected_categories and (result["urgent"] or not case.is_urgent):
        yield "Correct"
    if result["urgent"]:
        yield "Urgent"
    if side == "undetermined":
        yield "Undetermined"
    elif side not in expected_sides:
        yield "Graded healthy" if side == "none" else "Wrong side"


def iter_metrics(case, result):
    """Yield the (name, value) pairs of the secondary metrics of `result` for `case`."""
    if case.group == "Healthy clips":
        yield (
            "Healthy clips in which a cheek puff is detected",
            bool(result["movements"]["cheek_puff"]["steps"]),
        )
    if case.group == "Half-still videos, unaltered":
        for movement in {step.movement for step in case.steps} - {"rest"}:
            yield (
                "Classifier correct, half-still `none` videos",
                result["gaber"]["ability"][movement] == "yes",
            )
    if not case.simulation or result["affected_side"] not in (*SIDES, "none"):
        return
    subject = case.simulation.subject
    if subject.side == "none":
        for ability in result["gaber"]["ability"].values():
            yield "Classifier correct, simulated healthy", ability == "yes"
    else:
        yield "Ratio error (points), simulated", abs(result["share_percent"] - 100 * subject.strength)
        has_synkinesis = any(entry["side"] for entry in result["synkinesis"])
        yield (
            f"Synkinesis reported, simulated {'with' if subject.synkinesis else 'without'} it",
            has_synkinesis,
        )
    puff = result["movements"]["cheek_puff"]
    yield "Cheek puff measured, simulated", puff["status"] == "measured"
    if puff["status"] == "measured":
        ground_truth = case.simulation.renderer.truth(subject.expression("cheek_puff"))
        for side in SIDES:
            error_mm = abs(puff[f"{side}_mm"] - ground_truth[f"cheek_puff_{side}_mm"])
            yield "Cheek puff error (mm), simulated", error_mm


def benchmark_examiner(work_directory):
    """Print the examiner's processing time on 2 minutes at 30 fps, looped from a case cached in `work_directory`."""
    case = next(iter_cohort_cases(100, 1))
    tracked_faces = load_tracked_faces(case, work_directory)
    faces = [
        replace(tracked_faces[index // 2 % len(tracked_faces)], time=index / 30) for index in range(3600)
    ]
    steps = examination([step.movement for step in case.steps] * 5)
    start_time = time.perf_counter()
    examiner = make_examiner(faces)
    print(f"\nAdding a face: {(time.perf_counter() - start_time) / len(faces) * 1000:.2f} ms")
    for condition, provided_steps in (("with", steps), ("without", None)):
        start_time = time.perf_counter()
        examiner.result(provided_steps)
        print(f"The result of 2 minutes, {condition} steps: {time.perf_counter() - start_time:.2f} s")


def benchmark_cheek_tracker():
    """Print the cheek contour tracker's time per 720p frame."""
    frames = [Simulation(Subject(), size=(1280, 720)).frame(0)] * 600
    get_tracker().forget()
    mesh = get_tracker().track(frames[0]).points.astype(float)
    cheek_tracker = CheekContourTracker(frames[0], mesh)
    frames = [replace(frame, time=index / 30) for index, frame in enumerate(frames)]
    start_time = time.perf_counter()
    for frame in frames:
        cheek_tracker.measure_displacements(frame, mesh)
    print(
        f"Cheek tracking at 720p: {(time.perf_counter() - start_time) / len(frames) * 1000:.3f} ms per frame"
    )


def main():
    """Parse the command line, grade the selected groups, and print the incorrect results and the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with clips/, half-still/, models/ and openface/")
    parser.add_argument("--only", nargs="+", choices=[*CASE_GROUPS, "speed"], default=[*CASE_GROUPS, "speed"])
    parser.add_argument("--work", type=Path, help="directory that caches derived clips and tracked faces")
    arguments = parser.parse_args()
    outcome_counts, metrics = defaultdict(Counter), defaultdict(list)
    with TemporaryDirectory() as temporary_directory:
        case_factory = CaseFactory(arguments.data, arguments.work or Path(temporary_directory))
        case_factory.work_directory.mkdir(parents=True, exist_ok=True)
        for case in (
            case for name in arguments.only if name in CASE_GROUPS for case in CASE_GROUPS[name](case_factory)
        ):
            examiner = make_examiner(load_tracked_faces(case, case_factory.work_directory))
            has_rest = any(step.movement == "rest" for step in case.steps or ())
            for steps in (case.steps, None) if has_rest else (case.steps,):
                result = examiner.result(steps)
                outcome_names = list(iter_outcomes(case, result))
                outcome_counts[case.group, result["steps_from"]].update(outcome_names)
                if "Correct" not in outcome_names:
                    print(f"{case.name} ({case.group}), steps {result['steps_from']}: {result['finding']}")
                for name, value in iter_metrics(case, result) if steps == case.steps else ():
                    metrics[name].append(value)
        print_tables(outcome_counts, metrics)
        if "speed" in arguments.only:
            benchmark_examiner(case_factory.work_directory)
            benchmark_cheek_tracker()


def print_tables(outcome_counts, metrics):
    """Print `outcome_counts`, keyed by group and origin of the steps, and `metrics` as Markdown tables."""
    columns = ("Runs", "Correct", "Undetermined", "Wrong side", "Graded healthy", "Urgent")
    print(f"\n| Cases | Steps | {' | '.join(columns)} |\n|---|---|{'--:|' * len(columns)}")
    for (group, steps_origin), counts in outcome_counts.items():
        print(f"| {group} | {steps_origin} | {' | '.join(str(counts[column]) for column in columns)} |")
    print("\n| Metric | Result |\n|---|---|")
    for name, values in metrics.items():
        distribution = f"median {np.median(values):.1f}, worst {max(values):.1f}"
        summary = f"{sum(values)} of {len(values)}" if isinstance(values[0], bool) else distribution
        print(f"| {name} | {summary} |")


if __name__ == "__main__":
    main()
