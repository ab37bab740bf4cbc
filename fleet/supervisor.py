"""Supervises one session: starts its worker, and restarts it with exponential backoff after a crash or a hang."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from starlette.websockets import WebSocket

from hemiflow.dashboards.access import make_error_response
from hemiflow.dashboards.server_config import Role, ServerConfig
from hemiflow.dashboards.sockets import CLOSE_NORMAL, reject_websocket
from hemiflow.engine.errors import format_exception
from hemiflow.fleet.archive import ReportArchive
from hemiflow.fleet.config import SessionSpec
from hemiflow.fleet.messages import (
    LinkAnnouncement,
    LogMessage,
    ReportUpdate,
    RunOutcome,
    StartRun,
    StopRun,
    WorkerHealth,
)
from hemiflow.fleet.state import SessionRecord
from hemiflow.fleet.worker_connection import WorkerConnection, WorkerOutput
from hemiflow.fleet.worker_handle import WorkerLauncher

logger = logging.getLogger(__name__)

SESSION_STATES = (
    "invited",
    "starting",
    "running",
    "restarting",
    "complete",
    "partial",
    "failed",
    "stopped",
    "expired",
)
FRAME_TIMEOUT_S = 2.0

_MIN_BACKOFF_S = 0.1
_MAX_BACKOFF_S = 30.0
_BACKOFF_RESET_AFTER_S = 10.0
_MAX_FILE_ATTEMPTS = 3
_CONNECT_TIMEOUT_S = 10.0
_RTSP_CREDENTIAL_VARIABLES = ("HEMIFLOW_RTSP_USER", "HEMIFLOW_RTSP_PASSWORD")


@dataclass(frozen=True)
class FleetContext:
    """The configuration and the services that all sessions of a fleet share."""

    server_config: ServerConfig
    launch_worker: WorkerLauncher
    archive: ReportArchive
    hang_timeout_s: float
    announce_link: Callable[[str, str], None]
    """Shows a label and a URL to the operator. Links contain tokens, so they are never logged."""
    save_state: Callable[[], None]


@dataclass(frozen=True)
class SessionTotals:
    """Counters that are summed over the runs of a session."""

    read_frame_count: int = 0
    processed_frame_count: int = 0
    dropped_frame_count: int = 0
    reconnect_count: int = 0

    def add_run(self, health: WorkerHealth) -> "SessionTotals":
        """Return these totals plus the counters in one run's `health`."""
        return SessionTotals(
            self.read_frame_count + health.read_frame_count,
            self.processed_frame_count + health.processed_frame_count,
            self.dropped_frame_count + health.dropped_frame_count,
            self.reconnect_count + health.reconnect_count,
        )


