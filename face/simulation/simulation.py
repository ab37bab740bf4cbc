"""A simulated subject who performs steps in front of a camera. Every output is a pure function of time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import astuple
from itertools import pairwise

import cv2
import numpy as np

from hemiflow.face.movements import Step
from hemiflow.face.simulation.canvas import FloatField
from hemiflow.face.simulation.expression import Expression, Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.script import compute_progress, evaluate_smoothstep, examination
from hemiflow.face.simulation.subject import Subject
from hemiflow.media.color import Pixels
from hemiflow.media.frame import Frame

DEFAULT_STEPS = examination()
TURN_YAW_DEG = 25.0
SWAY_AMPLITUDE = Pose(yaw=3.0, pitch=2.0, roll=1.8, x=5.0, y=2.5, distance=0.025)
"""The maximum deviation from the base pose, at a `sway` of 1."""
BLINKS_PER_MINUTE = 17
BLINK_CLOSING_S = 0.09
BLINK_CLOSED_S = 0.05
BLINK_OPENING_S = 0.17
BLINK_MARGIN_S = 0.4
NOISE_OFFSET_COUNT = 2**16


class Simulation:
    """The frames and ground truth of `subject` performing `steps`, and resting outside them. Times are seconds.

    `size` is the width and height in pixels. With `repeat`, steps and blinks restart after `duration`.

    Raises:
        ValueError: If `steps` is empty or overlaps, or `size` is too small.
    """

    def __init__(
        self,
        subject: Subject,
        steps: Sequence[Step] = DEFAULT_STEPS,
        size: tuple[int, int] = (640, 480),
        repeat: bool = False,
    ) -> None:
        self.subject, self.size, self.repeat = subject, size, repeat
        self.steps = _sort_steps(steps)
        self.duration = self.steps[-1].end_s
        self.renderer = Renderer(subject.seed, size)
        sway_rng, blink_rng, noise_rng = np.random.default_rng(subject.seed).spawn(3)
        wave_shape = (len(astuple(SWAY_AMPLITUDE)), 3)
        self._sway_frequencies = 2 * np.pi * sway_rng.uniform(0.7, 1.3, wave_shape) * (0.07, 0.16, 0.37)
        self._sway_phases = sway_rng.uniform(0, 2 * np.pi, wave_shape)
        self._sway_amplitudes = subject.sway * np.outer(astuple(SWAY_AMPLITUDE), (0.55, 0.33, 0.12))
        self.blinks = _generate_blink_times(self.steps, blink_rng) if subject.blinking else ()
        """The midpoint of each blink's closed phase, in seconds."""
        unit_noise = noise_rng.standard_normal(3 * size[0] * size[1] + NOISE_OFFSET_COUNT, np.float32)
        self._noise = (subject.noise * unit_noise).round().clip(-127, 127).astype(np.int8)

    def frame(self, time: float) -> Frame:
        """Return the frame at `time`, with sensor noise."""
        image = self.renderer.picture(self.compute_expression(time), self.compute_pose(time))
        return Frame.from_rgb(time, self._add_noise(image, time))

    def truth(self, time: float) -> dict[str, float]:
        """Return the ground-truth measures at `time` by channel name, in mm and degrees."""
        return self.renderer.truth(self.compute_expression(time), self.compute_pose(time))

    def landmarks(self, time: float) -> FloatField:
        """Return the ground-truth landmarks at `time`, with shape (68, 2), in pixels."""
        return self.renderer.landmarks(self.compute_expression(time), self.compute_pose(time))

    def step(self, time: float) -> Step | None:
        """Return the step that is active at `time`, or None."""
        time = self._to_script_time(time)
        return next((step for step in self.steps if step.start_s <= time < step.end_s), None)

    def compute_expression(self, time: float) -> Expression:
        """Return the expression at `time`, including any blink."""
        return self.subject.expression(
            *self._get_movement(time), blink=self._compute_blink_closure(self._to_script_time(time))
        )

    def compute_pose(self, time: float) -> Pose:
        """Return the head pose at `time`, including sway and any prompted turn."""
        sway = (
            (self._sway_amplitudes * np.sin(self._sway_frequencies * time + self._sway_phases))
            .sum(axis=1)
            .tolist()
        )
        yaw, pitch, roll, x, y, distance = sway
        movement, progress = self._get_movement(time)
        if movement == "turn_left":
            yaw += TURN_YAW_DEG * progress
        base = self.subject.pose
        return Pose(
            base.yaw + yaw,
            base.pitch + pitch,
            base.roll + roll,
            base.x + x,
            base.y + y,
            base.distance * (1 + distance),
        )

    def _to_script_time(self, time: float) -> float:
        return time % self.duration if self.repeat else time

    def _get_movement(self, time: float) -> tuple[str, float]:
        step = self.step(time)
        return (step.movement, compute_progress(step, self._to_script_time(time))) if step else ("rest", 0.0)

    def _compute_blink_closure(self, time: float) -> float:
        blink_count = bisect_right(self.blinks, time + BLINK_MARGIN_S)
        if not blink_count:
            return 0.0
        offset_s, half_closed_s = time - self.blinks[blink_count - 1], BLINK_CLOSED_S / 2
        return evaluate_smoothstep(
            offset_s, -half_closed_s - BLINK_CLOSING_S, -half_closed_s
        ) - evaluate_smoothstep(offset_s, half_closed_s, half_closed_s + BLINK_OPENING_S)

    def _add_noise(self, image: Pixels, time: float) -> Pixels:
        # Generating noise would cost more than rendering, so each frame reads one buffer at its own offset.
        start = np.random.default_rng(abs(round(time * 1e6))).integers(NOISE_OFFSET_COUNT)
        noise = self._noise[start : start + image.size].reshape(image.shape)
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U), np.uint8)


def _sort_steps(steps: Sequence[Step]) -> tuple[Step, ...]:
    if not steps:
        raise ValueError("a simulation needs at least one step")
    sorted_steps = tuple(sorted(steps, key=lambda step: step.start_s))
    for first, second in pairwise(sorted_steps):
        if second.start_s < first.end_s - 1e-9:
            raise ValueError(f"{second.movement} starts at {second.start_s} s, before {first.movement} ends")
    return sorted_steps


def _generate_blink_times(steps: Sequence[Step], rng: np.random.Generator) -> tuple[float, ...]:
    closures = [step for step in steps if step.movement.endswith("eye_closure")]
    times = []
    time = rng.uniform(1.2, 2.6)
    while time < steps[-1].end_s - BLINK_MARGIN_S:
        if not any(step.start_s - BLINK_MARGIN_S < time < step.end_s + BLINK_MARGIN_S for step in closures):
            times.append(time)
        time += rng.uniform(0.5, 1.5) * 60 / BLINKS_PER_MINUTE
    return tuple(times)
