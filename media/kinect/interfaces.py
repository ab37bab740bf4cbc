"""The SDK interfaces that kinect-next lacks: HD Face, the raw color buffer and batch coordinate mapping.

Each `_vtable_` lists the COM methods in the order of the SDK's header, which determines their vtable indices.
"""

import ctypes
from ctypes import byref, c_float, c_int, c_longlong, c_uint, c_ulonglong, c_void_p
from typing import TypeVar

import numpy as np
from kinect_next.core.exceptions import COMOperationError
from kinect_next.native.com_base import COMBase
from kinect_next.native.interfaces import IColorFrame, ICoordinateMapper
from kinect_next.native.types import CameraSpacePoint, Vector4Native
from numpy.typing import NDArray

SDK_ANIMATION_UNIT_NAMES = (
    *("JawOpen", "LipPucker", "JawSlideRight", "LipStretcherRight", "LipStretcherLeft"),
    *("LipCornerPullerLeft", "LipCornerPullerRight", "LipCornerDepressorLeft", "LipCornerDepressorRight"),
    *("LeftcheekPuff", "RightcheekPuff", "LefteyeClosed", "RighteyeClosed"),
    *("RighteyebrowLowerer", "LefteyebrowLowerer", "LowerlipDepressorLeft", "LowerlipDepressorRight"),
)
"""In the order of the array that `GetAnimationUnits` fills."""

InterfaceT = TypeVar("InterfaceT", bound=COMBase)

_IMAGE_FORMAT_YUY2 = 5
_ALIGNMENT_QUALITY_HIGH = 0


def create_interface(
    library: ctypes.CDLL, function_name: str, interface_type: type[InterfaceT], *arguments: COMBase
) -> InterfaceT:
    """Call the factory `function_name` of `library` with `arguments`, and wrap its result as `interface_type`.

    Raises:
        COMOperationError: The function returned a failure HRESULT or a null pointer.
    """
    pointer = c_void_p()
    hresult = getattr(library, function_name)(
        *(c_void_p(argument.ptr) for argument in arguments), byref(pointer)
    )
    if hresult < 0 or not pointer.value:
        raise COMOperationError(f"{function_name} failed", hresult)
    return interface_type(pointer)


class RawColorFrame(IColorFrame):
    """An `IColorFrame` with access to its unconverted buffer."""

    def copy_yuy2(self, buffer: NDArray[np.uint8]) -> None:
        """Copy the image into `buffer`, shape (height, width, 2), converting only if the raw format is not YUY2."""
        if self._get_int("get_RawColorImageFormat", c_int) == _IMAGE_FORMAT_YUY2:
            self._call("CopyRawFrameDataToArray", (c_uint, c_void_p), buffer.size, buffer.ctypes.data)
        else:
            self.copy_converted_frame_data_to_array(buffer.size, buffer.ctypes.data, _IMAGE_FORMAT_YUY2)


class CoordinateMapper(ICoordinateMapper):
    """An `ICoordinateMapper` that maps an array of points in one call."""

    def map_depth_points_to_color(
        self, depth_points_px: NDArray[np.float32], distances_mm: NDArray[np.uint16]
    ) -> NDArray[np.float32]:
        """Return the color image coordinates, shape (N, 2), of `depth_points_px`, shape (N, 2).

        `distances_mm`, shape (N,), is the depth at each point. Both arrays must be contiguous.
        """
        color_points_px = np.empty_like(depth_points_px)
        call_arguments = [
            argument
            for array in (depth_points_px, distances_mm, color_points_px)
            for argument in (len(array), array.ctypes.data)
        ]
        self._call("MapDepthPointsToColorSpace", (c_uint, c_void_p) * 3, *call_arguments)
        return color_points_px