class SessionSupervisor:
    """Runs the session `name` in successive workers. It must be constructed on a running event loop.

    Args:
        name: The session's name in links, logs and the output directory.
        spec: The graph and the parameters of each run.
        record: The persistent state. The session starts at once, unless it has ended or is an invitation.
        fleet_context: Launches the workers and saves the state.
    """

    def __init__(
        self, name: str, spec: SessionSpec, record: SessionRecord, fleet_context: FleetContext
    ) -> None:
        self.name = name
        self.spec = spec
        self.record = record
        self.last_error: str | None = None
        """The error message of the last failed run."""
        self.restart_count = 0
        self.connection: WorkerConnection | None = None
        self._fleet_context = fleet_context
        self._previous_totals = SessionTotals()
        self._idle_state = record.ended or ("invited" if record.invitation else None)
        """None while the session should run. An invited session has no worker until a client connects."""
        self._failure_count = 0
        self._is_closed = False
        self._target_changed = asyncio.Event()
        self._restart_decided = asyncio.Event()
        self._task = asyncio.create_task(self._supervise_runs())

    @property
    def state(self) -> str:
        """One of `SESSION_STATES`."""
        if self._idle_state:
            return self._idle_state
        if self.connection and self.connection.is_ready:
            return "running"
        return "restarting" if self._failure_count else "starting"

    @property
    def totals(self) -> SessionTotals:
        """The counters of all runs, including the current one."""
        return (
            self._previous_totals.add_run(self.connection.health)
            if self.connection
            else self._previous_totals
        )

    @property
    def is_live(self) -> bool:
        """Whether the session is running and has processed a frame within `FRAME_TIMEOUT_S`."""
        last_frame_time = (
            self.connection.last_frame_time if self.connection and self.state == "running" else None
        )
        return last_frame_time is not None and monotonic() - last_frame_time < FRAME_TIMEOUT_S

    @property
    def delay_s(self) -> float | None:
        """The latency from a frame's arrival to its results, or None unless the session is live."""
        return self.connection.health.delay_s if self.connection and self.is_live else None

    def get_link(self, role: Role) -> str:
        """Return the session's current link for `role`."""
        return self._fleet_context.server_config.build_session_link(self.name, role, self.record.tokens[role])

    def start_session(self) -> None:
        """Reset the backoff and start a new run, stopping any current one. An idle invitation awaits a client."""
        self._failure_count, self.last_error = 0, None
        self._set_target_state("invited" if self.record.invitation and self._idle_state else None)

    def stop_session(self, state: str = "stopped") -> None:
        """Stop the current run, and persist `state` so that the session does not start automatically."""
        self._set_target_state(state)

    async def close_session(self) -> None:
        """Stop the current run without persisting the stop, and wait for the worker to exit."""
        self._is_closed = True
        self._set_target_state(self._idle_state or "stopped", is_persistent=False)
        await self._task

    async def handle_connection(self, socket: WebSocket, role: Role) -> None:
        """Relay `socket`, which is authorized for `role`, to the worker. This starts an invited session.

        The socket is closed if the session is not running within `_CONNECT_TIMEOUT_S`.
        """
        if self._idle_state == "invited":
            self._set_target_state(None)
        tokens = self.record.tokens
        with suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                while self.state in ("starting", "restarting"):
                    await asyncio.sleep(0.05)
        if self.connection and self.state == "running" and self.record.tokens is tokens:
            await self.connection.relay_websocket(socket, role, self.get_link("subject"), self._is_resumable)
        elif role == "subject" and self._idle_state:
            await socket.accept()
            await socket.close(CLOSE_NORMAL)
        else:
            await reject_websocket(
                socket, make_error_response(503, f"This session is not running: it is {self.state}.")
            )

    async def _is_resumable(self) -> bool:
        if self.connection and self.connection.closed_event.is_set():
            await self._restart_decided.wait()
        return self._idle_state is None

    def _set_target_state(self, idle_state: str | None, *, is_persistent: bool = True) -> None:
        """Stop the current run. Then remain in `idle_state`, or start a new run if it is None."""
        self._idle_state = idle_state
        if self.connection:
            self.connection.send_message(StopRun())
        self._target_changed.set()
        final_state = None if idle_state == "invited" else idle_state
        if is_persistent and final_state != self.record.ended:
            self.record.ended = final_state
            self._fleet_context.save_state()

    async def _supervise_runs(self) -> None:
        while not self._is_closed:
            self._target_changed.clear()
            backoff_s = None if self._idle_state else await self._execute_run()
            self._restart_decided.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._target_changed.wait(), backoff_s)

    async def _execute_run(self) -> float | None:
        """Run one worker to its end. Return the backoff in seconds, or None if no retry is scheduled."""
        fleet_context, start_time = self._fleet_context, monotonic()
        self._restart_decided.clear()
        self.restart_count += self._failure_count > 0
        connection = None
        try:
            handle = await fleet_context.launch_worker(self.spec)
            self.connection = connection = WorkerConnection(
                handle, fleet_context.hang_timeout_s, self._handle_output
            )
            connection.send_message(self._build_start_message())
            if self._target_changed.is_set():
                connection.send_message(StopRun())
            outcome = await connection.wait_for_outcome()
        except Exception as error:
            outcome = RunOutcome("failed", format_exception(error))
        self._previous_totals, self.connection = self.totals, None
        if self._target_changed.is_set():
            return None
        if (
            connection
            and connection.health.is_paced
            and (connection.last_frame_time or 0) > start_time + _BACKOFF_RESET_AFTER_S
        ):
            self._failure_count = 0
        self.last_error = outcome.error
        if self._is_final_outcome(outcome, connection):
            level = logging.ERROR if outcome.state == "failed" else logging.INFO
            logger.log(level, "%s: %s", self.name, f"{outcome.state}. {outcome.error or ''}".strip())
            self._set_target_state(outcome.state, is_persistent=self.record.invitation is not None)
            return None
        backoff_s = min(_MIN_BACKOFF_S * 2.0 ** min(self._failure_count, 20), _MAX_BACKOFF_S)
        self._failure_count += 1
        self.last_error = outcome.error or "The worker received a stop signal."
        logger.warning("%s: %s Restarting in %g s.", self.name, self.last_error, backoff_s)
        return backoff_s

    def _is_final_outcome(self, outcome: RunOutcome, connection: WorkerConnection | None) -> bool:
        if outcome.state in ("complete", "partial"):
            return True
        if connection is None or connection.health.is_paced is None:
            return False
        if not connection.health.is_paced:
            return outcome.is_input_error or self._failure_count + 1 >= _MAX_FILE_ATTEMPTS
        # A camera that delivered frames reconnects without raising, so this error is permanent, such as "mirrored".
        return outcome.is_input_error and connection.last_frame_time is not None

    def _build_start_message(self) -> StartRun:
        spec, invitation = self.spec, self.record.invitation
        subject_params = (
            {"subject": invitation.subject} if invitation and "subject" in spec.parameter_names else {}
        )
        credentials = zip(_RTSP_CREDENTIAL_VARIABLES, spec.rtsp_credentials, strict=True)
        return StartRun(
            session_name=self.name,
            invited_subject=invitation.subject if invitation else None,
            graph=spec.graph,
            params={**spec.params, **subject_params},
            environment={name: value or os.environ.get(name, "") for name, value in credentials},
            working_directory=str(Path.cwd()),
            output_directory=str(self._fleet_context.archive.output_directory),
            hang_timeout_s=self._fleet_context.hang_timeout_s,
        )

    def _handle_output(self, message: WorkerOutput) -> None:
        match message:
            case LogMessage():
                logger.log(message.level, "%s: %s", self.name, message.text)
            case LinkAnnouncement():
                self._fleet_context.announce_link(f"{self.name}: {message.label}", message.url)
            case ReportUpdate():
                self._fleet_context.archive.store_report(self.name, message.run_name, message.contents)
