"""The Ray actor's module."""

import subprocess
import sys


def test_actor_module_does_not_import_numpy():
    code = "import sys, hemiflow.fleet.actor; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
