"""The privacy notice lists the kinds of data that the graph stores."""

import json

import pytest
from helpers.servers import ThreadedSession, to_websocket_url
from websockets.sync.client import connect

from hemiflow import Graph
from hemiflow.dashboards.privacy_notice import PrivacyNotice


def compute_notice(graph, **params):
    return PrivacyNotice.from_nodes(graph.build_plan(params).nodes.values()).to_dict()


def make_tracking_graph():
    return Graph().add("camera", "browser").add("face", "face_tracker", "camera")


def test_notice_reports_nothing_without_file_writer():
    graph = (
        make_tracking_graph().add("stills", "stills", ["camera", "face"]).add("page", "websocket", "camera")
    )
    assert compute_notice(graph) == {"measurements": False, "stills": False, "video": False}


@pytest.mark.parametrize("has_stills", [False, True])
def test_notice_reports_stills_only_if_report_includes_them(tmp_path, has_stills):
    notice = compute_notice(Graph.load("assess"), source="browser", stills=has_stills, out=tmp_path)
    assert notice == {"measurements": True, "stills": has_stills, "video": False}


def test_notice_reports_no_video_for_recording_of_landmarks(tmp_path):
    notice = compute_notice(Graph.load("monitor"), source="browser", record=True, out=tmp_path)
    assert notice == {"measurements": True, "stills": False, "video": False}


def test_notice_reports_video_for_annotated_video(tmp_path):
    graph = make_tracking_graph().add("file", "annotated_video", ["camera", "face"], path=tmp_path / "a.mp4")
    assert compute_notice(graph) == {"measurements": True, "stills": False, "video": True}


def test_camera_hello_reports_video_for_recording_of_frames(tmp_path):
    graph = Graph().add("camera", "browser")
    graph.add("file", "recording", "camera", path=tmp_path / "a.hemiflow", pictures=True)
    with (
        ThreadedSession(graph) as session,
        connect(to_websocket_url(session.wait_for_link("Subject"))) as camera_socket,
    ):
        hello = json.loads(camera_socket.recv())
    assert hello["kept"] == {"measurements": True, "stills": False, "video": True}
