"""Opens a Kinect V2 and polls it for synchronized color, depth and face data.

This uses kinect-next's COM interfaces but not its `KinectSensor`, which does not expose the pointer that HD Face
requires, and which converts every frame to BGRA.
"""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from math import asin, atan2, degrees

import numpy as np
from kinect_next.core.enums import JOINT_COUNT, JointType, StreamType
from kinect_next.core.exceptions import COMOperationError
from kinect_next.native.interfaces import IKinectSensorNative, IMultiSourceFrame
from kinect_next.native.types import CameraSpacePoint, Vector4Native
from numpy.typing import NDArray

from hemiflow.engine.errors import InputError
from hemiflow.media.color import Pixels
from hemiflow.media.frame import DepthSamples
from hemiflow.media.kinect.bodies import SubjectSelector
from hemiflow.media.kinect.interfaces import (
    CoordinateMapper,
    FaceAlignment,
    FaceFrameSource,
    RawColorFrame,
    create_interface,
)

_TICKS_PER_SECOND = 10_000_000
_COLOR_SHAPE = (1080, 1920, 2)
_DEPTH_SHAPE = (424, 512)
_MAX_BODY_COUNT = 6
_DEPTH_STRIDE_PX = 4
"""Subsampling in both axes. The spacing is 11 mm at 1 m, which is sufficient to measure the face's distance."""
_DEPTH_POINTS_PX = np.ascontiguousarray(
    np.indices(_DEPTH_SHAPE)[::-1, ::_DEPTH_STRIDE_PX, ::_DEPTH_STRIDE_PX].reshape(2, -1).T, np.float32
)
_MIN_DEPTH_MM = 500
_MAX_HEAD_LAG_S = 0.2
"""The face tracker lags the color stream, and sometimes skips a frame. An older head sample is dropped."""


@dataclass(frozen=True)
class HeadSample:
    """The face tracker's result at `timestamp`, in seconds on the sensor's clock."""

    timestamp: float
    animation_units: NDArray[np.float64]
    """In the order of `SDK_ANIMATION_UNIT_NAMES`."""
    is_high_quality: bool
    angles_deg: tuple[float, float, float]
    """Yaw, pitch and roll, with the same sign convention as the head pose that is measured from video."""
    distance_mm: float
    pivot_px: tuple[float, float]
    """The head's center of rotation, in coordinates of the color buffer."""


@dataclass(frozen=True)
class SensorCapture:
    """A color frame with its frame interval, and its depth and head samples if they are available."""

    timestamp: float
    """Seconds on the sensor's clock."""
    yuy2: Pixels
    """The raw color buffer, shape (1080, 1920, 2), which is a mirror image."""
    interval_s: float
    depth: DepthSamples | None
    head: HeadSample | None


@contextmanager
def open_sensor(sensor_library: ctypes.CDLL, face_library: ctypes.CDLL) -> Iterator["KinectDevice"]:
    """Yield a `KinectDevice` that uses `sensor_library` and `face_library`, and release its interfaces on exit."""
    with ExitStack() as exit_stack:
        yield KinectDevice(sensor_library, face_library, exit_stack)


