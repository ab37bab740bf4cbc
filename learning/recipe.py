"""The recipe schema: the graph that computes the features, the preprocessing, and the classifiers."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hemiflow.engine.config.document import read_document
from hemiflow.engine.config.settings import Channels, split_comma_list
from hemiflow.engine.config.validation import validate_document
from hemiflow.engine.errors import InputError, format_hint_suffix

BUILTIN_RECIPES = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.yaml"))}
MAX_GRID_SIZE = 1000

# For each preprocessing step: the default amount, and its exclusive lower and upper bounds.
_AMOUNT_DEFAULTS_AND_BOUNDS = {
    "clip": (3, 0, 100),
    "range": (1, 0, 100),
    "standardise": (1, 0, 100),
    "correlation": (0.9, 0, 1),
    "pca": (0.95, 0, 1),
    "relief": (10, 0.99, 10_000),
    "undersample": (1.5, 0, 100),
    "smote": (5, 0.99, 100),
}

ValueT = TypeVar("ValueT")
GridValues = Annotated[
    tuple[ValueT, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else split_comma_list(str(value))),
    Field(min_length=1),
]
"""One hyperparameter value, or several for a grid search."""
PositiveFloat = Annotated[float, Field(gt=0, allow_inf_nan=False)]
PositiveCount = Annotated[int, Field(ge=1, le=1000)]


def find_matching_indices(names: Sequence[str], patterns: Sequence[str]) -> NDArray[np.intp]:
    """Return the indices of the `names` that match any of the glob `patterns`, ignoring case."""
    return np.flatnonzero(
        [any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns) for name in names]
    )


def _to_item_pairs(raw_value: Any) -> Any:
    return list(raw_value.items()) if isinstance(raw_value, dict) else raw_value


class _RecipeSection(BaseModel):
    """Immutable base class for the sections of a recipe. Field names are the file's keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class PreprocessingStepSpec(_RecipeSection):
    """A preprocessing step's `name`, and its numeric argument `amount`."""

    name: str
    amount: float

    @model_validator(mode="before")
    @classmethod
    def _parse_short_form(cls, raw_value: Any) -> Any:
        """Convert `raw_value`, such as `pca` or `{pca: 0.9}`, to the fields `name` and `amount`."""
        name, amount = (
            next(iter(raw_value.items())) if isinstance(raw_value, dict) and raw_value else (raw_value, None)
        )
        if (
            not isinstance(name, str)
            or name not in _AMOUNT_DEFAULTS_AND_BOUNDS
            or (amount is not None and len(raw_value) > 1)
        ):
            raise ValueError(
                "expected one preprocessing step, as in pca or {pca: 0.9}."
                f"{format_hint_suffix(str(name), _AMOUNT_DEFAULTS_AND_BOUNDS)}"
            )
        return {"name": name, "amount": _AMOUNT_DEFAULTS_AND_BOUNDS[name][0] if amount is None else amount}

    @model_validator(mode="after")
    def _check_amount_bounds(self) -> Self:
        _, lower_bound, upper_bound = _AMOUNT_DEFAULTS_AND_BOUNDS[self.name]
        if not lower_bound < self.amount < upper_bound:
            raise ValueError(
                f"the amount of {self.name} must be between {lower_bound:.0f} and {upper_bound:,}, not {self.amount:g}"
            )
        return self


class _GridSearchSpec(_RecipeSection):
    """Base class for a single classifier, whose fields other than `type` form a hyperparameter grid."""

    def _get_parameter_grid(self) -> dict[str, tuple[Any, ...]]:
        return {name: values for name, values in self if name != "type"}

    @model_validator(mode="after")
    def _check_grid_size(self) -> Self:
        if (grid_size := prod(map(len, self._get_parameter_grid().values()))) > MAX_GRID_SIZE:
            raise ValueError(
                f"the grid has {grid_size:,} hyperparameter combinations; the limit is {MAX_GRID_SIZE:,}"
            )
        return self

    def expand_grid(self) -> list[dict[str, Any]]:
        """Return every combination of hyperparameter values, each as a dict by hyperparameter name."""
        parameter_grid = self._get_parameter_grid()
        return [
            dict(zip(parameter_grid, values, strict=True)) for values in product(*parameter_grid.values())
        ]


class LogisticSpec(_GridSearchSpec):
    """Logistic regression, with inverse regularization strength `c` and optionally `balanced` class weights."""

    type: Literal["logistic"]
    c: GridValues[PositiveFloat] = (1.0,)
    balanced: GridValues[bool] = (False,)


class SvmSpec(_GridSearchSpec):
    """A support vector machine with penalty `c` and an RBF kernel with coefficient `gamma`."""

    type: Literal["svm"]
    c: GridValues[PositiveFloat] = (1.0, 10.0, 100.0)
    gamma: GridValues[PositiveFloat] = (0.001, 0.01, 0.1)
    balanced: GridValues[bool] = (False,)


