"""Tests of the `webcam` source with virtual and mock cameras."""

import errno
from types import SimpleNamespace

import av
import pytest
from helpers.cli import run_cli
from helpers.files import parse_float_column, read_csv_rows
from helpers.media import make_test_pattern, render_winking_face, write_clip
from helpers.servers import ThreadedSession, wait_until

from hemiflow import Graph, HemiflowError
from hemiflow.engine.runtime.timeline import LiveTimeline
from hemiflow.media import cameras


def test_webcam_reconnects_with_gap_when_virtual_camera_stream_ends(caplog, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [render_winking_face()] * 15)
    graph = Graph().add("camera", "webcam", driver="lavfi", device=f"movie={clip},realtime")
    graph.add("face", "face_tracker", "camera").add("measures", "facial_measures", "face")
    with ThreadedSession(graph.add("table", "csv", "measures", path=tmp_path / "a.csv")) as session:
        session.wait_for_frames(25)
    assert caplog.messages[:4] == [
        "camera: opening",
        "camera: live",
        "camera: reconnecting (the stream ended)",
        "camera: live",
    ]
    assert session.run.get_status().gap_count >= 1
    assert parse_float_column(read_csv_rows(tmp_path / "a.csv"), "eye_gap_left_mm").max() < 2


class NonBlockingContainer:
    """Wraps a container, and raises EAGAIN before every packet, as AVFoundation does."""

    def __init__(self, container):
        self._container, self._is_blocked = container, False
        self.streams = container.streams

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._container.close()

    def demux(self, stream):
        self._is_blocked = not self._is_blocked
        if self._is_blocked:
            raise av.BlockingIOError(errno.EAGAIN, "try again")
        return self._container.demux(stream)


@pytest.mark.parametrize(
    ("driver", "address", "supported_options"),
    [
        ("avfoundation", "1:none", {"framerate": "30"}),
        ("v4l2", "1", {"framerate": "30", "video_size": "1280x720", "input_format": "mjpeg"}),
        ("dshow", "video=1", {"framerate": "30", "video_size": "1280x720"}),
    ],
)
def test_webcam_falls_back_to_supported_options_for_each_driver(
    caplog, tmp_path, monkeypatch, driver, address, supported_options
):
    clip = write_clip(tmp_path / "a.mp4", map(make_test_pattern, range(5)))
    original_open, requested_options = av.open, []

    def open_device(name, format, container_options, timeout):
        requested_options.append(container_options)
        assert name == address
        assert format == driver
        assert timeout[0] > 12
        if container_options != supported_options:
            raise av.FFmpegError(errno.EINVAL, "Invalid argument")
        return NonBlockingContainer(original_open(clip))

    devices = [
        av.DeviceInfo("0", "Microphone", False, ["audio"]),
        av.DeviceInfo("1", "Desk Camera", False, ["video"]),
    ]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: devices)
    monkeypatch.setattr(av, "open", open_device)
    with ThreadedSession(Graph().add("camera", "video", uri=f"webcam:desk,driver={driver}")) as session:
        session.wait_for_frames(5)
    assert requested_options[0]["framerate"] == "30"
    assert caplog.messages[:2] == ["camera: opening", "camera: live"]
    with pytest.raises(HemiflowError, match="webcam:0  Desk Camera"):
        cameras.find_camera("3", driver)


def test_webcam_raises_when_no_camera_is_attached(monkeypatch):
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: [])
    with pytest.raises(HemiflowError, match="No camera was found"):
        Graph().add("camera", "video", uri="webcam").run()
    cli_output = run_cli("cameras").stdout
    assert "No camera" in cli_output or "webcam:0" in cli_output


def test_live_timeline_increases_when_timestamps_reset_repeat_wrap_or_are_missing():
    clock = SimpleNamespace(now=iter(index / 10 for index in range(99)).__next__)
    timeline = LiveTimeline(clock)
    timestamps = [500, 500.09, 500.09, None, 500.4, 0, 0.11, 47721.8, 47721.9]
    times, discontinuity_flags = zip(*map(timeline.map_timestamp, timestamps), strict=True)
    assert times == pytest.approx([0, 0.09, 0.19, 0.29, 0.39, 0.49, 0.6, 0.7, 0.8])
    assert [index for index, is_discontinuous in enumerate(discontinuity_flags) if is_discontinuous] == [5, 7]


def test_webcam_reconnects_when_lag_exceeds_limit(caplog, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", map(make_test_pattern, range(99)))
    graph = Graph().add("camera", "webcam", driver="lavfi", device=f"movie={clip},realtime=speed=0.2")
    with ThreadedSession(graph):
        wait_until(lambda: "camera: reconnecting (the video fell behind)" in caplog.messages)
