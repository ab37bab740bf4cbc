"""Fans a graph's items out to the viewers who subscribe to them."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from hemiflow.dashboards.protocol import Message, ProtocolError, SubscribeRequest, UnsubscribeRequest
from hemiflow.dashboards.streams import (
    PREVIEW_STREAM_NAME,
    EventStream,
    PreviewStream,
    SignalStream,
    find_stream_index,
)
from hemiflow.dashboards.viewer import Viewer
from hemiflow.engine.errors import format_hint_suffix
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.streams import Stream
from hemiflow.face.face import Face
from hemiflow.media.frame import Frame

_MAX_PENDING_INSTANTS = 256
_IDLE_BATCH_SIZE = 64


class Hub:
    """The published streams and their viewers.

    `add_streams` and `publish_items` run on the graph's thread. All other methods run on the event loop, to which
    `schedule_callback` passes a function.
    """

    def __init__(self, schedule_callback: Callable[[Callable[[], None]], None]) -> None:
        self.viewers: set[Viewer] = set()
        self._schedule_callback = schedule_callback
        self._streams: dict[str, SignalStream | EventStream | PreviewStream] = {}
        self._streams_by_input: dict[int, SignalStream | EventStream] = {}
        self._preview = PreviewStream()
        self._preview_indices: list[int | None] = [None, None]
        """The inputs that carry the preview's frame and face."""
        self._pending_instants: deque[tuple[Any, ...]] = deque()
        self._pending_preview: tuple[Frame | None, Face | None] | None = None
        """Frames are large, so only the latest is buffered."""
        self._is_flush_scheduled = False

    def add_streams(self, streams: Sequence[Stream], history_s: float) -> None:
        """Offer `streams` to viewers, and retain `history_s` seconds of each signal."""
        for index, stream in enumerate(streams):
            if stream.kind in (Signal, Event):
                published_stream = (
                    SignalStream(stream, history_s) if stream.kind is Signal else EventStream(stream)
                )
                self._streams[stream.name] = self._streams_by_input[index] = published_stream
        self._preview_indices = [find_stream_index(streams, kind) for kind in (Frame, Face)]
        if self._preview_indices != [None, None]:
            self._streams[PREVIEW_STREAM_NAME] = self._preview

    def describe_streams(self) -> list[dict[str, Any]]:
        """Return the `streams` field of the `hello` message."""
        return [stream.description for stream in self._streams.values()]

    def publish_items(self, items: tuple[Any, ...]) -> None:
        """Queue one instant. `items` holds an item or None for each stream. Viewers never block it."""
        frame, face = (None if index is None else items[index] for index in self._preview_indices)
        if frame or face:
            self._pending_preview = frame, face
        self._pending_instants.append(tuple(items[index] for index in self._streams_by_input))
        # Without viewers, the history is filled in batches, which saves a thread switch for each frame.
        if (self.viewers or len(self._pending_instants) >= _IDLE_BATCH_SIZE) and not self._is_flush_scheduled:
            self._is_flush_scheduled = True
            self._schedule_callback(self.flush_pending_items)
        if len(self._pending_instants) > _MAX_PENDING_INSTANTS:
            # Backpressure, which only a table that is read at full speed reaches.
            time.sleep(0.001)

    def flush_pending_items(self) -> None:
        """Deliver the queued instants to the histories and to the subscribers."""
        self._is_flush_scheduled = False
        for _ in range(len(self._pending_instants)):
            items = self._pending_instants.popleft()
            for stream, item in zip(self._streams_by_input.values(), items, strict=True):
                if item is not None:
                    stream.publish_item(item, self.viewers)
        pending_preview, self._pending_preview = self._pending_preview, None
        if pending_preview:
            self._preview.publish_frame(*pending_preview, self.viewers)

    def add_viewer(self) -> Viewer:
        """Bring the histories up to date, and return a new viewer without subscriptions."""
        self.flush_pending_items()
        viewer = Viewer()
        self.viewers.add(viewer)
        return viewer

    def broadcast_status(self, status: Message) -> None:
        """Send `status` to every viewer, replacing a status that is still unsent."""
        for viewer in self.viewers:
            viewer.send_latest(status)

    def update_subscriptions(
        self, viewer: Viewer, request: SubscribeRequest | UnsubscribeRequest, time_s: float
    ) -> None:
        """Apply `request` to each stream that it matches. Event history is counted back from `time_s`.

        Raises ProtocolError if no stream matches, or if none of them has the requested channels.
        """
        names = [name for name in self._streams if fnmatchcase(name, request.stream)]
        # The preview shows a face, so a wildcard never selects it.
        names = [
            name for name in names if name != PREVIEW_STREAM_NAME or request.stream == PREVIEW_STREAM_NAME
        ]
        if not names:
            hint = format_hint_suffix(request.stream, self._streams)
            raise ProtocolError(f'Cannot {request.type}: no stream matches "{request.stream}".{hint}')
        errors = []
        for name in names:
            try:
                if isinstance(request, SubscribeRequest):
                    self._streams[name].add_subscriber(viewer, request, time_s)
                else:
                    viewer.remove_subscription(name)
            except ProtocolError as error:
                errors.append(error)
        if len(errors) == len(names):
            raise errors[0]
