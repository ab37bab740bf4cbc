"""The `replay` source: the streams of a recording."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import InputError, SettingError, TruncatedInputError
from hemiflow.engine.items import Command, Event, Gap, Signal
from hemiflow.engine.node import Bundle
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.examination.sensor_animation_units import UnitColumns
from hemiflow.face.face import Face
from hemiflow.media.item_records import CODECS_BY_KIND, ItemCodec, deserialize_event, deserialize_time
from hemiflow.media.recording import read_records
from hemiflow.sources.base import ImageSource, check_path_exists

_CODECS_BY_KIND = CODECS_BY_KIND | {"faces": ItemCodec(Face, Face.to_record, Face.from_record)}
_MALFORMED_RECORD_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


class ReplaySource(ImageSource):
    """Replays a recording. Each recorded stream is an output named after its node, as in `in: video.blinks`.

    Animation units that the recorded source itself provided are on the output `units`.
    """

    outputs = {"out": Face}

    path: FilePath
    """A file written by a `recording` node."""

    def connect(self) -> dict[str, Stream]:
        check_path_exists(self.path)
        if self.mirrored is not None:
            raise SettingError(
                'does not accept "mirrored": the sides of recorded faces were fixed at recording time.',
                at=["mirrored"],
                hint="To swap them, run with landmarks=true, and then on landmarks.csv with mirrored=true.",
            )
        try:
            with closing(read_records(self.path)) as records:
                return self._parse_header(next(records))
        except _MALFORMED_RECORD_ERRORS:
            raise InputError(f"{self.path} is corrupt: its header cannot be read.") from None

    def _parse_header(self, header: dict[str, Any]) -> dict[str, Stream]:
        metadata = {str(key): float(value) for key, value in header["facts"].items()}
        self._pupil_distance_mm = metadata.get("pupil_distance_mm")
        self._session_id = int(metadata["session"]) if "session" in metadata else None
        self._is_recording_complete = True
        self._notes = {str(key): str(note) for key, note in header["notes"].items()}
        self._still_names: dict[float, str] | None = {} if header["stills"] else None
        self._ports = [
            (port, _CODECS_BY_KIND[stream_header["kind"]], len(stream_header["channels"]))
            for port, stream_header in zip(
                _assign_port_names(header["streams"]), header["streams"], strict=True
            )
        ]
        streams = {
            port: Stream(
                codec.kind,
                tuple(Channel(*map(str, channel_fields)) for channel_fields in stream_header["channels"]),
                still_names=self._still_names,
                is_live=header["live"],
                timing=str(stream_header["timing"]),
                is_delayed=stream_header["lags"],
            )
            for (port, codec, _), stream_header in zip(self._ports, header["streams"], strict=True)
        }
        # Faces are sorted first, so that a tracker connects to them instead of tracking recorded frames again.
        return dict(
            sorted(streams.items(), key=lambda entry: (entry[1].kind is not Face, entry[0] != "units"))
        )

    def open(self) -> None:
        metadata = self.context.source_metadata
        metadata.is_simulated |= "simulated" in self._notes
        metadata.resolve_pupil_distance(self._pupil_distance_mm)
        if self._session_id is not None:
            metadata.session_id = self._session_id

    def items(self) -> Iterator[Any]:
        time = -math.inf
        with closing(read_records(self.path)) as records:
            for record in islice(records, 1, None):
                try:
                    item = self._parse_record(record, time)
                except _MALFORMED_RECORD_ERRORS:
                    raise InputError(f"{self.path} is corrupt after {max(time, 0):.2f} s.") from None
                if item is not None:
                    time = item.time
                    yield item
        if not self._is_recording_complete:
            raise TruncatedInputError(
                f"{self.path} was recorded in a run that failed or whose input was corrupt."
            )

    def _parse_record(self, record: dict[str, Any], previous_time: float) -> Bundle | Gap | Event | None:
        if "command" in record:
            return deserialize_event(record["command"], Command)
        if "gap" in record:
            return Gap(deserialize_time(record["gap"]), "recorded")
        if "end" in record:
            self._is_recording_complete = record["status"] in ("complete", "stopped")
            if record["dropped"]:
                self._notes["dropped"] = f"{record['dropped']:,} frames were dropped when this was recorded."
            return Gap(deserialize_time(record["end"]), "silence") if record["end"] > previous_time else None
        bundle = Bundle(max(deserialize_time(record["time"]), previous_time), {})
        for index, item_record in record["items"]:
            port, codec, channel_count = self._ports[index]
            item = bundle[port] = codec.from_record(item_record)
            deserialize_time(item.time)
            if isinstance(item, Signal) and len(item.values) != channel_count:
                raise ValueError(f"signal has {len(item.values)} values, expected {channel_count}")
        if self._still_names is not None and record["name"]:
            self._still_names[bundle.time + self.offset] = str(record["name"])
        return bundle

    def notes(self) -> dict[str, str]:
        return dict(self._notes)


def _assign_port_names(stream_headers: list[dict[str, Any]]) -> list[str]:
    """Return a port name for each stream. `units` is reserved for a source's own units, never estimated ones."""
    has_faces = any(stream_header["kind"] in ("faces", "frames") for stream_header in stream_headers)
    port_names = [stream_header["name"].replace(".", "_") for stream_header in stream_headers]
    port_names = ["units_recorded" if name == "units" else name for name in port_names]
    for index, stream_header in enumerate(stream_headers):
        columns = UnitColumns.from_channel_names([name for name, _ in stream_header["channels"]])
        if columns and stream_header["kind"] == "signals" and (columns.is_from_sensor or not has_faces):
            port_names[index] = "units"
            break
    return port_names
