"""Tests of the `rtsp` source against mediamtx and mock servers on the loopback interface."""

import base64
import hashlib
import os
import re
import signal
import socket
import subprocess
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.cli import HEMIFLOW_COMMAND, run_cli
from helpers.files import parse_float_column, read_csv_rows, read_manifest
from helpers.media import render_winking_face, write_clip
from helpers.servers import RtspCamera, TcpProxy, ThreadedSession, find_free_port, wait_until

from hemiflow import Graph

# mediamtx does not accept a colon in a password, so that character is tested against a mock server.
PASSWORD = "p@s#s/w?or%41d+ x"


def hash_credential(secret):
    """Return `secret` in the hashed form that mediamtx's configuration accepts."""
    return f"sha256:{base64.b64encode(hashlib.sha256(secret.encode()).digest()).decode()}"


@pytest.fixture(scope="module")
def make_camera(find_program, tmp_path_factory):
    clip = write_clip(
        tmp_path_factory.mktemp("clip") / "a.mp4", [render_winking_face()] * 10, options={"g": "5"}
    )
    return lambda **options: RtspCamera(
        find_program("mediamtx"), tmp_path_factory.mktemp("rtsp"), clip, **options
    )


@pytest.fixture(scope="module")
def camera(make_camera):
    with make_camera() as running_camera:
        yield running_camera


def make_rtsp_session(url, **settings):
    return ThreadedSession(Graph().add("camera", "rtsp", url=url, **settings))


def test_camera_restart_produces_gap_with_increasing_times(make_camera, tmp_path):
    with (
        make_camera() as camera,
        ThreadedSession(Graph.load("measure"), source=camera.url, out=tmp_path) as session,
    ):
        for _ in range(3):
            session.wait_for_frames(10)
            camera.kill_server()
            time.sleep(0.3)
            camera.start_server()
        session.wait_for_frames(10)
    rows = read_csv_rows(tmp_path / "frames.csv")
    assert (np.diff(parse_float_column(rows, "time_s")) > 0).all()
    assert np.nanmax(parse_float_column(rows, "eye_gap_left_mm")) < 2
    assert np.nanmin(parse_float_column(rows, "eye_gap_right_mm")) > 2
    assert read_manifest(tmp_path)["gaps"] >= 3
    assert read_manifest(tmp_path)["frames"]["processed"] == len(rows)


@pytest.mark.parametrize("stall_phase", ["on connect", "after PLAY", "mid-stream"])
def test_source_times_out_and_reconnects_when_server_stalls(caplog, camera, stall_phase):
    with TcpProxy(camera.port) as proxy:
        proxy.is_dropping_data = stall_phase == "on connect"
        proxy.drop_trigger_bytes = b"RTP-Info" if stall_phase == "after PLAY" else None
        with make_rtsp_session(f"rtsp://127.0.0.1:{proxy.port}/face", timeout="700ms") as session:
            if stall_phase == "mid-stream":
                session.wait_for_frames()
                proxy.is_dropping_data = True
            wait_until(lambda: proxy.connection_count >= 3)
            proxy.is_dropping_data, proxy.drop_trigger_bytes = False, None
            session.wait_for_frames()
    assert any("no answer" in message for message in caplog.messages)


