"""The item types that nodes exchange. Any class with a `time` attribute, in seconds, can also be an item type."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


@dataclass(slots=True)
class Signal:
    """One sample of a numeric stream.

    Attributes:
        time: The source time in seconds.
        values: One value per channel, in the order of `Stream.channels`, with NaN for a missing value. Any
            sequence is converted to a float64 array of shape (channel_count,). The array is made read-only,
            because downstream nodes share it.
    """

    time: float
    values: Vector

    def __post_init__(self) -> None:
        self.values = np.asarray(self.values, np.float64)
        self.values.setflags(write=False)


@dataclass(slots=True)
class Event:
    """A named instant or interval, such as a blink.

    An ongoing interval is emitted twice: first with `end=None`, and again when its end is known.

    Attributes:
        time: The source time at which the event was detected, in seconds.
        name: The event's type, such as "blink".
        start: The start of the interval, in seconds.
        end: The end of the interval, in seconds, or None while it is ongoing.
        details: Numbers or strings, under keys that the node declared with `Stream.of_events`.
    """

    time: float
    name: str
    start: float
    end: float | None
    details: dict[str, float | str] = field(default_factory=dict)

    @classmethod
    def at(cls, time: float, name: str, /, **details: float | str) -> Self:
        """Create an instantaneous event `name` at `time` seconds. Keyword arguments become its `details`."""
        return cls(time, name, time, time, details)


class Command(Event):
    """A viewer's action. It is processed like a source item, so a replay reproduces it at the same time."""

    __slots__ = ()


@dataclass(slots=True)
class Gap:
    """A discontinuity in a source, such as a reconnect. The engine calls `Node.gap` on downstream nodes.

    Attributes:
        time: The source time in seconds.
        reason: A short description of the cause.
    """

    time: float
    reason: str


def to_item_list(result: Any) -> list[Any]:
    """Normalize a node's `result` (None, an item or a list of items) to a list."""
    return [] if result is None else result if type(result) is list else [result]


def format_kind(kind: type) -> str:
    """Return the plural name of the item class `kind`, such as "signals" for Signal."""
    return f"{kind.__name__.lower()}s"
