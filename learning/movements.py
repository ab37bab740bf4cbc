"""Adapts a model of the recipe `movement` to the examination's `MovementClassifier` interface."""

from pathlib import Path

from hemiflow.engine.errors import ModelError
from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES
from hemiflow.face.examination.movement_classifier import CLASSIFIER_UNIT_INDICES, MovementClassifier
from hemiflow.face.geometry import Array
from hemiflow.learning.model import ModelPredictor, read_model


def load_movement_classifier(path: Path) -> MovementClassifier:
    """Return a function from animation unit changes to probabilities by movement, or {} if the model abstains.

    Raises:
        ModelError: The model at `path` is invalid, or needs channels other than the nine unit changes.
    """
    model = read_model(path)
    channels = [f"{ANIMATION_UNIT_NAMES[unit_index]}_change" for unit_index in CLASSIFIER_UNIT_INDICES]
    if not {*model.features, *model.conditions} <= set(channels):
        raise ModelError(f"{path} is not a model of the recipe `movement` with the feature group `nine`.")
    predictor = ModelPredictor(model, channels)

    def classify_movement(unit_changes: Array) -> dict[str, float]:
        result = predictor.predict_probabilities(unit_changes)
        return {} if isinstance(result, str) else dict(zip(model.classes, result.tolist(), strict=True))

    return classify_movement
