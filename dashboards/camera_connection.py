"""The I/O of the websocket over which the subject's page sends its camera."""

import asyncio
from contextlib import suppress
from time import monotonic

from starlette.websockets import WebSocket

from hemiflow.dashboards.protocol import ProtocolError, to_json
from hemiflow.dashboards.remote_camera import Chunk, RemoteCamera
from hemiflow.dashboards.sockets import (
    CLOSE_CAMERA_IN_USE,
    CLOSE_NORMAL,
    CLOSE_UNSUPPORTED_DATA,
    run_until_first_completed,
)

_MAX_CHUNKS_PER_S = 120
_IDLE_TIMEOUT_S = 3.0
_PROMPT_POLL_INTERVAL_S = 0.02


async def serve_camera(socket: WebSocket, camera: RemoteCamera) -> None:
    """Accept `socket`, pass its chunks to `camera` and return prompts and hints, until either side closes."""
    await socket.accept()
    # A phone that lost its network leaves a half-open connection, so an idle connection can be replaced.
    if camera.is_connected and monotonic() - camera.last_chunk_time < _IDLE_TIMEOUT_S:
        await socket.close(CLOSE_CAMERA_IN_USE)
        return
    connection_id = camera.register_connection()
    try:
        await socket.send_json(
            {"type": "hello", "size": camera.max_side_px, "kept": camera.privacy_notice.to_dict()}
        )
        await run_until_first_completed(
            _receive_chunks(socket, camera, connection_id), _send_prompts(socket, camera, connection_id)
        )
    finally:
        if camera.connection_id == connection_id:
            camera.is_connected = False


async def _receive_chunks(socket: WebSocket, camera: RemoteCamera, connection_id: int) -> None:
    """Acknowledge each chunk once it is decoded. The page waits for that, so no queue builds up."""
    loop = asyncio.get_running_loop()
    decode_results: asyncio.Queue[bool] = asyncio.Queue()

    def acknowledge_chunk(is_decoded: bool) -> None:
        with suppress(RuntimeError):  # The event loop is closed.
            loop.call_soon_threadsafe(decode_results.put_nowait, is_decoded)

    while (event := await socket.receive())["type"] == "websocket.receive":
        if camera.connection_id != connection_id:
            await socket.close(CLOSE_CAMERA_IN_USE)
            return
        if event.get("text") == "ping":
            await socket.send_json({"type": "pong"})
        else:
            try:
                camera.chunks.put(Chunk.from_message(event.get("bytes"), connection_id, acknowledge_chunk))
            except ProtocolError as error:
                await socket.close(CLOSE_UNSUPPORTED_DATA, str(error))
                return
            camera.last_chunk_time = monotonic()
            is_decoded = await decode_results.get()
            await socket.send_json(
                {"type": "taken", "decoded": is_decoded, "advice": camera.compute_framing_hint()}
            )
        await asyncio.sleep(1 / _MAX_CHUNKS_PER_S)


async def _send_prompts(socket: WebSocket, camera: RemoteCamera, connection_id: int) -> None:
    sent_prompt = None
    while True:
        if camera.prompt is not sent_prompt:
            sent_prompt = camera.prompt
            await socket.send_text(to_json({"type": "prompt", **(sent_prompt or {})}))
        if camera.has_run_ended or camera.connection_id != connection_id:
            break
        await asyncio.sleep(_PROMPT_POLL_INTERVAL_S)
    await socket.close(CLOSE_NORMAL if camera.has_run_ended else CLOSE_CAMERA_IN_USE)
