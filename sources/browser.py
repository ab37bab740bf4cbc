"""The `browser` source: video that the subject's page streams over a WebSocket."""

from collections.abc import Iterator
from contextlib import suppress
from queue import Empty
from typing import TYPE_CHECKING, Annotated, cast

import numpy as np
from pydantic import Field

from hemiflow.engine.items import Gap
from hemiflow.engine.runtime.timeline import LiveTimeline
from hemiflow.media.frame import Frame
from hemiflow.sources.base import LiveSource

if TYPE_CHECKING:
    import av

_MAX_PIXELS = 2048 * 2048


class BrowserSource(LiveSource):
    """Reads the camera of the browser that opens the subject's link. A `websocket` node sets the server's address."""

    size: Annotated[int, Field(ge=320, le=1920)] = 1280
    """The length of the frame's longest side, in pixels."""

    def open(self) -> None:
        from hemiflow.dashboards.service import DashboardService

        self._service = self.context.get_shared_resource(DashboardService)
        self._camera = self._service.add_camera(self.size)

    def items(self) -> Iterator[Frame | Gap]:
        import av

        from hemiflow.media.decoder import FrameFactory, VideoDecoder
        from hemiflow.media.live_reader import iter_frame_with_gap

        # Not in `open`: sources open before the `websocket` node, which sets the address if there is one.
        self._service.ensure_server()
        timeline = LiveTimeline(self.context.clock)
        frame_factory = FrameFactory("The subject's camera", self.mirrored)
        stream_key = None
        while not self.context.stopping.is_set():
            if not self._camera.is_connected:
                self.context.set_source_state(self.node_name, "waiting for the subject")
            with suppress(Empty):
                chunk = self._camera.chunks.get(timeout=0.1)
                if (chunk.connection_id, chunk.codec) != stream_key:
                    stream_key = chunk.connection_id, chunk.codec
                    codec = cast(av.VideoCodecContext, av.CodecContext.create(chunk.codec, "r"))
                    codec.options = {"max_pixels": str(_MAX_PIXELS)}
                    decoder = VideoDecoder(codec)
                    timeline.mark_discontinuity()
                av_frames = decoder.decode_packet(av.Packet(chunk.data))
                if chunk.codec == "mjpeg":
                    av_frames = [
                        av_frame if av_frame and _is_upright(av_frame) else None for av_frame in av_frames
                    ]
                chunk.acknowledge(None not in av_frames)
                for av_frame in filter(None, av_frames):
                    self.context.set_source_state(self.node_name, "live")
                    yield from iter_frame_with_gap(frame_factory, timeline, av_frame, chunk.capture_time_s)


def _is_upright(av_frame: "av.VideoFrame") -> bool:
    """Return whether the display matrix of `av_frame` is absent, or neither rotates nor flips it.

    The subject's page never sends such a matrix, and `FrameFactory` would apply it for the rest of the run.
    """
    matrix = av_frame.side_data.get("DISPLAYMATRIX")
    return matrix is None or bool((np.frombuffer(bytes(matrix), np.int32)[[0, 4]] > 0).all())
