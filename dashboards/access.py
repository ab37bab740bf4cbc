"""Host, token and origin checks for every request, and the security headers of every response."""

from collections.abc import Callable

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response

from hemiflow.dashboards.server_config import ServerConfig

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    # The report has an inline style sheet, and its iframe inherits this policy. The wall embeds dashboards.
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'self'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def get_request_token(connection: HTTPConnection) -> str:
    """Return the `token` query parameter of `connection`, or else its bearer token, or an empty string."""
    bearer_token = connection.headers.get("authorization", "").removeprefix("Bearer ")
    return connection.query_params.get("token") or bearer_token


def check_access(
    server_config: ServerConfig,
    connection: HTTPConnection,
    is_valid_token: Callable[[str], bool] | None,
    *,
    allow_cross_origin: bool = False,
) -> Response | None:
    """Return an error response if `connection` is not authorized, or None if it is.

    Args:
        server_config: Defines the allowed hosts and origins.
        connection: An HTTP request or a websocket handshake.
        is_valid_token: Validates the request's token. If None, only the Host header is checked.
        allow_cross_origin: Whether to accept `server_config.origins` as well as the server's own origin.
    """
    host = connection.headers.get("host", "")
    if not server_config.is_allowed_host(host):
        return make_error_response(
            421, "This server does not answer to that name. Set public_url to the address in use."
        )
    if is_valid_token is None:
        return None
    if not is_valid_token(get_request_token(connection)):
        return make_error_response(
            403, "This link is incomplete, has expired or was replaced. Ask for a new one."
        )
    origin = connection.headers.get("origin")
    if server_config.is_allowed_origin(origin, host, allow_cross_origin):
        return None
    if not allow_cross_origin:
        return make_error_response(
            403, "Only hemiflow's own pages may connect here. Behind a proxy, set public_url."
        )
    if origin == "null":
        return make_error_response(
            403,
            'Origin "null" (a file:// page) rejected. Serve the page over HTTP and add its origin to origins.',
        )
    return make_error_response(403, f"This page may not connect. Add {origin!a:.70} to origins.")


def make_error_response(status_code: int, reason: str) -> Response:
    """Return a plain-text response with `status_code` and the body `reason`.

    For a websocket, `reason` must fit in the 123 bytes of a close frame.
    """
    return PlainTextResponse(reason, status_code, SECURITY_HEADERS)
