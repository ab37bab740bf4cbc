"""Measures the `teach` and `drift` nodes through the engine, with their default settings.

python benchmarks/teaching.py teach         # accuracy with true and with random labels, on the simulated subject
python benchmarks/teaching.py simulated     # drift: long sessions and a slow droop, through the tracker
python benchmarks/teaching.py real DATA     # drift: the healthy videos in DATA/clips, and DATA/blinks
python benchmarks/teaching.py cost          # processing time per frame and per label
"""

import argparse
import csv
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from hemiflow import Graph
from hemiflow.engine.items import Event
from hemiflow.face.measures import CHANNELS, FacialMeasures
from hemiflow.face.monitoring.asymmetry_detector import RESTING_CHANNELS
from hemiflow.face.movements import EXAMINATION_MOVEMENTS
from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.face.tracking.tracker import FaceTracker
from hemiflow.learning.online.learner import LabeledSegment, OnlineLearner
from hemiflow.nodes.drift import DEFAULT_MIN_DRIFT_MM
from hemiflow.testing import make_list_source, run_node

FRAME_RATE_HZ = 10
MOUTH_CHANNEL = "asymmetry_mouth_corner_y_mm"
PER_SIDE_CHANNELS = [
    f"{name}_{side}_mm" for name in ("brow_height", "eye_gap", "mouth_corner_y") for side in ("left", "right")
]
TEACH_CHANNELS = Graph.load("teach").build_plan({"source": "simulated"}).nodes["teach"].settings["channels"]
LABELS = ("rest", "smile", "brow_raise", "eye_closure")


def measure_simulated_subject(subject, movements, update_subject=lambda subject, time_s: subject):
    """Track `subject` performing `movements`, and return a row of measures per frame.

    `update_subject(subject, time_s)` returns the subject to render at each time.
    """
    simulation = Simulation(subject, examination(movements))
    tracker, measures, channel_names = FaceTracker(), FacialMeasures(), [name for name, _ in CHANNELS]
    rows = []
    for time_s in (np.arange(round(simulation.duration * FRAME_RATE_HZ)) / FRAME_RATE_HZ).tolist():
        simulation.subject = update_subject(subject, time_s)
        values = measures.measure(tracker.track(simulation.frame(time_s)))
        rows.append({"time_s": time_s, **dict(zip(channel_names, values.tolist(), strict=True))})
    return rows


def make_command(time_s, name, label):
    """Return the viewer command `name` with the text `label`, as an event at `time_s`."""
    return Event(time_s, name, time_s, time_s, {"text": label})


