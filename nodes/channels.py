"""The `select` and `derive` nodes, which select, rename and compute channels."""

from typing import Annotated

import numpy as np
from pydantic import Field

from hemiflow.engine.config.settings import Channels
from hemiflow.engine.errors import SettingError
from hemiflow.engine.expressions import compile_formula
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream


class SelectNode(Node):
    """Selects channels in the listed order, and optionally renames them."""

    channels: Channels = ("*",)
    """Names or glob patterns such as `eye_gap_*`. A leading `-` excludes the matching channels."""
    rename: dict[str, str] = Field(default_factory=dict)
    """A mapping from input names to output names."""
    prefix: str = ""
    """Prepended to every output name."""
    suffix: str = ""
    """Appended to every output name."""

    def connect(self, stream: Stream) -> Stream:
        self._channel_indices = stream.select(self.channels)
        new_names = {
            stream.index(old_name, at=["rename", old_name]): new_name
            for old_name, new_name in self.rename.items()
        }
        if excluded_indices := new_names.keys() - set(self._channel_indices):
            message = f'renames "{stream.names[min(excluded_indices)]}", which "channels" excludes.'
            raise SettingError(message, at=["rename"])
        return Stream.of_signals(
            (self.prefix + new_names.get(index, name) + self.suffix, unit)
            for index, (name, unit) in zip(
                self._channel_indices, stream.channels_at(self._channel_indices), strict=True
            )
        )

    def process(self, signal: Signal) -> Signal:
        return Signal(signal.time, signal.values[self._channel_indices])


class DeriveNode(Node):
    """Computes new channels from formulas.

    A result that depends on a missing value is missing.
    """

    channels: Annotated[dict[str, str], Field(min_length=1)]
    """A mapping from each new channel's name to its formula, such as `eye_gap_left_mm - eye_gap_right_mm`. A
    formula may use the channels defined before it."""
    keep: Channels = ()
    """The input channels to forward. They precede the new channels."""
    units: dict[str, str] = Field(default_factory=dict)
    """A mapping from a new channel's name to its unit, for names without a unit suffix."""

    def connect(self, stream: Stream) -> Stream:
        self._output_indices = stream.select(self.keep, at=["keep"]).tolist() if self.keep else []
        self._formulas = []
        extended_stream = stream
        errors = []
        for name, formula in self.channels.items():
            try:
                self._formulas.append(compile_formula(formula, extended_stream.get_last_index))
            except SettingError as error:
                errors.append(SettingError(*error.messages, hint=error.hints, at=["channels", name]))
            channel = Channel(name, self.units[name]) if name in self.units else Channel.from_name(name)
            extended_stream = Stream(Signal, (*extended_stream.channels, channel), stream.name)
        if errors:
            raise ExceptionGroup("formulas", errors)
        self._output_indices.extend(range(len(stream.channels), len(extended_stream.channels)))
        return Stream.of_signals(extended_stream.channels_at(self._output_indices))

    def process(self, signal: Signal) -> Signal:
        row = signal.values.tolist()
        for formula in self._formulas:
            row.append(formula(row))
        return Signal(signal.time, np.array([row[index] for index in self._output_indices]))
