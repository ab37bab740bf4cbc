"""Access control: tokens, origins, hosts, connection limits and TLS."""

import http.client
import json
import ssl
import struct
from contextlib import closing
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import cv2
import pytest
from helpers.media import render_winking_face
from helpers.servers import ThreadedSession, to_websocket_url, wait_until
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from hemiflow import Client, Graph, HemiflowError


def make_camera_graph(**settings):
    return Graph().add("camera", "browser").add("hub", "websocket", "camera", **settings)


@pytest.fixture(scope="module")
def session():
    with ThreadedSession(make_camera_graph(origins="https://clinic.test", max_viewers=2)) as threaded_session:
        yield threaded_session


def send_get_request(link, path=None, **headers):
    parts = urlsplit(link)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request("GET", path or f"{parts.path}?{parts.query}", headers=headers)
    with connection.getresponse() as response:
        connection.close()
        return response


def fetch_websocket_status(url, **options):
    """Return the HTTP status of the handshake. With an Origin header, it arrives in the close code."""
    try:
        with connect(url, **options) as socket:
            socket.recv()
            return 101
    except InvalidStatus as error:
        assert "origin" not in options
        return error.response.status_code
    except ConnectionClosed as error:
        assert "origin" in options
        assert error.rcvd.reason
        return error.rcvd.code - 4000


def test_links_use_loopback_and_distinct_long_tokens(session):
    viewer_url, subject_url = (urlsplit(session.wait_for_link(label)) for label in ("Watch", "Subject"))
    assert viewer_url.hostname == "127.0.0.1"
    assert viewer_url.query != subject_url.query
    assert len(viewer_url.query) >= len("token=") + 32
    assert viewer_url.query[6:] not in str(session.run.build_manifest())


def test_dashboard_page_has_security_headers(session):
    response = send_get_request(session.wait_for_link())
    assert response.status == 200
    assert response.headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_access_is_denied_for_missing_invalid_or_other_role_token(session):
    (viewer_base, viewer_token), (subject_base, subject_token) = (
        session.wait_for_link(label).split("=") for label in ("Watch", "Subject")
    )
    other_session_base = viewer_base.replace("/live/", "/other/")
    for link in (
        f"{viewer_base}=",
        f"{viewer_base}=%C3%A9",
        f"{viewer_base}={subject_token}",
        f"{subject_base}={viewer_token}",
        f"{other_session_base}={viewer_token}",
    ):
        assert send_get_request(link).status == 403
        assert fetch_websocket_status(to_websocket_url(link)) == 403


@pytest.mark.parametrize(
    ("origin", "viewer_status", "subject_status"),
    [
        ("https://clinic.test", 101, 403),
        ("http://clinic.test", 403, 403),
        ("https://clinic.test.other.test", 403, 403),
        ("null", 403, 403),
        (f"https://{'a' * 200}.test", 403, 403),
        ("http://127.0.0.1:1", 403, 403),
    ],
)
def test_origin_is_accepted_only_for_viewers_and_only_if_listed(
    session, origin, viewer_status, subject_status
):
    assert (
        fetch_websocket_status(to_websocket_url(session.wait_for_link("Watch")), origin=origin)
        == viewer_status
    )
    assert (
        fetch_websocket_status(to_websocket_url(session.wait_for_link("Subject")), origin=origin)
        == subject_status
    )


def test_connection_fails_for_unknown_path_or_subject_link(session):
    assert (
        fetch_websocket_status(session.wait_for_link().replace("http", "ws"), origin="https://clinic.test")
        == 404
    )
    with pytest.raises(HemiflowError, match="expected a session's viewer link"):
        Client(session.wait_for_link("Subject"))


def test_server_rejects_foreign_host_and_path_traversal(session):
    assert send_get_request(session.wait_for_link(), Host="other.test").status == 421
    assert send_get_request(session.wait_for_link(), Host="localhost:1").status == 200
    for name in ("../hub.py", "..%2Fhub.py", "%2e%2e/hub.py", "..", "dashboard.html"):
        assert send_get_request(session.wait_for_link(), f"/s/live/assets/{name}").status == 404


def test_server_enforces_subprotocol_viewer_limit_and_request_size(session):
    url = to_websocket_url(session.wait_for_link())
    assert fetch_websocket_status(url, subprotocols=["hemiflow.v9.json"]) == 400
    wait_until(lambda: fetch_websocket_status(url) == 101)
    with connect(url) as first_viewer, Client(session.wait_for_link()):
        with pytest.raises(HemiflowError, match="limit of 2 viewers"):
            Client(session.wait_for_link())
        first_viewer.send("x" * 20_000)
        with pytest.raises(ConnectionClosed, match="1009"):
            list(first_viewer)


def test_camera_socket_accepts_only_images_from_one_sender(session):
    url = to_websocket_url(session.wait_for_link("Subject"))
    chunk = struct.pack("<Bd", 0, 1.0) + cv2.imencode(".jpg", render_winking_face())[1].tobytes()
    with connect(url) as camera_socket:
        assert json.loads(camera_socket.recv()) == {
            "type": "hello",
            "size": 1280,
            "kept": {"measurements": False, "stills": False, "video": False},
        }
        for data, is_decoded in ((chunk[:9] + b"junk", False), (chunk, True)):
            camera_socket.send(data)
            assert json.loads(camera_socket.recv()) == {
                "type": "taken",
                "decoded": is_decoded,
                "advice": None,
            }
        with connect(url) as second_sender, pytest.raises(ConnectionClosed, match="4009"):
            second_sender.recv()
        camera_socket.send('{"type": "subscribe", "stream": "preview"}')
        with pytest.raises(ConnectionClosed, match="1003"):
            camera_socket.recv()
    wait_until(lambda: session.frame_count == 1)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"host": "0.0.0.0"}, "without encryption"),
        ({"host": "clinic.test", "public_url": "https://clinic.test"}, "without encryption"),
        ({"public_url": "http://clinic.test"}, "https://"),
        ({"certificate": __file__}, "both"),
        ({"host": "0.0.0.0", "certificate": __file__, "key": __file__}, "public_url"),
        ({"origins": "*"}, "needs a scheme and a host"),
        ({"token": "letmein"}, "22 characters"),
    ],
)
def test_check_rejects_insecure_server_settings(settings, expected_message):
    with pytest.raises(HemiflowError, match=expected_message):
        make_camera_graph(**settings).check()


def test_server_uses_tls_with_valid_certificate_and_key(tls):
    with ThreadedSession(make_camera_graph(certificate=tls[0], key=tls[1])) as session:
        assert session.wait_for_link().startswith("https://")
        with Client(session.wait_for_link(), tls=ssl.create_default_context(cafile=tls[2])) as client:
            assert client.hello["invitation"]["link"] == session.wait_for_link("Subject")
        with pytest.raises(HemiflowError, match="certificate verify failed"):
            Client(session.wait_for_link())
    with pytest.raises(HemiflowError, match="not a PEM certificate and its unencrypted private key"):
        make_camera_graph(certificate=tls[1], key=tls[0]).run()


def test_tls_server_sends_no_session_ticket(tls):
    with ThreadedSession(make_camera_graph(certificate=tls[0], key=tls[1])) as session:
        address = urlsplit(session.wait_for_link()).netloc
        with closing(
            HTTPSConnection(address, context=ssl.create_default_context(cafile=tls[2]))
        ) as connection:
            connection.request("GET", "/")
            tls_socket = connection.sock
            # A ticket would precede the response.
            assert tls_socket.recv(4) == b"HTTP"
            assert not tls_socket.session.has_ticket