class FaceAlignment(COMBase):
    """`IFaceAlignment`: the head pose and animation units of a tracked face."""

    _vtable_ = (
        "get_FaceOrientation",
        "put_FaceOrientation",
        "get_HeadPivotPoint",
        "put_HeadPivotPoint",
        "get_FaceBoundingBox",
        "GetAnimationUnits",
        "get_Quality",
    )

    def get_orientation(self) -> Vector4Native:
        """Return the head's orientation as a quaternion."""
        return self._get_struct("get_FaceOrientation", Vector4Native)

    def get_head_pivot(self) -> CameraSpacePoint:
        """Return the head's center of rotation in camera space, in meters."""
        return self._get_struct("get_HeadPivotPoint", CameraSpacePoint)

    def get_animation_units(self) -> NDArray[np.float64]:
        """Return the animation units, shape (17,), in the order of `SDK_ANIMATION_UNIT_NAMES`."""
        units = (c_float * len(SDK_ANIMATION_UNIT_NAMES))()
        self._call("GetAnimationUnits", (c_uint, c_void_p), len(units), units)
        return np.array(units[:])

    def is_high_quality(self) -> bool:
        """Return whether the SDK rates the alignment's quality as high."""
        return self._get_int("get_Quality", c_int) == _ALIGNMENT_QUALITY_HIGH


class FaceFrame(COMBase):
    """`IHighDefinitionFaceFrame`: the face tracker's result for one frame."""

    _vtable_ = (
        "get_RelativeTime",
        "get_HighDefinitionFaceFrameSource",
        "get_BodyFrameReference",
        "get_ColorFrameReference",
        "get_DepthFrameReference",
        "get_InfraredFrameReference",
        "get_IsTrackingIdValid",
        "get_IsFaceTracked",
        "get_TrackingId",
        "get_FaceModel",
        "get_FaceAlignmentQuality",
        "GetAndRefreshFaceAlignmentResult",
    )

    def get_timestamp_ticks(self) -> int:
        """Return the frame's time on the sensor's clock, in ticks of 100 ns."""
        return self._get_int("get_RelativeTime", c_longlong)

    def is_tracking_body(self, tracking_id: int) -> bool:
        """Return whether a face is tracked and belongs to the body with `tracking_id`."""
        return (
            self._get_bool("get_IsFaceTracked")
            and self._get_int("get_TrackingId", c_ulonglong) == tracking_id
        )

    def refresh_alignment(self, alignment: FaceAlignment) -> None:
        """Update `alignment` in place with this frame's result."""
        self._call("GetAndRefreshFaceAlignmentResult", (c_void_p,), alignment.ptr)


class FaceFrameReader(COMBase):
    """`IHighDefinitionFaceFrameReader`: polls a `FaceFrameSource` for frames."""

    _vtable_ = (
        "SubscribeFrameArrived",
        "UnsubscribeFrameArrived",
        "GetFrameArrivedEventData",
        "AcquireLatestFrame",
    )

    def acquire_latest_frame(self) -> FaceFrame | None:
        """Return the latest frame, or None if no new frame is available."""
        return self._try_get_interface("AcquireLatestFrame", FaceFrame)


class FaceFrameSource(COMBase):
    """`IHighDefinitionFaceFrameSource`: the face tracker for one body."""

    _vtable_ = (
        "SubscribeTrackingIdLost",
        "UnsubscribeTrackingIdLost",
        "GetTrackingIdLostEventData",
        "get_IsOnline",
        "put_IsOnline",
        "get_IsActive",
        "get_TrackingId",
        "put_TrackingId",
        "get_IsTrackingIdValid",
        "get_TrackingQuality",
        "put_TrackingQuality",
        "get_FaceModel",
        "put_FaceModel",
        "OpenReader",
    )

    def set_tracking_id(self, tracking_id: int) -> None:
        """Track the face of the body with `tracking_id`. Do nothing if that ID is already set and valid."""
        if (
            not self._get_bool("get_IsTrackingIdValid")
            or self._get_int("get_TrackingId", c_ulonglong) != tracking_id
        ):
            self._call("put_TrackingId", (c_ulonglong,), tracking_id)

    def open_reader(self) -> FaceFrameReader:
        """Return a new reader of this source's frames."""
        return self._get_interface("OpenReader", FaceFrameReader)
