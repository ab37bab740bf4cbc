"""Converts signals, events and frames to and from the MessagePack-serializable records of a recording."""

import warnings
from collections.abc import Callable
from io import BytesIO
from typing import Any, NamedTuple

import cv2
import numpy as np

from hemiflow.engine.config.settings import MAX_TIME_S
from hemiflow.engine.items import Event, Signal
from hemiflow.media.frame import Frame

_JPEG_QUALITY = 92


class ItemCodec(NamedTuple):
    """An item type, with the functions that serialize and deserialize it."""

    kind: type
    to_record: Callable[[Any], Any]
    from_record: Callable[[Any], Any]


def serialize_event(event: Event) -> list[Any]:
    """Return `event` as the record `[time, name, start, end, details]`."""
    details = {
        name: value if isinstance(value, str) else float(value) for name, value in event.details.items()
    }
    return [
        float(event.time),
        event.name,
        float(event.start),
        None if event.end is None else float(event.end),
        details,
    ]


def encode_jpeg(frame: Frame, quality: int, longest_side: int | None = None) -> bytes:
    """Return `frame` as a JPEG of `quality` (0 to 100), downscaled to at most `longest_side` pixels."""
    bgr = cv2.cvtColor(frame.rgb(longest_side), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def deserialize_time(value: Any) -> float:
    """Return `value` as a time in seconds. Raise ValueError if it is NaN or its magnitude reaches `MAX_TIME_S`."""
    if not abs(time := float(value)) < MAX_TIME_S:
        raise ValueError(f"time {time:g} s is outside the limit of {MAX_TIME_S:g} s")
    return time


def deserialize_event(record: list[Any], event_type: type[Event] = Event) -> Event:
    """Return the instance of `event_type` that `record` holds. This is the inverse of `serialize_event`."""
    time, name, start, end, details = record
    details = {str(key): value if isinstance(value, str) else float(value) for key, value in details.items()}
    return event_type(
        deserialize_time(time),
        str(name),
        deserialize_time(start),
        None if end is None else deserialize_time(end),
        details,
    )


def _deserialize_frame(record: list[Any]) -> Frame:
    # The size is checked before decoding, because OpenCV would expand a decompression bomb.
    from PIL.Image import DecompressionBombError, DecompressionBombWarning
    from PIL.JpegImagePlugin import JpegImageFile

    from hemiflow.media.decoder import MAX_PIXELS

    try:
        with warnings.catch_warnings(action="error", category=DecompressionBombWarning):
            width, height = JpegImageFile(BytesIO(record[1])).size
    except (DecompressionBombError, DecompressionBombWarning):
        # Since 13.1, Pillow applies its own pixel limit, which is above MAX_PIXELS, while it parses the header.
        raise ValueError(f"image size exceeds the limit of {MAX_PIXELS:,} pixels") from None
    except (SyntaxError, OSError):
        raise ValueError("image data is not a JPEG") from None
    if width * height > MAX_PIXELS:
        raise ValueError(f"image size {width} x {height} exceeds the limit of {MAX_PIXELS:,} pixels")
    rgb = cv2.imdecode(np.frombuffer(record[1], np.uint8), cv2.IMREAD_COLOR_RGB)
    if rgb is None:
        raise ValueError("JPEG data cannot be decoded")
    return Frame.from_rgb(float(record[0]), np.asarray(rgb, np.uint8))


CODECS_BY_KIND = {
    "signals": ItemCodec(
        Signal,
        lambda signal: [float(signal.time), signal.values.astype("<f8").tobytes()],
        lambda record: Signal(float(record[0]), np.frombuffer(record[1], "<f8")),
    ),
    "events": ItemCodec(Event, serialize_event, deserialize_event),
    "frames": ItemCodec(
        Frame, lambda frame: [float(frame.time), encode_jpeg(frame, _JPEG_QUALITY)], _deserialize_frame
    ),
}
