"""Runs the command line in a subprocess."""

import subprocess
import sys

HEMIFLOW_COMMAND = [sys.executable, "-m", "hemiflow"]


def run_cli(*arguments, **options):
    """Run `hemiflow` with `arguments` and return the completed process. `options` go to `subprocess.run`."""
    command = [*HEMIFLOW_COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
