"""Fuzz targets: each parser as a function of bytes, with valid seed inputs. Only HemiflowError may be raised.

The tests drive them with hypothesis. They also suit a coverage-guided fuzzer such as atheris.
"""

import json
import math
import re
import zlib
from dataclasses import replace
from pathlib import Path

import msgpack
import numpy as np
from ruamel.yaml import YAML

from hemiflow import Event, Frame, Graph, HemiflowError, Signal, Stream
from hemiflow.builtin_nodes import CATALOG
from hemiflow.engine.compiler.flatten import flatten_graph
from hemiflow.engine.compiler.planner import build_plan
from hemiflow.engine.config.document import read_document
from hemiflow.engine.config.params import ResolvedValue, substitute_parameters
from hemiflow.engine.config.settings import parse_seconds
from hemiflow.engine.errors import SettingError
from hemiflow.engine.expressions import compile_formula
from hemiflow.engine.runtime.runner import Run
from hemiflow.face.guidance.protocol import read_protocol
from hemiflow.face.guidance.steps_file import read_steps
from hemiflow.learning.model import ModelPredictor, ReferencePredictions, read_model
from hemiflow.learning.predictors import Pipeline
from hemiflow.media.item_records import CODECS_BY_KIND
from hemiflow.media.recording import RECORDING_SIGNATURE
from hemiflow.testing import make_list_source

SAMPLE_STREAM = Stream.of_signals(["a", "b_mm", "gap [left]"])
SAMPLE_SOURCE_TYPE = make_list_source(
    [{"time_s": index / 4, "a": index % 5, "b_mm": None if index % 3 else 1} for index in range(9)]
)
_ALLOWED_MODULE_PATTERN = r"nodes\.(baseline|channels|derivative|smooth|resampling|threshold|windows):"
ALLOWED_NODE_TYPES = [
    name
    for name, import_path in CATALOG.builtin_nodes.items()
    if re.search(_ALLOWED_MODULE_PATTERN, import_path)
]


class RestrictedCatalog(type(CATALOG)):
    """Excludes every node type that imports code, or opens a file or a socket."""

    def resolve_node_type(self, type_name, directory=Path()):
        if type_name != "rows" and type_name not in ALLOWED_NODE_TYPES:
            raise SettingError("has a type that is excluded from fuzzing.")
        return SAMPLE_SOURCE_TYPE if type_name == "rows" else super().resolve_node_type(type_name)


def decode_text(data):
    return data.decode(errors="replace")


def write_input_file(path, data):
    path.write_bytes(data)
    return path


def fuzz_formula(data, _):
    evaluate = compile_formula(decode_text(data), SAMPLE_STREAM.get_last_index)
    assert not any(math.isinf(evaluate(row)) for row in ([1.0, -2.0, 0.0], [1e308, math.nan, 0.5]))


def fuzz_selector(data, _):
    assert set(SAMPLE_STREAM.select(decode_text(data).split(","))) <= {0, 1, 2}


def fuzz_substitution(data, _):
    params = {
        "a": ResolvedValue.from_raw("x"),
        "b": ResolvedValue.from_raw(["1", {"c": "2"}]),
        "none": ResolvedValue.from_raw(None),
    }
    substitute_parameters(decode_text(data), params, require_environment=False)


def fuzz_duration(data, _):
    try:
        assert math.isfinite(parse_seconds(decode_text(data)))
    except ValueError as error:
        assert "time" in str(error)


def fuzz_graph(data, directory):
    catalog = RestrictedCatalog(CATALOG.builtin_nodes, directory)
    flat_graph = flatten_graph(
        read_document(write_input_file(directory / "graph.yml", data)),
        {},
        catalog,
        allow_missing_parameters=True,
    )
    plan = build_plan("graph", flat_graph, catalog)
    if not plan.unchecked_nodes and all(
        not getattr(step.node, "realtime", False) for step in plan.steps.values()
    ):
        Run(replace(plan, output_directory=None)).run_to_completion()


def fuzz_protocol(data, directory):
    read_protocol(str(write_input_file(directory / "protocol.yml", data)))


def fuzz_steps_file(data, directory):
    read_steps(write_input_file(directory / "steps.csv", data))


