"""The `protocol` node, which determines the steps of an examination and prompts the subject."""

from math import nan
from typing import Any

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import InputError, SettingError
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.face.guidance.items import Script
from hemiflow.face.guidance.protocol import read_protocol
from hemiflow.face.guidance.state_machine import Phase, ProtocolStateMachine
from hemiflow.face.guidance.steps_file import read_steps

_DETAIL_NAMES = ("phase", "movement", "text", "speech", "language", "seconds", "step", "steps", "question")


class ProtocolNode(Node):
    """Determines when each movement is performed.

    It reads the steps from a table, prompts a live subject, or leaves them to automatic segmentation. Its
    inputs are the measures, the animation units or both, and a `commands` node for `start`, `repeat`, `skip`,
    `unmirrored`, `mirrored` and `end`.
    """

    inputs = {"in": Signal | Event}
    outputs = {"out": Script, "prompts": Event}
    has_variadic_inputs = True

    steps: FilePath | None = None
    """The path of a CSV file with the columns `movement,start_s,end_s`, for a video of movements that were already
    performed."""
    protocol: str = "standard"
    """The prompts for a live subject: the path of a YAML file, or the name of a builtin protocol."""
    autostart: bool = False
    """If true, prompting starts at the first valid frame, and a live run ends after the last step."""

    def connect(self, *streams: Stream) -> dict[str, Stream]:
        signal_input_indices = [
            input_index for input_index, stream in enumerate(streams) if stream.kind is Signal
        ]
        if not signal_input_indices:
            raise SettingError("needs the measures or the animation units among its inputs.", at=["in"])
        self._measures_input_index, measures = signal_input_indices[0], streams[signal_input_indices[0]]
        if self.steps and self.autostart:
            raise SettingError(
                'reads its steps from a table or prompts for them: set "steps" or "autostart", not both.'
            )
        self._table_steps = read_steps(self.steps) if self.steps else None
        self._is_live = measures.is_live
        self._state_machine = ProtocolStateMachine(read_protocol(self.protocol))
        self._is_prompting = self._table_steps is None and (self.autostart or measures.is_live)
        self._yaw_index = next(iter(measures.find_channel_indices("head_yaw_deg")), None)
        # `sensor_tracked` has priority: with a sensor's units, the sensor must be tracking the face.
        flag_candidates = (
            (input_index, streams[input_index].find_channel_indices(name))
            for name in ("sensor_tracked", "valid")
            for input_index in signal_input_indices
        )
        self._ready_flag_indices = next(
            (
                (input_index, channel_indices[0])
                for input_index, channel_indices in flag_candidates
                if channel_indices
            ),
            None,
        )
        self._active_prompt: Event | None = None
        self._prompted_state: tuple[float, Phase, int] | None = None
        return {"out": Stream(Script), "prompts": Stream(Event, tuple(map(Channel, _DETAIL_NAMES)))}

    def process(self, *items: Any) -> dict[str, Any] | None:
        measures = items[self._measures_input_index]
        command = next((item for item in items if isinstance(item, Event)), None)
        if command and command.name == "end":
            self.context.request_end()
        if not self._is_prompting:
            return None
        state_machine = self._state_machine
        if measures:
            if self.autostart and self._is_ready(items):
                state_machine.start_protocol(measures.time)
            state_machine.process_frame(
                measures.time, nan if self._yaw_index is None else measures.values.item(self._yaw_index)
            )
        if command:
            self._handle_command(command)
        return self._emit_state_change(measures.time if measures else command.time if command else 0.0)

    def _is_ready(self, items: tuple[Any, ...]) -> bool:
        if self._ready_flag_indices is None:
            return True
        input_index, channel_index = self._ready_flag_indices
        return items[input_index] is not None and bool(items[input_index].values[channel_index])

    def gap(self, time: float) -> dict[str, Any] | None:
        self._state_machine.restart_task(time)
        return self._emit_state_change(time) if self._is_prompting else None

    def finish(self, time: float) -> Script | None:
        state_machine = self._state_machine
        if state_machine.phase == "done":
            return None
        return Script(
            time,
            self._table_steps if state_machine.phase == "waiting" else state_machine.completed_steps,
            state_machine.side_check,
        )

    def _handle_command(self, command: Event) -> None:
        state_machine = self._state_machine
        if command.name == "mirrored" and state_machine.phase == "asking":
            raise InputError(
                "The viewer said that the picture is a mirror image, so left and right are swapped in this run's "
                "files, and no report was made. Delete them, and start again with the other value of mirrored."
            )
        if command.name == "repeat":
            state_machine.repeat_task(command.time, str(command.details.get("text", "")))
        elif handler := {
            "start": state_machine.start_protocol,
            "skip": state_machine.skip_task,
            "unmirrored": state_machine.override_side_check,
        }.get(command.name):
            handler(command.time)

    def _emit_state_change(self, time: float) -> dict[str, Any] | None:
        state_machine, previous_prompt = self._state_machine, self._active_prompt
        state = state_machine.phase_start_time, state_machine.phase, state_machine.task_index
        if state == self._prompted_state:
            return None
        self._prompted_state = state
        self._active_prompt = Event(
            time, "prompt", state_machine.phase_start_time, None, self._build_prompt_details()
        )
        end_events = (
            [Event(time, "prompt", previous_prompt.start, time, previous_prompt.details)]
            if previous_prompt
            else []
        )
        is_done = state_machine.phase == "done"
        if is_done and self.autostart and self._is_live:
            self.context.request_end()
        script = Script(time, state_machine.completed_steps, state_machine.side_check) if is_done else None
        return {"out": script, "prompts": [*end_events, self._active_prompt]}

    def _build_prompt_details(self) -> dict[str, float | str]:
        state_machine = self._state_machine
        protocol, task, phase = state_machine.protocol, state_machine.current_task, state_machine.phase
        phrases = protocol.words
        text = {"waiting": phrases.wait, "asking": phrases.pause, "done": phrases.done}.get(
            phase, task.prompt
        )
        speech_by_phase = {
            "announce": phrases.announce.replace("{prompt}", text),
            "hold": (protocol.announce and phrases.go) or text,
        }
        return {
            "phase": phase,
            "movement": task.movement if state_machine.phase_duration_s is not None else "",
            "text": text,
            "speech": speech_by_phase.get(phase, text),
            "language": protocol.language,
            "seconds": state_machine.phase_duration_s or 0.0,
            "step": state_machine.task_index + 1,
            "steps": len(state_machine.tasks),
            "question": state_machine.question if phase == "asking" else "",
        }
