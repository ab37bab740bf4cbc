"""Subscriptions, history and fan-out, as clients of a running session observe them."""

import json
import math
import re
import subprocess
import sys
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers.files import read_csv_rows
from helpers.servers import ThreadedSession, open_stalled_viewer, to_websocket_url, wait_until
from websockets.sync.client import connect

from hemiflow import Client, Graph, HemiflowError, Signal, Source, Stream
from hemiflow.dashboards.service import DashboardService
from hemiflow.dashboards.viewer import MAX_QUEUED_SIGNALS
from hemiflow.testing import make_list_source


class CounterSource(Source):
    """Emits 100 samples per second of source time, faster than real time."""

    read_ahead = 1

    def connect(self):
        return Stream.of_signals(["count", "gap_mm", *(f"noise_{index}" for index in range(200))])

    def items(self):
        for index in count():
            yield Signal(index / 100, np.r_[index, np.nan, np.random.default_rng(index).random(200)])
            self.context.stopping.wait(0.004)


@pytest.fixture
def session(tmp_path):
    graph = (
        Graph().add("numbers", CounterSource).add("high", "threshold", "numbers", channel="count", above=5)
    )
    graph.add("table", "csv", "numbers", path=tmp_path / "a.csv", channels="count")
    with ThreadedSession(graph.add("hub", "websocket", "*")) as threaded_session:
        threaded_session.wait_for_frames(30)
        yield threaded_session


def filter_by_type(messages, message_type):
    return (message for message in messages if message["type"] == message_type)


def test_hello_lists_streams_channels_and_units(session):
    with Client(session.wait_for_link()) as client:
        signal_stream, event_stream = client.hello["streams"]
    assert signal_stream["channels"][:2] == [{"name": "count", "unit": ""}, {"name": "gap_mm", "unit": "mm"}]
    assert client.hello["protocol"] == 1
    assert event_stream["name"] == "high"
    assert event_stream["kind"] == "events"
    assert "a.csv" not in str(client.hello)


def test_late_subscriber_receives_history_then_live_samples_at_requested_rate(session):
    with Client(session.wait_for_link()) as client:
        client.subscribe("num*", ["count", "gap_*"], rate=10, history=60)
        signals = list(islice(filter_by_type(client, "signal"), 12))
    assert [signal["values"]["count"] for signal in signals] == list(range(0, 120, 10))
    assert math.isnan(signals[0]["values"]["gap_mm"])


def test_late_subscriber_receives_active_event_and_its_end_before_session_end(session):
    with Client(session.wait_for_link()) as client:
        client.subscribe("high")
        events = filter_by_type(client, "event")
        start_event = next(events)
        session.run.stop()
        [end_event] = events
    assert start_event["start"] == 0.06
    assert start_event["end"] is None
    assert end_event["start"] == 0.06
    assert end_event["number"] == 2
    assert end_event["end"] > 0.06


def test_invalid_request_returns_json_error_and_keeps_connection_open(session):
    requests = [
        "{",
        '{"type": "subscribe", "stream": "numbrs"}',
        '{"type": "subscribe", "stream": "numbers", "channels": ["cont"]}',
        '{"type": "command", "name": "note"}',
        b"\xc1",
    ]
    with connect(to_websocket_url(session.wait_for_link())) as viewer:
        messages = map(json.loads, viewer)
        for request in (*requests, '{"type": "subscribe", "stream": "numbers", "channels": ["gap_mm"]}'):
            viewer.send(request)
        errors = [error["message"] for error in islice(filter_by_type(messages, "error"), len(requests))]
        assert next(filter_by_type(messages, "signal"))["values"] == [None]
        assert next(filter_by_type(messages, "status"))["frames"]["dropped"] == 0
    assert 'Did you mean "numbers"' in errors[1]
    assert 'Did you mean "count"' in errors[2]


def test_stalled_viewer_blocks_nothing_and_has_bounded_queue(session, tmp_path):
    with (
        open_stalled_viewer(session.wait_for_link(), [{"type": "subscribe", "stream": "*"}]),
        Client(session.wait_for_link()) as client,
    ):
        viewers = session.run.context.get_shared_resource(DashboardService).hub.viewers
        wait_until(lambda: any(len(viewer._signals) == MAX_QUEUED_SIGNALS for viewer in list(viewers)))
        frame_count_at_stall = session.frame_count
        client.subscribe("numbers", "count")
        counts = [signal["values"]["count"] for signal in islice(filter_by_type(client, "signal"), 200)]
        assert counts[0] >= frame_count_at_stall - 1
        assert max(len(viewer._signals) for viewer in list(viewers)) == MAX_QUEUED_SIGNALS
        session.stop_run()
    assert [int(row["count"]) for row in read_csv_rows(tmp_path / "a.csv")] == list(
        range(session.frame_count)
    )


def test_preview_has_jpeg_and_landmarks_and_requires_explicit_subscription(tmp_path):
    with ThreadedSession(
        Graph.load("monitor"), source="simulated:repeat=true", realtime=True, out=tmp_path
    ) as session:
        with Client(session.wait_for_link()) as client:
            client.subscribe("*")
            assert not list(filter_by_type(islice(client, 150), "preview"))
            client.subscribe("preview")
            preview = next(filter_by_type(client, "preview"))
        examples = re.findall(
            r"```python\n(.*?)```",
            (Path(__file__).parents[2] / "docs/how-to/write-clients.md").read_text(),
            re.S,
        )
        with subprocess.Popen(
            [sys.executable, "-u", "-c", examples[0], session.wait_for_link()], stdout=subprocess.PIPE
        ) as example_process:
            assert b"eye_gap_left_mm" in example_process.stdout.readline()
            example_process.kill()
    assert cv2.imdecode(np.frombuffer(preview["jpeg"], np.uint8), cv2.IMREAD_COLOR).shape == (480, 640, 3)
    assert preview["points"][36][0] < preview["width"] / 2 < preview["points"][45][0]


def test_run_fails_with_clear_error_when_port_is_in_use(session):
    port = re.search(r":(\d+)/", session.wait_for_link())[1]
    with pytest.raises(HemiflowError, match=r"Cannot listen .* already in use"):
        Graph().add("a", make_list_source([{"x": 1}])).add("hub", "websocket", "a", port=port).run()
