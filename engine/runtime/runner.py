"""Executes a plan once: opens the nodes, runs a pass for each item, and closes the nodes."""

import math
import signal
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from datetime import datetime
from time import monotonic
from typing import Any

from hemiflow.engine.console_logging import print_link
from hemiflow.engine.context import Context
from hemiflow.engine.errors import HemiflowError, TruncatedInputError
from hemiflow.engine.files import make_file_exists_error
from hemiflow.engine.items import Command, Gap
from hemiflow.engine.node import Source
from hemiflow.engine.runtime import manifest
from hemiflow.engine.runtime.plan import Plan
from hemiflow.engine.runtime.signals import handle_stop_signals
from hemiflow.engine.runtime.source_reader import SourceMerger
from hemiflow.engine.runtime.steps import InputSlot, Step, run_hook, run_pass
from hemiflow.engine.status import RunState, RunStatus

IDLE_TICK_INTERVAL_S = 0.1
MAX_SILENCE_S = 0.5
"""After this long without an item, a live run's time advances with the clock, and late frames are dropped."""


class Run:
    """One execution of a compiled graph.

    Args:
        plan: The graph to execute.
        on_link: Called with the label and URL of each link that a node announces.
    """

    def __init__(
        self,
        plan: Plan,
        *,
        on_link: Callable[[str, str], None] = print_link,
    ) -> None:
        self.plan = plan
        self.context = Context(self.get_status, plan.nodes, on_link)
        self.state: RunState = "partial"
        """`partial` until the run ends, so a killed run has this status in run.json."""
        self.error: HemiflowError | None = None
        self.time: float | None = None
        """The source time of the latest instant in seconds, or None before the first item."""
        self.start_time = datetime.now().astimezone()
        self.elapsed_s = 0.0
        """Wall-clock time from the first item to the latest."""
        self.loop_count = 0
        """A heartbeat: it increases several times per second, even without items, unless a node hangs."""
        self.is_processing = False
        """False while the nodes open, and again while they finish and close."""
        steps = plan.steps.values()
        for step in steps:
            step.node.context = self.context
        self.merger = SourceMerger([step for step in steps if isinstance(step.node, Source)], self.context)
        self.context.is_live = self.merger.is_live
        self.context.is_paced = any(
            reader.source.live or reader.source.realtime for reader in self.merger.readers
        )
        self._steps = [step for step in steps if not isinstance(step.node, Source)]
        self._opened_steps: list[Step] = []
        self._is_stop_requested = False

    def get_status(self) -> RunStatus:
        """Return a snapshot of the run. Thread-safe."""
        return RunStatus(
            state=self.state,
            error=str(self.error) if self.error else None,
            start_time=self.start_time,
            elapsed_s=self.elapsed_s,
            time_s=self.time,
            frames=self.merger.count_frames(),
            gap_count=sum(reader.gap_count for reader in self.merger.readers),
            graph_name=self.plan.name,
            params=self.plan.params,
            nodes={name: step.get_status() for name, step in self.plan.steps.items()},
        )

    def build_manifest(self) -> dict[str, Any]:
        """Return the current content of run.json."""
        return manifest.build_manifest(self.get_status(), self.plan.nodes)

    def stop(self) -> None:
        """Request a graceful stop after the current pass. Safe to call from any thread or a signal handler."""
        self._is_stop_requested = True

    def run_to_completion(self) -> "Run":
        """Run all passes and return `self`. SIGINT, SIGTERM and SIGHUP request a graceful stop.

        Raises:
            HemiflowError: If the run failed or an input was truncated.
        """
        for _ in self.iterate_passes(handle_signals=True):
            pass
        return self

    def iterate_passes(self, *, handle_signals: bool = False) -> Generator[None]:
        """Execute the run, yielding after each pass, while its results can be read from `plan.ports`.

        Args:
            handle_signals: Whether SIGINT, SIGTERM and SIGHUP request a graceful stop.

        Raises:
            HemiflowError: If the run failed or an input was truncated.
        """
        self._claim_outputs()
        try:
            try:
                self._open_nodes(reader.step for reader in self.merger.readers)
                # Files are decoded while models load. Live sources start afterwards, or they would drop frames.
                self.merger.start_readers(is_live=False)
                self._open_nodes(step for step in self._steps if not step.node.writes())
                self.merger.start_readers(is_live=True)
                with handle_stop_signals(self._handle_signal) if handle_signals else nullcontext():
                    yield from self._run_main_loop()
            except HemiflowError as error:
                self._record_failure(error)
            if self._finish_nodes():
                yield
        except (KeyboardInterrupt, GeneratorExit):
            self.state = "stopped"
            self._finish_nodes()
            raise
        finally:
            self._close_nodes()
        if self.error:
            raise self.error

    def _run_main_loop(self) -> Iterator[None]:
        merger, steps, commands = self.merger, self._steps, self.context.commands
        first_item_s = last_item_s = monotonic()
        latest_item_time = watermark = -math.inf
        self.is_processing = True
        while not (self._is_stop_requested or self.context.is_end_requested):
            self.loop_count += 1
            if commands and self.time is not None:
                yield from self._run_item_pass(self.plan.command_input, commands.pop(self.time))
                continue
            if (next_entry := merger.pop_item(IDLE_TICK_INTERVAL_S)) is None:
                self._raise_source_errors()
                if merger.is_exhausted:
                    self.state = "partial" if self.error else "complete"
                    return
                if self.time is not None:
                    # Measured from the last item, since a camera's clock drifts relative to the host's.
                    if merger.is_live and (excess_silence_s := monotonic() - last_item_s - MAX_SILENCE_S) > 0:
                        self.time = watermark = latest_item_time + excess_silence_s
                    run_pass(steps, self.time)
                    yield
                continue
            reader, item = next_entry
            if self.time is None:
                # Deferred to the first item, so that a source that fails immediately leaves no empty files.
                self._open_nodes(step for step in steps if step.node.writes())
                first_item_s, self.time = monotonic(), item.time
                self._write_manifest()
            if item.time < watermark and reader.source.live and reader.is_frame(item):
                reader.late_count += 1
                continue
            self.time = latest_item_time = max(self.time, item.time)
            if type(item) is Gap:
                run_hook(steps, "gap", self.time if reader.source.live else item.time, reader.step.name)
                yield
            else:
                reader.step.item_count += reader.is_frame(item)
                yield from self._run_item_pass(
                    self.plan.command_input if type(item) is Command else reader.step, item
                )
            last_item_s = monotonic()
            self.elapsed_s = last_item_s - first_item_s
            if reader.source.live:
                self.context.latency_s = last_item_s - reader.shedder.capture_time_s
            if len(merger.readers) > 1:
                self._raise_source_errors()
        self.state = "complete" if self.context.is_end_requested else "stopped"

    def _run_item_pass(self, producer: Step | InputSlot, item: Any) -> Iterator[None]:
        producer.result = item
        self.context.commands.current = item if type(item) is Command else None
        try:
            run_pass(self._steps, item.time)
            yield
        finally:
            producer.result = self.context.commands.current = None

    def _raise_source_errors(self) -> None:
        for reader in self.merger.readers:
            if reader.error and not reader.queue:
                error = reader.step.record_failure(reader.error, f"after {reader.read_count} items")
                reader.error = None
                if not isinstance(error, TruncatedInputError):
                    raise error
                self.error = self.error or error

    def _claim_outputs(self) -> None:
        for step in self._steps:
            for path in step.node.writes():
                if path.exists():
                    raise make_file_exists_error(path)
        if self.plan.output_directory is not None:
            manifest.claim_directory(self.plan.output_directory)
        self._write_manifest()

    def _write_manifest(self) -> None:
        if self.plan.output_directory is not None:
            manifest.write_manifest(self.plan.output_directory, self.build_manifest())

    def _open_nodes(self, steps: Iterable[Step]) -> None:
        for step in steps:
            try:
                step.node.open()
            except Exception as error:
                raise step.record_failure(error, "to open") from error
            self._opened_steps.append(step)
            step.is_open = True

    def _finish_nodes(self) -> bool:
        """Call the `finish` hooks at most once, and only if all nodes were opened. Return whether they were called."""
        steps, self._steps, self.is_processing = self._steps, [], False
        if self.time is None or not steps or len(self._opened_steps) < len(self.plan.steps):
            return False
        for step in steps:
            try:
                run_hook([step], "finish", self.time)
            except HemiflowError as error:
                step.result = None
                self._record_failure(error)
        return True

    def _close_nodes(self) -> None:
        self.merger.stop_readers()
        for step in reversed(self._opened_steps):
            try:
                step.node.close()
            except Exception as error:
                self._record_failure(step.record_failure(error, "to close"))
        try:
            self._write_manifest()
        except HemiflowError as error:
            self._record_failure(error)
        finally:
            self.context.close()

    def _record_failure(self, error: HemiflowError) -> None:
        if self.state != "failed":
            self.state, self.error = "failed", error

    def _handle_signal(self, signal_number: int) -> None:
        if self._is_stop_requested and signal_number in (signal.SIGINT, signal.SIGTERM):
            raise KeyboardInterrupt
        self.stop()
