"""Tests of graph execution: the manifest, failures, live sources and result files."""

import errno
import stat
import sys
import threading
import time
from itertools import count

import numpy as np
import pytest
from helpers.files import parse_float_column, read_csv_rows, read_manifest, write_dedented_text

from hemiflow import Event, Gap, Graph, HemiflowError, Node, Signal, Sink, Source, Stream
from hemiflow.engine import files
from hemiflow.testing import make_list_source, run_node

RAMP_ROWS = [{"time_s": index / 10, "x": index} for index in range(50)]


@pytest.fixture
def graph(tmp_path):
    """A graph that writes RAMP_ROWS to out/a.csv, and its manifest to out/run.json."""
    empty_graph = Graph.load(
        write_dedented_text(tmp_path / "g.yaml", "params: {out: }"), out=tmp_path / "out"
    )
    return empty_graph.add("ramp", make_list_source(RAMP_ROWS)).add("a", "csv", "ramp", path="${out}/a.csv")


class FakeCamera(Source):
    live = True
    read_ahead = 4

    frame_count: int
    interval_s: float = 0.002
    stall_s: float = 0.0

    def connect(self):
        return Stream.of_signals(["number"])

    def items(self):
        for frame_index in range(self.frame_count):
            if frame_index == 5:
                yield Gap(self.context.clock.now(), "reconnect")
            yield Signal(self.context.clock.now(), np.array([float(frame_index)]))
            time.sleep(self.interval_s)
        self.context.stopping.wait(self.stall_s)


def test_manifest_contains_counts_timings_and_versions(graph, tmp_path):
    graph.run()
    manifest = read_manifest(tmp_path / "out")
    assert manifest["format"] == 1
    assert manifest["status"] == "complete"
    assert manifest["frames"] == {"read": 50, "processed": 50, "dropped": 0}
    assert manifest["nodes"]["a"]["items"] == 50
    assert manifest["nodes"]["a"]["seconds"] > 0
    assert manifest["graph"]["nodes"]["a"]["in"] == ["ramp"]
    assert {"hemiflow", "python", "numpy"} <= manifest["versions"].keys()


def test_result_files_have_owner_only_permissions(graph, tmp_path):
    graph.run()
    for path in (tmp_path / "out", *(tmp_path / "out").iterdir()):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_node_exception_reports_node_and_time_and_flushes_files(graph, tmp_path):
    def divide_by_zero_at_25(x):
        return 1 / (x - 25)

    graph.add("custom", divide_by_zero_at_25, "ramp").add("b", "csv", "custom", path="${out}/b.csv")
    graph.add("high", "threshold", "ramp", channel="x", above=9.5).add(
        "c", "csv", "high", path="${out}/c.csv"
    )
    with pytest.raises(
        HemiflowError, match=r'"custom" failed at 2.500 s: ZeroDivisionError.*test_runner.py:\d+'
    ):
        graph.run()
    assert len(read_csv_rows(tmp_path / "out/b.csv")) == 25
    assert read_csv_rows(tmp_path / "out/c.csv")[0]["start_s"] == "1"
    assert read_manifest(tmp_path / "out")["status"] == "failed"


@pytest.mark.parametrize(
    ("violate_contract", "expected_pattern"),
    [
        (lambda signal: Signal(signal.time, np.zeros(3)), "each of its 1 channels"),
        (lambda signal: signal.values, "must output signals"),
        (lambda signal: signal.values.fill(0), "read-only"),
        (lambda signal: sys.exit(0), "SystemExit"),
    ],
)
def test_contract_violation_during_run_is_attributed_to_node(violate_contract, expected_pattern):
    class FaultyNode(Node):
        def process(self, signal):
            return signal if signal.time < 2 else violate_contract(signal)

    with pytest.raises(HemiflowError, match=rf'"FaultyNode" failed at 2.000 s.*{expected_pattern}'):
        run_node(FaultyNode, RAMP_ROWS)


def test_run_completes_when_notes_raises(graph):
    class FaultyNode(Sink):
        def process(self, signal):
            pass

        def notes(self):
            return {"rate": 1 / 0}

    manifest = graph.add("custom", FaultyNode, "ramp").run()
    assert manifest["status"] == "complete"
    assert "ZeroDivisionError" in manifest["nodes"]["custom"]["notes"]["error"]


def test_merged_branches_are_aligned_by_time():
    class OddValueFilter(Node):
        def process(self, signal):
            return signal if signal.values[0] % 2 else None

    graph = Graph().add("ramp", make_list_source(RAMP_ROWS[:4])).add("odd", OddValueFilter, "ramp")
    graph.add("named", "select", "odd", prefix="odd_").add("both", "select", ["ramp", "named"])
    np.testing.assert_equal(
        [(row["x"], row["odd_x"]) for row in graph.stream("both")], [(0, np.nan), (1, 1), (2, np.nan), (3, 3)]
    )


