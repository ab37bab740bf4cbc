"""The `examination` node, which grades the movements of an examination."""

from typing import Annotated

from pydantic import Field

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import SettingError
from hemiflow.engine.items import Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Stream
from hemiflow.face.examination.examiner import Cutoffs, ExaminationAccumulator
from hemiflow.face.examination.gaber import UnitOrigin
from hemiflow.face.examination.movement_classifier import MovementClassifier, classify_movement
from hemiflow.face.examination.sensor_animation_units import UnitColumns
from hemiflow.face.face import Face
from hemiflow.face.guidance.items import Assessment, Script
from hemiflow.learning.feature_method import FeatureOrigin
from hemiflow.nodes.animation_units import UnitChoice, find_face_stream, select_unit_columns
from hemiflow.nodes.face import PupilDistance, get_measures_registry

Percent = Annotated[float, Field(gt=0, le=100)]

_UNIT_DESCRIPTIONS = {
    "sensor": "the sensor's own units",
    "table": "the table's units",
    "video": "units from the video",
}


class ExaminationNode(Node, FeatureOrigin):
    """Grades the movements from faces, the 17 animation units or both, once the steps are known.

    One of its inputs must be a `protocol` node.
    """

    inputs = {"in": Face | Signal | Script}
    outputs = {"out": Assessment}
    has_variadic_inputs = True

    units: UnitChoice = "auto"
    """The origin of the animation units for Gaber's modules. `auto` uses the source's units if it has any, and
    otherwise the estimates from video."""
    pupil_distance_mm: PupilDistance | None = None
    """The interpupillary distance in millimetres, which sets the scale. By default the scale comes from a depth
    camera, or else from the iris."""
    normal: Percent = Cutoffs().normal
    """The minimum ratio of the weaker side to the stronger, in percent, that is graded normal."""
    mild: Percent = Cutoffs().mild
    """The minimum ratio, in percent, that is graded mild."""
    moderate: Percent = Cutoffs().moderate
    """The minimum ratio, in percent, that is graded moderate. A lower ratio is graded severe."""
    movement_classifier: FilePath | None = None
    """The path of a model trained with the recipe `movement`. It replaces the builtin classifier that judges the
    ability to perform a movement."""

    def connect(self, *streams: Stream) -> Stream:
        self._cutoffs = Cutoffs(self.normal, self.mild, self.moderate)
        if self.movement_classifier and not self.movement_classifier.exists():
            message = f'reads "{self.movement_classifier}", which does not exist.'
            raise SettingError(message, at=["movement_classifier"])
        if any(stream.still_names is not None for stream in streams):
            raise SettingError(
                "compares each movement with rest, so it needs a video as input, not separate photos.",
                at=["in"],
            )
        if [stream.kind for stream in streams].count(Script) != 1:
            raise SettingError('needs exactly one "protocol" node among its inputs.', at=["in"])
        self._columns: UnitColumns | None = select_unit_columns(streams, self.units)
        self._face_stream = find_face_stream(streams)
        return Stream(Assessment)

    def open(self) -> None:
        pupil_distance_mm = self.context.source_metadata.resolve_pupil_distance(self.pupil_distance_mm)
        if self._face_stream:
            self._measures = get_measures_registry(self.context).subscribe(
                self._face_stream.name, pupil_distance_mm
            )
        self._accumulator = ExaminationAccumulator(
            self._cutoffs,
            classifier=self._load_classifier(),
            units_from="sensor" if self._columns and self._columns.is_from_sensor else "table",
            may_estimate_units=self.units == "auto",
        )
        self._unit_origin: UnitOrigin | None = None

    def _load_classifier(self) -> MovementClassifier:
        if self.movement_classifier is None:
            return classify_movement
        from hemiflow.learning.movements import load_movement_classifier

        return load_movement_classifier(self.movement_classifier)

    def process(self, *items: Face | Signal | Script | None) -> Assessment | None:
        face = next((item for item in items if isinstance(item, Face)), None)
        if face:
            self._accumulator.add_measured_face(self._measures.measure_face(face))
        for item in items:
            if isinstance(item, Signal) and self._columns:
                self._accumulator.add_units(item.time, self._columns.read_valid_units(item.values, face))
        script = next((item for item in items if isinstance(item, Script)), None)
        if script is None:
            return None
        result = self._accumulator.compute_result(script.steps)
        self._unit_origin = result.gaber.units_from
        return Assessment(script.time, result, script)

    def notes(self) -> dict[str, str]:
        return (
            {"units": f"The examination used {_UNIT_DESCRIPTIONS[self._unit_origin]}."}
            if self._unit_origin
            else {}
        )
