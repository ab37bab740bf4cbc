"""The timing of the simulated subject's movements."""

from collections.abc import Iterable

from hemiflow.face.movements import EXAMINATION_MOVEMENTS, Step


def examination(movements: Iterable[str] = EXAMINATION_MOVEMENTS, step_s: float = 3.0) -> tuple[Step, ...]:
    """Return consecutive steps of `step_s` seconds for `movements`. Raises ValueError if either is invalid."""
    return tuple(
        Step(movement, index * step_s, (index + 1) * step_s) for index, movement in enumerate(movements)
    )


def compute_progress(step: Step, time: float) -> float:
    """Return the activation of `step` at `time`, from 0 to 1. In a 3 s step it is 1 from 0.7 to 2.4 s."""
    fraction = (time - step.start_s) / (step.end_s - step.start_s)
    return evaluate_smoothstep(fraction, 0.2 / 3, 0.7 / 3) - evaluate_smoothstep(fraction, 2.4 / 3, 2.85 / 3)


def evaluate_smoothstep(value: float, start: float, end: float) -> float:
    """Return the cubic smoothstep of the scalar `value`: 0 up to `start` and 1 from `end`."""
    fraction = min(max((value - start) / (end - start), 0.0), 1.0)
    return fraction * fraction * (3 - 2 * fraction)
