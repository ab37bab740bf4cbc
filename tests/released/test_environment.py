"""Each environment variable in api.yaml has its documented effect."""

import base64
import re
import shutil
import socketserver
import threading
from pathlib import Path

import pytest

from hemiflow import Graph, HemiflowError


def test_models_variable_selects_copied_directory(run_cli, get_command, tmp_path):
    output = run_cli(get_command("tracking/fetch")).stdout
    paths = [Path(output[match.start() :].splitlines()[0]) for match in re.finditer(r"(?<!\S)\S", output)]
    [cache_directory] = [path for path in paths if path.is_absolute() and path.is_dir()]
    copy = shutil.copytree(cache_directory, tmp_path / "copy")
    result = run_cli(get_command("tracking/fetch"), environment={"HEMIFLOW_MODELS": str(copy)})
    assert str(copy) in result.stdout


@pytest.mark.parametrize(("value", "has_traceback"), [("", False), ("1", True)])
def test_traceback_variable_controls_traceback_of_failed_node(value, has_traceback, run_cli, api, tmp_path):
    (tmp_path / "failing.py").write_text("def fail(x):\n    raise KeyError(x)\n")
    (tmp_path / "table.csv").write_text("time_s,x\n0,1\n")
    (tmp_path / "graph.yaml").write_text(
        "nodes:\n  table: {type: table, path: table.csv}\n  fail: {type: failing:fail, in: table}\n"
    )
    result = run_cli(
        ["run", "graph.yaml"],
        tmp_path,
        exit_code=api["exit_codes"]["failed"],
        environment={"HEMIFLOW_TRACEBACK": value},
    )
    assert ("Traceback (most recent call last)" in result.stderr) == has_traceback


def test_rtsp_variables_are_sent_as_login(monkeypatch):
    logins = []

    class RejectingCamera(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                if line.startswith(b"CSeq"):
                    sequence_header = line
                elif line.startswith(b"Authorization"):
                    logins.append(base64.b64decode(line.split()[-1]))
                elif not line.strip():
                    challenge = b'WWW-Authenticate: Basic realm="camera"\r\n\r\n'
                    self.wfile.write(b"RTSP/1.0 401 Unauthorized\r\n" + sequence_header + challenge)

    monkeypatch.setenv("HEMIFLOW_RTSP_USER", "clinic")
    monkeypatch.setenv("HEMIFLOW_RTSP_PASSWORD", "example")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RejectingCamera) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"rtsp://127.0.0.1:{server.server_address[1]}/stream"
        try:
            with pytest.raises(HemiflowError):
                Graph().add("camera", "rtsp", url=url, give_up_after="5s").run()
        finally:
            server.shutdown()
    assert set(logins) == {b"clinic:example"}
