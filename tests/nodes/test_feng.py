"""Tests of the `feng` node."""

import numpy as np
import pytest
from helpers.examinations import make_ground_truth_faces

from hemiflow.engine.items import Gap
from hemiflow.face.face import Face
from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.subject import Subject
from hemiflow.nodes.feng import FengNode
from hemiflow.testing import run_node


def make_eye_closure_faces():
    steps = examination(["rest", "eye_closure", "rest", "rest"], step_s=2)
    return make_ground_truth_faces(Subject("left", 0, sway=0, droop=0, blinking=False), steps)


def test_frechet_distance_reflects_unilateral_closure_for_one_window():
    rows = run_node(FengNode, make_eye_closure_faces(), window="3s")
    closure_row = rows[30]
    assert closure_row["amplified_ear_right"] < 0.02
    assert closure_row["amplified_ear_left"] > 0.3
    assert rows[50]["ear_frechet"] == pytest.approx(closure_row["amplified_ear_left"], abs=0.03)
    assert max(rows[10]["ear_frechet"], rows[-1]["ear_frechet"]) < 0.03


def test_gap_clears_window_and_missing_face_outputs_nan():
    rows = run_node(
        FengNode,
        [
            *make_eye_closure_faces()[:45],
            Gap(4.45, "cut"),
            make_eye_closure_faces()[45],
            Face.make_missing(4.6),
        ],
    )
    assert rows[-3]["ear_frechet"] > 0.3
    assert 10 * rows[-2]["ear_frechet"] < 0.3
    assert np.isnan(rows[-1]["ear_frechet"])
