"""Tests of user-defined nodes: loading, signature checks and output verification."""

import math
import time
from typing import NamedTuple

import numpy as np
import pytest
from helpers.files import write_dedented_text

from hemiflow import Event, Frame, Graph, GraphError, HemiflowError, Node, Signal, Source, Stream
from hemiflow.console import format_summary
from hemiflow.engine.runtime.runner import Run
from hemiflow.testing import make_list_source, run_node

CUSTOM_NODES_SOURCE = '''
    import numpy as np
    from hemiflow import Channels, Node, Signal, Stream

    class RunningMax(Node):
        """The running maximum of each channel."""
        channels: Channels = ("*",)

        def connect(self, stream):
            self.indices, self.maximum = stream.select(self.channels), np.nan
            return Stream.of_signals(stream.channels_at(self.indices))

        def process(self, signal):
            self.maximum = np.fmax(self.maximum, signal.values[self.indices])
            return Signal(signal.time, self.maximum)

    def scale_value(a, *, factor=2):
        return a * factor
'''


@pytest.fixture
def load_graph_with_module(tmp_path):
    def load_graph(source_code, node):
        write_dedented_text(tmp_path / "nodes.py", source_code)
        table_path = write_dedented_text(tmp_path / "in.csv", "time_s,a\n0,3\n1,1\n2,5\n")
        return Graph.load(
            write_dedented_text(
                tmp_path / "g.yaml",
                f"nodes:\n  rows: {{type: table, path: '{table_path}'}}\n  custom: {node}",
            )
        )

    return load_graph


def test_node_class_is_loaded_from_graph_directory(load_graph_with_module):
    graph = load_graph_with_module(CUSTOM_NODES_SOURCE, "{type: nodes:RunningMax, in: rows, channels: a}")
    assert [row["a"] for row in graph.stream("custom")] == [3, 3, 5]


def test_node_function_is_loaded_from_graph_directory(load_graph_with_module):
    graph = load_graph_with_module(CUSTOM_NODES_SOURCE, "{type: nodes:scale_value, in: rows, factor: 0.5}")
    assert [row["custom"] for row in graph.stream("custom")] == [1.5, 0.5, 2.5]


@pytest.mark.parametrize(
    ("source_code", "node_type", "expected_pattern"),
    [
        (CUSTOM_NODES_SOURCE, "nodes:RuningMax", 'Did you mean "RunningMax"'),
        (CUSTOM_NODES_SOURCE, "node:RunningMax", 'Did you mean "nodes"'),
        ("def f(b): ...", "nodes:f", 'channel "b"'),
        ("def f(:", "nodes:f", r"SyntaxError.*nodes\.py, line 1"),
        ("import missing_module", "nodes:f", r"missing_module.*nodes\.py:1"),
        ("class F: ...", "nodes:F", "subclass of hemiflow.Node"),
        ("import hemiflow\nclass F(hemiflow.Node): ...", "nodes:F", "process method"),
        (
            "import hemiflow\nclass F(hemiflow.Node):\n def process(self, item): ...\n def connect(self, stream): ...",
            "nodes:F",
            "return a Stream",
        ),
    ],
    ids=range(8),
)
def test_check_reports_cause_for_invalid_custom_type(
    load_graph_with_module, source_code, node_type, expected_pattern
):
    with pytest.raises(GraphError, match=expected_pattern):
        load_graph_with_module(source_code, f"{{type: {node_type}, in: rows}}").check()


def test_function_node_outputs_named_tuple_fields_or_nan_for_missing_input():
    class SortedSides(NamedTuple):
        weaker_mm: float
        stronger_mm: float

    def sort_sides(left, right) -> SortedSides:
        return SortedSides(min(left, right), max(left, right))

    complete_row, incomplete_row = run_node(sort_sides, [{"left": 4, "right": 1}, {"left": 4}])
    assert complete_row == {"time_s": 0, "weaker_mm": 1, "stronger_mm": 4}
    assert math.isnan(incomplete_row["weaker_mm"])


ROWS = [{"x": 1}, {"x": 2}]


def make_node_class(base=Node, **members):
    return type("CustomNode", (base,), {"__module__": __name__, **members})


def pass_signal(self, signal):
    return signal


def make_two_output_node(process):
    return make_node_class(
        outputs={"level": Signal, "events": Event},
        connect=lambda self, stream: {"level": stream, "events": Stream.of_events("force")},
        process=process,
    )


async def process_async(self, signal): ...


def yield_forever(self, signal):
    while True:
        yield signal


