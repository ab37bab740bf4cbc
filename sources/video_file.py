"""The `video_file` source."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.items import Gap
from hemiflow.engine.streams import Stream
from hemiflow.media.frame import Frame
from hemiflow.sources.base import ImageSource, check_path_exists

if TYPE_CHECKING:
    from hemiflow.media.video_file import VideoFileReader


class VideoFileSource(ImageSource):
    """Reads every frame of a video file, rotated upright, at its presentation time starting from 0."""

    path: FilePath
    """A video file in any container and codec that FFmpeg can decode."""

    def connect(self) -> Stream:
        check_path_exists(self.path)
        self._reader: VideoFileReader | None = None
        return Stream(Frame)

    def items(self) -> Iterator[Frame | Gap]:
        from hemiflow.media.video_file import VideoFileReader

        self._reader = VideoFileReader(self.path, self.mirrored)
        yield from self._reader

    def length(self) -> float | None:
        return self._reader.duration_s if self._reader else None

    def notes(self) -> dict[str, str]:
        if not self._reader or self._reader.slow_motion_factor == 1:
            return super().notes()
        time_note = (
            f"The file is tagged as {self._reader.slow_motion_factor:g} times slow motion. "
            "Times are real, not as played."
        )
        return super().notes() | {"time": time_note}
