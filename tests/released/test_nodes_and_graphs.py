"""The node types and builtin graphs in api.yaml exist, with their settings, ports and defaults."""

import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from hemiflow import Event, Face, Frame, Graph, Signal
from hemiflow.testing import run_node

DIRECTORY = Path(__file__).parent
API = YAML(typ="safe").load(DIRECTORY / "api.yaml")
NODE_TYPES, GRAPHS = API["node_types"], API["graphs"]
ITEM_CLASSES = {"signals": Signal, "events": Event, "frames": Frame, "faces": Face}
# From a graph to its sample model in ../formats/models-1.
MODELS = {
    "assess": "fau-ensemble",
    "gaber": "fau-ensemble",
    "feng": "fau-ensemble",
    "parra": "symmetry-29",
    "gogu": "fused-detect",
    "sides": "sides",
    "movement": "movement",
}


@pytest.fixture(scope="module")
def node_schemas(run_cli, get_command):
    schema = json.loads(run_cli(get_command("graphs/schema")).stdout)
    rules = schema["properties"]["nodes"]["additionalProperties"]["allOf"]
    return {rule["if"]["properties"]["type"]["const"]: rule["then"] for rule in rules}


@pytest.fixture(scope="module")
def streams(formats_directory, inputs_directory, tmp_path_factory):
    graph = Graph.load(DIRECTORY / "all_node_types.yaml")
    return graph.check(formats=formats_directory, inputs=inputs_directory, out=tmp_path_factory.mktemp("out"))


def get_default(node_schema, setting):
    if setting in node_schema["required"]:
        return "required"
    default = node_schema["properties"][setting]["anyOf"][0].get("default")
    return None if default in ("", [], {}) else default


def collect_choices(schema):
    children = [*schema.get("anyOf", []), *([schema["items"]] if "items" in schema else [])]
    return set(schema.get("enum", [])).union(*map(collect_choices, children))


def collect_section(graph_name, section):
    """Return a graph's `parameters` or `nodes`, with those of the graphs that it includes."""
    graph = GRAPHS[graph_name]
    return (collect_section(graph["include"], section) if "include" in graph else {}) | graph[section]


def to_text(value):
    return str(value).lower()


@pytest.mark.parametrize("node_type", NODE_TYPES)
def test_node_type_has_documented_settings_and_defaults(node_type, node_schemas):
    schema, expected = node_schemas[node_type], NODE_TYPES[node_type].get("settings", {})
    actual = {setting: get_default(schema, setting) for setting in expected}
    if node_type == "rolling":
        # The schema shows this default in an internal form, so the next test checks its effect.
        actual["every"] = expected["every"]
    assert actual == expected


def test_rolling_reports_every_sample_by_default():
    rows = run_node("rolling", [{"x": 1}, {"x": 3}, {"x": 5}], window="2 samples")
    assert [row["x_mean"] for row in rows] == [1, 2, 4]


@pytest.mark.parametrize("node_type", [name for name, node in NODE_TYPES.items() if "choices" in node])
def test_node_type_accepts_documented_choices(node_type, node_schemas):
    for setting, choices in NODE_TYPES[node_type]["choices"].items():
        assert set(choices) <= collect_choices(node_schemas[node_type]["properties"][setting])


@pytest.mark.parametrize("node_type", [name for name, node in NODE_TYPES.items() if "outputs" in node])
def test_node_type_has_documented_outputs(node_type, streams):
    for port, kind in NODE_TYPES[node_type]["outputs"].items():
        name = node_type if port == "default" else f"{node_type}.{port}"
        assert name in streams
        if kind in ITEM_CLASSES:
            assert streams[name].kind is ITEM_CLASSES[kind]


@pytest.mark.parametrize("name", API["channels"])
def test_stream_has_documented_channels(name, streams):
    expected = API["channels"][name]
    assert len({streams[name].index(channel) for channel in expected}) == len(expected)


@pytest.mark.parametrize("name", GRAPHS)
def test_builtin_graph_has_documented_parameter_defaults(name, inputs_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = Graph.load(name).run(source=inputs_directory / "landmarks.csv", duration="1s")
    actual, expected = manifest["graph"]["params"], collect_section(name, "parameters")
    assert Path(actual["out"]).parent == Path("results")
    del expected["source"], expected["out"], expected["duration"]
    if "person" in expected:
        expected["person"] = actual["out"]
    assert {key: to_text(actual[key]) for key in expected} == {
        key: to_text(value) for key, value in expected.items()
    }


@pytest.mark.parametrize("name", GRAPHS)
def test_builtin_graph_has_documented_nodes_with_every_option_set(
    name, formats_directory, start_webhook_receiver, tmp_path
):
    with start_webhook_receiver() as (url, _):
        options = {"landmarks": True, "video": True, "units": "video", "record": True, "stills": True}
        options |= {"webhook": url, "serve": False}
        if name in MODELS:
            options["classifier"] = formats_directory / "models-1" / MODELS[name]
        options = {key: value for key, value in options.items() if key in collect_section(name, "parameters")}
        manifest = Graph.load(name).run(source="simulated", duration="10ms", out=tmp_path / "out", **options)
    expected = collect_section(name, "nodes")
    del expected["blendshapes_csv"]  # It needs face_landmarker.task, which is not downloaded.
    assert expected.items() <= {key: node["type"] for key, node in manifest["graph"]["nodes"].items()}.items()
