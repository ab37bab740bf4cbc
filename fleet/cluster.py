"""Schedules sessions on a Ray cluster. The supervisor restarts them, as it does on a single machine."""

import asyncio
import logging
import os
import socket
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any

from hemiflow.engine.errors import HemiflowError, format_hint_suffix
from hemiflow.fleet.actor import SessionActor
from hemiflow.fleet.config import ClusterSettings, SessionSpec
from hemiflow.fleet.worker_handle import WORKER_ENVIRONMENT, WorkerHandle, WorkerLauncher

# Ray reads these when it is imported.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}
try:
    import ray
    from ray.exceptions import AuthenticationError, RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise HemiflowError(
        'The fleet setting "ray" requires the package ray. Install hemiflow\'s extra "ray".'
    ) from None

_ACTOR_START_TIMEOUT_S = 20.0
_LOST_MACHINE_COOLDOWN_S = 30.0


class ClusterError(HemiflowError):
    """The connection to the cluster failed, or no machine can run a session."""


@contextmanager
def connect_to_cluster(settings: ClusterSettings) -> Iterator[WorkerLauncher]:
    """Connect to the Ray cluster at `settings.address`, and yield a launcher that starts workers as actors.

    Raises:
        ClusterError: If the cluster is unreachable or authentication fails.
    """
    host, _, port = settings.address.rpartition(":")
    try:
        # Fail fast: ray.init would retry for minutes.
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(settings.address, log_to_driver=False, logging_level=logging.ERROR)
    except AuthenticationError:
        raise ClusterError(
            f"Authentication with the Ray cluster at {settings.address} failed. Start the cluster with "
            "RAY_AUTH_MODE=token, and copy ~/.ray/auth_token from the head node to this machine."
        ) from None
    except (OSError, OverflowError, RayError, RuntimeError, ValueError) as error:
        raise ClusterError(
            f"Cannot connect to the Ray cluster at {settings.address}: {error}\n"
            "Start Ray on this machine too, as the head node or a worker node, with the same token."
        ) from None
    try:
        yield _ClusterScheduler(settings).launch_worker
    finally:
        ray.shutdown()


@dataclass(frozen=True)
class _Machine:
    node_id: str
    name: str
    address: str
    core_count: float


class _ClusterScheduler:
    """Assigns each session to the eligible machine with the fewest sessions per core."""

    def __init__(self, settings: ClusterSettings) -> None:
        is_tls_enabled = os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true")
        self._is_network_secure = settings.private_network or is_tls_enabled
        self._local_node_id = ray.get_runtime_context().get_node_id()
        self._session_counts: Counter[str] = Counter()
        self._loss_times: dict[str, float] = {}
        self._actor_class: Any = ray.remote(SessionActor)

    async def launch_worker(self, spec: SessionSpec) -> WorkerHandle:
        """Start an actor for `spec`. Raises ClusterError if no machine is eligible or the start fails."""
        machine = self._select_machine(spec, await asyncio.to_thread(_list_machines))
        actor = self._actor_class.options(
            # A session needs a fraction of a core, and drops frames under CPU contention.
            num_cpus=0,
            max_concurrency=2,
            enable_task_events=False,
            scheduling_strategy=NodeAffinitySchedulingStrategy(machine.node_id, soft=False),
            runtime_env={"env_vars": WORKER_ENVIRONMENT},
        ).remote()
        self._session_counts[machine.node_id] += 1
        handle = _ActorHandle(actor, machine.name, lambda is_lost: self._release_machine(machine, is_lost))
        await handle.wait_until_started()
        return handle

    def _select_machine(self, spec: SessionSpec, machines: list[_Machine]) -> _Machine:
        local_machines = [machine for machine in machines if machine.node_id == self._local_node_id]
        if spec.machine:
            candidates = [machine for machine in machines if spec.machine in (machine.name, machine.address)]
            hint = format_hint_suffix(spec.machine, [machine.name for machine in machines])
            if not candidates:
                raise ClusterError(f'The machine "{spec.machine}" is not in the cluster now.{hint}')
        else:
            candidates = (
                [machine for machine in machines if machine.core_count]
                if spec.is_machine_independent
                else local_machines
            )
        if not candidates:
            raise ClusterError("No eligible machine is available for the session.")
        local_addresses = {machine.address for machine in local_machines}
        if not self._is_network_secure and {machine.address for machine in candidates} - local_addresses:
            raise ClusterError(
                "Video and passwords would cross the cluster's network unencrypted. Enable Ray's TLS, "
                'or set "private_network: true" under "ray" if the network is encrypted or isolated.'
            )

        def compute_load_key(machine: _Machine) -> tuple[bool, float]:
            # Ray needs several seconds to detect a dead node.
            is_recently_lost = (
                monotonic() - self._loss_times.get(machine.node_id, -inf) < _LOST_MACHINE_COOLDOWN_S
            )
            return is_recently_lost, (self._session_counts[machine.node_id] + 1) / (machine.core_count or 1)

        return min(candidates, key=compute_load_key)

    def _release_machine(self, machine: _Machine, is_lost: bool) -> None:
        self._session_counts[machine.node_id] -= 1
        if is_lost:
            self._loss_times[machine.node_id] = monotonic()


def _list_machines() -> list[_Machine]:
    return [
        _Machine(
            node["NodeID"],
            node["Labels"].get("machine", node["NodeManagerHostname"]),
            node["NodeManagerAddress"],
            node["Resources"].get("CPU", 0),
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    ]


class _ActorHandle:
    """The `WorkerHandle` of a Ray `actor`. On termination it calls `release_machine(is_lost)`."""

    def __init__(self, actor: Any, machine_name: str, release_machine: Callable[[bool], None]) -> None:
        self.machine: str | None = machine_name
        self.pid: int | None = None
        self._actor = actor
        self._release_machine = release_machine
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._sender_task = asyncio.create_task(self._send_batches())
        self._is_responsive = False

    async def wait_until_started(self) -> None:
        """Wait for the actor. Raises ClusterError if it fails to start or its node requires no token."""
        failure_reason = "does not require Ray's token. Start Ray there with RAY_AUTH_MODE=token."
        try:
            self.pid, is_token_required = await asyncio.wait_for(
                self._actor.get_process_info.remote(), _ACTOR_START_TIMEOUT_S
            )
        except (RayError, TimeoutError):
            is_token_required, failure_reason = (
                False,
                "failed to start the worker. Check that it is running and has the same hemiflow version.",
            )
        if not is_token_required:
            await self.terminate_worker()
            raise ClusterError(f'The machine "{self.machine}" {failure_reason}')

    def send_bytes(self, data: bytes) -> None:
        self._outbox.put_nowait(data)

    async def receive_bytes(self) -> bytes:
        self._is_responsive = False
        with suppress(RayError):
            data: bytes = await self._actor.receive_messages.remote()
            self._is_responsive = True
            return data
        return b""

    async def terminate_worker(self) -> str:
        self._sender_task.cancel()
        self._release_machine(not self._is_responsive)
        with suppress(RayError):
            await asyncio.to_thread(ray.kill, self._actor)
        return f'Its process, or the machine "{self.machine}", was lost.'

    async def _send_batches(self) -> None:
        """Await each call before the next, because a multithreaded actor does not preserve call order."""
        with suppress(RayError):
            while True:
                batch = [await self._outbox.get()]
                batch += [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
                await self._actor.send_messages.remote(batch)
