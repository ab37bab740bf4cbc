"""Prints the seconds that Bytewax takes to pass items through pass-through nodes, in batches of one.

usage: bytewax_chain.py ITEM_COUNT NODE_COUNT
"""

import sys
import time

import bytewax.operators as operators
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main

item_count, node_count = map(int, sys.argv[1:])
flow = Dataflow("chain")
stream = operators.input("source", flow, TestingSource(range(item_count), batch_size=1))
for index in range(node_count):
    stream = operators.map(f"node{index}", stream, lambda item: item)
operators.output("sink", stream, TestingSink([]))
start_time = time.perf_counter()
run_main(flow)
print(time.perf_counter() - start_time)
