"""The `drift` node, which detects sustained shifts from a subject's baseline."""

from datetime import date
from math import inf, nextafter
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from hemiflow.engine.config.settings import Channels, FiniteFloat, Period
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.monitoring.asymmetry_detector import RESTING_CHANNELS
from hemiflow.learning.online.store import RecordStore, SubjectFilePath

if TYPE_CHECKING:
    from hemiflow.learning.online.drift import DriftDetector

DEFAULT_MIN_DRIFT_MM = 2.0

_DETAIL_NAMES = ("channel", "direction", "size", "unit", "baseline", "message", "outcome")


class DriftNode(Node):
    """Emits an event while a channel deviates from the subject's baseline.

    `status` emits an event when the baseline is available. Missing values and gaps neither start nor end a
    drift, and do not count towards `learn` or `hold`.
    """

    outputs = {"out": Event, "status": Event}

    channels: Channels = RESTING_CHANNELS
    """The channels to monitor. All must have the same unit."""
    least: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """The minimum change that emits an event, in the channels' unit. The default is 2 for millimetres; other units
    require a value."""
    learn: Annotated[Period, Field(ge=5, le=3600)] = 60.0
    """The duration of the baseline, from the start of the input. It is not used if the `baseline` file already has
    one."""
    hold: Annotated[Period, Field(ge=5, le=3600)] = 30.0
    """The duration of the recent window that is compared with the baseline. A change must persist for most of
    it."""
    baseline: SubjectFilePath | None = None
    """The path of a file, one per subject, that stores the subject's first baseline for later visits."""

    def connect(self, stream: Stream) -> dict[str, Stream]:
        self._channel_indices = stream.select(self.channels)
        self._channels = stream.channels_at(self._channel_indices)
        units = {unit for _, unit in self._channels}
        if len(units) > 1:
            raise SettingError(
                f'needs "channels" of one unit, but their units are {sorted(units)}.',
                at=["channels"],
                hint="Use one drift node for each unit.",
            )
        if self.least is None and units != {"mm"}:
            raise SettingError('needs "least": the minimum change to report, in the unit of its channels.')
        return {
            "out": Stream(Event, tuple(map(Channel, _DETAIL_NAMES))),
            "status": Stream(Event, (Channel("message"),)),
        }

    def open(self) -> None:
        from hemiflow.learning.online.drift import SecondAggregator

        self._aggregator = SecondAggregator()
        self._session_id = self.context.source_metadata.get_session_id()
        self._active_events: dict[Channel, Event] = {}
        self._latest_start_time = -inf
        self._baseline_dates: set[str] = set()
        self._is_baseline_reported = False
        self._store = RecordStore(self.baseline, "baselines")
        try:
            self._detectors = {channel: self._create_detector(channel) for channel in self._channels}
        except (ValueError, LookupError, TypeError):
            self._store.close()
            raise self._store.make_corruption_error() from None

    def _create_detector(self, channel: Channel) -> "DriftDetector":
        from hemiflow.learning.online.drift import DriftDetector

        record, baseline_seconds = self._store.initial_records.get(_format_record_name(channel)), []
        # A replay of the session that stored the baseline recomputes it, so that the results are identical.
        if record and record["session"] != self._session_id:
            baseline_seconds = [list(map(float, second_summary)) for second_summary in record["seconds"]]
            self._baseline_dates.add(str(record["date"]))
        return DriftDetector(
            self.least or DEFAULT_MIN_DRIFT_MM, round(self.learn), round(self.hold), baseline_seconds
        )

    def process(self, signal: Signal) -> dict[str, list[Event]] | None:
        completed_second = self._aggregator.add_sample(signal.time, signal.values[self._channel_indices])
        if completed_second is None:
            return None
        second_start, second_summaries = completed_second
        time, events = signal.time, []
        for (channel, detector), second_summary in zip(
            self._detectors.items(), second_summaries, strict=True
        ):
            if second_summary is None:
                continue
            previous_baseline_range, previous_shift = detector.baseline_range, detector.active_shift
            detector.add_second(second_start, second_summary)
            if (
                detector.baseline_range
                and not previous_baseline_range
                and _format_record_name(channel) not in self._store.initial_records
            ):
                record = {
                    "session": self._session_id,
                    "date": str(date.today()),
                    "seconds": detector.baseline_seconds,
                }
                self._store.put_record(_format_record_name(channel), record)
            if detector.active_shift != previous_shift:
                events += self._end_drift(channel, time, "replaced" if detector.active_shift else "cleared")
                events += self._start_drift(channel, time)
        status_events = []
        if not self._is_baseline_reported and all(
            detector.baseline_range for detector in self._detectors.values()
        ):
            self._is_baseline_reported = True
            status_events.append(Event(time, "baseline", time, time, {"message": self.notes()["drift"]}))
        return {"out": events, "status": status_events}

    def gap(self, time: float) -> None:
        self._aggregator.clear_samples()

    def finish(self, time: float) -> list[Event]:
        return [event for channel in self._channels for event in self._end_drift(channel, time, "unresolved")]

    def close(self) -> None:
        self._store.close()

    def notes(self) -> dict[str, str]:
        if incomplete_durations_s := [
            len(detector.baseline_seconds)
            for detector in self._detectors.values()
            if not detector.baseline_range
        ]:
            return {
                "drift": f"No baseline for drift yet: {min(incomplete_durations_s)} of {self.learn:.0f} s were seen."
            }
        baseline_origin = (
            f"of {min(self._baseline_dates)}" if self._baseline_dates else "from the start of this session"
        )
        return {"drift": f"Drift is measured against this person's baseline {baseline_origin}."}

    def _start_drift(self, channel: Channel, time: float) -> list[Event]:
        from hemiflow.learning.online.drift import format_drift_message

        detector = self._detectors[channel]
        if detector.active_shift is None:
            return []
        size, start_time, baseline_level = detector.active_shift
        # Sinks identify an event by its name and start time, and two channels may drift in the same second.
        start_time = self._latest_start_time = max(start_time, nextafter(self._latest_start_time, inf))
        message = format_drift_message(channel.name, channel.unit, size)
        detail_values = (
            channel.name,
            "up" if size > 0 else "down",
            abs(size),
            channel.unit,
            baseline_level,
            message,
            "",
        )
        self._active_events[channel] = Event(
            time, "drift", start_time, None, dict(zip(_DETAIL_NAMES, detail_values, strict=True))
        )
        return [self._active_events[channel]]

    def _end_drift(self, channel: Channel, time: float, outcome: str) -> list[Event]:
        start_event = self._active_events.pop(channel, None)
        return (
            [Event(time, "drift", start_event.start, time, start_event.details | {"outcome": outcome})]
            if start_event
            else []
        )


def _format_record_name(channel: Channel) -> str:
    return f"{channel.name} ({channel.unit})"
