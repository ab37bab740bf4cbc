"""fleet.json: the tokens and invitations, persisted so that links stay valid across restarts of the fleet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import time
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from hemiflow.dashboards.server_config import Role, generate_token
from hemiflow.engine.errors import InputError, OutputError
from hemiflow.engine.files import translate_write_errors, write_result_atomically

STATE_FILE_NAME = "fleet.json"
_LOCK_FILE_NAME = ".fleet.lock"


def generate_tokens() -> dict[Role, str]:
    """Return a new random token for each role."""
    return {"viewer": generate_token(), "subject": generate_token()}


class Invitation(BaseModel):
    """Access for the id `subject` to a session of `kind`, until the time `expires`."""

    kind: str
    subject: str
    expires: float
    """In Unix time."""

    @property
    def has_expired(self) -> bool:
        """Whether the current time has reached `expires`."""
        return time() >= self.expires


class SessionRecord(BaseModel):
    """The persistent state of one session."""

    tokens: dict[Role, str] = Field(default_factory=generate_tokens)
    shows: str = ""
    """A digest of the source and the subject. When it changes, so do the tokens."""
    ended: str | None = None
    """The final state that prevents an automatic start, if any."""
    invitation: Invitation | None = None


class FleetState(BaseModel):
    """The content of fleet.json: the last port, the fleet-wide tokens, and each session's record by name."""

    format: Literal[1] = 1
    port: int = 0
    wall_token: str = Field(default_factory=generate_token, min_length=22)
    metrics_token: str = Field(default_factory=generate_token, min_length=22)
    sessions: dict[str, SessionRecord] = {}

    @classmethod
    def from_directory(cls, directory: Path) -> "FleetState":
        """Load fleet.json from `directory`, or create a state if it is absent. Raises InputError if invalid."""
        path = directory / STATE_FILE_NAME
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except (OSError, ValidationError):
            raise InputError(
                f"Cannot load the fleet state: {path} is corrupt, unreadable or from a newer hemiflow. "
                "Delete it to start with new links."
            ) from None

    def save_to_directory(self, directory: Path) -> None:
        """Write fleet.json to `directory` atomically. Raises OutputError if writing fails."""
        write_result_atomically(directory / STATE_FILE_NAME, f"{self.model_dump_json(indent=1)}\n".encode())


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and lock it, because two fleets in it would overwrite each other's fleet.json.

    Raises OutputError if another fleet holds the lock, or if `directory` is not writable.
    """
    with translate_write_errors(directory):
        directory.mkdir(0o700, parents=True, exist_ok=True)
    lock = FileLock(directory / _LOCK_FILE_NAME, mode=0o600)
    with translate_write_errors(directory / STATE_FILE_NAME):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise OutputError(
                f'Another fleet is running in {directory}. Stop it, or set another "out".'
            ) from None
    try:
        yield
    finally:
        lock.release()
