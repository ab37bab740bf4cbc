"""The `csv` sink."""

from math import nan
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from hemiflow.engine.config.settings import Channels, FilePath
from hemiflow.engine.errors import SettingError
from hemiflow.engine.files import RecordAppender
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Sink
from hemiflow.engine.streams import Stream
from hemiflow.media.csv_text import format_csv_row


class CsvSink(Sink):
    """Writes one row per signal or event. A missing value is an empty cell."""

    inputs = {"in": Signal | Event}

    path: FilePath
    """A new file. Its directory is created if necessary."""
    channels: Channels = ("*",)
    """Names or patterns of the signals' channels, or of the events' details."""
    decimals: Annotated[int, Field(ge=0, le=15)] | None = None
    """The number of decimal places. By default values keep 15 significant digits."""

    def connect(self, stream: Stream) -> None:
        self._indices = stream.select(self.channels) if stream.channels else np.empty(0, np.intp)
        self._names = [name for name, _ in stream.channels_at(self._indices)]
        self._still_names = stream.still_names
        self._row_format = ",%.15g" * len(self._names)
        leading_columns = ["time_s"] if stream.kind is Signal else ["event", "start_s", "end_s", "duration_s"]
        trailing_columns = [] if self._still_names is None else ["file"]
        self._header = [*leading_columns, *self._names, *trailing_columns]
        if conflicts := set(self._names) & {*leading_columns, *trailing_columns}:
            raise SettingError(
                f'cannot write channel "{min(conflicts)}", because it has its own column of that name.',
                hint='Rename the channel with a "select" node.',
            )

    def writes(self) -> list[Path]:
        return [self.path]

    def open(self) -> None:
        self._open_event_lines: dict[tuple[str, float], bytes] = {}
        self._file = RecordAppender(self.path)
        self._file.append_record(f"{format_csv_row(self._header)}\n".encode())

    def process(self, item: Signal | Event) -> None:
        if isinstance(item, Signal):
            values = item.values[self._indices]
            if self.decimals is not None:
                values = values.round(self.decimals) + 0.0  # Adding zero turns -0 into 0.
            time = f"{item.time:.6f}".rstrip("0").removesuffix(".")
            self._file.append_record(
                self._encode_line(
                    time + (self._row_format % tuple(values.tolist())).replace("nan", ""), item.time
                )
            )
            return
        times = [item.start, *([nan, nan] if item.end is None else [item.end, item.end - item.start])]
        details = (self._round_value(item.details.get(name, "")) for name in self._names)
        line = self._encode_line(
            format_csv_row([item.name, *(round(time, 6) for time in times), *details]), item.start
        )
        # An alert that never clears must be in the file even if the process is killed.
        if item.end is None:
            self._open_event_lines[item.name, item.start] = line
        else:
            self._open_event_lines.pop((item.name, item.start), None)
        self._file.set_provisional_records(
            b"".join(self._open_event_lines.values()), final_records=b"" if item.end is None else line
        )

    def _encode_line(self, row: str, time: float) -> bytes:
        name = "" if self._still_names is None else f",{format_csv_row([self._still_names.get(time, '')])}"
        return f"{row}{name}\n".encode(errors="backslashreplace")

    def tick(self, time: float) -> None:
        self._file.flush_if_due()

    def close(self) -> None:
        self._file.close()

    def _round_value(self, value: float | str) -> float | str:
        return value if isinstance(value, str) or self.decimals is None else round(value, self.decimals)
