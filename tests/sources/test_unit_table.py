"""Tests of the builtin graphs on CSV files of animation units."""

import json

import numpy as np
import pytest
from helpers.examinations import make_graded_movements
from helpers.files import parse_float_column, read_csv_rows, read_manifest, write_dedented_text

from hemiflow import Graph, HemiflowError
from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES, KINECT_SDK_NAMES

FAU_NAMES = [f"FAU{number}" for number in range(1, 18)]
SDK_NAMES = list(KINECT_SDK_NAMES.values())
MOVEMENTS = make_graded_movements(brow=(0.4, 1), eye=(0.4, 1), smile=(0.4, 1))
UNIT_ROWS = [
    peak_units * (10 <= frame_index < 50) for _, peak_units in MOVEMENTS for frame_index in range(60)
]
"""2 s of each movement at 30 Hz, with the left side at 40% strength."""


def write_unit_table(
    path,
    column_names=FAU_NAMES,
    *,
    rows=UNIT_ROWS,
    time_column=("time_s", lambda row_index: f"{row_index / 30:.4f}"),
    **extra_columns,
):
    """Write `rows` of animation units to `path`, and return it.

    `time_column` is a (name, formatter) pair or None, and `extra_columns` maps names to formatters. A formatter
    returns the cell for a row index.
    """
    formatters_by_column = dict([time_column] if time_column else []) | extra_columns
    lines = [[*formatters_by_column, *column_names]] + [
        [*(format_cell(row_index) for format_cell in formatters_by_column.values()), *units]
        for row_index, units in enumerate(rows)
    ]
    return write_dedented_text(path, "".join(",".join(map(str, line)) + "\n" for line in lines))


def run_graph(graph_name, source, **params):
    """Run a builtin graph on `source`, and return its new output directory."""
    output_directory = source.parent / f"{graph_name}{len(list(source.parent.iterdir()))}"
    Graph.load(graph_name).run(source=source, out=output_directory, **params)
    return output_directory


def assess_source(source, **params):
    return json.loads((run_graph("assess", source, **params) / "report.json").read_text())


@pytest.mark.parametrize(
    "column_names",
    [
        FAU_NAMES,
        SDK_NAMES,
        ANIMATION_UNIT_NAMES,
        [f"FaceShapeAnimations.{name}" for name in SDK_NAMES],
        [f"AU_{name}" for name in SDK_NAMES],
        [f"FAU {number:02} ({name})" for number, name in enumerate(SDK_NAMES, start=1)],
    ],
)
def test_unit_table_is_assessed_with_each_column_naming_scheme(tmp_path, column_names):
    report = assess_source(
        write_unit_table(
            tmp_path / "units.csv", column_names[::-1], rows=[units[::-1] for units in UNIT_ROWS]
        )
    )
    assert report["category"] == "left_moderate"
    assert report["gaber"]["units_from"] == "table"
    assert report["gaber"]["grades"]["smile"] == {"left": 3.6, "right": 9}
    assert report["movements"]["smile"]["left_mm"] is None


def test_sides_are_swapped_when_mirrored(tmp_path):
    report = assess_source(write_unit_table(tmp_path / "units.csv"), mirrored=True)
    assert report["category"] == "right_moderate"
    assert "exchanged" in report["assumed"]["sides"]


@pytest.mark.parametrize(
    "time_column",
    [
        None,
        ("Frame", lambda row_index: row_index + 1),
        ("Time", lambda row_index: row_index / 30),
        ("Time (ms)", lambda row_index: round(row_index * 1000 / 30)),
        ("Timestamp", lambda row_index: 1_800_000_000_000 + round(row_index * 1000 / 30)),
        ("Timestamp", lambda row_index: 1_800_000_000 + row_index / 30),
        ("RelativeTime", lambda row_index: 4_321_000_000_000 + row_index * 333_333),
        ("RelativeTime", lambda row_index: f"01:12:{20 + row_index / 30:010.7f}"),
        (
            "Time",
            lambda row_index: (
                f"1/31/2027 {'12:59' if row_index < 60 else '1:00'}:{(58 + row_index / 30) % 60:06.3f} PM"
            ),
        ),
        ("Time", lambda row_index: f"2027-01-31T14:30:{20 + row_index / 30:06.3f}+01:00"),
        ("Time", lambda row_index: f"2027-01-31 14:30:{20 + row_index / 30:06.3f}"),
    ],
)
def test_time_column_is_converted_to_seconds_for_each_format(tmp_path, time_column):
    output_directory = run_graph("measure", write_unit_table(tmp_path / "units.csv", time_column=time_column))
    assert parse_float_column(read_csv_rows(output_directory / "units.csv"), "time_s") == pytest.approx(
        np.arange(240) / 30, abs=1e-3
    )


