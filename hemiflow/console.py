"""Terminal output of a run: a progress display, and a summary at the end."""

import gc
import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from hemiflow.engine.runtime.plan import Plan
from hemiflow.engine.runtime.runner import Run

_REFRESH_INTERVAL_S = 0.25
_PRINT_INTERVAL_S = 10.0


def run_with_progress(plan: Plan, *, quiet: bool = False) -> Run:
    """Run `plan` to completion and return the run. `quiet` hides the progress display and the summary.

    Raises:
        HemiflowError: If the run failed or its input was truncated.
    """
    run = Run(plan, on_link=lambda label, url: print(f"{label}: {url}", flush=True))
    gc.freeze()
    gc.enable()
    try:
        with nullcontext() if quiet else _show_progress(run):
            return run.run_to_completion()
    finally:
        if run.time is not None and not quiet:
            print(format_summary(run), flush=True)


def format_summary(run: Run) -> str:
    """Return the final state, frame counts, node notes and result files of `run`, as lines of text."""
    status = run.get_status()
    frames = status.frames
    rate_text = f" ({frames.processed / status.elapsed_s:,.0f} a second)" if frames.processed > 1 else ""
    dropped_text = f", {frames.dropped:,} dropped" if frames.dropped else ""
    totals_text = f"{frames.processed:,} frames in {status.elapsed_s:.1f} s{rate_text}{dropped_text}"
    lines = [f"{status.state.capitalize()}: {totals_text}."]
    if frames.dropped > frames.read / 20:
        name, node = max(status.nodes.items(), key=lambda pair: pair[1].processing_s)
        frame_ms = 1000 * node.processing_s / max(frames.processed, 1)
        lines.append(f'The slowest node was "{name}", at {frame_ms:.1f} ms a frame.')
    lines += dict.fromkeys(note for node in status.nodes.values() for note in node.notes.values())
    written_paths = [path for step in run.plan.steps.values() for path in step.node.writes() if path.exists()]
    if run.plan.output_directory and all(path.parent == run.plan.output_directory for path in written_paths):
        lines.append(
            f"Results in {run.plan.output_directory}: {', '.join([*(path.name for path in written_paths), 'run.json'])}"
        )
    elif written_paths:
        lines.append(f"Results: {', '.join(map(str, written_paths))}")
    return "\n".join(lines)


def _compute_progress(run: Run) -> tuple[float | None, str]:
    """Return the completed fraction, or None if the duration is unknown, and the text to display with it."""
    readers = run.merger.readers
    frame_count = sum(reader.step.item_count for reader in readers)
    parts = [f"{frame_count:,} frames", f"{frame_count / max(run.elapsed_s, 0.01):,.0f} frames/s"]
    duration_s = max(
        min(reader.source.length() or math.inf, reader.source.duration or math.inf) for reader in readers
    )
    position_s = (run.time or 0.0) - min(reader.first_time or 0.0 for reader in readers)
    fraction = min(position_s / duration_s, 1.0) if math.isfinite(duration_s) else None
    if fraction:
        minutes, seconds = divmod(math.ceil(run.elapsed_s * (1 - fraction) / fraction), 60)
        parts += [f"{fraction:.0%}", f"{minutes}:{seconds:02} left"]
    if dropped_count := sum(reader.dropped_count for reader in readers):
        parts.append(f"{dropped_count:,} dropped")
    return fraction, ", ".join(parts)


@contextmanager
def _show_progress(run: Run) -> Iterator[None]:
    stop_event = threading.Event()
    progress_thread = threading.Thread(
        target=_draw_progress_bar if sys.stderr.isatty() else _print_progress_lines,
        args=(run, stop_event),
        daemon=True,
    )
    progress_thread.start()
    try:
        yield
    finally:
        stop_event.set()
        progress_thread.join()


def _print_progress_lines(run: Run, stop_event: threading.Event) -> None:
    while not stop_event.wait(_PRINT_INTERVAL_S):
        if run.time is not None:
            print(_compute_progress(run)[1], file=sys.stderr, flush=True)


def _draw_progress_bar(run: Run, stop_event: threading.Event) -> None:
    # Wait for the first frame, because the model download has its own progress bar.
    while run.time is None:
        if stop_event.wait(_REFRESH_INTERVAL_S):
            return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(20), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=None)
        while not stop_event.is_set():
            fraction, description = _compute_progress(run)
            bar.update(
                task,
                total=None if fraction is None else 1,
                completed=fraction,
                description=description,
                refresh=True,
            )
            stop_event.wait(_REFRESH_INTERVAL_S)
