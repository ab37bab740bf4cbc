"""The sessions of a fleet: those defined in the fleet file, and those created by invitations."""

import asyncio
import hashlib
import logging
import re
import secrets
from time import time

from hemiflow.dashboards.protocol import ProtocolError
from hemiflow.dashboards.server_config import Role, is_matching_token
from hemiflow.engine.errors import format_hint_suffix
from hemiflow.fleet.config import INVITED_SESSION_PREFIX, FleetConfig, SessionSpec
from hemiflow.fleet.state import FleetState, Invitation, SessionRecord, generate_tokens
from hemiflow.fleet.supervisor import FleetContext, SessionSupervisor

logger = logging.getLogger(__name__)

MAX_INVITATIONS = 200
_EXPIRED_RETENTION_S = 3600


class SessionRegistry:
    """Owns the supervisor of each session, and persists its record in `state` through `fleet_context`."""

    def __init__(self, state: FleetState, fleet_context: FleetContext) -> None:
        self.sessions: dict[str, SessionSupervisor] = {}
        self.state = state
        self.fleet_context = fleet_context
        self.config_errors: list[str] = []
        """The errors in the latest edit of the fleet file, if it was rejected."""
        self._closing_tasks: set[asyncio.Task[None]] = set()

    def start_sessions(self, config: FleetConfig) -> None:
        """Restore the stored invitations whose kind `config` still defines, and start its sessions."""
        for name, record in self.state.sessions.items():
            if record.invitation and (spec := config.invitations.get(record.invitation.kind)):
                self.sessions[name] = SessionSupervisor(name, spec, record, self.fleet_context)
        self.apply_config(config)

    def apply_config(self, config: FleetConfig) -> None:
        """Add, restart and remove sessions to match `config`. Unchanged sessions keep running."""
        self.config, self.config_errors = config, []
        for name, session in list(self.sessions.items()):
            if invitation := session.record.invitation:
                # Takes effect at the next run, so that an examination is not interrupted.
                session.spec = config.invitations.get(invitation.kind, session.spec)
            elif name not in config.sessions:
                logger.info("%s: removed.", name)
                self._unregister_session(session)
        for name, spec in config.sessions.items():
            if name not in self.sessions or self.sessions[name].spec != spec:
                self._add_or_update_session(name, spec)
        self.state.sessions = {name: session.record for name, session in self.sessions.items()}
        self.fleet_context.save_state()

    def is_authorized(self, session_name: str, role: Role, token: str) -> bool:
        """Return whether `token` is the unexpired token for `role` in the session `session_name`."""
        record = self.sessions[session_name].record if session_name in self.sessions else SessionRecord()
        return is_matching_token(token, record.tokens[role]) and not (
            record.invitation and record.invitation.has_expired
        )

    def create_invitation(self, kind: str, subject: str, duration_s: float) -> SessionSupervisor:
        """Create and return a session of `kind` for the id `subject`, which expires after `duration_s`.

        Raises:
            ProtocolError: If `kind` is undefined, or `MAX_INVITATIONS` invitations exist.
        """
        if kind not in self.config.invitations:
            raise ProtocolError(
                f'There is no invitation "{kind}".{format_hint_suffix(kind, self.config.invitations)}'
            )
        if sum(name.startswith(INVITED_SESSION_PREFIX) for name in self.sessions) >= MAX_INVITATIONS:
            raise ProtocolError(f"The limit of {MAX_INVITATIONS} invitations is reached. Remove some.")
        name = f"{INVITED_SESSION_PREFIX}{secrets.token_hex(6)}"
        record = SessionRecord(invitation=Invitation(kind=kind, subject=subject, expires=time() + duration_s))
        self.sessions[name] = SessionSupervisor(
            name, self.config.invitations[kind], record, self.fleet_context
        )
        self.state.sessions[name] = record
        self.fleet_context.save_state()
        return self.sessions[name]

    def renew_links(self, session: SessionSupervisor) -> None:
        """Rotate the tokens of `session`, and disconnect its clients."""
        session.record.tokens = generate_tokens()
        if session.connection:
            session.connection.disconnect_clients()
        self.fleet_context.save_state()

    def remove_session(self, session: SessionSupervisor) -> None:
        """Stop `session` and delete its record. Its results remain on disk."""
        self._unregister_session(session)
        del self.state.sessions[session.name]
        self.fleet_context.save_state()

    def expire_invitations(self) -> None:
        """Stop the sessions whose invitation has expired, and remove them after the retention period."""
        for session in list(self.sessions.values()):
            if (invitation := session.record.invitation) and invitation.has_expired:
                if session.state not in ("expired", "complete"):
                    session.stop_session("expired")
                if time() > invitation.expires + _EXPIRED_RETENTION_S:
                    self.remove_session(session)

    async def close_sessions(self) -> None:
        """Stop all sessions, including those being removed, and wait for their workers to exit."""
        await asyncio.gather(
            *(session.close_session() for session in self.sessions.values()), *self._closing_tasks
        )

    def _add_or_update_session(self, name: str, spec: SessionSpec) -> None:
        session = self.sessions.get(name)
        record = session.record if session else self.state.sessions.get(name, SessionRecord())
        # Rotate the tokens, so that a link to one subject gives no access to the next.
        if record.shows != (source_digest := _compute_source_digest(spec)):
            record.shows, record.tokens = source_digest, generate_tokens()
        if session is None:
            session = self.sessions[name] = SessionSupervisor(name, spec, record, self.fleet_context)
        else:
            logger.info("%s: changed.", name)
            session.spec = spec
            if not record.ended:
                session.start_session()
        if record.ended:
            logger.info("%s: stopped from the wall. Start it from the wall to resume.", name)
        elif spec.has_subject_link:
            self.fleet_context.announce_link(f"{name}: Subject's link", session.get_link("subject"))

    def _unregister_session(self, session: SessionSupervisor) -> None:
        del self.sessions[session.name]
        closing_task = asyncio.create_task(session.close_session())
        self._closing_tasks.add(closing_task)
        closing_task.add_done_callback(self._closing_tasks.discard)


def _compute_source_digest(spec: SessionSpec) -> str:
    """Hash the source, the subject and the machine of `spec`. Credentials in a URL are excluded."""
    source = re.sub(r"://.*@", "://", str(spec.params.get("source", spec.graph)))
    return hashlib.sha256(repr((source, spec.params.get("subject"), spec.machine)).encode()).hexdigest()[:16]
