"""The `classify` node, which runs inference with a trained model."""

from collections import Counter
from math import inf, nan

import numpy as np

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import ModelError, SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.features.examination import FEATURES, compute_examination_features
from hemiflow.face.guidance.items import Assessment
from hemiflow.learning.classes import parse_side
from hemiflow.learning.feature_method import FeatureMethod, describe_method
from hemiflow.learning.model import MODEL_FILE_NAME, ModelPredictor, read_model

_MIN_VERDICT_INTERVAL_S = 0.5
_TIE_PROBABILITY_MARGIN = 0.01


class ClassifierNode(Node):
    """Applies a trained model to frames, windows or examinations.

    It outputs the probability `p_CLASS` of each class, and an event on `verdicts` when the most probable class
    changes. On missing or invalid input it abstains, and the probabilities are missing.
    """

    inputs = {"in": Signal | Assessment}
    outputs = {"out": Signal, "verdicts": Event}

    model: FilePath
    """The `model.json` that `hemiflow train` wrote, or its directory."""

    def connect(self, stream: Stream) -> dict[str, Stream]:
        model = self._model = read_model(self.model / MODEL_FILE_NAME if self.model.is_dir() else self.model)
        input_names = stream.names if stream.kind is Signal else list(FEATURES)
        if missing_names := [
            name for name in (*model.features, *model.conditions) if name not in input_names
        ]:
            hint = (
                "The model was trained on OpenFace's action units and the source has only estimates, or vice versa."
                if missing_names[0].startswith("au") and len(missing_names) < len(model.features)
                else f"The recipe {model.recipe} is for: hemiflow run {model.training['graph']}"
            )
            raise SettingError(
                f"has a model that needs {len(missing_names)} features which "
                f'"{stream.name}" does not output, such as "{missing_names[0]}".',
                at=["model"],
                hint=hint,
            )
        self._predictor = ModelPredictor(model, input_names)
        self._feature_ports = stream.origins
        self._probability_names = [f"p_{name}" for name in model.classes]
        self._last_verdict, self._last_verdict_time = ("", ""), -inf
        self._is_verdict_per_item = (
            stream.kind is Assessment or stream.still_names is not None or "examination" in stream.timing
        )
        self._label_counts: Counter[str] = Counter()
        detail_names = ("label", "reason", "tie", "about", "simulated", *self._probability_names)
        return {
            "out": Stream.of_signals((name, "") for name in self._probability_names),
            "verdicts": Stream(Event, tuple(map(Channel, detail_names))),
        }

    def open(self) -> None:
        method = describe_method(self.context.nodes, self._feature_ports)
        if (training_method := self._model.method) != method:
            raise ModelError(
                f"{self.model} was trained on features that were computed by a different method.\n"
                f"Training: {_format_method_difference(training_method, method)}\n"
                f"This graph: {_format_method_difference(method, training_method)}"
            )

    def process(self, item: Signal | Assessment) -> dict[str, Signal | Event]:
        values = item.values if isinstance(item, Signal) else compute_examination_features(item.result)
        prediction = self._predictor.predict_probabilities(values)
        if isinstance(item, Assessment) and not isinstance(prediction, str):
            sides = {parse_side(self._model.classes[prediction.argmax()]), item.result.verdict.affected_side}
            prediction = (
                "It names the side opposite to the measured one."
                if sides == {"left", "right"}
                else prediction
            )
        if isinstance(prediction, str):
            label, reason, probabilities = "", prediction, np.full(len(self._probability_names), nan)
        else:
            label, reason, probabilities = self._model.classes[prediction.argmax()], "", prediction
        self._label_counts[label] += 1
        signal = Signal(item.time, probabilities)
        is_due = (
            label,
            reason,
        ) != self._last_verdict and item.time >= self._last_verdict_time + _MIN_VERDICT_INTERVAL_S
        if not (is_due or self._is_verdict_per_item):
            return {"out": signal}
        self._last_verdict, self._last_verdict_time = (label, reason), item.time
        second_probability, top_probability = np.sort(probabilities)[-2:]
        details: dict[str, float | str] = {
            "label": label,
            "reason": reason,
            "tie": float(top_probability - second_probability < _TIE_PROBABILITY_MARGIN),
            "about": self._model.about,
            "simulated": float(self._model.simulated),
        }
        details.update(zip(self._probability_names, probabilities.tolist(), strict=True))
        return {"out": signal, "verdicts": Event(item.time, "classified", item.time, item.time, details)}

    def gap(self, time: float) -> None:
        self._last_verdict = ("", "")

    def notes(self) -> dict[str, str]:
        counts = ", ".join(
            f"{label or 'abstained'} {count:,}" for label, count in self._label_counts.most_common()
        )
        return {"model": f"Model: {self._model.about}", "classified": f"Classified: {counts or 'nothing'}."}


def _format_method_difference(method: FeatureMethod, other_method: FeatureMethod) -> str:
    """Format the nodes of `method`, with their settings, that `other_method` does not contain."""
    node_descriptions = (
        f"{type_name} ({', '.join(f'{name}: {value}' for name, value in settings.items())})".removesuffix(
            " ()"
        )
        for type_name, settings in method
        if (type_name, settings) not in other_method
    )
    return "; ".join(node_descriptions) or "fewer nodes"
