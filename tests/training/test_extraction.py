"""Tests feature extraction from videos and photos."""

import numpy as np
import pytest
from helpers.media import write_clip
from PIL import Image

from hemiflow import Graph
from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.learning.recipe import read_recipe
from hemiflow.training.extraction import extract_file_features
from hemiflow.training.labels import Sample


@pytest.mark.parametrize("recipe_name", ["symmetry-29", "fused-detect", "sides"])
def test_live_features_equal_training_features(recipe_name, tmp_path):
    simulation = Simulation(Subject("left", 0.3), size=(400, 400))
    clip = write_clip(
        tmp_path / "clip.mp4", (simulation.frame(index / 6).rgb() for index in range(40)), rate=6
    )
    recipe = read_recipe(recipe_name)
    training_features = extract_file_features(recipe, Sample(2, "", "a", None, None, None, clip))
    live_stream = Graph.load(recipe.graph).stream("features", source=clip, out=tmp_path / "out")
    rows = np.array([[row[channel] for channel in training_features.channels] for row in live_stream])
    assert len(training_features.rows) >= 2
    for row in np.nan_to_num(training_features.rows):
        assert (np.nan_to_num(rows) == row).all(axis=1).any()


def test_photo_extraction_adds_rotated_rows_and_undoes_mirroring(tmp_path):
    image = Renderer(0, (400, 400)).picture(Subject("left", 0.1).expression("smile"), Pose())
    Image.fromarray(image).save(tmp_path / "unmirrored.png")
    Image.fromarray(image[:, ::-1]).save(tmp_path / "mirrored.png")
    unmirrored_features, mirrored_features = (
        extract_file_features(
            read_recipe("symmetry-29"), Sample(2, "", "a", None, is_mirrored, None, tmp_path / file_name)
        )
        for file_name, is_mirrored in (("unmirrored.png", None), ("mirrored.png", True))
    )
    assert unmirrored_features.is_augmented == [False, True, True]
    assert unmirrored_features.rows == pytest.approx(mirrored_features.rows)
    assert unmirrored_features.rows[1:, 14] == pytest.approx(unmirrored_features.rows[0, 14], rel=0.2)


def test_photo_is_flipped_at_most_once_if_row_or_recipe_sets_mirrored(tmp_path):
    image = Renderer(0, (400, 400)).picture(Subject("left", 0.1).expression("smile"), Pose())
    Image.fromarray(image).save(tmp_path / "unmirrored.png")
    Image.fromarray(image[:, ::-1]).save(tmp_path / "mirrored.png")
    recipe = read_recipe("sides").model_copy(update={"rotations": (5,), "params": {"mirrored": "true"}})
    for file_name, is_mirrored in (("mirrored.png", None), ("mirrored.png", True), ("unmirrored.png", False)):
        extracted = extract_file_features(
            recipe, Sample(2, "", "a", None, is_mirrored, None, tmp_path / file_name)
        )
        assert extracted.rows[0, extracted.channels.index("asymmetry_mouth_corner_y_mm")] < -3
