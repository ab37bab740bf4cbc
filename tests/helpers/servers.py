"""Real servers and running sessions for the live tests and benchmarks. Everything stays on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import count
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import av

from hemiflow.engine.errors import HemiflowError
from hemiflow.engine.runtime.runner import Run


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, timeout=30):
    """Poll `condition` and return its first truthy result. Fails after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.01)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ThreadedSession:
    """A context manager that runs `graph` with `params` on a thread."""

    def __init__(self, graph, **params):
        self.links = []
        self.run = Run(graph.build_plan(params), on_link=lambda label, url: self.links.append((label, url)))
        self.thread = threading.Thread(target=self._run_graph)

    def _run_graph(self):
        with suppress(HemiflowError):
            self.run.run_to_completion()

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stop_run()

    def stop_run(self):
        self.run.stop()
        self.thread.join(30)
        assert not self.thread.is_alive()

    def wait_for_link(self, label_prefix="Watch"):
        return wait_until(
            lambda: next((url for label, url in self.links if label.startswith(label_prefix)), None)
        )

    @property
    def frame_count(self):
        return self.run.get_status().frames.processed

    def wait_for_frames(self, frame_count=5):
        expected_count = self.frame_count + frame_count
        wait_until(lambda: self.frame_count >= expected_count or self.run.error)
        assert self.run.error is None


class FleetProcess:
    """A context manager that runs `hemiflow serve` in a subprocess, on a fleet file of `sessions` and `settings`."""

    def __init__(self, directory, sessions, *, prefix=(), environment=None, **settings):
        self.config_path, self.output_directory = directory / "fleet.yaml", directory / "out"
        self._settings = settings
        self._command = [*prefix, sys.executable, "-m", "hemiflow", "serve", self.config_path]
        self._environment = os.environ | (environment or {})
        self.write_config(sessions)

    def write_config(self, sessions):
        content = {"version": 1, "out": "out", **self._settings, "sessions": sessions}
        self.config_path.write_text(json.dumps(content, indent=1, default=str))

    def __enter__(self):
        self._log_path = self.config_path.with_name("fleet.log")
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._environment)
        wait_until(lambda: "Metrics: " in self.log_text or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log_text
        self.wall_url, self.metrics_url = (
            re.search(rf"{name}.*?(http\S+)", self.log_text)[1] for name in ("Wall", "Metrics")
        )
        return self

    def __exit__(self, *_):
        self.stop_process()

    def stop_process(self):
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    @property
    def log_text(self):
        return self._log_path.read_text()

    def build_url(self, path):
        """Return the URL of `path`, with the wall's token."""
        return self.wall_url.replace("/?", f"/{path}?")

    def fetch_health(self, name=None):
        sessions = json.loads(fetch_url(self.build_url("health"))[1])["sessions"]
        return sessions.get(name, {}) if name else sessions

    def wait_for_frames(self, name, frame_count=5, timeout=30):
        expected_count = self.fetch_health(name).get("frames_processed", 0) + frame_count
        wait_until(
            lambda: time.sleep(0.05) or self.fetch_health(name).get("frames_processed", 0) >= expected_count,
            timeout,
        )

    def wait_for_state(self, name, state):
        wait_until(lambda: time.sleep(0.05) or self.fetch_health(name).get("state") == state)

    def send_wall_request(self, **request):
        """Return the wall's response to `request`, or its `fleet` message if `request` is empty."""
        from websockets.sync.client import connect

        with connect(to_websocket_url(self.wall_url), proxy=None) as wall:
            fleet_message = json.loads(wall.recv())
            if not request:
                return fleet_message
            wall.send(json.dumps(request))
            return next(
                message for message in map(json.loads, wall) if message["type"] not in ("fleet", "alive")
            )

    def fetch_wall_row(self, name):
        return next(row for row in self.send_wall_request()["sessions"] if row["name"] == name)

    def list_run_directories(self, name):
        return sorted((self.output_directory / name).iterdir())


def fetch_url(url, **headers):
    """GET `url` with `headers`, and return the status code and the body."""
    try:
        with build_opener(ProxyHandler({})).open(Request(url, headers=headers), timeout=20) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


class RtspCamera:
    """A mediamtx server, with a thread that publishes the H.264 `clip` in a loop in real time."""

    def __init__(self, executable_path, directory, clip, *, login=None, tls=None):
        self.port, self.tls_port = find_free_port(), find_free_port()
        self.url = f"rtsp://127.0.0.1:{self.port}/face"
        self._clip = clip
        reader_account = {"user": login[0], "pass": login[1]} if login else {"user": "any"}
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {**reader_account, "permissions": [{"action": "read"}]},
            ],
            "paths": {"face": {}},
        }
        if tls:
            settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self.tls_port}"}
            settings |= {"rtspServerCert": str(tls[0]), "rtspServerKey": str(tls[1])}
        (directory / "mediamtx.yml").write_text(json.dumps(settings))
        self._command = [executable_path, directory / "mediamtx.yml"]

    def start_server(self):
        self._server = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        self.pid = self._server.pid
        wait_until(lambda: is_listening(self.port))
        self._publisher = threading.Thread(target=self._publish_clip)
        self._publisher.start()
        return self

    def kill_server(self, *_):
        self._server.kill()
        self._server.wait()
        self._publisher.join()

    __enter__, __exit__ = start_server, kill_server

    def _publish_clip(self):
        options = {"rtsp_transport": "tcp"}
        with (
            suppress(av.FFmpegError),
            av.open(self._clip) as clip,
            av.open(self.url, "w", "rtsp", options) as target,
        ):
            stream = target.add_stream_from_template(clip.streams.video[0])
            packets = [(bytes(packet), packet.is_keyframe) for packet in clip.demux(video=0) if packet.size]
            self.start_time = time.monotonic()
            for index in count():
                data, is_keyframe = packets[index % len(packets)]
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 30), is_keyframe
                packet.pts = packet.dts = index
                time.sleep(max(0, self.start_time + index / 30 - time.monotonic()))
                target.mux(packet)