@pytest.mark.parametrize(
    ("node", "expected_pattern"),
    [
        (make_node_class(process=lambda self: None), r"process\(self, item\)"),
        (make_node_class(process=pass_signal, gap=lambda self: None), r"gap\(self, time\)"),
        (make_node_class(process=pass_signal, connect=lambda self: None), r"connect\(self, stream\)"),
        (make_node_class(process=process_async), "without async"),
        (
            make_node_class(process=pass_signal, outputs={"a": Signal, "b": Signal}, connect=pass_signal),
            "for each of a, b",
        ),
        (make_node_class(process=pass_signal, inputs={"in": Frame}), 'inputs = {"in": Signal}'),
        (make_node_class(process=lambda self, signal: 1.5), r"Signal\(time, \[1.5\]\), but returned float"),
        (make_node_class(process=lambda self, signal: Signal(signal.time, 1.5)), "not a flat list"),
        (
            make_node_class(process=lambda self, signal: Signal(math.nan, [1])),
            "number of seconds, but was nan",
        ),
        (make_node_class(process=yield_forever), "200,000 items"),
        (make_two_output_node(lambda self, signal: {"levle": signal}), 'Did you mean "level"'),
        (make_two_output_node(lambda self, signal: (signal, None)), "dict by port"),
        (
            make_two_output_node(lambda self, signal: {"events": Event.at(0, "a", size=1)}),
            r'of_events\(\["size"\]\)',
        ),
        (
            make_two_output_node(lambda self, signal: {"events": Event.at(0, "a", force=[1])}),
            "number or a string",
        ),
        (lambda x: (x, x), "NamedTuple"),
        (lambda x: "high", "returned 'high'"),
        (lambda **channels: 1, r"\*\*kwargs"),
    ],
    ids=range(17),
)
def test_node_contract_violation_is_reported_without_traceback_location(node, expected_pattern):
    graph = Graph().add("rows", make_list_source(ROWS)).add("custom", node, "rows")
    with pytest.raises(HemiflowError, match=expected_pattern) as exc_info:
        graph.run()
    assert ".py:" not in str(exc_info.value)


@pytest.mark.parametrize(
    ("members", "expected_pattern"),
    [
        ({}, "an items method"),
        ({"items": lambda self: None}, "must yield"),
        ({"items": lambda self: [Signal(1, [0]), Signal(0, [0])]}, "decreased from 1 to 0"),
        ({"items": lambda self: [Signal(1.8e12, [0])]}, "number of seconds"),
        (
            {"items": lambda self: [], "connect": Source.connect},
            "declares its channels in its connect method",
        ),
    ],
    ids=range(5),
)
def test_run_fails_when_source_violates_contract(members, expected_pattern):
    source = make_node_class(Source, **{"connect": lambda self: Stream.of_signals(["x"])} | members)
    with pytest.raises(HemiflowError, match=expected_pattern):
        Graph().add("custom", source).add("smoothed", "smooth", "custom").run()


def test_class_definition_fails_when_inputs_is_not_a_mapping():
    with pytest.raises(TypeError, match="map each port to a class"):
        make_node_class(inputs=["in"])


def test_mutable_default_is_copied_per_instance():
    class TimeRecorder(Node):
        times: list[float] = [7]

        def process(self, signal):
            self.times.append(signal.time)
            return Signal(signal.time, [len(self.times)])

    assert [[row["x"] for row in run_node(TimeRecorder, ROWS)] for _ in range(2)] == [[2, 3], [2, 3]]


def test_unannotated_attribute_is_rejected_as_setting():
    with pytest.raises(GraphError, match='"gain: int = 1"'):
        run_node(make_node_class(process=pass_signal, gain=1), ROWS, gain=2)


def test_function_node_receives_item_of_annotated_class():
    def compute_brightness(frame: Frame):
        return frame.rgb().mean()

    frame = Frame.from_rgb(0.5, np.full((8, 8, 3), 40, np.uint8))
    assert run_node(compute_brightness, [frame]) == [{"time_s": 0.5, "compute_brightness": 40}]


def test_function_node_adds_note_when_it_always_returns_none():
    manifest = Graph().add("rows", make_list_source(ROWS)).add("custom", lambda x: None, "rows").run()
    assert "never returned a value" in manifest["nodes"]["custom"]["notes"]["empty"]


def test_summary_names_slowest_node_when_frames_are_dropped():
    burst_source = make_node_class(
        Source,
        live=True,
        connect=lambda self: Stream.of_signals(["x"]),
        items=lambda self: [Signal(index / 1000, [0]) for index in range(100)],
    )
    slow_node = make_node_class(process=lambda self, signal: time.sleep(0.02))
    run = Run(
        Graph().add("burst", burst_source).add("slow", slow_node, "burst").build_plan({})
    ).run_to_completion()
    assert 'The slowest node was "slow"' in format_summary(run)
