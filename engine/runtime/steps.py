"""The steps of a compiled graph, their input adapters, and the pass that runs them for one instant."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from hemiflow.engine.errors import (
    HemiflowError,
    InputError,
    ModelError,
    NodeError,
    OutputError,
    SettingError,
    format_exception,
)
from hemiflow.engine.items import Signal, to_item_list
from hemiflow.engine.node import Node
from hemiflow.engine.runtime.contract import OutputVerifier, is_builtin
from hemiflow.engine.status import NodeStatus
from hemiflow.engine.streams import Stream

MAX_ITEMS_PER_INSTANT = 200_000


class Upstream(Protocol):
    """Supplies the input of a step."""

    @property
    def result(self) -> Any:
        """The output of the current pass: None, an item or a list of items."""


class InputSlot:
    """An Upstream whose `result` the runner sets directly."""

    result: Any = None


class Step:
    """A node in a plan, with its input, its latest result and its counters.

    Args:
        node: The connected node.
        upstream: Supplies its input in each pass.
        source_names: The source nodes on which it depends.
        streams: Its output streams, keyed by port.
    """

    def __init__(
        self, node: Node, upstream: Upstream, source_names: frozenset[str], streams: dict[str, Stream]
    ) -> None:
        self.name = node.node_name
        self.node = node
        self.upstream = upstream
        self.source_names = source_names
        """The upstream sources, whose gaps the node receives."""
        self.streams = streams
        self.has_ports = list(streams) != list(node.outputs)[:1] or len(node.outputs) > 1
        """Whether its results are dicts keyed by port."""
        self.result: Any = None
        self.item_count = 0
        self.processing_s = 0.0
        self.has_failed = False
        self.is_open = False
        method = _wrap_generator(node.process)
        call_unpacked: Callable[[Any], Any] = lambda items: method(*items)  # noqa: E731
        self.process = self.add_verification(call_unpacked if isinstance(upstream, InputJoin) else method)
        self.tick = (
            None if type(node).tick is Node.tick else self.add_verification(_wrap_generator(node.tick))
        )

    def get_port(self, name: str) -> Upstream:
        """Return the Upstream that supplies the items of the output port `name`."""
        return OutputPort(self, name) if self.has_ports else self

    def get_status(self) -> NodeStatus:
        """Return the node's totals and notes. An exception in `notes` becomes a note and does not end the run."""
        try:
            notes = dict(self.node.notes()) if self.is_open else {}
        except Exception as error:
            notes = {"error": f'The notes of node "{self.name}" failed: {format_exception(error)}'}
        return NodeStatus(self.item_count, self.processing_s, notes)

    def record_failure(self, error: BaseException, phase: str) -> HemiflowError:
        """Mark the step as failed, and return the error to report for `error`. `phase` is text such as "to open"."""
        self.has_failed = True
        if isinstance(error, InputError | OutputError | ModelError):
            return type(error)(str(error))
        pronoun = "it " * isinstance(error, SettingError)
        node_error = NodeError(f'Node "{self.name}" failed {phase}: {pronoun}{format_exception(error)}')
        node_error.__cause__ = error
        return node_error

    def add_verification(self, method: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Return `method`, wrapped to verify its results if the node is user-defined and has outputs."""
        if is_builtin(self.node) or not self.streams:
            return method
        return OutputVerifier(self.node, self.streams, has_ports=self.has_ports).wrap_method(method)


def _wrap_generator(method: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.isgeneratorfunction(method):
        return method
    return lambda *arguments: _collect_items(method(*arguments))


def _collect_items(items: Iterable[Any]) -> list[Any]:
    collected_items = list(islice(items, MAX_ITEMS_PER_INSTANT + 1))
    if len(collected_items) > MAX_ITEMS_PER_INSTANT:
        raise NodeError(f"it outputs more than the limit of {MAX_ITEMS_PER_INSTANT:,} items for one instant.")
    return collected_items


def _get_port_items(result: Any, port: str, step: Step) -> list[Any]:
    first_port = next(iter(step.streams))
    outputs_by_port = (
        output if isinstance(output, dict) else {first_port: output} for output in to_item_list(result)
    )
    return [item for output in outputs_by_port for item in to_item_list(output.get(port))]


class OutputPort:
    """An Upstream that selects the output port `name` from the result of `step`."""

    def __init__(self, step: Step, name: str) -> None:
        self._step = step
        self._name = name

    @property
    def result(self) -> Any:
        """The port's items in the current pass, or None if there are none."""
        result = self._step.result
        return None if result is None else _get_port_items(result, self._name, self._step) or None


class InputJoin:
    """An Upstream that joins `inputs` on time. An input with no item at an instant contributes None."""

    def __init__(self, inputs: Sequence[Upstream]) -> None:
        self._inputs = inputs

    @property
    def result(self) -> list[tuple[Any, ...]] | None:
        """One tuple per instant of the current pass, in time order, or None if there are no items."""
        items_by_instant: dict[tuple[float, int], list[Any]] = {}
        for input_index, upstream in enumerate(self._inputs):
            instant_key = None
            for item in to_item_list(upstream.result):
                # Two items of one input at one time, such as two events, each get a tuple.
                instant_key = (
                    item.time,
                    instant_key[1] + 1 if instant_key and instant_key[0] == item.time else 0,
                )
                items_by_instant.setdefault(instant_key, [None] * len(self._inputs))[input_index] = item
        return [tuple(items_by_instant[key]) for key in sorted(items_by_instant)] or None


class InputMerge:
    """An Upstream that merges `inputs`, described by `streams`, into one stream.

    Simultaneous signals are concatenated, with NaN for an absent input. Other items are interleaved by time.
    """

    def __init__(self, inputs: Sequence[Upstream], streams: Sequence[Stream]) -> None:
        self._join = InputJoin(inputs)
        self._nan_rows = [
            np.full(len(stream.channels), np.nan) for stream in streams if stream.kind is Signal
        ]

    @property
    def result(self) -> list[Any] | None:
        """The merged items of the current pass, or None if there are none."""
        merged_items: list[Any] = []
        for items in self._join.result or ():
            present_items = [item for item in items if item is not None]
            if self._nan_rows:
                value_rows = [
                    nan_row if item is None else item.values
                    for item, nan_row in zip(items, self._nan_rows, strict=True)
                ]
                present_items = [Signal(present_items[0].time, np.concatenate(value_rows))]
            merged_items += present_items
        return merged_items or None


def run_pass(steps: Iterable[Step], time: float) -> None:
    """Run `steps` in order for the instant `time`, in seconds. A step with no input gets `tick` instead of `process`.

    This is the engine's hot loop: its overhead is incurred for every node and item.

    Raises:
        HemiflowError: If a node raises an exception.
    """
    start_s = perf_counter()
    for step in steps:
        try:
            input_value = step.upstream.result
            if input_value is None or (type(input_value) is list and not input_value):
                step.result = step.tick and step.tick(time)
            elif type(input_value) is list:
                step.item_count += len(input_value)
                step.result = _collect_items(
                    item for input_item in input_value for item in to_item_list(step.process(input_item))
                )
            else:
                step.item_count += 1
                step.result = step.process(input_value)
        except (Exception, SystemExit) as error:
            raise step.record_failure(error, f"at {time:.3f} s") from error
        end_s = perf_counter()
        step.processing_s += end_s - start_s
        start_s = end_s


def run_hook(steps: Iterable[Step], hook_name: str, time: float, source_name: str | None = None) -> None:
    """Run a pass at `time` seconds that also calls the hook `hook_name`, which is "gap" or "finish".

    Each step first processes the items that upstream hooks returned. If `source_name` is provided, the hook is
    called only on the nodes downstream of that source.

    Raises:
        HemiflowError: If a node raises an exception.
    """
    for step in steps:
        if step.has_failed:
            step.result = None
            continue
        run_pass([step], time)
        if source_name is None or source_name in step.source_names:
            try:
                step.result = to_item_list(step.result) + to_item_list(
                    step.add_verification(_wrap_generator(getattr(step.node, hook_name)))(time)
                )
            except Exception as error:
                raise step.record_failure(error, f"at {time:.3f} s") from error
