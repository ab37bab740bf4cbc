"""Locates and loads the DLLs of the Kinect for Windows SDK."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from hemiflow.engine.errors import InputError

_SDK_NAME = 'Microsoft\'s "Kinect for Windows SDK 2.0"'
_DEFAULT_SDK_DIRECTORY = r"C:\Program Files\Microsoft SDKs\Kinect\v2.0_1409"
_FACE_LIBRARY_NAME = "Kinect20.Face.dll"


def load_libraries(face_directory: Path | None) -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """Return Kinect20.dll and Kinect20.Face.dll, the latter from `face_directory` or by default from the SDK.

    Raises:
        InputError: The platform is not 64-bit Windows, or kinect-next, a DLL or NuiDatabase is unavailable.
    """
    load_dll: type[ctypes.CDLL] | None = getattr(ctypes, "WinDLL", None)
    if load_dll is None:
        raise InputError(
            "A Kinect V2 needs Windows, the only platform that Microsoft's face tracker supports.\n"
            "Run monitor or assess on Windows with record=true, and use the recording as the source here."
        )
    if sys.maxsize < 2**32:
        raise InputError("A Kinect V2 needs a 64-bit Python. Reinstall hemiflow in a 64-bit environment.")
    if find_spec("kinect_next") is None:
        raise InputError(
            'A Kinect V2 needs the package kinect-next. In hemiflow\'s source directory, run: pip install ".[kinect]"'
        )
    try:
        sensor_library = load_dll("Kinect20.dll")
    except OSError:
        raise InputError(f"Kinect20.dll cannot be loaded. Install {_SDK_NAME}, and retry.") from None
    directory = face_directory or Path(
        os.environ.get("KINECTSDK20_DIR", _DEFAULT_SDK_DIRECTORY), "Redist", "Face", "x64"
    )
    if not (directory / _FACE_LIBRARY_NAME).is_file():
        raise InputError(
            f"{directory} has no {_FACE_LIBRARY_NAME}. Install {_SDK_NAME}; the runtime alone lacks "
            "the face tracker.\n"
            "If the file is elsewhere, specify its directory: source=kinect:face_folder=DIRECTORY"
        )
    if not any(directory.glob("NuiDatabase/*")):
        raise InputError(
            f"{directory} has no NuiDatabase directory, which contains the face tracker's data.\n"
            f"Copy it there from Redist\\Face\\x64 of the same SDK, or reinstall {_SDK_NAME}."
        )
    try:
        return sensor_library, load_dll(str((directory / _FACE_LIBRARY_NAME).resolve()))
    except OSError:
        raise InputError(
            f"{directory / _FACE_LIBRARY_NAME} cannot be loaded. It must be the 64-bit build. Reinstall {_SDK_NAME}."
        ) from None
