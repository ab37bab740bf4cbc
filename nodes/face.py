"""The nodes that track a face and output its measures and landmarks."""

import math
from contextlib import nullcontext
from typing import Annotated

import numpy as np
from pydantic import Field

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.context import Context
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.face.anatomy import BLENDSHAPES
from hemiflow.face.face import Face
from hemiflow.face.head_frame import MAX_PUPIL_DISTANCE_MM, MIN_PUPIL_DISTANCE_MM, ScaleSource
from hemiflow.face.measures import CHANNELS
from hemiflow.face.shared_measures import MeasuresRegistry
from hemiflow.face.validity import Fault
from hemiflow.learning.feature_method import FeatureOrigin
from hemiflow.media.frame import Frame

PupilDistance = Annotated[float, Field(ge=MIN_PUPIL_DISTANCE_MM, le=MAX_PUPIL_DISTANCE_MM)]

_DEPTH_RADIUS_RATIO = 0.35
"""The radius in which depth is sampled, as a fraction of the distance between the eyes. It excludes the nose."""


def get_measures_registry(context: Context) -> MeasuresRegistry:
    """Return the one `MeasuresRegistry` of the run to which `context` belongs."""
    return context.get_shared_resource(_create_measures_registry)


def _create_measures_registry(_: Context) -> nullcontext[MeasuresRegistry]:
    return nullcontext(MeasuresRegistry())


class FaceTrackerNode(Node, FeatureOrigin):
    """Detects the subject's face and tracks that person from frame to frame.

    Stored faces are forwarded unchanged.
    """

    inputs = {"in": Frame | Face}
    outputs = {"out": Face, "blendshapes": Signal}

    model: FilePath | None = None
    """The path of Google's `face_landmarker.task`, to use Face Mesh V2. The output `blendshapes`, with that model's
    52 scores, exists only if this is set."""

    def connect(self, stream: Stream) -> dict[str, Stream]:
        if self.model and not self.model.is_file():
            raise SettingError(f'reads "{self.model}", which does not exist.', at=["model"])
        self._has_pixels = stream.kind is Frame
        self._has_independent_frames = stream.still_names is not None
        return {"out": Stream(Face)} | ({"blendshapes": Stream.of_signals(BLENDSHAPES)} if self.model else {})

    def open(self) -> None:
        if self._has_pixels:
            from hemiflow.face.tracking.tracker import FaceTracker

            self._tracker = FaceTracker(self.model)

    def process(self, item: Frame | Face) -> Face | dict[str, Face | Signal]:
        face = item if isinstance(item, Face) else self._track_face(item)
        if self.model is None:
            return face
        scores = (
            np.full(len(BLENDSHAPES), np.nan) if face.blendshapes is None else face.blendshapes.astype(float)
        )
        return {"out": face, "blendshapes": Signal(face.time, scores)}

    def _track_face(self, frame: Frame) -> Face:
        face = self._tracker.track(frame)
        if frame.depth and (points := face.landmarks68()) is not None:
            eye_centers_px = points[36:48].reshape(2, 6, 2).mean(axis=1)
            face.pixels_per_mm = frame.compute_pixels_per_mm(
                eye_centers_px, _DEPTH_RADIUS_RATIO * math.dist(*eye_centers_px)
            )
        return face

    def gap(self, time: float) -> None:
        if self._has_pixels:
            (self._tracker.forget if self._has_independent_frames else self._tracker.reset)()


class FacialMeasuresNode(Node, FeatureOrigin):
    """Outputs each side's measures in millimetres, with head pose, gaze and quality.

    The measures of an invalid frame are missing.
    """

    inputs = {"in": Face}

    pupil_distance_mm: PupilDistance | None = None
    """The interpupillary distance in millimetres, which sets the scale. By default the scale comes from a depth
    camera, or else from the iris, with an assumed diameter of 11.77 mm."""

    def connect(self, stream: Stream) -> Stream:
        self._face_stream = stream
        return Stream.of_signals(CHANNELS)

    def open(self) -> None:
        pupil_distance_mm = self.context.source_metadata.resolve_pupil_distance(self.pupil_distance_mm)
        self._measures = get_measures_registry(self.context).subscribe(
            self._face_stream.name, pupil_distance_mm
        )
        self._scale_source: ScaleSource | None = None
        self._fault_counts = [0] * len(Fault)

    def process(self, face: Face) -> Signal:
        measured_face = self._measures.measure_face(face)
        self._scale_source = measured_face.scale_source
        self._fault_counts[measured_face.fault] += 1
        return Signal(face.time, measured_face.to_channels())

    def gap(self, time: float) -> None:
        if self._face_stream.still_names is not None:
            self._measures.reset_calibration()
            self._scale_source = None

    def notes(self) -> dict[str, str]:
        valid_count, *invalid_counts = self._fault_counts
        causes = [
            f"{fault.name.lower().replace('_', ' ')} {count}"
            for fault, count in zip(list(Fault)[1:], invalid_counts, strict=True)
            if count
        ]
        exclusion_note = f" Left out: {', '.join(causes)}." if causes else ""
        scale_note = " Millimetres come from depth." if self._scale_source == "depth" else ""
        frame_count = sum(self._fault_counts)
        return {
            "face": f"{valid_count} of {frame_count} frames were fit to measure.{exclusion_note}{scale_note}"
        }


class LandmarksNode(Node):
    """Outputs a face's 68 landmarks as `x_0` to `x_67` and `y_0` to `y_67`.

    The coordinates are in pixels of the upright, unmirrored image.
    """

    inputs = {"in": Face}

    def connect(self, stream: Stream) -> Stream:
        return Stream.of_signals((f"{axis}_{index}", "px") for axis in "xy" for index in range(68))

    def process(self, face: Face) -> Signal:
        points = face.landmarks68()
        return Signal(face.time, np.full(136, np.nan) if points is None else points.ravel("F"))
