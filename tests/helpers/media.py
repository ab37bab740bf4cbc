"""Generates test images and video clips."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.subject import Subject

CORNER_COLORS = [(220, 30, 30), (30, 200, 30), (30, 30, 220), (220, 220, 30)]


def make_test_pattern(number=0, size=(320, 240)):
    """Return an RGB image of `size` with four colored corners, a circle, and `number` as 8 binary blocks."""
    width, height = size
    image = np.full((height, width, 3), 110, np.uint8)
    for color, (x, y) in zip(CORNER_COLORS, [(0, 0), (width, 0), (0, height), (width, height)], strict=True):
        cv2.rectangle(image, (x - 40, y - 40), (x + 40, y + 40), color, -1)
    cv2.circle(image, (width // 2, height // 2), 30, (255, 255, 255), -1)
    for bit in range(8):
        image[-32:-16, 64 + 16 * bit : 80 + 16 * bit] = 255 * (number >> bit & 1)
    return image


def decode_frame_number(image):
    """Return the number that `make_test_pattern` drew on `image`."""
    return sum(1 << bit for bit in range(8) if image[-24, 72 + 16 * bit].mean() > 128)


@cache
def render_winking_face(size=(480, 400), seed=0):
    """Return an RGB image of a simulated face whose left eye is closed and whose right eye is open."""
    expression = Subject("right", strength=0, droop=0).expression("eye_closure")
    return Renderer(seed, size).picture(expression, Pose())


def write_clip(path, images, *, times=None, codec="libx264", pix_fmt="yuv420p", rate=30, **options):
    """Encode the RGB `images` to `path`, at `rate` or at `times` in seconds, and return `path`.

    Keywords: `format`, `container` (muxer options), `options` (codec options), `prepare(container, stream)`,
    which runs before the first frame, and `transform_frame(frame)`.
    """
    images = list(images)
    with av.open(
        f"file:{path}", "w", format=options.get("format"), options=options.get("container", {})
    ) as container:
        default_options = {"crf": "14", "preset": "ultrafast"} if "x26" in codec else {}
        stream = container.add_stream(codec, rate=rate, options=default_options | options.get("options", {}))
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.time_base = Fraction(1, rate if times is None else 1000)
        options.get("prepare", lambda *_: None)(container, stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame = options.get("transform_frame", lambda frame: frame)(frame)
            frame.pts = index if times is None else round(times[index] * 1000)
            frame.time_base = stream.codec_context.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
