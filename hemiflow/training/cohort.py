"""Generates a simulated cohort: examinations tracked like any video, labeled from their ground-truth strength."""

from bisect import bisect_right
from pathlib import Path
from typing import Any

import numpy as np

from hemiflow.engine.files import make_file_exists_error, write_result_atomically
from hemiflow.face.movements import EXAMINATION_MOVEMENTS
from hemiflow.face.simulation.script import examination
from hemiflow.face.tracking.model_files import fetch_models
from hemiflow.graph import Graph
from hemiflow.media.csv_text import format_csv_row
from hemiflow.training.parallel import run_parallel_jobs

# The minimum strength for each of the eye scores 5 to 1.
_EYE_SCORE_THRESHOLDS = (0.08, 0.25, 0.5, 0.75, 0.9)
# Each grade alternates between two ranges, so that every eye score occurs.
_STRENGTH_RANGES_BY_GRADE = {
    "mild": ((0.75, 0.79), (0.56, 0.74)),
    "moderate": ((0.26, 0.49), (0.26, 0.54)),
    "severe": ((0, 0.07), (0.09, 0.24)),
}
_LABEL_CYCLE = (
    "normal",
    "left_mild",
    "right_moderate",
    "left_severe",
    "normal",
    "right_mild",
    "left_moderate",
    "right_severe",
)
_MOVEMENTS = [name for name in EXAMINATION_MOVEMENTS if name not in ("tight_eye_closure", "snarl")]
_FRAME_RATE_HZ = 15


def write_cohort(output_directory: Path, subject_count: int, seed: int) -> Path:
    """Write `subject_count` recordings, steps.csv and labels.csv to `output_directory`, randomized by `seed`.

    Returns:
        The path of labels.csv.

    Raises:
        OutputError: labels.csv already exists, or a file cannot be written.
    """
    labels_path = output_directory / "labels.csv"
    if labels_path.exists():
        raise make_file_exists_error(labels_path)
    fetch_models()
    subjects = [_generate_subject(subject_index, seed) for subject_index in range(subject_count)]
    run_parallel_jobs(
        _record_examination,
        [(output_directory / row["path"], source_settings) for row, source_settings in subjects],
        "Simulating",
    )
    steps = [(step.movement, step.start_s, step.end_s) for step in examination(_MOVEMENTS)]
    _write_csv(output_directory / "steps.csv", [("movement", "start_s", "end_s"), *steps])
    _write_csv(labels_path, [subjects[0][0], *(row.values() for row, _ in subjects)])
    return labels_path


def _generate_subject(subject_index: int, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the labels.csv row and the `simulated` source's settings for the subject at `subject_index`."""
    rng = np.random.default_rng([seed, subject_index])
    category = _LABEL_CYCLE[subject_index % len(_LABEL_CYCLE)]
    side, _, grade = category.rpartition("_")
    strength_ranges = _STRENGTH_RANGES_BY_GRADE.get(grade, ((0.92, 1), (0.92, 1)))
    strength = round(rng.uniform(*strength_ranges[subject_index // len(_LABEL_CYCLE) % 2]), 3)
    source_settings = {
        "side": side or str(rng.choice(["left", "right"])),
        "strength": strength,
        "seed": 10_000 * seed + subject_index,
        "effort": rng.uniform(0.93, 1),
        "droop": rng.uniform(0.3, 1),
        "synkinesis": rng.uniform(0, 0.3) * bool(side),
    }
    row = {
        "path": f"simulated-{subject_index + 1:03}.hemiflow",
        "subject": f"simulated-{subject_index + 1:03}",
        "label": category,
        "palsy": "palsy" if side else "healthy",
        "level": "healthy" if not side else "slight" if strength >= 0.4 else "strong",
        "eye_score": 6 - bisect_right(_EYE_SCORE_THRESHOLDS, strength),
        "strength": strength,
        "steps": "steps.csv",
    }
    return row, source_settings


def _record_examination(path: Path, source_settings: dict[str, Any]) -> None:
    graph = Graph().add("video", "simulated", movements=_MOVEMENTS, rate=_FRAME_RATE_HZ, **source_settings)
    graph.add("face", "face_tracker", "video").add("recording", "recording", "face", path=path).run()


def _write_csv(path: Path, rows: list[Any]) -> None:
    write_result_atomically(path, "".join(f"{format_csv_row(row)}\n" for row in rows).encode())
