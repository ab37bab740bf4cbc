"""The Python names in api.yaml exist, with their documented parameters and behaviour."""

import ast
import inspect
import pkgutil
from importlib.metadata import metadata
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

import hemiflow
from hemiflow import Bundle, Event, Face, Frame, Gap, Graph, Node, Signal, Source, Stream
from hemiflow.face.examination.examiner import Examiner
from hemiflow.face.head_frame import HeadFrame
from hemiflow.face.measures import CHANNELS, FacialMeasures, measure_points
from hemiflow.face.movements import Step
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.face.tracking.mesh_model import MeshModel
from hemiflow.face.tracking.tracker import FaceTracker
from hemiflow.face.validity import ADVICE, Fault
from hemiflow.testing import run_node

API = YAML(typ="safe").load(Path(__file__).with_name("api.yaml"))
SIGNATURES = {path: parameters for path, parameters in API["python"].items() if parameters is not None}


@pytest.fixture(scope="module")
def simulation():
    return Simulation(Subject())


@pytest.fixture(scope="module")
def face(simulation):
    return FaceTracker().track(simulation.frame(0.0))


@pytest.fixture(scope="module")
def head_frame(face):
    head_frame = HeadFrame()
    head_frame.learn(face)
    return head_frame


@pytest.fixture(scope="module")
def graph_error():
    with pytest.raises(hemiflow.GraphError) as raised:
        Graph().add("first", "no_such_type").add("second", "nor_this_type").check()
    return raised.value


@pytest.mark.parametrize("path", API["python"])
def test_documented_name_is_importable(path):
    assert pkgutil.resolve_name(path) is not None


@pytest.mark.parametrize("path", SIGNATURES)
def test_callable_has_documented_parameters(path):
    signature = inspect.signature(pkgutil.resolve_name(path))
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    is_positional = True
    for index, entry in enumerate(SIGNATURES[path]):
        name, _, default = entry.partition("=")
        if name == "*":
            is_positional = False
            continue
        parameter = parameters[index] if is_positional else signature.parameters[name]
        if is_positional:
            assert parameter.kind is not parameter.KEYWORD_ONLY
            assert name in ("_", parameter.name)
        if default:
            assert parameter.default == ast.literal_eval(default)


def test_instances_have_documented_attributes(simulation, face, head_frame, graph_error):
    instances = {
        "Event": Event.at(0, "tap"),
        "Face": face,
        "Frame": simulation.frame(0.0),
        "GraphError": graph_error,
        "HeadFrame": head_frame,
        "placed": head_frame.place(face),
        "Signal": Signal(0, [1]),
        "Simulation": simulation,
        "Stream": Stream(Frame),
    }
    missing = [
        f"{owner}.{name}"
        for owner, instance in instances.items()
        for name in API["attributes"][owner]
        if not hasattr(instance, name)
    ]
    assert missing == []


def test_mesh_model_declares_documented_attributes():
    assert set(API["attributes"]["MeshModel"]) <= set(MeshModel.__annotations__)


def test_distribution_offers_documented_extras():
    assert set(API["extras"]) <= set(metadata("hemiflow").get_all("Provides-Extra"))


def test_graph_error_lists_one_string_for_each_error(graph_error):
    assert isinstance(graph_error, hemiflow.HemiflowError)
    assert isinstance(graph_error.mistakes, list)
    assert [type(message) for message in graph_error.mistakes] == [str, str]


@pytest.mark.parametrize(("value", "name"), list(enumerate(API["faults"])))
def test_fault_has_documented_value_and_advice(value, name):
    assert Fault[name] == value
    assert isinstance(ADVICE[Fault[name]], str)


def test_simulation_truth_has_documented_keys(simulation):
    assert set(API["simulation_truth_keys"]) <= set(simulation.truth(0.0))


def test_simulation_reports_steps_and_duration_by_default(simulation):
    assert simulation.duration == 24
    assert simulation.step(4.0) == Step("brow_raise", 3, 6)
    assert simulation.step(30.0) is None


def test_subject_raises_value_error_for_invalid_strength():
    with pytest.raises(ValueError):
        Simulation(Subject(strength=-1))


