"""Examinations without images: from the simulated subject's ground-truth landmarks, or from scripted units."""

from functools import cache

import numpy as np

from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES
from hemiflow.face.examination.examiner import Examiner
from hemiflow.face.face import Face
from hemiflow.face.movements import EXAMINATION_MOVEMENTS
from hemiflow.face.simulation.script import compute_progress, examination
from hemiflow.face.simulation.simulation import Simulation

EXAMINATION_STEPS = examination(EXAMINATION_MOVEMENTS, step_s=2)


@cache
def make_ground_truth_faces(subject, steps=EXAMINATION_STEPS, rate=10):
    """Return the faces of `subject` performing `steps`, at `rate` frames per second."""
    simulation = Simulation(subject, steps)
    times = np.arange(0, simulation.duration, 1 / rate).tolist()
    return [Face.from_68(time, simulation.landmarks(time)) for time in times]


def make_examiner(faces, **settings):
    """Return an `Examiner` with `settings` that has received `faces`."""
    examiner = Examiner(**settings)
    for face in faces:
        examiner.add_face(face)
    return examiner


def make_unit_vector(**values):
    """Return the 17 animation units. Each keyword names a unit, with one value or a (left, right) pair."""
    vector = np.zeros(len(ANIMATION_UNIT_NAMES))
    for name, value in values.items():
        vector[
            [index for index, unit in enumerate(ANIMATION_UNIT_NAMES) if unit.startswith(f"au_{name}")]
        ] = value
    return vector


def make_scripted_examiner(*movements, blinks=(), **settings):
    """Return an `Examiner` that has received each (name, peak units) of `movements` for 3 s, and the steps.

    `blinks` are (start in seconds, depth) pairs.
    """
    steps, examiner = examination(name for name, _ in movements), Examiner(**settings)
    for step, (_, peak_units) in zip(steps, movements, strict=True):
        for time in np.arange(step.start_s, step.end_s - 1e-6, 0.05).tolist():
            blink = sum(depth for start_s, depth in blinks if start_s <= time < start_s + 0.15)
            examiner.add_units(
                time, compute_progress(step, time) * peak_units + make_unit_vector(eye_closed=blink)
            )
    return examiner, steps


def make_graded_movements(brow=(1, 1), eye=(1, 1), smile=(1, 1)):
    """Return rest and the graded movements, at (left, right) fractions of a healthy one. None omits a movement."""
    healthy_movements = [
        ("brow_raise", "brow_lowerer", -0.8, brow),
        ("eye_closure", "eye_closed", 1.0, eye),
        ("smile", "lip_corner_puller", 0.9, smile),
    ]
    movements = [
        (name, make_unit_vector(**{unit: amplitude * np.array(fractions)}))
        for name, unit, amplitude, fractions in healthy_movements
        if fractions
    ]
    return [("rest", make_unit_vector()), *movements]
