"""The steps of a fitted pipeline, as serializable arrays.

Each step maps an array of shape (row_count, input_count) to one of shape (row_count, output_count).
scikit-learn does the fitting, but its estimators change between versions, take seconds to import, and take about a
millisecond per row. Evaluation, storage and live inference therefore all use these steps.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from hemiflow.face.geometry import Array
from hemiflow.learning.combiner import combine_votes

MIN_PROBABILITY = 1e-6
_MAX_VALUES_PER_ROW = 20_000
_BATCH_SIZE = 256
"""Rows per batch. It bounds memory, since a step may compare each row with every stored point."""


def _make_array_converters(dtype: type) -> tuple[PlainValidator, PlainSerializer]:
    """Return the pydantic validator and serializer that store an array of `dtype` as nested lists."""
    to_array: Callable[[Any], Any] = lambda values: np.ascontiguousarray(values, dtype)  # noqa: E731
    return PlainValidator(to_array), PlainSerializer(np.ndarray.tolist)


StoredFloatArray = Annotated[Array, *_make_array_converters(np.float64)]
StoredIndexArray = Annotated[NDArray[np.intp], *_make_array_converters(np.intp)]


class StoredModel(BaseModel):
    """Immutable base class for the parts of model.json. Field names are the file's keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True)


class ColumnSelector(StoredModel):
    """Selects the columns at the indices `kept`."""

    kind: Literal["columns"] = "columns"
    kept: StoredIndexArray

    def __call__(self, rows: Array) -> Array:
        return rows[:, self.kept]


class Clip(StoredModel):
    """Clips each column to its bounds in `low` and `high`."""

    kind: Literal["clip"] = "clip"
    low: StoredFloatArray
    high: StoredFloatArray

    def __call__(self, rows: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(rows, self.low), self.high))


class AffineScaler(StoredModel):
    """Multiplies each column by its `factor`, and adds its `offset`."""

    kind: Literal["scale"] = "scale"
    factor: StoredFloatArray
    offset: StoredFloatArray

    def __call__(self, rows: Array) -> Array:
        return rows * self.factor + self.offset


class Linear(StoredModel):
    """An affine map, with `weights` of shape (input_count, output_count) and `bias` of shape (output_count,)."""

    kind: Literal["linear"] = "linear"
    weights: StoredFloatArray
    bias: StoredFloatArray

    def __call__(self, rows: Array) -> Array:
        return np.asarray(rows @ self.weights + self.bias)


class Sigmoid(StoredModel):
    """The elementwise logistic function, computed with tanh to avoid overflow."""

    kind: Literal["sigmoid"] = "sigmoid"

    def __call__(self, rows: Array) -> Array:
        return np.asarray((1 + np.tanh(rows / 2)) / 2)


class Softmax(StoredModel):
    """Converts each row of logits to probabilities."""

    kind: Literal["softmax"] = "softmax"

    def __call__(self, rows: Array) -> Array:
        return _normalize_rows(np.exp(rows - rows.max(axis=1, keepdims=True)))


class TemperatureScaling(StoredModel):
    """Calibrates probabilities and preserves their ranking. `power` is the inverse temperature."""

    kind: Literal["temper"] = "temper"
    power: float

    def __call__(self, rows: Array) -> Array:
        return _normalize_rows(
            np.maximum(rows / rows.max(axis=1, keepdims=True), MIN_PROBABILITY) ** self.power
        )


class RadialBasisKernel(StoredModel):
    """The RBF kernel exp(-gamma * squared distance) between each row and each support vector in `points`."""

    kind: Literal["radial_basis"] = "radial_basis"
    points: StoredFloatArray
    gamma: float

    def __call__(self, rows: Array) -> Array:
        return np.exp(-self.gamma * _compute_squared_distances(rows, self.points))


class PairwiseCoupling(StoredModel):
    """Converts one-vs-one margins to probabilities (Price et al., 1995). `classes` is the class count."""

    kind: Literal["coupling"] = "coupling"
    classes: Annotated[int, Field(ge=2, le=100)]

    def __call__(self, rows: Array) -> Array:
        inverse_probabilities = np.ones((len(rows), self.classes))
        odds = np.exp(rows.clip(-30, 30))
        for pair_index, (first_class, second_class) in enumerate(combinations(range(self.classes), 2)):
            inverse_probabilities[:, first_class] += 1 / odds[:, pair_index]
            inverse_probabilities[:, second_class] += odds[:, pair_index]
        return _normalize_rows(1 / inverse_probabilities)