def test_sigint_stops_run_cleanly_during_stall(camera, tmp_path):
    with TcpProxy(camera.port) as proxy:
        command = [
            *HEMIFLOW_COMMAND,
            "run",
            "monitor",
            f"source=rtsp://127.0.0.1:{proxy.port}/face",
            f"out={tmp_path}",
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            wait_until(
                lambda: (tmp_path / "frames.csv").exists() and len(read_csv_rows(tmp_path / "frames.csv")) > 5
            )
            proxy.is_dropping_data = True
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[1] == b""
            assert process.returncode == 0
    assert read_manifest(tmp_path)["status"] == "stopped"
    assert read_manifest(tmp_path)["frames"]["processed"] == len(read_csv_rows(tmp_path / "frames.csv"))


def test_source_leaks_no_thread_or_descriptor_over_fifty_runs(camera):
    def count_threads_and_descriptors():
        return threading.active_count(), len(os.listdir("/dev/fd"))  # noqa: PTH208

    with make_rtsp_session(camera.url) as session:
        session.wait_for_frames(1)
    initial_counts = count_threads_and_descriptors()
    for _ in range(50):
        with make_rtsp_session(camera.url) as session:
            session.wait_for_frames(1)
    wait_until(
        lambda: all(
            current <= initial
            for current, initial in zip(count_threads_and_descriptors(), initial_counts, strict=True)
        )
    )


def test_password_with_special_characters_authenticates_and_passwords_are_redacted(make_camera, tmp_path):
    with make_camera(login=(hash_credential("dr@clinic"), hash_credential(PASSWORD))) as camera:
        environment = os.environ | {"HEMIFLOW_RTSP_USER": "dr@clinic", "HEMIFLOW_RTSP_PASSWORD": PASSWORD}
        result = run_cli(
            "run", "measure", f"source={camera.url}", f"out={tmp_path}/a", "duration=2s", env=environment
        )
        assert result.returncode == 0, result.stderr
        assert len(read_csv_rows(tmp_path / "a/frames.csv")) > 10
        assert PASSWORD not in result.stdout + (tmp_path / "a/run.json").read_text()

        messages_by_port = {
            camera.port: "rejected the user name or password",
            find_free_port(): "connection refused",
        }
        for port, message in messages_by_port.items():
            # The URL comes from the environment, because a traceback may quote the command line.
            graph_path = tmp_path / "g.yaml"
            graph_path.write_text(
                "params: {out: }\nnodes: {camera: {type: video, uri: '${env:URL}', duration: 1s}}"
            )
            url = f"rtsp://me:hunter2@127.0.0.1:{port}/face"
            for arguments, extra_environment in (
                (["measure", f"source={url}", "duration=1s"], {}),
                ([graph_path], {"HEMIFLOW_TRACEBACK": "1"}),
            ):
                result = run_cli(
                    "run", *arguments, f"out={tmp_path}/b", env=os.environ | extra_environment | {"URL": url}
                )
                assert result.returncode == 1
                assert message in result.stderr
                assert "hunter2" not in result.stdout + result.stderr + (tmp_path / "b/run.json").read_text()


def test_password_with_colon_is_sent_unchanged():
    unauthorized_response = (
        b'RTSP/1.0 401 Unauthorized\r\nCSeq: 1\r\nWWW-Authenticate: Basic realm="camera"\r\n\r\n'
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"rtsp://127.0.0.1:{server.getsockname()[1]}/face"
        with make_rtsp_session(url, user="me", password=f"a:{PASSWORD}"), server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(unauthorized_response)
            encoded_credentials = re.search(rb"Basic (\S+)", connection.recv(4096))[1]
    assert base64.b64decode(encoded_credentials).decode() == f"me:a:{PASSWORD}"


def test_source_reads_stream_with_non_utf8_session_name(camera):
    class SessionNameRewritingProxy(TcpProxy):
        def _copy_data(self, source, target, is_inbound):
            def receive_rewritten(size):
                data = source.recv(size)
                rewritten, count = re.subn(rb"\r\ns=.", b"\r\ns=\xc9", data) if b"v=0" in data else (data, 0)
                replacement_counts.append(count)
                return rewritten

            super()._copy_data(SimpleNamespace(recv=receive_rewritten), target, is_inbound)

    replacement_counts = []
    with (
        SessionNameRewritingProxy(camera.port) as proxy,
        make_rtsp_session(f"rtsp://127.0.0.1:{proxy.port}/face") as session,
    ):
        session.wait_for_frames()
    assert any(replacement_counts)


def test_url_with_unescaped_password_is_rejected_without_printing_password(tmp_path):
    result = run_cli("check", "measure", "source=rtsp://me:hun/ter#2@127.0.0.1/face")
    assert "HEMIFLOW_RTSP_PASSWORD" in result.stderr
    assert "hun" not in result.stderr


def test_rtsps_connects_only_with_trusted_certificate(make_camera, tls):
    with make_camera(tls=tls) as camera:
        url = f"rtsps://localhost:{camera.tls_port}/face"
        with make_rtsp_session(url, certificate=tls[2]) as session:
            session.wait_for_frames()
        with make_rtsp_session(url, give_up_after="1s") as session:
            wait_until(lambda: session.run.error or session.frame_count)
    assert session.frame_count == 0
