"""Input beyond each limit of docs/reference/limits.md is rejected within bounded memory and CPU time."""

import io
import struct
import zlib

import msgpack
import pytest
from helpers.cli import run_cli
from helpers.fuzz_targets import make_seed_model, make_seed_records, to_json_bytes
from PIL import Image

from hemiflow import Graph, HemiflowError
from hemiflow.face.examination.examiner import Examiner
from hemiflow.media.recording import RECORDING_SIGNATURE, pack_record
from hemiflow.nodes import feng

resource = pytest.importorskip("resource")

MAX_DATA_BYTES = 600 << 20
MAX_CPU_S = 20
TABLE_NODE = "  rows: {type: table, path: t.csv}\n"
FILE_NODE_TEMPLATE = "  file: {type: video, uri: %s}\n"


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_DATA_BYTES, MAX_DATA_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_S, MAX_CPU_S))


@pytest.fixture
def run_for_error(tmp_path):
    """A function that runs a graph under resource limits, with `files` named as NAME_SUFFIX, and returns stderr."""

    def run_graph(graph, **files):
        for name, content in ({"g_yaml": graph, "t_csv": "time_s,a\n0,1\n1,2\n"} | files).items():
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / name.replace("_", ".")).write_bytes(data)
        result = run_cli("run", "g.yaml", cwd=tmp_path, preexec_fn=set_resource_limits)
        assert result.returncode in (1, 2, 3), result.stderr
        assert "MemoryError" not in result.stderr
        assert len(result.stderr) < 100_000
        return result.stderr

    return run_graph


def build_graph(*lines):
    return "nodes:\n" + TABLE_NODE + "".join(f"  {line}\n" for line in lines)


def build_chain_graph(settings, length):
    return build_graph(
        *(f"n{index}: {{in: {f'n{index - 1}' if index else 'rows'}, {settings}}}" for index in range(length))
    )


GRAPHS = {
    "long": ("#" * 5_000_000, "250,000 characters"),
    "deep": ("a: " + "[" * 100_000, "depth of 20"),
    "aliases": (
        "a0: &a0 [x, x]\n"
        + "".join(f"a{index + 1}: &a{index + 1} [{f'*a{index}, ' * 9}]\n" for index in range(12)),
        "50,000 values",
    ),
    "aliased text": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 2000}]", "1,000,000 characters"),
    "nodes": (build_chain_graph("type: smooth", 1100), "1000 nodes"),
    "substitution": (
        f"params:\n  a: {'x' * 9000}\n  b: '{'${a}' * 4000}'\n  c: '{'${a}' * 50_000}'\n{build_graph()}",
        "20,000 characters",
    ),
    "substitutions": (
        f"params:\n  a: {'x' * 9000}\n"
        + "".join(f"  p{index}: ${{a}}\n" for index in range(500))
        + build_graph(),
        "2,000,000 characters",
    ),
    "errors": (
        build_graph(
            *(
                f"n{index}: {{type: select, in: '{','.join(f'm{source_index}' for source_index in range(99))}'}}"
                for index in range(400)
            )
        ),
        "100 errors",
    ),
    "loops": (
        build_graph(
            *(
                f"n{index}: {{type: select, in: '{','.join(f'n{source_index}' for source_index in range(60))}'}}"
                for index in range(60)
            )
        ),
        "100 errors",
    ),
    "channels": (
        build_chain_graph("type: rolling, window: 1s, stats: 'count,mean,std,min,max,rms'", 20),
        "100,000 channels",
    ),
    "names": (build_chain_graph(f"type: select, prefix: {'x' * 100}", 20), "500 characters"),
    "formula": (
        build_graph(f"n: {{type: derive, in: rows, channels: {{b: {'(' * 5000}a}}}}"),
        "1,000 characters",
    ),
    "samples": (build_graph("n: {type: rolling, in: rows, window: 999999999 samples}"), "200,000 samples"),
    "time": (build_graph("n: {type: tumbling, in: rows, window: 1e308h}"), "limit for a time"),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph_is_rejected_beyond_limit(run_for_error, name):
    graph, expected_message = GRAPHS[name]
    assert expected_message in run_for_error(graph)


