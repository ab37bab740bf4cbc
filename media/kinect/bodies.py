"""Selects the body whose face the sensor tracks."""

from collections.abc import Mapping


class SubjectSelector:
    """Selects the nearest new body as the subject. A body tracked alongside the subject never replaces them."""

    def __init__(self) -> None:
        self.tracking_id: int | None = None
        """The subject's tracking ID, or None while the subject is out of view."""
        self.bystander_ids: set[int] = set()
        """The tracking IDs of the other bodies in view."""

    def update_bodies(self, distances_by_id: Mapping[int, float]) -> None:
        """Update the selection from `distances_by_id`, the distance of each tracked body by its tracking ID.

        The sensor assigns a new ID to a person who leaves the view and returns.
        """
        if self.tracking_id not in distances_by_id:
            self.tracking_id = min(
                distances_by_id.keys() - self.bystander_ids, key=distances_by_id.__getitem__, default=None
            )
        self.bystander_ids = distances_by_id.keys() - {self.tracking_id or 0}
