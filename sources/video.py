"""The `video` source, which selects a concrete source from a URI."""

from typing import Annotated, Any

from pydantic import Field

from hemiflow.engine.compiler.node_factory import create_node, get_setting_names
from hemiflow.engine.config.settings import expand_user_path
from hemiflow.engine.errors import SettingError
from hemiflow.engine.node import Node
from hemiflow.engine.redaction import redact_secrets
from hemiflow.media.recording import RECORDING_SUFFIX
from hemiflow.sources.base import ImageSource
from hemiflow.sources.browser import BrowserSource
from hemiflow.sources.kinect import KinectSource
from hemiflow.sources.openface import OpenFaceSource, is_openface_table
from hemiflow.sources.photos import PHOTO_SUFFIXES, PhotoSource
from hemiflow.sources.replay import ReplaySource
from hemiflow.sources.rtsp import RtspSource
from hemiflow.sources.simulated import SimulatedSource
from hemiflow.sources.table import TABLE_SUFFIXES, TableSource
from hemiflow.sources.unit_table import UnitTableSource, is_unit_table
from hemiflow.sources.video_file import VideoFileSource
from hemiflow.sources.webcam import WebcamSource

_SOURCE_TYPES_BY_KEYWORD: dict[str, type[ImageSource]] = {
    "simulated": SimulatedSource,
    "webcam": WebcamSource,
    "browser": BrowserSource,
    "kinect": KinectSource,
}
_SOURCE_TYPES_BY_SUFFIX: dict[str, type[PhotoSource | TableSource | ReplaySource | VideoFileSource]] = {
    **dict.fromkeys(PHOTO_SUFFIXES, PhotoSource),
    **dict.fromkeys(TABLE_SUFFIXES, TableSource),
    RECORDING_SUFFIX: ReplaySource,
}


class VideoSource(ImageSource):
    """Resolves to the source type that matches `uri`, so that one graph works with every kind of input."""

    uri: Annotated[str, Field(min_length=1)]
    """A video file, a photo, a directory of photos, a CSV table, a recording, an `rtsp://` URL, or a keyword:
    `webcam`, `browser`, `kinect` or `simulated`. A keyword may be followed by a colon and its source's settings, as in
    `simulated:side=right,strength=0.2` or `webcam:1`."""

    def resolve(self) -> Node:
        common_settings = {name: getattr(self, name) for name in get_setting_names(ImageSource)}
        prefix, _, options = self.uri.strip().partition(":")
        if prefix.lower() in _SOURCE_TYPES_BY_KEYWORD:
            source_type = _SOURCE_TYPES_BY_KEYWORD[prefix.lower()]
            return create_node(source_type, common_settings | _parse_uri_settings(options, source_type))
        if prefix.lower() in ("rtsp", "rtsps"):
            return create_node(RtspSource, common_settings | {"url": self.uri.strip()})
        if "://" in self.uri:
            raise SettingError(
                f'cannot read "{redact_secrets(self.uri)}": only rtsp:// and rtsps:// URLs are supported.',
                at=["uri"],
            )
        path = expand_user_path(self.uri)
        if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
            if is_openface_table(path):
                return OpenFaceSource(path=path, **common_settings)
            if is_unit_table(path):
                return UnitTableSource(path=path, **common_settings)
        file_source_type = (
            PhotoSource
            if path.is_dir()
            else _SOURCE_TYPES_BY_SUFFIX.get(path.suffix.lower(), VideoFileSource)
        )
        return file_source_type(path=path, **common_settings)


def _parse_uri_settings(options: str, source_type: type[ImageSource]) -> dict[str, Any]:
    """Parse `options` of the form `a=1,b=2` into settings of `source_type`.

    A value without a name extends the preceding setting's list. At the start, it sets the source's first setting.
    """
    settings: dict[str, Any] = {}
    name = next(
        setting for setting in get_setting_names(source_type) if setting not in get_setting_names(ImageSource)
    )
    for option in filter(None, map(str.strip, options.split(","))):
        if "=" in option:
            name, _, option = option.partition("=")
            settings.pop(name, None)
        settings[name] = f"{settings[name]},{option}" if name in settings else option
    return settings
