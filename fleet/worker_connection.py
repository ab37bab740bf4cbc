"""The supervisor's end of one run of a session: its messages, its relayed websockets and its watchdog."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from time import monotonic

from starlette.websockets import WebSocket

from hemiflow.dashboards.server_config import Role
from hemiflow.dashboards.sockets import CLOSE_NORMAL, CLOSE_SERVICE_RESTART, run_until_first_completed
from hemiflow.fleet.messages import (
    ChannelAck,
    ChannelData,
    CloseChannel,
    FleetMessage,
    LinkAnnouncement,
    LogMessage,
    MessageDecoder,
    OpenChannel,
    ReportUpdate,
    RunOutcome,
    SupervisorMessage,
    WorkerHealth,
    encode_message,
)
from hemiflow.fleet.tunnel import Channel
from hemiflow.fleet.worker_handle import WorkerHandle

WorkerOutput = LogMessage | LinkAnnouncement | ReportUpdate

_OPEN_OR_CLOSE_TIMEOUT_S = 60.0
"""Loading models or writing a report may take this long on a machine that is starting many sessions."""
_WATCHDOG_INTERVAL_S = 0.5


class WorkerConnection:
    """Exchanges messages with the worker behind `handle`.

    The run fails after `hang_timeout_s` without a heartbeat or progress. `on_output` receives the worker's log
    messages, links and reports.
    """

    def __init__(
        self, handle: WorkerHandle, hang_timeout_s: float, on_output: Callable[[WorkerOutput], None]
    ) -> None:
        self.handle = handle
        self.health = WorkerHealth()
        self.last_frame_time: float | None = None
        """On the monotonic clock."""
        self.closed_event = asyncio.Event()
        self._hang_timeout_s = hang_timeout_s
        self._on_output = on_output
        self._outcome: RunOutcome | None = None
        self._channels: dict[int, Channel] = {}
        self._channel_ids = count()
        self._checks_since_heartbeat: int | None = None
        self._checks_since_progress = 0

    @property
    def is_ready(self) -> bool:
        """Whether the worker's run has started and can accept websockets."""
        return bool(self.health.loop_count) and not self.closed_event.is_set()

    def send_message(self, message: SupervisorMessage) -> None:
        """Queue `message` for the worker."""
        self.handle.send_bytes(encode_message(message))

    async def wait_for_outcome(self) -> RunOutcome:
        """Process messages until the run ends, crashes or hangs. Then terminate the worker."""
        try:
            await run_until_first_completed(self._receive_messages(), self._run_watchdog())
        finally:
            for channel in self._channels.values():
                channel.disconnect()
            self.closed_event.set()
            exit_description = await self.handle.terminate_worker()
        return self._outcome or RunOutcome("failed", exit_description)

    def disconnect_clients(self) -> None:
        """Close every relayed websocket at both ends."""
        for channel in self._channels.values():
            channel.close()
            channel.disconnect()

    async def relay_websocket(
        self, socket: WebSocket, role: Role, subject_link: str, is_resumable: Callable[[], Awaitable[bool]]
    ) -> None:
        """Relay `socket`, which was accepted for `role`, until either end closes.

        The worker shows `subject_link` to viewers. `is_resumable` tells whether another run will follow.
        """
        channel_id = next(self._channel_ids)
        channel = self._channels[channel_id] = Channel(channel_id, self.send_message)
        origin_headers = [header for header in socket.scope["headers"] if header[0] == b"origin"]
        self.send_message(
            OpenChannel(channel_id, role, socket.scope["subprotocols"], origin_headers, subject_link)
        )

        async def forward_to_worker() -> None:
            while (event := await socket.receive())["type"] != "websocket.disconnect":
                await channel.send(event)

        async def forward_to_client() -> None:
            while (event := await channel.receive())["type"] != "websocket.disconnect":
                if event["type"] == "websocket.close" and event["code"] == CLOSE_NORMAL and role == "subject":
                    # The subject's page turns its camera off permanently at a normal close.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.closed_event.wait(), self._hang_timeout_s)
                    break
                await socket.send(event)
                if event["type"] in ("websocket.close", "websocket.http.response.body"):
                    return
            await socket.close(
                CLOSE_NORMAL if role == "subject" and not await is_resumable() else CLOSE_SERVICE_RESTART
            )

        try:
            await run_until_first_completed(forward_to_worker(), forward_to_client())
        finally:
            self._channels.pop(channel_id).close()

    async def _receive_messages(self) -> None:
        decoder = MessageDecoder()
        while not self._outcome and (data := await self.handle.receive_bytes()):
            for message in decoder.decode_bytes(data):
                self._handle_message(message)

    def _handle_message(self, message: FleetMessage) -> None:
        match message:
            case ChannelData() | ChannelAck() | CloseChannel():
                if channel := self._channels.get(message.channel_id):
                    channel.handle_message(message)
            case WorkerHealth():
                self._update_health(message)
            case LogMessage() | LinkAnnouncement() | ReportUpdate():
                self._on_output(message)
            case RunOutcome():
                self._outcome = message

    def _update_health(self, health: WorkerHealth) -> None:
        previous, self.health = self.health, health
        self._checks_since_heartbeat = 0
        if (health.loop_count, health.is_processing) != (previous.loop_count, previous.is_processing):
            self._checks_since_progress = 0
        if health.processed_frame_count > previous.processed_frame_count:
            self.last_frame_time = monotonic()

    async def _run_watchdog(self) -> None:
        """Count checks and not elapsed time, so that a suspended supervisor does not time its workers out."""
        while True:
            await asyncio.sleep(_WATCHDOG_INTERVAL_S)
            self._checks_since_progress += 1
            if self._checks_since_heartbeat is not None:
                self._checks_since_heartbeat += 1
            progress_timeout_s = (
                self._hang_timeout_s
                if self.health.is_processing
                else max(_OPEN_OR_CLOSE_TIMEOUT_S, self._hang_timeout_s)
            )
            if (self._checks_since_heartbeat or 0) * _WATCHDOG_INTERVAL_S > self._hang_timeout_s:
                error = f"The worker sent no heartbeat for {self._hang_timeout_s:g} s."
            elif self._checks_since_progress * _WATCHDOG_INTERVAL_S > progress_timeout_s:
                error = f"The worker hung: its graph made no progress for {progress_timeout_s:g} s."
            else:
                continue
            self._outcome = RunOutcome("failed", error)
            return
