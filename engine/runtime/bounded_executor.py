"""Runs a slow sink's work on a background thread, with backpressure instead of data loss."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class BoundedExecutor:
    """Runs jobs in order on one thread named after `name`, with at most `max_pending_jobs` unfinished."""

    def __init__(self, name: str, max_pending_jobs: int = 8) -> None:
        self._executor = ThreadPoolExecutor(1, f"hemiflow {name}")
        self._futures: deque[Future[Any]] = deque()
        self._max_pending_jobs = max_pending_jobs

    def submit(self, job: Callable[..., Any], *arguments: Any) -> None:
        """Queue `job(*arguments)`, blocking while the queue is full. Re-raises an earlier job's exception."""
        while self._futures and (self._futures[0].done() or len(self._futures) >= self._max_pending_jobs):
            self._futures.popleft().result()
        self._futures.append(self._executor.submit(job, *arguments))

    def close(self) -> None:
        """Wait for all jobs and stop the thread. Re-raises the first exception that a remaining job raised."""
        self._executor.shutdown()
        while self._futures:
            self._futures.popleft().result()
