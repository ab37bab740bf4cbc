"""Decodes packets and wraps FFmpeg's frames as `Frame` objects, for both files and cameras."""

from typing import Any, SupportsFloat

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from hemiflow.engine.errors import InputError
from hemiflow.media.color import ColorFormat, Pixels
from hemiflow.media.frame import Frame, FrameGeometry

MAX_PIXELS = 8192 * 8192
LENIENT_METADATA_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)
"""`av.open` arguments that tolerate cameras' non-UTF-8 tags. PyAV 19 does so itself, and has no such argument."""
_PLANAR_YUV_FORMATS = {
    f"yuv{range_flag}{subsampling}p" for range_flag in ("", "j") for subsampling in (420, 422, 444, 440, 411)
}


class VideoDecoder:
    """Decodes packets with `codec`, and discards corrupt frames.

    Corruption propagates until the next keyframe, and the affected frames could be mistaken for an immobile face.
    """

    def __init__(self, codec: av.VideoCodecContext) -> None:
        self._codec = codec
        # The tracker needs the other core, and frame threading adds latency and hides decoding errors.
        self._codec.thread_count = 1
        # The resolution can increase mid-stream. Up to twice the limit, one frame is decoded, so that
        # `_check_frame_size` can raise a clearer error than FFmpeg's.
        self._codec.options = {"max_pixels": str(2 * MAX_PIXELS), **codec.options}
        self._is_awaiting_keyframe = False

    def reset_buffers(self) -> None:
        """Flush the decoder and discard frames until the next keyframe. Call this when a packet is skipped."""
        self._codec.flush_buffers()
        self._is_awaiting_keyframe = True

    def decode_packet(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame | None]:
        """Return the frames decoded from `packet`, with None for a lost frame. Pass None to drain the decoder."""
        try:
            av_frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._is_awaiting_keyframe = True
            return [None]
        valid_frames: list[av.VideoFrame | None] = []
        for av_frame in av_frames:
            self._is_awaiting_keyframe = av_frame.is_corrupt or (
                self._is_awaiting_keyframe and not av_frame.key_frame
            )
            valid_frames.append(None if self._is_awaiting_keyframe else av_frame)
        return valid_frames


class FrameFactory:
    """Wraps decoded frames, correcting rotation, pixel aspect ratio and mirroring without copying pixels.

    Args:
        source_name: The name of the file or camera in error messages.
        is_mirrored: Whether a player displays the video as a mirror image, or None if unspecified.
        pixel_aspect_ratio: The stream's pixel width divided by its pixel height. None means 1.
        codec: The stream's codec context, if its frame size is known before decoding.

    Raises:
        InputError: The frame size of `codec` exceeds `MAX_PIXELS`.
    """

    def __init__(
        self,
        source_name: str,
        is_mirrored: bool | None,
        pixel_aspect_ratio: SupportsFloat | None = None,
        codec: av.VideoCodecContext | None = None,
    ) -> None:
        if codec:
            _check_frame_size(source_name, codec.width, codec.height)
        # The codec's pixel aspect ratio can change mid-stream, but a different one in the container overrides it.
        self._codec = codec if codec and codec.sample_aspect_ratio == pixel_aspect_ratio else None
        self._source_name = source_name
        self._is_mirrored = is_mirrored
        self._pixel_aspect_ratio = float(pixel_aspect_ratio or 1)
        self._reformatter = VideoReformatter()
        self._layout: tuple[int, int, str] | None = None
        self._orientation: tuple[int, bool] | None = None
        self.has_layout_changed = False
        """Whether the last frame differed in size or pixel format from the previous one."""

    def create_frame(self, av_frame: av.VideoFrame, time: float) -> Frame:
        """Return `av_frame` as a `Frame` at `time`, in seconds.

        Raises:
            InputError: The frame exceeds `MAX_PIXELS`, or has flip metadata while `is_mirrored` is None.
        """
        pixel_format = av_frame.format
        layout = (av_frame.width, av_frame.height, pixel_format.name)
        self.has_layout_changed = self._layout not in (None, layout)
        if layout != self._layout:
            self._layout = layout
            if self._codec:
                self._pixel_aspect_ratio = float(self._codec.sample_aspect_ratio or 1)
            self._update_format(av_frame)
        if pixel_format.is_rgb or pixel_format.has_palette:
            rgb = self._reformatter.reformat(av_frame, format="rgb24", threads=1).to_ndarray()
            return Frame(time, self._geometry, (np.asarray(rgb, np.uint8),))
        if pixel_format.name not in _PLANAR_YUV_FORMATS:
            value_range = ColorRange.JPEG if self._color_format.is_full_range else ColorRange.MPEG
            av_frame = self._reformatter.reformat(
                av_frame,
                format="yuv420p",
                src_color_range=value_range,
                dst_color_range=value_range,
                threads=1,
            )
        return Frame(time, self._geometry, tuple(map(_to_array_view, av_frame.planes)), self._color_format)

    def _update_format(self, av_frame: av.VideoFrame) -> None:
        _check_frame_size(self._source_name, av_frame.width, av_frame.height)
        self._orientation = self._orientation or _read_orientation(av_frame)
        quarter_turns, has_flip_metadata = self._orientation
        self._geometry = FrameGeometry.from_buffer_size(
            av_frame.width,
            av_frame.height,
            pixel_aspect_ratio=self._pixel_aspect_ratio,
            quarter_turns=quarter_turns,
            is_flipped=is_flip_required(self._source_name, has_flip_metadata, self._is_mirrored),
        )
        is_full_range = av_frame.color_range == ColorRange.JPEG or av_frame.format.name.startswith(
            ("yuvj", "gray")
        )
        self._color_format = ColorFormat(av_frame.colorspace, is_full_range, av_frame.color_trc)


def is_flip_required(source_name: str, has_flip_metadata: bool, is_mirrored: bool | None) -> bool:
    """Return whether the stored pixels, once rotated upright, must be flipped to be unmirrored.

    Raises:
        InputError: `has_flip_metadata` is true and `is_mirrored` is None. The message names `source_name`.
    """
    if has_flip_metadata and is_mirrored is None:
        raise InputError(
            f"{source_name} has a flip in its metadata, so left and right are uncertain. Open it in a player, then set "
            "mirrored=true if it is displayed as a mirror image (text reads backwards), or else mirrored=false."
        )
    return has_flip_metadata != bool(is_mirrored)


def _check_frame_size(source_name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{source_name} has a frame size of {width} x {height} pixels; the limit is 8192 x 8192."
        )


def _read_orientation(av_frame: av.VideoFrame) -> tuple[int, bool]:
    """Return the display matrix as a count of counterclockwise quarter turns, and whether a flip follows them."""
    # `av_frame.rotation` ignores a flip, which would swap the subject's sides.
    matrix = av_frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 0, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].astype(float)
    is_flipped = bool(a * d - b * c < 0)
    return round(np.arctan2(-b, -a if is_flipped else a) / (np.pi / 2)) % 4, is_flipped


def _to_array_view(plane: av.video.plane.VideoPlane) -> Pixels:
    return np.ndarray((plane.height, plane.width), np.uint8, memoryview(plane), 0, (plane.line_size, 1))
