"""The `blinks` node, which detects blinks and computes their rates."""

from math import nan
from typing import Annotated

import numpy as np
from pydantic import Field

from hemiflow.engine.config.settings import Period
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.anatomy import SIDES
from hemiflow.face.monitoring.blinks import (
    MAX_BLINK_DURATION_S,
    MAX_CLOSED_GAP_MM,
    RATE_CHANNELS,
    Blink,
    BlinkDetector,
    BlinkRateEstimator,
)
from hemiflow.learning.feature_method import FeatureOrigin

_EYE_DETAIL_TEMPLATES = ("closure_{}", "gap_{}_mm", "complete_{}", "duration_{}_s")


class BlinksNode(Node, FeatureOrigin):
    """Emits an event for each blink, with each eye's closure and duration, and outputs the blink `rates`."""

    outputs = {"out": Event, "rates": Signal}

    left: str | None = None
    """The channel of the left eye's opening, in any unit. If neither `left` nor `right` is set, the two `eye_gap`
    channels are used."""
    right: str | None = None
    """The channel of the right eye's opening. For a table of one eye, set only one of `left` and `right`."""
    shut_below: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """The maximum opening at which an eye counts as closed, in the channels' unit. The default is 1 for
    millimetres. For other units there is no default, and completeness is missing unless this is set."""
    longest: Annotated[Period, Field(le=3)] = MAX_BLINK_DURATION_S
    """The maximum duration of a blink. An eye that stays more than half closed for longer is not blinking."""
    window: Annotated[Period, Field(le=3600)] = 60.0
    """The window of the rates, counted in time during which the eyes were observed."""

    def connect(self, stream: Stream) -> dict[str, Stream]:
        channel_names = (
            (self.left, self.right) if self.left or self.right else [f"eye_gap_{side}_mm" for side in SIDES]
        )
        self._channel_indices = [
            stream.index(name, at=[side]) if name else None
            for side, name in zip(SIDES, channel_names, strict=True)
        ]
        units = {stream.channels[index].unit for index in self._channel_indices if index is not None}
        if len(units) > 1:
            raise SettingError(
                f'needs "left" and "right" in one unit, but their units are {sorted(units)}.', at=["right"]
            )
        self._mm_per_unit = 1.0 if units == {"mm"} else nan
        closed_threshold = (
            MAX_CLOSED_GAP_MM * self._mm_per_unit if self.shut_below is None else self.shut_below
        )
        self._detector = BlinkDetector(closed_threshold, self.longest)
        self._rate_estimator = BlinkRateEstimator(self.window)
        detail_names = [
            *(template.format(side) for side in SIDES for template in _EYE_DETAIL_TEMPLATES),
            "deepest_s",
        ]
        return {
            "out": Stream(Event, tuple(map(Channel.from_name, detail_names))),
            "rates": Stream.of_signals(RATE_CHANNELS),
        }

    def process(self, signal: Signal) -> dict[str, list[Event] | Signal]:
        eye_gaps = [nan if index is None else signal.values.item(index) for index in self._channel_indices]
        blinks = self._detector.add_sample(signal.time, eye_gaps)
        self._rate_estimator.add_sample(signal.time, eye_gaps, blinks)
        return {
            "out": [self._make_event(signal.time, blink) for blink in blinks],
            "rates": Signal(signal.time, np.array(self._rate_estimator.compute_channels())),
        }

    def gap(self, time: float) -> list[Event]:
        blinks = self._detector.flush_blinks()
        self._rate_estimator.add_sample(time, (nan, nan), blinks)
        return [self._make_event(time, blink) for blink in blinks]

    finish = gap

    def _make_event(self, time: float, blink: Blink) -> Event:
        details: dict[str, float | str] = {"deepest_s": blink.trough_time}
        for side, eye in zip(SIDES, blink.eyes, strict=True):
            values = (eye.closure, eye.min_gap * self._mm_per_unit, eye.is_complete, eye.duration_s)
            details |= {
                template.format(side): value
                for template, value in zip(_EYE_DETAIL_TEMPLATES, values, strict=True)
            }
        return Event(time, "blink", blink.start_time, blink.end_time, details)
