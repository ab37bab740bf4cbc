"""The finding type and the observation clock that the detectors share."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    """An active alert condition, with its `message` for the viewer."""

    start_time: float
    """The time of the first evidence, in seconds."""
    message: str
    side: str = ""
    """`left`, `right`, `both`, or empty if the evidence identifies no side."""


MAX_SAMPLE_INTERVAL_S = 1.0
"""A longer interval between samples is treated as a gap."""


class ObservationClock:
    """Accumulates in `elapsed_s` the time covered by consecutive samples, excluding gaps."""

    def __init__(self) -> None:
        self.elapsed_s = 0.0
        self._previous_time: float | None = None

    def advance_time(self, time: float) -> float:
        """Record a sample at `time`, and return the seconds since the previous one, or 0 after a gap."""
        interval_s = 0.0 if self._previous_time is None else time - self._previous_time
        self._previous_time = time
        if not 0 < interval_s <= MAX_SAMPLE_INTERVAL_S:
            return 0.0
        self.elapsed_s += interval_s
        return interval_s

    def mark_gap(self) -> None:
        """Exclude the interval before the next sample from `elapsed_s`."""
        self._previous_time = None
