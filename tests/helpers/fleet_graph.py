"""A cheap graph for the fleet's tests, and checks of its output files."""

import csv
import json
from pathlib import Path

from helpers.files import write_dedented_text


def write_counter_graph(directory):
    """Write `counter.yaml` to `directory` and return its session entry.

    Its node raises or hangs once when a file with that fault's name appears in `fault_directory`.
    """
    write_dedented_text(
        directory / "counting.py",
        """
        import ctypes
        import time
        from itertools import count
        from pathlib import Path

        from hemiflow import Node, Signal, Source, Stream

        class Counter(Source):
            live = True

            def connect(self):
                return Stream.of_signals([("number", "")])

            def items(self):
                for number in count():
                    if self.context.stopping.wait(0.02):
                        return
                    yield Signal(self.context.clock.now(), [number])

        class FaultInjector(Node):
            fault_directory: str = ""

            def process(self, signal):
                print("A node may print.", end="\\r") if signal.values[0] == 0 else None
                for fault in list(Path(self.fault_directory).glob("*")) if self.fault_directory else ():
                    if fault.name != "always":
                        fault.unlink()
                    if fault.name == "hang":
                        time.sleep(600)
                    if fault.name == "hang_holding_gil":
                        ctypes.PyDLL(None).sleep(600)
                    raise ValueError("injected fault")
                return signal
        """,
    )
    write_dedented_text(
        directory / "counter.yaml",
        """
        params: {out: , fault_directory: {default: ""}, source: {default: simulated}, subject: {default: null}}
        nodes:
          counter: {type: "counting:Counter"}
          numbers: {type: "counting:FaultInjector", in: counter, fault_directory: "${fault_directory}"}
          table: {type: csv, in: numbers, path: "${out}/numbers.csv"}
        """,
    )
    return {"graph": "counter.yaml"}


def assert_outputs_parse(output_directory):
    """Assert that every CSV and JSON file under `output_directory` is complete."""
    csv_paths = list(output_directory.rglob("*.csv"))
    assert csv_paths
    for path in csv_paths:
        with path.open(newline="") as file:
            assert len({len(row) for row in csv.reader(file)}) <= 1, path
        assert path.read_bytes()[-1:] in (b"\n", b""), path
    for path in output_directory.rglob("*.json"):
        assert json.loads(path.read_bytes())["format"]


def is_running(pid):
    """Return whether the process `pid` exists and is not a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
