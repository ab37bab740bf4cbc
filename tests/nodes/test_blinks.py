"""Tests of the `blinks` node."""

import runpy
from math import isnan
from pathlib import Path

import pytest
from helpers.measure_series import invalidate_rows, make_blink, make_measure_series

from hemiflow import Graph
from hemiflow.engine.config.diagnostics import GraphError
from hemiflow.engine.items import Gap
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.testing import run_node


def compute_final_rates(rows, **settings):
    return run_node("blinks", rows, port="rates", **settings)[-1]


@pytest.mark.parametrize("rate", [24, 30, 60, 240])
def test_blink_event_measures_each_eye_separately(rate):
    [event] = run_node("blinks", make_measure_series(4, make_blink(2, left=3.6), rate=rate))
    details = event.details
    assert event.name == "blink"
    assert event.start < details["deepest_s"] < event.end < event.time
    assert (details["complete_left"], details["complete_right"]) == (0, 1)
    assert [details["closure_left"], details["closure_right"]] == pytest.approx([0.4, 1], abs=0.05)
    assert [details["gap_left_mm"], details["gap_right_mm"]] == pytest.approx([5.4, 0], abs=0.3)
    assert [details["duration_left_s"], details["duration_right_s"]] == pytest.approx([0.18] * 2, abs=0.015)


def test_immobile_eye_has_zero_blink_rate():
    rates = compute_final_rates(
        make_measure_series(30, *(make_blink(start_s, right=0) for start_s in range(1, 28, 3)))
    )
    assert [rates["blinks_per_min"], rates["blinks_left_per_min"]] == pytest.approx([18, 18], abs=0.1)
    assert rates["blinks_right_per_min"] == 0
    assert rates["complete_right_percent"] == 0
    assert rates["complete_left_percent"] == 100
    assert isnan(rates["duration_right_ms"])


def test_shallow_blinks_are_detected_when_both_eyes_are_weak():
    events = run_node(
        "blinks", make_measure_series(10, *(make_blink(start_s, 2, 2) for start_s in (2, 5, 8)))
    )
    assert [event.details["complete_left"] + event.details["complete_right"] for event in events] == [0] * 3


def test_blinks_are_detected_when_other_eye_stays_closed():
    assert (
        len(
            run_node(
                "blinks",
                make_measure_series(8, (-1, 9, {"eye_gap_left": -8.8}), make_blink(2, 0), make_blink(5, 0)),
            )
        )
        == 2
    )


def test_double_blink_emits_two_events():
    assert len(run_node("blinks", make_measure_series(4, make_blink(2), make_blink(2.33)))) == 2


@pytest.mark.parametrize(
    "movements",
    [
        [(2, 3.5, {"eye_gap": -9})],
        [(2, 5, {"eye_gap": -7}), make_blink(3, 2, 2)],
        [(2, 2.9, {"eye_gap": -2})],
        [(2, 9, {"eye_gap": -4})],
    ],
    ids=["sustained closure", "tremor in sustained closure", "squint", "lowered gaze"],
)
def test_other_eyelid_movements_emit_no_blink(movements):
    assert run_node("blinks", make_measure_series(7, *movements)) == []


@pytest.mark.parametrize(("noise", "rate"), [(0, 30), (0.3, 30), (0.8, 30), (0.5, 10)])
def test_noise_emits_no_blink(noise, rate):
    assert run_node("blinks", make_measure_series(60, noise=noise, rate=rate)) == []


def test_unresolvable_values_are_missing_at_low_frame_rates():
    blinks = [make_blink(start_s + 0.02) for start_s in range(1, 20, 2)]
    rates_15_fps, rates_6_fps = (
        compute_final_rates(make_measure_series(21, *blinks, rate=rate)) for rate in (15, 6)
    )
    assert [name for name, value in rates_15_fps.items() if not isnan(value)] == [
        "time_s",
        "blinks_per_min",
        "blinks_left_per_min",
        "blinks_right_per_min",
    ]
    assert [name for name, value in rates_6_fps.items() if not isnan(value)] == ["time_s"]
    resolved_blink, undersampled_blink = run_node(
        "blinks", make_measure_series(6, make_blink(2.02), make_blink(3.94), rate=6)
    )
    assert resolved_blink.details["complete_left"] == 1
    assert isnan(resolved_blink.details["duration_left_s"])
    assert isnan(undersampled_blink.details["complete_left"])


def test_rates_cover_observed_time_only():
    rows = invalidate_rows(
        make_measure_series(50, *(make_blink(start_s) for start_s in (2, 8, 41, 46))), 10, 40
    )
    assert compute_final_rates(rows)["blinks_per_min"] == pytest.approx(12, abs=0.1)
    assert compute_final_rates(rows, window="10s")["blinks_per_min"] == pytest.approx(12, abs=0.1)
    assert isnan(compute_final_rates(rows[:200])["blinks_per_min"])


def test_gap_discards_interrupted_blink_and_emits_preceding_blink():
    rows = make_measure_series(4, make_blink(1.4), make_blink(2))
    [event] = run_node("blinks", [*rows[:65], Gap(2.15, "reconnected"), *rows[65:]])
    assert event.start == pytest.approx(1.46, abs=0.02)


def test_single_aspect_ratio_channel_omits_millimeter_and_other_eye_values():
    rows = [{"ear": row["eye_gap_left_mm"] / 30} for row in make_measure_series(12, make_blink(2))]
    [event] = run_node("blinks", rows, right="ear")
    non_missing_names = [name for name, value in event.details.items() if not isnan(value)]
    assert non_missing_names == ["deepest_s", "closure_right", "duration_right_s"]
    assert run_node("blinks", rows, right="ear", shut_below=0.05)[0].details["complete_right"] == 1
    assert isnan(compute_final_rates(rows, right="ear")["blinks_left_per_min"])


def test_eye_channels_with_different_units_are_rejected():
    with pytest.raises(GraphError, match="one unit"):
        run_node("blinks", [{"ear": 0.3, "gap_mm": 9}], left="ear", right="gap_mm")


def test_tracked_simulation_blinks_match_ground_truth():
    graph = Graph()
    graph.add("video", "simulated", side="left", strength=0, seed=3)
    graph.add("face", "face_tracker", "video")
    graph.add("measures", "facial_measures", "face")
    graph.add("blinks", "blinks", "measures")
    blink_details = [event.details for event in graph.stream("blinks")]
    expected_times = Simulation(Subject(seed=3), size=(64, 64)).blinks
    assert [details["deepest_s"] for details in blink_details] == pytest.approx(expected_times, abs=0.07)
    assert {(details["complete_left"], details["complete_right"]) for details in blink_details} == {(0, 1)}
    assert all(isnan(details["duration_left_s"]) for details in blink_details)


def test_blink_detection_meets_f1_target_on_eyeblink8(shared_data):
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks/blinks.py")
    counts = sum(map(benchmark["count_detections"], shared_data.glob("blinks/eyeblink8-*.csv")))
    assert benchmark["compute_f1_score"](counts) >= 0.95
