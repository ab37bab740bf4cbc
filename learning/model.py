"""The model file, and inference with it. The file is plain JSON, so loading it cannot execute code."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError

from hemiflow.engine.errors import ModelError
from hemiflow.face.geometry import Array
from hemiflow.learning.feature_method import FeatureMethod
from hemiflow.learning.missing_values import MissingValuePolicy
from hemiflow.learning.predictors import Pipeline, StoredFloatArray, StoredModel

FORMAT_VERSION = 1
MODEL_FILE_NAME = "model.json"
MAX_MODEL_BYTES = 200_000_000
_REFERENCE_ROW_COUNT = 16
_PICKLE_AND_ARCHIVE_SIGNATURES = (b"\x80", b"PK", b"\x78", b"\x1f\x8b")


class ReferencePredictions(StoredModel):
    """Synthetic rows and the model's probabilities for them at training time, which `read_model` verifies."""

    rows: StoredFloatArray
    probabilities: StoredFloatArray

    @classmethod
    def from_pipeline(cls, pipeline: Pipeline, rows: Array) -> Self:
        """Apply `pipeline` to Gaussian samples with the column means and standard deviations of `rows`."""
        synthetic_rows = np.random.default_rng(0).normal(
            rows.mean(axis=0), rows.std(axis=0), (_REFERENCE_ROW_COUNT, rows.shape[1])
        )
        return cls(rows=synthetic_rows, probabilities=pipeline(synthetic_rows))


class Model(StoredModel):
    """The content of model.json: the fitted pipeline (`chain`), its input requirements and its provenance."""

    format: int = FORMAT_VERSION
    recipe: str
    about: str
    simulated: bool
    classes: list[str] = Field(min_length=2)
    features: list[str]
    missing_is_zero: list[str]
    conditions: dict[str, float]
    """Channels that were constant in training, with the values that they must have at inference."""
    method: FeatureMethod
    training: dict[str, Any]
    """The complete recipe, and the selected variant."""
    versions: dict[str, str]
    reference: ReferencePredictions
    chain: Pipeline


class ModelPredictor:
    """Applies `model` to rows whose columns are `channels`.

    Raises:
        ValueError: `channels` lacks one of the model's features or conditions.
    """

    def __init__(self, model: Model, channels: Sequence[str]) -> None:
        self._model = model
        self._feature_indices = np.array([channels.index(name) for name in model.features])
        self._missing_value_policy = MissingValuePolicy(channels, model.missing_is_zero)
        self._required_feature_count = sum(name not in model.missing_is_zero for name in model.features)
        self._conditions = [(name, channels.index(name), value) for name, value in model.conditions.items()]

    def predict_probabilities(self, values: Array) -> Array | str:
        """Classify `values`, of shape (channel_count,).

        Returns:
            The probabilities, of shape (class_count,), or the reason for abstaining, as a sentence for the user.
        """
        if not self._missing_value_policy.is_valid(values):
            return "The face is unfit to measure."
        row = self._missing_value_policy.clean_rows(values)[self._feature_indices]
        if (is_missing := np.isnan(row)).any():
            if is_missing.sum() >= self._required_feature_count:
                return "Nothing could be measured."
            return f"It needs {self._model.features[is_missing.argmax()]}, which could not be measured."
        for name, channel_index, value in self._conditions:
            if values[channel_index] != value:
                return f"It was trained with {name} = {value:g}, and here that is {values[channel_index]:g}."
        probabilities: Array = self._model.chain(row[None])[0]
        return (
            probabilities
            if np.isfinite(probabilities).all()
            else "The values are far outside all that it saw."
        )


def read_model(path: Path) -> Model:
    """Read the model file at `path`, and verify that it reproduces its reference predictions.

    Raises:
        ModelError: The file is unreadable, too large, a pickle, corrupt or of another format version, or its
            predictions differ from the reference.
    """
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"{path} exceeds the size limit for a model, {MAX_MODEL_BYTES // 1_000_000} MB.")
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
    if content.startswith(_PICKLE_AND_ARCHIVE_SIGNATURES):
        raise ModelError(
            f"{path} is a pickle or an archive, which could execute code. "
            f"Use the {MODEL_FILE_NAME} that `hemiflow train` writes."
        )
    try:
        document = json.loads(content)
        if "chain" in document and document["format"] != FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {document['format']}, not {FORMAT_VERSION}, so it needs a newer hemiflow."
            )
        model = Model.model_validate(document)
        expected = model.reference.probabilities
        with np.errstate(all="ignore"):
            is_reproducible = (
                model.reference.rows.shape == (len(expected), len(model.features))
                and expected.shape == (_REFERENCE_ROW_COUNT, len(model.classes))
                and np.allclose(model.chain(model.reference.rows), expected, rtol=0, atol=1e-6)
            )
    except (ValidationError, ValueError, TypeError, LookupError, RecursionError, OverflowError):
        raise ModelError(
            f"{path} is corrupt, or is not a {MODEL_FILE_NAME} that `hemiflow train` wrote."
        ) from None
    if not is_reproducible:
        raise ModelError(f"{path} does not reproduce its stored reference predictions. Retrain the model.")
    return model
