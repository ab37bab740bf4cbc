"""Tests of the feature nodes against the papers' definitions."""

import numpy as np
import pandas as pd
import pytest
from helpers.examinations import make_ground_truth_faces

from hemiflow import Graph
from hemiflow.face.anatomy import MIRROR_INDICES_68
from hemiflow.face.features.examination import FEATURES
from hemiflow.face.features.parra import compute_symmetry_features
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.subject import Subject
from hemiflow.learning.recipe import find_matching_indices, read_recipe

RATIO_INDICES = [3, 8, 9, 10, 11, 12, 13, 15, 16, 17, 24]
ANGLE_AND_SLOPE_INDICES = [0, 1, 2, 4, 5, 6, 7, 14, 22]


def make_symmetric_landmarks():
    points = make_ground_truth_faces(Subject("none", sway=0))[0].landmarks68()
    return (points + points[MIRROR_INDICES_68] * (-1, 1)) / 2


def test_symmetric_face_has_unit_ratios_and_zero_angles():
    features = np.array(compute_symmetry_features(make_symmetric_landmarks()))
    assert features[RATIO_INDICES] == pytest.approx(1)
    assert features[ANGLE_AND_SLOPE_INDICES] == pytest.approx(0, abs=1e-9)
    assert features[23] == pytest.approx(90)


def test_symmetry_features_match_manual_values_for_asymmetric_face():
    points = make_symmetric_landmarks()
    width = points[54, 0] - points[48, 0]
    points[54, 1] += width
    points[[43, 44]] = (points[[43, 44]] + points[[47, 46]]) / 2
    features = compute_symmetry_features(points)
    assert features[14] == pytest.approx(45)
    assert features[11:14] == pytest.approx([0.5] * 3)
    assert features[27] == pytest.approx(
        np.linalg.norm(points[57] - points[8]) / np.linalg.norm(points[0] - points[16])
    )


@pytest.mark.parametrize("level", ["eyes", "jaw"])
def test_symmetry_features_are_similarity_invariant_and_mirroring_changes_only_f23(level):
    points = Renderer(3, (640, 480)).landmarks(Subject("left", 0.2).expression("smile"))
    features = np.array(compute_symmetry_features(points, level))
    scaled_rotation = 2.5 * np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
    assert compute_symmetry_features(points @ scaled_rotation + 300, level) == pytest.approx(
        features, abs=1e-9
    )
    features[23] = 180 - features[23]
    assert compute_symmetry_features(points[MIRROR_INDICES_68] * (-1, 1), level) == pytest.approx(
        features, abs=1e-9
    )


def test_recipe_feature_counts_match_papers(cohort):
    def count_features(recipe_name, channel_names):
        return [
            len(find_matching_indices(channel_names, group))
            for group in read_recipe(recipe_name).features.values()
        ]

    streams = {
        graph: Graph.load(graph).check(source=cohort.with_name("0.csv"))
        for graph in ("parra", "gogu", "movement")
    }
    assert count_features("symmetry-29", streams["parra"]["features"].names) == [29, 19, 15]
    assert count_features("fused-detect", streams["gogu"]["features"].names) == [504, 270, 210, 24]
    assert count_features("movement", streams["movement"]["features"].names) == [9, 17]
    assert count_features("fau-ensemble", FEATURES) == [41]


