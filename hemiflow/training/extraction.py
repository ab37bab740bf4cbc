"""Extracts a sample's features with the same graph nodes that compute them at inference."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from hemiflow.engine.errors import InputError, format_hint_suffix
from hemiflow.engine.items import Signal, to_item_list
from hemiflow.engine.runtime.plan import Plan
from hemiflow.engine.runtime.runner import Run
from hemiflow.face.geometry import Array
from hemiflow.face.guidance.items import Assessment
from hemiflow.face.guidance.steps_file import read_steps
from hemiflow.face.movements import Step
from hemiflow.graph import Graph
from hemiflow.learning.examples import Indices
from hemiflow.learning.feature_method import FeatureMethod, describe_method
from hemiflow.learning.missing_values import MissingValuePolicy
from hemiflow.learning.recipe import Recipe, find_matching_indices
from hemiflow.media.recording import RECORDING_SUFFIX
from hemiflow.sources.photos import PHOTO_SUFFIXES
from hemiflow.sources.table import TableSource
from hemiflow.training.labels import Sample

# The interval in which a movement is assumed to be sustained, as fractions of its step's duration.
_HOLD_START_FRACTION = 0.3
_HOLD_END_FRACTION = 0.75


@dataclass(frozen=True)
class ExtractedFeatures:
    """One sample's feature `rows`, of shape (row_count, channel_count), with their provenance."""

    channels: list[str]
    rows: Array
    is_augmented: list[bool]
    movements: list[str]
    """Each row's movement if the recipe has `label_by_steps`; otherwise empty strings."""
    method: FeatureMethod
    is_simulated: bool
    landmark_source: str
    """`table` if the landmarks come from another tool, or else `own`."""
    diagnostic_note: str
    """The findings and node notes about the face, reported if the sample is excluded."""

    def select_rows(self, indices: Indices) -> Self:
        """Return a copy with only the rows at `indices`."""
        is_augmented = [self.is_augmented[index] for index in indices]
        movements = [self.movements[index] for index in indices]
        return replace(self, rows=self.rows[indices], is_augmented=is_augmented, movements=movements)

    def get_conditions(self, recipe: Recipe) -> dict[str, float]:
        """Return the first row's values of the channels in `recipe.same_for_all`, or {} if there are no rows."""
        indices = find_matching_indices(self.channels, recipe.same_for_all) if len(self.rows) else ()
        return {self.channels[index]: float(self.rows[0, index]) for index in indices}


def build_feature_plan(recipe: Recipe, parameters: dict[str, Any], *, check_only: bool = False) -> Plan:
    """Plan the graph of `recipe`, pruned to the nodes upstream of the features, so that it writes no files.

    Args:
        recipe: The recipe that names the graph and its feature node.
        parameters: The graph's parameters. Undeclared names and None values are ignored.
        check_only: Only validate the graph: allow missing parameters, and do not prune.

    Raises:
        InputError: The graph lacks a required parameter, or the feature node is absent or outputs no signals.
    """
    graph = Graph.load(recipe.graph, **recipe.params)
    declared_parameters = graph.get_parameter_help()
    if "source" not in declared_parameters or (
        parameters.get("mirrored") and "mirrored" not in declared_parameters
    ):
        raise InputError(
            f'The graph {recipe.graph} needs the parameters "source" and "mirrored" to be trained on.'
        )
    parameters = {"out": "unused", **parameters}
    plan = graph.build_plan(
        {name: parameters[name] for name in declared_parameters if parameters.get(name) is not None},
        allow_missing_parameters=check_only,
    )
    if check_only:
        return plan
    if omission_reason := next(
        (reason for reason, names in plan.omitted_nodes.items() if recipe.node in names), None
    ):
        raise InputError(f"{omission_reason}, which this recipe needs.")
    if recipe.node not in plan.ports or plan.ports[recipe.node].stream.kind is not Signal:
        signal_nodes = [
            name for name, port in plan.ports.items() if port.stream.kind is Signal and "." not in name
        ]
        message = (
            f'With this source, the graph {recipe.graph} has no node "{recipe.node}" that outputs signals.'
        )
        raise InputError(f"{message}{format_hint_suffix(recipe.node, signal_nodes)}")
    required_nodes = {plan.ports[recipe.node].stream.name.partition(".")[0]}
    for name in reversed(plan.nodes):
        required_nodes.update(
            input_name.partition(".")[0] for input_name in plan.nodes[name].inputs if name in required_nodes
        )
    steps = {name: step for name, step in plan.steps.items() if name in required_nodes}
    return replace(plan, output_directory=None, steps=steps, nodes={name: plan.nodes[name] for name in steps})


def extract_file_features(
    recipe: Recipe, sample: Sample, temporary_directory: str | None = None
) -> ExtractedFeatures:
    """Extract the features of `recipe` from the file of `sample`, subsampled to `recipe.rows` per file or step.

    With `recipe.rotations`, a photo has one row per angle. The rotated images are written to `temporary_directory`.
    """
    assert isinstance(sample.source, Path)
    suffix = sample.source.suffix.lower()
    if recipe.rotations and suffix in PHOTO_SUFFIXES:
        return _extract_rotated_photo_features(recipe, sample.source, sample.is_mirrored, temporary_directory)
    # A recording is already unmirrored, so `is_mirrored=False` is treated as unspecified.
    is_mirrored = sample.is_mirrored or None if suffix == RECORDING_SUFFIX else sample.is_mirrored
    times, extracted = _run_feature_graph(
        recipe, {"source": sample.source, "mirrored": is_mirrored, "steps": sample.steps_path}
    )
    if recipe.label_by_steps:
        return _select_rows_by_steps(
            recipe, extracted, times, read_steps(sample.steps_path) if sample.steps_path else None
        )
    return extracted.select_rows(_select_evenly_spaced(_find_most_complete_rows(extracted.rows), recipe.rows))