def run_graph_on_file(path):
    graph = Graph().add("file", "video", uri=path)
    for index, (port, stream) in enumerate(graph.check().items()):
        if stream.kind is Signal:
            graph.add(f"window{index}", "tumbling", port, window="1s")
    graph.run()


def fuzz_table(data, directory):
    run_graph_on_file(write_input_file(directory / "table.csv", data))


def fuzz_recording(data, directory):
    """`data` holds the records without checksums, which would reject nearly every mutation before parsing."""
    records = b"".join(msgpack.packb([zlib.crc32(body), body]) for body in data.split(b"|||"))
    run_graph_on_file(write_input_file(directory / "a.hemiflow", RECORDING_SIGNATURE + records))


def make_seed_records():
    items = {
        "signals": Signal(0.5, [1, 2]),
        "events": Event.at(0.5, "tap", a=1, b="text"),
        "frames": Frame.from_rgb(0.5, np.zeros((8, 8, 3), np.uint8)),
    }
    records = [CODECS_BY_KIND[kind].to_record(item) for kind, item in items.items()]
    stream = {"channels": [["a", ""], ["b", "mm"]], "lags": False, "timing": ""}
    header = {"format": 1, "notes": {"a": "b"}, "facts": {"c": 1.0}, "live": False, "stills": False}
    return [
        header | {"streams": [stream | {"name": kind, "kind": kind} for kind in [*items, "faces"]]},
        {"time": 0.5, "items": list(enumerate([*records, {"time": 0.5}]))},
        {"gap": 1.0},
        {"command": [1.0, "note", 1.0, 1.0, {"text": "hello"}]},
        {"time": 2.5, "items": [[0, [2.5, records[0][1]]]]},
        {"end": 3.0, "status": "complete", "dropped": 2},
    ]


def to_json_bytes(document):
    return json.dumps(document).encode()


def pack_records(records):
    return b"|||".join(map(msgpack.packb, records))


def fuzz_model(data, directory):
    model = read_model(write_input_file(directory / "model.json", data))
    with np.errstate(all="ignore"):
        ModelPredictor(model, [*model.features, *model.conditions]).predict_probabilities(
            np.ones(len(model.features) + len(model.conditions))
        )


def make_seed_model():
    tree_structure = {
        "roots": [0],
        "children": [[1, 2], [1, 1], [2, 2]],
        "feature": [0, 0, 0],
        "threshold": [0, 0, 0],
    }
    members = {
        "line": [{"kind": "linear", "weights": [[0, 1], [0, 1]], "bias": [0, 0]}, {"kind": "softmax"}],
        "tree": [
            {"kind": "trees", **tree_structure, "probabilities": [[0.5, 0.5], [1, 0], [0, 1]], "depth": 1}
        ],
        "near": [
            {
                "kind": "neighbours",
                "points": [[0, 0], [1, 1]],
                "votes": [[1, 0], [0, 1]],
                "count": 1,
                "distance": "euclidean",
            }
        ],
    }
    chain = {
        "steps": [
            {"kind": "columns", "kept": [0, 1]},
            {"kind": "members", "members": {name: {"steps": steps} for name, steps in members.items()}},
            {"kind": "linear", "weights": [[1, 0], [0, 1]] * 3, "bias": [0, 0]},
            {"kind": "temper", "power": 2},
        ]
    }
    reference = ReferencePredictions.from_pipeline(Pipeline.model_validate(chain), np.eye(2)).model_dump()
    metadata = {
        "format": 1,
        "recipe": "own",
        "about": "",
        "simulated": True,
        "method": [],
        "training": {},
        "versions": {},
    }
    channels = {"features": ["a", "b"], "missing_is_zero": ["b"], "conditions": {"c": 1}}
    return metadata | channels | {"classes": ["healthy", "weak"], "reference": reference, "chain": chain}


def get_error_message(parser, data, directory):
    """Return the HemiflowError message that `parser` raises for `data`, or None. It must not wrap an internal error."""
    try:
        parser(data, directory)
    except HemiflowError as error:
        assert ".py:" not in str(error) or b".py:" in data, error
        return str(error)
    return None