def compute_reference_fused_features(table):
    table = table.iloc[::5]

    def get_landmark(index):
        if index > 67:
            return (
                (get_landmark(36) + get_landmark(39)) / 2
                if index == 68
                else (get_landmark(42) + get_landmark(45)) / 2
            )
        return table[[f"x_{index}", f"y_{index}"]].set_axis(["x", "y"], axis=1)

    def compute_norm(vectors):
        return np.hypot(vectors.x, vectors.y)

    landmark_pairs = (
        "17-68 19-68 21-39 39-30 68-48 30-48 48-51 48-54 50-58 48-8 30-51 51-57 26-69 24-69 22-42 42-30"
    )
    eye_distance, signals = compute_norm(get_landmark(68) - get_landmark(69)), {}
    for number, pair in enumerate(f"{landmark_pairs} 69-54 30-54 54-51 52-56 54-8".split(), start=1):
        start_index, end_index = map(int, pair.split("-"))
        signals[f"d{number}"] = (
            compute_norm(get_landmark(start_index) - get_landmark(end_index)) / eye_distance
        )
    for index in (19, 24, 30, 38, 44, 48, 54):
        signals[f"displacement_{index}"] = compute_norm(get_landmark(index).diff()) / eye_distance
        signals[f"velocity_{index}"] = 6 * signals[f"displacement_{index}"]
        signals[f"acceleration_{index}"] = 6 * signals[f"velocity_{index}"].diff()
    for name, contour in (
        ("eye_right", range(36, 42)),
        ("eye_left", range(42, 48)),
        ("mouth", range(48, 60)),
    ):
        edges = zip(map(get_landmark, contour), map(get_landmark, [*contour[1:], contour[0]]), strict=True)
        signals[f"area_{name}"] = (
            sum(start.x * end.y - start.y * end.x for start, end in edges).abs() / 2 / eye_distance**2
        )
    for name in table.filter(regex="^AU"):
        signals[name[:4].lower() + {"c": "_present", "r": "_intensity"}[name[-1]]] = table[name]
    signals |= {f"gaze_{axis}_deg": np.degrees(table[f"gaze_angle_{axis}"]) for axis in "xy"}
    frame = pd.DataFrame(signals | {"blinks_left": 0.0, "blinks_right": 0.0})
    centered, std = frame - frame.mean(), frame.std(ddof=0)
    statistics = {
        "mean": frame.mean(),
        "std": std,
        "max": frame.max(),
        "rms": (frame**2).mean() ** 0.5,
        "skewness": (centered**3).mean() / std**3,
        "kurtosis": (centered**4).mean() / std**4 - 3,
    }
    return {
        f"{name}_{statistic}": value
        for statistic, values in statistics.items()
        for name, value in values.items()
    }


def test_fused_features_of_openface_file_match_pandas_reference(shared_data, tmp_path):
    path = shared_data / "openface" / "frown.csv"
    *_, last_row = Graph.load("gogu").stream("features", source=path, out=tmp_path)
    expected = compute_reference_fused_features(pd.read_csv(path, skipinitialspace=True))
    assert len(expected) == 504
    assert len(last_row) - 1 == 504
    # Faces store their landmarks in single precision.
    assert {name: last_row[name] for name in expected} == pytest.approx(
        expected, rel=1e-3, abs=1e-4, nan_ok=True
    )


def test_gaze_is_computed_from_vectors_in_old_openface_layout(shared_data):
    graph = Graph().add("video", "openface", path=shared_data / "openface" / "old-layout.csv", rate=30)
    first_row = next(graph.stream("video.action_units"))
    assert (first_row["gaze_x_deg"], first_row["gaze_y_deg"]) == pytest.approx((-0.44, 3.72), abs=0.01)


def test_estimated_action_units_are_named_as_estimates_and_detect_movements(cohort, tmp_path):
    rows = list(Graph.load("gogu").stream("action_units", source=cohort.with_name("0.csv"), out=tmp_path))
    assert all("estimate" in name for name in rows[0] if name != "time_s")
    for unit, time_s in {"01": 3, "45": 5, "12": 9}.items():
        assert rows[10 * time_s][f"au{unit}_present_estimate"] == 1
        assert rows[5][f"au{unit}_present_estimate"] == 0


def test_blinks_are_counted_separately_for_each_eye(cohort, tmp_path):
    rows = list(Graph.load("gogu").stream("signals", source=cohort.with_name("1.csv"), out=tmp_path))
    assert max(row["blinks_right"] for row in rows) > 0
    assert max(row["blinks_left"] for row in rows) == 0
