"""Installs handlers for process termination signals."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handle_stop_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` with the signal's number on SIGINT, SIGTERM and SIGHUP, and restore the handlers on exit.

    SIGHUP stays ignored under nohup. Outside the main thread, no handler is installed.
    """
    signal_numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal_numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        signal_numbers = []
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda signal_number, _: handler(signal_number))
        for signal_number in signal_numbers
    }
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)
