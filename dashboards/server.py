"""The web server of one session, or of a fleet."""

import asyncio
import logging
import os
import socket
import ssl
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.websockets import WebSocket

from hemiflow.dashboards.app import make_app
from hemiflow.dashboards.protocol import MAX_REQUEST_BYTES
from hemiflow.dashboards.remote_camera import MAX_CHUNK_BYTES
from hemiflow.dashboards.server_config import Role, ServerConfig
from hemiflow.dashboards.sockets import CLOSE_TIMEOUT_S
from hemiflow.dashboards.websocket_limits import RateLimitedProtocol
from hemiflow.engine.errors import OutputError

_SEND_BUFFER_BYTES = 1 << 16
_EXTRA_CONNECTION_COUNT = 64


def create_session_server(
    server_config: ServerConfig,
    handle_connection: Callable[[WebSocket, Role], Awaitable[None]],
    max_viewers: int,
    *,
    has_camera: bool,
) -> "WebServer":
    """Return a server for one session, which passes authorized websockets to `handle_connection`.

    `server_config` sets its address, `max_viewers` its connection limit, and `has_camera` its message size limit.
    Raises OutputError if the port or the certificate cannot be used.
    """
    app = make_app(server_config, server_config.is_authorized, handle_connection)
    max_message_bytes = MAX_CHUNK_BYTES if has_camera else MAX_REQUEST_BYTES
    return WebServer(app, server_config, max_viewers + _EXTRA_CONNECTION_COUNT, max_message_bytes)


def open_in_browser(url: str) -> None:
    """Open `url` in the default browser without blocking. Do nothing on a machine without a display."""
    # Without a display, webbrowser would start a text browser in this terminal.
    if sys.platform in ("darwin", "win32") or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


class WebServer(uvicorn.Server):
    """A uvicorn server that binds its socket on construction and stores the port in `server_config.port`.

    Args:
        app: The ASGI application.
        server_config: The interface, the port and the TLS files.
        max_connections: HTTP requests are rejected beyond this many open connections.
        max_message_bytes: The size limit of an incoming websocket message.

    Raises:
        OutputError: If the port or the certificate cannot be used.
    """

    def __init__(
        self, app: Starlette, server_config: ServerConfig, max_connections: int, max_message_bytes: int
    ) -> None:
        config = uvicorn.Config(
            app,
            ws=RateLimitedProtocol,
            ws_max_size=max_message_bytes,
            ws_per_message_deflate=False,
            # This rejects only HTTP requests. Websockets count towards it, but have separate limits.
            limit_concurrency=max_connections,
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            # uvicorn's default logging includes each URL, and therefore the tokens.
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            ssl_certfile=server_config.certificate,
            ssl_keyfile=server_config.key,
            ssl_keyfile_password="none",  # Prevents OpenSSL from prompting for a password.
        )
        try:
            config.load()
        except (ssl.SSLError, OSError):
            raise OutputError(
                f"Cannot enable TLS: {server_config.certificate} and {server_config.key} are not "
                "a PEM certificate and its unencrypted private key."
            ) from None
        if config.ssl:
            # The sync client of `websockets` reads and writes one TLS socket from two threads. A session ticket that
            # arrives while it sends its upgrade request can stall the connection indefinitely.
            config.ssl.num_tickets = 0
        super().__init__(config)
        self._listener = _create_listener(server_config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no signal handlers: the owner stops the server after the sessions have sent `end`."""
        yield

    @asynccontextmanager
    async def run_in_background(self) -> AsyncIterator[None]:
        """Serve in a task for the duration of the context. Shutdown waits at most `CLOSE_TIMEOUT_S`."""
        server_task = asyncio.create_task(self.serve([self._listener]))
        try:
            yield
        finally:
            # A client that never reads would block a graceful shutdown indefinitely.
            for connection in list(self.server_state.connections):
                if connection.transport.get_write_buffer_size():
                    connection.transport.abort()
            self.should_exit = True
            with suppress(TimeoutError):
                await asyncio.wait_for(server_task, CLOSE_TIMEOUT_S)


def _create_listener(server_config: ServerConfig) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in server_config.host else socket.AF_INET
        listener = socket.create_server((server_config.host, server_config.port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise OutputError(
            f"Cannot listen on {server_config.host} port {server_config.port}: {reason}."
        ) from None
    # Accepted sockets inherit both options. A large buffer would queue seconds of stale samples on a slow link.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server_config.port = listener.getsockname()[1]
    return listener
