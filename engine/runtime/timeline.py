"""Maps a stream's timestamps, which may have any origin, repeat or decrease, to strictly increasing times."""

from hemiflow.engine.context import Clock


class Timeline:
    """Maps a file's timestamps to times that start at 0.

    Args:
        nominal_interval_s: The interval to assume if a timestamp is missing or was reset.
        max_interval_s: A longer interval between timestamps is a gap.
    """

    def __init__(self, nominal_interval_s: float = 1 / 30, max_interval_s: float = 2.0) -> None:
        self._nominal_interval_s = nominal_interval_s
        self._max_interval_s = max_interval_s
        self._offset_s = 0.0
        self._last_time_s: float | None = None

    def map_timestamp(self, timestamp: float | None) -> tuple[float, bool]:
        """Return the time in seconds for `timestamp` (seconds, or None if missing), and whether a gap precedes it."""
        if self._last_time_s is None:
            self._offset_s, self._last_time_s = -(timestamp or 0.0), 0.0
            return 0.0, False
        interval_s = (
            self._nominal_interval_s if timestamp is None else timestamp + self._offset_s - self._last_time_s
        )
        is_gap = not -self._nominal_interval_s * 4 < interval_s <= self._max_interval_s
        if interval_s <= 0:
            # A duplicate advances by 1 ms and preserves the offset. A timestamp reset changes the offset.
            if is_gap and timestamp is not None:
                self._offset_s += self._nominal_interval_s - interval_s
            interval_s = self._nominal_interval_s if is_gap else 0.001
        self._last_time_s = round(self._last_time_s + interval_s, 9)
        return self._last_time_s, is_gap


class LiveTimeline:
    """Maps a camera's timestamps to the run's `clock`. Arrival times replace missing or implausible timestamps."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last_time_s: float | None = None
        self._last_timestamp: float | None = None
        self._last_arrival_s = 0.0
        self._has_discontinuity = False
        self.lag_s = 0.0
        """The latest frame's delay, relative to the minimum delay since the last gap."""

    def mark_discontinuity(self) -> None:
        """Make the next `map_timestamp` report a gap, for example after a reconnect."""
        self._has_discontinuity = True

    def map_timestamp(self, timestamp: float | None) -> tuple[float, bool]:
        """Return the time in seconds for `timestamp` (seconds, or None if missing), and whether a gap precedes it."""
        now_s = self._clock.now()
        arrival_interval_s, self._last_arrival_s = now_s - self._last_arrival_s, now_s
        interval_s = (
            arrival_interval_s
            if timestamp is None or self._last_timestamp is None or self._has_discontinuity
            else timestamp - self._last_timestamp
        )
        is_gap = self._has_discontinuity or not -0.2 < interval_s < 1.5
        self._last_timestamp, self._has_discontinuity = timestamp, False
        # The factor 0.999 tolerates a clock drift of 0.1%.
        self.lag_s = (
            0.0
            if is_gap or interval_s <= 0
            else max(self.lag_s + 0.999 * arrival_interval_s - interval_s, 0.0)
        )
        if self._last_time_s is None:
            self._last_time_s, is_gap = round(now_s, 3), False
        else:
            self._last_time_s = round(
                self._last_time_s
                + max(arrival_interval_s if is_gap or interval_s <= 0 else interval_s, 0.001),
                6,
            )
        return self._last_time_s, is_gap