class TcpProxy:
    """Forwards TCP to the local `port`. It can drop all data, or limit the bandwidth towards the port."""

    def __init__(self, port):
        self.is_dropping_data = False
        self.drop_trigger_bytes = None
        self.max_bytes_per_s = None
        self.connection_count = 0
        self._target_port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *_):
        for connection in self._sockets:
            with connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                upstream = socket.create_connection(("127.0.0.1", self._target_port))
                self._sockets += [client, upstream]
                self.connection_count += 1
                for copy_arguments in ((client, upstream, True), (upstream, client, False)):
                    copy_arguments[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._copy_data, args=copy_arguments, daemon=True).start()

    def _copy_data(self, source, target, is_inbound):
        with suppress(OSError):
            while data := source.recv(4096):
                if is_inbound and self.max_bytes_per_s:
                    time.sleep(len(data) / self.max_bytes_per_s)
                if not self.is_dropping_data:
                    target.sendall(data)
                self.is_dropping_data |= bool(self.drop_trigger_bytes and self.drop_trigger_bytes in data)
            target.shutdown(socket.SHUT_RDWR)


@contextmanager
def open_stalled_viewer(link, requests):
    """Yield a websocket to `link` that sends `requests` and never reads."""
    from websockets.sync.client import connect

    raw_socket = socket.socket()
    raw_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    raw_socket.connect(("127.0.0.1", int(re.search(r":(\d+)/", link)[1])))
    with connect(
        to_websocket_url(link), sock=raw_socket, max_queue=1, ping_interval=None, close_timeout=0
    ) as viewer:
        for request in requests:
            viewer.send(json.dumps(request))
        yield viewer


def to_websocket_url(link):
    """Return the websocket URL for a page's `link`."""
    return re.sub(r"/?\?", "/ws?", link.replace("http", "ws", 1))
