"""Enumerates and opens local cameras through FFmpeg's input devices."""

import errno
import sys
from dataclasses import dataclass

import av

from hemiflow.engine.errors import InputError
from hemiflow.media.live_reader import CameraLostError

DEFAULT_DRIVER = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
_OPEN_TIMEOUT_S = 30
_READ_TIMEOUT_S = 5.0
_PERMISSION_HINTS_BY_DRIVER = {
    "avfoundation": "Allow it under System Settings, Privacy & Security, Camera.",
    "dshow": "Allow it under Settings, Privacy & security, Camera.",
    "v4l2": 'Add your user to the group "video".',
}


@dataclass(frozen=True)
class CameraDevice:
    """A local camera's FFmpeg address and display name."""

    address: str
    """The input URL in the syntax of the FFmpeg driver."""
    name: str


def list_cameras(driver: str = DEFAULT_DRIVER) -> list[CameraDevice]:
    """Return the video devices of the FFmpeg input format `driver`, excluding screen capture devices."""
    try:
        devices = av.enumerate_input_devices(driver)
    except av.FFmpegError:
        return []
    address_templates = {"avfoundation": "{}:none", "dshow": "video={}"}
    return [
        CameraDevice(address_templates.get(driver, "{}").format(device.name), device.description)
        for device in sorted(
            devices, key=lambda device: (len(device.name), device.name) if driver == "v4l2" else ()
        )
        if ("video" in device.media_types or not device.media_types)
        and "Capture screen" not in device.description
    ]


def find_camera(device: str, driver: str) -> CameraDevice:
    """Return the camera that `device` selects among those of the FFmpeg input format `driver`.

    `device` is an index into `list_cameras`, a substring of a name, or a path. A path, or any value for a
    driver other than v4l2, avfoundation and dshow, is used as the address without a lookup.

    Raises:
        InputError: No camera matches `device`.
    """
    if driver not in _PERMISSION_HINTS_BY_DRIVER or device.startswith("/"):
        return CameraDevice(device, device)
    cameras = list_cameras(driver)
    for index, camera in enumerate(cameras):
        if device == str(index) or (not device.isdigit() and device.lower() in camera.name.lower()):
            return camera
    if not cameras:
        raise InputError(
            "No camera was found. Check that one is connected and that access is permitted. "
            f"{_PERMISSION_HINTS_BY_DRIVER[driver]}"
        )
    camera_list = "".join(f"\n  webcam:{index}  {camera.name}" for index, camera in enumerate(cameras))
    raise InputError(f'No camera matches device "{device}". Available cameras:{camera_list}')


def open_camera(camera: CameraDevice, driver: str, size: str, rate_hz: float) -> av.container.InputContainer:
    """Open `camera` with `driver`, retrying with fewer options each time that the driver rejects them.

    The options request `size` ("WIDTHxHEIGHT", in pixels), the frame rate `rate_hz` and a pixel format.

    Raises:
        InputError: Permission to use the camera is denied.
        CameraLostError: Every attempt failed for another reason.
    """
    # macOS rejects FFmpeg's default of 29.97 fps, and over USB 2 only MJPEG reaches the full frame rate.
    rate_options = {"framerate": f"{rate_hz:g}"}
    format_options = {"v4l2": {"input_format": "mjpeg"}, "dshow": {"vcodec": "mjpeg"}}.get(
        driver, {"pixel_format": "nv12"}
    )
    size_and_rate_options = rate_options | {"video_size": size}
    fallback_options: tuple[dict[str, str], ...] = (
        size_and_rate_options | format_options,
        size_and_rate_options,
        rate_options | format_options,
        rate_options,
        {},
    )
    for options in fallback_options:
        try:
            return av.open(
                camera.address,
                format=driver,
                container_options=options,
                timeout=(_OPEN_TIMEOUT_S, _READ_TIMEOUT_S),
            )
        except av.FFmpegError as error:
            if error.errno in (errno.EACCES, errno.EPERM):
                raise InputError(
                    f"Cannot open {camera.name}: permission denied. {_PERMISSION_HINTS_BY_DRIVER.get(driver, '')}"
                ) from None
            failure_reason = (
                "another program is using it" if error.errno == errno.EBUSY else str(error.strerror).lower()
            )
    raise CameraLostError(failure_reason)
