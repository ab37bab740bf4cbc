"""The options of `hemiflow train`, and their effect on a recipe and its samples."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict

from hemiflow.engine.config.document import Document
from hemiflow.engine.config.settings import split_comma_list
from hemiflow.engine.config.validation import validate_document
from hemiflow.engine.errors import InputError, format_hint_suffix
from hemiflow.learning.classes import normalize_label
from hemiflow.learning.recipe import Recipe, find_matching_indices
from hemiflow.training.labels import Sample, resolve_class


class Variant(NamedTuple):
    """The names of one feature group, preparation and classifier of a recipe."""

    features: str
    preparation: str
    classifier: str


StringTuple = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]


class TrainingOptions(BaseModel):
    """The validated options of `hemiflow train`. Each field has the name of its command-line option."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    label: str | None = None
    merge: StringTuple = ()
    skip: StringTuple = ()
    features: str | None = None
    preparation: str | None = None
    classifier: str | None = None
    full: bool = False
    shuffle: bool = False

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> Self:
        """Validate `options`. Raises GraphError for an unknown name or an invalid value."""
        return validate_document(cls, Document("train", options), "a training")

    @property
    def skipped_labels(self) -> list[str]:
        """The normalized labels in `skip`."""
        return [normalize_label(label) for argument in self.skip for label in split_comma_list(argument)]

    @property
    def merged_classes(self) -> dict[str, list[str]]:
        """The labels in `merge`, by class. Raises InputError for an entry that is not CLASS=LABEL,LABEL."""
        labels_by_class = {}
        for argument in self.merge:
            name, _, labels = argument.partition("=")
            if not (name.strip() and labels.strip()):
                raise InputError(
                    f'--merge expects CLASS=LABEL,LABEL, as in palsy=central,peripheral, not "{argument}".'
                )
            labels_by_class[name] = split_comma_list(labels)
        return labels_by_class

    def apply_to_recipe(self, recipe: Recipe) -> Recipe:
        """Return a copy of `recipe` with `merge`, `label` and `full` applied."""
        classes = [
            *((name, (name, *labels)) for name, labels in self.merged_classes.items()),
            *recipe.classes,
        ]
        overrides: dict[str, Any] = {
            "classes": classes,
            "label": (self.label,) if self.label else recipe.label,
        }
        if self.full:
            overrides["classifiers"] = recipe.classifiers | recipe.full.classifiers
            overrides["repeats"] = recipe.full.repeats or recipe.repeats
        return recipe.model_copy(update=overrides)

    def list_variants(self, recipe: Recipe) -> list[Variant]:
        """Return the selected variant of `recipe`, followed by the variants to compare it with.

        Raises:
            InputError: An option names a feature group, preparation or classifier that `recipe` lacks.
        """
        selected_variant = Variant(
            _select_entry_name(recipe.features, self.features, "feature group"),
            _select_entry_name(recipe.preparations, self.preparation, "preparation"),
            _select_entry_name(recipe.classifiers, self.classifier, "classifier"),
        )
        feature_groups = recipe.features if self.full else [selected_variant.features]
        preparations = recipe.preparations if self.full else [selected_variant.preparation]
        compared_variants = (
            Variant(*names) for names in product(feature_groups, preparations, recipe.classifiers)
        )
        return list(dict.fromkeys([selected_variant, *compared_variants]))

    def select_samples(self, samples: Sequence[Sample], recipe: Recipe) -> list[Sample]:
        """Return the `samples` whose label, and whose class in `recipe`, are not in `skip`.

        Raises:
            InputError: `skip` or `merge` names a label that no sample has, which is probably a typo, or
                `recipe.only_these_classes` is set and a label maps to no class.
        """
        label_sets = [
            {normalize_label(sample.label), resolve_class(sample.label, recipe.classes)} for sample in samples
        ]
        known_labels = sorted(set().union(*label_sets))
        skipped_labels = self.skipped_labels
        option_labels = [
            *skipped_labels,
            *(
                normalize_label(label)
                for merged_labels in self.merged_classes.values()
                for label in merged_labels
            ),
        ]
        for label in option_labels if known_labels and not recipe.label_by_steps else ():
            if not find_matching_indices(known_labels, [label]).size:
                raise InputError(f'No row has the label "{label}".{format_hint_suffix(label, known_labels)}')
        selected_samples = [
            sample
            for sample, label_set in zip(samples, label_sets, strict=True)
            if label_set.isdisjoint(skipped_labels)
        ]
        classes = list(dict(recipe.classes))
        unmapped_labels = {resolve_class(sample.label, recipe.classes) for sample in selected_samples} - {
            *map(normalize_label, classes)
        }
        if recipe.only_these_classes and unmapped_labels:
            raise InputError(
                f"The recipe does not map these labels to {' or '.join(classes)}: "
                f"{', '.join(sorted(unmapped_labels)[:20])}.\nMap them with --merge CLASS=LABEL,LABEL."
            )
        return selected_samples


def _select_entry_name(entries: Mapping[str, Any], name: str | None, description: str) -> str:
    """Return `name`, which must be a key of `entries`, or the first key if `name` is None."""
    if name is not None and name not in entries:
        raise InputError(f'The recipe has no {description} "{name}".{format_hint_suffix(name, entries)}')
    return name or next(iter(entries))
