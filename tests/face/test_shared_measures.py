"""Tests of the calibration that the consumers of a face stream share."""

import numpy as np
import pytest
from helpers.examinations import make_ground_truth_faces

from hemiflow.face.measures import FacialMeasures
from hemiflow.face.shared_measures import MeasuresRegistry
from hemiflow.face.simulation.subject import Subject
from hemiflow.graph import Graph
from hemiflow.testing import make_list_source


@pytest.fixture
def faces():
    return make_ground_truth_faces(Subject("left"))[:20]


@pytest.fixture
def measure_calls(monkeypatch):
    """The `FacialMeasures` instance of every call to `measure_face`."""
    calls, measure_face = [], FacialMeasures.measure_face

    def record_call(measures, face):
        calls.append(measures)
        return measure_face(measures, face)

    monkeypatch.setattr(FacialMeasures, "measure_face", record_call)
    return calls


def test_lagging_subscription_receives_each_measurement_of_a_batch(faces):
    registry = MeasuresRegistry()
    first, second = registry.subscribe("face", None), registry.subscribe("face", None)
    expected = [first.measure_face(face) for face in faces]
    assert all(second.measure_face(measured_face.face) is measured_face for measured_face in expected)


def test_shared_measurements_equal_those_of_a_private_instance(faces):
    registry, private_measures = MeasuresRegistry(), FacialMeasures()
    subscriptions = registry.subscribe("face", None), registry.subscribe("face", None)
    for face in faces:
        expected = private_measures.measure(face)
        for subscription in subscriptions:
            np.testing.assert_array_equal(subscription.measure_face(face).to_channels(), expected)


def test_each_pupil_distance_has_its_own_calibration(faces):
    registry = MeasuresRegistry()
    subscriptions = registry.subscribe("face", 55), registry.subscribe("face", 70)
    distances_mm = [subscription.measure_face(faces[0]).pupil_distance_mm for subscription in subscriptions]
    assert distances_mm == pytest.approx([55, 70])


def test_subscription_at_any_scale_ignores_other_streams(faces):
    registry = MeasuresRegistry()
    registry.subscribe("first", 55)
    assert registry.subscribe_at_any_scale("first").measure_face(faces[0]).scale_source == "given"
    assert registry.subscribe_at_any_scale("second").measure_face(faces[0]).scale_source == "typical"


def test_four_nodes_on_one_stream_measure_each_face_once(faces, measure_calls):
    graph = Graph().add("face", make_list_source(faces))
    graph.add("measures", "facial_measures", "face", pupil_distance_mm=58)
    graph.add("units", "animation_units", "face").add("curves", "feng", "face")
    graph.add("protocol", "protocol", "measures").add("examination", "examination", ["face", "protocol"])
    graph.run()
    assert len(measure_calls) == len(faces)


def test_two_trackers_do_not_share_a_calibration(faces, measure_calls):
    graph = Graph().add("source", make_list_source(faces))
    for name in ("first", "second"):
        graph.add(name, "face_tracker", "source").add(f"{name}_measures", "facial_measures", name)
    graph.run()
    assert len(set(measure_calls)) == 2
    assert len(measure_calls) == 2 * len(faces)
