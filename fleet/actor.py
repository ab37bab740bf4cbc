"""A session's worker as a Ray actor. Only tunnel messages leave its machine, never a decoded frame."""

import os
import threading
from queue import Empty
from time import monotonic, sleep
from typing import TYPE_CHECKING

from hemiflow.fleet.messages import MessageDecoder, StartRun

if TYPE_CHECKING:
    from hemiflow.fleet.worker import Worker


class SessionActor:
    """Runs one `Worker`, and exchanges its encoded messages through remote calls."""

    def __init__(self) -> None:
        self._worker: Worker | None = None
        self._decoder = MessageDecoder()
        self._worker_started = threading.Event()
        self._has_ended = False
        self._last_poll_time = monotonic()

    def get_process_info(self) -> tuple[int, bool]:
        """Return the actor's process id, and whether its machine requires Ray's token."""
        return os.getpid(), os.environ.get("RAY_AUTH_MODE") == "token"

    def send_messages(self, batch: list[bytes]) -> None:
        """Deliver the encoded messages in `batch`. `StartRun` creates the worker."""
        for message in self._decoder.decode_bytes(b"".join(batch)):
            if isinstance(message, StartRun):
                self._start_worker(message)
            elif self._worker:
                self._worker.handle_message(message)

    def receive_messages(self) -> bytes:
        """Wait for the worker's next encoded messages. The result is empty once the worker has ended."""
        self._worker_started.wait()
        batch: list[bytes] = []
        try:
            while self._worker and not self._has_ended:
                batch.append(self._worker.outbox.get(block=not batch))
                self._has_ended = not batch[-1]
        except Empty:
            pass
        self._last_poll_time = monotonic()
        return b"".join(batch)

    def _start_worker(self, request: StartRun) -> None:
        # Imported late, because Ray must set the actor's environment before NumPy loads.
        from hemiflow.fleet.worker import Worker

        self._worker = Worker(request)
        threading.Thread(target=self._worker.run_session, name="hemiflow graph", daemon=True).start()
        threading.Thread(
            target=self._monitor_supervisor, args=(self._worker, request.hang_timeout_s), daemon=True
        ).start()
        self._worker_started.set()

    def _monitor_supervisor(self, worker: "Worker", hang_timeout_s: float) -> None:
        """A supervisor that cannot reach this machine restarts the session elsewhere, so this one must exit."""
        while monotonic() - self._last_poll_time < 2 * hang_timeout_s:
            sleep(1)
        worker.stop_and_exit()
