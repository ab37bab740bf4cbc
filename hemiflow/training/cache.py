"""The feature cache: one file per sample, named by a hash of all inputs to its features. It is safe to delete."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hemiflow.engine.errors import OutputError
from hemiflow.engine.files import write_result_atomically
from hemiflow.engine.runtime.plan import Plan
from hemiflow.learning.recipe import Recipe
from hemiflow.training.extraction import ExtractedFeatures
from hemiflow.training.labels import Sample
from hemiflow.training.source_files import list_source_files

_FEATURE_RECIPE_FIELDS = {"params", "node", "label_by_steps", "rows", "rotations", "missing_is_zero"}


def compute_content_hash(source: Path | np.ndarray) -> str:
    """Return the SHA-256 of the file, directory or array `source`. It ignores the path, so it detects duplicates."""
    if not isinstance(source, Path):
        return hashlib.sha256(source.tobytes()).hexdigest()
    if source.is_dir():
        return _hash_json([compute_content_hash(path) for path in sorted(source.iterdir()) if path.is_file()])
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_cache_path(
    cache_directory: Path, recipe: Recipe, plan: Plan, sample: Sample, content_hash: str
) -> Path:
    """Return the file in `cache_directory` for the features of `sample`, whose source has `content_hash`.

    The name also depends on `recipe`, the nodes of `plan`, and the modification times of their source files.
    """
    # Edited code, or a new installation of the same version, may produce different features.
    source_files = list_source_files(type(step.node) for step in plan.steps.values())
    modification_times = [path.stat().st_mtime_ns for path in source_files]
    node_descriptions = {name: node.to_dict() for name, node in plan.nodes.items()}
    nodes_json = json.dumps(node_descriptions, default=str).replace(json.dumps(str(sample.source)), "")
    steps_hash = compute_content_hash(sample.steps_path) if sample.steps_path else None
    key = [
        version("hemiflow"),
        modification_times,
        nodes_json,
        recipe.model_dump(include=_FEATURE_RECIPE_FIELDS),
        content_hash,
        steps_hash,
        sample.is_mirrored,
    ]
    return cache_directory / f"{_hash_json(key)[:32]}.json"


def read_cached_features(path: Path) -> ExtractedFeatures | None:
    """Return the features cached at `path`, or None if the file is missing or invalid."""
    with suppress(OSError, ValueError, TypeError, LookupError):
        document = json.loads(path.read_bytes())
        document["rows"] = np.reshape(np.array(document["rows"], float), (-1, len(document["channels"])))
        document["method"] = [tuple(node) for node in document["method"]]
        return ExtractedFeatures(**document)
    return None


def write_cached_features(path: Path, extracted: ExtractedFeatures) -> None:
    """Cache `extracted` at `path`. Write errors are ignored, since the cache is optional."""
    with suppress(OutputError):
        write_result_atomically(
            path, json.dumps(asdict(extracted) | {"rows": extracted.rows.tolist()}).encode()
        )


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
