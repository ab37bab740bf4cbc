"""The routes of a fleet: those of each session, the wall, the reports, health and metrics."""

import json
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from hemiflow.dashboards.access import SECURITY_HEADERS, check_access, get_request_token, make_error_response
from hemiflow.dashboards.app import PAGES_DIRECTORY, make_app, make_assets_route
from hemiflow.dashboards.server_config import Role, is_matching_token
from hemiflow.dashboards.sockets import reject_websocket
from hemiflow.engine.errors import InputError
from hemiflow.fleet.archive import REPORT_FILE_NAMES
from hemiflow.fleet.metrics import SessionMetricsCollector, get_session_health
from hemiflow.fleet.registry import SessionRegistry
from hemiflow.fleet.wall import serve_wall

_FLEET_PAGES_DIRECTORY = Path(__file__).parent / "pages"
_REPORT_HEADERS = SECURITY_HEADERS | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
}


def make_fleet_app(registry: SessionRegistry) -> Starlette:
    """Return the ASGI application that serves the sessions in `registry` and the wall."""
    server_config = registry.fleet_context.server_config
    archive = registry.fleet_context.archive
    state = registry.state

    def check_wall_access(connection: HTTPConnection) -> Response | None:
        return check_access(
            server_config, connection, lambda token: is_matching_token(token, state.wall_token)
        )

    def check_metrics_access(request: Request) -> Response | None:
        valid_tokens = (state.wall_token, state.metrics_token)
        return check_access(
            server_config,
            request,
            lambda token: any(is_matching_token(token, valid_token) for valid_token in valid_tokens),
        )

    async def serve_wall_page(request: Request) -> Response:
        return check_wall_access(request) or FileResponse(
            _FLEET_PAGES_DIRECTORY / "wall.html", headers=SECURITY_HEADERS
        )

    async def serve_wall_socket(socket: WebSocket) -> None:
        error_response = check_wall_access(socket)
        await (reject_websocket(socket, error_response) if error_response else serve_wall(socket, registry))

    def serve_report_list(request: Request) -> Response:
        return check_wall_access(request) or Response(
            json.dumps({"reports": [report.summary for report in archive.list_reports().values()]}),
            headers=SECURITY_HEADERS,
            media_type="application/json",
        )

    def serve_report(request: Request) -> Response:
        if error_response := check_wall_access(request):
            return error_response
        report = archive.find_report(request.path_params["id"])
        if report is None or not (path := report.directory / REPORT_FILE_NAMES[0]).is_file():
            return make_error_response(404, "There is no such report.")
        return FileResponse(path, headers=_REPORT_HEADERS)

    def serve_recovery_page(request: Request) -> Response:
        from hemiflow.reports.recovery import read_visits, render_recovery_page

        if error_response := check_wall_access(request):
            return error_response
        reports_by_id = archive.list_reports()
        if (report := reports_by_id.get(request.path_params["id"])) is None or not report.summary["subject"]:
            return make_error_response(404, "There is no such subject.")
        directories = [
            visit.directory
            for visit in reversed(reports_by_id.values())
            if visit.subject_key == report.subject_key
        ]
        try:
            return HTMLResponse(render_recovery_page(read_visits(directories)), headers=_REPORT_HEADERS)
        except InputError as error:
            return make_error_response(422, str(error))

    async def serve_health(request: Request) -> Response:
        """Without a token, report only the server's liveness, which suffices for a load balancer."""
        if not get_request_token(request):
            return check_access(server_config, request, None) or JSONResponse(
                {"status": "ok"}, headers=SECURITY_HEADERS
            )
        if error_response := check_metrics_access(request):
            return error_response
        sessions = {name: get_session_health(session) for name, session in registry.sessions.items()}
        return JSONResponse({"status": "ok", "sessions": sessions}, headers=SECURITY_HEADERS)

    async def serve_metrics(request: Request) -> Response:
        return check_metrics_access(request) or Response(
            generate_latest(SessionMetricsCollector(registry)),
            headers=SECURITY_HEADERS,
            media_type=CONTENT_TYPE_LATEST,
        )

    async def handle_connection(socket: WebSocket, role: Role) -> None:
        await registry.sessions[socket.path_params["session"]].handle_connection(socket, role)

    return make_app(
        server_config,
        registry.is_authorized,
        handle_connection,
        [
            Route("/", serve_wall_page),
            make_assets_route("/assets/{name}", server_config, PAGES_DIRECTORY, _FLEET_PAGES_DIRECTORY),
            WebSocketRoute("/ws", serve_wall_socket),
            Route("/reports", serve_report_list),
            Route("/reports/{id}", serve_report),
            Route("/reports/{id}/recovery", serve_recovery_page),
            Route("/health", serve_health),
            Route("/metrics", serve_metrics),
        ],
    )
