"""The `openface` source: landmarks, action units and gaze from OpenFace's CSV output."""

from collections.abc import Iterator
from math import atan2
from pathlib import Path
from typing import Any

import numpy as np

from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Bundle
from hemiflow.engine.streams import Stream
from hemiflow.face.face import Face
from hemiflow.face.features.action_units import CHANNELS, INTENSITY_UNITS, PRESENCE_UNITS
from hemiflow.media.table import Row, Table
from hemiflow.sources.table import TableSource

_ACTION_UNIT_COLUMNS = [
    *(f"au{unit:02}_c" for unit in PRESENCE_UNITS),
    *(f"au{unit:02}_r" for unit in INTENSITY_UNITS),
]
_GAZE_VECTOR_COLUMNS = [f"gaze_{eye}_{axis}" for eye in (0, 1) for axis in "xyz"]


def is_openface_table(path: Path) -> bool:
    """Return whether the table at `path` has the landmark, action unit and gaze columns of OpenFace's defaults."""
    return path.is_file() and {"x_67", *_ACTION_UNIT_COLUMNS, *_GAZE_VECTOR_COLUMNS} <= set(
        Table(path).column_names
    )


class OpenFaceSource(TableSource):
    """Reads faces from an OpenFace CSV file. The second output, `action_units`, has its action units and gaze."""

    outputs = {"out": Face, "action_units": Signal}

    def connect(self) -> Any:
        face_stream = super().connect()
        if face_stream.kind is not Face:
            raise SettingError(
                f'finds no landmarks in "{self.path}".', at=["path"], hint="Run OpenFace with -2Dfp."
            )
        self._action_unit_indices = [self._table.require_column(name) for name in _ACTION_UNIT_COLUMNS]
        # OpenFace 1 writes a gaze vector for each eye, but no gaze angles.
        self._has_gaze_angles = "gaze_angle_x" in self._table.column_names
        gaze_columns = ["gaze_angle_x", "gaze_angle_y"] if self._has_gaze_angles else _GAZE_VECTOR_COLUMNS
        self._gaze_indices = [self._table.require_column(name) for name in gaze_columns]
        return {
            "out": face_stream,
            "action_units": Stream.of_signals(CHANNELS, still_names=face_stream.still_names),
        }

    def items(self) -> Iterator[Any]:
        for item in super().items():
            if isinstance(item, Face):
                item = Bundle(
                    item.time, {"out": item, "action_units": Signal(item.time, self._action_unit_values)}
                )
            yield item

    def _parse_face(self, time: float, row: Row) -> Face:
        """Return the face in `row`, and store the row's action units and gaze for `items` to emit."""
        face = super()._parse_face(time, row)
        gaze = self._table.parse_numbers(row, self._gaze_indices)
        if not self._has_gaze_angles:
            x, y, z = np.reshape(gaze, (2, 3)).mean(axis=0)
            gaze = [atan2(x, -z), atan2(y, -z)]
        gaze[0] *= -1 if self.mirrored else 1
        values = np.r_[self._table.parse_numbers(row, self._action_unit_indices), np.degrees(gaze)]
        self._action_unit_values = values if face.found else values * np.nan
        return face