def test_units_are_nan_in_untracked_rows(tmp_path):
    output_directory = run_graph(
        "measure", write_unit_table(tmp_path / "units.csv", IsFaceTracked=lambda row_index: row_index != 5)
    )
    assert np.flatnonzero(
        np.isnan(parse_float_column(read_csv_rows(output_directory / "units.csv"), "au_jaw_open"))
    ).tolist() == [5]


@pytest.mark.parametrize(
    ("table_options", "message"),
    [
        ({"column_names": [*SDK_NAMES[:-1], "Puff"]}, r"no column for RightcheekPuff \(FAU17\)"),
        ({"column_names": [f"FAU{number}" for number in range(17)]}, "number them differently"),
        ({"column_names": [f"AU{number}" for number in range(1, 18)]}, "number them differently"),
        ({"rows": [100 * units for units in UNIT_ROWS]}, r":72: .* divide them by 100"),
        ({"rows": []}, "no rows"),
        ({"time_column": ("Time", lambda row_index: row_index)}, "unit is ambiguous"),
        ({"time_column": ("Time", lambda row_index: "at 2:3")}, "is not a time"),
        (
            {"time_column": ("Time", lambda row_index: f"14:30:{row_index // 30:02}")},
            "distinct values of",
        ),
        ({"time_column": ("time_s", lambda row_index: row_index % 150)}, ":152: time decreases"),
        ({"TrackingId": lambda row_index: row_index % 2}, ":4: two people"),
    ],
)
def test_invalid_or_ambiguous_table_is_rejected(tmp_path, table_options, message):
    with pytest.raises(HemiflowError, match=message):
        run_graph("measure", write_unit_table(tmp_path / "units.csv", **table_options))


def test_graphs_omit_nodes_that_need_faces_for_unit_table(tmp_path):
    source = write_unit_table(tmp_path / "units.csv")
    assert {path.name for path in run_graph("measure", source).iterdir()} == {
        "run.json",
        "units.csv",
        "unit_windows.csv",
    }
    [(reason, nodes)] = (
        Graph.load("monitor")
        .build_plan({"source": source}, allow_missing_parameters=True)
        .omitted_nodes.items()
    )
    assert reason == '"video" outputs no frames or faces'
    assert {"face", "measures", "frames_csv", "blinks", "alerts"} <= set(nodes)


def test_recording_with_only_units_replays_to_same_report(tmp_path):
    source = write_unit_table(tmp_path / "units.csv")
    recording = run_graph("monitor", source, record=True, serve=False) / "recording.hemiflow"
    second_recording = run_graph("monitor", recording, record=True, serve=False) / "recording.hemiflow"
    assert assess_source(second_recording) == assess_source(source)
    assert read_manifest(second_recording.parent)["frames"]["processed"] == len(UNIT_ROWS)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"landmarks": True}, '"points" is explicitly enabled, but "video" outputs no frames or faces'),
        ({"video": True}, '"annotated_mp4" is explicitly enabled'),
        ({"webhook": "https://localhost/alerts"}, '"webhook" is explicitly enabled'),
        ({"units": "video"}, "the source has no faces"),
    ],
)
def test_check_fails_when_requested_output_needs_faces(tmp_path, params, message):
    with pytest.raises(HemiflowError, match=message) as error_info:
        Graph.load("assess").check(source=write_unit_table(tmp_path / "units.csv"), **params)
    assert len(error_info.value.mistakes) == 1


@pytest.mark.parametrize("graph_name", ["measure", "assess"])
def test_graph_rejects_table_of_unrelated_signals(tmp_path, graph_name):
    source = write_dedented_text(tmp_path / "weather.csv", "time_s,rain\n0,1\n1,2\n")
    with pytest.raises(
        HemiflowError, match='expects frames or faces, but "video" outputs signals'
    ) as error_info:
        run_graph(graph_name, source)
    assert len(error_info.value.mistakes) == 1


def test_video_units_are_opt_in_and_not_replayed_as_sensor_units(tmp_path):
    assert "units" not in Graph.load("assess").check(source="simulated")
    with pytest.raises(HemiflowError, match="the source has none"):
        Graph.load("assess").check(source="simulated", units="sensor")
    recording = tmp_path / "all.hemiflow"
    graph = Graph.load("measure").add("recording", "recording", "*", path=recording)
    graph.run(source="simulated", duration="0.2s", units="video", out=tmp_path / "out")
    assert list(read_csv_rows(tmp_path / "out" / "units.csv")[0]) == ["time_s", *ANIMATION_UNIT_NAMES]
    assert "units" not in Graph.load("assess").check(source=recording)
