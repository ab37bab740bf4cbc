"""Writes run.json: the graph, its parameters, and how the run ended. hemiflow's code uses `RunStatus`."""

import json
import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hemiflow.engine.files import create_private_file, make_file_exists_error, write_result_atomically
from hemiflow.engine.status import NodeInfo, RunStatus

MANIFEST_FORMAT_VERSION = 1
MANIFEST_FILE_NAME = "run.json"

_VERSIONED_MODULES = ("hemiflow", "numpy", "av", "cv2", "ai_edge_litert", "PIL")


def build_manifest(status: RunStatus, nodes: Mapping[str, NodeInfo]) -> dict[str, Any]:
    """Return the content of run.json for a run's `status` and `nodes`."""
    return {
        "format": MANIFEST_FORMAT_VERSION,
        "status": status.state,
        "error": status.error,
        "started": status.start_time.isoformat(timespec="seconds"),
        "seconds": round(status.elapsed_s, 3),
        "time_s": status.time_s,
        "frames": asdict(status.frames),
        "gaps": status.gap_count,
        "nodes": {name: node.to_dict() for name, node in status.nodes.items()},
        "graph": {
            "name": status.graph_name,
            "params": status.params,
            "nodes": {name: node.to_dict() for name, node in nodes.items()},
        },
        "versions": get_library_versions(),
    }


def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the imported libraries that can affect results."""
    return {"python": platform.python_version()} | {
        name: getattr(sys.modules[name], "__version__", "")
        for name in _VERSIONED_MODULES
        if name in sys.modules
    }


def claim_directory(output_directory: Path) -> None:
    """Create an empty run.json. Raises OutputError if `output_directory` contains another run's results."""
    path = output_directory / MANIFEST_FILE_NAME
    if not path.exists():
        create_private_file(path).close()
    elif not _is_empty_run(path):
        raise make_file_exists_error(path)


def write_manifest(output_directory: Path, manifest: Mapping[str, Any]) -> None:
    """Replace run.json atomically with `manifest`. Raises OutputError if it cannot be written."""
    text = json.dumps(manifest, indent=2, default=str)
    write_result_atomically(output_directory / MANIFEST_FILE_NAME, f"{text}\n".encode())


def _is_empty_run(path: Path) -> bool:
    """Return whether the manifest at `path` is of a run that processed no frame, whose directory is reusable."""
    try:
        manifest = json.loads(path.read_bytes())
        return bool(manifest["status"] in ("failed", "stopped") and manifest["frames"]["processed"] == 0)
    except (OSError, ValueError, LookupError, TypeError):
        return False
