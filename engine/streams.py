"""Static descriptions of ports: the item class, the channels and the timing."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from types import UnionType
from typing import Any, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from hemiflow.engine.errors import SettingError, format_hint
from hemiflow.engine.items import Event, Signal, format_kind

MAX_CHANNELS = 100_000
MAX_NAME_CHARACTERS = 500
_MAX_REPORTED_PATTERNS = 10
_SUFFIX_UNITS = ("mm", "deg", "px", "s", "ms", "hz")


class Channel(NamedTuple):
    """The `name` and `unit` of one value in a Signal, or of one detail of an Event. `unit` is "" if there is none."""

    name: str
    unit: str = ""

    @classmethod
    def from_name(cls, name: str) -> "Channel":
        """Create a channel whose unit is inferred from the suffix of `name`, such as "mm" for `eye_gap_left_mm`."""
        stem, _, suffix = name.rpartition("_")
        return cls(name, suffix if stem and suffix in _SUFFIX_UNITS and not stem.endswith("_per") else "")


def _to_channel(value: Channel | tuple[str, str] | str) -> Channel:
    channel = Channel.from_name(value) if isinstance(value, str) else Channel(*value)
    if len(channel.name) > MAX_NAME_CHARACTERS:
        raise SettingError(f"has a channel whose name exceeds the limit of {MAX_NAME_CHARACTERS} characters.")
    return channel


@dataclass(frozen=True)
class Stream:
    """The static description of a port's items. `Node.connect` receives one per input and returns one per output.

    Nodes usually create it with `of_signals` or `of_events`, or as `Stream(ItemClass)`.

    Attributes:
        kind: The item class, such as Signal, Event or Frame.
        channels: The channels of `Signal.values`, in order, or the keys of `Event.details`.
        name: The port's name in the graph, as `NODE` or `NODE.PORT`. Set by the engine.
        still_names: For independent still images, each image's name keyed by its time, added as it is read.
        timing: A description of the sample times, such as "every 1s", if they differ from the input's. Signal
            streams can be merged only if their `timing` is equal.
        is_live: Whether the items come from a live source or from a recording of one.
        is_delayed: Whether items may lag behind the run's clock, in which case `tick` must not close windows.
        origins: The names of the output ports that supply it: several if inputs were merged. Set by the engine.

    Raises:
        SettingError: If there are more than MAX_CHANNELS channels, or a name exceeds MAX_NAME_CHARACTERS.
    """

    kind: type
    channels: tuple[Channel, ...] = ()
    name: str = ""
    still_names: Mapping[float, str] | None = None
    timing: str = ""
    is_live: bool = False
    is_delayed: bool = False
    origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        declared_channels = (
            [self.channels] if isinstance(self.channels, str) else islice(self.channels, MAX_CHANNELS + 1)
        )
        channels = tuple(map(_to_channel, declared_channels))
        if len(channels) > MAX_CHANNELS:
            raise SettingError(
                f"has more than the limit of {MAX_CHANNELS:,} channels.", hint="Select fewer channels."
            )
        object.__setattr__(self, "channels", channels)

    @classmethod
    def of_signals(cls, channels: Iterable[Channel | tuple[str, str] | str], **attributes: Any) -> "Stream":
        """Create a stream of Signals.

        Args:
            channels: Channels, (name, unit) pairs or names. The unit of a name is inferred from its suffix.
            **attributes: Other Stream attributes, such as `timing`.
        """
        return cls(Signal, cast(Any, channels), **attributes)

    @classmethod
    def of_events(
        cls, details: Iterable[Channel | tuple[str, str] | str] = (), **attributes: Any
    ) -> "Stream":
        """Create a stream of Events.

        Args:
            details: The keys that `Event.details` may have, as Channels, (name, unit) pairs or names.
            **attributes: Other Stream attributes.
        """
        return cls(Event, cast(Any, details), **attributes)

    @property
    def names(self) -> list[str]:
        """The channel names, in order."""
        return [channel.name for channel in self.channels]

    def find_channel_indices(self, pattern: str) -> list[int]:
        """Return the indices of the channels that match the case-insensitive glob `pattern`; empty if none does."""
        pattern = pattern.lower()
        if glob.escape(pattern) == pattern:
            return list(self._indices_by_name.get(pattern, ()))
        return [index for index, name in enumerate(self.names) if fnmatchcase(name.lower(), pattern)]

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices_by_name: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indices_by_name.setdefault(name.lower(), []).append(index)
        return indices_by_name

    def select(self, patterns: Sequence[str], at: Sequence[str | int] = ("channels",)) -> NDArray[np.intp]:
        """Return the indices of the channels that match `patterns`, in pattern order and without duplicates.

        Args:
            patterns: Channel names or glob patterns, case-insensitive. The prefix `-` excludes the matches. If the
                first pattern is an exclusion, the selection starts with all channels.
            at: The key path of the setting to which an error is attributed.

        Returns:
            An array of shape (selected_count,) that indexes `Signal.values`.

        Raises:
            SettingError: If a pattern matches no channel, or the selection is empty.
        """
        selected_indices = dict.fromkeys(
            range(len(self.channels)) if patterns and patterns[0].startswith("-") else ()
        )
        missing_names: list[str] = []
        for pattern in patterns:
            if len(missing_names) == _MAX_REPORTED_PATTERNS:
                break
            matches = self.find_channel_indices(pattern.removeprefix("-"))
            if not matches:
                missing_names.append(pattern.removeprefix("-"))
            elif pattern.startswith("-"):
                for index in matches:
                    selected_indices.pop(index, None)
            else:
                selected_indices.update(dict.fromkeys(matches))
        if missing_names:
            raise self._create_missing_channel_error(missing_names, at)
        if not selected_indices:
            raise SettingError("selects no channel.", at=at)
        return np.array(list(selected_indices), np.intp)

    def index(self, name: str, at: Sequence[str | int] = ("channel",)) -> int:
        """Return the index of the single channel that matches `name`, a case-insensitive name or glob pattern.

        Raises:
            SettingError: At the key path `at`, unless exactly one channel matches.
        """
        matches = self.select([name], at)
        if len(matches) > 1:
            raise SettingError(f'needs one channel, but "{name}" matches {len(matches)}.', at=at)
        return int(matches[0])

    def get_last_index(self, name: str) -> int:
        """Return the index of the last channel named `name`, ignoring case. Wildcards are not expanded.

        Raises:
            SettingError: If there is no such channel.
        """
        if matches := self.find_channel_indices(glob.escape(name)):
            return matches[-1]
        raise self._create_missing_channel_error([name])

    def channels_at(self, indices: Iterable[int]) -> list[Channel]:
        """Return the channels at `indices`, such as the result of `select`."""
        return [self.channels[index] for index in indices]

    def _create_missing_channel_error(
        self, names: Sequence[str], at: Sequence[str | int] = ()
    ) -> SettingError:
        messages = [f'requires channel "{name}", which "{self.name}" does not produce.' for name in names]
        default_hint = "It has no channels. A node declares its channels in its connect method."
        hints = [format_hint(name, self.names) or default_hint for name in names]
        return SettingError(*messages, at=at, hint=hints)


def format_kinds(kinds: type | UnionType) -> str:
    """Return the plural names of the item classes in `kinds`, such as "frames or faces"."""
    return " or ".join(map(format_kind, unpack_kinds(kinds)))


def unpack_kinds(kinds: type | UnionType) -> tuple[type, ...]:
    """Return the members of the union `kinds`, or a 1-tuple if it is a single class."""
    return (kinds,) if isinstance(kinds, type) else get_args(kinds)
