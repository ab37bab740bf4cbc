"""The `stills` node, which crops face images for the report."""

import math

import numpy as np

from hemiflow.engine.node import Node
from hemiflow.face.face import Face
from hemiflow.face.guidance.items import Still
from hemiflow.media.frame import Frame
from hemiflow.media.item_records import encode_jpeg

_STILL_SIZE_PX = (240, 300)
_STILL_INTERVAL_S = 0.25


class StillsNode(Node):
    """Outputs four small images of the face per second, from which a `report` selects one for each movement."""

    inputs = {"frames": Frame, "faces": Face}
    outputs = {"out": Still}

    def open(self) -> None:
        self._next_still_time = -math.inf

    def process(self, frame: Frame | None, face: Face | None) -> Still | None:
        if (
            frame is None
            or face is None
            or frame.time < self._next_still_time
            or (points := face.landmarks68()) is None
        ):
            return None
        self._next_still_time = frame.time + _STILL_INTERVAL_S
        scale = 1.45 * float(np.linalg.norm(points[16] - points[0])) / _STILL_SIZE_PX[0]
        left, top = points[29] - scale * np.array(_STILL_SIZE_PX) / 2
        crop = frame.crop(np.array([[scale, 0, left], [0, scale, top], [0, 0, 1]]), _STILL_SIZE_PX)
        return Still(frame.time, encode_jpeg(Frame.from_rgb(frame.time, crop), 85))
