"""Owns a run's event loop, hub, remote camera and web server, and routes each connection to them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import Any, Self

from starlette.websockets import WebSocket

from hemiflow.dashboards.access import make_error_response
from hemiflow.dashboards.camera_connection import serve_camera
from hemiflow.dashboards.commands import submit_command
from hemiflow.dashboards.event_loop_thread import EventLoopThread
from hemiflow.dashboards.hub import Hub
from hemiflow.dashboards.privacy_notice import PrivacyNotice
from hemiflow.dashboards.protocol import (
    JSON_SUBPROTOCOL,
    MSGPACK_SUBPROTOCOL,
    CommandRequest,
    Message,
    Request,
)
from hemiflow.dashboards.remote_camera import RemoteCamera
from hemiflow.dashboards.server_config import Role, ServerConfig
from hemiflow.dashboards.sockets import CLOSE_TIMEOUT_S, reject_websocket
from hemiflow.dashboards.status import SessionInfo, StatusSampler, build_hello_message
from hemiflow.dashboards.viewer import Viewer
from hemiflow.dashboards.viewer_connection import serve_viewer
from hemiflow.engine.context import Context
from hemiflow.engine.errors import OutputError
from hemiflow.engine.streams import Stream

STATUS_INTERVAL_S = 0.5


class DashboardService:
    """Serves the run in `context`. Get it with `context.get_shared_resource`, which starts and stops it.

    `handle_connection` runs on `loop_thread`. The other public methods are called by the graph's nodes.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._server_config = ServerConfig()
        self._max_viewers = 0
        self._camera: RemoteCamera | None = None
        self._status_sampler = StatusSampler(context)
        self._end_message: Message | None = None
        # A fleet's server passes connections to `handle_connection`, so its sessions open no socket.
        self._has_server = context.is_supervised
        # The start time is not unique: two runs at one link can start within the same second.
        self._run_id = token_hex(8)

    def __enter__(self) -> Self:
        self.loop_thread = EventLoopThread("hemiflow dashboard")
        self.hub = Hub(self.loop_thread.schedule_callback)
        self.loop_thread.schedule_callback(self._broadcast_status)
        return self

    def __exit__(self, *_: object) -> None:
        self.loop_thread.stop_loop(self._close_connections, 5 * CLOSE_TIMEOUT_S)

    def add_camera(self, max_side_px: int) -> RemoteCamera:
        """Accept a subject's camera whose images' longest side is `max_side_px`. Call it before `add_streams`.

        Raises OutputError if the run already has one.
        """
        if self._camera:
            raise OutputError("A graph can have at most one browser source.")
        self._camera = RemoteCamera(max_side_px, PrivacyNotice.from_nodes(self._context.nodes.values()))
        return self._camera

    def add_streams(
        self, streams: Sequence[Stream], server_config: ServerConfig, history_s: float, max_viewers: int
    ) -> None:
        """Publish `streams` to at most `max_viewers` viewers, with `history_s` seconds of each signal.

        `server_config` configures the server. Raises OutputError if the run already publishes streams.
        """
        if self._max_viewers:
            raise OutputError(
                'A graph can have at most one websocket node. List all streams in its "in", or use "*".'
            )
        self._server_config, self._max_viewers = server_config, max_viewers
        self.hub.add_streams(streams, history_s)
        if self._camera:
            self._camera.bind_streams(streams)

    def ensure_server(self, *, open_browser: bool = False) -> None:
        """Listen and announce the links, unless the run has a server. `open_browser` opens the dashboard.

        Raises OutputError if the port or the certificate cannot be used.
        """
        if self._has_server:
            return
        self._has_server = True
        from hemiflow.dashboards.server import create_session_server, open_in_browser

        server_config = self._server_config
        server = create_session_server(
            server_config, self.handle_connection, self._max_viewers, has_camera=self._camera is not None
        )
        self.loop_thread.enter_context(server.run_in_background())
        if self._max_viewers:
            self._context.announce_link("Watch (keep this link private)", server_config.get_link("viewer"))
        if self._camera:
            self._context.announce_link("Subject's link", server_config.get_link("subject"))
        if open_browser:
            open_in_browser(server_config.get_link("viewer"))

    def publish_items(self, items: tuple[Any, ...]) -> None:
        """Publish one instant. `items` holds an item or None for each stream of `add_streams`."""
        self.hub.publish_items(items)
        if self._camera:
            self._camera.update_guidance(items)

    async def handle_connection(
        self, socket: WebSocket, role: Role, session: SessionInfo | None = None
    ) -> None:
        """Serve `socket`, whose token was accepted for `role`, until it closes. A fleet provides `session`."""
        offered_subprotocols = socket.scope["subprotocols"]
        subprotocol = next(
            (name for name in offered_subprotocols if name in (MSGPACK_SUBPROTOCOL, JSON_SUBPROTOCOL)), None
        )
        if role == "subject":
            if self._camera:
                return await serve_camera(socket, self._camera)
            error_response = make_error_response(404, "This session has no browser source.")
        elif offered_subprotocols and not subprotocol:
            error_response = make_error_response(
                400, f"Unsupported subprotocol: expected {MSGPACK_SUBPROTOCOL} or {JSON_SUBPROTOCOL}."
            )
        elif len(self.hub.viewers) >= self._max_viewers:
            error_response = make_error_response(
                503, f"This session has its limit of {self._max_viewers} viewers."
            )
        else:
            session = session or SessionInfo(
                self._server_config.session, self._server_config.get_link("subject")
            )
            return await self._serve_viewer(socket, subprotocol, session)
        await reject_websocket(socket, error_response)

    async def _serve_viewer(self, socket: WebSocket, subprotocol: str | None, session: SessionInfo) -> None:
        viewer = self.hub.add_viewer()
        try:
            streams, has_camera = self.hub.describe_streams(), self._camera is not None
            viewer.send_reply(
                build_hello_message(self._context, self._run_id, session, streams, has_camera=has_camera)
            )
            viewer.send_latest(self._status_sampler.build_message(len(self.hub.viewers)))
            if self._end_message:
                viewer.send_end_message(self._end_message)
            await serve_viewer(socket, viewer, subprotocol, partial(self._handle_request, viewer))
        finally:
            self.hub.viewers.discard(viewer)

    def _handle_request(self, viewer: Viewer, request: Request) -> None:
        if isinstance(request, CommandRequest):
            submit_command(self._context, request)
        else:
            self.hub.update_subscriptions(viewer, request, self._status_sampler.latest_status.time_s or 0.0)

    def _broadcast_status(self) -> None:
        """Send the current status, and repeat that every `STATUS_INTERVAL_S` until the run has ended."""
        if self._end_message:
            return
        self._status_sampler.sample_status()
        if self.hub.viewers:
            self.hub.broadcast_status(self._status_sampler.build_message(len(self.hub.viewers)))
        asyncio.get_running_loop().call_later(STATUS_INTERVAL_S, self._broadcast_status)

    async def _close_connections(self) -> None:
        self.hub.flush_pending_items()
        self._broadcast_status()
        self._end_message = Message({"type": "end", "status": self._status_sampler.latest_status.state})
        for viewer in self.hub.viewers:
            viewer.send_end_message(self._end_message)
        if self._camera:
            self._camera.has_run_ended = True
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_TIMEOUT_S):
                while self.hub.viewers or (self._camera and self._camera.is_connected):
                    await asyncio.sleep(0.01)
