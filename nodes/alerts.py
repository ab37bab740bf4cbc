"""The `alerts` node, which converts the monitoring detectors' findings to events."""

from math import inf, isnan
from typing import Annotated

from pydantic import Field

from hemiflow.engine.config.settings import Period
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.anatomy import SIDES
from hemiflow.face.monitoring.alert_state import Finding
from hemiflow.face.monitoring.asymmetry_detector import (
    MIN_MOVEMENT_EVIDENCE_S,
    MIN_RESTING_EVIDENCE_S,
    RESTING_CHANNELS,
    AsymmetryDetector,
)
from hemiflow.face.monitoring.blinks import MAX_CLOSED_GAP_MM
from hemiflow.face.monitoring.closure_detector import (
    MIN_FAILED_BLINKS,
    NO_CLOSURE_TIMEOUT_S,
    IncompleteClosureDetector,
)
from hemiflow.face.monitoring.presence_detector import FACE_LOST_TIMEOUT_S, PresenceDetector
from hemiflow.face.regions import REGIONS
from hemiflow.face.validity import Fault


class _AlertEmitter:
    """Emits the start and end events of the alert `name` as its detector's finding changes."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._active_finding: Finding | None = None
        self._start_time = self._last_end_time = -inf

    def update_finding(self, time: float, finding: Finding | None) -> list[Event]:
        """Return the events that end the active alert and start the next, if `finding` differs at `time`."""
        if (
            finding
            and self._active_finding
            and (finding.side, finding.message) == (self._active_finding.side, self._active_finding.message)
        ):
            return []
        # A new message for the same side continues the active alert.
        if finding and self._active_finding and finding.side and finding.side == self._active_finding.side:
            return []
        events = self.end_alert(time, "replaced" if finding else "cleared")
        if finding:
            self._active_finding, self._start_time = finding, max(finding.start_time, self._last_end_time)
            events.append(self._make_event(time, finding, None, ""))
        return events

    def end_alert(self, time: float, outcome: str) -> list[Event]:
        """End the active alert at `time` with `outcome`. Return its end event, or an empty list if none is active."""
        finding, self._active_finding = self._active_finding, None
        if finding is None:
            return []
        self._last_end_time = time
        return [self._make_event(time, finding, time, outcome)]

    def _make_event(self, time: float, finding: Finding, end_time: float | None, outcome: str) -> Event:
        details: dict[str, float | str] = {
            "side": finding.side,
            "message": finding.message,
            "outcome": outcome,
        }
        return Event(time, self._name, self._start_time, end_time, details)


class AlertsNode(Node):
    """Emits the alerts `incomplete_eye_closure`, `sustained_asymmetry` and `face_lost`.

    Missing data never clears an alert.
    """

    inputs = {"measures": Signal, "blinks": Event, "symmetry": Signal}
    outputs = {"out": Event}

    shut_below: Annotated[float, Field(ge=0, le=5)] = MAX_CLOSED_GAP_MM
    """The maximum eye gap, in millimetres, at which an eye counts as closed."""
    failed_blinks: Annotated[int, Field(ge=1)] = MIN_FAILED_BLINKS
    """The number of blinks in which one eye must lag, with no complete closure in between, to raise an alert."""
    never_shut: Period = NO_CLOSURE_TIMEOUT_S
    """The maximum observed time in which neither eye closes completely."""
    uneven_movement: Period = MIN_MOVEMENT_EVIDENCE_S
    """The cumulative time for which movements must show the same weaker side to raise an alert."""
    uneven_rest: Period = MIN_RESTING_EVIDENCE_S
    """The time for which the sides must differ at rest to raise an alert."""
    face_lost: Period = FACE_LOST_TIMEOUT_S
    """The maximum time without a valid frame."""

    def connect(self, measures: Stream, blinks: Stream, symmetry: Stream) -> Stream:
        key_path = ["in"]
        self._eye_gap_indices = measures.select([f"eye_gap_{side}_mm" for side in SIDES], key_path)
        self._asymmetry_indices = measures.select(RESTING_CHANNELS, key_path)
        self._fault_index = measures.index("quality_fault", key_path)
        self._blink_detail_names = [
            [template.format(side) for side in SIDES] for template in ("gap_{}_mm", "closure_{}")
        ]
        blinks.select([name for names in self._blink_detail_names for name in names], key_path)
        self._weaker_side_indices = symmetry.select(
            [f"{region.name}_weaker_side" for region in REGIONS], key_path
        )
        self._age_indices = symmetry.select([f"{region.name}_age_s" for region in REGIONS], key_path)
        self._closure_detector = IncompleteClosureDetector(
            self.shut_below, self.failed_blinks, self.never_shut
        )
        self._asymmetry_detector = AsymmetryDetector(self.uneven_movement, self.uneven_rest)
        self._presence_detector = PresenceDetector(self.face_lost)
        self._emitters_and_detectors = (
            (_AlertEmitter("incomplete_eye_closure"), self._closure_detector),
            (_AlertEmitter("sustained_asymmetry"), self._asymmetry_detector),
            (_AlertEmitter("face_lost"), self._presence_detector),
        )
        return Stream(Event, (Channel("side"), Channel("message"), Channel("outcome")))

    def process(self, measures: Signal | None, blink: Event | None, symmetry: Signal | None) -> list[Event]:
        time = next(item.time for item in (measures, blink, symmetry) if item)
        events = self.tick(time)
        if blink:
            eye_gaps_mm, closures = (
                [float(blink.details[name]) for name in names] for names in self._blink_detail_names
            )
            self._closure_detector.add_blink(blink.start, eye_gaps_mm, closures)
        if measures:
            fault_code = measures.values.item(self._fault_index)
            self._presence_detector.add_sample(
                time, Fault.NO_FACE if isnan(fault_code) else Fault(int(fault_code))
            )
            self._closure_detector.add_sample(time, measures.values[self._eye_gap_indices].tolist())
        if measures and symmetry:
            self._asymmetry_detector.add_sample(
                time,
                measures.values[self._asymmetry_indices].tolist(),
                symmetry.values[self._weaker_side_indices].tolist(),
                symmetry.values[self._age_indices].tolist(),
            )
        return events + self._update_alerts(time)

    def tick(self, time: float) -> list[Event]:
        # The deadline is the timestamp, so that the events do not depend on when, or whether, `tick` is called.
        deadline = self._presence_detector.frame_deadline
        if deadline is None or time <= deadline:
            return []
        self._presence_detector.record_frame_timeout()
        return self._update_alerts(deadline)

    def gap(self, time: float) -> None:
        self._closure_detector.mark_gap()
        self._asymmetry_detector.mark_gap()

    def finish(self, time: float) -> list[Event]:
        return [
            event
            for emitter, _ in self._emitters_and_detectors
            for event in emitter.end_alert(time, "unresolved")
        ]

    def _update_alerts(self, time: float) -> list[Event]:
        return [
            event
            for emitter, detector in self._emitters_and_detectors
            for event in emitter.update_finding(time, detector.get_finding())
        ]
