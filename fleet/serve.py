"""`hemiflow serve`: the supervisor process, from reading the fleet file to shutdown."""

import asyncio
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from hemiflow.dashboards.remote_camera import MAX_CHUNK_BYTES
from hemiflow.dashboards.server import WebServer
from hemiflow.dashboards.server_config import ServerConfig
from hemiflow.engine.config.diagnostics import GraphError
from hemiflow.engine.errors import OutputError, format_exception
from hemiflow.engine.runtime.signals import handle_stop_signals
from hemiflow.engine.text import open_text
from hemiflow.fleet.app import make_fleet_app
from hemiflow.fleet.archive import ReportArchive
from hemiflow.fleet.config import FleetConfig, read_fleet_config
from hemiflow.fleet.registry import SessionRegistry
from hemiflow.fleet.state import FleetState, lock_output_directory
from hemiflow.fleet.supervisor import FleetContext
from hemiflow.fleet.worker_handle import WorkerLauncher, launch_subprocess

logger = logging.getLogger(__name__)

_MAX_CONNECTIONS = 10_000
_POLL_INTERVAL_S = 0.25


def serve_fleet(path: Path) -> None:
    """Run the fleet defined by the file at `path` until a stop signal arrives.

    Relative paths in the file are resolved against its directory.

    Raises:
        HemiflowError: If the file is invalid, or the output directory, the port or the cluster is unavailable.
    """
    open_text(path).close()  # Reports a missing file by the path as provided.
    display_name, path = str(path), path.absolute()
    with chdir(path.parent):
        file_version = _get_file_version(path)
        config = read_fleet_config(path, display_name)
        with lock_output_directory(config.settings.out), _open_launcher(config) as launch_worker:
            asyncio.run(_run_fleet(path, display_name, file_version, config, launch_worker))


@contextmanager
def _open_launcher(config: FleetConfig) -> Iterator[WorkerLauncher]:
    if config.settings.ray:
        from hemiflow.fleet.cluster import connect_to_cluster

        with connect_to_cluster(config.settings.ray) as launch_worker:
            yield launch_worker
    else:
        _prefetch_models(config)
        yield launch_subprocess


def _prefetch_models(config: FleetConfig) -> None:
    """Download the face models once if `config` needs them, so that workers do not do so concurrently."""
    if any(spec.has_face_tracker for spec in config.sessions.values()):
        from hemiflow.face.tracking.model_files import fetch_models

        fetch_models()


async def _run_fleet(
    path: Path, display_name: str, file_version: object, config: FleetConfig, launch_worker: WorkerLauncher
) -> None:
    settings = config.settings
    output_directory = settings.out.absolute()
    state = FleetState.from_directory(output_directory)
    server_config = settings.to_server_config()
    if settings.port is None and _is_port_available(server_config, state.port):
        server_config.port = state.port

    def save_state() -> None:
        try:
            state.save_to_directory(output_directory)
        except OutputError as error:
            logger.error("%s Unsaved changes to the fleet state will be lost at the next restart.", error)

    state.save_to_directory(output_directory)
    registry = SessionRegistry(
        state,
        FleetContext(
            server_config,
            launch_worker,
            ReportArchive(output_directory),
            settings.hang_after,
            _print_link,
            save_state,
        ),
    )
    server = WebServer(make_fleet_app(registry), server_config, _MAX_CONNECTIONS, MAX_CHUNK_BYTES)
    state.port = server_config.port
    loop, stop_requested = asyncio.get_running_loop(), asyncio.Event()

    def handle_signal(_: int) -> None:
        if stop_requested.is_set():
            # Each worker detects that its supervisor has exited, and stops by itself.
            os._exit(130)
        loop.call_soon_threadsafe(stop_requested.set)

    with handle_stop_signals(handle_signal):
        async with server.run_in_background():
            _print_link("Wall (keep this link private)", server_config.build_url("", state.wall_token))
            _print_link("Metrics", server_config.build_url("metrics", state.metrics_token))
            registry.start_sessions(config)
            background_tasks = [
                asyncio.create_task(_reload_config_on_change(path, display_name, file_version, registry)),
                asyncio.create_task(_expire_invitations_periodically(registry)),
            ]
            await stop_requested.wait()
            for task in background_tasks:
                task.cancel()
            logger.info("Stopping the sessions.")
            await registry.close_sessions()
            # Lets each session's final messages reach its viewers.
            await asyncio.sleep(0.05)
    logger.info("Stopped. Results are in %s", output_directory)


async def _reload_config_on_change(
    path: Path, display_name: str, file_version: object, registry: SessionRegistry
) -> None:
    """Poll `path`, and apply it to `registry` whenever it differs from the last read `file_version`."""
    current_version = file_version
    while True:
        await asyncio.sleep(_POLL_INTERVAL_S)
        # Debounce: a partially written file could parse as a fleet with fewer sessions.
        previous_version, current_version = current_version, _get_file_version(path)
        if current_version == file_version or current_version != previous_version:
            continue
        file_version = current_version
        try:
            config = await asyncio.to_thread(read_fleet_config, path, display_name, registry.config)
            if _get_file_version(path) == file_version:
                registry.apply_config(config)
                logger.info("%s: applied.", display_name)
        except Exception as error:
            registry.config_errors = (
                error.mistakes if isinstance(error, GraphError) else [format_exception(error)]
            )
            summary = (
                f"{display_name}: the edit was not applied, and the previous configuration remains active."
            )
            logger.error("%s", "\n".join([*registry.config_errors, summary]))


async def _expire_invitations_periodically(registry: SessionRegistry) -> None:
    while True:
        registry.expire_invitations()
        await asyncio.sleep(_POLL_INTERVAL_S)


def _get_file_version(path: Path) -> object:
    """Return a value that changes when the file at `path` does, or None if it is inaccessible."""
    with suppress(OSError):
        file_status = path.stat()
        return file_status.st_mtime_ns, file_status.st_size, file_status.st_ino
    return None


def _is_port_available(server_config: ServerConfig, port: int) -> bool:
    family = socket.AF_INET6 if ":" in server_config.host else socket.AF_INET
    with suppress(OSError), socket.create_server((server_config.host, port), family=family):
        return True
    return False


def _print_link(label: str, url: str) -> None:
    """Print `url` after `label`. Links contain tokens, so they are never logged."""
    # A closed terminal must not prevent a graceful shutdown.
    with suppress(OSError):
        print(f"{label}: {url}", flush=True)
