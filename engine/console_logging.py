"""Prints the `hemiflow` logger's messages. Links contain tokens, so they are printed and never logged."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal

_logger = logging.getLogger("hemiflow")
_lock = threading.RLock()
_cleanup = ExitStack()
_active_run_count = 0


class _ConsoleHandler(logging.Handler):
    def __init__(self, stream_name: Literal["stdout", "stderr"]) -> None:
        super().__init__()
        self._stream_name = stream_name

    def emit(self, record: logging.LogRecord) -> None:
        # A closed terminal must not prevent an orderly stop.
        with suppress(OSError):
            # Looked up for each record, because a progress bar replaces the stream while it is displayed.
            print(self.format(record), file=getattr(sys, self._stream_name), flush=True)


def configure_cli_logging() -> None:
    """Print messages of level INFO and above to standard output, and nowhere else."""
    _logger.handlers = [_ConsoleHandler("stdout")]
    _logger.setLevel(logging.INFO)
    _logger.propagate = False


@contextmanager
def enable_default_logging() -> Iterator[None]:
    """Print messages of level INFO and above to standard error, unless the program has configured logging.

    The logger is restored when the last of any concurrent runs exits the context.
    """
    global _active_run_count
    with _lock:
        if not _logger.hasHandlers():
            handler = _ConsoleHandler("stderr")
            _logger.addHandler(handler)
            _cleanup.callback(_logger.removeHandler, handler)
            _cleanup.callback(_logger.setLevel, _logger.level)
            _logger.setLevel(_logger.level or logging.INFO)
        _active_run_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_run_count -= 1
            if not _active_run_count:
                _cleanup.close()


def print_link(label: str, url: str) -> None:
    """Print `url` after its `label` to standard error."""
    print(f"{label}: {url}", file=sys.stderr, flush=True)
