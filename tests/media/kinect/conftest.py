"""Fixtures that install the mock Kinect SDK."""

from helpers.kinect_fixtures import compiled_sdk, lossless_source, sdk  # noqa: F401
