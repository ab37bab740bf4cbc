"""The `annotated_video` sink."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import SettingError
from hemiflow.engine.node import Sink
from hemiflow.engine.runtime.bounded_executor import BoundedExecutor
from hemiflow.engine.streams import Stream
from hemiflow.face.face import Face
from hemiflow.media.frame import Frame
from hemiflow.sinks.drawing import annotate_frame


class AnnotatedVideoSink(Sink):
    """Writes the video with the landmarks and the subject's L and R labels. The file shows the subject's face."""

    inputs = {"frames": Frame, "faces": Face}

    path: FilePath
    """A new `.mp4` file."""
    size: Annotated[int, Field(ge=64, le=4096)] = 1280
    """The longest side, in pixels. Smaller frames are not enlarged."""

    def connect(self, frames: Stream, faces: Stream) -> None:
        if self.path.suffix.lower() != ".mp4":
            raise SettingError(f'needs a "path" that ends in ".mp4", not "{self.path.suffix}".', at=["path"])

    def writes(self) -> list[Path]:
        return [self.path]

    def open(self) -> None:
        from hemiflow.media.video_writer import VideoWriter

        self._writer = VideoWriter(self.path)
        self._executor = BoundedExecutor(self.node_name)

    def process(self, frame: Frame | None, face: Face | None) -> None:
        if frame:
            self._executor.submit(
                lambda: self._writer.write_frame(frame.time, annotate_frame(frame, face, self.size))
            )

    def close(self) -> None:
        try:
            self._executor.close()
        finally:
            self._writer.close()
