"""Writes H.264 video as fragmented MP4, which remains playable if the process is killed."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from hemiflow.engine.files import create_private_file, translate_write_errors
from hemiflow.media.color import Pixels

_TICKS_PER_SECOND = 90_000
_COLOR_SPACE_BT601 = 6
_FRAGMENTED_MP4_OPTIONS = {
    "movflags": "empty_moov+default_base_moof",
    "frag_duration": "500000",
    "flush_packets": "1",
}


class VideoWriter:
    """Encodes RGB images to a variable-frame-rate video at `path`. A failed write raises OutputError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = create_private_file(path)
        self._container = av.open(self._file, "w", "mp4", container_options=_FRAGMENTED_MP4_OPTIONS)
        self._stream: av.VideoStream | None = None
        self._last_pts = -1

    def write_frame(self, time: float, rgb: Pixels) -> None:
        """Encode `rgb`, shape (height, width, 3), at `time` seconds.

        The first frame sets the video's size. Later frames of another size are letterboxed.
        """
        if self._stream is None:
            self._stream = self._add_stream(rgb.shape[1], rgb.shape[0])
        rgb = _letterbox_image(rgb, self._stream.codec_context.width, self._stream.codec_context.height)
        yuv = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), np.uint8)
        av_frame = av.VideoFrame.from_ndarray(yuv, format="yuv420p")
        av_frame.pts = self._last_pts = max(round(time * _TICKS_PER_SECOND), self._last_pts + 1)
        av_frame.time_base = Fraction(1, _TICKS_PER_SECOND)
        with translate_write_errors(self._path):
            self._container.mux(self._stream.encode(av_frame))

    def close(self) -> None:
        """Flush the encoder and close the file."""
        with translate_write_errors(self._path), self._file, self._container:
            if self._stream is not None:
                self._container.mux(self._stream.encode(None))

    def _add_stream(self, width: int, height: int) -> av.VideoStream:
        # A slower preset would gain 1 dB, and use more CPU time than the rest of the graph.
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23"}
        stream = self._container.add_stream("libx264", rate=30, options=options)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.thread_count = 1
        # OpenCV converts with BT.601, but players assume BT.709 for untagged HD video.
        codec.colorspace = _COLOR_SPACE_BT601
        stream.time_base = codec.time_base = Fraction(1, _TICKS_PER_SECOND)
        return stream


def _letterbox_image(rgb: Pixels, width: int, height: int) -> Pixels:
    if rgb.shape[:2] == (height, width):
        return rgb
    return np.asarray(ImageOps.pad(Image.fromarray(rgb), (width, height)))
