"""A fleet's routes: access control, invitations, and the handling of passwords."""

import json
import ssl
import time
from pathlib import Path

import pytest
from helpers.fleet_graph import write_counter_graph
from helpers.servers import (
    FleetProcess,
    fetch_url,
    find_free_port,
    open_stalled_viewer,
    to_websocket_url,
    wait_until,
)
from websockets.exceptions import ConnectionClosed, ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

from hemiflow import Client, HemiflowError

PASSWORD = "hun@ter#2"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fleet")
    counter_session = write_counter_graph(directory)
    camera_address = f"127.0.0.1:{find_free_port()}/face"
    report_directory = directory / "out/b/2027-01-01_09-00-00"
    report_directory.mkdir(parents=True)
    (report_directory / "report.json").write_text('{"format": 1, "subject": "P-7", "date": "2027-01-01"}')
    (report_directory / "report.html").write_text("the report of P-7")
    sessions = {
        "Room é": counter_session,
        "b": counter_session,
        "in-url": {"source": f"rtsp://me:hunter2@{camera_address}", "duration": "1s"},
        "separate": {
            "source": f"rtsp://{camera_address}",
            "rtsp_user": "me",
            "rtsp_password": "${env:SECRET}",
        },
    }
    with FleetProcess(directory, sessions, environment={"SECRET": PASSWORD}) as fleet_process:
        fleet_process.wait_for_frames("Room é")
        fleet_process.wait_for_frames("b")
        yield fleet_process


def parse_token(link):
    return link.partition("?token=")[2]


def is_websocket_accepted(link, **options):
    try:
        with connect(to_websocket_url(link), proxy=None, **options) as socket:
            return bool(socket.recv())
    except (InvalidStatus, ConnectionClosed):
        return False


def test_each_token_authorizes_only_its_own_routes(fleet):
    invitation = fleet.send_wall_request(type="invite", kind="monitoring", subject="P-7", seconds=60)
    (report,) = json.loads(fetch_url(fleet.build_url("reports"))[1])["reports"]
    base_url = fleet.wall_url.partition("?")[0]
    tokens_by_holder = {
        "wall": parse_token(fleet.wall_url),
        "metrics": parse_token(fleet.metrics_url),
        "a": parse_token(fleet.fetch_wall_row("Room é")["link"]),
        "b": parse_token(fleet.fetch_wall_row("b")["link"]),
        "subject": parse_token(invitation["link"]),
        "invalid": "x" * 32,
    }
    holders_by_path = {
        "": {"wall"},
        "reports": {"wall"},
        f"reports/{report['id']}": {"wall"},
        "metrics": {"wall", "metrics"},
        "health": {"wall", "metrics"},
        "s/Room%20%C3%A9/": {"a"},
        "s/b/": {"b"},
        "s/b/camera": set(),
        "s/nobody/": set(),
        f"s/{invitation['session']}/": set(),
        f"s/{invitation['session']}/camera": {"subject"},
    }
    for path, expected_holders in holders_by_path.items():
        authorized_holders = {
            holder
            for holder, token in tokens_by_holder.items()
            if fetch_url(f"{base_url}{path}?token={token}")[0] != 403
        }
        assert authorized_holders == expected_holders
        if path == "health":
            assert fetch_url(base_url + path) == (200, '{"status":"ok"}')
        else:
            assert fetch_url(base_url + path)[0] == 403
    for path in ("", "s/b/", "s/Room%20%C3%A9/", f"s/{invitation['session']}/"):
        authorized_holders = {
            holder
            for holder, token in tokens_by_holder.items()
            if is_websocket_accepted(f"{base_url}{path}?token={token}")
        }
        assert authorized_holders == holders_by_path[path]
    assert fetch_url(fleet.build_url(f"reports/{report['id']}")) == (200, "the report of P-7")
    assert fetch_url(fleet.build_url("reports/..%2Ffleet.json"))[0] == 404


def test_fleet_rejects_foreign_origin_and_host(fleet):
    for link in (fleet.wall_url, fleet.fetch_wall_row("b")["link"]):
        assert not is_websocket_accepted(link, origin="https://elsewhere.test")
        assert fetch_url(link, Host="elsewhere.test")[0] == 421


