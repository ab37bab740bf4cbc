"""Decodes a video file into frames at their presentation times, and detects corruption and truncation."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import av
import av.filter
from av.stream import Disposition

from hemiflow.engine.errors import InputError, TruncatedInputError
from hemiflow.engine.items import Gap
from hemiflow.engine.runtime.timeline import Timeline
from hemiflow.media.decoder import LENIENT_METADATA_OPTIONS, FrameFactory, VideoDecoder
from hemiflow.media.frame import Frame

# These demuxers render any text file as video, or follow a playlist to other files or hosts.
_REJECTED_FORMATS = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash", "sdp"}
_DURATION_TOLERANCE_S = 0.5
_SLOW_MOTION_TAG = "com.android.capture.fps"


class VideoFileReader:
    """An iterable over the frames of a file's first video stream.

    Args:
        path: The video file.
        is_mirrored: Whether a player displays the video as a mirror image, or None if unspecified.
    """

    def __init__(self, path: Path, is_mirrored: bool | None = None) -> None:
        self._path = path
        self._is_mirrored = is_mirrored
        self._max_packet_end_s = 0.0
        self._is_corrupt = False
        self.duration_s: float | None = None
        """The duration in the container's header, in real time. None if it is absent or not yet read."""
        self.slow_motion_factor = 1.0
        """The capture rate divided by the playback rate. Frame times are real time, not playback time."""

    def __iter__(self) -> Iterator[Frame | Gap]:
        """Yield each frame, with a `Gap` after lost frames, a timestamp discontinuity or a layout change.

        Raises:
            InputError: The file is unreadable or has no decodable video.
            TruncatedInputError: The file is corrupt or truncated. All the readable frames are yielded first.
        """
        with self._open_container() as container:
            stream = self._select_video_stream(container)
            rate_hz = float(stream.guessed_rate or stream.average_rate or 30)
            self.slow_motion_factor = _compute_slow_motion_factor(
                container.metadata.get(_SLOW_MOTION_TAG, ""), rate_hz
            )
            self.duration_s = (
                container.duration / av.time_base / self.slow_motion_factor if container.duration else None
            )
            frame_factory = FrameFactory(
                str(self._path), self._is_mirrored, stream.sample_aspect_ratio, stream.codec_context
            )
            timeline = Timeline(nominal_interval_s=1 / min(rate_hz, 240))
            time_base_s = float(stream.time_base or 0)
            last_time_s, has_lost_frames = None, False
            for av_frame in _deinterlace_frames(self._decode_frames(container, stream)):
                if av_frame is None:
                    # A valid recording can start between keyframes, so losses before the first frame are ignored.
                    has_lost_frames = last_time_s is not None
                    self._is_corrupt |= has_lost_frames
                    continue
                # AVI stores only the decoding order, from which FFmpeg infers incorrect presentation times.
                timestamp = av_frame.dts if container.format.name == "avi" else av_frame.best_effort_timestamp
                presentation_time_s, is_discontinuous = timeline.map_timestamp(
                    None if timestamp is None else timestamp * time_base_s
                )
                frame = frame_factory.create_frame(av_frame, presentation_time_s / self.slow_motion_factor)
                if last_time_s is not None and (
                    has_lost_frames or is_discontinuous or frame_factory.has_layout_changed
                ):
                    yield Gap(
                        frame.time,
                        "damage" if has_lost_frames else "cut" if is_discontinuous else "new picture size",
                    )
                last_time_s, has_lost_frames = frame.time, False
                yield frame
            if last_time_s is None:
                raise InputError(
                    f"{self._path} has no frame that can be decoded: it is corrupt or truncated."
                )
            if self._is_corrupt or self._is_truncated(container, stream):
                raise TruncatedInputError(
                    f"{self._path} is truncated or corrupt. The results cover the readable frames, "
                    f"up to {last_time_s:.2f} s."
                )

    def _open_container(self) -> av.container.InputContainer:
        try:
            if not self._path.stat().st_size and self._path.is_file():
                raise InputError(f"{self._path} is empty.")
            options = {"protocol_whitelist": "file"}
            container = av.open(f"file:{self._path}", container_options=options, **LENIENT_METADATA_OPTIONS)
            return cast(av.container.InputContainer, container)
        except (PermissionError, FileNotFoundError) as error:
            raise InputError(f"{self._path} cannot be read: {error.strerror}.") from None
        except av.FFmpegError:
            raise InputError(
                f"{self._path} is not a video, or was truncated before its index was written."
            ) from None

    def _select_video_stream(self, container: av.container.InputContainer) -> av.VideoStream:
        if container.format.name in _REJECTED_FORMATS:
            raise InputError(f"{self._path} is not a video.")
        video_streams = [
            stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic
        ]
        if not video_streams:
            raise InputError(f"{self._path} has {'audio but ' if container.streams.audio else ''}no video.")
        if video_streams[0].codec_context is None:
            raise InputError(f"{self._path} uses a video codec that cannot be decoded. Convert it to H.264.")
        return video_streams[0]

    def _decode_frames(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[av.VideoFrame | None]:
        """Yield the decoded frames of `stream`, with None where frames were lost."""
        decoder = VideoDecoder(stream.codec_context)
        for packet in self._iter_packets(container, stream):
            yield from decoder.decode_packet(packet)

    def _iter_packets(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> "Iterator[av.Packet[av.stream.Stream] | None]":
        # One packet of lookahead: a last packet that is flagged as corrupt is a partial frame. Elsewhere the flag
        # may only mark where two recordings were concatenated, so the decoder decides.
        pending_packet = None
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._max_packet_end_s = max(self._max_packet_end_s, end_s)
                if packet.size and packet.stream_index == stream.index:
                    if pending_packet is not None:
                        yield pending_packet
                    pending_packet = packet
        except av.FFmpegError:
            self._is_corrupt = True
        if pending_packet is not None and pending_packet.is_corrupt:
            self._is_corrupt = True
        elif pending_packet is not None:
            yield pending_packet
        yield None  # Drains the decoder.

    def _is_truncated(self, container: av.container.InputContainer, stream: av.VideoStream) -> bool:
        """Return whether `stream` ends before its declared size or duration."""
        # The declared frame count is not used, because a trimmed file overstates it.
        if any(entry.pos + entry.size > (container.size or 0) > 0 for entry in stream.index_entries[-1:]):
            return True
        if container.format.name == "avi":
            return (
                self._max_packet_end_s < stream.frames * (stream.time_base or 0) - _DURATION_TOLERANCE_S
                and not stream.index_entries
            )
        is_matroska = "matroska" in container.format.name
        return (
            is_matroska
            and self._max_packet_end_s < (container.duration or 0) / av.time_base - _DURATION_TOLERANCE_S
        )


def _compute_slow_motion_factor(capture_rate_tag: str, playback_rate_hz: float) -> float:
    try:
        capture_rate_hz = float(capture_rate_tag)
    except ValueError:
        return 1.0
    # Normal-speed phone videos also have the tag, and in low light their frame rate falls below its value.
    return (
        capture_rate_hz / playback_rate_hz
        if 90 < capture_rate_hz < 10_000 and capture_rate_hz > 1.9 * playback_rate_hz
        else 1.0
    )


def _deinterlace_frames(av_frames: Iterator[av.VideoFrame | None]) -> Iterator[av.VideoFrame | None]:
    """Deinterlace `av_frames` where flagged. The filter buffers one frame, so a layout change flushes it."""
    graph, graph_layout = None, None
    for av_frame in av_frames:
        interlaced_layout = (
            av_frame and av_frame.interlaced_frame and (av_frame.width, av_frame.height, av_frame.format.name)
        )
        if graph and interlaced_layout != graph_layout:
            yield from _filter_frame(graph, None)
            graph = None
        if av_frame and interlaced_layout:
            graph, graph_layout = graph or _build_deinterlace_graph(av_frame), interlaced_layout
            yield from _filter_frame(graph, av_frame)
        else:
            yield av_frame
    if graph:
        yield from _filter_frame(graph, None)


def _build_deinterlace_graph(av_frame: av.VideoFrame) -> av.filter.Graph:
    graph = av.filter.Graph()
    buffer_source = graph.add_buffer(
        width=av_frame.width, height=av_frame.height, format=av_frame.format, time_base=av_frame.time_base
    )
    graph.link_nodes(
        buffer_source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")
    ).configure()
    return graph


def _filter_frame(graph: av.filter.Graph, av_frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
    graph.vpush(av_frame)
    try:
        while True:
            yield graph.vpull()
    except (av.BlockingIOError, av.EOFError):
        return
