"""The wall's websocket: snapshots of the sessions, and a therapist's requests to control them.

A request can select only sessions and invitation kinds that exist. It cannot name a graph or a source.
"""

import asyncio
import re
from contextlib import suppress
from time import time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter
from starlette.websockets import WebSocket

from hemiflow.dashboards.protocol import ProtocolError, parse_message, to_json
from hemiflow.dashboards.sockets import receive_requests, run_until_first_completed
from hemiflow.dashboards.status import build_invitation
from hemiflow.fleet.registry import SessionRegistry
from hemiflow.fleet.supervisor import SessionSupervisor

MAX_INVITATION_DURATION_S = 14 * 86400
_EXTENSION_S = 3600
_REFRESH_INTERVAL_S = 0.5


def _validate_subject_id(text: str) -> str:
    """Return `text` stripped. Raises ValueError unless it is safe in a path, where a custom graph may use it."""
    if not re.fullmatch(r"\w[\w .'’-]{0,79}", text.strip()):  # noqa: RUF001
        raise ValueError(
            "write up to 80 letters, digits, spaces and . ' _ -, starting with a letter or a digit"
        )
    return text.strip()


class _InviteRequest(BaseModel):
    """Creates an invitation of `kind` for the id `subject`, valid for `seconds`."""

    model_config = ConfigDict(extra="forbid")
    type: Literal["invite"]
    kind: Annotated[str, Field(max_length=200)]
    subject: Annotated[str, AfterValidator(_validate_subject_id)]
    seconds: Annotated[float, Field(ge=1, le=MAX_INVITATION_DURATION_S)]


class _SessionRequest(BaseModel):
    """Applies the action `type` to the session named `session`."""

    model_config = ConfigDict(extra="forbid")
    type: Literal["start", "stop", "remove", "extend", "renew_links", "subject_link"]
    session: Annotated[str, Field(max_length=200)]


_REQUEST_ADAPTER: TypeAdapter[_InviteRequest | _SessionRequest] = TypeAdapter(
    Annotated[_InviteRequest | _SessionRequest, Field(discriminator="type")]
)


async def serve_wall(socket: WebSocket, registry: SessionRegistry) -> None:
    """Accept `socket`, send it snapshots of `registry` and execute its requests, until it disconnects."""
    request_handled = asyncio.Event()

    async def send_snapshots() -> None:
        sent_snapshot = None
        while True:
            request_handled.clear()
            snapshot = _build_snapshot(registry)
            message = {"type": "alive"} if snapshot == sent_snapshot else {"type": "fleet", **snapshot}
            await socket.send_text(to_json(message | {"now": time()}))
            sent_snapshot = snapshot
            with suppress(TimeoutError):
                await asyncio.wait_for(request_handled.wait(), _REFRESH_INTERVAL_S)

    async def handle_requests() -> None:
        async for data in receive_requests(socket):
            try:
                reply = _execute_request(registry, parse_message(_REQUEST_ADAPTER, data))
            except ProtocolError as error:
                reply = {"type": "error", "message": str(error)}
            request_handled.set()
            await socket.send_text(to_json(reply))

    await socket.accept()
    await run_until_first_completed(send_snapshots(), handle_requests())


def _build_snapshot(registry: SessionRegistry) -> dict[str, Any]:
    return {
        "sessions": [_describe_session(session) for session in registry.sessions.values()],
        "invitations": list(registry.config.invitations),
        "mistakes": registry.config_errors,
    }


def _describe_session(session: SessionSupervisor) -> dict[str, Any]:
    invitation = session.record.invitation
    return {
        "name": session.name,
        "subject": invitation.subject if invitation else session.spec.params.get("subject"),
        "kind": invitation and invitation.kind,
        "expires": invitation and invitation.expires,
        "state": session.state,
        "problem": session.last_error,
        "restarts": session.restart_count,
        "machine": session.connection.handle.machine if session.connection else session.spec.machine,
        "link": session.get_link("viewer"),
        "has_subject_link": session.spec.has_subject_link,
    }


def _execute_request(registry: SessionRegistry, request: _InviteRequest | _SessionRequest) -> dict[str, Any]:
    """Apply `request` to `registry` and return the reply. Raises ProtocolError if it is not applicable."""
    if isinstance(request, _InviteRequest):
        return _build_invitation_message(
            registry.create_invitation(request.kind, request.subject, request.seconds)
        )
    if (session := registry.sessions.get(request.session)) is None:
        raise ProtocolError("That session is no longer on the wall.")
    invitation = session.record.invitation
    if invitation and invitation.has_expired and request.type != "remove":
        raise ProtocolError("That invitation has expired. Make a new one.")
    match request.type:
        case "start":
            session.start_session()
        case "stop":
            session.stop_session()
        case "renew_links":
            registry.renew_links(session)
        case "subject_link" if session.spec.has_subject_link:
            return _build_invitation_message(session)
        case "remove" if invitation:
            registry.remove_session(session)
        case "extend" if invitation:
            invitation.expires = min(invitation.expires + _EXTENSION_S, time() + MAX_INVITATION_DURATION_S)
            registry.fleet_context.save_state()
        case _:
            raise ProtocolError("That session comes from the fleet file. Change it there.")
    return {"type": "done"}


def _build_invitation_message(session: SessionSupervisor) -> dict[str, Any]:
    description = _describe_session(session)
    session_fields = {
        "session": session.name,
        "subject": description["subject"],
        "expires": description["expires"],
    }
    return {"type": "invitation", **session_fields, **build_invitation(session.get_link("subject"))}
