"""The state machine of a guided examination. Only frames and commands advance it, so replays are deterministic."""

from dataclasses import dataclass
from typing import Literal

from hemiflow.face.guidance.items import SideCheck
from hemiflow.face.guidance.protocol import Protocol
from hemiflow.face.movements import Step

Phase = Literal["waiting", "announce", "hold", "asking", "done"]

SIDE_CHECK_MOVEMENT = "turn_left"
MIN_TURN_DEG = 10.0
_TOLERANCE_S = 1e-6


@dataclass(frozen=True)
class PromptedMovement:
    """One task: a single repetition of a protocol step, or the side check."""

    movement: str
    prompt: str
    duration_s: float


class ProtocolStateMachine:
    """Runs the tasks of `protocol` and records their steps. Every `time` is stream time in seconds.

    Each task has an optional `announce` phase and a `hold` phase. A failed side check enters `asking`.
    """

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        side_check = protocol.side_check
        self.tasks = (
            [PromptedMovement(SIDE_CHECK_MOVEMENT, side_check.prompt, side_check.duration)]
            if side_check
            else []
        )
        self.tasks += [
            PromptedMovement(step.movement, step.prompt, step.duration)
            for step in protocol.steps
            for _ in range(step.repeats)
        ]
        self.phase: Phase = "waiting"
        self.task_index = 0
        self.phase_start_time = 0.0
        self.side_check: SideCheck = "not made"
        self.question = ""
        """Displayed to the viewer in the `asking` phase."""
        self._steps_by_task_index: dict[int, Step] = {}
        self._max_task_index = 0
        self._yaws_deg: list[float] = []
        self._replaced_indices: list[int] = []

    @property
    def current_task(self) -> PromptedMovement:
        """The task at `task_index`."""
        return self.tasks[self.task_index]

    @property
    def phase_duration_s(self) -> float | None:
        """The duration of the current phase, or None if it is not timed."""
        return {"announce": self.protocol.announce, "hold": self.current_task.duration_s}.get(self.phase)

    @property
    def completed_steps(self) -> tuple[Step, ...]:
        """The recorded steps, sorted by start time."""
        return tuple(sorted(self._steps_by_task_index.values(), key=lambda step: step.start_s))

    def process_frame(self, time: float, yaw_deg: float) -> None:
        """Advance to the frame at `time`. `yaw_deg` is positive to the subject's left, or NaN if unknown."""
        if (
            self.current_task.movement == SIDE_CHECK_MOVEMENT
            and self.phase_duration_s is not None
            and yaw_deg == yaw_deg
        ):
            self._yaws_deg.append(yaw_deg)
        if (
            self.phase_duration_s is None
            or time < self.phase_start_time + self.phase_duration_s - _TOLERANCE_S
        ):
            return
        if self.phase == "announce":
            self.phase, self.phase_start_time = "hold", time
        elif self.current_task.movement == SIDE_CHECK_MOVEMENT:
            self._evaluate_side_check(time)
        else:
            for task_index in self._replaced_indices:
                self._steps_by_task_index.pop(task_index, None)
            self._steps_by_task_index[self.task_index] = Step(
                self.current_task.movement, self.phase_start_time, time
            )
            self._advance_task(time)

    def start_protocol(self, time: float) -> None:
        """Start the first task at `time`, if the phase is `waiting`."""
        if self.phase == "waiting":
            self._start_task(0, time)

    def restart_task(self, time: float) -> None:
        """Restart a running task at `time`, after a gap in which the subject may have missed the prompt."""
        if self.phase_duration_s is not None:
            self._start_task(self.task_index, time)

    def repeat_task(self, time: float, movement: str = "") -> None:
        """Repeat, at `time`, the task that is being held or has just finished.

        With `movement`, repeat that movement instead. The new step then replaces all its earlier attempts.
        """
        matching_indices = [
            index
            for index, task in enumerate(self.tasks[: self._max_task_index + 1])
            if task.movement == movement
        ]
        if self.phase == "waiting" or (movement and not matching_indices):
            return
        previous_index = max(self.task_index - 1, 0) if self.phase == "announce" else self.task_index
        task_index = matching_indices[-1] if matching_indices else previous_index
        # The side check is final once the protocol has completed.
        if self.tasks[task_index].movement != SIDE_CHECK_MOVEMENT or self._max_task_index < len(self.tasks):
            self._start_task(task_index, time)
            self._replaced_indices = matching_indices

    def skip_task(self, time: float) -> None:
        """Skip a running task at `time`, without recording a step."""
        if self.phase_duration_s is None:
            return
        if self.current_task.movement != SIDE_CHECK_MOVEMENT:
            self._advance_task(time)
        elif self.question:
            # A failed side check cannot be skipped: it must be repeated or overridden.
            self.phase, self.phase_start_time = "asking", time
        else:
            self.side_check = "skipped" if self.side_check == "not made" else self.side_check
            self._advance_task(time)

    def override_side_check(self, time: float) -> None:
        """Record the viewer's statement that the video is not mirrored, and continue at `time`."""
        if self.phase == "asking":
            self.side_check, self.question = "overruled", ""
            self._advance_task(time)

    def _evaluate_side_check(self, time: float) -> None:
        yaw_changes_deg = [yaw - self._yaws_deg[0] for yaw in self._yaws_deg] or [0.0]
        has_turned_left, has_turned_right = (
            max(yaw_changes_deg) >= MIN_TURN_DEG,
            min(yaw_changes_deg) <= -MIN_TURN_DEG,
        )
        # Returning from a right turn also increases yaw, so the absolute yaw must be leftward too.
        if has_turned_left and not has_turned_right and max(self._yaws_deg) >= MIN_TURN_DEG / 2:
            self.side_check, self.question = "passed", ""
            self._advance_task(time)
            return
        self.phase, self.phase_start_time = "asking", time
        self.question = (
            "Asked to turn left, the subject seemed to turn to their right. Either they mixed up the sides, or the "
            "picture is a mirror image and left and right are swapped."
            if has_turned_right
            else "No clear turn of the head was seen, so the picture could not be checked for mirroring."
        )

    def _advance_task(self, time: float) -> None:
        # After repeating an earlier task, resume at the highest task index reached.
        is_repeat = self.task_index < self._max_task_index
        next_index = self._max_task_index if is_repeat else self.task_index + 1
        if next_index < len(self.tasks):
            self._start_task(next_index, time)
        else:
            self.phase, self.phase_start_time, self._max_task_index = "done", time, len(self.tasks)

    def _start_task(self, task_index: int, time: float) -> None:
        self.task_index, self.phase_start_time = task_index, time
        self.phase = "announce" if self.protocol.announce else "hold"
        self._max_task_index = max(self._max_task_index, task_index)
        self._yaws_deg, self._replaced_indices = [], []
