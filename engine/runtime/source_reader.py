"""Reads each source on its own thread into a bounded queue, and merges the queues in time order."""

import math
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import closing, nullcontext
from itertools import chain
from time import monotonic
from typing import Any, cast

from hemiflow.engine.context import Context
from hemiflow.engine.errors import NodeError
from hemiflow.engine.items import Command, Event, Gap, to_item_list
from hemiflow.engine.node import Bundle, Source
from hemiflow.engine.runtime.steps import Step
from hemiflow.engine.status import FrameCounts

MAX_MERGE_WAIT_S = 0.25
"""The maximum time for which an item is delayed in case a live source delivers an earlier one."""


class SourceReader:
    """The thread and the queue that prefetch one source's items.

    Args:
        step: The source's step.
        context: The run's context.
        queue_condition: Guards the queues of all readers, and is notified when they change.
    """

    def __init__(self, step: Step, context: Context, queue_condition: threading.Condition) -> None:
        self.step = step
        self.source = cast(Source, step.node)
        self.shedder = context.load_shedders[step.name]
        self.queue = self.shedder.queue
        self._enqueued_count = self.late_count = self.gap_count = 0
        self.first_time: float | None = None
        self.has_ended = False
        self.error: Exception | None = None
        self.thread = threading.Thread(target=self._read_items, name=f"hemiflow {step.name}", daemon=True)
        self._context = context
        self._queue_condition = queue_condition
        self._first_port = next(iter(step.streams))

    @property
    def read_count(self) -> int:
        """The number of frames that the source has read, including the dropped ones."""
        return self._enqueued_count + self.shedder.rejected_count

    @property
    def dropped_count(self) -> int:
        """The number of frames that were shed, or that arrived after their time had passed."""
        return self.shedder.rejected_count + self.shedder.evicted_count + self.late_count

    @property
    def end_time(self) -> float:
        """The source time in seconds at which the `duration` setting ends the source; infinity if unset or unknown."""
        if self.first_time is None or self.source.duration is None:
            return math.inf
        return self.first_time + self.source.duration - 1e-9

    def is_frame(self, item: Any) -> bool:
        """Return whether `item` counts as a frame: not a Gap, a Command, or a Bundle without the first port."""
        return self._first_port in item if type(item) is Bundle else type(item) not in (Gap, Command)

    def _read_items(self) -> None:
        if self._context.is_supervised and sys.platform == "linux":
            # On Linux, niceness is per thread. Under CPU saturation, a running pass then has priority over
            # decoding, so that the delay accumulates where frames can still be dropped.
            os.nice(5)
        try:
            items = self.source.items()
            if not isinstance(items, Iterable):
                raise NodeError("its items method must yield items or return an iterable.")
            # Closed here, so that only this thread accesses the source's decoder.
            with closing(items) if hasattr(items, "close") else nullcontext():  # type: ignore[type-var]
                verify_item = self.step.add_verification(lambda item: item)
                for item in items:
                    if not self._enqueue_item(item if type(item) in (Gap, Command) else verify_item(item)):
                        break
        except Exception as error:
            self.error = error
        finally:
            with self._queue_condition:
                self.has_ended = True
                self._queue_condition.notify_all()

    def _enqueue_item(self, item: Any) -> bool:
        """Apply the offset to `item`, then queue or shed it. Return whether to continue reading."""
        source, stopping = self.source, self._context.stopping
        if source.offset:
            for member in (
                (item, *chain(*map(to_item_list, item.values()))) if isinstance(item, Bundle) else (item,)
            ):
                _shift_timestamps(member, source.offset)
        if self.first_time is None:
            self.first_time = item.time
        if item.time >= self.end_time:
            return False
        with self._queue_condition:
            if source.live and not self.shedder.admit_item(
                item, source.read_ahead, is_frame=self.is_frame(item)
            ):
                return not (stopping.is_set() or self.has_ended)
            while len(self.queue) >= source.read_ahead and not stopping.is_set():
                self._queue_condition.wait()
            if stopping.is_set() or self.has_ended:
                return False
            if source.live:
                self.shedder.append_item(item, monotonic())
            else:
                self.queue.append(item)
            self.gap_count += type(item) is Gap
            self._enqueued_count += self.is_frame(item)
            if len(self.queue) == 1:
                self._queue_condition.notify_all()
        return True


