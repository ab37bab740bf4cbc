"""The node reference and the JSON Schema of graph files, both generated from the nodes' declarations."""

import ast
import inspect
import textwrap
from collections.abc import Sized
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from hemiflow.builtin_nodes import CATALOG
from hemiflow.engine.compiler.flatten import GRAPH_FORMAT_VERSION
from hemiflow.engine.items import format_kind
from hemiflow.engine.node import Node, Source
from hemiflow.engine.streams import format_kinds

_NAME_LIST_SCHEMA = {"type": ["string", "array"], "items": {"type": "string"}}
_PARAMETER_REFERENCE_SCHEMA = {"type": "string", "pattern": r"\$\{"}
_COMMON_KEY_SCHEMAS = {
    "when_set": {"description": "If this has no value, the node is omitted."},
    "in": _NAME_LIST_SCHEMA | {"description": "The node or nodes that this one reads from."},
    "when": {
        "type": ["boolean", "string"],
        "description": "If false, this node and its dependents are omitted.",
    },
}


@dataclass(frozen=True)
class SettingReference:
    """One row of a node type's settings table, as Markdown text."""

    name: str
    accepted_values: str
    default: str
    help: str


@dataclass(frozen=True)
class NodeReference:
    """The documentation and the settings schema of one node type."""

    name: str
    category: str
    help: str
    ports: str
    settings: list[SettingReference]
    schema: dict[str, Any]
    has_inputs: bool

    @property
    def summary(self) -> str:
        """The first paragraph of `help`."""
        return self.help.partition("\n\n")[0]


def describe_node_type(name: str) -> NodeReference:
    """Return the reference entry of the node type `name`. Raises SettingError if it cannot be loaded."""
    node_type = CATALOG.resolve_node_type(name)
    schema = TypeAdapter(node_type).json_schema(schema_generator=_LenientSchemaGenerator)
    help_by_setting = _read_attribute_docstrings(node_type)
    required = schema.get("required", [])
    settings = []
    for setting, setting_schema in sorted(
        schema["properties"].items(), key=lambda pair: pair[0] not in required
    ):
        setting_schema.pop("title", None)
        setting_schema["description"] = help_by_setting.get(setting, "")
        default = "required" if setting in required else _format_default(_get_default(node_type, setting))
        settings.append(
            SettingReference(
                setting, _format_accepted_values(setting_schema), default, setting_schema["description"]
            )
        )
    input_text = (
        ", ".join(map(format_kinds, node_type.inputs.values())) + ", ..." * node_type.has_variadic_inputs
    )
    output_text = ", ".join(
        format_kind(kind) + (f" (`.{port}`)" if index else "")
        for index, (port, kind) in enumerate(node_type.outputs.items())
    )
    category = "Sources" if issubclass(node_type, Source) else "Nodes" if output_text else "Sinks"
    ports = " ".join(
        [f"Inputs: {input_text}."] * bool(input_text) + [f"Outputs: {output_text}."] * bool(output_text)
    )
    return NodeReference(
        name, category, inspect.cleandoc(node_type.__doc__ or ""), ports, settings, schema, bool(input_text)
    )


def describe_node_types() -> list[NodeReference]:
    """Return the entries of all builtin and installed node types: sources, then nodes, then sinks."""
    categories = ("Sources", "Nodes", "Sinks")
    return sorted(
        map(describe_node_type, CATALOG.list_node_types()), key=lambda node: categories.index(node.category)
    )


def render_node_markdown(node: NodeReference) -> str:
    """Return the Markdown section for `node`."""
    lines = [f"### {node.name}", "", node.help, "", node.ports]
    if node.settings:
        lines += ["", "| Setting | Accepts | Default | Description |", "|---|---|---|---|"]
        lines += [
            f"| `{setting.name}` | {setting.accepted_values} | {setting.default} | {setting.help} |"
            for setting in node.settings
        ]
    return "\n".join(lines)


def render_reference_markdown() -> str:
    """Return the content of docs/reference/nodes.md."""
    parts = [
        "# Nodes",
        "`hemiflow nodes --markdown` writes this page. `hemiflow nodes TYPE` shows one entry.",
    ]
    category = None
    for node in describe_node_types():
        parts += [f"## {node.category}"] * (node.category != category) + [render_node_markdown(node)]
        category = node.category
    return "\n\n".join(parts)


