"""Tests where the description of a feature method stops."""

import pytest

from hemiflow import Graph
from hemiflow.builtin_nodes import CATALOG
from hemiflow.learning.feature_method import FeatureOrigin, describe_method
from hemiflow.nodes.face import FacialMeasuresNode


class CustomMeasures(FacialMeasuresNode):
    pass


def describe_smoothed_features(node_type, **settings):
    graph = Graph().add("video", "simulated").add("face", "face_tracker", "video")
    graph.add("measures", node_type, "face", **settings).add("features", "smooth", "measures", over="1 s")
    return describe_method(graph.build_plan({}).nodes, ["features"])


@pytest.mark.parametrize(
    ("node_type", "expected_origin"),
    [
        ("facial_measures", []),
        ("animation_units", [("animation_units", {"from": "video"})]),
        (CustomMeasures, [("CustomMeasures", {"pupil_distance_mm": 60})]),
    ],
)
def test_method_stops_at_declared_origin(node_type, expected_origin):
    method = describe_smoothed_features(node_type, pupil_distance_mm=60)
    assert method == [("smooth", {"over": 1.0}), *expected_origin]


def test_builtin_origins_match_stored_models():
    origins = {
        name
        for name in CATALOG.list_node_types()
        if issubclass(CATALOG.resolve_node_type(name), FeatureOrigin)
    }
    assert origins == {
        "animation_units",
        "blinks",
        "examination",
        "examination_features",
        "face_tracker",
        "facial_measures",
    }