SEED_GRAPH = b"""
version: 1
params: {span: {default: 0.5s, help: "x"}, wanted: [a, "*_mm"], out: null}
nodes:
  rows: {type: rows, offset: 1s, duration: 1:30}
  calm: &calm {type: smooth, in: rows, over: "${span}", channels: "${wanted}", when: true}
  again: {type: smooth, in: rows, method: median}
  copy: *calm
  sums: {type: derive, in: calm, channels: {c: "a + b_mm"}, keep: a, units: {c: mm}}
  even: {type: resample, in: "rows?", rate: 10, max_gap: 2s}
  both: {type: align, in: [sums, even], tolerance: 50ms}
  high:
    type: threshold
    in: rows.out
    channel: a
    above: 2
  during: {type: between, in: [rows, high], stats: [mean, kurtosis], lookback: 1s}
  recent: {type: rolling, in: both, window: 3 samples, every: 500ms}
  named: {type: select, in: [calm], rename: {a: z}, prefix: p_}
  start: {type: baseline, in: named, over: 1s, mode: ratio}
"""
UNIT_TABLE_HEADER = "Time,tracked,TrackingId," + ",".join(f"FAU{index + 1}" for index in range(17))
LANDMARK_TABLE_HEADER = "timestamp,success," + ",".join(
    f"{axis}_{index}" for axis in "xy" for index in range(68)
)
SEED_INPUTS = {
    fuzz_formula: [
        b"clip(abs(a - b_mm), 0, 1e3) ** 2 if not missing('gap [left]') and 1 < a <= 2 else -pi % 3"
    ],
    fuzz_selector: [b"*,-b_*,?ap*,[ab]"],
    fuzz_substitution: [b"$${a} ${a}/${ b }${env:HOME} rtsp://me:secret@camera/path", b"${b}"],
    fuzz_duration: [b"1:02:03.5", b"-1.5e3 ms"],
    fuzz_graph: [SEED_GRAPH],
    fuzz_protocol: [
        b"version: 1\nwords: {go: Now}\nsteps:\n- {movement: rest, prompt: Relax, duration: 3s, repeats: 2}"
    ],
    fuzz_steps_file: [b'Visit 1\nmovement;start_s;end_s\nrest;0;2,5\n"Brow raise";0:03;4500ms\n'],
    fuzz_table: [
        b'sep=,\ntime_ms,a,"B (mm)",note\r\n0,1.5,"1,200.5",x\r\n\r\n500,NA,-2e3,"y ""z"""\r\n',
        f"{UNIT_TABLE_HEADER}\n14:30:02.033,1,7{',0.5' * 17}\n14:30:02.066,0,7{',-1' * 17}\n".encode(),
        f"{UNIT_TABLE_HEADER}\n0,1,7{',0.5' * 17}\n33,0,7{',-1' * 17}\n".encode(),
        f"{LANDMARK_TABLE_HEADER}\n0,1{',1,2,3,5' * 34}\n".encode(),
    ],
    fuzz_recording: [pack_records(make_seed_records())],
    fuzz_model: [to_json_bytes(make_seed_model())],
}
STRUCTURED_SEEDS = {
    fuzz_graph: (YAML(typ="base").load(SEED_GRAPH), to_json_bytes),
    fuzz_recording: (make_seed_records(), pack_records),
    fuzz_model: (make_seed_model(), to_json_bytes),
}
"""Valid inputs before encoding, so that a mutation keeps their syntax valid."""
EDGE_CASE_VALUES = [
    None,
    True,
    -1,
    0,
    2**63,
    1e-300,
    1e300,
    math.nan,
    math.inf,
    "",
    "x",
    "*",
    "?",
    "~x",
    "\0",
    "${span}",
    [],
    {},
    [[]],
    [None],
    {"a": None},
]


def list_key_paths(tree, key_path=()):
    children = (
        tree.items()
        if isinstance(tree, dict)
        else enumerate(tree[:6])
        if isinstance(tree, list | tuple)
        else ()
    )
    return [
        key_path,
        *(child_path for key, child in children for child_path in list_key_paths(child, (*key_path, key))),
    ]


def replace_at_key_path(tree, key_path, value):
    if not key_path:
        return value
    copy = dict(tree) if isinstance(tree, dict) else list(tree)
    copy[key_path[0]] = replace_at_key_path(tree[key_path[0]], key_path[1:], value)
    return copy
