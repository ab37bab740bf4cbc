"""Each endpoint's limits. The servers run in separate processes, so that their peak memory can be measured."""

import io
import json
import re
import struct
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from helpers.files import write_dedented_text
from helpers.fleet_graph import write_counter_graph
from helpers.media import render_winking_face
from helpers.servers import FleetProcess, ThreadedSession, to_websocket_url, wait_until
from PIL import ExifTags, Image
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame as WebsocketFrame
from websockets.frames import Opcode
from websockets.sync.client import connect

from hemiflow import Graph, Sink
from hemiflow.media.frame import Frame

MAX_MEMORY_GROWTH_MB = 50
TIMEOUT_S = 10


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    write_dedented_text(
        directory / "camera.yaml", "params: {out: , source: }\nnodes: {camera: {type: browser}}"
    )
    sessions = {
        "numbers": write_counter_graph(directory),
        "camera": {"graph": "camera.yaml", "source": "browser"},
    }
    with FleetProcess(directory, sessions, invitations={}) as fleet_process:
        for name in sessions:
            fleet_process.wait_for_state(name, "running")
        yield fleet_process


@pytest.fixture(params=["viewer", "subject", "wall"])
def endpoint(request, fleet):
    """A websocket URL and a message for it. Teardown checks elapsed time, memory growth, restarts and the log."""
    pids = [fleet.process.pid, *(health["pid"] for health in fleet.fetch_health().values())]
    initial_peaks_mb = list(map(read_peak_rss_mb, pids))
    start_time = time.monotonic()
    link, message = {
        "viewer": lambda: (fleet.fetch_wall_row("numbers")["link"], '{"type":"unsubscribe","stream":"*"}'),
        "subject": lambda: (fleet.send_wall_request(type="subject_link", session="camera")["link"], "ping"),
        "wall": lambda: (fleet.wall_url, '{"type":"start","session":"none"}'),
    }[request.param]()
    yield to_websocket_url(link), message
    assert time.monotonic() - start_time < TIMEOUT_S
    assert (
        max(
            read_peak_rss_mb(pid) - initial_mb for pid, initial_mb in zip(pids, initial_peaks_mb, strict=True)
        )
        < MAX_MEMORY_GROWTH_MB
    )
    assert [health["restarts"] for health in fleet.fetch_health().values()] == [0, 0]
    assert "Traceback" not in fleet.log_text


def read_peak_rss_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def send_until_closed(url, data):
    """Send the raw bytes `data` to `url`, and return the server's close frame."""
    with connect(url, proxy=None) as peer, pytest.raises(ConnectionClosed) as exception_info:
        peer.recv()
        with suppress(OSError):
            peer.socket.sendall(data)
        while True:
            peer.recv(TIMEOUT_S)
    return exception_info.value.rcvd


def serialize_frame(opcode, data=b"", is_final=True):
    return WebsocketFrame(opcode, data, is_final).serialize(mask=True)


def test_endpoint_closes_connection_for_oversized_message_or_flood(endpoint):
    url, message = endpoint
    terabyte_frame_header = struct.pack("!BBQ4x", 0x82, 0xFF, 1 << 40)
    assert send_until_closed(url, terabyte_frame_header).code == 1009
    floods_by_reason = {
        "queued messages": serialize_frame(Opcode.TEXT, message.encode()) * 1200,
        "fragments": serialize_frame(Opcode.TEXT, is_final=False)
        + serialize_frame(Opcode.CONT, is_final=False) * 1001,
        "pings per second": serialize_frame(Opcode.PING) * 250,
    }
    for expected_reason, flood in floods_by_reason.items():
        close_frame = send_until_closed(url, flood)
        assert close_frame.code == 1008
        assert expected_reason in close_frame.reason
    if message != "ping":
        assert send_until_closed(url, serialize_frame(Opcode.TEXT, "é".encode() * 8193)).code == 1009


def test_endpoint_rate_limits_requests(endpoint):
    url, message = endpoint
    with connect(url, proxy=None) as peer:
        start_time = time.monotonic()
        for _ in range(31):
            peer.send(message.replace("*", "none"))
        replies = (reply for reply in map(json.loads, peer) if reply["type"] in ("error", "pong"))
        for _ in range(31):
            next(replies)
    assert time.monotonic() - start_time > 30 / 121


def make_jpeg(size_px=(160, 120), mode="RGB", orientation=1):
    exif = Image.Exif()
    buffer = io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(render_winking_face((160, 120))).resize(size_px).convert(mode).save(
        buffer, "JPEG", exif=exif
    )
    return buffer.getvalue()


def test_invalid_chunk_neither_ends_session_nor_affects_next_chunk():
    rng = Random(0)
    valid_jpeg = make_jpeg()
    frame_sizes = []

    def make_corrupt_jpeg():
        data = bytearray(valid_jpeg[: rng.choice([len(valid_jpeg), rng.randrange(1, len(valid_jpeg))])])
        data[rng.randrange(min(len(data), 700))] = rng.randrange(256)
        return bytes(data)

    class FrameSizeRecorder(Sink):
        inputs = {"in": Frame}

        def process(self, frame):
            frame_sizes.append((frame.width, frame.height))

    with ThreadedSession(
        Graph().add("camera", "browser").add("sizes", FrameSizeRecorder, "camera")
    ) as session:
        with connect(to_websocket_url(session.wait_for_link("Subject")), proxy=None) as camera_socket:
            camera_socket.recv()

            def send_chunk(data, codec_index=0, capture_time_s=0.0):
                """Return whether the server decoded `data`."""
                camera_socket.send(struct.pack("<Bd", codec_index, capture_time_s) + data)
                return json.loads(camera_socket.recv(TIMEOUT_S))["decoded"]

            # The camera page never sends an EXIF-flipped or EXIF-rotated image, or one this large.
            for data in (
                *(make_jpeg(orientation=orientation) for orientation in range(2, 9)),
                make_jpeg((2049, 2049), "L"),
            ):
                assert not send_chunk(data)
            for data in (
                make_jpeg((1, 1)),
                make_jpeg((9000, 1)),
                make_jpeg(mode="CMYK"),
                *(make_corrupt_jpeg() for _ in range(40)),
            ):
                send_chunk(data, rng.random() < 0.2, rng.choice([0, -1e308, 1e308, 5e-324]))
            assert send_chunk(make_jpeg((200, 100)))
            wait_until(lambda: (200, 100) in frame_sizes)
        assert session.run.error is None