def build_json_schema() -> dict[str, Any]:
    """Return the JSON Schema (draft 7) of graph files."""
    nodes = describe_node_types()
    node_entry = {
        "type": "object",
        "anyOf": [{"required": ["type"]}, {"required": ["graph"]}],
        "properties": {
            "type": {
                "anyOf": [{"enum": [node.name for node in nodes]}, {"type": "string", "pattern": r":|\$\{"}]
            },
            "graph": {
                "type": "string",
                "description": "Another graph, used as a node. Settings are its parameters.",
            },
            **_COMMON_KEY_SCHEMAS,
        },
        "allOf": [
            {
                "if": {"required": ["type"], "properties": {"type": {"const": node.name}}},
                "then": _build_settings_schema(node),
            }
            for node in nodes
        ],
    }
    parameter = {"properties": {"help": {"type": "string"}, "default": {}}, "additionalProperties": False}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "hemiflow graph",
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "version": {"const": GRAPH_FORMAT_VERSION},
            "description": {"type": "string"},
            "include": _NAME_LIST_SCHEMA
            | {"description": "Graphs whose parameters and nodes are added to this graph."},
            "params": {"type": "object", "additionalProperties": parameter},
            "nodes": {"type": "object", "additionalProperties": node_entry},
            "output": {
                "type": "string",
                "description": "The node that provides this graph's output when it is used as a subgraph.",
            },
        },
    }


def _build_settings_schema(node: NodeReference) -> dict[str, Any]:
    settings = {
        name: {
            "description": setting_schema["description"],
            "anyOf": [setting_schema, _PARAMETER_REFERENCE_SCHEMA, {"type": "null"}],
        }
        for name, setting_schema in node.schema["properties"].items()
    }
    return {
        "description": node.summary,
        "properties": {"type": {}, **_COMMON_KEY_SCHEMAS, **settings},
        "required": node.schema.get("required", []) + ["in"] * node.has_inputs,
        "additionalProperties": False,
    }


class _LenientSchemaGenerator(GenerateJsonSchema):
    """Emits an empty schema, instead of raising, for a setting type that JSON Schema cannot express."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


def _format_accepted_values(setting_schema: dict[str, Any]) -> str:
    if "anyOf" in setting_schema:
        return " or ".join(
            _format_accepted_values(variant)
            for variant in setting_schema["anyOf"]
            if variant.get("type") != "null"
        )
    if "enum" in setting_schema:
        return ", ".join(f"`{choice}`" for choice in setting_schema["enum"])
    if setting_schema.get("type") == "array" and "items" in setting_schema:
        return f"list of {_format_accepted_values(setting_schema['items'])}"
    if "minimum" in setting_schema and "maximum" in setting_schema:
        return f"{setting_schema['minimum']:g} to {setting_schema['maximum']:g}"
    display_names = {
        "string": "text",
        "boolean": "true, false",
        "object": "mapping",
        "array": "list",
        "password": "secret",
    }
    type_name = str(setting_schema.get("format") or setting_schema.get("type", "any"))
    return display_names.get(type_name, type_name)


def _get_default(node_type: Any, setting: str) -> Any:
    return node_type.__pydantic_fields__[setting].get_default(call_default_factory=True)


def _format_default(default: Any) -> str:
    if default is None or (isinstance(default, Sized) and not len(default)):
        return ""
    if isinstance(default, tuple | list):
        return f"`{', '.join(map(str, default))}`"
    if isinstance(default, float):
        return f"`{default:g}`"
    return f"`{str(default).lower() if isinstance(default, bool) else default}`"


def _read_attribute_docstrings(node_type: type[Node]) -> dict[str, str]:
    help_by_setting = {}
    for ancestor in reversed(node_type.__mro__):
        try:
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(ancestor))).body
        except (OSError, TypeError):
            continue
        for pair in pairwise(getattr(definition, "body", ())):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(
                    value=ast.Constant(value=str() as text)
                ):
                    help_by_setting[name] = " ".join(text.split())
    return help_by_setting
