"""Tests of the `animation_units` node."""

import numpy as np
import pytest
from helpers.examinations import make_ground_truth_faces

from hemiflow import Graph, HemiflowError
from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES
from hemiflow.face.face import Face
from hemiflow.face.movements import Step
from hemiflow.face.simulation.subject import Subject
from hemiflow.nodes.animation_units import AnimationUnitsNode
from hemiflow.testing import make_list_source, run_node

LEFT_PARALYSIS_SUBJECT = Subject("left", 0, sway=0, droop=0, blinking=False)


@pytest.mark.parametrize(
    ("frame_index", "unit", "expected"),
    [(30, "brow_lowerer", -0.8), (50, "eye_closed", 1), (90, "lip_corner_puller", 0.9)],
)
def test_units_are_estimated_separately_for_each_side(frame_index, unit, expected):
    row = run_node(AnimationUnitsNode, make_ground_truth_faces(LEFT_PARALYSIS_SUBJECT))[frame_index]
    assert (row[f"au_{unit}_left"], row[f"au_{unit}_right"]) == pytest.approx((0, expected), abs=0.13)
    assert np.isnan(row["au_cheek_puff_left"])


def test_estimates_recover_when_session_starts_in_smile():
    faces = make_ground_truth_faces(
        LEFT_PARALYSIS_SUBJECT, (Step("smile", 0, 3), Step("rest", 3, 6), Step("smile", 6, 9))
    )[10:]
    rows = run_node(AnimationUnitsNode, faces)
    assert rows[65]["au_lip_corner_puller_right"] - rows[45]["au_lip_corner_puller_right"] > 0.7


def test_units_are_missing_without_face():
    [row] = run_node(AnimationUnitsNode, [Face.make_missing(0)])
    assert np.isnan([row[name] for name in ANIMATION_UNIT_NAMES]).all()


def test_table_columns_are_mapped_to_unit_names():
    [row] = run_node(AnimationUnitsNode, [{f"fau{number}": number / 100 for number in range(17, 0, -1)}])
    assert [row[name] for name in ANIMATION_UNIT_NAMES] == [number / 100 for number in range(1, 18)]


def test_incomplete_unit_table_is_rejected():
    with pytest.raises(HemiflowError, match="FAU1 to FAU17"):
        run_node(AnimationUnitsNode, [{"fau1": 0}])


def test_replay_restores_recorded_pupil_distance(tmp_path):
    def collect_lip_corner_units(graph, **settings):
        graph.add("units", AnimationUnitsNode, "faces", **settings)
        return [row["au_lip_corner_puller_right"] for row in graph.stream("units")]

    path, faces = (
        tmp_path / "faces.hemiflow",
        make_list_source(make_ground_truth_faces(LEFT_PARALYSIS_SUBJECT)),
    )
    expected = collect_lip_corner_units(
        Graph().add("faces", faces).add("recording", "recording", "faces", path=path), pupil_distance_mm=45
    )
    assert collect_lip_corner_units(Graph().add("faces", "replay", path=path)) == expected
    assert expected != collect_lip_corner_units(Graph().add("faces", faces))
