"""Runs one node on in-memory lists, for tests.

>>> run_node("derivative", [{"time_s": 0, "x": 1}, {"time_s": 0.5, "x": 3}])[1]
{'time_s': 0.5, 'x_per_s': 4.0}
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np

from hemiflow.engine.items import Event, Gap, Signal
from hemiflow.engine.node import Node, Source
from hemiflow.engine.streams import Channel, Stream
from hemiflow.graph import Graph

DEFAULT_RATE_HZ = 30
"""The sample rate of rows that have no `time_s`."""


def run_node(
    node: str | type[Node] | Callable[..., Any], /, *inputs: Sequence[Any], port: str = "", **settings: Any
) -> list[Any]:
    """Run `node` in the real engine and return its output items.

    Signals are passed and returned as dicts of `time_s` and channels; events, frames, faces and gaps unchanged.

    Args:
        node: The name of a node type, a `Node` subclass or a function.
        *inputs: One list of items for each input.
        port: The output to return. By default the first.
        **settings: The node's settings.

    Raises:
        HemiflowError: If a setting is invalid or the node fails.
    """
    graph = Graph()
    input_names = [f"input_{index + 1}" for index in range(len(inputs))]
    for name, items in zip(input_names, inputs, strict=True):
        graph.add(name, make_list_source(items))
    name = node if isinstance(node, str) and node.isidentifier() else getattr(node, "__name__", "node")
    graph.add(name, node, input_names, **settings)
    if name in graph.check():
        return list(graph.stream(f"{name}.{port}" if port else name))
    graph.run()
    return []


def make_list_source(items: Sequence[Any]) -> type[Source]:
    """Return a source class, for `Graph.add`, that yields `items` in the format of `run_node`."""
    samples = [item for item in items if not isinstance(item, Gap)]
    kind = type(samples[0]) if samples and not isinstance(samples[0], dict) else Signal
    mappings = [item.details if kind is Event else item for item in samples if kind in (Signal, Event)]
    names = list({name: None for mapping in mappings for name in mapping if name != "time_s"})

    class ListSource(Source):
        outputs = {"out": kind}
        read_ahead = 512

        def connect(self) -> Stream:
            return Stream(kind, tuple(map(Channel.from_name, names)))

        def items(self) -> Iterator[Any]:
            for index, item in enumerate(items):
                if isinstance(item, dict):
                    yield Signal(
                        item.get("time_s", index / DEFAULT_RATE_HZ),
                        np.array([item.get(name) for name in names], float),
                    )
                else:
                    yield copy(item)

    return ListSource
