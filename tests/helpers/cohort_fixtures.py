"""Fixtures for training on a simulated cohort."""

import pytest
from joblib import parallel_config

from helpers.examinations import EXAMINATION_STEPS, make_ground_truth_faces
from hemiflow.face.simulation.subject import Subject

WEAKNESS_BY_LABEL = {
    "normal": ("none", 1.0),
    "left_severe": ("left", 0.15),
    "right_moderate": ("right", 0.45),
}


@pytest.fixture(autouse=True)
def sequential_backend():
    """Runs joblib jobs in the test process."""
    with parallel_config(backend="sequential"):
        yield


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """The path of a labels.csv for twelve simulated subjects' ground-truth landmark tables."""
    directory = tmp_path_factory.mktemp("cohort")
    header = ",".join(["time_s", *(f"{axis}_{index}" for index in range(68) for axis in "xy")])
    labels = ["path,subject,label,eye_score,steps"]
    for subject_index in range(12):
        label = list(WEAKNESS_BY_LABEL)[subject_index % 3]
        faces = make_ground_truth_faces(Subject(*WEAKNESS_BY_LABEL[label], seed=subject_index))
        rows = (
            ",".join(f"{value:.3f}" for value in (face.time, *face.landmarks68().ravel())) for face in faces
        )
        (directory / f"{subject_index}.csv").write_text("\n".join([header, *rows, ""]))
        labels.append(
            f"{subject_index}.csv,S{subject_index},{label},{(1, 5, 4)[subject_index % 3]},steps.csv"
        )
    steps = (f"{step.movement},{step.start_s},{step.end_s}" for step in EXAMINATION_STEPS)
    (directory / "steps.csv").write_text("\n".join(["movement,start_s,end_s", *steps, ""]))
    (directory / "labels.csv").write_text("\n".join([*labels, ""]))
    return directory / "labels.csv"
