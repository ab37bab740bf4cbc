"""The `webcam` source: a local camera."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from hemiflow.engine.items import Gap
from hemiflow.media.frame import Frame
from hemiflow.sources.base import LiveSource

_STARTUP_TIMEOUT_S = 2.0


class WebcamSource(LiveSource):
    """Reads a camera attached to this computer. A disconnection produces a gap, and capture resumes on reconnection."""

    device: str = "0"
    """The camera's index in `hemiflow cameras`, a substring of its name, or a path such as `/dev/video2`."""
    size: Annotated[str, Field(pattern=r"^\d+x\d+$")] = "1280x720"
    """The requested frame size in pixels. A camera that does not support it uses its default size."""
    rate: Annotated[float, Field(ge=1, le=240)] = 30
    """The requested frame rate, in frames per second."""
    driver: str | None = None
    """FFmpeg's input format. Defaults to `v4l2` on Linux, `avfoundation` on macOS and `dshow` on Windows."""

    def items(self) -> Iterator[Frame | Gap]:
        from hemiflow.media.cameras import DEFAULT_DRIVER, find_camera, open_camera
        from hemiflow.media.live_reader import LiveReader

        driver = self.driver or DEFAULT_DRIVER
        # Resolved once, because after a disconnection the index may refer to another camera.
        camera = find_camera(self.device, driver)
        reader = LiveReader(
            lambda: open_camera(camera, driver, self.size, self.rate),
            f'The camera "{camera.name}"',
            self.node_name,
            self.context,
            self.mirrored,
        )
        yield from reader.iter_frames(_STARTUP_TIMEOUT_S)