def test_face_has_documented_array_shapes(face):
    assert face.found
    assert face.points.shape == (478, 3)
    assert face.landmarks68().shape == (68, 2)


def test_face_from_record_produces_identical_measures(face):
    restored = Face.from_record(face.to_record())
    np.testing.assert_array_equal(FacialMeasures().measure(restored), FacialMeasures().measure(face))


def test_measure_points_produces_facial_channels_against_learned_rest(face, head_frame):
    values = measure_points(head_frame.place(face).points_mm, head_frame.rest_mm)
    channels = dict(zip((name for name, _ in CHANNELS), FacialMeasures().measure(face), strict=True))
    assert values[0] == pytest.approx(channels["eye_gap_left_mm"], abs=0.1)


def test_frame_crop_has_requested_size():
    frame = Frame.from_rgb(0, np.full((20, 30, 3), 200, np.uint8))
    assert (frame.width, frame.height) == (30, 20)
    assert frame.crop(np.eye(3), (8, 8)).shape == (8, 8, 3)


def test_examiner_calls_provided_classifier_with_nine_differences():
    lengths = []

    def classify_movement(differences):
        lengths.append(len(differences))
        return {"brow_raise": 0, "eye_closure": 0, "smile": 1, "cheek_puff": 0, "whistle": 0}

    examiner = Examiner(classifier=classify_movement)
    for index in range(60):
        examiner.add_units(index / 10, [0.8 * (index >= 35 and unit in (5, 6)) for unit in range(17)])
    result = examiner.result([Step("rest", 0, 3), Step("smile", 3, 6)])
    assert set(lengths) == {9}
    assert result["gaber"]["ability"]["smile"] == "yes"


def test_live_source_reads_context_and_yields_bundles():
    class Sensor(Source):
        live = True
        outputs = {"level": Signal, "taps": Event}

        def connect(self):
            return {"level": Stream.of_signals([("speed", "mm/s")]), "taps": Stream.of_events(["peak"])}

        def items(self):
            assert all(callable(attrgetter(name)(self.context)) for name in API["attributes"]["context"])
            self.context.stopping.wait(0.001)
            time = self.context.clock.now()
            yield Bundle(time, {"level": Signal(time, [1.5]), "taps": Event.at(time, "tap", peak=2)})

    events = list(Graph().add("sensor", Sensor).stream("sensor.taps"))
    assert [event.details for event in events] == [{"peak": 2}]


def test_node_hooks_are_called_in_documented_order():
    calls = []

    class Recorder(Node):
        def open(self):
            calls.append("open")

        def process(self, signal):
            calls.append("process")

        def gap(self, time):
            calls.append("gap")

        def finish(self, time):
            calls.append("finish")

        def close(self):
            calls.append("close")

    run_node(Recorder, [{"time_s": 0, "x": 1}, Gap(1, "cut"), {"time_s": 2, "x": 1}])
    assert calls == ["open", "process", "gap", "process", "finish", "close"]


def test_run_returns_notes_of_user_node():
    class Annotated(Node):
        def process(self, signal):
            return signal

        def notes(self):
            return {"origin": "A note."}

    class Constant(Source):
        def connect(self):
            return Stream.of_signals(["x"])

        def items(self):
            yield Signal(0, [1])

    manifest = Graph().add("source", Constant).add("annotated", Annotated, "source").run()
    assert manifest["nodes"]["annotated"]["notes"] == {"origin": "A note."}


def test_function_node_receives_items_of_annotated_kind():
    def brightness(frame: Frame):
        return frame.rgb(64).mean()

    [row] = run_node(brightness, [Frame.from_rgb(0, np.full((90, 160, 3), 100, np.uint8))])
    assert row["brightness"] == pytest.approx(100)


@pytest.mark.parametrize(("formula", "expected"), API["formulas"].items())
def test_derive_evaluates_documented_function(formula, expected):
    [row] = run_node("derive", [{"x": 0}], channels={"result": f"x + ({formula})"})
    assert row["result"] == pytest.approx(expected)
