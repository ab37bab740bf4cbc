"""Creates a node class from a function."""

import inspect
import math
from collections.abc import Callable
from typing import Any, get_type_hints

import numpy as np

from hemiflow.engine.errors import NodeError, SettingError
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream


def create_function_node_type(function: Callable[..., Any]) -> type[Node]:
    """Return a Node subclass that calls `function` for each input item.

    Keyword-only parameters and parameters with a default are settings. The other parameters name input channels,
    and `function` is skipped while any of them is NaN. If the only such parameter is annotated with an item
    class, such as Frame, it receives the item instead.

    `function` returns a number, which becomes a channel named after the node; a NamedTuple declared in its return
    annotation, whose fields become channels; or None for NaN.

    Raises:
        TypeError: If `function` has *args or **kwargs.
    """
    type_hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) for parameter in parameters):
        raise TypeError(
            "*args and **kwargs are not supported: each parameter must name a channel or a setting"
        )
    setting_parameters = [
        parameter
        for parameter in parameters
        if parameter.kind is parameter.KEYWORD_ONLY or parameter.default is not parameter.empty
    ]
    channel_names = [parameter.name for parameter in parameters if parameter not in setting_parameters]
    kind = type_hints.get(channel_names[0]) if len(channel_names) == 1 else None
    has_item_argument = isinstance(kind, type) and (
        "time" in getattr(kind, "__annotations__", ()) or hasattr(kind, "time")
    )
    output_names = getattr(type_hints.get("return"), "_fields", None)
    output_count = len(output_names) if output_names else 1

    def connect(self: Any, stream: Stream) -> Stream:
        if not channel_names:
            raise SettingError(f"needs {function.__name__} to have one parameter per input channel.")
        self._channel_indices = None if has_item_argument else stream.select(channel_names, at=["type"])
        self._settings = {parameter.name: getattr(self, parameter.name) for parameter in setting_parameters}
        self._has_returned_value = False
        return Stream.of_signals(output_names or [self.node_name.replace("/", "_")])

    def process(self: Any, item: Any) -> Signal:
        arguments = [item] if has_item_argument else item.values[self._channel_indices].tolist()
        is_missing = not has_item_argument and any(map(math.isnan, arguments))
        result = None if is_missing else function(*arguments, **self._settings)
        if result is None:
            return Signal(item.time, np.full(output_count, np.nan))
        self._has_returned_value = True
        try:
            return Signal(item.time, np.array(result, np.float64).reshape(output_count))
        except (TypeError, ValueError):
            raise NodeError(
                f"{function.__name__} returned {result!r:.60}.\nReturn a number or None, or for several "
                "channels a NamedTuple that is declared in the function's return annotation."
            ) from None

    def notes(self: Any) -> dict[str, str]:
        return (
            {} if self._has_returned_value else {"empty": f'Node "{self.node_name}" never returned a value.'}
        )

    namespace = {
        "__doc__": function.__doc__,
        "__module__": function.__module__,
        "__annotations__": {
            parameter.name: type_hints.get(parameter.name, _infer_setting_type(parameter.default))
            for parameter in setting_parameters
        },
        "connect": connect,
        "process": process,
        "notes": notes,
        "inputs": {"in": kind if has_item_argument else Signal},
        **{
            parameter.name: parameter.default
            for parameter in setting_parameters
            if parameter.default is not parameter.empty
        },
    }
    return type(function.__name__, (Node,), namespace)


def _infer_setting_type(default: Any) -> Any:
    if default is None:
        return float | None
    return type(default) if isinstance(default, str | bool) else int | float
