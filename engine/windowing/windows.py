"""Window membership and triggers. The arithmetic is in `statistics`."""

import math
from collections import deque
from collections.abc import Sequence

from hemiflow.engine.config.settings import MAX_WINDOW_SAMPLES, WindowSize
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Signal, Vector
from hemiflow.engine.windowing.statistics import RunningStatistics, SlidingStatistics, Statistic

TIME_TOLERANCE_S = 1e-7
"""Times that differ by less than this are equal: in floating point, 5.1 - 5 != 0.1."""
MAX_EMPTY_WINDOWS = 1000
MAX_WINDOW_VALUES = 5_000_000


class SampleLimit:
    """Upper bound on the samples that a node buffers or emits at once, given their `channel_count`."""

    def __init__(self, channel_count: int) -> None:
        self._max_sample_count = min(MAX_WINDOW_SAMPLES, MAX_WINDOW_VALUES // max(channel_count, 1))

    def check_sample_count(
        self, sample_count: float, setting: str, hint: str = "Shorten it, or resample first."
    ) -> None:
        """Raise a SettingError for `setting`, with `hint`, if `sample_count` exceeds the limit."""
        if sample_count > self._max_sample_count:
            message = f'needs more than the limit of {self._max_sample_count:,} samples at once for its "{setting}".'
            raise SettingError(message, at=[setting], hint=hint)


def to_statistics_signal(statistics: RunningStatistics, time: float) -> Signal:
    """Return the values of `statistics` as a Signal at `time`, ordered by channel and then by statistic."""
    return Signal(time, statistics.compute_statistics().ravel("F"))


class SlidingAggregator:
    """Statistics over a sliding window: the samples in (time - duration, time], or the last N samples.

    Args:
        window_size: The duration or the sample count.
        channel_count: The number of values per sample.
        statistics: The statistics to compute.
        min_sample_count: See `RunningStatistics`.
        setting: The setting to name in the SettingError if the window exceeds its SampleLimit.
    """

    def __init__(
        self,
        window_size: WindowSize,
        channel_count: int,
        statistics: Sequence[Statistic],
        min_sample_count: int = 1,
        setting: str = "window",
    ) -> None:
        self._window_size = window_size
        self._statistics = SlidingStatistics(channel_count, statistics, min_sample_count)
        self._times: deque[float] = deque()
        self._sample_limit, self._setting = SampleLimit(channel_count), setting
        if window_size.is_sample_count:
            self._sample_limit.check_sample_count(
                window_size.amount, setting, "Shorten it, or select fewer channels."
            )

    @property
    def expiry_time(self) -> float:
        """The time in seconds after which the statistics are constant, unless a sample is added."""
        return (
            self._times[-1] + self._window_size.amount
            if self._times and not self._window_size.is_sample_count
            else -math.inf
        )

    def add_sample(self, time: float, values: Vector) -> None:
        """Add `values`, of shape (channel_count,), at `time` seconds, and evict expired samples."""
        self._times.append(time)
        self._statistics.add_sample(values)
        self._evict(time)
        self._sample_limit.check_sample_count(len(self._times), self._setting)

    def emit_statistics(self, time: float) -> Signal:
        """Evict the samples that have expired by `time` seconds, and return the statistics of the remainder."""
        self._evict(time)
        return to_statistics_signal(self._statistics, time)

    def _evict(self, time: float) -> None:
        times, amount = self._times, self._window_size.amount
        while (
            len(times) > amount
            if self._window_size.is_sample_count
            else times and times[0] <= time - amount + TIME_TOLERANCE_S
        ):
            times.popleft()
            self._statistics.remove_oldest_sample()


class TumblingAggregator:
    """Computes `statistics` for `channel_count` channels over the samples added since the last output."""

    expiry_time = -math.inf

    def __init__(self, channel_count: int, statistics: Sequence[Statistic]) -> None:
        self._statistics = RunningStatistics(channel_count, statistics)

    def add_sample(self, time: float, values: Vector) -> None:
        """Add `values`, of shape (channel_count,). `time` is unused."""
        self._statistics.add_sample(values)

    def emit_statistics(self, time: float) -> Signal:
        """Return the statistics as a Signal at `time` seconds, and clear the window."""
        result = to_statistics_signal(self._statistics, time)
        self._statistics.clear()
        return result


class WindowTrigger:
    """Emits a window's statistics every N samples, or at each multiple of a duration.

    Args:
        window: The aggregator that receives the samples.
        interval: The sample count or the duration between outputs.
        channel_count: The number of channels in each output Signal.
    """

    def __init__(
        self, window: SlidingAggregator | TumblingAggregator, interval: WindowSize, channel_count: int
    ) -> None:
        self._sample_limit = SampleLimit(channel_count)
        self._window = window
        self.interval = interval
        self._next_boundary_index: int | None = None
        """The next output is due at this multiple of `interval`."""
        self._pending_sample_count = 0
        self._empty_window_count = 0

    def add_sample(self, time: float, values: Vector) -> Signal | list[Signal] | None:
        """Add `values` at `time` seconds, and return the outputs that are due, if any."""
        if self.interval.is_sample_count:
            self._window.add_sample(time, values)
            self._pending_sample_count += 1
            return self._emit_window(time) if self._pending_sample_count >= self.interval.amount else None
        if self._next_boundary_index is None:
            self._next_boundary_index = math.floor((time + TIME_TOLERANCE_S) / self.interval.amount) + 1
        signals = self.advance_time(time)
        self._window.add_sample(time, values)
        self._pending_sample_count += 1
        return signals

    def advance_time(self, time: float) -> list[Signal] | None:
        """Return the outputs for all boundaries before `time` seconds, or None if there is none.

        After MAX_EMPTY_WINDOWS consecutive outputs without a new sample, the remaining constant ones are skipped.

        Raises:
            SettingError: If the number of outputs would exceed the SampleLimit.
        """
        if (
            self._next_boundary_index is None
            or self._next_boundary_index * self.interval.amount >= time - TIME_TOLERANCE_S
        ):
            return None
        non_empty_duration_s = (
            min(time, self._window.expiry_time) - self._next_boundary_index * self.interval.amount
        )
        self._sample_limit.check_sample_count(
            non_empty_duration_s / self.interval.amount, "every", 'Increase "every".'
        )
        signals = []
        while (
            boundary := round(self._next_boundary_index * self.interval.amount, 9)
        ) < time - TIME_TOLERANCE_S:
            self._empty_window_count = 0 if self._pending_sample_count else self._empty_window_count + 1
            if self._empty_window_count > MAX_EMPTY_WINDOWS and boundary > self._window.expiry_time:
                self._next_boundary_index = max(
                    self._next_boundary_index + 1, math.ceil((time - TIME_TOLERANCE_S) / self.interval.amount)
                )
            else:
                signals.append(self._emit_window(boundary))
                self._next_boundary_index += 1
        return signals

    def flush_window(self, time: float) -> Signal | None:
        """Return the last, incomplete window, or None if it has no new sample.

        Its timestamp is the next boundary, or `time` if the interval is a sample count.
        """
        if not self._pending_sample_count:
            return None
        return self._emit_window(
            time
            if self._next_boundary_index is None
            else round(self._next_boundary_index * self.interval.amount, 9)
        )

    def _emit_window(self, time: float) -> Signal:
        self._pending_sample_count = 0
        return self._window.emit_statistics(time)
