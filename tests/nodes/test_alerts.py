"""Tests of the `alerts` node and the `watch` graph."""

import csv

import numpy as np
import pytest
from helpers.measure_series import (
    invalidate_rows,
    make_blink,
    make_ground_truth_series,
    make_measure_series,
    make_smile,
)

from hemiflow import Graph
from hemiflow.engine.items import Gap
from hemiflow.testing import make_list_source

CLOSURE_ALERT = "incomplete_eye_closure"
ASYMMETRY_ALERT = "sustained_asymmetry"
FACE_LOST_ALERT = "face_lost"


def collect_alerts(rows, name=None, *, has_ticks=False):
    graph = Graph()
    graph.add("measures", make_list_source(rows))
    if has_ticks:
        # Each item of another source makes the engine tick these nodes.
        graph.add(
            "clock",
            make_list_source([{"time_s": index / 7, "x": 0} for index in range(7 * int(rows[-1]["time_s"]))]),
        )
    graph.add("blinks", "blinks", "measures")
    graph.add("symmetry", "symmetry", "measures")
    graph.add("alerts", "alerts", ["measures", "blinks", "symmetry"])
    return [event for event in graph.stream("alerts") if name in (None, event.name)]


def collect_outcomes(rows, name):
    """Return the side and outcome of each ended alert of type `name`."""
    return [
        (event.details["side"], event.details["outcome"]) for event in collect_alerts(rows, name) if event.end
    ]


@pytest.mark.parametrize("side", ["left", "right"])
def test_weak_side_starts_and_ends_closure_and_asymmetry_alerts(side):
    events = collect_alerts(make_ground_truth_series(side, 0.4))
    assert sorted((event.name, event.end is None) for event in events) == [
        (name, is_open) for name in (CLOSURE_ALERT, ASYMMETRY_ALERT) for is_open in (False, True)
    ]
    assert all(event.details["side"] == side for event in events)
    assert all(f"The {side} " in event.details["message"] for event in events)
    assert len({(event.name, event.start) for event in events}) == 2


def test_healthy_examination_emits_no_alert():
    assert collect_alerts(make_ground_truth_series("none", 0.4)) == []


def test_partial_blinks_of_both_eyes_emit_no_alert():
    depths_mm = np.random.default_rng(1).choice([3.5, 5, 7, 9, 9, 9], 100)
    assert (
        collect_alerts(
            make_measure_series(
                200,
                *(make_blink(1 + 2 * index, depth_mm, depth_mm) for index, depth_mm in enumerate(depths_mm)),
                rate=24,
            )
        )
        == []
    )


def test_single_wink_emits_no_alert():
    assert collect_alerts(make_measure_series(8, make_blink(1), (3, 5, {"eye_gap_left": -9}))) == []


def test_closure_alert_starts_after_three_lagging_blinks_and_clears_after_two_closures():
    lagging_blinks = [make_blink(start_s, right=6) for start_s in (1, 3, 5)]
    assert collect_outcomes(make_measure_series(9, *lagging_blinks[:2]), CLOSURE_ALERT) == []
    assert collect_outcomes(make_measure_series(12, *lagging_blinks, make_blink(8)), CLOSURE_ALERT) == [
        ("right", "unresolved")
    ]
    assert collect_outcomes(
        make_measure_series(12, *lagging_blinks, make_blink(8), make_blink(10)), CLOSURE_ALERT
    ) == [("right", "cleared")]


@pytest.mark.parametrize("rate", [5, 30])
def test_closure_alert_starts_when_one_eye_stays_open_in_sustained_closure(rate):
    rows = make_measure_series(6, (2, 4.5, {"eye_gap_left": -7, "eye_gap_right": -9}), rate=rate)
    assert collect_outcomes(rows, CLOSURE_ALERT) == [("left", "unresolved")]


@pytest.mark.parametrize(
    "make_rows",
    [
        lambda: make_ground_truth_series("both", 0.2, movements=("rest",) * 9),
        lambda: make_measure_series(
            18, *((start_s, start_s + 2.5, {"eye_gap": -5}) for start_s in (2, 8, 14))
        ),
        lambda: make_measure_series(92, rate=20),
    ],
    ids=["partial blinks", "partial closures", "no movement"],
)
def test_closure_alert_names_both_sides_when_neither_eye_closes(make_rows):
    assert collect_outcomes(make_rows(), CLOSURE_ALERT) == [("both", "unresolved")]


