"""The `feng` node, which compares the aspect ratio curves of the two eyes."""

from collections import deque
from math import inf, nan
from typing import Annotated

import numpy as np
from pydantic import Field

from hemiflow.engine.config.settings import Period
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.face.anatomy import MESH_TO_68
from hemiflow.face.eye_aspect_ratio import compute_amplified_ratios, compute_bilateral_difference
from hemiflow.face.face import Face
from hemiflow.face.geometry import Array
from hemiflow.face.validity import Fault
from hemiflow.nodes.face import get_measures_registry

MAX_WINDOW_FRAMES = 15_000
CHANNELS = ("amplified_ear_left", "amplified_ear_right", "ear_frechet", "ear_largest_difference")


class FengNode(Node):
    """Outputs each eye's amplified aspect ratio, and the distances between the two curves (Feng et al., 2020)."""

    inputs = {"in": Face}

    window: Annotated[Period, Field(le=60)] = 5.0
    """The duration of the window whose valid frames are compared."""
    every: Period = 1.0
    """The interval between comparisons. The latest distances are repeated in between."""

    def connect(self, stream: Stream) -> Stream:
        self._stream_name = stream.name
        self._window_samples: deque[tuple[float, Array]] = deque()
        self._last_comparison_time = -inf
        self._has_independent_frames = stream.still_names is not None
        return Stream.of_signals(CHANNELS)

    def open(self) -> None:
        # The ratios are dimensionless, so they do not depend on the scale calibration.
        self._measures = get_measures_registry(self.context).subscribe_at_any_scale(self._stream_name)

    def process(self, face: Face) -> Signal:
        measured_face = self._measures.measure_face(face)
        if measured_face.aligned_face is None or measured_face.fault is not Fault.NONE:
            return Signal(face.time, np.full(len(CHANNELS), nan))
        ratios = compute_amplified_ratios(measured_face.aligned_face.points_mm[MESH_TO_68, :2])
        self._window_samples.append((face.time, ratios))
        while self._window_samples[0][0] <= face.time - self.window and len(self._window_samples) > 1:
            self._window_samples.popleft()
        if len(self._window_samples) > MAX_WINDOW_FRAMES:
            raise SettingError(
                f'exceeds the limit of {MAX_WINDOW_FRAMES:,} frames in its "window" of {self.window:g} s.'
            )
        if face.time - self._last_comparison_time >= self.every - 1e-6:
            self._difference = compute_bilateral_difference(
                np.transpose([sample_ratios for _, sample_ratios in self._window_samples])
            )
            self._last_comparison_time = face.time
        difference = self._difference
        return Signal(face.time, np.array([*ratios, difference.frechet, difference.largest_difference]))

    def gap(self, time: float) -> None:
        self._window_samples.clear()
        self._last_comparison_time = -inf
        if self._has_independent_frames:
            self._measures.reset_calibration()
