"""The `animation_units` node, and the selection between a source's units and estimated ones."""

from collections.abc import Sequence
from typing import Literal

from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.status import NodeInfo
from hemiflow.engine.streams import Stream
from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES
from hemiflow.face.examination.online_animation_units import OnlineUnitEstimator
from hemiflow.face.examination.sensor_animation_units import UnitColumns
from hemiflow.face.face import Face
from hemiflow.learning.feature_method import FeatureOrigin
from hemiflow.nodes.face import PupilDistance, get_measures_registry

UnitChoice = Literal["auto", "sensor", "video"]


def select_unit_columns(streams: Sequence[Stream], choice: UnitChoice) -> UnitColumns | None:
    """Return the animation unit columns in `streams`, or None if the units must be estimated from faces.

    Raises:
        SettingError: `streams` are not one subject's faces, units or both, or lack the input that `choice` requires.
    """
    face_streams, signal_streams = (
        [stream for stream in streams if stream.kind is kind] for kind in (Face, Signal)
    )
    if len(face_streams) > 1 or len(signal_streams) > 1 or not (face_streams or signal_streams):
        raise SettingError(
            "needs the inputs of one subject: one stream of faces, one of the 17 animation units, or both.",
            at=["in"],
        )
    columns = UnitColumns.from_channel_names(signal_streams[0].names) if signal_streams else None
    if signal_streams and columns is None:
        raise SettingError(
            f'needs faces or the 17 animation units, but "{signal_streams[0].name}" outputs neither.',
            at=["in"],
            hint=f'Name the columns FAU1 to FAU17, as in the Kinect SDK, or like "{ANIMATION_UNIT_NAMES[1]}".',
        )
    if choice == "sensor" and columns is None:
        raise SettingError(
            "is set to use a sensor's animation units, but the source has none.",
            at=["in"],
            hint="Choose video or auto, or use a Kinect or a table of units.",
        )
    if choice == "video" and not face_streams:
        raise SettingError(
            "is set to estimate the animation units from video, but the source has no faces.",
            at=["in"],
            hint="Choose sensor or auto.",
        )
    return None if choice == "video" else columns


def find_face_stream(streams: Sequence[Stream]) -> Stream | None:
    """Return the first of `streams` that carries faces, if any."""
    return next((stream for stream in streams if stream.kind is Face), None)


class AnimationUnitsNode(Node, FeatureOrigin):
    """Outputs the Kinect's 17 animation units, read from a sensor or a table, or estimated from faces.

    The channels have hemiflow's names. If faces are also an input, a sensor's units are missing while the
    sensor tracks another person.
    """

    inputs = {"in": Face | Signal}
    has_variadic_inputs = True

    use: UnitChoice = "auto"
    """The origin of the units. `auto` forwards the units among the inputs, and estimates them if there are none."""
    estimate_unasked: bool = True
    """If false, `auto` does not estimate: without input units, this node and its dependents are omitted."""
    pupil_distance_mm: PupilDistance | None = None
    """The interpupillary distance in millimetres, which sets the scale of faces as in `facial_measures`."""

    @staticmethod
    def describe_origin(node: NodeInfo) -> dict[str, str]:
        """Return the origin of the units of `node`, since sensor units and estimates are not interchangeable."""
        is_from_source = Signal in node.input_kinds and node.settings.get("use") != "video"
        return {"from": "the source" if is_from_source else "video"}

    def connect(self, *streams: Stream) -> dict[str, Stream]:
        self._columns = select_unit_columns(streams, self.use)
        self._face_stream = find_face_stream(streams)
        if self._columns is None and self.use == "auto" and not self.estimate_unasked:
            return {}
        return {
            "out": Stream.of_signals(self._columns.channel_names if self._columns else ANIMATION_UNIT_NAMES)
        }

    def open(self) -> None:
        pupil_distance_mm = self.context.source_metadata.resolve_pupil_distance(self.pupil_distance_mm)
        if self._columns is None and self._face_stream:
            self._measures = get_measures_registry(self.context).subscribe(
                self._face_stream.name, pupil_distance_mm
            )
            self._estimator = OnlineUnitEstimator()

    def process(self, *items: Face | Signal | None) -> Signal | None:
        face = next((item for item in items if isinstance(item, Face)), None)
        if self._columns is None:
            return (
                Signal(face.time, self._estimator.process_face(self._measures.measure_face(face)))
                if face
                else None
            )
        source_units = next((item for item in items if isinstance(item, Signal)), None)
        return (
            Signal(source_units.time, self._columns.read_channels(source_units.values, face))
            if source_units
            else None
        )

    def gap(self, time: float) -> None:
        if self._columns is None and self._face_stream and self._face_stream.still_names is not None:
            self._measures.reset_calibration()
            self._estimator = OnlineUnitEstimator()

    def notes(self) -> dict[str, str]:
        origin = "the source's own" if self._columns else "estimated from the video"
        return {"units": f"The animation units are {origin}."}
