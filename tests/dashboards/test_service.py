"""The lifetime and the logging of the dashboard service."""

import logging
import threading

from helpers.servers import ThreadedSession, fetch_url, wait_until

from hemiflow import Graph


def make_camera_graph():
    return Graph().add("camera", "browser").add("dashboard", "websocket", "camera")


def count_dashboard_threads():
    return sum(thread.name == "hemiflow dashboard" for thread in threading.enumerate())


def test_service_starts_once_for_browser_and_websocket_nodes():
    initial_count = count_dashboard_threads()
    with ThreadedSession(make_camera_graph()) as session:
        wait_until(lambda: session.run.context.source_states)
        assert count_dashboard_threads() == initial_count + 1
    assert count_dashboard_threads() == initial_count
    assert [label for label, _ in session.links] == ["Watch (keep this link private)", "Subject's link"]


def test_session_logs_no_token(caplog):
    caplog.set_level(logging.DEBUG)
    with ThreadedSession(make_camera_graph()) as session:
        links = [session.wait_for_link("Watch"), session.wait_for_link("Subject")]
        assert [fetch_url(link)[0] for link in links] == [200, 200]
        wait_until(lambda: "camera: waiting for the subject" in caplog.messages)
    for link in links:
        assert link.partition("?token=")[2] not in caplog.text
