"""Tests of optional inputs and node exclusion."""

import pytest

from hemiflow import Event, Graph, HemiflowError
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node, Source
from hemiflow.engine.streams import Stream


class MultiPortSource(Source):
    port_names: list[str]

    def connect(self):
        streams = {
            "level": Stream.of_signals(["x"]),
            "extra": Stream.of_signals(["y"]),
            "events": Stream(Event),
        }
        return {port: streams[port] for port in self.port_names}

    def items(self):
        return iter(())


class VariadicNode(Node):
    has_variadic_inputs = True
    has_output: bool = True

    def connect(self, *streams):
        return {"out": Stream(Signal)} if self.has_output else {}

    def process(self, *signals):
        return None


class EventConsumer(VariadicNode):
    inputs = {"in": Event}


def make_graph(*ports):
    return Graph().add("probe", MultiPortSource, port_names=list(ports))


def get_node_inputs(graph):
    return {name: list(node.inputs) for name, node in graph.build_plan({}).nodes.items() if node.inputs}


@pytest.mark.parametrize(
    ("ports", "expected_inputs"), [(["level"], ["probe"]), (["level", "extra"], ["probe", "probe.extra"])]
)
def test_optional_port_is_connected_only_if_declared(ports, expected_inputs):
    assert get_node_inputs(
        make_graph(*ports).add("joined", VariadicNode, ["probe.level", "probe.extra?"])
    ) == {"joined": expected_inputs}


def test_node_is_excluded_when_all_inputs_are_pruned():
    graph = (
        make_graph("level")
        .add("a", VariadicNode, "probe.extra?")
        .add("b", VariadicNode, "a")
        .add("c", VariadicNode, ["b", "probe"])
    )
    assert get_node_inputs(graph) == {"c": ["probe"]}


def test_node_is_excluded_when_it_declares_no_output():
    graph = (
        make_graph("level")
        .add("a", VariadicNode, "probe", has_output=False)
        .add("b", VariadicNode, "a")
        .add("c", VariadicNode, ["a", "probe"])
    )
    assert get_node_inputs(graph) == {"c": ["probe"]}


@pytest.mark.parametrize("reference", ["prob.extra?", "prob?"])
def test_check_rejects_optional_reference_to_unknown_node(reference):
    with pytest.raises(HemiflowError, match='Did you mean "probe"'):
        make_graph("level").add("a", VariadicNode, reference).check()


def test_plan_lists_omitted_nodes_when_source_kind_differs():
    graph = (
        make_graph("events")
        .add("a", VariadicNode, "probe?")
        .add("b", VariadicNode, "a")
        .add("events", EventConsumer, "probe.events?")
    )
    assert get_node_inputs(graph) == {"events": ["probe"]}
    assert graph.build_plan({}).omitted_nodes == {'"probe" outputs no signals': ["a", "b"]}
    with pytest.raises(HemiflowError, match='"c" is explicitly enabled, but "probe" outputs no signals'):
        graph.add("c", VariadicNode, "b", when=True).check()


def test_check_rejects_source_without_compatible_consumer():
    with pytest.raises(HemiflowError, match='expects signals, but "probe" outputs events'):
        make_graph("events").add("a", VariadicNode, "probe?").add("b", VariadicNode, "probe.extra?").check()
