"""Load shedding for live sources: every decision to drop a frame, or not to decode one, is made here.

It is a feedback loop with three parts. `KeepRatioController` turns queue lateness into a keep ratio and a
lateness limit. `LoadShedder` applies both to one source's queue. `PacketSkipper` runs before the decoder,
skips packets when the CPU lag exceeds that limit, and reports the skips, which lower the ratio further.
"""

import math
from collections import deque
from typing import Any, NamedTuple

from hemiflow.engine.items import Event, Gap

_OVERLOAD_TIMEOUT_S = 0.2
_DECREASE_FACTOR = 0.8
_INCREASE_PER_S = 0.1
# Below this ratio, decoding frames only to drop them would dominate, so the source must skip packets instead.
_MIN_KEEP_RATIO = 1 / 3

_BUSY_UTILIZATION_THRESHOLD = 0.25
_UTILIZATION_TIME_CONSTANT_S = 0.5
# A session that has skipped many packets tolerates more lag, so sessions on one machine skip in turn.
_MAX_EXTRA_LATENESS_S = 0.3
_SKIP_RATIO_WINDOW_PACKETS = 90
_MAX_RECOVERY_TIME_S = 0.3
_SKIP_COOLDOWN_S = 0.7


class KeepRatioController:
    """Additive-increase, multiplicative-decrease (AIMD) control of the fraction of frames that is admitted.

    As in TCP, independent sessions on one machine converge to equal ratios, and their queues continue to drain.
    """

    def __init__(self) -> None:
        self.keep_ratio = 1.0
        self._credit = 0.0
        self._late_since_s = math.inf
        self._last_update_s = 0.0

    @property
    def max_lateness_s(self) -> float:
        """The lateness above which a frame is dropped: 0.4 s at a ratio of 1, and 0.1 s at the minimum."""
        # Quadratic, so it falls steeply with the first decreases: under overload a pass itself can add 0.2 s.
        return 0.1 + 0.3 * self._headroom**2

    @property
    def _headroom(self) -> float:
        """`keep_ratio` rescaled to [0, 1]."""
        return (self.keep_ratio - _MIN_KEEP_RATIO) / (1 - _MIN_KEEP_RATIO)

    def admit_frame(self) -> bool:
        """Return whether to admit the next frame. Admitted frames are evenly spaced."""
        self._credit += self.keep_ratio
        is_admitted = self._credit >= 1
        self._credit -= is_admitted
        return is_admitted

    def decrease_ratio(self) -> None:
        """Apply one multiplicative decrease."""
        self.keep_ratio = max(self.keep_ratio * _DECREASE_FACTOR, _MIN_KEEP_RATIO)

    def record_lateness(self, lateness_s: float, now_s: float) -> None:
        """Update the ratio from one frame's `lateness_s`, observed at the monotonic time `now_s`."""
        elapsed_s, self._last_update_s = min(now_s - self._last_update_s, _OVERLOAD_TIMEOUT_S), now_s
        if lateness_s <= 0.05 + 0.15 * self._headroom:
            self._late_since_s = math.inf
            self.keep_ratio = min(self.keep_ratio + _INCREASE_PER_S * elapsed_s, 1.0)
        elif now_s - self._late_since_s > _OVERLOAD_TIMEOUT_S:
            self._late_since_s = now_s
            self.decrease_ratio()
        else:
            self._late_since_s = min(self._late_since_s, now_s)


class _ArrivalRecord(NamedTuple):
    """A queued item's monotonic arrival time, and the source's lag at that time."""

    time_s: float
    lag_s: float
    cpu_lag_s: float