def test_asymmetry_alert_requires_sustained_or_repeated_weakness_on_one_side():
    def make_asymmetric_smiles(*sides):
        return make_measure_series(
            12, *(make_smile(2 + 3 * index, 3 + 3 * index, **{side: 1}) for index, side in enumerate(sides))
        )

    assert collect_outcomes(make_asymmetric_smiles("left", "left"), ASYMMETRY_ALERT) == []
    assert collect_outcomes(make_asymmetric_smiles("left", "right", "left"), ASYMMETRY_ALERT) == []
    assert collect_outcomes(make_asymmetric_smiles("left", "left", "left"), ASYMMETRY_ALERT) == [
        ("left", "unresolved")
    ]
    assert collect_outcomes(
        make_measure_series(12, make_smile(3, 7.5, right=1), make_smile(9, 11)), ASYMMETRY_ALERT
    ) == [("right", "cleared")]


def test_asymmetry_evidence_expires_but_active_alert_does_not():
    infrequent_smiles = [make_smile(start_s, start_s + 1.2, left=1) for start_s in (2, 5, 130)]
    assert collect_outcomes(make_measure_series(133, *infrequent_smiles, rate=5), ASYMMETRY_ALERT) == []
    assert collect_outcomes(make_measure_series(133, make_smile(3, 8, left=1), rate=5), ASYMMETRY_ALERT) == [
        ("left", "unresolved")
    ]


def test_symmetric_brow_raise_does_not_clear_smile_asymmetry_alert():
    rows = make_measure_series(12, make_smile(3, 7.5, right=1), (9, 11, {"brow_height": 7}))
    assert collect_outcomes(rows, ASYMMETRY_ALERT) == [("right", "unresolved")]


def test_resting_asymmetry_alert_has_no_side_until_movement_is_observed():
    rows = make_measure_series(18, (-1, 19, {"mouth_corner_y_left": -4}), make_smile(12, 17, left=1))
    assert collect_outcomes(rows, ASYMMETRY_ALERT) == [("", "replaced"), ("left", "unresolved")]
    assert "the left corner of the mouth is lower" in collect_alerts(rows)[0].details["message"]


def test_missing_data_clears_no_alert():
    rows = invalidate_rows(make_ground_truth_series("left", 0.4), 13, 24)
    rows = [*rows, Gap(100, "reconnected"), {**rows[-1], "time_s": 200}]
    assert collect_outcomes(rows, CLOSURE_ALERT) == [("left", "unresolved")]
    assert collect_outcomes(rows, ASYMMETRY_ALERT) == [("left", "unresolved")]


def test_face_lost_alert_reports_cause_and_ends_when_face_returns():
    start_event, end_event = collect_alerts(invalidate_rows(make_measure_series(10), 2, 7, fault=3))
    assert (start_event.name, start_event.details["side"], start_event.end) == (FACE_LOST_ALERT, "", None)
    assert "covers the face" in start_event.details["message"]
    assert [start_event.start, start_event.time, end_event.end] == pytest.approx([2, 5, 7.5], abs=0.05)


def test_isolated_frames_neither_start_nor_clear_face_lost_alert():
    valid_rows = make_measure_series(10)
    invalid_rows = invalidate_rows(valid_rows, 0, 10)
    assert (
        collect_alerts([invalid_rows[index] if index % 8 == 0 else valid_rows[index] for index in range(300)])
        == []
    )
    rows = [
        valid_rows[index] if index > 120 and index % 8 == 0 else invalid_rows[index] for index in range(300)
    ]
    assert collect_outcomes(rows, FACE_LOST_ALERT) == [("", "unresolved")]


def test_frame_timeout_alerts_do_not_depend_on_ticks():
    rows = [row for row in invalidate_rows(make_measure_series(16), 9, 12) if not 2 <= row["time_s"] < 9]
    events = collect_alerts(rows)
    assert events == collect_alerts(rows, has_ticks=True)
    assert [event.details["message"][:11] for event in events] == ["No pictures"] * 2 + ["No face is "] * 2
    assert events[0].time == pytest.approx(5, abs=0.05)


def test_watch_graph_writes_alert_blink_and_symmetry_tables(shared_data, tmp_path):
    Graph.load("watch").run(source=shared_data / "half-still/d0-still-right.mp4", out=tmp_path)
    tables = {
        name: list(csv.DictReader((tmp_path / f"{name}.csv").read_text().splitlines()))
        for name in ("alerts", "blinks", "symmetry")
    }
    assert {(row["event"], row["side"]) for row in tables["alerts"]} == {
        (CLOSURE_ALERT, "right"),
        (ASYMMETRY_ALERT, "right"),
    }
    assert tables["blinks"] == []
    assert [row["time_s"] for row in tables["symmetry"]] == [str(second) for second in range(9)]
    assert tables["symmetry"][-1]["smile_weaker_side"] == "-1"
