"""Fixtures that install the scripted Kinect SDK."""

import ctypes
import shutil

import pytest

from helpers.scripted_kinect import ScriptedSdk, SdkScript
from hemiflow.sources.kinect import KinectSource


@pytest.fixture(scope="session")
def compiled_sdk(tmp_path_factory):
    """The scripted SDK, compiled once per test session."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler, cc, on the PATH")
    return ScriptedSdk(tmp_path_factory.mktemp("sdk"))


@pytest.fixture
def sdk(compiled_sdk, monkeypatch):
    """The installed SDK. Teardown asserts that no call was invalid and that every interface was released."""
    monkeypatch.setattr(ctypes, "WinDLL", compiled_sdk.load_library, raising=False)
    monkeypatch.setenv("KINECTSDK20_DIR", str(compiled_sdk.directory))
    compiled_sdk.play_script(SdkScript())
    yield compiled_sdk
    assert compiled_sdk.first_error == ""
    assert compiled_sdk.library.get_live_object_count() == 0


@pytest.fixture
def lossless_source(monkeypatch):
    """Makes the source block on the graph, so that a busy machine drops no frames."""
    monkeypatch.setattr(KinectSource, "live", False)
