"""One run of one session, in a dedicated process: a child of the supervisor, or a Ray actor."""

import asyncio
import faulthandler
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO

from starlette.websockets import WebSocket

from hemiflow.dashboards.service import DashboardService
from hemiflow.dashboards.status import SessionInfo
from hemiflow.engine.config.diagnostics import GraphError
from hemiflow.engine.errors import InputError, format_exception
from hemiflow.engine.files import translate_write_errors
from hemiflow.engine.runtime.manifest import MANIFEST_FILE_NAME
from hemiflow.engine.runtime.runner import Run
from hemiflow.fleet.archive import REPORT_FILE_NAMES
from hemiflow.fleet.messages import (
    ChannelMessage,
    FleetMessage,
    LinkAnnouncement,
    LogMessage,
    MessageDecoder,
    OpenChannel,
    ReportUpdate,
    RunOutcome,
    StartRun,
    StopRun,
    WorkerHealth,
    WorkerMessage,
    encode_message,
)
from hemiflow.fleet.tunnel import Channel
from hemiflow.graph import Graph

HEARTBEAT_INTERVAL_S = 0.5
_STARTUP_HEARTBEAT_INTERVAL_S = 0.05


class _ForwardingHandler(logging.Handler):
    """Sends log records to the supervisor, which logs them under the session's name."""

    def __init__(self, send_message: Callable[[LogMessage], None]) -> None:
        super().__init__()
        self._send_message = send_message

    def emit(self, record: logging.LogRecord) -> None:
        self._send_message(LogMessage(record.levelno, self.format(record)))


class Worker:
    """Executes the run that `request` describes. It takes over the process's environment and logging."""

    def __init__(self, request: StartRun) -> None:
        self.outbox: SimpleQueue[bytes] = SimpleQueue()
        """Encoded messages for the supervisor. An empty value marks the end."""
        self._request = request
        self._run: Run | None = None
        self._service: DashboardService | None = None
        self._run_directory: Path | None = None
        self._channels: dict[int, Channel] = {}
        self._connection_tasks: set[asyncio.Task[None]] = set()
        self._is_stop_requested = False
        self._run_ended = threading.Event()
        self._report_mtimes_ns: list[int] = []

    def run_session(self) -> None:
        """Run the graph to its end. Errors are not raised, but sent in the final `RunOutcome`."""
        package_logger = logging.getLogger("hemiflow")
        package_logger.handlers = [_ForwardingHandler(self._send_message)]
        package_logger.setLevel(logging.INFO)
        package_logger.propagate = False
        heartbeat_thread = threading.Thread(target=self._send_heartbeats, name="hemiflow health", daemon=True)
        heartbeat_thread.start()
        error: Exception | None = None
        try:
            self._run_graph()
        except Exception as run_error:
            error = run_error
        self._run_ended.set()
        heartbeat_thread.join()
        self._remove_empty_run_directory()
        self._send_message(
            RunOutcome(
                state=self._run.state if self._run and (self._run.error or not error) else "failed",
                error=format_exception(error) if error else None,
                is_input_error=isinstance(error, InputError | GraphError),
            )
        )
        self.outbox.put(b"")

    def handle_message(self, message: FleetMessage) -> None:
        """Process a `message` from the supervisor. Safe from any thread."""
        if isinstance(message, StopRun):
            self._is_stop_requested = True
            if self._run:
                self._run.stop()
        elif service := self._service:
            with suppress(RuntimeError):  # The run has ended, and its event loop is closed.
                service.loop_thread.schedule_callback(partial(self._route_message, service, message))

    def stop_and_exit(self) -> None:
        """Stop the run so that it closes its files, and exit the process even if the graph hangs."""
        self.handle_message(StopRun())
        self._run_ended.wait(self._request.hang_timeout_s)
        time.sleep(0.2)
        os._exit(1)

    def _run_graph(self) -> None:
        request = self._request
        os.environ.update(request.environment)
        with suppress(OSError):  # It need not exist on another machine.
            os.chdir(request.working_directory)
        self._run_directory = _create_run_directory(Path(request.output_directory, request.session_name))
        graph = Graph.load(request.graph, **request.params, out=self._run_directory)
        plan = graph.build_plan({})
        if not any(node.type_name == "websocket" for node in plan.nodes.values()):
            plan = graph.add("fleet_dashboard", "websocket", "*").build_plan({})
        run = Run(plan, on_link=lambda label, url: self._send_message(LinkAnnouncement(label, url)))
        run.context.is_supervised = True
        self._service = run.context.get_shared_resource(DashboardService)
        self._run = run
        if self._is_stop_requested:
            run.stop()
        gc.freeze()
        gc.enable()
        run.run_to_completion()

    def _route_message(self, service: DashboardService, message: FleetMessage) -> None:
        if isinstance(message, OpenChannel):
            self._channels[message.channel_id] = Channel(message.channel_id, self._send_message)
            task = asyncio.create_task(self._serve_channel(service, message))
            # The event loop holds only weak references to tasks.
            self._connection_tasks.add(task)
            task.add_done_callback(self._connection_tasks.discard)
        elif isinstance(message, ChannelMessage) and (channel := self._channels.get(message.channel_id)):
            channel.handle_message(message)

    async def _serve_channel(self, service: DashboardService, message: OpenChannel) -> None:
        channel, request = self._channels[message.channel_id], self._request
        session = SessionInfo(
            request.session_name,
            message.subject_link,
            is_resumable=True,
            invited_subject=request.invited_subject,
        )
        scope = {
            "type": "websocket",
            "subprotocols": message.subprotocols,
            "headers": message.origin_headers,
            "extensions": {"websocket.http.response": {}},
        }
        try:
            with suppress(RuntimeError):  # The peer disconnected during the handshake.
                socket = WebSocket(scope, channel.receive, channel.send)
                await service.handle_connection(socket, message.role, session)
        finally:
            self._channels.pop(message.channel_id).close()

    def _send_heartbeats(self) -> None:
        while True:
            is_last = self._run_ended.is_set()
            # A hang that holds the GIL blocks this thread too. Then only this timer, which does not need
            # the GIL, can end a process whose supervisor has been killed.
            faulthandler.dump_traceback_later(3 * self._request.hang_timeout_s, exit=True, file=2)
            self._send_message(self._get_health())
            self._send_changed_report()
            if is_last:
                return
            has_started = self._run and self._run.loop_count
            self._run_ended.wait(HEARTBEAT_INTERVAL_S if has_started else _STARTUP_HEARTBEAT_INTERVAL_S)

    def _get_health(self) -> WorkerHealth:
        if (run := self._run) is None:
            return WorkerHealth()
        # Not `get_status`, which calls the nodes' `notes` and could hang with them.
        frames = run.merger.count_frames()
        return WorkerHealth(
            loop_count=run.loop_count,
            is_processing=run.is_processing,
            is_paced=run.context.is_paced,
            delay_s=run.context.latency_s,
            read_frame_count=frames.read,
            processed_frame_count=frames.processed,
            dropped_frame_count=frames.dropped,
            reconnect_count=run.context.reconnect_count,
        )

    def _send_changed_report(self) -> None:
        """Send the report files if they changed, so that the supervisor has a copy if this machine fails."""
        if self._run_directory is None:
            return
        paths = [self._run_directory / name for name in REPORT_FILE_NAMES]
        with suppress(OSError):
            if (mtimes_ns := [path.stat().st_mtime_ns for path in paths]) != self._report_mtimes_ns:
                contents = [path.read_bytes() for path in paths]
                self._send_message(ReportUpdate(self._run_directory.name, contents))
                self._report_mtimes_ns = mtimes_ns

    def _remove_empty_run_directory(self) -> None:
        """An offline camera would otherwise leave a directory for every retry."""
        if self._run_directory is None or (self._run and self._run.time is not None):
            return
        with suppress(OSError):
            (self._run_directory / MANIFEST_FILE_NAME).unlink(missing_ok=True)
            self._run_directory.rmdir()

    def _send_message(self, message: WorkerMessage) -> None:
        self.outbox.put(encode_message(message))


