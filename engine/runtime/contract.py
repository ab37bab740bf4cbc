"""Validates user-defined nodes against their declarations, to attribute each error to the node that caused it."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hemiflow.engine.config.settings import MAX_TIME_S
from hemiflow.engine.errors import NodeError, SettingError, format_hint_suffix
from hemiflow.engine.items import Event, Signal, format_kind, to_item_list
from hemiflow.engine.node import Bundle, Node, Source
from hemiflow.engine.streams import Stream

_CONSTRUCTOR_EXAMPLES = {Signal: ", as in Signal(time, [1.5])", Event: ', as in Event.at(time, "name")'}


def is_builtin(node: Node) -> bool:
    """Return whether the class of `node` is defined in hemiflow. Builtin nodes are not verified at run time."""
    return type(node).__module__.startswith("hemiflow.")


def connect_node(node: Node, streams: Sequence[Stream]) -> Mapping[str, Stream]:
    """Call `node.connect(*streams)`, and return the declared streams keyed by output port.

    Raises:
        SettingError: If a hook has an invalid signature, or `connect` rejects a setting or returns an invalid value.
    """
    if not is_builtin(node):
        _check_methods(node, streams)
    output_streams = node.connect(*streams)
    if not node.outputs:
        return {}
    if isinstance(output_streams, Stream) and (len(node.outputs) == 1 or is_builtin(node)):
        output_streams = {next(iter(node.outputs)): output_streams}
    if not isinstance(output_streams, Mapping) or not all(
        isinstance(stream, Stream) for stream in output_streams.values()
    ):
        expected = (
            'a Stream, as in Stream.of_signals(["level"])'
            if len(node.outputs) == 1
            else f"a dict with a Stream for each of {', '.join(node.outputs)}"
        )
        raise SettingError(f"needs its connect method to return {expected}.", at=["type"])
    return output_streams


def _check_methods(node: Node, streams: Sequence[Stream]) -> None:
    class_name, required_hook = type(node).__name__, "items" if isinstance(node, Source) else "process"
    if getattr(type(node), required_hook) is getattr(Source, required_hook):
        article = "an" if required_hook == "items" else "a"
        raise SettingError(f"needs {class_name} to have {article} {required_hook} method.", at=["type"])
    # A node with no inputs receives viewers' commands, so `process` has at least one argument.
    argument_counts = {
        "connect": len(streams),
        "process": len(streams) or 1,
        "tick": 1,
        "gap": 1,
        "finish": 1,
    }
    for hook, argument_count in (
        argument_counts | dict.fromkeys(("items", "open", "close", "notes", "writes"), 0)
    ).items():
        method = getattr(node, hook, None)
        if not inspect.ismethod(method):
            continue
        if inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
            raise SettingError(f"needs {class_name}.{hook} to be synchronous, without async.", at=["type"])
        try:
            inspect.signature(method).bind(*range(argument_count))
        except TypeError:
            argument = {"connect": "stream", "process": "item"}.get(hook, "time")
            arguments = (
                [argument]
                if argument_count == 1
                else [f"{argument}_{index + 1}" for index in range(argument_count)]
            )
            raise SettingError(
                f"needs {class_name} to have {hook}({', '.join(['self', *arguments])}).", at=["type"]
            ) from None


class OutputVerifier:
    """Checks the results of a user-defined node against its declared output streams.

    Args:
        node: The node.
        streams: Its output streams, keyed by port. Must not be empty.
        has_ports: Whether its results may be dicts keyed by port.
    """

    def __init__(self, node: Node, streams: Mapping[str, Stream], *, has_ports: bool) -> None:
        self._node = node
        self._streams = streams
        self._has_ports = has_ports
        self._first_port, first_stream = next(iter(streams.items()))
        self._is_source = isinstance(node, Source)
        self._fast_path_shape = (
            (len(first_stream.channels),) if first_stream.kind is Signal and not has_ports else None
        )
        self._last_time_s = -math.inf

    def wrap_method(self, method: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Return a wrapper of the one-argument `method` that raises NodeError if its result is invalid."""
        shape, min_time_s, max_time_s = self._fast_path_shape, -MAX_TIME_S, MAX_TIME_S

        def call_and_verify(argument: Any) -> Any:
            result = method(argument)
            # Fast path for a single valid Signal: this runs for every user node in every pass.
            try:
                if (
                    type(result) is Signal
                    and result.values.shape == shape
                    and min_time_s < result.time < max_time_s
                ):
                    return result
            except (TypeError, ValueError):
                pass
            self._check_result(result)
            return result

        return (
            (lambda argument: self._check_source_item(call_and_verify(argument)))
            if self._is_source
            else call_and_verify
        )

    def _check_result(self, result: Any) -> None:
        for output in [result] if self._is_source else to_item_list(result):
            items_by_port = (
                output if self._has_ports and isinstance(output, dict) else {self._first_port: [output]}
            )
            for port, items in items_by_port.items():
                if port in self._streams:
                    for item in to_item_list(items):
                        self._check_item(item, self._streams[port])
                elif port not in self._node.outputs:
                    raise NodeError(
                        f'it has no output "{port}".{format_hint_suffix(str(port), self._streams)}'
                    )

    def _check_item(self, item: Any, stream: Stream) -> None:
        if not isinstance(item, stream.kind):
            example = _CONSTRUCTOR_EXAMPLES.get(stream.kind, "")
            port_hint = "\nWith several outputs, return a dict by port." * self._has_ports
            raise NodeError(
                f"it must output {format_kind(stream.kind)}{example}, but returned {type(item).__name__}.{port_hint}"
            )
        times = [getattr(item, "time", None)]
        if isinstance(item, Event):
            times += [item.start, item.start if item.end is None else item.end]
            _check_event(item, stream)
        for time in times:
            if not (isinstance(time, Real) and abs(float(time)) < MAX_TIME_S):
                raise NodeError(f"a timestamp must be a number of seconds, but was {time!r:.40}.")
        if isinstance(item, Signal) and item.values.shape != (len(stream.channels),):
            actual = f"had {len(item.values)}" if item.values.ndim == 1 else "was not a flat list or array"
            raise NodeError(
                f"its signals must have one value for each of its {len(stream.channels)} channels "
                f"({', '.join(stream.names):.80}), but one {actual}.\nIts connect method declares the channels."
            )

    def _check_source_item(self, item: Any) -> Any:
        if isinstance(item, dict) and not isinstance(item, Bundle):
            raise NodeError("with several outputs it must yield Bundle(time, {port: item}), not dict.")
        if item.time < self._last_time_s:
            raise NodeError(f"its timestamps decreased from {self._last_time_s:g} to {item.time:g}.")
        self._last_time_s = item.time
        return item


def _check_event(event: Event, stream: Stream) -> None:
    if not isinstance(event.name, str):
        raise NodeError(f"an event's name must be a string, but was {event.name!r:.40}.")
    for name, value in event.details.items():
        if name not in stream.names:
            raise NodeError(
                f'its connect method must declare the detail "{name}", as in Stream.of_events(["{name}"]).'
            )
        if not isinstance(value, Real | str | np.bool_):
            raise NodeError(
                f'the detail "{name}" must be a number or a string, but was {type(value).__name__}.'
            )
