import doctest
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from hemiflow import Graph, reference, testing
from hemiflow.builtin_nodes import CATALOG
from hemiflow.engine.windowing import statistics

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", CATALOG.builtin_nodes)
def test_builtin_node_has_help_for_every_setting(name):
    node = reference.describe_node_type(name)
    assert node.summary.endswith(".")
    assert [setting.name for setting in node.settings if not setting.help] == []


def test_node_reference_page_matches_generated_markdown():
    assert (ROOT / "docs/reference/nodes.md").read_text().strip() == reference.render_reference_markdown(), (
        "run: make docs"
    )


@pytest.mark.parametrize("name", CATALOG.list_graph_names())
def test_builtin_graph_passes_check_and_schema_validation(name):
    assert Graph.load(name).check(source="simulated")
    jsonschema.validate(YAML(typ="safe").load(CATALOG.find_graph(name)), reference.build_json_schema())


@pytest.mark.parametrize(
    "node",
    [
        {"type": "roling"},
        {"type": "rolling", "in": "a", "windw": "5s"},
        {"type": "smooth", "in": "a", "method": "x"},
    ],
)
def test_schema_rejects_invalid_node(node):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"nodes": {"a": node}}, reference.build_json_schema())


@pytest.mark.parametrize("module", [statistics, testing])
def test_docstring_examples_pass(module):
    results = doctest.testmod(module)
    assert results.attempted > 0
    assert results.failed == 0
