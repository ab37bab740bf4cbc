"""Passes viewers' commands from the server thread to the runner thread."""

from collections import deque
from collections.abc import Iterable

from hemiflow.engine.items import Command


class CommandQueue:
    """A FIFO queue of pending commands, and the command of the current pass."""

    def __init__(self) -> None:
        self.accepted_names: set[str] = set()
        """The command names that the graph handles."""
        self.current: Command | None = None
        """The command of the current pass, whether it came from a viewer or from a recording."""
        self._pending: deque[Command] = deque()

    def __len__(self) -> int:
        return len(self._pending)

    def register_names(self, names: Iterable[str]) -> None:
        """Declare that the graph handles commands with these `names`."""
        self.accepted_names.update(names)

    def put(self, name: str, text: str = "") -> None:
        """Queue the command `name` with its `text`. Thread-safe; the caller limits the queue's length."""
        self._pending.append(Command(0.0, name, 0.0, 0.0, {"text": text}))

    def pop(self, time: float) -> Command:
        """Remove the oldest command and return it with the timestamp `time`. Raises IndexError if empty."""
        command = self._pending.popleft()
        command.time = command.start = command.end = time
        return command
