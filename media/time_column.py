"""Reads the time of each row of a table, in seconds."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from hemiflow.engine.config.settings import MAX_TIME_S
from hemiflow.engine.errors import InputError, TruncatedInputError
from hemiflow.media.table import Row, Table

_SECONDS_BY_SUFFIX = {
    "s": 1.0,
    "sec": 1.0,
    "seconds": 1.0,
    "ms": 1e-3,
    "us": 1e-6,
    "ticks": 1e-7,
    "ns": 1e-9,
}
_UNIT_NAMES = {
    1.0: "seconds",
    1e-3: "milliseconds",
    1e-6: "microseconds",
    1e-7: "ticks of 100 ns",
    1e-9: "nanoseconds",
}
_TIME_OF_DAY = re.compile(
    r"(?<![\d:+])(?:(\d\d?):)?(\d\d?):(\d\d(?:[.,]\d+)?)(?![\d:])(?: ?([ap])m)?", re.IGNORECASE
)
_SECONDS_PER_DAY = 86_400
_SAMPLED_ROW_COUNT = 200
_MAX_RATE_RATIO = 8
"""The largest factor by which the row rate may differ from the nominal rate, for a unit to be inferred."""


class TimeColumn:
    """A column of numeric times: milliseconds if its name ends in `_ms`, and otherwise seconds.

    Args:
        table: The table to read.
        column_index: The index of the time column, or None if the table has none.
        rate_hz: Rows per second, from which the times are computed if `column_index` is None.
    """

    def __init__(self, table: Table, column_index: int | None, rate_hz: float) -> None:
        self._table = table
        self._column_index = column_index
        self._rate_hz = rate_hz

    def iter_timed_rows(self) -> Iterator[tuple[float, Row]]:
        """Yield each row of the table, preceded by its time in seconds.

        Raises:
            InputError: A time is malformed, out of range or less than the previous one, or there are no rows.
        """
        path, previous_time = self._table.path, None
        for row_index, row in enumerate(self._table.iter_rows()):
            if self._column_index is None:
                time = row_index / self._rate_hz
            else:
                time = self._parse_time(row, self._column_index)
            if previous_time is not None and time < previous_time:
                raise InputError(
                    f"{path}:{row[0]}: time decreases from {previous_time:g} to {time:g}. Sort the rows by time."
                )
            previous_time = time
            yield time, row
        if previous_time is None:
            raise InputError(f"{path} has a header but no rows.")

    def _parse_time(self, row: Row, column_index: int) -> float:
        [time] = self._table.parse_numbers(row, [column_index])
        time /= 1000 if self._table.column_names[column_index].endswith("_ms") else 1
        if not abs(time) < MAX_TIME_S:
            raise InputError(
                f'{self._table.path}:{row[0]}: "{row[1][column_index]}" is not a time in seconds.'
            )
        return time


class SensorTimeColumn(TimeColumn):
    """A sensor's timestamps, whose unit and origin are inferred from the column's name and first rows.

    They may be numbers in any unit from seconds to nanoseconds, or times of day. The arguments are those of
    `TimeColumn`, where `rate_hz` is also the sensor's nominal rate.

    Attributes:
        note: The assumptions that were made about the times, for the user. Empty if there were none.

    Raises:
        InputError: A timestamp in the first rows is malformed, half of them repeat, or their unit is ambiguous.
    """

    def __init__(self, table: Table, column_index: int | None, rate_hz: float) -> None:
        super().__init__(table, column_index, rate_hz)
        self._seconds_per_unit, self._origin, self.note = 1.0, 0.0, ""
        if column_index is None:
            self.note = f"The table has no times, so its rows were taken to be {rate_hz:g} a second."
            return
        name, rows = table.column_names[column_index], list[Row]()
        # A truncated file is reported when the run reaches its last row.
        with suppress(TruncatedInputError):
            rows.extend(islice(table.iter_rows(), _SAMPLED_ROW_COUNT))
        if not rows:
            return
        timestamps = [self._parse_timestamp(row, column_index) for row in rows]
        if len(set(timestamps)) <= len(timestamps) / 2:
            raise InputError(
                f'{table.path}: {len(timestamps)} rows have only {len(set(timestamps))} distinct values of "{name}". '
                "Keep one subject's rows only, or save the times to "
                f"the millisecond, or remove the column if the row rate is {rate_hz:g} Hz."
            )
        is_time_of_day = ":" in rows[0][1][column_index]
        declared_unit = 1.0 if is_time_of_day else _SECONDS_BY_SUFFIX.get(name.rpartition("_")[2])
        unit = self._seconds_per_unit = declared_unit or self._infer_unit(name, timestamps)
        if is_time_of_day or unit < (declared_unit or 1) or timestamps[0] * unit > _SECONDS_PER_DAY:
            self._origin = timestamps[0]
            unit_clause = "" if is_time_of_day else f"read as {_UNIT_NAMES[unit]}, and "
            self.note = f'The times in "{name}" were {unit_clause}counted from the first row.'

    def _infer_unit(self, column_name: str, timestamps: list[float]) -> float:
        """Return the unit, in seconds, that brings the row rate nearest to the nominal rate."""
        intervals, rate_hz = np.diff(np.unique(timestamps)), self._rate_hz
        interval = max(float(np.median(intervals)), 1e-12) if intervals.size else 1 / rate_hz
        unit = min(_UNIT_NAMES, key=lambda candidate: abs(math.log(interval * candidate * rate_hz)))
        if not 1 / _MAX_RATE_RATIO <= interval * unit * rate_hz <= _MAX_RATE_RATIO:
            raise InputError(
                f'{self._table.path}: the times in "{column_name}" increase by {interval:g} per row, so their '
                'unit is ambiguous.\nName the column "time_s" or "time_ms", or remove it if the row rate is '
                f"{rate_hz:g} Hz."
            )
        return unit

    def _parse_time(self, row: Row, column_index: int) -> float:
        time = round((self._parse_timestamp(row, column_index) - self._origin) * self._seconds_per_unit, 6)
        if abs(time) >= MAX_TIME_S:
            raise InputError(
                f"{self._table.path}:{row[0]}: the time exceeds the limit of {MAX_TIME_S:.0e} seconds."
            )
        return time

    def _parse_timestamp(self, row: Row, column_index: int) -> float:
        """Return a number in the column's own unit, or a time of day in seconds since midnight."""
        cell = row[1][column_index]
        if ":" not in cell:
            [timestamp] = self._table.parse_numbers(row, [column_index])
        elif match := _TIME_OF_DAY.search(cell):
            # The date is ignored, so its order of day and month does not matter.
            hours, minutes, seconds, meridiem = match.groups("")
            hour = int(hours or 0) % 12 + 12 * (meridiem.lower() == "p") if meridiem else int(hours or 0)
            timestamp = 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", "."))
        else:
            timestamp = math.nan
        if not abs(timestamp) < MAX_TIME_S / min(_UNIT_NAMES):
            raise InputError(
                f'{self._table.path}:{row[0]}: "{cell[:40]}" is not a time, such as 1.5, 00:00:01.500 or '
                "2027-01-31 14:30:01.500."
            )
        return timestamp