class MlpSpec(_GridSearchSpec):
    """A multilayer perceptron with one layer of `hidden` units, `epochs` L-BFGS iterations and L2 penalty `alpha`."""

    type: Literal["mlp"]
    hidden: GridValues[PositiveCount] = (59,)
    epochs: GridValues[Annotated[int, Field(ge=1, le=10_000)]] = (100,)
    alpha: GridValues[PositiveFloat] = (0.1,)


class KnnSpec(_GridSearchSpec):
    """k-nearest neighbors, with k = `neighbours` and the metric `distance`."""

    type: Literal["knn"]
    neighbours: GridValues[PositiveCount] = (1,)
    distance: GridValues[Literal["euclidean", "manhattan"]] = ("euclidean",)


class NaiveBayesSpec(_GridSearchSpec):
    """Gaussian naive Bayes, which has no hyperparameters."""

    type: Literal["bayes"]


class DecisionTreeSpec(_GridSearchSpec):
    """A decision tree with maximum depth `depth`."""

    type: Literal["tree"]
    depth: GridValues[PositiveCount] = (10,)
    balanced: GridValues[bool] = (False,)


class RandomForestSpec(_GridSearchSpec):
    """A random forest of `trees` trees with maximum depth `depth`."""

    type: Literal["forest"]
    depth: GridValues[PositiveCount] = (10,)
    trees: GridValues[PositiveCount] = (100,)
    balanced: GridValues[bool] = (False,)


BaseClassifierSpec = (
    LogisticSpec | SvmSpec | MlpSpec | KnnSpec | NaiveBayesSpec | DecisionTreeSpec | RandomForestSpec
)
_MemberSpec = Annotated[BaseClassifierSpec, Field(discriminator="type")]


class StackingSpec(_RecipeSection):
    """A stacking ensemble of `members`. `c` and `balanced` configure its logistic meta-classifier."""

    type: Literal["stack"]
    members: Annotated[dict[str, _MemberSpec], Field(min_length=2, max_length=20)]
    c: PositiveFloat = 10.0
    balanced: bool = False


class VotingSpec(_RecipeSection):
    """A majority vote, with the classifier `each` fitted on every feature group in `members`.

    A member votes for the normal class only with a probability of at least `normal_below`.
    """

    type: Literal["vote"]
    each: _MemberSpec
    members: Annotated[dict[str, Channels], Field(min_length=2, max_length=20)]
    normal_below: Annotated[float, Field(ge=0, le=1)] = 0.4


ClassifierSpec = BaseClassifierSpec | StackingSpec | VotingSpec
ClassifierSpecs = Annotated[
    dict[str, Annotated[ClassifierSpec, Field(discriminator="type")]], Field(max_length=20)
]


class Recipe(_RecipeSection):
    """A training configuration, as documented in docs/reference/recipes.md.

    In `features`, `preparations` and `classifiers`, the first entry is the default and the others are for comparison.
    """

    version: Literal["1"] = "1"
    description: str = ""
    graph: str
    node: str = "features"
    params: dict[str, str] = {}
    label: Channels = ("label",)
    label_by_steps: bool = False
    classes: Annotated[Sequence[tuple[str, Channels]], BeforeValidator(_to_item_pairs)] = ()
    """Pairs of a class name and its label patterns. The first match applies."""
    only_these_classes: bool = False
    scores: bool = False
    rows: PositiveCount = 10
    rotations: Annotated[tuple[Annotated[float, Field(ge=-30, le=30)], ...], Field(max_length=10)] = ()
    mirror: Literal["if_one_sided"] | bool = False
    twins: dict[str, str] = {}
    missing_is_zero: Channels = ()
    same_for_all: Channels = ()
    rank_against: str | None = None
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    features: Annotated[dict[str, Channels], Field(min_length=1, max_length=20)] = {"all": ("*",)}
    preparations: Annotated[dict[str, list[PreprocessingStepSpec]], Field(min_length=1, max_length=20)] = (
        Field({"standardised": ["standardise"]}, validate_default=True)
    )
    classifiers: Annotated[ClassifierSpecs, Field(min_length=1)]
    full: "FullRunOverrides" = Field({}, validate_default=True)


class FullRunOverrides(_RecipeSection):
    """The recipe values that `hemiflow train --full` overrides."""

    repeats: Annotated[int, Field(ge=1, le=100)] | None = None
    classifiers: ClassifierSpecs = {}


def read_recipe(name: str) -> Recipe:
    """Read the built-in recipe or recipe file `name`. A graph path in it is relative to the file's directory.

    Raises:
        InputError: `name` is neither a built-in recipe nor a file.
        GraphError: The recipe is invalid.
    """
    if name in BUILTIN_RECIPES:
        return validate_document(Recipe, read_document(BUILTIN_RECIPES[name], name, "utf-8"), "a recipe")
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            f'Recipe "{name}" is neither built in nor a file.{format_hint_suffix(name, BUILTIN_RECIPES)}'
        )
    recipe = validate_document(Recipe, read_document(path), "a recipe")
    graph_path = path.parent / Path(recipe.graph).expanduser()
    return recipe.model_copy(update={"graph": str(graph_path.resolve())}) if graph_path.suffix else recipe