def test_generator_node_outputs_to_multiple_ports():
    class TwoOutputNode(Node):
        outputs = {"out": Signal, "marks": Event}

        def process(self, signal):
            yield signal
            if signal.values[0] == 3:
                yield {"marks": [Event(signal.time, name, 0, 1) for name in "ab"]}

    assert len(run_node(TwoOutputNode, RAMP_ROWS)) == 50
    assert [event.name for event in run_node(TwoOutputNode, RAMP_ROWS, port="marks")] == ["a", "b"]


def test_closing_stream_stops_infinite_source_thread():
    class InfiniteSource(Source):
        def items(self):
            return (Signal(index, np.empty(0)) for index in count())

    initial_thread_count = threading.active_count()
    stream = Graph().add("infinite", InfiniteSource).stream("infinite")
    assert next(stream) == {"time_s": 0}
    stream.close()
    assert threading.active_count() == initial_thread_count


def test_source_applies_duration_and_offset():
    rows = list(Graph().add("ramp", make_list_source(RAMP_ROWS), duration="1s", offset="-2s").stream("ramp"))
    assert len(rows) == 10
    assert rows[0]["time_s"] == -2


def test_realtime_source_emits_no_item_before_its_timestamp():
    start_s = time.monotonic()
    for row in Graph().add("ramp", make_list_source(RAMP_ROWS[:5]), realtime=True).stream("ramp"):
        assert time.monotonic() - start_s >= row["time_s"]
    assert row["time_s"] == 0.4


def test_live_source_drops_oldest_frames_but_no_gaps_when_graph_is_slow():
    processed_values, gap_times = [], []

    class SlowNode(Node):
        def process(self, signal):
            processed_values.append(signal.values[0])
            time.sleep(0.05)

        def gap(self, time):
            gap_times.append(time)

    frame_counts = (
        Graph().add("camera", FakeCamera, frame_count=100).add("slow", SlowNode, "camera").run()["frames"]
    )
    assert frame_counts["dropped"] > 0
    assert frame_counts["read"] == 100
    assert frame_counts["processed"] + frame_counts["dropped"] == 100
    assert processed_values[-1] == 99
    assert len(gap_times) == 1


def test_window_closes_while_live_source_is_stalled():
    graph = Graph().add("camera", FakeCamera, frame_count=3, stall_s=60)
    stream = graph.add("recent", "tumbling", "camera", window="200ms", stats="count").stream("recent")
    counts = [next(stream)["number_count"] for _ in range(4)]
    stream.close()
    assert sum(counts) == 3
    assert counts[-1] == 0


def test_stalled_live_source_does_not_block_other_sources():
    graph = (
        Graph().add("stalled", FakeCamera, frame_count=0, stall_s=60).add("camera", FakeCamera, frame_count=3)
    )
    stream = graph.stream("camera")
    assert [next(stream)["number"] for _ in range(3)] == [0, 1, 2]
    stream.close()


def test_duration_ends_stalled_live_source():
    manifest = Graph().add("camera", FakeCamera, frame_count=2, stall_s=60, duration="300ms").run()
    assert manifest["status"] == "complete"
    assert manifest["frames"]["processed"] == 2


def test_run_does_not_overwrite_existing_results(graph, tmp_path):
    graph.run()
    original_contents = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(HemiflowError, match="never overwritten"):
        graph.run()
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == original_contents
    (tmp_path / "out/a.csv").unlink()
    with pytest.raises(HemiflowError, match=r"run\.json already exists"):
        graph.run()


def test_run_fails_when_output_directory_is_a_file(graph, tmp_path):
    (tmp_path / "out").write_text("custom")
    with pytest.raises(HemiflowError, match="a parent path is not a directory"):
        graph.run()


def test_csv_contains_only_complete_rows_when_disk_is_full(graph, tmp_path, monkeypatch):
    def write_with_size_limit(file, content):
        free_bytes = 203 - file.tell() if str(file.name).endswith(".csv") else len(content)
        file.write(content[:free_bytes])
        if len(content) > free_bytes:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "_write_all", write_with_size_limit)
    with pytest.raises(HemiflowError, match=r"a\.csv cannot be written: No space left"):
        graph.run()
    values = parse_float_column(read_csv_rows(tmp_path / "out/a.csv"), "x")
    assert len(values) > 20
    np.testing.assert_array_equal(values, range(len(values)))
    assert read_manifest(tmp_path / "out")["status"] == "failed"
