"""The routes under /s/SESSION/, which are the same for one session and for a fleet."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from hemiflow.dashboards.access import SECURITY_HEADERS, check_access, make_error_response
from hemiflow.dashboards.prompt_images import ILLUSTRATED_MOVEMENTS, render_prompt_image
from hemiflow.dashboards.server_config import Role, ServerConfig
from hemiflow.dashboards.sockets import reject_websocket

PAGES_DIRECTORY = Path(__file__).parent / "pages"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def make_app(
    server_config: ServerConfig,
    is_authorized: Callable[[str, Role, str], bool],
    handle_connection: Callable[[WebSocket, Role], Awaitable[None]],
    extra_routes: Sequence[BaseRoute] = (),
) -> Starlette:
    """Return the ASGI application that serves each session's pages, assets and websockets.

    Args:
        server_config: Defines the allowed hosts and origins.
        is_authorized: Validates a session name, a role and a token.
        handle_connection: Serves each authorized websocket, given its role.
        extra_routes: Additional routes, such as those of a fleet.
    """

    def check_role_access(connection: HTTPConnection, role: Role) -> Response | None:
        is_valid_token = partial(is_authorized, connection.path_params["session"], role)
        return check_access(server_config, connection, is_valid_token, allow_cross_origin=role == "viewer")

    async def serve_page(file_name: str, role: Role, request: Request) -> Response:
        return check_role_access(request, role) or FileResponse(
            PAGES_DIRECTORY / file_name, headers=SECURITY_HEADERS
        )

    def serve_prompt_image(request: Request) -> Response:
        if (movement := request.path_params["movement"]) not in ILLUSTRATED_MOVEMENTS:
            return make_error_response(404, "Not found.")
        return check_access(server_config, request, None) or Response(
            render_prompt_image(movement), media_type="image/jpeg"
        )

    async def serve_websocket(role: Role, socket: WebSocket) -> None:
        error_response = check_role_access(socket, role)
        await (
            reject_websocket(socket, error_response) if error_response else handle_connection(socket, role)
        )

    async def reject_unknown_path(socket: WebSocket) -> None:
        await reject_websocket(
            socket, make_error_response(404, "No websocket endpoint at this path. Use /s/SESSION/ws.")
        )

    app = Starlette(
        routes=[
            Route("/s/{session}/", partial(serve_page, "dashboard.html", "viewer")),
            Route("/s/{session}/camera", partial(serve_page, "camera.html", "subject")),
            make_assets_route("/s/{session}/assets/{name}", server_config, PAGES_DIRECTORY),
            Route("/s/{session}/pictures/{movement}", serve_prompt_image),
            WebSocketRoute("/s/{session}/ws", partial(serve_websocket, "viewer")),
            WebSocketRoute("/s/{session}/camera/ws", partial(serve_websocket, "subject")),
            *extra_routes,
            WebSocketRoute("/{anything:path}", reject_unknown_path),
        ]
    )
    # A redirect would be built from the Host header, and behind a proxy would send the token over plain HTTP.
    app.router.redirect_slashes = False
    return app


def make_assets_route(path_pattern: str, server_config: ServerConfig, *directories: Path) -> Route:
    """Return a route at `path_pattern` for the scripts, style sheets and icons in `directories`.

    `path_pattern` must contain `{name}`. The route requires no token, only a host that `server_config` allows.
    """
    paths_by_name = {
        path.name: path
        for directory in directories
        for path in directory.iterdir()
        if path.suffix in _MEDIA_TYPES
    }

    async def serve_asset(request: Request) -> Response:
        if (path := paths_by_name.get(request.path_params["name"])) is None:
            return make_error_response(404, "Not found.")
        error_response = check_access(server_config, request, None)
        return error_response or FileResponse(
            path, headers=SECURITY_HEADERS, media_type=_MEDIA_TYPES[path.suffix]
        )

    return Route(path_pattern, serve_asset)
