"""Detects that the face cannot be measured or that frames have stopped, and reports the cause."""

from hemiflow.face.monitoring.alert_state import Finding
from hemiflow.face.validity import ADVICE, Fault

FACE_LOST_TIMEOUT_S = 3.0
RECOVERY_DEBOUNCE_S = 0.5
"""The face must be valid for this long, so that an isolated valid frame does not clear the alert."""

_FRAME_TIMEOUT_MESSAGE = "No pictures are arriving. Check the camera and its connection."
_FAULT_MESSAGES = {
    Fault.NO_FACE: "No face is in the picture.",
    Fault.OUT_OF_VIEW: "Part of the face is outside the picture.",
    Fault.COVERED: "Something covers the face.",
    Fault.TURNED: "The head is turned too far.",
    Fault.TOO_SMALL: "The face is too small in the picture.",
    Fault.BLURRED: "The picture is blurred.",
    Fault.TOO_DARK: "The picture is too dark.",
}


class PresenceDetector:
    """Reports a finding after `timeout_s` without a valid face."""

    def __init__(self, timeout_s: float = FACE_LOST_TIMEOUT_S) -> None:
        self._timeout_s = timeout_s
        self._finding: Finding | None = None
        self._last_frame_time: float | None = None
        self._is_timed_out = False
        self._is_finding_from_fault = False
        self._last_valid_time = 0.0
        self._fault = Fault.NONE
        self._fault_duration_s = self._valid_duration_s = 0.0

    @property
    def frame_deadline(self) -> float | None:
        """The time at which the next frame is overdue. None before the first frame and after a timeout."""
        return (
            None
            if self._last_frame_time is None or self._is_timed_out
            else self._last_frame_time + self._timeout_s
        )

    def record_frame_timeout(self) -> None:
        """Record that no frame arrived before `frame_deadline`."""
        self._finding = Finding(self._last_valid_time, _FRAME_TIMEOUT_MESSAGE)
        self._is_finding_from_fault = False
        self._is_timed_out, self._valid_duration_s = True, 0.0

    def add_sample(self, time: float, fault: Fault) -> None:
        """Add the frame at `time`, in seconds. `fault` is `Fault.NONE` if its face is valid."""
        if self._last_frame_time is None:
            self._last_valid_time = time
        interval_s = (
            0.0 if self._last_frame_time is None or self._is_timed_out else time - self._last_frame_time
        )
        self._last_frame_time, self._is_timed_out = time, False
        self._fault_duration_s = self._fault_duration_s + interval_s if fault is self._fault else 0.0
        self._fault = fault
        if fault is Fault.NONE:
            self._valid_duration_s = min(self._valid_duration_s + interval_s, RECOVERY_DEBOUNCE_S)
            if self._finding is None or self._valid_duration_s == RECOVERY_DEBOUNCE_S:
                self._finding, self._last_valid_time = None, time
            return
        self._valid_duration_s = max(self._valid_duration_s - interval_s, 0.0)
        has_cause = self._finding is not None and self._is_finding_from_fault
        # Only a persistent fault replaces the reported one, so that the message does not oscillate.
        if (self._fault_duration_s if has_cause else time - self._last_valid_time) >= self._timeout_s:
            cause = _FAULT_MESSAGES.get(fault, "The face cannot be measured.")
            self._finding, self._valid_duration_s = (
                Finding(self._last_valid_time, f'{cause} Say: "{ADVICE[fault]}"'),
                0.0,
            )
            self._is_finding_from_fault = True

    def get_finding(self) -> Finding | None:
        """Return the active finding, if any."""
        return self._finding