class LoadShedder:
    """The queue of one live source, with its drop policy. Gaps and events are never dropped.

    The caller holds a lock around `admit_item`, `append_item` and `pop_item`. All times are monotonic.
    """

    def __init__(self) -> None:
        self.queue: deque[Any] = deque()
        self.lag_s = 0.0
        """How much later the latest frame was decoded than it could have been."""
        self.cpu_lag_s = 0.0
        """The part of `lag_s` that is caused by the CPU and not by the network."""
        self.max_lateness_s = math.inf
        """The `cpu_lag_s` above which packets are skipped."""
        self.pending_skip_count = 0
        """Packets that were skipped since the last call of `admit_item`."""
        self.rejected_count = 0
        """Frames that never entered the queue."""
        self.evicted_count = 0
        """Frames that were dropped from the queue."""
        self.capture_time_s = 0.0
        """The estimated time at which the item that was popped last could first have been read."""
        self._controller = KeepRatioController()
        self._arrivals: deque[_ArrivalRecord] = deque()

    def admit_item(self, item: Any, capacity: int, *, is_frame: bool) -> bool:
        """Return whether `item` is to be queued. If the queue contains `capacity` items, evict the oldest."""
        skip_count, self.pending_skip_count = self.pending_skip_count, 0
        if skip_count:
            self._controller.decrease_ratio()
        self.max_lateness_s = self._controller.max_lateness_s
        is_rejected = _is_droppable(item) and is_frame and not self._controller.admit_frame()
        self.rejected_count += skip_count + is_rejected
        if not is_rejected and len(self.queue) >= capacity:
            index = next(
                (index for index, queued_item in enumerate(self.queue) if _is_droppable(queued_item)), None
            )
            if index is not None:
                self._evict_item(index)
        return not is_rejected

    def append_item(self, item: Any, now_s: float) -> None:
        """Queue an admitted `item` that arrived at `now_s`."""
        self.queue.append(item)
        self._arrivals.append(_ArrivalRecord(now_s, self.lag_s, self.cpu_lag_s))

    def pop_item(self, now_s: float, last_idle_s: float) -> Any:
        """Return the oldest item within the lateness limit, or None if all were dropped.

        Time in the queue before `last_idle_s` was spent waiting for another source, and is not lateness.
        """

        def compute_lateness() -> float:
            return now_s - max(self._arrivals[0].time_s, last_idle_s) + self._arrivals[0].cpu_lag_s

        self._controller.record_lateness(compute_lateness(), now_s)
        while compute_lateness() > self._controller.max_lateness_s and _is_droppable(self.queue[0]):
            if len(self.queue) == 1 and not self.cpu_lag_s:
                break
            self._evict_item(0)
            if not self.queue:
                return None
        arrival = self._arrivals.popleft()
        self.capture_time_s = arrival.time_s - arrival.lag_s
        return self.queue.popleft()

    def _evict_item(self, index: int) -> None:
        del self.queue[index], self._arrivals[index]
        self.evicted_count += 1


def _is_droppable(item: Any) -> bool:
    return not isinstance(item, Gap | Event)


class PacketSkipper:
    """Separates CPU lag from network lag on one connection, and skips decoding while the CPU lag is too high.

    A frame depends on those before it, so a skip lasts until a keyframe. Timestamps are the stream's own,
    in seconds, and `now_s` is monotonic.
    """

    def __init__(self, shedder: LoadShedder, now_s: float) -> None:
        self._shedder = shedder
        self._packet_start_s = self._packet_end_s = now_s
        self._utilization = self._skip_ratio = 0.0
        self._clock_offset_s: float | None = None
        self._skip_start_s: float | None = None
        self._last_skip_s = -math.inf
        self._min_lag_s = math.inf
        self._network_lag_s = 0.0  # The lag that skipping did not remove.

    def admit_packet(self, timestamp: float | None, is_keyframe: bool, now_s: float) -> bool:
        """Return whether to decode the packet that has just arrived."""
        self._packet_start_s = now_s
        offset_s = self._clock_offset_s
        lag_s = 0.0 if timestamp is None or offset_s is None else now_s - timestamp - offset_s
        if self._skip_start_s is not None:
            self._min_lag_s = min(self._min_lag_s, lag_s)
            if now_s - self._skip_start_s > _MAX_RECOVERY_TIME_S:
                self._network_lag_s = max(self._min_lag_s, 0.0)
        limit_s = self._shedder.max_lateness_s + _MAX_EXTRA_LATENESS_S * self._skip_ratio
        if self._estimate_cpu_lag(lag_s) > limit_s:
            if self._skip_start_s is None:
                self._skip_start_s, self._min_lag_s = now_s, lag_s
        elif is_keyframe:
            self._skip_start_s = None
        is_skipped = self._skip_start_s is not None
        if is_skipped:
            self._shedder.pending_skip_count += 1
            self._last_skip_s = now_s
        self._skip_ratio += (is_skipped - self._skip_ratio) / _SKIP_RATIO_WINDOW_PACKETS
        return not is_skipped

    def record_frame(self, timestamp: float | None, lag_s: float, now_s: float) -> None:
        """Record the `lag_s` of a frame that was decoded from the current packet."""
        self._network_lag_s = min(self._network_lag_s, lag_s)
        self._clock_offset_s = None if timestamp is None else now_s - lag_s - timestamp
        # A thread that is starved while it skips appears idle, as on a slow network.
        is_after_skip = now_s - self._last_skip_s < _SKIP_COOLDOWN_S
        self._shedder.lag_s = lag_s
        self._shedder.cpu_lag_s = lag_s if is_after_skip else self._estimate_cpu_lag(lag_s)

    def finish_packet(self, now_s: float) -> None:
        """Update the thread's utilization, an exponential moving average, after each packet."""
        idle_s, busy_s = self._packet_start_s - self._packet_end_s, now_s - self._packet_start_s
        self._packet_end_s = now_s
        idle_fraction = 1 - self._utilization * math.exp(-idle_s / _UTILIZATION_TIME_CONSTANT_S)
        self._utilization = 1 - idle_fraction * math.exp(-busy_s / _UTILIZATION_TIME_CONSTANT_S)

    def _estimate_cpu_lag(self, lag_s: float) -> float:
        return lag_s - self._network_lag_s if self._utilization > _BUSY_UTILIZATION_THRESHOLD else 0.0
