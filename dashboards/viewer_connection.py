"""The I/O of one viewer's websocket."""

from collections.abc import Callable

from starlette.websockets import WebSocket

from hemiflow.dashboards.protocol import JSON_SUBPROTOCOL, Message, ProtocolError, Request, parse_request
from hemiflow.dashboards.sockets import CLOSE_NORMAL, receive_requests, run_until_first_completed
from hemiflow.dashboards.viewer import Viewer


async def serve_viewer(
    socket: WebSocket, viewer: Viewer, subprotocol: str | None, handle_request: Callable[[Request], None]
) -> None:
    """Accept `socket` and send the outbox of `viewer`, encoded by `subprotocol`, until either side closes.

    Each request goes to `handle_request`. A ProtocolError from it becomes an `error` message.
    """
    await socket.accept(subprotocol)
    await run_until_first_completed(
        _send_messages(socket, viewer, subprotocol or JSON_SUBPROTOCOL),
        _receive_requests(socket, viewer, handle_request),
    )


async def _send_messages(socket: WebSocket, viewer: Viewer, subprotocol: str) -> None:
    while True:
        message = await viewer.get_next_message()
        data = message.encode_content(subprotocol)
        await socket.send({"type": "websocket.send", "text" if isinstance(data, str) else "bytes": data})
        if message.content["type"] == "end":
            await socket.close(CLOSE_NORMAL)
            return


async def _receive_requests(
    socket: WebSocket, viewer: Viewer, handle_request: Callable[[Request], None]
) -> None:
    async for data in receive_requests(socket):
        try:
            handle_request(parse_request(data))
        except ProtocolError as error:
            viewer.send_reply(Message({"type": "error", "message": str(error)}))
        await viewer.wait_until_replies_sent()
