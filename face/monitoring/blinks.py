"""Blink detection and blink statistics for each eye. Pairs are ordered left, right."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf, isnan, nan
from statistics import median

from hemiflow.face.monitoring.alert_state import ObservationClock
from hemiflow.face.monitoring.trough_detector import Trough, TroughDetector

MAX_CLOSED_GAP_MM = 1.0
MAX_BLINK_DURATION_S = 0.9
MAX_TIMING_INTERVAL_S = 1 / 19
"""Below about 20 frames per second, a blink's duration and minimum gap are undersampled."""
MAX_COUNTING_INTERVAL_S = 1 / 9
"""Below about 10 frames per second, entire blinks fall between frames."""
MAX_DROPOUT_S = 0.35
"""A longer run of missing samples can contain an entire blink, so it resets the detector."""
MIN_MEDIAN_CLOSURE_RATIO = 0.55
MIN_UNAMBIGUOUS_CLOSURE = 1 / 3
"""A shallower trough is a gaze shift, unless it reaches `MIN_MEDIAN_CLOSURE_RATIO` of the median closure."""
MAX_PARTIAL_BLINK_DURATION_S = 0.3
"""A shallow trough that lasts longer is caused by a smile or a gaze shift."""
MIN_OBSERVED_S = 10.0


@dataclass(frozen=True, slots=True)
class EyeBlink:
    """One eye's measurements in a blink, NaN if unobserved.

    `has_blinked` and `is_complete` are 0 or 1, `closure` is a fraction of the open gap, and `min_gap` is in the
    unit of the input gaps.
    """

    has_blinked: float = nan
    closure: float = nan
    min_gap: float = nan
    is_complete: float = nan
    duration_s: float = nan


@dataclass(frozen=True, slots=True)
class Blink:
    """One blink: the stronger eye's times, in seconds, and the measurements of both `eyes`."""

    start_time: float
    end_time: float
    trough_time: float
    eyes: tuple[EyeBlink, ...]


class BlinkDetector:
    """Detects each blink on the eye that closes further, and measures the other eye in the same interval."""

    def __init__(
        self, max_closed_gap: float = MAX_CLOSED_GAP_MM, max_duration_s: float = MAX_BLINK_DURATION_S
    ) -> None:
        """Configure the detector.

        Args:
            max_closed_gap: The largest gap of a closed eye, in the unit of the gaps, or NaN if unknown.
            max_duration_s: The maximum duration of a blink.
        """
        self._max_closed_gap = max_closed_gap
        self._trough_detectors = (TroughDetector(max_duration_s), TroughDetector(max_duration_s))
        self._closures: deque[float] = deque(maxlen=15)
        self._times: deque[float] = deque()
        self._last_end_time = -inf

    def add_sample(self, time: float, gaps: Sequence[float]) -> list[Blink]:
        """Add both eyes' `gaps` (NaN if missing) at `time`, in seconds, and return the newly confirmed blinks."""
        blinks = (
            self.flush_blinks() if self._times and not 0 <= time - self._times[-1] <= MAX_DROPOUT_S else []
        )
        if all(map(isnan, gaps)):
            return blinks
        lookahead_s = self._trough_detectors[0].lookahead_s
        self._times.append(time)
        while self._times[0] < time - 3 * lookahead_s:
            self._times.popleft()
        for detector, gap in zip(self._trough_detectors, gaps, strict=True):
            detector.add_sample(time, gap)
        return blinks + self._pop_blinks_until(time - lookahead_s)

    def flush_blinks(self) -> list[Blink]:
        """Return the pending blinks and clear the samples, at a gap or at the end of the stream."""
        blinks = self._pop_blinks_until(inf)
        for detector in self._trough_detectors:
            detector.clear_samples()
        self._times.clear()
        self._last_end_time = -inf
        return blinks

    def _pop_blinks_until(self, time: float) -> list[Blink]:
        candidates = [
            (trough, side)
            for side, detector in enumerate(self._trough_detectors)
            for trough in detector.pop_troughs_until(time)
        ]
        blinks = []
        for trough, side in sorted(candidates, key=lambda candidate: candidate[0].trough_time):
            if trough.start_time <= self._last_end_time:
                continue
            other_trough = self._trough_detectors[1 - side].measure_concurrent_trough(trough)
            if other_trough and not isnan(other_trough.start_time) and other_trough.closure > trough.closure:
                # The stronger eye decides: if it stayed closed, this is a sustained closure, not a blink.
                if (
                    not other_trough.end_time - other_trough.start_time
                    <= self._trough_detectors[0].max_duration_s
                ):
                    continue
                trough, other_trough, side = (
                    other_trough,
                    self._trough_detectors[side].measure_concurrent_trough(other_trough),
                    1 - side,
                )
            if self._is_gaze_shift(trough):
                continue
            self._last_end_time = trough.end_time
            blinks.append(
                self._make_blink(trough, (trough, other_trough) if side == 0 else (other_trough, trough))
            )
        return blinks

    def _is_gaze_shift(self, trough: Trough) -> bool:
        if (
            trough.closure < MIN_UNAMBIGUOUS_CLOSURE
            and trough.end_time - trough.start_time > MAX_PARTIAL_BLINK_DURATION_S
        ):
            return True
        self._closures.append(trough.closure)
        return trough.closure < min(
            MIN_UNAMBIGUOUS_CLOSURE, MIN_MEDIAN_CLOSURE_RATIO * median(self._closures)
        )

    def _make_blink(self, stronger_trough: Trough, troughs: Iterable[Trough | None]) -> Blink:
        previous_frame_time = max(
            (time for time in self._times if time <= stronger_trough.start_time),
            default=stronger_trough.start_time,
        )
        next_frame_time = min(
            (time for time in self._times if time >= stronger_trough.end_time),
            default=stronger_trough.end_time,
        )
        interval_count = sum(previous_frame_time < time <= next_frame_time for time in self._times)
        is_timing_resolved = next_frame_time - previous_frame_time <= interval_count * MAX_TIMING_INTERVAL_S
        # A frame with a closed eye is the minimum at any frame rate.
        is_minimum_sampled = is_timing_resolved or stronger_trough.min_gap <= self._max_closed_gap
        eyes = tuple(
            self._make_eye_blink(trough, is_timing_resolved, is_minimum_sampled) if trough else EyeBlink()
            for trough in troughs
        )
        return Blink(stronger_trough.start_time, stronger_trough.end_time, stronger_trough.trough_time, eyes)

    def _make_eye_blink(self, trough: Trough, is_timing_resolved: bool, is_minimum_sampled: bool) -> EyeBlink:
        has_blinked = float(not isnan(trough.start_time))
        if not is_minimum_sampled:
            return EyeBlink(has_blinked)
        is_complete = nan if isnan(self._max_closed_gap) else float(trough.min_gap <= self._max_closed_gap)
        return EyeBlink(
            has_blinked,
            trough.closure,
            trough.min_gap,
            is_complete,
            trough.end_time - trough.start_time if is_timing_resolved else nan,
        )


