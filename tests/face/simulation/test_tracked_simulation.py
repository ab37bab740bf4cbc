"""The simulated subject's pixels through the real tracker and measures."""

import numpy as np
import pytest

from hemiflow.face.measures import CHANNELS, FacialMeasures
from hemiflow.face.simulation.script import compute_progress, examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.face.tracking.tracker import FaceTracker

MEASURE_BY_MOVEMENT = {"brow_raise": "brow_height", "eye_closure": "eye_gap", "smile": "mouth_corner_y"}


def compute_hold_means(subject, movements):
    """Return each channel's mean during each movement's hold phase, and the fraction of valid frames."""
    simulation = Simulation(subject, examination(movements, step_s=1.5))
    tracker, measures = FaceTracker(), FacialMeasures()
    times = np.arange(0, simulation.duration, 0.1)
    rows = np.array([measures.measure(tracker.track(simulation.frame(time))) for time in times])
    names = [name for name, _ in CHANNELS]
    hold_means = {}
    for step in simulation.steps:
        means = rows[[compute_progress(step, time) == 1 for time in times]].mean(axis=0)
        hold_means[step.movement] = dict(zip(names, means, strict=True))
    return hold_means, rows[:, names.index("valid")].mean()


@pytest.mark.parametrize("seed", range(10))
def test_tracked_excursion_is_smaller_on_weak_side(seed):
    weak_side, healthy_side = ("left", "right") if seed % 3 else ("right", "left")
    hold_means, valid_fraction = compute_hold_means(
        Subject(weak_side, 0.3, seed, blinking=False), ["rest", *MEASURE_BY_MOVEMENT]
    )
    assert valid_fraction > 0.95
    for movement, measure in MEASURE_BY_MOVEMENT.items():
        names = (f"{measure}_{weak_side}_mm", f"{measure}_{healthy_side}_mm")
        weak_excursion, healthy_excursion = (
            abs(hold_means[movement][name] - hold_means["rest"][name]) for name in names
        )
        assert healthy_excursion > 2.5, movement
        assert weak_excursion < 0.6 * healthy_excursion, movement


def test_tracked_yaw_is_positive_for_left_turn():
    hold_means, _ = compute_hold_means(Subject(sway=0), ["rest", "turn_left"])
    assert 15 < hold_means["turn_left"]["head_yaw_deg"] - hold_means["rest"]["head_yaw_deg"] < 30
