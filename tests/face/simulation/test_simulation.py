"""The simulated subject's behaviour, read from its ground truth."""

import subprocess
import sys

import numpy as np
import pytest

from hemiflow.face.anatomy import MIRROR_INDICES_68
from hemiflow.face.measures import CHANNELS
from hemiflow.face.movements import Step
from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.script import compute_progress, examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject

SMALL_SIZE = (160, 120)
MOVEMENT_MEASURES = [
    ("brow_raise", "brow_height"),
    ("eye_closure", "eye_gap"),
    ("tight_eye_closure", "eye_gap"),
    ("smile", "mouth_corner_x"),
    ("smile", "mouth_corner_y"),
    ("snarl", "mouth_corner_y"),
    ("whistle", "mouth_corner_x"),
]


def compute_excursions(subject, movement, measure):
    """Return the change of `measure` from rest in `movement`, on the left and on the right."""
    renderer = Renderer(subject.seed, SMALL_SIZE)
    rest, movement_values = renderer.truth(subject.expression()), renderer.truth(subject.expression(movement))
    return [movement_values[name] - rest[name] for name in (f"{measure}_left_mm", f"{measure}_right_mm")]


def render_image(simulation, time):
    return simulation.frame(time).planes[0]


def test_default_examination_starts_with_rest_and_lasts_24_s():
    steps = examination()
    assert (len(steps), steps[0], steps[-1]) == (8, Step("rest", 0, 3), Step("whistle", 21, 24))


def test_progress_rises_holds_and_returns_to_zero():
    activations = [compute_progress(Step("smile", 3, 6), 3 + time) for time in (0, 0.45, 0.7, 2.4, 2.9)]
    assert activations == pytest.approx([0, 0.5, 1, 1, 0])


def test_subject_module_does_not_import_opencv():
    code = "import sys, hemiflow.face.simulation.subject; sys.exit('cv2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("movement", "measure"), MOVEMENT_MEASURES)
@pytest.mark.parametrize("strength", [0, 0.4, 1])
def test_weak_side_excursion_is_proportional_to_strength(movement, measure, strength):
    healthy, _ = compute_excursions(Subject("none"), movement, measure)
    assert abs(healthy) > 1
    weak = strength * healthy
    for side, expected in {"left": [weak, healthy], "right": [healthy, weak], "both": [weak, weak]}.items():
        assert compute_excursions(Subject(side, strength, droop=0), movement, measure) == pytest.approx(
            expected
        )


def test_cheek_puff_is_larger_on_weak_side():
    weak, healthy = compute_excursions(Subject("left", 0.2), "cheek_puff", "cheek_puff")
    assert weak > compute_excursions(Subject("none"), "cheek_puff", "cheek_puff")[0] > healthy > 0


def test_central_palsy_spares_brow_and_eye():
    subject = Subject("left", 0.2, forehead_spared=True)
    ratios = [np.divide(*compute_excursions(subject, *pair)) for pair in MOVEMENT_MEASURES]
    assert ratios == pytest.approx([1, 1, 1, 0.2, 0.2, 0.2, 0.2])


def test_effort_scales_both_sides():
    full = compute_excursions(Subject(), "smile", "mouth_corner_y")
    assert compute_excursions(Subject(effort=0.5), "smile", "mouth_corner_y") == pytest.approx(
        np.multiply(full, 0.5)
    )


def test_weak_side_droops_at_rest():
    truth = Simulation(Subject("right", 0), size=SMALL_SIZE).truth(0)
    assert truth["brow_height_right_mm"] == pytest.approx(truth["brow_height_left_mm"] - 2)
    assert truth["mouth_corner_y_right_mm"] == pytest.approx(truth["mouth_corner_y_left_mm"] - 2.5)
    assert truth["eye_gap_right_mm"] == pytest.approx(truth["eye_gap_left_mm"] + 0.75)


def test_synkinesis_narrows_weak_eye_during_smile():
    assert compute_excursions(Subject("left"), "smile", "eye_gap") == [0, 0]
    left, right = compute_excursions(Subject("left", synkinesis=0.5), "smile", "eye_gap")
    assert left < -2
    assert right == 0


@pytest.mark.parametrize("strength", [0, 0.6])
def test_blink_closure_is_proportional_to_strength(strength):
    simulation = Simulation(Subject("left", strength), size=SMALL_SIZE)
    open_gap = simulation.truth(0)["eye_gap_left_mm"]
    assert len(simulation.blinks) >= 3
    for time in simulation.blinks:
        assert simulation.truth(time)["eye_gap_right_mm"] == pytest.approx(0, abs=1e-9)
        assert simulation.truth(time)["eye_gap_left_mm"] == pytest.approx((1 - strength) * open_gap)


