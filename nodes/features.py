"""The nodes that compute the papers' features. The `valid` channel of `facial_measures` selects the frames."""

from collections import deque
from math import floor, inf, nan
from typing import Annotated

import numpy as np
from pydantic import Field

from hemiflow.engine.config.settings import Period, Rate
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.anatomy import SIDES
from hemiflow.face.face import Face
from hemiflow.face.features import action_units, examination, gogu, parra
from hemiflow.face.geometry import Array
from hemiflow.face.guidance.items import Assessment
from hemiflow.learning.feature_method import FeatureOrigin

_TIMESTAMP_TOLERANCE_S = 0.002
"""Tables round timestamps to milliseconds, so 0.333 must count as a third of a second."""


def _get_valid_landmarks(face: Face | None, measures: Signal | None, valid_index: int) -> Array | None:
    """Return the landmarks of `face`, of shape (68, 2), or None if `measures` is absent or 0 at `valid_index`."""
    return face.landmarks68() if face and measures and measures.values[valid_index] else None


class ParraFeaturesNode(Node):
    """Outputs the 29 symmetry features of Parra-Dominguez et al. (2022), `f0` to `f28`, for each frame or photo."""

    inputs = {"faces": Face, "measures": Signal}

    level: parra.AlignmentReference = "eyes"
    """The reference that is first rotated to horizontal: `eyes`, as in the paper, or `jaw`, as in its first
    author's code."""

    def connect(self, faces: Stream, measures: Stream) -> Stream:
        self._valid_index = measures.index("valid", at=["in"])
        return Stream.of_signals(parra.FEATURES)

    def process(self, face: Face | None, measures: Signal | None) -> Signal | None:
        points = _get_valid_landmarks(face, measures, self._valid_index)
        values = (
            [nan] * len(parra.FEATURES)
            if points is None
            else parra.compute_symmetry_features(points, self.level)
        )
        return Signal(face.time, np.array(values)) if face else None


class ActionUnitsNode(Node):
    """Outputs FACS action units and gaze.

    They are OpenFace's if a third input provides them, and otherwise estimates, named `*_estimate*`.
    """

    inputs = {"faces": Face, "measures": Signal}
    has_variadic_inputs = True

    def connect(self, faces: Stream, measures: Stream, *source_units: Stream) -> Stream:
        self._valid_index = measures.index("valid", at=["in"])
        self._gaze_indices = measures.select(["gaze_x_*", "gaze_y_*"], at=["in"]).reshape(2, -1)
        self._source_unit_indices = (
            source_units[0].select(action_units.CHANNELS, at=["in"]) if source_units else None
        )
        self._estimator = action_units.ActionUnitEstimator()
        if faces.still_names is not None and not source_units:
            raise SettingError(
                "estimates action units relative to the subject's median face, so it needs a video as input.",
                at=["in"],
            )
        return Stream.of_signals(action_units.CHANNELS if source_units else action_units.ESTIMATED_CHANNELS)

    def process(
        self, face: Face | None, measures: Signal | None, *source_units: Signal | None
    ) -> Signal | None:
        points = _get_valid_landmarks(face, measures, self._valid_index)
        if face is None or measures is None or points is None or None in source_units:
            return Signal(face.time, np.full(len(action_units.CHANNELS), nan)) if face else None
        if source_units and source_units[0]:
            return Signal(face.time, source_units[0].values[self._source_unit_indices])
        gaze = measures.values[self._gaze_indices].sum(axis=1) / self._gaze_indices.shape[1]
        return Signal(face.time, np.concatenate([self._estimator.process_landmarks(face.time, points), gaze]))


class GoguSignalsNode(Node):
    """Outputs the 84 signals of Gogu and Sathe (2024): distances, movement, areas, action units, gaze and blinks."""

    inputs = {"faces": Face, "measures": Signal, "action_units": Signal, "blinks": Event}

    rate: Rate = 6
    """The output rate in samples per second. The first frame of each period is used."""
    blinks_over: Annotated[Period, Field(le=3600)] = 10.0
    """The window of the blink counts. An eye's count includes the blinks in which it closed by half or more."""

    def connect(self, faces: Stream, measures: Stream, units: Stream, blinks: Stream) -> Stream:
        if faces.still_names is not None:
            raise SettingError(
                "measures movement, so it needs a video as input, not separate photos.", at=["in"]
            )
        self._valid_index = measures.index("valid", at=["in"])
        blinks.select([f"closure_{side}" for side in SIDES], at=["in"])
        self._extractor = gogu.LandmarkSignalExtractor(self.rate)
        self._recent_blinks: deque[Event] = deque()
        self._last_period_index = -inf
        channels: list[str | Channel] = [
            *gogu.CHANNELS,
            *units.channels,
            *(f"blinks_{side}" for side in SIDES),
        ]
        self._missing_values = np.full(len(channels), nan)
        return Stream.of_signals(channels, timing=f"{self.rate:g} a second")

    def process(
        self, face: Face | None, measures: Signal | None, units: Signal | None, blink: Event | None
    ) -> Signal | None:
        if blink:
            self._recent_blinks.append(blink)
        if (
            face is None
            or (period_index := floor((face.time + _TIMESTAMP_TOLERANCE_S) * self.rate))
            <= self._last_period_index
        ):
            return None
        points = _get_valid_landmarks(face, measures, self._valid_index)
        if points is None or period_index > self._last_period_index + 1:
            self._extractor.reset_motion()
        self._last_period_index = period_index
        while self._recent_blinks and self._recent_blinks[0].time <= face.time - self.blinks_over:
            self._recent_blinks.popleft()
        if points is None or units is None:
            return Signal(face.time, self._missing_values)
        blink_counts = [
            sum(float(event.details[f"closure_{side}"]) >= 0.5 for event in self._recent_blinks)
            for side in SIDES
        ]
        return Signal(
            face.time, np.concatenate([self._extractor.process_landmarks(points), units.values, blink_counts])
        )

    def gap(self, time: float) -> None:
        self._extractor.reset_motion()


class ExaminationFeaturesNode(Node, FeatureOrigin):
    """Outputs an examination as one row of features.

    The row has Gaber's 41 features (`fau_*`), Feng's (`ear_*`) and each side's measures in millimetres.
    """

    inputs = {"in": Assessment}

    def connect(self, stream: Stream) -> Stream:
        return Stream.of_signals(examination.FEATURES, timing="each examination")

    def process(self, assessment: Assessment) -> Signal:
        return Signal(assessment.time, examination.compute_examination_features(assessment.result))
