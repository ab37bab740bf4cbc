"""The `teach` node, which trains a classifier online from a viewer's labels."""

from contextlib import ExitStack
from math import inf, nan
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hemiflow.engine.config.settings import Channels, Period
from hemiflow.engine.errors import SettingError, format_hint
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node
from hemiflow.engine.streams import Channel, Stream
from hemiflow.learning.online.frame_buffer import FrameBuffer
from hemiflow.learning.online.store import RecordStore, SubjectFilePath

LABEL_COMMANDS = ("label", "label_start", "label_end", "label_undo")
MAX_FEATURE_CHANNELS = 200
MAX_LABELS = 12
MAX_LABEL_CHARACTERS = 60
MAX_LABELED_SEGMENTS = 5000

_SCORE_NAMES = ("accuracy", "commonest_accuracy", "labels_tested", "labels_given")
_UNTRAINED_REASON = "It has not been taught two different labels yet."


class OnlineLearningNode(Node):
    """Trains a classifier online from a viewer's labels, and outputs its predictions and test-then-train accuracy.

    Its second input is a `commands` node for `label`, `label_start`, `label_end` and `label_undo`. `verdicts`
    emits an event when the most probable label changes, and `labels` reports the outcome of each command.
    """

    inputs = {"signal": Signal, "commands": Event}
    outputs = {"out": Signal, "verdicts": Event, "labels": Event}

    labels: Channels
    """The 2 to 12 labels that a viewer may assign."""
    channels: Channels = ("*",)
    """The feature channels, at most 200. The classifier abstains while any of them is missing."""
    memory: SubjectFilePath | None = None
    """The path of a file, one per subject, that stores the labels across sessions. By default they last only for
    the run."""
    moment: Annotated[Period, Field(le=60)] = 0.5
    """The minimum duration of a labelled segment, which ends at the time of the command."""
    longest: Annotated[Period, Field(le=600)] = 60.0
    """The maximum duration of a labelled segment. One that has not ended by then is discarded, since its viewer may
    have disconnected."""

    def connect(self, signal: Stream, commands: Stream) -> dict[str, Stream]:
        if not 2 <= len(self.labels) <= MAX_LABELS:
            raise SettingError(
                f"needs 2 to {MAX_LABELS} comma-separated labels, not {len(self.labels)}.", at=["labels"]
            )
        if len({label.lower() for label in self.labels}) < len(self.labels):
            raise SettingError('has a duplicate in "labels", ignoring case.', at=["labels"])
        if not all(0 < len(label.strip()) == len(label) <= MAX_LABEL_CHARACTERS for label in self.labels):
            raise SettingError(
                f"needs labels of 1 to {MAX_LABEL_CHARACTERS} characters, with no leading or trailing spaces.",
                at=["labels"],
            )
        # Sorted by name, so that the `memory` file does not depend on the order of `channels`.
        self._channel_indices = np.array(sorted(signal.select(self.channels), key=signal.names.__getitem__))
        if len(self._channel_indices) > MAX_FEATURE_CHANNELS:
            message = f"accepts at most {MAX_FEATURE_CHANNELS} channels, not {len(self._channel_indices)}."
            raise SettingError(message, at=["channels"])
        self._channels = signal.channels_at(self._channel_indices)
        self._is_live, self._commands_node_name = signal.is_live, commands.name
        self._probability_names = [f"p_{label}" for label in self.labels]
        count_names = [f"given_{label}" for label in self.labels]
        return {
            "out": Stream(
                Signal, tuple(map(Channel, [*self._probability_names, *_SCORE_NAMES, *count_names]))
            ),
            "verdicts": Stream(
                Event,
                tuple(map(Channel, ["label", "reason", "about", "simulated", *self._probability_names])),
            ),
            "labels": Stream(Event, tuple(map(Channel, ["label", "guess", "message"]))),
        }

    def open(self) -> None:
        from hemiflow.learning.online.label_store import LabelStore
        from hemiflow.learning.online.learner import OnlineLearner

        nodes = self.context.nodes
        is_from_viewers = (
            self._commands_node_name in nodes and nodes[self._commands_node_name].type_name == "commands"
        )
        if is_from_viewers and self.context.commands.accepted_names.isdisjoint(LABEL_COMMANDS):
            raise SettingError(f'"{self._commands_node_name}" needs names: [{", ".join(LABEL_COMMANDS)}]')
        self._teach_node_names = {name for name, node in nodes.items() if node.type_name == "teach"}
        self._session_id = self.context.source_metadata.get_session_id()
        self._is_simulated = self.context.source_metadata.is_simulated
        self._frame_buffer = FrameBuffer(self.moment)
        self._open_segment: tuple[str, float] | None = None
        """The label and start time of the segment that awaits its `label_end`."""
        self._last_verdict: tuple[str, ...] | None = None
        with ExitStack() as cleanup_stack:
            self._record_store = RecordStore(self.memory, "taught labels")
            cleanup_stack.callback(self._record_store.close)
            self._label_store = LabelStore(self._record_store, self._channels, self.labels, self._session_id)
            units = [unit for _, unit in self._channels]
            self._learner = OnlineLearner(units, self._label_store.previous_segments, is_live=self._is_live)
            cleanup_stack.pop_all()
        self._update_summary()

    def process(self, signal: Signal | None, command: Event | None) -> dict[str, Any]:
        time = next(item.time for item in (signal, command) if item)
        label_events = []
        if self._open_segment and time - self._open_segment[1] > self.longest:
            label_events = self._discard_open_segment(time, f"it was held for over {self.longest:g} s")
        outputs = self._classify_sample(signal) if signal else {}
        return outputs | {"labels": label_events + (self._handle_command(command) if command else [])}

    def gap(self, time: float) -> dict[str, list[Event]]:
        events = self._close_open_segment(time)
        self._frame_buffer.clear_frames()
        return {"labels": events}

    finish = gap

    def close(self) -> None:
        self._record_store.close()

    def notes(self) -> dict[str, str]:
        storage_note = (
            f" They are kept in {self.memory.name}." if self.memory and self._learner.segments else ""
        )
        accuracy, majority_accuracy, tested_count, _ = self._learner.score
        score_note = (
            f" Right on {accuracy:.0%} of {tested_count} tested;"
            f" always guessing the commonest, {majority_accuracy:.0%}."
        )
        return {"taught": f"{self._description}{storage_note}{score_note if tested_count else ''}"}

    def _classify_sample(self, signal: Signal) -> dict[str, Any]:
        row, model = signal.values[self._channel_indices], self._learner.model
        is_finite = np.isfinite(row)
        is_complete = is_finite.all()
        self._frame_buffer.add_frame(
            signal.time, row if is_complete else None, self._open_segment[1] if self._open_segment else inf
        )
        label, reason, probabilities = "", _UNTRAINED_REASON, [nan] * len(self.labels)
        if not is_complete:
            missing_input = f'"{self._channels[is_finite.argmin()].name}"' if is_finite.any() else "The input"
            reason = f"{missing_input} is missing."
        elif model:
            probability_by_label = model.predict_probabilities(row)
            probabilities = [probability_by_label.get(class_label, 0.0) for class_label in self.labels]
            label, reason = max(probability_by_label, key=probability_by_label.__getitem__), ""
        outputs: dict[str, Any] = {"out": Signal(signal.time, np.array(probabilities + self._summary_values))}
        if (verdict := (label, reason, self._description)) != self._last_verdict:
            self._last_verdict = verdict
            details: dict[str, float | str] = {"label": label, "reason": reason, "about": self._description}
            details["simulated"] = self._simulated_flag
            details |= dict(zip(self._probability_names, probabilities, strict=True))
            outputs["verdicts"] = Event(signal.time, "classified", signal.time, signal.time, details)
        return outputs

    def _handle_command(self, command: Event) -> list[Event]:
        time, label = command.time, str(command.details.get("text", ""))
        target_node, separator, unprefixed_label = label.partition(":")
        if separator and target_node in self._teach_node_names and label not in self.labels:
            if target_node != self.node_name:
                return []
            label = unprefixed_label
        if command.name == "label_undo":
            return self._discard_open_segment(time, "it was taken back") or [self._undo_last_label(time)]
        if command.name == "label_end":
            return (
                self._close_open_segment(time)
                if self._open_segment and label in ("", self._open_segment[0])
                else []
            )
        if command.name not in LABEL_COMMANDS:
            return []
        if label not in self.labels:
            hint = format_hint(label, self.labels)
            return [
                _make_label_event(time, "label_refused", time, label, f'There is no label "{label}". {hint}')
            ]
        events = self._close_open_segment(time)
        if command.name == "label":
            return [*events, self._learn_segment(label, time, time)]
        self._open_segment = label, time
        return events

    def _close_open_segment(self, time: float) -> list[Event]:
        open_segment, self._open_segment = self._open_segment, None
        return [self._learn_segment(*open_segment, time)] if open_segment else []

    def _discard_open_segment(self, time: float, reason: str) -> list[Event]:
        open_segment, self._open_segment = self._open_segment, None
        return [_make_rejection_event(time, open_segment[1], open_segment[0], reason)] if open_segment else []

    def _learn_segment(self, label: str, start_time: float, time: float) -> Event:
        from hemiflow.learning.online.learner import LabeledSegment

        start_time, rows = self._frame_buffer.sample_segment(start_time, time)
        segment = LabeledSegment(label, start_time, time, rows, self._session_id, self._is_simulated)
        if not rows:
            return _make_rejection_event(time, start_time, label, "the input was missing")
        if self._learner.has_segment(segment):
            return _make_rejection_event(time, start_time, label, "these frames already have that label")
        if len(self._learner.segments) >= MAX_LABELED_SEGMENTS:
            return _make_rejection_event(
                time, start_time, label, f"the limit is {MAX_LABELED_SEGMENTS:,} labels"
            )
        segment = self._learner.learn_segment(segment)
        self._label_store.save_segment(segment)
        self._update_summary()
        outcome = f'It had guessed "{segment.guess}".' if segment.guess else "It was too early to test it."
        return _make_label_event(
            time, "labelled", start_time, label, f'Learnt "{label}". {outcome}', segment.guess
        )

    def _undo_last_label(self, time: float) -> Event:
        if len(self._learner.segments) == len(self._label_store.previous_segments):
            return _make_label_event(
                time, "label_refused", time, "", "This session has no label to take back."
            )
        segment = self._learner.remove_last_segment()
        self._label_store.delete_segment(segment)
        self._update_summary()
        message = f'Took back "{segment.label}", given at {segment.end:.1f} s.'
        return _make_label_event(time, "label_undone", time, segment.label, message)

    def _update_summary(self) -> None:
        learner, previous_count = self._learner, len(self._label_store.previous_segments)
        self._summary_values = [*learner.score, *(learner.label_counts[label] for label in self.labels)]
        self._simulated_flag = float(any(segment.simulated for segment in learner.segments))
        self._description = f"Labels taught: {len(learner.segments) - previous_count} in this session"
        self._description += f" and {previous_count} in earlier ones." if previous_count else "."


def _make_label_event(
    time: float, name: str, start_time: float, label: str, message: str, predicted_label: str | None = None
) -> Event:
    return Event(
        time, name, start_time, time, {"label": label, "guess": predicted_label or "", "message": message}
    )


def _make_rejection_event(time: float, start_time: float, label: str, reason: str) -> Event:
    return _make_label_event(time, "label_refused", start_time, label, f'"{label}" was not learnt: {reason}.')
