"""The `table` source: faces or signals from a CSV file."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from hemiflow.engine.config.settings import Channels, FilePath, Rate
from hemiflow.engine.errors import InputError, SettingError
from hemiflow.engine.items import Gap, Signal
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.anatomy import MIRROR_INDICES_68
from hemiflow.face.face import Face
from hemiflow.media.landmark_columns import find_landmark_columns
from hemiflow.media.table import DecimalMark, Row, Table
from hemiflow.media.time_column import TimeColumn
from hemiflow.sources.base import ImageSource, check_path_exists

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".numbers"}

_TIME_COLUMN_NAMES = ("time_s", "time", "timestamp", "t", "seconds", "time_sec", "time_ms", "timestamp_ms")


class TableSource(ImageSource):
    """Reads the rows of a CSV file: as faces if it has 68 landmarks, or else as signals with one channel per column."""

    outputs: ClassVar[Mapping[str, type]] = {"out": Signal}
    read_ahead = 512

    path: FilePath
    """A text file with a header row, delimited by commas, semicolons, tabs or vertical bars."""
    gives: Literal["auto", "signals", "faces"] = "auto"
    """The output kind. `signals` reads landmark columns as ordinary channels."""
    channels: Channels = ("*",)
    """The columns to read as signals, by name or pattern. Other columns are not parsed."""
    time: str | None = None
    """The time column, in seconds, or in milliseconds if its name ends in `_ms`. Defaults to `time_s`,
    `time` or `timestamp`."""
    rate: Rate | None = None
    """Rows per second, for a table with no time column. With neither, each row of landmarks is a separate photo."""
    decimal: DecimalMark | None = None
    """The decimal mark, for a table in which it is ambiguous."""

    def connect(self) -> Stream:
        check_path_exists(self.path)
        table = self._table = Table(self.path, self.decimal)
        if self.time:
            self._time_index: int | None = table.require_column(self.time)
        else:
            self._time_index = None if self.rate else table.find_column(*_TIME_COLUMN_NAMES)
        self._landmark_indices = None if self.gives == "signals" else find_landmark_columns(table)
        if self.gives == "faces" and not self._landmark_indices:
            raise SettingError(f'finds no columns x_0 to x_67 and y_0 to y_67 in "{self.path}".', at=["path"])
        self._file_index = table.find_column("file", "filename", "path", "image")
        self._success_index = table.find_column("success")
        self._face_id_index = table.find_column("face_id")
        self._face_ids: set[str] = set()
        self._still_names: dict[float, str] | None = None
        is_untimed = self._time_index is None and self.rate is None
        if self._landmark_indices:
            # hemiflow's landmarks.csv has a file column only if it was made from photos.
            self._still_names = {} if is_untimed or table.find_column("file") is not None else None
            return Stream(Face, still_names=self._still_names)
        if is_untimed:
            raise SettingError(
                f'finds no time column in "{self.path}".',
                at=["path"],
                hint='Name it "time_s", or set "time" or "rate".',
            )
        if self.mirrored:
            raise SettingError(
                "does not support mirrored=true for a table of signals, whose sides are unknown.",
                at=["mirrored"],
            )
        self._channel_indices = [
            column_index
            for column_index, name in enumerate(table.column_names)
            if name and column_index != self._time_index and table.is_numeric_column(column_index)
        ]
        if not self._channel_indices:
            raise SettingError(f'finds no numeric column in "{self.path}".', at=["path"])
        full_stream = Stream(
            Signal,
            tuple(Channel.from_name(table.column_names[index]) for index in self._channel_indices),
            self.path.name,
        )
        selected_indices = full_stream.select(self.channels)
        self._channel_indices = [self._channel_indices[index] for index in selected_indices]
        return Stream.of_signals(full_stream.channels_at(selected_indices))

    def items(self) -> Iterator[Any]:
        previous_time = None
        time_column = TimeColumn(self._table, self._time_index, self.rate or 1)
        for index, (time, row) in enumerate(time_column.iter_timed_rows()):
            if self._still_names is not None:
                self._still_names[time + self.offset] = (
                    f"row {index + 1}" if self._file_index is None else row[1][self._file_index]
                )
                if index:
                    yield Gap(time, "next photo")
            elif self._landmark_indices and time == previous_time:
                raise InputError(
                    f"{self.path}:{row[0]}: two faces have the time {time:g}. Keep the subject's rows only."
                )
            previous_time = time
            yield self._parse_face(time, row) if self._landmark_indices else self._parse_signal(time, row)

    def _parse_signal(self, time: float, row: Row) -> Signal:
        try:
            values = np.array(self._table.parse_numbers(row, self._channel_indices))
        except InputError as error:
            raise InputError(
                f'{error}\nThe setting "channels" of a table node can exclude a column.'
            ) from None
        values[np.isinf(values)] = math.nan
        return Signal(time, values)

    def _parse_face(self, time: float, row: Row) -> Face:
        self._face_ids |= set() if self._face_id_index is None else {row[1][self._face_id_index]}
        if len(self._face_ids) > 1:
            raise InputError(
                f"{self.path}:{row[0]}: a second person's face_id appears. Keep the subject's rows only."
            )
        points = np.reshape(self._table.parse_numbers(row, self._landmark_indices or ()), (68, 2))
        # Trackers such as OpenFace continue to write landmarks after tracking is lost.
        if self._success_index is not None and self._table.parse_numbers(row, [self._success_index]) == [0]:
            return Face.make_missing(time)
        return Face.from_68(time, points[MIRROR_INDICES_68] * (-1, 1) if self.mirrored else points)

    def notes(self) -> dict[str, str]:
        return super().notes() if self._landmark_indices else {}
