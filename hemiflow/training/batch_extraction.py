"""Extracts the features of all samples in parallel, with caching. A sample that fails is excluded with its reason."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from hemiflow.engine.errors import HemiflowError, InputError
from hemiflow.learning.recipe import Recipe
from hemiflow.training.cache import (
    compute_cache_path,
    compute_content_hash,
    read_cached_features,
    write_cached_features,
)
from hemiflow.training.extraction import (
    ExtractedFeatures,
    build_feature_plan,
    extract_file_features,
    extract_landmark_features,
)
from hemiflow.training.labels import LabelTable, Sample, format_exclusions
from hemiflow.training.parallel import run_parallel_jobs

SampleFeaturePairs = list[tuple[Sample, ExtractedFeatures]]


def extract_all_features(
    recipe: Recipe, label_table: LabelTable, cache_directory: Path, *, show_progress: bool
) -> SampleFeaturePairs:
    """Return each usable sample of `label_table` with the features that `recipe` defines.

    Unreadable, duplicate and incompatible samples are added to `label_table.exclusions`. Features of files are cached
    in `cache_directory`. With `show_progress`, a progress bar is displayed.

    Raises:
        InputError: The recipe's graph lacks a required parameter, or no sample is usable.
    """
    build_feature_plan(recipe, {}, check_only=True)
    file_samples = [sample for sample in label_table.samples if isinstance(sample.source, Path)]
    # The parent process owns the directory for rotated photos, since a killed worker cannot clean up.
    with TemporaryDirectory() as temporary_directory:
        jobs = [(recipe, sample, cache_directory, temporary_directory) for sample in file_samples]
        results = run_parallel_jobs(
            _load_or_extract_features, jobs, "Computing features" if show_progress else None
        )
    results_by_line = {
        sample.line_number: features_or_reason
        for sample, features_or_reason in zip(file_samples, results, strict=True)
    }
    for is_mirrored in (True, False):
        landmark_samples = [
            sample
            for sample in label_table.samples
            if sample.line_number not in results_by_line and bool(sample.is_mirrored) == is_mirrored
        ]
        for sample, extracted in zip(
            landmark_samples,
            extract_landmark_features(recipe, landmark_samples) if landmark_samples else (),
            strict=True,
        ):
            results_by_line[sample.line_number] = compute_content_hash(sample.source), extracted
    sample_features: SampleFeaturePairs = []
    first_line_by_key: dict[tuple[str, Path | None, bool], int] = {}
    for sample in label_table.samples:
        content_hash, features_or_reason = results_by_line[sample.line_number]
        first_line = first_line_by_key.setdefault(
            (content_hash, sample.steps_path, bool(sample.is_mirrored)), sample.line_number
        )
        if isinstance(features_or_reason, str):
            label_table.exclude_sample(sample, features_or_reason)
        elif first_line != sample.line_number:
            label_table.exclude_sample(sample, f"It is a copy of line {first_line}.")
        else:
            sample_features.append((sample, features_or_reason))
    if not sample_features:
        raise InputError(
            f"No usable samples: every sample was excluded.{format_exclusions(label_table.exclusions)}"
        )
    return _filter_majority_signature(recipe, sample_features, label_table)


def _load_or_extract_features(
    recipe: Recipe, sample: Sample, cache_directory: Path, temporary_directory: str
) -> tuple[str, ExtractedFeatures | str]:
    """Return the content hash and features of `sample`, or "" and the error message if extraction fails."""
    try:
        content_hash = compute_content_hash(sample.source)
        cache_path = compute_cache_path(
            cache_directory,
            recipe,
            build_feature_plan(recipe, {"source": sample.source}),
            sample,
            content_hash,
        )
        if (extracted := read_cached_features(cache_path)) is None:
            write_cached_features(
                cache_path, extracted := extract_file_features(recipe, sample, temporary_directory)
            )
    except (HemiflowError, OSError) as error:
        return "", str(error)
    return content_hash, extracted


def _filter_majority_signature(
    recipe: Recipe, sample_features: SampleFeaturePairs, label_table: LabelTable
) -> SampleFeaturePairs:
    """Exclude samples whose channels, method or conditions differ from the most frequent combination.

    Otherwise a classifier could learn which tool produced a file instead of its class.
    """
    signatures = [
        (tuple(extracted.channels), str(extracted.method), *extracted.get_conditions(recipe).items())
        for _, extracted in sample_features
    ]
    [(majority_signature, _)] = Counter(signatures).most_common(1)
    for (sample, extracted), signature in zip(sample_features, signatures, strict=True):
        if signature != majority_signature and len(extracted.rows):
            label_table.exclude_sample(
                sample, "It is of another kind than most, as OpenFace's or a Kinect's is to a video."
            )
        elif signature != majority_signature:
            label_table.exclude_sample(sample, "None of its features could be measured.")
    return [
        pair
        for pair, signature in zip(sample_features, signatures, strict=True)
        if signature == majority_signature
    ]
