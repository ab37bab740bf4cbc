"""Persists one subject's labeled segments. It stores feature rows and no River objects, so any River version works."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import takewhile

from pydantic import TypeAdapter

from hemiflow.engine.errors import ModelError
from hemiflow.learning.online.learner import LabeledSegment
from hemiflow.learning.online.store import RecordStore

_HEADER_RECORD_NAME = "header"


class LabelStore:
    """Labeled segments in `store`, keyed by session, end time and label, so that a replay changes nothing.

    Args:
        store: The open file.
        channels: The name and unit of each feature.
        labels: The allowed labels.
        session_id: The id of the current session.

    Raises:
        ModelError: `store` is corrupt, or its segments have other channels or a label that is not in `labels`.
    """

    def __init__(
        self,
        store: RecordStore,
        channels: Sequence[tuple[str, str]],
        labels: Sequence[str],
        session_id: float,
    ) -> None:
        self._store = store
        records = {
            name: record for name, record in store.initial_records.items() if name != _HEADER_RECORD_NAME
        }
        try:
            segments = TypeAdapter(list[LabeledSegment]).validate_python(list(filter(None, records.values())))
            if segments:
                self._check_compatibility(segments, channels, labels)
        except (ValueError, LookupError, TypeError):
            raise store.make_corruption_error() from None
        header = {"channels": list(map(list, channels)), "labels": list(labels)}
        if store.initial_records.get(_HEADER_RECORD_NAME) != header:
            store.put_record(_HEADER_RECORD_NAME, header)
        self.previous_segments = list(takewhile(lambda segment: segment.session != session_id, segments))
        """The segments stored before this session. A replay starts from these too, so its results are equal."""

    def _check_compatibility(
        self, segments: list[LabeledSegment], channels: Sequence[tuple[str, str]], labels: Sequence[str]
    ) -> None:
        stored_channels = [
            (name, unit) for name, unit in self._store.initial_records[_HEADER_RECORD_NAME]["channels"]
        ]
        hint = "The file was not modified. Use the stored channels and labels, or specify a new file."
        if stored_channels != list(channels):
            name, unit = min(set(stored_channels) ^ set(channels))
            verb = "has" if (name, unit) in stored_channels else "lacks"
            raise ModelError(
                f'{self._store.path} was trained on other channels: it {verb} "{name}"'
                f"{f' in {unit}' if unit else ''}. {hint}"
            )
        if unlisted_labels := sorted({segment.label for segment in segments} - set(labels)):
            raise ModelError(
                f"{self._store.path} has labels that are missing from `labels`: "
                f"{', '.join(unlisted_labels)}. {hint}"
            )
        if any({len(row) for row in segment.rows} != {len(stored_channels)} for segment in segments):
            raise ValueError(f"a stored row does not have {len(stored_channels)} values")

    def save_segment(self, segment: LabeledSegment) -> None:
        """Store `segment`, unless its key existed when the file was opened."""
        self._put_segment_record(segment, asdict(segment))

    def delete_segment(self, segment: LabeledSegment) -> None:
        """Replace `segment` with a tombstone, so that a replay that stops before the undo does not restore it."""
        self._put_segment_record(segment, None)

    def _put_segment_record(self, segment: LabeledSegment, record: object) -> None:
        name = f"{segment.session:.0f} {segment.end:.6f} {segment.label}"
        if name not in self._store.initial_records:
            self._store.put_record(name, record)
