"""The `kinect` source: color, depth and animation units from a Kinect V2."""

from collections.abc import Iterator
from math import nan
from typing import TYPE_CHECKING

import numpy as np

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.items import Gap, Signal
from hemiflow.engine.node import Bundle
from hemiflow.engine.streams import Stream
from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES, find_unit_columns, swap_sides
from hemiflow.face.examination.sensor_animation_units import SENSOR_CHANNELS
from hemiflow.media.frame import Frame
from hemiflow.media.kinect.sdk import load_libraries
from hemiflow.sources.base import LiveSource

if TYPE_CHECKING:
    from hemiflow.media.kinect.sensor import SensorCapture

_UNTRACKED_VALUES = np.array([*[nan] * len(ANIMATION_UNIT_NAMES), 0, *[nan] * (len(SENSOR_CHANNELS) - 1)])


class KinectSource(LiveSource):
    """Reads a Kinect V2 on Windows: color frames with depth, and on `units` its 17 animation units and head pose.

    A disconnection produces a gap. This node has been tested against a mock of the SDK, and never on a real sensor.
    """

    outputs = {"out": Frame, "units": Signal}

    mirrored: bool | None = None
    """The sensor outputs a mirror image, which is unmirrored unless this is false."""
    swap_units: bool = False
    """Swap the left and right animation units. Set this if a wink shows that the sensor's sides are reversed."""
    face_folder: FilePath | None = None
    """The directory of Kinect20.Face.dll and NuiDatabase. Defaults to the SDK's `Redist\\Face\\x64`."""

    def connect(self) -> dict[str, Stream]:
        return {"out": Stream(Frame), "units": Stream.of_signals((*ANIMATION_UNIT_NAMES, *SENSOR_CHANNELS))}

    def open(self) -> None:
        self._libraries = load_libraries(self.face_folder)

    def items(self) -> Iterator[Bundle | Gap]:
        from hemiflow.media.kinect.interfaces import SDK_ANIMATION_UNIT_NAMES
        from hemiflow.media.kinect.reader import KinectReader
        from hemiflow.media.kinect.sensor import open_sensor

        self._sdk_unit_indices = find_unit_columns(SDK_ANIMATION_UNIT_NAMES)
        with open_sensor(*self._libraries) as sensor:
            for item in KinectReader(sensor, self.node_name, self.context).iter_captures():
                yield item if isinstance(item, Gap) else self._make_bundle(*item)

    def _make_bundle(self, time: float, capture: "SensorCapture") -> Bundle:
        frame = Frame.from_yuy2(
            time, capture.yuy2, is_flipped=self.mirrored is not False, depth=capture.depth
        )
        values = _UNTRACKED_VALUES
        if head := capture.head:
            units = head.animation_units[self._sdk_unit_indices]
            # `image_to_buffer` is at most a flip, so it is its own inverse.
            pivot_px = (
                (frame.geometry.image_to_buffer @ (*head.pivot_px, 1))[:2]
                if np.isfinite(head.pivot_px).all()
                else (nan, nan)
            )
            sensor_values = (
                1,
                head.is_high_quality,
                *head.angles_deg,
                head.distance_mm,
                *pivot_px,
                capture.timestamp - head.timestamp,
            )
            values = np.concatenate([swap_sides(units) if self.swap_units else units, sensor_values])
        return Bundle(time, {"out": frame, "units": Signal(time, values)})

    def notes(self) -> dict[str, str]:
        image_clause = (
            "was said to be unmirrored"
            if self.mirrored is False
            else "is a mirror image, and was flipped back"
        )
        units_clause = (
            "was said to be the subject's right" if self.swap_units else "was taken to be the subject's left"
        )
        return {
            "sides": f"The Kinect's picture {image_clause}. The left of its animation units {units_clause}.",
            "kinect": "hemiflow's reading of the Kinect has not been tried on a real sensor.",
        }