class NearestNeighbors(StoredModel):
    """k-nearest neighbors with k = `count`. Outputs the class frequencies among the nearest `points`."""

    kind: Literal["neighbours"] = "neighbours"
    points: StoredFloatArray
    votes: StoredFloatArray
    """The one-hot labels of `points`, of shape (point_count, class_count)."""
    count: int
    distance: Literal["euclidean", "manhattan"]

    def __call__(self, rows: Array) -> Array:
        if self.distance == "euclidean":
            distances = _compute_squared_distances(rows, self.points)
        else:
            distances = np.array([np.abs(self.points - row).sum(axis=1) for row in rows])
        neighbor_indices = distances.argpartition(self.count - 1, axis=1)[:, : self.count]
        return np.asarray(self.votes[neighbor_indices].mean(axis=1))


class GaussianNaiveBayes(StoredModel):
    """Outputs each class's joint log-likelihood, up to a constant, for independent Gaussian features.

    `means` and `variances` have shape (class_count, feature_count).
    """

    kind: Literal["gaussians"] = "gaussians"
    priors: StoredFloatArray
    means: StoredFloatArray
    variances: StoredFloatArray

    def __call__(self, rows: Array) -> Array:
        deviances = np.square(rows[:, None] - self.means) / self.variances + np.log(self.variances)
        return np.asarray(np.log(self.priors) - deviances.sum(axis=2) / 2)


class TreeEnsemble(StoredModel):
    """Outputs the mean leaf probabilities of decision trees whose node arrays are concatenated.

    `roots` has each tree's first node index. `children` has shape (node_count, 2), and a leaf is its own child.
    """

    kind: Literal["trees"] = "trees"
    roots: StoredIndexArray
    children: StoredIndexArray
    feature: StoredIndexArray
    threshold: StoredFloatArray
    probabilities: StoredFloatArray
    depth: Annotated[int, Field(ge=0, le=1000)]

    def __call__(self, rows: Array) -> Array:
        # scikit-learn compares in single precision.
        rows = rows.astype(np.float32).astype(np.float64)
        node_indices = np.tile(self.roots, (len(rows), 1))
        for _ in range(self.depth):
            is_above = (
                np.take_along_axis(rows, self.feature[node_indices], axis=1) > self.threshold[node_indices]
            )
            node_indices = self.children[node_indices, is_above.astype(np.intp)]
        return np.asarray(self.probabilities[node_indices].mean(axis=1))


class EnsembleMembers(StoredModel):
    """Concatenates the probabilities of `members`, to shape (row_count, member_count * class_count)."""

    kind: Literal["members"] = "members"
    members: dict[str, "Pipeline"]

    def __call__(self, rows: Array) -> Array:
        return np.hstack([member(rows) for member in self.members.values()])


class MajorityVote(StoredModel):
    """Converts the output of `EnsembleMembers` to vote counts per class, with `combine_votes`."""

    kind: Literal["vote"] = "vote"
    classes: list[str]
    normal_below: float

    def __call__(self, rows: Array) -> Array:
        return combine_votes(rows.reshape(len(rows), -1, len(self.classes)), self.classes, self.normal_below)


PipelineStep = (
    ColumnSelector
    | Clip
    | AffineScaler
    | Linear
    | Sigmoid
    | Softmax
    | TemperatureScaling
    | RadialBasisKernel
    | PairwiseCoupling
    | NearestNeighbors
    | GaussianNaiveBayes
    | TreeEnsemble
    | EnsembleMembers
    | MajorityVote
)


class Pipeline(StoredModel):
    """Applies `steps` in order. Raises ValueError if a step's output exceeds the size limit."""

    steps: list[Annotated[PipelineStep, Field(discriminator="kind")]]

    def __call__(self, rows: Array) -> Array:
        if len(rows) > _BATCH_SIZE:
            return np.vstack(
                [self(rows[start : start + _BATCH_SIZE]) for start in range(0, len(rows), _BATCH_SIZE)]
            )
        for step in self.steps:
            rows = step(rows)
            if rows.size > _BATCH_SIZE * _MAX_VALUES_PER_ROW:
                raise ValueError(
                    f'step "{step.kind}" output {rows.size:,} values; '
                    f"the limit is {_BATCH_SIZE * _MAX_VALUES_PER_ROW:,}"
                )
        return rows


def _normalize_rows(rows: Array) -> Array:
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))


def _compute_squared_distances(rows: Array, points: Array) -> Array:
    squared_norms = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", points, points)
    return np.asarray(np.maximum(squared_norms - 2 * rows @ points.T, 0))
