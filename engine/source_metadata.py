"""Metadata about a run's input. A recording stores it, and a replay restores it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class SourceMetadata:
    """Input properties that sources set in `open`, before any other node is opened."""

    get_notes: Callable[[], dict[str, str]] = dict
    """Returns the sources' current notes, such as the assumption that frames are not mirrored."""
    is_simulated: bool = False
    pupil_distance_mm: float | None = None
    session_id: int | None = None

    def resolve_pupil_distance(self, pupil_distance_mm: float | None) -> float | None:
        """Store and return `pupil_distance_mm`, or if it is None, return the stored value."""
        if pupil_distance_mm is not None:
            self.pupil_distance_mm = pupil_distance_mm
        return self.pupil_distance_mm

    def get_session_id(self) -> int:
        """Return the session's random id, created on first use. A replay has the id of its recording."""
        if self.session_id is None:
            self.session_id = secrets.randbits(52)  # Recordings store it as a double.
        return self.session_id
