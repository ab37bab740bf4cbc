"""The source for a CSV file of Kinect animation units, to which the `video` node can resolve."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import InputError, SettingError
from hemiflow.engine.items import Signal, Vector
from hemiflow.engine.streams import Stream
from hemiflow.face.examination.animation_units import (
    ANIMATION_UNIT_NAMES,
    KINECT_SDK_NAMES,
    locate_units,
    swap_sides,
)
from hemiflow.face.examination.sensor_animation_units import UnitColumns
from hemiflow.media.table import Row, Table
from hemiflow.media.time_column import SensorTimeColumn
from hemiflow.sources.base import ImageSource

_SENSOR_RATE_HZ = 30
_MAX_UNIT_MAGNITUDE = 1.5
"""The SDK's values can slightly exceed their nominal maximum of 1."""
_TIME_COLUMN_PATTERN = re.compile(
    r"(?:(?:relative|elapsed|frame)_?)?(?:time(?:_?stamp)?|t|seconds|ticks)(?:_(\w+))?"
)
_TRACKED_COLUMN_PATTERN = re.compile(r"(?:is_?)?(?:face_?|sensor_)?tracked|success|valid")
_TRACKING_ID_COLUMN_PATTERN = re.compile(r"(?:tracking|body|face)_?id")


def is_unit_table(path: Path) -> bool:
    """Return whether the table at `path` appears to have animation units, even if incomplete, and no landmarks."""
    column_names = Table(path).column_names
    named_count = sum(column_index is not None for column_index in locate_units(column_names))
    numbered_count = sum(bool(re.fullmatch(r"au_?\d+", name)) for name in column_names)
    return len(column_names) < 2 * 68 and (
        named_count > len(ANIMATION_UNIT_NAMES) // 2 or numbered_count == len(ANIMATION_UNIT_NAMES)
    )


class UnitTableSource(ImageSource):
    """Reads the 17 animation units, as saved by hemiflow or other Kinect software, to the output `units`."""

    outputs = {"units": Signal}
    read_ahead = 512

    path: FilePath
    """A CSV file whose columns are named FAU1 to FAU17, or have the Kinect SDK's names or hemiflow's."""

    def connect(self) -> Stream:
        table = self._table = Table(self.path)
        if (columns := UnitColumns.from_channel_names(table.column_names)) is None:
            raise self._make_missing_columns_error()
        self._column_indices = columns.column_indices
        self._tracked_index = _find_matching_column(table, _TRACKED_COLUMN_PATTERN)
        self._tracking_id_index = _find_matching_column(table, _TRACKING_ID_COLUMN_PATTERN)
        time_index = (
            table.find_column("time_s")
            if "time_s" in table.column_names
            else _find_matching_column(table, _TIME_COLUMN_PATTERN)
        )
        self._time_column = SensorTimeColumn(table, time_index, _SENSOR_RATE_HZ)
        return Stream.of_signals(columns.channel_names)

    def _make_missing_columns_error(self) -> SettingError:
        column_names = self._table.column_names
        if any(re.fullmatch(r"f?au_?0+|au_?\d+", name) for name in column_names):
            return SettingError(
                f'cannot identify the animation units in "{self.path}", because the SDK and the papers number '
                "them differently.",
                at=["path"],
                hint="Name the columns as the SDK does (JawOpen, LipPucker and so on), or FAU1 to FAU17 if they "
                "are in the papers' order.",
            )
        unit_columns = zip(KINECT_SDK_NAMES.values(), locate_units(column_names), strict=True)
        missing_names = ", ".join(
            f"{name} (FAU{number})" for number, (name, index) in enumerate(unit_columns, 1) if index is None
        )
        return SettingError(
            f'finds no column for {missing_names} in "{self.path}".',
            at=["path"],
            hint="Check the column names. A column may be empty.",
        )

    def items(self) -> Iterator[Signal]:
        tracking_ids = dict[str, None]()
        for time, row in self._time_column.iter_timed_rows():
            values = self._parse_values(row)
            if (
                self._tracking_id_index is not None
                and not np.isnan(values[: len(ANIMATION_UNIT_NAMES)]).all()
            ):
                # A person who returns gets a new ID, so a recurring ID means that two people's rows are interleaved.
                if (tracking_id := row[1][self._tracking_id_index]) in tracking_ids and tracking_id != next(
                    reversed(tracking_ids)
                ):
                    raise InputError(
                        f"{self.path}:{row[0]}: two people are tracked. Keep the subject's rows only."
                    )
                tracking_ids[tracking_id] = None
            yield Signal(time, values)

    def _parse_values(self, row: Row) -> Vector:
        values = np.array(self._table.parse_numbers(row, self._column_indices))
        values[np.isinf(values)] = math.nan
        units = values[: len(ANIMATION_UNIT_NAMES)]
        # The SDK repeats the last values after tracking is lost.
        if self._tracked_index is not None and self._table.parse_numbers(row, [self._tracked_index]) == [0]:
            units[:] = math.nan
        if (out_of_range_indices := np.flatnonzero(np.abs(units) > _MAX_UNIT_MAGNITUDE)).size:
            column_index = self._column_indices[out_of_range_indices[0]]
            raise InputError(
                f'{self.path}:{row[0]}: "{row[1][column_index]}" in column '
                f'"{self._table.column_names[column_index]}" is outside the range of an animation unit, -1 to 1. '
                "If the values are percentages, divide them by 100."
            )
        if self.mirrored:
            units[:] = swap_sides(units)
        return values

    def notes(self) -> dict[str, str]:
        sides_note = (
            "The table's left was said to be the subject's right, so the sides were exchanged."
            if self.mirrored
            else "The table's left was taken to be the subject's left. If it is not, set mirrored=true."
        )
        units_only_note = (
            "The source has animation units only, so there are no millimetres, blinks or alerts."
        )
        return {"sides": sides_note, "units_only": units_only_note} | (
            {"time": self._time_column.note} if self._time_column.note else {}
        )


def _find_matching_column(table: Table, pattern: re.Pattern[str]) -> int | None:
    return next(
        (column_index for column_index, name in enumerate(table.column_names) if pattern.fullmatch(name)),
        None,
    )
