"""The base classes of nodes, and the hooks through which the engine calls them."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import field
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, dataclass_transform

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from hemiflow.engine.config.settings import Offset, Period
from hemiflow.engine.context import Context
from hemiflow.engine.items import Signal
from hemiflow.engine.streams import Stream

_PYDANTIC_CONFIG = ConfigDict(
    extra="forbid", defer_build=True, arbitrary_types_allowed=True, coerce_numbers_to_str=True
)


class _RuntimeAttributes:
    """Attributes that the engine sets. They are in a base class so that they do not become settings."""

    node_name: str
    """The node's name in the graph. Set before `connect`."""
    context: Context
    """The run's clock, stop event and shared resources. Set before `open`."""


@dataclass_transform(kw_only_default=True, eq_default=False)
class Node(_RuntimeAttributes):
    """Base class of a graph's processing steps.

    Each annotated class attribute is a setting: pydantic validates it, and its attribute docstring is its help
    text. Do not define `__init__`; initialize state in `connect` or `open`.

    The engine calls the hooks in this order, and only `process` is required:

    1. `connect`, when the graph is checked.
    2. `open`, when the run starts.
    3. `process`, `tick` and `gap`, on one thread.
    4. `finish`, when the input ends or the run is stopped.
    5. `close`.

    `process`, `tick`, `gap` and `finish` return None, an item or a list of items, or they yield items. A node with
    several outputs returns a dict from port name to item or list. All times are source times in seconds.

    Example:
        class Scale(Node):
            factor: float = 2.0

            def process(self, signal):
                return Signal(signal.time, signal.values * self.factor)
    """

    inputs: ClassVar[Mapping[str, type | UnionType]] = {"in": Signal}
    """The item class of each input port, in the order of the graph's `in` and of the arguments of `process`.
    A node that has no inputs and is not a Source receives viewers' commands."""
    outputs: ClassVar[Mapping[str, type]] = {"out": Signal}
    """The item class of each output port. A graph refers to a port as `NODE.PORT`, or to the first as `NODE`."""
    has_variadic_inputs: ClassVar[bool] = False
    """Whether the last input port may be repeated. If False, several streams into a single port are merged."""

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise TypeError(
                f"{cls.__name__} must not define __init__: annotate its settings, and set its state in open"
            )
        for attribute_name in ("inputs", "outputs"):
            kinds_by_port = getattr(cls, attribute_name)
            if not isinstance(kinds_by_port, Mapping) or not all(
                isinstance(kind, type | UnionType) for kind in kinds_by_port.values()
            ):
                raise TypeError(
                    f'{cls.__name__}.{attribute_name} must map each port to a class, as in {{"in": Signal}}'
                )
        for name, annotation in inspect.get_annotations(cls).items():
            # Dataclasses reject mutable defaults, so convert them to default factories.
            default = vars(cls).get(name)
            if isinstance(default, list | dict | set) and "ClassVar" not in str(annotation):
                if name in ("inputs", "outputs"):
                    raise TypeError(f"{cls.__name__}.{name} is not a setting: remove its annotation")
                setattr(cls, name, field(default_factory=partial(deepcopy, default)))
        dataclass(cls, config=_PYDANTIC_CONFIG, kw_only=True, eq=False, repr=False)

    def resolve(self) -> "Node":
        """Return the node to run: `self` by default, or a delegate that is selected by the settings."""
        return self

    def connect(self, *streams: Any) -> Stream | Mapping[str, Stream] | None:
        """Validate the settings against the input streams, and declare the output streams.

        It also runs for `hemiflow check`, so it must not acquire resources. By default, each output has the
        channels of the first input if their item classes are the same, and no channels otherwise.

        Args:
            *streams: One Stream per input port.

        Returns:
            The output Stream, or a dict from port name to Stream if there are several outputs. A sink returns None.

        Raises:
            SettingError: If a setting is invalid for these streams.
        """
        return {
            port: streams[0] if streams and streams[0].kind is kind else Stream(kind)
            for port, kind in self.outputs.items()
        }

    def writes(self) -> Sequence[Path]:
        """Return the paths of the files that the node creates.

        The run does not start if any of them exists. If there are any, `open` is deferred until the first item.
        """
        return ()

    def open(self) -> None:
        """Acquire resources, such as models and files. `self.context` is available from here on."""

    def process(self, *items: Any, **_: Any) -> Any:
        """Process the items of one instant, and return the output items, if any.

        Args:
            *items: One item per input port, or None for a port that has no item at this instant.
        """
        raise NotImplementedError(f"{type(self).__name__} has no process method")

    def tick(self, time: float) -> Any:
        """Handle a pass at `time` in which the node has no input, for example to close a window or detect a timeout."""

    def gap(self, time: float) -> Any:
        """Handle a discontinuity at `time` in an upstream source. Reset any state that assumes consecutive items."""

    def finish(self, time: float) -> Any:
        """Return any buffered output at the end of the run. `time` is the time of the last instant."""

    def close(self) -> None:
        """Release the resources that `open` acquired. Called after any successful `open`, even if the run fails."""

    def notes(self) -> Mapping[str, str]:
        """Return the node's assumptions and observations as messages by key, for run.json and the run summary.

        It may be called at any time after `open`, from any thread.
        """
        return {}


class Sink(Node):
    """Base class of nodes that have no outputs, such as file writers."""

    outputs: ClassVar[Mapping[str, type]] = {}


class Source(Node):
    """Base class of nodes that read items from outside the graph, such as a file or a camera.

    Implement `items`, and declare channels in `connect`. The engine applies the settings below.
    """

    inputs: ClassVar[Mapping[str, type | UnionType]] = {}
    live: ClassVar[bool] = False
    """Whether items arrive in real time. If the graph is too slow, a live source drops items; others block."""
    read_ahead: ClassVar[int] = 8
    """The capacity of the queue between the source's thread and the graph, in items."""

    duration: Period | None = None
    """Maximum time to read, measured from the first item. By default, the source is read to its end."""
    offset: Offset = 0.0
    """Time added to every timestamp, to synchronize this source with another. May be negative."""
    realtime: bool = False
    """Read a file at its recorded speed instead of as fast as possible."""

    def items(self) -> Iterator[Any]:
        """Yield items in non-decreasing time order, and a Gap at each discontinuity.

        A source with several outputs yields Bundles. This method runs on a dedicated thread. To sleep, call
        `self.context.stopping.wait(timeout)`, which returns early when the run stops.
        """
        raise NotImplementedError(f"{type(self).__name__} has no items method")

    def length(self) -> float | None:
        """Return the total duration in seconds, or None if it is unknown. Polled during the run to display progress."""
        return None


class Bundle(dict[str, Any]):
    """The items of one instant from a source that has several outputs.

    Args:
        time: The source time in seconds.
        items: An item or a list of items per port name. Ports with no item at this instant are omitted.
    """

    def __init__(self, time: float, items: Mapping[str, Any]) -> None:
        super().__init__(items)
        self.time = time
