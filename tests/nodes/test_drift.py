"""Tests of the `drift` node and its messages."""

import numpy as np
import pytest
from helpers.files import read_csv_rows

from hemiflow import Graph
from hemiflow.engine.config.diagnostics import GraphError
from hemiflow.engine.errors import HemiflowError
from hemiflow.engine.items import Gap
from hemiflow.learning.online.drift import format_drift_message
from hemiflow.testing import make_list_source, run_node

CORNER_CHANNEL = "mouth_corner_y_left_mm"


def make_session_rows(compute_offset_mm=lambda time: 0, duration_s=240, seed=0):
    """Return 10 Hz rows of AR(1) noise plus `compute_offset_mm(time)`, with a 0.3 s negative spike every 4 s."""
    rng, noise_mm, rows = np.random.default_rng(seed), 0, []
    for index in range(duration_s * 10):
        noise_mm = 0.98 * noise_mm + rng.normal(0, 0.05)
        rows.append(
            {
                "time_s": index / 10,
                CORNER_CHANNEL: -20 + noise_mm - 9 * (index % 40 < 3) + compute_offset_mm(index / 10),
            }
        )
    return rows


def run_drift_node(rows, **settings):
    return run_node("drift", rows, **{"channels": CORNER_CHANNEL} | settings)


def test_drift_event_reports_size_and_clears_when_shift_ends():
    start_event, end_event = run_drift_node(make_session_rows(lambda time: -3 * (90 < time < 160)))
    assert (start_event.name, start_event.details["channel"], start_event.details["direction"]) == (
        "drift",
        CORNER_CHANNEL,
        "down",
    )
    assert start_event.details["size"] == pytest.approx(3, abs=0.5)
    assert start_event.details["baseline"] == pytest.approx(-20, abs=0.3)
    assert 105 < start_event.time < 120
    assert (end_event.start, end_event.details["outcome"]) == (start_event.start, "cleared")
    assert 160 < end_event.end < 190


def test_slow_drift_is_detected_and_replaced_as_it_grows():
    events = run_drift_node(make_session_rows(lambda time: -max(time - 60, 0) / 120, duration_s=660))
    assert [event.details["outcome"] for event in events] == ["", "replaced", "", "unresolved"]
    assert [round(event.details["size"]) for event in events] == [2, 2, 4, 4]


@pytest.mark.parametrize(
    "compute_offset_mm",
    [
        lambda time: -1.4 * (time > 90),
        lambda time: 7 * (100 < time < 115),
        lambda time: 7 * (time > 90 and time % 6 < 3.5),
        lambda time: -7 * (time > 90 and time % 6 < 5),
        lambda time: 7 * (time < 60 and time % 6 < 3.5),
        lambda time: np.nan if 70 < time < 200 else 0,
    ],
    ids=["small", "one long smile", "exercises", "short pauses", "a baseline of exercises", "missing"],
)
def test_small_transient_or_missing_changes_emit_no_drift(compute_offset_mm):
    assert run_drift_node(make_session_rows(compute_offset_mm)) == []


def test_high_variance_channel_requires_larger_shift():
    def make_oscillating_rows(shift_mm):
        return make_session_rows(lambda time: 6 * np.sin(time * np.pi / 5) + shift_mm * (time > 90))

    assert run_drift_node(make_oscillating_rows(2.5)) == []
    assert run_drift_node(make_oscillating_rows(9))[0].details["direction"] == "up"


def test_gaps_and_missing_values_neither_start_nor_clear_drift():
    rows = make_session_rows(lambda time: np.nan if time > 180 else -3 * (time > 90))
    events = run_drift_node([*rows[:650], Gap(65, "cut"), *rows[800:1400], Gap(140, "cut"), *rows[1600:]])
    assert [event.details["outcome"] for event in events] == ["", "unresolved"]


def test_first_baseline_is_stored_for_later_visits(tmp_path):
    path = tmp_path / "baseline.sqlite"
    assert run_drift_node(make_session_rows(duration_s=70), baseline=path) == []
    for seed in (1, 2):
        later_rows = make_session_rows(lambda time: -3, duration_s=100, seed=seed)
        assert run_drift_node(later_rows, baseline=path)[0].time == 30
    assert run_drift_node(later_rows) == []
    assert "baseline of 20" in run_drift_node(later_rows, baseline=path, port="status")[0].details["message"]
    path.write_text("time_s,x\n0,1\n")
    with pytest.raises(HemiflowError, match="not a hemiflow file of baselines"):
        run_drift_node(later_rows, baseline=path)


def test_replay_of_first_visit_recomputes_baseline(tmp_path):
    rows = make_session_rows(lambda time: -3 * (time > 70), duration_s=120)
    settings = {"channels": CORNER_CHANNEL, "baseline": tmp_path / "baseline.sqlite"}
    live_graph = Graph().add("rows", make_list_source(rows)).add("drift", "drift", "rows", **settings)
    live_graph.add("recording", "recording", "rows", path=tmp_path / "visit.hemiflow")
    replay_graph = (
        Graph()
        .add("rows", "replay", path=tmp_path / "visit.hemiflow")
        .add("drift", "drift", "rows", **settings)
    )
    for graph in (live_graph, replay_graph):
        (status,) = graph.stream("drift.status")
        assert status.time == 60


def test_simultaneous_drifts_are_written_as_separate_csv_rows(tmp_path):
    rows = [
        row | {"other_mm": row[CORNER_CHANNEL]}
        for row in make_session_rows(lambda time: -3 * (time > 70), duration_s=120)
    ]
    graph = Graph().add("rows", make_list_source(rows)).add("drift", "drift", "rows", channels="*")
    start_times = {
        event.start for event in graph.add("csv", "csv", "drift", path=tmp_path / "drift.csv").stream("drift")
    }
    assert len(start_times) == 2
    assert [row["channel"] for row in read_csv_rows(tmp_path / "drift.csv")] == [CORNER_CHANNEL, "other_mm"]


@pytest.mark.parametrize(("channels", "message"), [("ear", 'needs "least"'), ("*", "one unit")])
def test_channels_without_common_millimeter_unit_are_rejected(channels, message):
    with pytest.raises(GraphError, match=message):
        run_drift_node([{"ear": 0.3, CORNER_CHANNEL: 1}], channels=channels)


@pytest.mark.parametrize(
    ("channel", "unit", "size", "expected_text"),
    [
        (CORNER_CHANNEL, "mm", -2.44, "The left mouth corner is 2.4 mm lower than"),
        ("eye_gap_right_mm", "mm", 2, "The right eye is 2.0 mm wider than"),
        ("asymmetry_brow_height_mm", "mm", -3, "the left is lower or the right is higher."),
        ("asymmetry_eye_gap_mm", "mm", 3, "the left is wider or the right is narrower."),
        ("ear", "", -0.071, "ear has drifted 0.071 down from"),
    ],
)
def test_drift_message_describes_direction_and_size(channel, unit, size, expected_text):
    assert expected_text in format_drift_message(channel, unit, size)