class KinectDevice:
    """The default Kinect sensor and its face tracker.

    Args:
        sensor_library: Kinect20.dll.
        face_library: Kinect20.Face.dll.
        exit_stack: Receives the callbacks that close the sensor and release its COM interfaces.

    Raises:
        InputError: The sensor cannot be opened, or the face tracker cannot start.
    """

    def __init__(self, sensor_library: ctypes.CDLL, face_library: ctypes.CDLL, exit_stack: ExitStack) -> None:
        enter_context = exit_stack.enter_context
        try:
            self._device = enter_context(
                create_interface(sensor_library, "GetDefaultKinectSensor", IKinectSensorNative)
            )
            self._device.open()
            exit_stack.callback(self._close_device)
            stream_types = StreamType.COLOR | StreamType.DEPTH | StreamType.BODY
            self._reader = enter_context(self._device.open_multi_source_frame_reader(stream_types))
            self._mapper = CoordinateMapper(
                enter_context(self._device.get_coordinate_mapper()).ptr, owned=False
            )
        except COMOperationError as error:
            hint = 'Restart the Windows service "Kinect Monitor", or the computer.'
            raise InputError(f"The Kinect cannot be opened: {error}.\n{hint}") from None
        try:
            self._face_source = enter_context(
                create_interface(
                    face_library, "CreateHighDefinitionFaceFrameSource", FaceFrameSource, self._device
                )
            )
            self._face_reader = enter_context(self._face_source.open_reader())
            self._alignment = enter_context(
                create_interface(face_library, "CreateFaceAlignment", FaceAlignment)
            )
        except COMOperationError as error:
            hint = (
                "NuiDatabase must come from the same SDK as Kinect20.Face.dll. If it does, also copy it to the "
                "working directory."
            )
            raise InputError(f"The Kinect's face tracker cannot start: {error}.\n{hint}") from None
        self.subject_selector = SubjectSelector()
        self._head_sample: HeadSample | None = None
        self._depth_buffer = np.empty(_DEPTH_SHAPE, np.uint16)

    def _close_device(self) -> None:
        with suppress(COMOperationError):
            self._device.close()

    def is_connected(self) -> bool:
        """Return whether the SDK reports the sensor as available."""
        with suppress(COMOperationError):
            return self._device.is_available()
        return False

    def poll_capture(self) -> SensorCapture | None:
        """Return the latest capture, or None if there is no new frame or the sensor disconnects during the read."""
        with suppress(COMOperationError), ExitStack() as exit_stack:
            if multi_source_frame := self._reader.acquire_latest_frame():
                return self._read_capture(exit_stack.enter_context(multi_source_frame), exit_stack)
        return None

    def _read_capture(
        self, multi_source_frame: IMultiSourceFrame, exit_stack: ExitStack
    ) -> SensorCapture | None:
        enter_context = exit_stack.enter_context
        if not (color_frame := enter_context(multi_source_frame.get_color_frame_reference()).acquire_frame()):
            return None
        timestamp = enter_context(color_frame).get_relative_time() / _TICKS_PER_SECOND
        interval_s = (
            enter_context(color_frame.get_color_camera_settings()).get_frame_interval() / _TICKS_PER_SECOND
        )
        yuy2 = np.empty(_COLOR_SHAPE, np.uint8)
        RawColorFrame(color_frame.ptr, owned=False).copy_yuy2(yuy2)
        if body_frame := enter_context(multi_source_frame.get_body_frame_reference()).acquire_frame():
            tracked_bodies = [
                body
                for body in map(enter_context, enter_context(body_frame).get_bodies(_MAX_BODY_COUNT))
                if body.get_is_tracked()
            ]
            self.subject_selector.update_bodies(
                {
                    body.get_tracking_id(): body.get_joints(JOINT_COUNT)[JointType.HEAD].Position.z
                    for body in tracked_bodies
                }
            )
        depth = None
        # The color frame is still usable if reading the depth or the head fails.
        with suppress(COMOperationError):
            if depth_frame := enter_context(multi_source_frame.get_depth_frame_reference()).acquire_frame():
                enter_context(depth_frame).copy_frame_data_to_array(
                    self._depth_buffer.size, self._depth_buffer.ctypes.data
                )
                depth = self._sample_depth()
        with suppress(COMOperationError):
            self._update_head_sample()
        is_recent = self._head_sample and abs(timestamp - self._head_sample.timestamp) <= _MAX_HEAD_LAG_S
        return SensorCapture(timestamp, yuy2, interval_s, depth, self._head_sample if is_recent else None)

    def _sample_depth(self) -> DepthSamples | None:
        """Subsample the depth buffer. Return None while the SDK lacks calibration and maps points to infinity."""
        left_px, right_px = (self._project_to_color(CameraSpacePoint(x, 0, 1))[0] for x in (-0.1, 0.1))
        if not 0 < (focal_length_px := abs(right_px - left_px) / 0.2) < np.inf:
            return None
        distances_mm = self._depth_buffer[::_DEPTH_STRIDE_PX, ::_DEPTH_STRIDE_PX].flatten()
        distances_mm[distances_mm < _MIN_DEPTH_MM] = 0
        return DepthSamples(
            self._mapper.map_depth_points_to_color(_DEPTH_POINTS_PX, distances_mm),
            distances_mm,
            focal_length_px,
        )

    def _project_to_color(self, point: CameraSpacePoint) -> tuple[float, float]:
        color_point = self._mapper.map_camera_point_to_color_space(point)
        return color_point.x, color_point.y

    def _update_head_sample(self) -> None:
        if (tracking_id := self.subject_selector.tracking_id) is None:
            self._head_sample = None
            return
        self._face_source.set_tracking_id(tracking_id)
        if not (face_frame := self._face_reader.acquire_latest_frame()):
            return
        with face_frame:
            self._head_sample = None
            if face_frame.is_tracking_body(tracking_id):
                face_frame.refresh_alignment(alignment := self._alignment)
                pivot = alignment.get_head_pivot()
                self._head_sample = HeadSample(
                    face_frame.get_timestamp_ticks() / _TICKS_PER_SECOND,
                    alignment.get_animation_units(),
                    alignment.is_high_quality(),
                    _to_euler_angles_deg(alignment.get_orientation()),
                    1000 * pivot.z,
                    self._project_to_color(pivot),
                )


def _to_euler_angles_deg(quaternion: Vector4Native) -> tuple[float, float, float]:
    """Return yaw, pitch and roll. For a person facing the sensor, x points right, y up and z toward the person."""
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    yaw = atan2(2 * (w * y + x * z), 1 - 2 * (x * x + y * y))
    pitch = asin(min(max(2 * (w * x - y * z), -1), 1))
    roll = atan2(2 * (w * z + x * y), 1 - 2 * (x * x + z * z))
    return degrees(yaw), degrees(pitch), degrees(roll)