def benchmark_teach_accuracy():
    """Print the accuracy of the `teach` node on four simulated subjects, with true and with random labels."""
    rng = np.random.default_rng(0)
    results = {"true labels": [], "random labels": [], "random labels, twice a second": []}
    for seed, (side, strength) in enumerate([("none", 1), ("left", 0.4), ("right", 0.1), ("both", 0.4)]):
        movements = rng.choice(LABELS, 60).tolist()
        efforts = rng.uniform(0.4, 1, 60)
        rows = measure_simulated_subject(
            Subject(side, strength, seed),
            movements,
            lambda subject, time_s, efforts=efforts: replace(subject, effort=efforts[int(time_s // 3)]),
        )

        def evaluate_commands(commands, rows=rows):
            return run_node("teach", rows, commands, labels=LABELS, channels=TEACH_CHANNELS)[-1]

        def make_interval_commands(labels):
            boundaries = [(1.01, "label_start"), (2.21, "label_end")]
            return [
                make_command(3 * step_index + offset_s, name, label)
                for step_index, label in enumerate(labels)
                for offset_s, name in boundaries
            ]

        results["true labels"].append(evaluate_commands(make_interval_commands(movements)))
        results["random labels"] += [
            evaluate_commands(make_interval_commands(rng.choice(LABELS, 60).tolist())) for _ in range(4)
        ]
        instant_commands = [
            make_command(time_s, "label", str(rng.choice(LABELS)))
            for time_s in np.arange(1.01, 100, 0.5).tolist()
        ]
        results["random labels, twice a second"].append(evaluate_commands(instant_commands))
    for name, scores in results.items():
        tested_count = sum(score["labels_tested"] for score in scores)
        accuracy, majority_accuracy = (
            sum(score[key] * score["labels_tested"] for score in scores) / tested_count
            for key in ("accuracy", "commonest_accuracy")
        )
        session_accuracies = ", ".join(f"{score['accuracy']:.0%}" for score in scores)
        print(
            f"{name}: {accuracy:.1%} of {tested_count:.0f}; majority class {majority_accuracy:.1%}; "
            f"per session {session_accuracies}"
        )


def detect_drift_events(rows, channels=RESTING_CHANNELS, **settings):
    """Run the `drift` node with `settings` on the `channels` of `rows`, and return the onset events."""
    rows = [{name: row[name] for name in ("time_s", *channels)} for row in rows]
    return [event for event in run_node("drift", rows, channels=channels, **settings) if event.end is None]


def report_false_alarms(title, sessions, channels=RESTING_CHANNELS, **settings):
    """Print, after `title`, the number of drift events in `sessions` for `channels` and the node's `settings`."""
    counts = {
        session_name: len(detect_drift_events(rows, channels, **settings))
        for session_name, rows in sessions.items()
    }
    total_minutes = sum(rows[-1]["time_s"] for rows in sessions.values()) / 60
    nonzero_counts = {session_name: count for session_name, count in counts.items() if count}
    print(
        f"{title}: {sum(counts.values())} events in {total_minutes:.0f} min of {len(counts)} sessions "
        f"{nonzero_counts or ''}"
    )


def report_droops(sessions):
    """Print the detection count and delay for a synthetic droop in each of `sessions`.

    The left mouth corner drops linearly during the third minute, and is monitored for three more minutes.
    """
    for droop_mm in (1.0, 3.0, 5.0):
        delays_s = []
        for rows in sessions.values():
            drooped_rows = [
                row | {MOUTH_CHANNEL: row[MOUTH_CHANNEL] - droop_mm * min(max(row["time_s"] / 60 - 2, 0), 1)}
                for row in rows
                if row["time_s"] < 360
            ]
            if events := [
                event
                for event in detect_drift_events(drooped_rows, [MOUTH_CHANNEL])
                if event.details["direction"] == "down" and event.time > 120
            ]:
                delays_s.append(events[0].time - 120 - 60 * min(DEFAULT_MIN_DRIFT_MM / droop_mm, 1))
        delay_text = (
            f", {np.median(delays_s):.0f} s after passing 2 mm (max {max(delays_s):.0f} s)"
            if delays_s
            else ""
        )
        print(f"a droop of {droop_mm:g} mm: detected in {len(delays_s)} of {len(sessions)}{delay_text}")


def benchmark_simulated_drift():
    """Print the false alarms and droop detections of the `drift` node on simulated sessions."""
    rng = np.random.default_rng(1)
    sessions = {}
    for seed, (side, strength) in enumerate([("none", 1), ("left", 0.4), ("right", 0)] * 2, start=10):
        # Each minute samples its movements from one pool: rest, all movements, or a small subset.
        movement_pools = [
            ["rest"],
            EXAMINATION_MOVEMENTS,
            [str(rng.choice(EXAMINATION_MOVEMENTS[1:]))],
            ["rest"],
            EXAMINATION_MOVEMENTS,
        ]
        movement_pools += [["smile"], ["eye_closure", "rest"], ["rest"]]
        movements = [
            str(rng.choice(movement_pools[pool_index]))
            for pool_index in rng.permutation(8)
            for _ in range(20)
        ]
        sessions[f"{side} {seed}"] = measure_simulated_subject(Subject(side, strength, seed), movements)
    report_false_alarms("left minus right", sessions)
    report_false_alarms("each side alone", sessions, PER_SIDE_CHANNELS)
    report_droops(sessions)
    rows = measure_simulated_subject(
        Subject("left", 0, droop=0),
        ["rest"] * 80,
        lambda subject, time_s: replace(subject, droop=0.8 * min(max(time_s / 60 - 1.5, 0), 1)),
    )
    print("rendered droop at rest: the mouth corner drops 4 mm from 90 to 150 s, passing 2 mm at 120 s")
    for event in detect_drift_events(rows):
        print(f"  {event.time:.0f} s: {event.details['message']}")


def splice_rows(clip_rows, rng, *, fraction, duration_minutes=10):
    """Return `duration_minutes` of rows, spliced from segments of `clip_rows` that last 1 to 2 s.

    Each minute samples from one window, chosen with `rng`, that covers `fraction` of the clip.
    """
    rows = []
    for _ in range(duration_minutes):
        window_length = max(round(fraction * len(clip_rows)), 2 * FRAME_RATE_HZ)
        window_start = rng.integers(len(clip_rows) - window_length + 1)
        window_rows = clip_rows[window_start : window_start + window_length]
        minute_rows = []
        while len(minute_rows) < 60 * FRAME_RATE_HZ:
            segment_start = rng.integers(len(window_rows))
            minute_rows += (window_rows + window_rows[::-1])[
                segment_start : segment_start + rng.integers(FRAME_RATE_HZ, 2 * FRAME_RATE_HZ)
            ]
        rows += minute_rows[: 60 * FRAME_RATE_HZ]
    return [row | {"time_s": index / FRAME_RATE_HZ} for index, row in enumerate(rows)]


def benchmark_real_drift(data_directory):
    """Print the false alarms and droop detections of the `drift` node on the recordings in `data_directory`."""
    rng = np.random.default_rng(1)
    clips = {}
    for path in sorted(data_directory.glob("clips/*.*")):
        graph = Graph().add("video", "video", uri=path).add("face", "face_tracker", "video")
        graph.add("measures", "facial_measures", "face")
        rows = list(
            graph.add("resampled", "resample", "measures", rate=FRAME_RATE_HZ, method="previous").stream(
                "resampled"
            )
        )
        if sum(row["valid"] == 1 for row in rows) >= 2 * FRAME_RATE_HZ:
            clips[path.stem] = rows
    for name, fraction in (("spliced evenly", 1), ("spliced from a changing half", 0.5)):
        sessions = {
            clip_name: splice_rows(clip_rows, rng, fraction=fraction)
            for clip_name, clip_rows in clips.items()
        }
        report_false_alarms(f"{name}, left minus right", sessions)
        report_false_alarms(f"{name}, each side alone", sessions, PER_SIDE_CHANNELS)
        report_droops(sessions)
    unspliced_sessions = {}
    for path in sorted(data_directory.glob("blinks/eyeblink8-*.csv")):
        rows = csv.DictReader(path.read_text().splitlines())
        unspliced_sessions[path.stem] = [
            {"time_s": int(row["frame"]) / 30, "ear": float(row["ear"] or "nan")} for row in rows
        ]
    # An aspect ratio of 0.07 is 2 mm on an eye 28 mm wide.
    report_false_alarms("unspliced eye aspect ratio", unspliced_sessions, ["ear"], least=0.07)


def benchmark_processing_time():
    """Print the time per frame of the `teach` and `drift` nodes, and the time to learn one labeled segment."""
    clip_rows = measure_simulated_subject(Subject(), LABELS)
    rows = [clip_rows[index // 3 % len(clip_rows)] | {"time_s": index / 30} for index in range(30 * 600)]
    commands = [make_command(3 * step_index + 2, "label", label) for step_index, label in enumerate(LABELS)]
    graph = Graph().add("measures", make_list_source(rows)).add("commands", make_list_source(commands))
    graph.add("teach", "teach", ["measures", "commands"], labels=LABELS, channels=TEACH_CHANNELS)
    report = graph.add("drift", "drift", "measures").run()
    for name in ("teach", "drift"):
        print(f"{name}: {1000 * report['nodes'][name]['seconds'] / len(rows):.3f} ms per frame")
    rng = np.random.default_rng(0)
    for segment_count, channel_count, label_count in ((10, 13, 4), (5000, 13, 4), (100, 200, 12)):
        segments = [
            LabeledSegment(
                str(index % label_count), index, index + 0.5, rng.normal(size=(15, channel_count)).tolist(), 0
            )
            for index in range(segment_count)
        ]
        learner = OnlineLearner(["mm"] * channel_count, segments[:-1])
        start_time = time.perf_counter()
        learner.learn_segment(segments[-1])
        elapsed_ms = 1000 * (time.perf_counter() - start_time)
        print(f"segment {segment_count}, {channel_count} channels, {label_count} labels: {elapsed_ms:.0f} ms")


def main():
    """Parse the command line and run the selected benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["teach", "simulated", "real", "cost"])
    parser.add_argument("data", type=Path, nargs="?")
    arguments = parser.parse_args()
    if arguments.part == "real" and not arguments.data:
        parser.error('part "real" requires the data directory argument')
    benchmarks = {
        "teach": benchmark_teach_accuracy,
        "simulated": benchmark_simulated_drift,
        "real": lambda: benchmark_real_drift(arguments.data),
        "cost": benchmark_processing_time,
    }
    benchmarks[arguments.part]()


if __name__ == "__main__":
    main()
