"""Reads a camera through FFmpeg, and reconnects with exponential backoff when the connection is lost."""

import time
import warnings
from collections.abc import Callable, Iterator

import av

from hemiflow.engine.context import Context
from hemiflow.engine.errors import InputError
from hemiflow.engine.items import Gap
from hemiflow.engine.load_shedding import PacketSkipper
from hemiflow.engine.runtime.timeline import LiveTimeline
from hemiflow.media.decoder import FrameFactory, VideoDecoder
from hemiflow.media.frame import Frame

FRAME_TIMEOUT_S = 15.0
"""Reconnect if no frame is decoded for this long. It must exceed a camera's keyframe interval."""
MAX_LAG_S = 1.5
"""Reconnect above this lag, which indicates insufficient bandwidth. Load shedding keeps CPU lag below it."""
# FFmpeg reports a timeout during connection as InvalidDataError.
_REASONS_BY_ERROR_TYPE = {av.ExitError: "no answer", av.InvalidDataError: "no answer that makes sense"}
_INITIAL_RETRY_DELAY_S = 0.1
_MAX_RETRY_DELAY_S = 0.8

# `open_camera` passes options that some drivers do not support.
warnings.filterwarnings("ignore", "The demuxer did not use these options")


class CameraLostError(Exception):
    """A retryable camera failure. The message contains no credentials, and appears in the source's state."""


class LiveReader:
    """Decodes a live stream until the run stops.

    Args:
        open_container: Connects to the camera. It raises InputError for a non-retryable failure, such as a wrong
            password.
        source_name: The camera's name in error messages.
        node_name: The source node whose state and load shedder are used.
        context: The run's context.
        is_mirrored: Whether the video is a mirror image, or None if unspecified.
    """

    def __init__(
        self,
        open_container: Callable[[], av.container.InputContainer],
        source_name: str,
        node_name: str,
        context: Context,
        is_mirrored: bool | None,
    ) -> None:
        self._open_container = open_container
        self._source_name = source_name
        self._is_mirrored = is_mirrored
        self._stop_event = context.stopping
        self._set_state: Callable[[str], None] = lambda state: context.set_source_state(node_name, state)
        self._timeline = LiveTimeline(context.clock)
        self._shedder = context.load_shedders[node_name]

    def iter_frames(self, startup_timeout_s: float) -> Iterator[Frame | Gap]:
        """Yield frames, with a `Gap` at each discontinuity. After the first frame, every failure is retried.

        Raises:
            InputError: No first frame arrived within `startup_timeout_s`, or a non-retryable failure preceded it.
        """
        startup_deadline: float | None = time.monotonic() + startup_timeout_s
        retry_delay_s = _INITIAL_RETRY_DELAY_S
        self._set_state("opening")
        while not self._stop_event.is_set():
            try:
                with self._open_container() as container:
                    for index, item in enumerate(self._decode_frames(container)):
                        if index == 0:
                            startup_deadline, retry_delay_s = None, _INITIAL_RETRY_DELAY_S
                            self._set_state("live")
                        yield item
                reason = "the stream ended"
            except av.FFmpegError as error:
                # `str(error)` would include the URL and its password.
                reason = _REASONS_BY_ERROR_TYPE.get(type(error)) or str(error.strerror).lower()
            except (CameraLostError, InputError) as error:
                if isinstance(error, InputError) and startup_deadline is not None:
                    raise
                reason = str(error)
            if startup_deadline is not None and time.monotonic() > startup_deadline:
                raise InputError(
                    f"{self._source_name} sent no video within {startup_timeout_s:g} s: {reason}."
                )
            if not self._stop_event.is_set():
                self._set_state(f"{'reconnecting' if startup_deadline is None else 'opening'} ({reason})")
            self._timeline.mark_discontinuity()
            self._stop_event.wait(retry_delay_s)
            retry_delay_s = min(2 * retry_delay_s, _MAX_RETRY_DELAY_S)

    def _decode_frames(self, container: av.container.InputContainer) -> Iterator[Frame | Gap]:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(f"{self._source_name} has no video stream that can be decoded.")
        stream = container.streams.video[0]
        decoder = VideoDecoder(stream.codec_context)
        frame_factory = FrameFactory(
            self._source_name, self._is_mirrored, stream.sample_aspect_ratio, stream.codec_context
        )
        time_base_s = float(stream.time_base or 0)
        last_frame_time = time.monotonic()
        skipper = PacketSkipper(self._shedder, last_frame_time)
        while not self._stop_event.is_set():
            try:
                packet = next(container.demux(stream))
            except av.BlockingIOError:
                # AVFoundation returns EAGAIN between frames.
                self._stop_event.wait(0.002)
            else:
                if not packet.size:
                    return
                if not skipper.admit_packet(
                    packet.pts and packet.pts * time_base_s, packet.is_keyframe, time.monotonic()
                ):
                    decoder.reset_buffers()
                else:
                    for av_frame in decoder.decode_packet(packet):
                        if av_frame is None:
                            self._timeline.mark_discontinuity()
                            continue
                        timestamp = av_frame.pts and av_frame.pts * time_base_s
                        items = list(iter_frame_with_gap(frame_factory, self._timeline, av_frame, timestamp))
                        skipper.record_frame(timestamp, self._timeline.lag_s, time.monotonic())
                        yield from items
                        last_frame_time = time.monotonic()
                skipper.finish_packet(time.monotonic())
            if self._timeline.lag_s > MAX_LAG_S:
                # Only reconnecting clears the sender's queue.
                self._timeline.lag_s = 0.0
                raise CameraLostError("the video fell behind")
            if time.monotonic() - last_frame_time > FRAME_TIMEOUT_S:
                raise CameraLostError("no picture")


def iter_frame_with_gap(
    frame_factory: FrameFactory, timeline: LiveTimeline, av_frame: av.VideoFrame, timestamp: float | None
) -> Iterator[Frame | Gap]:
    """Yield `av_frame` wrapped by `frame_factory`, after a `Gap` if its time or layout is discontinuous.

    `timeline` maps `timestamp`, in seconds on the camera's clock or None if absent, to the run's time.
    """
    time_s, is_discontinuous = timeline.map_timestamp(timestamp)
    frame = frame_factory.create_frame(av_frame, time_s)
    if is_discontinuous or frame_factory.has_layout_changed:
        yield Gap(time_s, "reconnected" if is_discontinuous else "new picture size")
    yield frame