def test_graph_is_rejected_when_subgraphs_nest_too_deep(run_for_error):
    graph_template = "nodes: {a: {graph: %d.yaml}, b: {graph: %d.yaml}, c: {graph: %d.yaml}}"
    files = {f"{depth}_yaml": graph_template % ((depth + 1,) * 3) for depth in range(30)}
    assert "depth of 10" in run_for_error("include: 0.yaml", **files)


def test_graph_is_rejected_when_subgraph_inputs_grow_exponentially(run_for_error):
    subgraph = "nodes: {x: {type: select, in: input}}\noutput: [input, input]"
    assert "1,000 inputs" in run_for_error(build_chain_graph("graph: two.yaml", 60), two_yaml=subgraph)


BUFFERING_NODES = {
    "window": "type: rolling, in: dense, every: 1h",
    "over": "type: baseline, in: dense",
    "over ": "type: smooth, in: dense, method: median",
    "over  ": "type: smooth, in: dense, method: mean",
    "lookback": "type: between, in: [dense, never]",
    "tolerance": "type: align, in: [dense, rare]",
}
UPSTREAM_NODES = (
    "dense: {type: resample, in: rows, rate: 100}",
    "never: {type: threshold, in: rows, channel: a, above: 9}",
    "rare: {type: tumbling, in: rows, window: 9h}",
)


def test_window_is_rejected_when_longer_than_one_day(run_for_error):
    lines = [
        f"n{index}: {{{node}, {setting}: 25h}}"
        for index, (setting, node) in enumerate(BUFFERING_NODES.items())
    ]
    assert run_for_error(build_graph(*UPSTREAM_NODES, *lines)).count("the limit is 24h") == len(
        BUFFERING_NODES
    )


@pytest.mark.parametrize("setting", BUFFERING_NODES)
def test_window_fails_when_sample_limit_is_exceeded(run_for_error, setting):
    header = ",".join(["time_s", "a", *(f"c{index}" for index in range(4999))])
    table = header + "".join(f"\n{index}{',1' * 5000}" for index in range(12))
    message = run_for_error(
        build_graph(*UPSTREAM_NODES, f"n: {{{BUFFERING_NODES[setting]}, {setting}: 1h}}"), t_csv=table
    )
    assert f'samples at once for its "{setting.strip()}"' in message


@pytest.mark.parametrize(
    ("lines", "expected_message"),
    [
        (["n: {type: resample, in: rows, rate: 10000, max_gap: 1e9}"], '"max_gap"'),
        (["n: {type: rolling, in: rows, window: 24h, every: 1ms}"], '"every"'),
        (
            [
                "n: {type: resample, in: rows, rate: 1, max_gap: 1e9}",
                "m: {type: resample, in: n, rate: 10000}",
            ],
            "200,000 items for one instant",
        ),
    ],
    ids=range(3),
)
def test_node_fails_when_time_jump_would_emit_too_many_items(run_for_error, lines, expected_message):
    assert expected_message in run_for_error(build_graph(*lines), t_csv="time_s,a\n0,1\n80000,2\n")


def test_sample_count_window_stops_emitting_during_time_jump(tmp_path):
    (tmp_path / "t.csv").write_text("time_s,a\n0,1\n1e10,2\n")
    graph = Graph().add("rows", "table", path=tmp_path / "t.csv")
    assert len(list(graph.add("n", "rolling", "rows", window="5 samples", every="1s").stream("n"))) == 1002


TABLES = {
    "columns": (",".join(f"column_number_{index}" for index in range(20_000)) + "\n", "10,000 columns"),
    "line": ("time_s,a\n0," + "1" * 5_000_000, "1,000,000 characters"),
    "cell": ("time_s,a\n0,1\n1," + "1" * 200_000, "131,072 characters"),
    "row of many lines": ("time_s,a\n0,1\n" + '"\n",' * 1_000_000, "1,000,000 characters"),
}


