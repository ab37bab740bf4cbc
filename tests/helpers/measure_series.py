"""Synthetic rows of facial measures, for the monitoring nodes."""

from functools import cache

import numpy as np

from hemiflow.face.movements import EXAMINATION_MOVEMENTS
from hemiflow.face.simulation.script import evaluate_smoothstep, examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject

SIDES = ("left", "right")
RESTING_MEASURES_MM = {"brow_height": 20.0, "eye_gap": 9.0, "mouth_corner_x": 24.0, "mouth_corner_y": -22.0}
NEUTRAL_CHANNEL_VALUES = {"mouth_open_mm": 0.0, "head_yaw_deg": 0.0, "head_pitch_deg": 0.0}


def make_measure_row(time, lengths):
    """Return a valid row at `time` with the per-side `lengths` in mm and their asymmetry channels."""
    differences = {
        f"asymmetry_{name}_mm": lengths[f"{name}_left_mm"] - lengths[f"{name}_right_mm"]
        for name in RESTING_MEASURES_MM
    }
    return {"time_s": time, "quality_fault": 0, **NEUTRAL_CHANNEL_VALUES, **lengths, **differences}


def make_measure_series(duration_s, *movements, rate=30, noise=0.1):
    """Return `duration_s` of rows at `rate` Hz, with Gaussian `noise` in mm.

    A movement is (start, end, {channel: change in mm}). A channel name without a side changes both sides.
    """
    rng = np.random.default_rng(0)
    rows = []
    for time in np.arange(0, duration_s, 1 / rate).tolist():
        lengths = {
            f"{name}_{side}_mm": rest_mm + rng.normal(0, noise)
            for name, rest_mm in RESTING_MEASURES_MM.items()
            for side in SIDES
        }
        lengths |= NEUTRAL_CHANNEL_VALUES
        for start, end, changes in movements:
            if start < time < end:
                ramp_s = min(0.3, (end - start) / 2.5)
                fraction = evaluate_smoothstep(time, start, start + ramp_s) - evaluate_smoothstep(
                    time, end - ramp_s, end
                )
                for name, change in changes.items():
                    for channel in [channel for channel in lengths if channel.startswith(name)]:
                        lengths[channel] += fraction * change
        rows.append(make_measure_row(time, lengths))
    return rows


def make_blink(start_s, left=9.0, right=9.0):
    """Return a 0.3 s movement that closes the eyes by `left` and `right` mm."""
    return start_s, start_s + 0.3, {"eye_gap_left": -left, "eye_gap_right": -right}


def make_smile(start_s, end_s, left=7.0, right=7.0):
    """Return a movement of the mouth corners by `left` and `right` mm, outward and upward."""
    excursions_mm = {"left": left, "right": right}
    return (
        start_s,
        end_s,
        {
            f"mouth_corner_{axis}_{side}": excursion_mm
            for axis in "xy"
            for side, excursion_mm in excursions_mm.items()
        },
    )


@cache
def make_ground_truth_series(*subject, movements=EXAMINATION_MOVEMENTS, rate=30, **subject_settings):
    """Return the ground-truth rows of a simulated `Subject` performing `movements`."""
    simulation = Simulation(Subject(*subject, **subject_settings), examination(movements), size=(64, 64))
    times = np.arange(0, simulation.duration, 1 / rate).tolist()
    return [make_measure_row(time, simulation.truth(time)) for time in times]


def invalidate_rows(rows, start, end, fault=1):
    """Return `rows` with NaN measures and the code `fault` from `start` to `end` seconds."""
    missing_values = dict.fromkeys(rows[0], np.nan)
    return [
        {**missing_values, "time_s": row["time_s"], "quality_fault": fault}
        if start <= row["time_s"] < end
        else row
        for row in rows
    ]