RATE_CHANNELS = (
    ("blinks_per_min", "1/min"),
    *(
        (name.format(side), unit)
        for name, unit in (
            ("blinks_{}_per_min", "1/min"),
            ("complete_{}_percent", "%"),
            ("closure_{}_percent", "%"),
            ("duration_{}_ms", "ms"),
        )
        for side in ("left", "right")
    ),
)


class BlinkRateEstimator:
    """Blink statistics over the last `window_s` of observed time, so that gaps do not lower the rate."""

    def __init__(self, window_s: float = 60.0) -> None:
        self._window_s = window_s
        self._clock = ObservationClock()
        self._blinks: deque[tuple[float, Blink]] = deque()
        self._frame_times: deque[float] = deque()
        self._last_valid_times = [-inf, -inf]
        self._update_statistics()

    def add_sample(self, time: float, gaps: Sequence[float], blinks: Sequence[Blink]) -> None:
        """Add both eyes' `gaps` at `time`, in seconds, and the `blinks` confirmed at that sample."""
        if all(map(isnan, gaps)):
            self._clock.mark_gap()
        elif self._clock.advance_time(time):
            self._frame_times.append(self._clock.elapsed_s)
        elapsed_s = self._clock.elapsed_s
        self._last_valid_times = [
            last_valid_time if isnan(gap) else elapsed_s
            for last_valid_time, gap in zip(self._last_valid_times, gaps, strict=True)
        ]
        self._blinks.extend((elapsed_s, blink) for blink in blinks)
        previous_count = len(self._blinks)
        while self._blinks and self._blinks[0][0] <= elapsed_s - self._window_s:
            self._blinks.popleft()
        if blinks or len(self._blinks) < previous_count:
            self._update_statistics()
        while self._frame_times and self._frame_times[0] <= elapsed_s - self._window_s:
            self._frame_times.popleft()

    def compute_channels(self) -> list[float]:
        """Return the values of `RATE_CHANNELS`, with NaN where the frame rate or observed time is insufficient."""
        observed_s = min(self._clock.elapsed_s, self._window_s)
        mean_interval_s = observed_s / len(self._frame_times) if self._frame_times else inf
        is_countable = mean_interval_s <= MAX_COUNTING_INTERVAL_S and observed_s >= min(
            MIN_OBSERVED_S, self._window_s
        )
        rate_per_blink = 60 / observed_s if is_countable else nan
        timing_factor = 1.0 if mean_interval_s <= MAX_TIMING_INTERVAL_S else nan
        side_values = []
        for last_valid_time, (count, complete_fraction, closure, duration_s) in zip(
            self._last_valid_times, self._eye_statistics, strict=True
        ):
            rate = (
                rate_per_blink * count if last_valid_time >= self._clock.elapsed_s - self._window_s else nan
            )
            side_values.append(
                (
                    rate,
                    timing_factor * 100 * complete_fraction,
                    timing_factor * 100 * closure,
                    timing_factor * 1000 * duration_s,
                )
            )
        return [
            rate_per_blink * len(self._blinks),
            *(value for pair in zip(*side_values, strict=True) for value in pair),
        ]

    def _update_statistics(self) -> None:
        """Cache each eye's statistics, which change far less often than they are read."""
        self._eye_statistics = [
            (
                sum(eye.has_blinked == 1 for eye in eyes),
                _compute_nan_mean(eye.is_complete for eye in eyes),
                _compute_nan_mean(eye.closure for eye in eyes),
                _compute_nan_mean(eye.duration_s for eye in eyes),
            )
            for eyes in ([blink.eyes[side] for _, blink in self._blinks] for side in (0, 1))
        ]


def _compute_nan_mean(values: Iterable[float]) -> float:
    valid_values = [value for value in values if not isnan(value)]
    return sum(valid_values) / len(valid_values) if valid_values else nan
