"""Fixtures that install the mock Kinect SDK."""

from helpers.kinect_fixtures import compiled, lossless, sdk  # noqa: F401
