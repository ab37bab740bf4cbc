"""The run state that nodes can access: the clock, the stop event and shared resources."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeVar, cast

from hemiflow.engine.command_queue import CommandQueue
from hemiflow.engine.console_logging import print_link
from hemiflow.engine.load_shedding import LoadShedder
from hemiflow.engine.source_metadata import SourceMetadata
from hemiflow.engine.status import NodeInfo, RunStatus

logger = logging.getLogger(__name__)

ResourceT = TypeVar("ResourceT")


class Clock:
    """A run's monotonic clock. It starts on first read, so a camera's startup time is excluded."""

    def __init__(self) -> None:
        self._origin_s: float | None = None

    @property
    def has_started(self) -> bool:
        """Whether `start_at` or `now` has been called."""
        return self._origin_s is not None

    def start_at(self, time_s: float) -> None:
        """Start the clock at `time_s`. Does nothing if it has already started."""
        if self._origin_s is None:
            self._origin_s = time.monotonic() - time_s

    def now(self) -> float:
        """Return the current time in seconds, starting the clock at 0 if necessary."""
        self.start_at(0.0)
        return time.monotonic() - cast(float, self._origin_s)


class Context:
    """The state that a run shares with its nodes, as `self.context`.

    Args:
        get_status: Returns a snapshot of the run.
        nodes: The graph's nodes, keyed by name.
        on_link: Called with the label and URL of each link that a node announces.
    """

    def __init__(
        self,
        get_status: Callable[[], RunStatus] = RunStatus,
        nodes: Mapping[str, NodeInfo] | None = None,
        on_link: Callable[[str, str], None] = print_link,
    ) -> None:
        self.clock = Clock()
        self.stopping = threading.Event()
        """Set when sources must stop. Sources call `stopping.wait(timeout)` instead of `time.sleep`."""
        self.get_status = get_status
        self.nodes = nodes or {}
        self.announce_link = on_link
        """Displays a label and a URL to the user. URLs contain tokens, so they are not logged."""
        self.source_states: dict[str, str] = {}
        self.commands = CommandQueue()
        self.source_metadata = SourceMetadata(self._collect_source_notes)
        self.is_live = False
        """Whether any source is live."""
        self.is_paced = False
        """Whether any source is live or has `realtime` set."""
        self.is_end_requested = False
        self.is_supervised = False
        """Whether the run is a session of a fleet."""
        self.latency_s: float | None = None
        """The time from the estimated capture of the latest live frame to the end of its pass."""
        self.load_shedders: defaultdict[str, LoadShedder] = defaultdict(LoadShedder)
        """Keyed by source node name."""
        self.reconnect_count = 0
        """The number of reconnects, summed over all live sources."""
        self._previously_live_sources: set[str] = set()
        self._resources_by_factory: dict[object, Any] = {}
        self._exit_stack = ExitStack()
        self._lock = threading.RLock()

    def get_shared_resource(
        self, factory: Callable[["Context"], AbstractContextManager[ResourceT]]
    ) -> ResourceT:
        """Return the run's single instance of the resource that `factory` creates. Thread-safe.

        The context manager `factory(self)` is entered on first use and exited when the run ends.
        """
        with self._lock:
            if factory not in self._resources_by_factory:
                self._resources_by_factory[factory] = self._exit_stack.enter_context(factory(self))
        return cast(ResourceT, self._resources_by_factory[factory])

    def request_end(self) -> None:
        """End the run with status `complete` after the current pass, even if sources have more items."""
        self.is_end_requested = True

    def _collect_source_notes(self) -> dict[str, str]:
        statuses = self.get_status().nodes
        source_names = [name for name, node in self.nodes.items() if not node.inputs]
        return {key: note for name in source_names for key, note in statuses[name].notes.items()}

    def set_source_state(self, source_name: str, state: str) -> None:
        """Set the `state` of the live source `source_name`. Changes are logged and shown on the dashboard."""
        if self.source_states.get(source_name) != state:
            self.source_states[source_name] = state
            if state == "live":
                self.reconnect_count += source_name in self._previously_live_sources
                self._previously_live_sources.add(source_name)
            logger.info("%s: %s", source_name, state)

    def close(self) -> None:
        """Exit all shared resources, in reverse order of creation."""
        self._exit_stack.close()
