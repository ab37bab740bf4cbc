"""Tests which source edits invalidate the feature cache."""

import os
import tomllib
from pathlib import Path

import pytest
from helpers.files import write_dedented_text

from hemiflow.learning.recipe import read_recipe
from hemiflow.training.cache import compute_cache_path
from hemiflow.training.extraction import build_feature_plan
from hemiflow.training.labels import Sample
from hemiflow.training.source_files import list_source_files

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def get_sample_cache_path(tmp_path):
    """A function that returns the cache path of one sample, for a recipe whose features come from a custom node."""
    write_dedented_text(tmp_path / "custom.py", "def double(x):\n    return 2 * x\n")
    write_dedented_text(
        tmp_path / "graph.yaml",
        """
        params: {source: null}
        nodes:
          rows: {type: table, path: "${source}"}
          features: {type: "custom:double", in: rows}
        """,
    )
    (tmp_path / "custom_library").mkdir()
    (tmp_path / "custom_library" / "__init__.py").touch()
    recipe_path = write_dedented_text(
        tmp_path / "recipe.yaml", "graph: graph.yaml\nclassifiers: {only: {type: bayes}}\n"
    )
    source = write_dedented_text(tmp_path / "rows.csv", "time_s,x\n0,1\n")
    recipe, sample = read_recipe(str(recipe_path)), Sample(2, "", "a", None, None, None, source)
    plan = build_feature_plan(recipe, {"source": source})
    return lambda: compute_cache_path(tmp_path / "cache", recipe, plan, sample, "content hash")


def simulate_edit(monkeypatch, edited_path):
    """Report a new modification time for `edited_path`, which other test processes must not see."""
    real_stat = Path.stat

    def get_patched_stat(path, **options):
        result = real_stat(path, **options)
        return os.stat_result(result, {"st_mtime_ns": 1}) if path == edited_path else result

    monkeypatch.setattr(Path, "stat", get_patched_stat)


@pytest.mark.parametrize(
    "relative_path",
    ["face/measures.py", "face/tracking/tracker.py", "engine/windowing/statistics.py", "media/table.py"],
)
def test_cache_key_changes_after_edit_to_subpackage(relative_path, get_sample_cache_path, monkeypatch):
    original_path = get_sample_cache_path()
    simulate_edit(monkeypatch, REPOSITORY / relative_path)
    assert get_sample_cache_path() != original_path


@pytest.mark.parametrize(
    ("relative_path", "is_invalidated"),
    [("custom.py", True), ("custom_library/__init__.py", True), ("recipe.yaml", False)],
)
def test_cache_key_depends_only_on_code_beside_custom_node(
    relative_path, is_invalidated, get_sample_cache_path, tmp_path
):
    original_path = get_sample_cache_path()
    os.utime(tmp_path / relative_path, (1, 1))
    assert (get_sample_cache_path() != original_path) == is_invalidated


def test_source_files_cover_every_distributed_package():
    packages = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert sum(path.name == "__init__.py" for path in list_source_files([])) == len(packages)