@pytest.mark.parametrize("name", TABLES)
def test_table_is_rejected_beyond_limit(run_for_error, name):
    table, expected_message = TABLES[name]
    assert expected_message in run_for_error(build_graph(), t_csv=table)


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        ("".join(f"smile,{index},{index + 1}\n" for index in range(5000)), "1,000 steps"),
        ("smile,0,3000", "10 minutes"),
    ],
    ids=range(2),
)
def test_steps_file_is_rejected_beyond_limit(run_for_error, rows, expected_message):
    graph = "nodes: {a: {graph: assess, source: simulated, out: out, steps: s.csv}}"
    assert expected_message in run_for_error(graph, s_csv=f"movement,start_s,end_s\n{rows}")


def make_jpeg_with_declared_size(side_px):
    file = io.BytesIO()
    Image.new("RGB", (16, 16)).save(file, "JPEG")
    return file.getvalue().replace(b"\x08\x00\x10\x00\x10", b"\x08" + struct.pack(">HH", side_px, side_px))


def test_photo_is_rejected_beyond_pixel_limit(run_for_error):
    assert "210 megapixels" in run_for_error(
        "nodes:\n" + FILE_NODE_TEMPLATE % "a.jpg", a_jpg=make_jpeg_with_declared_size(30_000)
    )


def test_video_is_rejected_beyond_frame_size_limit(run_for_error):
    file = io.BytesIO()
    Image.new("L", (8300, 8300)).save(file, "JPEG")
    assert "8192 x 8192" in run_for_error(
        "nodes:\n" + FILE_NODE_TEMPLATE % "a.mjpeg", a_mjpeg=file.getvalue() * 2
    )


def pack_with_checksum(body):
    return msgpack.packb([zlib.crc32(body), body])


RECORDS = {
    "bytes": (lambda: pack_record({"time": 0, "items": [], "name": "x" * (33 << 20)}), "32 MiB"),
    "values": (
        lambda: pack_with_checksum(b"\xdc\x01\x00" + (b"\xdc\xff\xff" + b"\x80" * 0xFFFF) * 256),
        "1,000,000 values",
    ),
    "claimed lengths": (
        lambda: pack_with_checksum(b"\xdd\x00\x01\x80\x00" * 5000 + bytes(200_000)),
        "corrupt",
    ),
    "picture": (
        lambda: pack_record({"time": 0, "items": [[2, [0, make_jpeg_with_declared_size(30_000)]]]}),
        "corrupt",
    ),
    "100 Mpx": (
        lambda: pack_record({"time": 0, "items": [[2, [0, make_jpeg_with_declared_size(10_000)]]]}),
        "corrupt",
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_recording_is_rejected_beyond_limit(run_for_error, name):
    make_record, expected_message = RECORDS[name]
    assert expected_message in run_for_error(
        "nodes:\n" + FILE_NODE_TEMPLATE % "a.hemiflow",
        a_hemiflow=RECORDING_SIGNATURE + pack_record(make_seed_records()[0]) + make_record(),
    )


def test_model_is_rejected_when_width_grows_exponentially(run_for_error):
    model = make_seed_model()
    model["chain"]["steps"] = [{"kind": "members", "members": {"a": {"steps": []}, "b": {"steps": []}}}] * 40
    assert "corrupt" in run_for_error(
        build_graph("n: {type: classify, in: rows, model: m.json}"), m_json=to_json_bytes(model)
    )


def test_examiner_fails_beyond_frame_limit():
    examiner = Examiner()
    with pytest.raises(HemiflowError, match="500,000 frames"):
        for index in range(500_001):
            examiner.add_units(index / 30, [0.0] * 17)


def test_feng_fails_beyond_window_frame_limit(monkeypatch):
    monkeypatch.setattr(feng, "MAX_WINDOW_FRAMES", 5)
    graph = Graph().add("video", "simulated", duration="1s").add("face", "face_tracker", "video")
    with pytest.raises(HemiflowError, match="5 frames"):
        graph.add("n", "feng", "face").run()