def test_blinks_have_nominal_rate_and_avoid_eye_closure_steps():
    assert 15 < len(Simulation(Subject(), [Step("rest", 0, 600)], SMALL_SIZE).blinks) / 10 < 19
    for seed in range(10):
        assert not [
            time for time in Simulation(Subject(seed=seed), size=SMALL_SIZE).blinks if 6 <= time <= 12
        ]
    assert Simulation(Subject(blinking=False), size=SMALL_SIZE).blinks == ()


def test_frame_depends_only_on_time_and_seed():
    first, second = (Simulation(Subject(seed=3), size=SMALL_SIZE) for _ in range(2))
    for time in np.arange(24, 0, -0.7):
        first.frame(time)
    assert np.array_equal(render_image(first, 13.5), render_image(second, 13.5))
    assert not np.array_equal(
        render_image(first, 13.5), render_image(Simulation(Subject(seed=4), size=SMALL_SIZE), 13.5)
    )


@pytest.mark.parametrize("noise", [0, 4])
def test_frames_differ_only_by_noise_without_sway(noise):
    simulation = Simulation(Subject(sway=0, noise=noise), size=SMALL_SIZE)
    change = render_image(simulation, 0.1).astype(float) - render_image(simulation, 0.2)
    assert change.std() == pytest.approx(noise * 2**0.5, rel=0.05)


@pytest.mark.parametrize("repeat", [False, True])
def test_simulation_rests_or_repeats_after_last_step(repeat):
    simulation = Simulation(Subject(), examination(["smile"]), SMALL_SIZE, repeat)
    assert simulation.compute_expression(4) == simulation.compute_expression(1 if repeat else 0)
    assert simulation.compute_expression(0) != simulation.compute_expression(1)


def test_left_turn_moves_nose_towards_image_right():
    simulation = Simulation(Subject(sway=0), examination(["turn_left"]), SMALL_SIZE)
    x = simulation.landmarks(1.5)[:, 0]
    assert simulation.truth(1.5)["head_yaw_deg"] == 25
    assert x[16] - x[30] < 0.5 * (x[30] - x[0])


def test_landmarks_of_left_and_right_palsy_are_mirror_images():
    renderer = Renderer(5, SMALL_SIZE)
    left = renderer.landmarks(Subject("left").expression("smile"), Pose(yaw=10, roll=4, x=9))
    right = renderer.landmarks(Subject("right").expression("smile"), Pose(yaw=-10, roll=-4, x=-9))
    assert left == pytest.approx(right[MIRROR_INDICES_68] * (-1, 1) + (SMALL_SIZE[0] - 1, 0), abs=0.02)


def test_ground_truth_uses_measure_channel_names():
    unmeasured = set(Renderer(0, SMALL_SIZE).truth()) - {name for name, _ in CHANNELS}
    assert unmeasured <= {"cheek_puff_left_mm", "cheek_puff_right_mm"}


def test_consecutive_seeds_cover_light_and_dark_skin():
    red_levels = [Appearance.from_seed(seed).skin[0] for seed in range(8)]
    assert min(red_levels) < 130
    assert max(red_levels) > 240


@pytest.mark.parametrize("size", [(64, 64), (333, 517), (1920, 1080)])
def test_frame_has_requested_size(size):
    frame = Simulation(Subject(), size=size).frame(13.5)
    assert (frame.time, frame.width, frame.height) == (13.5, *size)
    red, _, blue = frame.planes[0][size[1] // 2, size[0] // 2].tolist()
    assert red > blue + 30, "the center of the image is skin"


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: Subject("lft"), "'lft'"),
        (lambda: Subject(strength=40), "strength must be from 0 to 1, not 40"),
        (lambda: Subject(strength=float("nan")), "strength"),
        (lambda: Subject(seed=-1), "seed"),
        (lambda: Pose(distance=0), "distance"),
        (lambda: examination(["frown"]), "'frown'"),
        (lambda: examination(step_s=0), "a step must"),
        (lambda: Simulation(Subject(), []), "at least one step"),
        (lambda: Simulation(Subject(), [Step("rest", 0, 2), Step("smile", 1, 3)]), "before rest ends"),
        (lambda: Simulation(Subject(), size=(640, 0)), "640 x 0"),
        (lambda: Renderer(0, SMALL_SIZE).lids_apart(20), "not 20 mm"),
    ],
)
def test_invalid_setting_raises_value_error_that_names_it(construct, message):
    with pytest.raises(ValueError, match=message):
        construct()