def _create_run_directory(parent: Path) -> Path:
    name = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    with translate_write_errors(parent):
        for directory in (parent.parent, parent):
            directory.mkdir(0o700, parents=True, exist_ok=True)
        for suffix_number in count(1):
            with suppress(FileExistsError):
                (directory := parent / (name if suffix_number == 1 else f"{name}_{suffix_number}")).mkdir(
                    0o700
                )
                break
    return directory


def _read_messages(pipe: BinaryIO) -> Iterator[FleetMessage]:
    decoder = MessageDecoder()
    with suppress(OSError):
        while data := pipe.read(1 << 16):
            yield from decoder.decode_bytes(data)


def main() -> None:
    """Run a worker as a child of the supervisor, with the tunnel on standard input and output."""
    gc.disable()
    incoming_messages = _read_messages(os.fdopen(os.dup(0), "rb", buffering=0))
    output_pipe = os.fdopen(os.dup(1), "wb")
    # A node's own standard input and output must stay out of the tunnel.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if not isinstance(request := next(incoming_messages, None), StartRun):
        return
    worker = Worker(request)

    def receive_messages() -> None:
        for message in incoming_messages:
            worker.handle_message(message)
        worker.stop_and_exit()

    def send_messages() -> None:
        with suppress(OSError):
            while data := worker.outbox.get():
                output_pipe.write(data)
                if worker.outbox.empty():
                    output_pipe.flush()
            output_pipe.flush()

    sender_thread = threading.Thread(target=send_messages, name="hemiflow to supervisor", daemon=True)
    sender_thread.start()
    threading.Thread(target=receive_messages, name="hemiflow from supervisor", daemon=True).start()
    worker.run_session()
    sender_thread.join(5)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
