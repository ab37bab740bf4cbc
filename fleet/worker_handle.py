"""The transport interface to a worker, and its implementation for a local subprocess."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from hemiflow.fleet.config import SessionSpec


class WorkerHandle(Protocol):
    """A byte stream to the worker process `pid` on the cluster node `machine`, which is None without a cluster."""

    machine: str | None
    pid: int | None

    def send_bytes(self, data: bytes) -> None:
        """Queue `data`, which holds encoded messages, for the worker without blocking."""

    async def receive_bytes(self) -> bytes:
        """Wait for the next bytes of the worker's messages. The result is empty once it has exited."""

    async def terminate_worker(self) -> str:
        """Kill the worker if it is still running, and return a description of its exit."""


WorkerLauncher = Callable[[SessionSpec], Awaitable[WorkerHandle]]

WORKER_ENVIRONMENT = {
    # Sessions share the cores, so a thread pool in each worker would oversubscribe them.
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # With glibc, a single malloc arena saves 7 MB per worker.
    "MALLOC_ARENA_MAX": "1",
}


class SubprocessHandle:
    """The `WorkerHandle` of a child `process`, which communicates over its standard input and output."""

    machine: str | None = None

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self.pid: int | None = process.pid

    def send_bytes(self, data: bytes) -> None:
        """Write `data` to the child's standard input, unless that is closing."""
        if not self._stdin.is_closing():
            self._stdin.write(data)

    async def receive_bytes(self) -> bytes:
        """Read from the child's standard output. The result is empty at end of file."""
        return await self._stdout.read(1 << 18)

    async def terminate_worker(self) -> str:
        """Kill the child unless it exits promptly, and return a description of its exit code or signal."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 0.2)
        with suppress(ProcessLookupError):
            self._process.kill()
        self._stdin.close()
        # A process that is blocked in a driver survives SIGKILL, and must not delay the restart.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)
        exit_code = self._process.returncode or 0
        return (
            f"Its process was killed by signal {-exit_code}."
            if exit_code < 0
            else f"Its process ended with code {exit_code}."
        )


async def launch_subprocess(spec: SessionSpec) -> WorkerHandle:
    """Start a local worker process and return its handle. `spec` is unused: only a cluster needs it."""
    process = await asyncio.create_subprocess_exec(
        # -P keeps the fleet file's directory off sys.path, where its modules could shadow others.
        *(sys.executable, "-P", "-m", "hemiflow.fleet.worker"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=WORKER_ENVIRONMENT | os.environ,
        # Ctrl-C then reaches only the supervisor, which stops each session gracefully.
        start_new_session=True,
    )
    return SubprocessHandle(process)