def extract_landmark_features(recipe: Recipe, samples: Sequence[Sample]) -> list[ExtractedFeatures]:
    """Extract the features of `recipe` in one run, for 68-landmark `samples` that have the same `is_mirrored`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "points.csv"
        header = ",".join(["row", *(f"{axis}_{index}" for index in range(68) for axis in "xy")])
        landmarks = np.reshape([np.asarray(sample.source) for sample in samples], (len(samples), -1))
        np.savetxt(
            path, np.c_[np.arange(len(landmarks)), landmarks], delimiter=",", header=header, comments=""
        )
        times, extracted = _run_feature_graph(recipe, {"source": path, "mirrored": samples[0].is_mirrored})
    boundaries = np.searchsorted(times, np.arange(len(samples) + 1))
    return [
        replace(extracted, diagnostic_note="").select_rows(np.arange(start, end))
        for start, end in pairwise(boundaries)
    ]


def _run_feature_graph(recipe: Recipe, parameters: dict[str, Any]) -> tuple[Array, ExtractedFeatures]:
    """Run the graph of `recipe` with `parameters`, and return each row's time in seconds and the features."""
    plan = build_feature_plan(recipe, parameters)
    feature_port = plan.ports[recipe.node]
    run = Run(plan)
    examination_ports = [
        plan.ports[name] for name in plan.steps if plan.ports[name].stream.kind is Assessment
    ]
    signals, notes = [], []
    for _ in run.iterate_passes():
        signals += to_item_list(feature_port.upstream.result)
        notes += [
            assessment.result.verdict.finding
            for port in examination_ports
            for assessment in to_item_list(port.upstream.result)
        ]
    channel_names = feature_port.stream.names
    rows = np.reshape([signal.values for signal in signals], (-1, len(channel_names)))
    missing_is_zero = [
        channel_names[index] for index in find_matching_indices(channel_names, recipe.missing_is_zero)
    ]
    rows = MissingValuePolicy(channel_names, missing_is_zero).clean_rows(rows)
    method = describe_method(plan.nodes, [feature_port.stream.name])
    is_simulated = run.context.source_metadata.is_simulated
    landmark_source = (
        "table" if any(isinstance(step.node, TableSource) for step in plan.steps.values()) else "own"
    )
    notes += [node.notes.get("face", "") for node in run.get_status().nodes.values()]
    diagnostic_note = " ".join(filter(None, notes))
    extracted = ExtractedFeatures(
        channel_names,
        rows,
        [False] * len(rows),
        [""] * len(rows),
        method,
        is_simulated,
        landmark_source,
        diagnostic_note,
    )
    return np.array([signal.time for signal in signals]), extracted


def _extract_rotated_photo_features(
    recipe: Recipe, path: Path, is_mirrored: bool | None, temporary_directory: str | None
) -> ExtractedFeatures:
    """Track the photo at `path` at each angle. The rotation affects the features only through the tracker."""
    from PIL import Image

    from hemiflow.media.photo import read_photo

    photo = Image.fromarray(read_photo(path, 0.0, is_mirrored).rgb())
    with tempfile.TemporaryDirectory(dir=temporary_directory) as directory:
        for index, angle_degrees in enumerate((0, *recipe.rotations)):
            photo.rotate(angle_degrees, Image.Resampling.BICUBIC).save(Path(directory) / f"{index:02}.bmp")
        # `read_photo` has applied `is_mirrored`, so the recipe's `mirrored` parameter must not flip it again.
        times, extracted = _run_feature_graph(
            recipe, {"source": directory, "mirrored": None if is_mirrored is None else False}
        )
    return replace(extracted, is_augmented=(times > 0).tolist())


def _select_rows_by_steps(
    recipe: Recipe, extracted: ExtractedFeatures, times: Array, steps: Sequence[Step] | None
) -> ExtractedFeatures:
    """Select the rows in which the movement of each of `steps` is sustained, and label them with it.

    If `steps` is None, select from the quartile of rows with the largest norm, to which the file's label applies.
    """
    complete_indices = _find_most_complete_rows(extracted.rows)
    if steps is None:
        indices_by_norm = complete_indices[
            np.nansum(np.square(extracted.rows[complete_indices]), axis=1).argsort()
        ]
        return extracted.select_rows(
            _select_evenly_spaced(indices_by_norm[len(indices_by_norm) * 3 // 4 :], recipe.rows)
        )
    selected_indices, movements = [], []
    for step in steps:
        step_fractions = (times[complete_indices] - step.start_s) / (step.end_s - step.start_s)
        is_sustained = (step_fractions >= _HOLD_START_FRACTION) & (step_fractions <= _HOLD_END_FRACTION)
        step_indices = _select_evenly_spaced(complete_indices[is_sustained], recipe.rows).tolist()
        selected_indices += step_indices
        movements += [step.movement] * len(step_indices)
    return replace(extracted.select_rows(np.array(selected_indices, np.intp)), movements=movements)


def _find_most_complete_rows(rows: Array) -> Indices:
    """Return the indices of the `rows` with the most finite values: those with a valid face and a full window."""
    finite_counts = np.isfinite(rows).sum(axis=1)
    return np.flatnonzero(finite_counts == finite_counts.max(initial=1))


def _select_evenly_spaced(indices: Indices, max_count: int) -> Indices:
    return indices[np.linspace(0, len(indices) - 1, min(max_count, len(indices))).astype(np.intp)]
