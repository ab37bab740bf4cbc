"""The `recording` sink."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import SettingError
from hemiflow.engine.files import RecordAppender
from hemiflow.engine.items import Event, Signal, format_kind
from hemiflow.engine.node import Sink
from hemiflow.engine.runtime.bounded_executor import BoundedExecutor
from hemiflow.engine.runtime.manifest import get_library_versions
from hemiflow.engine.streams import Stream
from hemiflow.face.face import Face
from hemiflow.media.frame import Frame
from hemiflow.media.item_records import CODECS_BY_KIND, serialize_event
from hemiflow.media.recording import (
    RECORDING_FORMAT_VERSION,
    RECORDING_SIGNATURE,
    RECORDING_SUFFIX,
    pack_record,
)


class RecordingSink(Sink):
    """Stores faces, signals, events, gaps and commands, so that `replay` reproduces the results."""

    inputs = {"in": Face | Signal | Event | Frame}
    has_variadic_inputs = True

    path: FilePath
    """A new `.hemiflow` file."""
    pictures: bool = False
    """Store frames too, as JPEG. They show the subject's face, so they are omitted by default."""

    def connect(self, *streams: Stream) -> None:
        if self.path.suffix.lower() != RECORDING_SUFFIX:
            raise SettingError(f'needs a path that ends in "{RECORDING_SUFFIX}".', at=["path"])
        self._input_indices = [
            index for index, stream in enumerate(streams) if self.pictures or stream.kind is not Frame
        ]
        if not self._input_indices:
            raise SettingError(
                "has only frame inputs, which it does not store by default.",
                hint='Set "pictures: true" to store images of the subject.',
                at=["in"],
            )
        self._streams = streams = tuple(streams[index] for index in self._input_indices)
        self._last_command: Event | None = None
        self._still_names = streams[0].still_names
        self._encoders = [
            Face.to_record if stream.kind is Face else CODECS_BY_KIND[format_kind(stream.kind)].to_record
            for stream in streams
        ]

    def writes(self) -> list[Path]:
        return [self.path]

    def open(self) -> None:
        metadata = self.context.source_metadata
        facts = {"pupil_distance_mm": metadata.pupil_distance_mm, "session": metadata.session_id}
        header = {
            "format": RECORDING_FORMAT_VERSION,
            "started": self.context.get_status().start_time.isoformat(timespec="seconds"),
            "versions": get_library_versions(),
            "notes": metadata.get_notes(),
            "facts": {key: float(value) for key, value in facts.items() if value is not None},
            "live": any(stream.is_live for stream in self._streams),
            "stills": self._still_names is not None,
            "streams": [
                {
                    "name": stream.name,
                    "kind": format_kind(stream.kind),
                    "channels": stream.channels,
                    "lags": stream.is_delayed,
                    "timing": stream.timing,
                }
                for stream in self._streams
            ],
        }
        self._file = RecordAppender(self.path)
        self._file.append_record(RECORDING_SIGNATURE + pack_record(header))
        self._executor = BoundedExecutor(self.node_name) if self.pictures else None

    def process(self, *items: Any) -> None:
        indexed_items = [
            (index, items[input_index])
            for index, input_index in enumerate(self._input_indices)
            if items[input_index] is not None
        ]
        time = float(next(filter(None, items)).time)
        self.tick(time)
        if indexed_items:
            self._schedule_job(self._write_items, time, indexed_items)

    def tick(self, time: float) -> None:
        command = self.context.commands.current
        if command is not None and command is not self._last_command:
            self._last_command = command
            self._schedule_job(self._write_record, {"command": serialize_event(command)})
        self._schedule_job(self._file.flush_if_due)

    def gap(self, time: float) -> None:
        self._schedule_job(self._write_record, {"gap": float(time)})

    def finish(self, time: float) -> None:
        status = self.context.get_status()
        self._schedule_job(
            self._write_record,
            {"end": float(time), "status": status.state, "dropped": status.frames.dropped},
        )

    def close(self) -> None:
        try:
            if self._executor:
                self._executor.close()
        finally:
            self._file.close()

    def _schedule_job(self, job: Callable[..., None], *arguments: Any) -> None:
        if self._executor:
            self._executor.submit(job, *arguments)
        else:
            job(*arguments)

    def _write_items(self, time: float, indexed_items: list[tuple[int, Any]]) -> None:
        name_field = {} if self._still_names is None else {"name": self._still_names.get(time, "")}
        self._write_record(
            {
                "time": time,
                "items": [[index, self._encoders[index](item)] for index, item in indexed_items],
                **name_field,
            }
        )

    def _write_record(self, record: dict[str, Any]) -> None:
        self._file.append_record(pack_record(record))
