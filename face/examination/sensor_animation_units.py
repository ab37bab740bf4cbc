"""Reads a source's own animation units, and the sensor's head channels that accompany them."""

from collections.abc import Sequence
from math import dist, nan

import numpy as np

from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES, find_unit_columns
from hemiflow.face.face import Face
from hemiflow.face.geometry import Array
from hemiflow.face.validity import MAX_PITCH_DEG, MAX_ROLL_DEG, MAX_YAW_DEG

SENSOR_CHANNELS = (
    "sensor_tracked",
    "sensor_quality",
    "sensor_yaw_deg",
    "sensor_pitch_deg",
    "sensor_roll_deg",
    "sensor_distance_mm",
    "sensor_head_x_px",
    "sensor_head_y_px",
    "sensor_lag_s",
)
_POSE_INDICES = [SENSOR_CHANNELS.index(f"sensor_{angle}_deg") for angle in ("yaw", "pitch", "roll")]
_HEAD_POSITION_INDICES = [SENSOR_CHANNELS.index(f"sensor_head_{axis}_px") for axis in "xy"]
_MAX_HEAD_OFFSET_FACE_WIDTHS = 1.25
"""From the nose tip to the sensor's head point, which is the pivot behind and below the nose."""


class UnitColumns:
    """Extracts the animation units, and any sensor channels, from a signal's values."""

    def __init__(self, unit_indices: Sequence[int], sensor_indices: Sequence[int]) -> None:
        """`unit_indices` locates the 17 units, and `sensor_indices` all of `SENSOR_CHANNELS` or none."""
        self.column_indices = [*unit_indices, *sensor_indices]
        self.is_from_sensor = bool(sensor_indices)
        self.channel_names = (*ANIMATION_UNIT_NAMES, *(SENSOR_CHANNELS if sensor_indices else ()))

    @classmethod
    def from_channel_names(cls, names: Sequence[str]) -> "UnitColumns | None":
        """Locate the columns in the channel `names`. Return None unless all 17 units are present."""
        if (unit_indices := find_unit_columns(names)) is None:
            return None
        has_sensor = set(SENSOR_CHANNELS) <= set(names)
        return cls(unit_indices, [names.index(name) for name in SENSOR_CHANNELS if has_sensor])

    def read_channels(self, values: Array, face: Face | None = None) -> Array:
        """Return `channel_names` from `values`, with NaN units if the sensor tracks a head other than `face`."""
        channel_values = values[self.column_indices]
        if self.is_from_sensor and face and (points := face.landmarks68()) is not None:
            head_position_px = channel_values[len(ANIMATION_UNIT_NAMES) :][_HEAD_POSITION_INDICES]
            if dist(head_position_px, points[30]) > _MAX_HEAD_OFFSET_FACE_WIDTHS * dist(
                points[0], points[16]
            ):
                channel_values[: len(ANIMATION_UNIT_NAMES)] = nan
        return channel_values

    def read_valid_units(self, values: Array, face: Face | None = None) -> Array:
        """Return the units of `read_channels(values, face)`, shape (17,), or NaN beyond the head pose limits."""
        units, sensor_values = np.split(self.read_channels(values, face), [len(ANIMATION_UNIT_NAMES)])
        if (
            self.is_from_sensor
            and (np.abs(sensor_values[_POSE_INDICES]) > (MAX_YAW_DEG, MAX_PITCH_DEG, MAX_ROLL_DEG)).any()
        ):
            units[:] = nan
        return units
