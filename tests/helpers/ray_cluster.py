"""A local Ray cluster. Ray probes external addresses, so it runs only in a network namespace with loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from helpers.servers import wait_until

HEAD_NODE_ADDRESS = "127.0.0.1:6379"
PID_NAMESPACE_FLAGS = ["--pid", "--fork", "--kill-child", "--mount-proc"]
"""For `unshare`: killing the process kills its whole PID namespace."""
ISOLATION_COMMAND_PREFIX = [
    "unshare",
    "-rn",
    *PID_NAMESPACE_FLAGS,
    "sh",
    "-c",
    'ip link set lo up && "$@"',
    "sh",
]


def is_isolation_available():
    """Return whether this process can create the network and PID namespaces."""
    has_programs = shutil.which("unshare") and shutil.which("ip")
    return (
        has_programs
        and subprocess.run([*ISOLATION_COMMAND_PREFIX, "true"], capture_output=True).returncode == 0
    )


class LocalRayCluster:
    """Ray nodes as child processes, with their files in `directory`. `exit_stack` kills them."""

    def __init__(self, directory, exit_stack):
        self._directory, self._exit_stack = directory, exit_stack
        (directory / "token").write_text(secrets.token_hex(32))
        self.environment = {"RAY_AUTH_TOKEN_PATH": str(directory / "token"), "RAY_TMPDIR": str(directory)}

    def start_node(self, name, address="127.0.0.1", *, private_directory=None, auth="token"):
        """Start the node `name` and return its process. `private_directory` is mounted as a tmpfs for it alone."""
        role_arguments = (
            ["--head", "--include-dashboard=false"] if name == "head" else [f"--address={HEAD_NODE_ADDRESS}"]
        )
        command = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--block",
            *role_arguments,
            f"--labels=machine={name}",
        ]
        command += [f"--node-ip-address={address}", "--num-cpus=1", "--object-store-memory=80000000"]
        if private_directory:
            command = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', private_directory, *command]
        if name != "head":
            command = ["unshare", *PID_NAMESPACE_FLAGS, *command]
        settings = {"RAY_AUTH_MODE": auth, "RAY_USAGE_STATS_ENABLED": "0", "PYTHONUNBUFFERED": "1"}
        log_path = self._directory / f"{name}.log"
        with log_path.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, env=os.environ | self.environment | settings
            )
        self._exit_stack.callback(process.kill)
        wait_until(lambda: "Ray runtime started" in log_path.read_text() or process.poll() is not None, 90)
        assert process.poll() is None, log_path.read_text()
        return process


@contextmanager
def open_cluster():
    """Yield an empty `LocalRayCluster`. Asserts that loopback is the only interface."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under ISOLATION_COMMAND_PREFIX"
    # A short path, since Ray makes Unix sockets under it.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory, ExitStack() as exit_stack:
        yield LocalRayCluster(Path(directory), exit_stack)