@pytest.mark.parametrize(
    "overrides",
    [
        {"kind": "counter.yaml"},
        {"kind": "os:system"},
        {"subject": "../../x"},
        {"subject": "${env:SECRET}"},
        {"source": "clip.mp4"},
        {"graph": "counter.yaml"},
        {"seconds": 1e9},
    ],
)
def test_invite_request_is_rejected_for_invalid_or_extra_field(fleet, overrides):
    initial_names = set(fleet.fetch_health())
    valid_request = {"type": "invite", "kind": "monitoring", "subject": "P-1", "seconds": 60}
    assert fleet.send_wall_request(**valid_request | overrides)["type"] == "error"
    assert set(fleet.fetch_health()) <= initial_names


def test_invitation_starts_worker_on_first_use_and_expires_while_connected(fleet):
    invitation = fleet.send_wall_request(type="invite", kind="monitoring", subject="P-1", seconds=8)
    name = invitation["session"]
    viewer_link = fleet.fetch_wall_row(name)["link"]
    assert fleet.fetch_health(name)["state"] == "invited"
    assert fleet.fetch_health(name)["pid"] is None
    with connect(to_websocket_url(invitation["link"]), proxy=None) as camera_socket:
        assert json.loads(camera_socket.recv())["type"] == "hello"
        with pytest.raises(ConnectionClosedOK):
            camera_socket.recv(30)
    assert time.time() >= invitation["expires"]
    assert fetch_url(invitation["link"])[0] == 403
    assert fetch_url(viewer_link)[0] == 403
    assert not is_websocket_accepted(invitation["link"])
    for request_type in ("extend", "start"):
        assert fleet.send_wall_request(type=request_type, session=name)["type"] == "error"
    wait_until(lambda: fleet.fetch_health(name)["pid"] is None)


def test_renewing_links_disconnects_clients_of_old_links(fleet):
    old_link = fleet.fetch_wall_row("b")["link"]
    pid = fleet.fetch_health("b")["pid"]
    with Client(old_link) as client:
        fleet.send_wall_request(type="renew_links", session="b")
        with pytest.raises(HemiflowError):
            list(client)
    assert not is_websocket_accepted(old_link)
    assert is_websocket_accepted(fleet.fetch_wall_row("b")["link"])
    assert fleet.fetch_health("b")["pid"] == pid


def test_stalled_viewer_does_not_block_other_viewers(fleet):
    link = fleet.fetch_wall_row("Room é")["link"]
    history_requests = [{"type": "subscribe", "stream": "*", "history": 60}] * 200
    with open_stalled_viewer(link, history_requests), Client(link) as client:
        client.subscribe("numbers")
        received_numbers = (message["values"]["number"] for message in client if message["type"] == "signal")
        numbers = [next(received_numbers) for _ in range(150)]
    assert numbers == sorted(set(numbers))


def test_passwords_appear_in_no_log_response_or_file(fleet):
    wait_until(
        lambda: fleet.fetch_health("in-url")["restarts"] and "separate: video: opening (" in fleet.log_text
    )
    command_line_path = Path(f"/proc/{fleet.fetch_health('separate')['pid']}/cmdline")
    paths = [
        path
        for path in [*fleet.output_directory.rglob("*.json"), command_line_path]
        if "in-url" not in path.parts
    ]
    outputs = [
        fleet.log_text,
        json.dumps(fleet.send_wall_request()),
        fetch_url(fleet.metrics_url)[1],
        json.dumps(fleet.fetch_health()),
    ]
    text = "".join(outputs + [path.read_text() for path in paths])
    assert "connection refused" in text
    assert "hunter2" not in text
    assert PASSWORD not in text
    assert (fleet.output_directory / "fleet.json").stat().st_mode & 0o077 == 0


def test_fleet_serves_https_when_certificate_is_set(tmp_path, tls):
    settings = {"certificate": tls[0], "key": tls[1], "invitations": {}}
    with FleetProcess(tmp_path, {"a": write_counter_graph(tmp_path)}, **settings) as fleet:
        tls_context = ssl.create_default_context(cafile=tls[2])
        with connect(to_websocket_url(fleet.wall_url), ssl=tls_context, proxy=None) as wall_socket:
            (row,) = json.loads(wall_socket.recv())["sessions"]
        assert row["link"].startswith("https://")
        with Client(row["link"], tls=tls_context) as client:
            assert client.hello["resumes"]
