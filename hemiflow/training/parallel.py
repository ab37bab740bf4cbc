"""Runs jobs in parallel on all CPU cores."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

JobResult = TypeVar("JobResult")


def run_parallel_jobs(
    function: Callable[..., JobResult], argument_tuples: Sequence[tuple[Any, ...]], progress_title: str | None
) -> list[JobResult]:
    """Call `function` with each of `argument_tuples` in worker processes, and return the results in order.

    A progress bar is displayed on stderr unless `progress_title` is None.
    """
    if not argument_tuples:
        return []
    results = Parallel(n_jobs=-1, return_as="generator")(
        delayed(function)(*arguments) for arguments in argument_tuples
    )
    console = Console(stderr=True)
    return list(
        track(
            results,
            progress_title or "",
            len(argument_tuples),
            console=console,
            disable=progress_title is None,
        )
    )
