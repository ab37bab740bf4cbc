"""The entry point of training, for `hemiflow train` and `hemiflow.train`."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hemiflow.engine.files import make_file_exists_error, translate_write_errors
from hemiflow.learning.recipe import read_recipe
from hemiflow.training.batch_extraction import extract_all_features
from hemiflow.training.comparison import compare_variants
from hemiflow.training.dataset import assemble_dataset
from hemiflow.training.labels import read_labels
from hemiflow.training.mirroring import is_mirroring_required
from hemiflow.training.options import TrainingOptions
from hemiflow.training.outputs import OUTPUT_FILE_NAMES, write_outputs


def train(
    recipe: str | PathLike[str],
    labels: str | PathLike[str],
    out: str | PathLike[str],
    *,
    cache: str | PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Extract features, cross-validate and fit a model, as `hemiflow train` does.

    Args:
        recipe: The name of a built-in recipe, or the path of a recipe file.
        labels: The path of the labels CSV file.
        out: The output directory for the evaluation, the predictions and the model.
        cache: The feature cache directory. The default is `feature-cache` beside `labels`.
        progress: Whether to display progress bars.
        **options: The command's options: `label`, `merge`, `skip`, `features`, `preparation`, `classifier`, `full`
            and `shuffle`.

    Returns:
        The content of evaluation.json.

    Raises:
        HemiflowError: The recipe, options or labels are invalid, or an output file exists or cannot be written.
    """
    training_options = TrainingOptions.from_mapping(options)
    labels_path = Path(labels).expanduser()
    output_directory = Path(out).expanduser()
    resolved_recipe = training_options.apply_to_recipe(read_recipe(fspath(recipe)))
    variants = training_options.list_variants(resolved_recipe)
    for file_name in OUTPUT_FILE_NAMES:
        if (output_directory / file_name).exists():
            raise make_file_exists_error(output_directory / file_name)
    label_table = read_labels(
        labels_path, resolved_recipe.label, is_label_required=not resolved_recipe.label_by_steps
    )
    label_table.samples = training_options.select_samples(label_table.samples, resolved_recipe)
    with translate_write_errors(output_directory):
        output_directory.mkdir(0o700, parents=True, exist_ok=True)

    cache_directory = Path(cache or labels_path.with_name("feature-cache"))
    sample_features = extract_all_features(
        resolved_recipe, label_table, cache_directory, show_progress=progress
    )
    is_mirroring_enabled = is_mirroring_required(resolved_recipe, [sample for sample, _ in sample_features])
    resolved_recipe = resolved_recipe.model_copy(update={"mirror": is_mirroring_enabled})
    # Feature groups are compared on the same samples, so each sample needs the features of every group.
    feature_groups = (
        resolved_recipe.features
        if resolved_recipe.rank_against
        else dict.fromkeys(variant.features for variant in variants)
    )
    patterns = [pattern for group in feature_groups for pattern in resolved_recipe.features[group]]
    dataset = assemble_dataset(
        resolved_recipe, patterns, sample_features, label_table, training_options.skipped_labels
    )
    if training_options.shuffle:
        dataset = dataset.shuffle_labels()

    training_result = compare_variants(resolved_recipe, dataset.examples, variants, show_progress=progress)
    return write_outputs(output_directory, Path(recipe).stem, resolved_recipe, dataset, training_result)