def _shift_timestamps(item: Any, offset_s: float) -> None:
    item.time += offset_s
    if isinstance(item, Event):
        item.start += offset_s
        item.end = None if item.end is None else item.end + offset_s


class SourceMerger:
    """Merges the items of `source_steps` in time order, with one SourceReader for each."""

    def __init__(self, source_steps: Iterable[Step], context: Context) -> None:
        self._queue_condition = threading.Condition(threading.Lock())
        self._context = context
        self.readers = [SourceReader(step, context, self._queue_condition) for step in source_steps]
        self._last_idle_s = 0.0
        self.is_live = any(reader.source.live for reader in self.readers)

    def start_readers(self, *, is_live: bool) -> None:
        """Start the threads of the live sources if `is_live`, or else those of the other sources."""
        for reader in self.readers:
            if reader.source.live == is_live:
                reader.thread.start()

    @property
    def is_exhausted(self) -> bool:
        """Whether all sources have ended and all queues are empty."""
        return all(reader.has_ended and not reader.queue for reader in self.readers)

    def count_frames(self) -> FrameCounts:
        """Return the totals over all sources."""
        return FrameCounts(
            read=sum(reader.read_count for reader in self.readers),
            processed=sum(reader.step.item_count for reader in self.readers),
            dropped=sum(reader.dropped_count for reader in self.readers),
        )

    def pop_item(self, timeout_s: float) -> tuple[SourceReader, Any] | None:
        """Return the reader and the item that is next in time order.

        Blocks for at most `timeout_s`, or until a queue changes, and returns None if no item is due by then.
        """
        with self._queue_condition:
            reader, wait_s = self._select_next_reader()
            if reader is None:
                if not self.is_exhausted:
                    self._queue_condition.wait(min(wait_s, timeout_s))
                self._last_idle_s = monotonic()
                reader, _ = self._select_next_reader()
                if reader is None:
                    return None
            # Notifying a blocked reader only when its queue is half empty saves a thread switch for most items.
            if len(reader.queue) == reader.source.read_ahead // 2 + 1:
                self._queue_condition.notify_all()
            item = (
                reader.shedder.pop_item(monotonic(), self._last_idle_s)
                if reader.source.live
                else reader.queue.popleft()
            )
            return None if item is None else (reader, item)

    def _select_next_reader(self) -> tuple[SourceReader | None, float]:
        """Return the reader whose item is due and 0, or else None and the seconds until an item may be due."""
        clock = self._context.clock
        earliest_reader, max_lateness_s = None, -math.inf
        for reader in self.readers:
            if reader.queue:
                if earliest_reader is None or reader.queue[0].time < earliest_reader.queue[0].time:
                    earliest_reader = reader
            elif not reader.has_ended:
                if not reader.source.live:
                    return None, math.inf
                max_lateness_s = MAX_MERGE_WAIT_S
                reader.has_ended = clock.has_started and clock.now() > reader.end_time + MAX_MERGE_WAIT_S
        if earliest_reader is None:
            return None, math.inf
        if earliest_reader.source.realtime:
            max_lateness_s = max(max_lateness_s, 0.0)
        if max_lateness_s >= 0:
            clock.start_at(earliest_reader.queue[0].time)
            if (wait_s := earliest_reader.queue[0].time + max_lateness_s - clock.now()) > 0:
                return None, wait_s
        return earliest_reader, 0.0

    def stop_readers(self, timeout_s: float = 0.5) -> None:
        """Stop all readers, waiting up to `timeout_s` for each. A thread blocked in a driver times out later."""
        self._context.stopping.set()
        with self._queue_condition:
            self._queue_condition.notify_all()
        for reader in self.readers:
            if reader.thread.is_alive():
                reader.thread.join(timeout_s)
