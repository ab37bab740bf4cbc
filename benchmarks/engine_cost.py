"""Measures the engine's overhead per node and item by adding 50 pass-through nodes to a chain."""

import time

import numpy as np
from harness import measure_command, prepare_peer_command

from hemiflow import Graph, Node, Signal, Source

ITEM_COUNT = 100_000
SHORT_CHAIN_LENGTH = 1
LONG_CHAIN_LENGTH = 51
ROUND_COUNT = 5


class EmptySignalSource(Source):
    """Source of `ITEM_COUNT` signals with no channels."""

    read_ahead = 512

    def items(self):
        values = np.empty(0)
        return (Signal(float(index), values) for index in range(ITEM_COUNT))


class PassThroughNode(Node):
    """Node that returns its input unchanged."""

    def process(self, signal):
        return signal


def time_hemiflow_chain(node_count):
    """Return the seconds that hemiflow takes to pass all items through `node_count` nodes."""
    graph = Graph().add("node0", EmptySignalSource)
    for index in range(node_count):
        graph.add(f"node{index + 1}", PassThroughNode, f"node{index}")
    start_time = time.perf_counter()
    graph.run()
    return time.perf_counter() - start_time


def time_bytewax_chain(node_count):
    """Return the seconds that Bytewax takes to pass all items through `node_count` nodes."""
    return float(
        measure_command([*prepare_peer_command("streams", "bytewax_chain.py"), ITEM_COUNT, node_count]).stdout
    )


print("| Engine | Microseconds per node | Microseconds per item, with one node |\n|---|--:|--:|")
for engine_name, time_chain in {
    "hemiflow, timing every node": time_hemiflow_chain,
    "Bytewax 0.21.1, batches of one": time_bytewax_chain,
}.items():
    short_chain_us, long_chain_us = (
        min(time_chain(node_count) for _ in range(ROUND_COUNT)) * 1e6 / ITEM_COUNT
        for node_count in (SHORT_CHAIN_LENGTH, LONG_CHAIN_LENGTH)
    )
    per_node_us = (long_chain_us - short_chain_us) / (LONG_CHAIN_LENGTH - SHORT_CHAIN_LENGTH)
    print(f"| {engine_name} | {per_node_us:.2f} | {short_chain_us:.1f} |")
