"""Close codes, rejection and request limits that all websocket endpoints share."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from typing import Any

from starlette.responses import Response
from starlette.websockets import WebSocket, WebSocketDisconnect

from hemiflow.dashboards.protocol import MAX_REQUEST_BYTES

# RFC 6455 section 7.4. Codes from 4000 are application-defined.
CLOSE_NORMAL = 1000
CLOSE_UNSUPPORTED_DATA = 1003
CLOSE_POLICY_VIOLATION = 1008
CLOSE_MESSAGE_TOO_BIG = 1009
CLOSE_SERVICE_RESTART = 1012
CLOSE_CAMERA_IN_USE = 4009
CLOSE_TIMEOUT_S = 1.0
"""How long a shutdown waits for the open connections to close."""
_CLOSE_HTTP_STATUS_OFFSET = 4000
_MAX_REQUESTS_PER_S = 100


async def reject_websocket(socket: WebSocket, error_response: Response) -> None:
    """Reject the handshake of `socket` with the status code and the body of `error_response`.

    A browser hides a failed handshake from scripts, so it receives a close frame with 4000 + the status code.
    """
    if "origin" not in socket.headers:
        await socket.send_denial_response(error_response)
        return
    with suppress(WebSocketDisconnect, OSError):
        # A browser also fails a handshake that selects none of the subprotocols that it offered.
        await socket.accept(next(iter(socket.scope["subprotocols"]), None))
        await socket.close(
            _CLOSE_HTTP_STATUS_OFFSET + error_response.status_code, bytes(error_response.body).decode()
        )


async def receive_requests(socket: WebSocket) -> AsyncIterator[str | bytes]:
    """Yield the messages from `socket`, rate-limited, until it disconnects or exceeds `MAX_REQUEST_BYTES`."""
    while (event := await socket.receive())["type"] == "websocket.receive":
        data = event.get("text") or event.get("bytes") or ""
        if len(data.encode() if isinstance(data, str) else data) > MAX_REQUEST_BYTES:
            await socket.close(
                CLOSE_MESSAGE_TOO_BIG, f"Request size exceeds the limit of {MAX_REQUEST_BYTES} bytes."
            )
            return
        yield data
        await asyncio.sleep(1 / _MAX_REQUESTS_PER_S)


async def run_until_first_completed(*coroutines: Coroutine[Any, Any, None]) -> None:
    """Run `coroutines` concurrently until one completes, then cancel the others.

    Its exception is propagated, unless it indicates a disconnect.
    """
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        completed_tasks, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    for task in completed_tasks:
        with suppress(WebSocketDisconnect, OSError, RuntimeError):  # The peer has disconnected.
            task.result()
