"""Compiles scripted_sdk.c into the Kinect SDK's directory layout, and builds the scripts that it plays."""

import ctypes
import shutil
import subprocess
from ctypes import c_char_p, c_float, c_int32, c_int64, c_uint64, c_void_p
from functools import cache
from pathlib import Path

import cv2
import kinect_next  # noqa: F401  It must be imported before WinDLL is faked, or it would look for kernel32.
import numpy as np

from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.renderer import Renderer

EVENT_FRAME, EVENT_PENDING, EVENT_DISCONNECTED, EVENT_DISCONNECTED_MID_FRAME = range(4)
FACE_ABSENT, FACE_TRACKED, FACE_PENDING = range(3)
SUBJECT_TRACKING_ID = 72057594037928001
"""Real ids are this large, so a 32-bit truncation is detected."""
FOCAL_LENGTH_PX = 1060
DISTANCE_MM = 800
HEAD_POSITION_M = (-0.052, 0.0, 0.88)
"""Projects to the center of the color image."""
SDK_INDICES_BY_UNIT = {
    **{
        "jaw_open": [0],
        "pucker": [1],
        "jaw_slide": [2],
        "stretcher": [4, 3],
        "puller": [5, 6],
        "depressor": [7, 8],
    },
    **{"puff": [9, 10], "closed": [11, 12], "lowerer": [14, 13], "lip_depressor": [15, 16]},
}
"""Left and then right, from the header's enumeration."""


class SdkScriptStep(ctypes.Structure):
    """One poll result, with the memory layout of `Step` in scripted_sdk.c."""

    _fields_ = [
        *[("ticks", c_int64), ("interval", c_int64), ("yuy2_image", c_void_p), ("depth", c_void_p)],
        *[("bodies", c_uint64 * 2), ("heads", c_float * 3 * 2)],
        *[(name, c_int32) for name in ("event", "face", "quality", "is_calibrated")],
        *[("orientation", c_float * 4), ("units", c_float * 17)],
    ]


def make_sdk_units(**values):
    """Return the 17 animation units in the SDK's order, from keywords of `SDK_INDICES_BY_UNIT`."""
    units = np.zeros(17)
    for name, value in values.items():
        units[SDK_INDICES_BY_UNIT[name]] = value
    return units


@cache
def make_flat_depth_image(distance_mm=DISTANCE_MM):
    return np.full((424, 512), distance_mm, np.uint16)


@cache
def make_head_depth_image(distance_mm=DISTANCE_MM, center_x_px=232):
    """Return a (424, 512) depth image in mm of a head at the center of the color image."""
    return cv2.ellipse(
        make_flat_depth_image(3000).copy(), (center_x_px, 212), (36, 50), 0, 0, 360, distance_mm, -1
    )


def to_sensor_yuy2(rgb, left=None):
    """Return `rgb` padded to 1920 x 1080, mirrored and converted to YUY2. It is centered unless `left` is set."""
    height, width, _ = rgb.shape
    left, top = (1920 - width) // 2 if left is None else left, (1080 - height) // 2
    padded = np.pad(rgb, [(top, 1080 - height - top), (left, 1920 - width - left), (0, 0)], "edge")
    return cv2.cvtColor(cv2.flip(padded, 1), cv2.COLOR_RGB2YUV_YUY2)


@cache
def make_blank_yuy2():
    return to_sensor_yuy2(np.full((2, 2, 3), 120, np.uint8))


@cache
def render_subject_yuy2(subject, movement="rest"):
    return to_sensor_yuy2(Renderer(subject.seed, (640, 480)).picture(subject.expression(movement), Pose()))


class SdkScript:
    """A sequence of poll results for the scripted SDK."""

    def __init__(self):
        self.steps, self.ticks = [], 4_321_000_000_000

    def add_frames(
        self,
        frame_count=1,
        *,
        rate=30,
        yuy2_image=None,
        depth=None,
        units=None,
        heads_by_tracking_id=None,
        **fields,
    ):
        """Append `frame_count` steps and return the script. The image arrays must outlive the playback."""
        heads_by_tracking_id = (
            {SUBJECT_TRACKING_ID: HEAD_POSITION_M} if heads_by_tracking_id is None else heads_by_tracking_id
        )
        fields = {"face": FACE_TRACKED, "is_calibrated": 1, "orientation": (0, 0, 0, 1)} | fields
        fields |= {
            "bodies": tuple(heads_by_tracking_id),
            "heads": tuple(heads_by_tracking_id.values()),
            "interval": round(1e7 / rate),
        }
        fields |= {"units": tuple(make_sdk_units() if units is None else units)}
        fields |= {
            name: array.ctypes.data
            for name, array in {"yuy2_image": yuy2_image, "depth": depth}.items()
            if array is not None
        }
        for _ in range(frame_count):
            self.steps.append(SdkScriptStep(self.ticks, **fields))
            self.ticks += 0 if fields.get("event") == EVENT_PENDING else fields["interval"]
        return self


class ScriptedSdk:
    """The compiled mock of the Kinect SDK, in `directory`."""

    def __init__(self, directory, compiler="cc"):
        self.directory = Path(directory)
        self.face_directory = self.directory / "Redist" / "Face" / "x64"
        (self.face_directory / "NuiDatabase").mkdir(parents=True)
        (self.face_directory / "NuiDatabase" / "model").touch()
        self.library_path = self.face_directory / "Kinect20.Face.dll"
        source = Path(__file__).with_name("scripted_sdk.c")
        subprocess.run(
            [shutil.which(compiler), "-shared", "-fPIC", "-O2", "-Wall", "-o", self.library_path, source],
            check=True,
        )
        self.library = ctypes.CDLL(self.library_path)
        self.library.get_first_error.restype = self.library.get_call_log.restype = c_char_p
        assert self.library.get_step_size() == ctypes.sizeof(SdkScriptStep)

    def load_library(self, name):
        """Replace `ctypes.WinDLL`."""
        return ctypes.CDLL(self.library_path if name == "Kinect20.dll" else name)

    def play_script(self, script, *, is_paced=False, failing_call=""):
        """Load `script`. `is_paced` plays it in real time, and the SDK function `failing_call` returns an error."""
        self._steps = (SdkScriptStep * len(script.steps))(*script.steps)
        self.library.play_script(self._steps, len(self._steps), is_paced, failing_call.encode())

    @property
    def calls(self):
        return self.library.get_call_log().decode().split()

    @property
    def first_error(self):
        return self.library.get_first_error().decode()
