"""The Python API: load or build a graph, then check it, run it or iterate over a node's output."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from hemiflow.builtin_nodes import CATALOG
from hemiflow.engine.compiler.flatten import flatten_graph
from hemiflow.engine.compiler.planner import build_plan
from hemiflow.engine.config.diagnostics import Diagnostic, DiagnosticCode, GraphError
from hemiflow.engine.config.document import Document
from hemiflow.engine.console_logging import enable_default_logging
from hemiflow.engine.errors import format_hint
from hemiflow.engine.items import Signal, to_item_list
from hemiflow.engine.node import Node
from hemiflow.engine.runtime.plan import Plan
from hemiflow.engine.runtime.runner import Run
from hemiflow.engine.streams import Stream


class Graph:
    """A graph definition. Each run creates new node instances, so a graph can be run many times."""

    def __init__(self) -> None:
        self._document = Document("graph", {"nodes": {}})
        self._params: dict[str, Any] = {}

    @classmethod
    def load(cls, graph: str | os.PathLike[str], /, **params: Any) -> Self:
        """Read `graph`, the path of a YAML file or the name of a builtin graph, with `params` as its parameters.

        Raises:
            HemiflowError: If the file does not exist or is not valid YAML.
        """
        instance = cls()
        instance._document = CATALOG.read_graph(os.fspath(graph))
        instance._params = params
        return instance

    def add(
        self,
        name: str,
        type: str | type[Node] | Callable[..., Any],
        inputs: str | Sequence[str] = (),
        /,
        **settings: Any,
    ) -> Self:
        """Add a node and return this graph.

        Args:
            name: The node's name, unique within the graph.
            type: The name of a node type, a `Node` subclass or a function.
            inputs: The upstream ports, as `node` or `node.port`.
            **settings: The node's settings.

        Raises:
            GraphError: If `name` is already defined. `check` and `run` report all other errors.
        """
        nodes = self._document.content.setdefault("nodes", {})
        if name in nodes:
            code, message = DiagnosticCode.DUPLICATE_NAME, f'node "{name}" is already defined.'
            raise GraphError([Diagnostic(self._document.name, None, ("nodes", name), code, message)])
        nodes[name] = {"type": type, "in": inputs, **_convert_paths_to_strings(settings)}
        return self

    def get_parameter_help(self) -> dict[str, str]:
        """Return each parameter's help text, by name."""
        return flatten_graph(self._document, {}, CATALOG, allow_missing_parameters=True).parameter_help

    def check(self, **params: Any) -> dict[str, Stream]:
        """Validate the graph with `params`, and return the stream of each output port by name.

        Required parameters may be omitted; the nodes that depend on them are then not fully checked.

        Raises:
            GraphError: With every error that was found.
        """
        return {
            edge.stream.name: edge.stream
            for edge in self.build_plan(params, allow_missing_parameters=True).ports.values()
        }

    def run(self, **params: Any) -> dict[str, Any]:
        """Run the graph with `params` until its sources end or Ctrl-C, and return the content of run.json.

        Raises:
            HemiflowError: If the graph is invalid, the run fails or an input is truncated.
        """
        with enable_default_logging():
            return Run(self.build_plan(params)).run_to_completion().build_manifest()

    def stream(self, node: str, /, **params: Any) -> Iterator[Any]:
        """Run all nodes with `params`, and yield the output of `node`, specified as `node` or `node.port`.

        A signal is yielded as a dict of `time_s` and its channels, and any other item unchanged. Closing the
        iterator stops the run cleanly.

        Raises:
            HemiflowError: If the graph is invalid, `node` has no output, or the run fails.
        """
        plan = self.build_plan(params)
        if node not in plan.ports:
            message, hint = f'no node "{node}" with an output exists.', format_hint(node, plan.ports)
            raise GraphError([Diagnostic(plan.name, None, (), DiagnosticCode.UNKNOWN_NAME, message, hint)])
        return _iterate_outputs(plan, node)

    def build_plan(self, params: dict[str, Any], *, allow_missing_parameters: bool = False) -> Plan:
        """Compile the graph with `params` for one run. Raises GraphError if it is invalid.

        With `allow_missing_parameters`, nodes that need an omitted parameter are listed in `Plan.unchecked_nodes`.
        """
        values = _convert_paths_to_strings(self._params | params)
        return build_plan(
            self._document.name,
            flatten_graph(self._document, values, CATALOG, allow_missing_parameters=allow_missing_parameters),
            CATALOG,
        )


def _iterate_outputs(plan: Plan, node: str) -> Iterator[Any]:
    edge = plan.ports[node]
    keys = ["time_s", *edge.stream.names]
    with enable_default_logging(), closing(Run(plan).iterate_passes()) as passes:
        for _ in passes:
            for item in to_item_list(edge.upstream.result):
                yield (
                    dict(zip(keys, [item.time, *item.values.tolist()], strict=True))
                    if type(item) is Signal
                    else item
                )


def _convert_paths_to_strings(values: dict[str, Any]) -> dict[str, Any]:
    return {name: str(value) if isinstance(value, Path) else value for name, value in values.items()}
