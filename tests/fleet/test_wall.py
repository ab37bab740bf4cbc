"""The wall in a browser: tiles, invitations and reports."""

import json
import os
import signal
from pathlib import Path

import pytest
from helpers.browser_subject import build_mock_camera_script
from helpers.files import read_manifest, write_dedented_text
from helpers.servers import FleetProcess, fetch_url, find_free_port, wait_until
from playwright.sync_api import expect

from hemiflow.face.guidance.protocol import BUILTIN_PROTOCOLS
from hemiflow.face.simulation.subject import Subject

RECORD_REQUESTS_SCRIPT = """
    window.sentRequests = [];
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) { sentRequests.push(JSON.parse(data)); send.call(this, data); };
"""


def make_simulated_session(side):
    return {"source": f"simulated:side={side},strength=0.2,repeat=true,movements=smile", "realtime": True}


def locate_tile(wall, title):
    return wall.locator(".tile", has=wall.get_by_role("heading", name=title, exact=True))


def test_wall_sorts_alerts_first_and_hides_stale_values(open_page, tmp_path):
    sessions = {
        "a healthy": make_simulated_session("none"),
        "b weak": make_simulated_session("left"),
        "c offline": {"source": f"rtsp://127.0.0.1:{find_free_port()}/face"},
    }
    with FleetProcess(tmp_path, sessions, hang_after="60s") as fleet:
        wall = open_page(fleet.wall_url, RECORD_REQUESTS_SCRIPT)
        healthy_tile, weak_tile, offline_tile = (locate_tile(wall, name) for name in sessions)
        expect(weak_tile.locator("dd .left")).to_have_text("Left weaker")
        expect(weak_tile.locator("dd .right")).to_have_count(0)
        expect(healthy_tile).to_contain_text("No clear side")
        expect(offline_tile).to_contain_text("connection refused")
        expect(wall.locator(".tile").last).to_contain_text("a healthy")
        right_label, left_label = (
            weak_tile.get_by_text(f"Subject\N{RIGHT SINGLE QUOTATION MARK}s {side}")
            for side in ("right", "left")
        )
        assert right_label.bounding_box()["x"] < left_label.bounding_box()["x"]
        center_alpha_script = (
            "canvas => canvas.getContext('2d')"
            ".getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data[3]"
        )
        wait_until(lambda: healthy_tile.locator("canvas").evaluate(center_alpha_script))

        pid = fleet.fetch_health("a healthy")["pid"]
        os.kill(pid, signal.SIGSTOP)
        expect(healthy_tile.locator(".pill")).to_have_text("No data")
        expect(healthy_tile).not_to_contain_text("%")
        expect(healthy_tile).not_to_have_class("live")

        wall.evaluate("sentRequests.length = 0")
        healthy_tile.click()
        wait_until(lambda: {"type": "unsubscribe", "stream": "preview"} in wall.evaluate("sentRequests"))
        os.kill(pid, signal.SIGKILL)
        expect(wall.frame_locator("#dashboard").locator("#state")).to_have_text("Live")

        wall.go_back()
        fleet.process.kill()
        expect(wall.locator("#trouble")).to_contain_text("Nothing on this page is current")
        expect(wall.locator(".tile.live, .pill.good")).to_have_count(0)


@pytest.fixture
def invitation_kinds(tmp_path):
    protocol_text = (
        BUILTIN_PROTOCOLS["standard"]
        .read_text()
        .replace("announce: 4s", "announce: 0.7s")
        .replace(", repeats: 2", "")
    )
    excluded_movements = ("tight_eye_closure", "snarl", "cheek_puff", "whistle")
    lines = [
        line
        for line in protocol_text.splitlines()
        if not any(movement in line for movement in excluded_movements)
    ]
    write_dedented_text(
        tmp_path / "quick.yaml", "\n".join(lines).replace("duration: 3s", "duration: 2s").replace("4s", "2s")
    )
    return {"examination": {"graph": "assess", "protocol": "quick.yaml"}}


def test_invited_examination_survives_crash_and_report_survives_restart(
    open_page, invitation_kinds, tmp_path
):
    fleet = FleetProcess(tmp_path, {}, invitations=invitation_kinds)
    with fleet:
        wall = open_page(fleet.wall_url)
        wall.get_by_role("button", name="Invite a subject").click()
        wall.locator("[name=subject]").fill("<b>P-1")
        wall.get_by_role("button", name="Make link").click()
        expect(wall.locator("#inviting")).to_contain_text("For the id, write")
        wall.locator("[name=subject]").fill("P-1")
        wall.get_by_role("button", name="Make link").click()
        expect(wall.locator("#invitation")).to_contain_text("Link for P-1")
        link = wall.locator("#invitation input").input_value()
        wall.get_by_role("button", name="Close").click()
        expect(locate_tile(wall, "P-1")).to_contain_text("Invited")

        camera_page = open_page(link, build_mock_camera_script(Subject("right", 0.4)))
        camera_page.get_by_role("button", name="Start camera").click()
        ((name, _),) = fleet.fetch_health().items()
        fleet.wait_for_frames(name)
        os.kill(fleet.fetch_health(name)["pid"], signal.SIGKILL)
        expect(locate_tile(wall, "P-1")).to_contain_text("1 restart")
        expect(locate_tile(wall, "P-1")).to_contain_text("waiting for you to start")

        locate_tile(wall, "P-1").click()
        dashboard = wall.frame_locator("#dashboard")
        dashboard.get_by_role("button", name="Start").click()
        dashboard.locator("#finish").click(timeout=60_000)
        expect(camera_page.locator("#message")).to_contain_text("The session has ended")
        assert fleet.fetch_health(name)["state"] == "complete"
        assert fleet.fetch_health(name)["restarts"] == 1
        assert read_manifest(fleet.list_run_directories(name)[-1])["status"] == "complete"
        wall.close()
    with fleet:
        assert fleet.fetch_health(name)["state"] == "complete"
        second_invitation = fleet.send_wall_request(
            type="invite", kind="examination", subject="P-1", seconds=60
        )
        wall = open_page(f"{fleet.wall_url}#session/{second_invitation['session']}")
        wall.locator("#reports button", has_text="P-1").click()
        expect(wall.frame_locator("#reading iframe").locator("body")).to_contain_text("Right, moderate")
        assert fetch_url(link.replace("camera", ""))[0] == 403


def test_mirrored_camera_fails_permanently_and_reports_are_grouped_by_subject_id(
    open_page, invitation_kinds, tmp_path
):
    report = json.loads((Path(__file__).parents[1] / "formats/simulated-report-1.json").read_text())
    for day, subject in enumerate(["P-1", "P-17", "P-1"], 1):
        (run_directory := tmp_path / f"out/Room/2026-01-0{day}_09-00-00").mkdir(parents=True)
        (run_directory / "report.json").write_text(
            json.dumps(report | {"subject": subject, "date": f"2026-01-0{day}"})
        )
    room_session = invitation_kinds["examination"] | {"source": "browser", "subject": "P-1"}
    with FleetProcess(tmp_path, {"Room": room_session}) as fleet:
        camera_page = open_page(
            fleet.send_wall_request(type="subject_link", session="Room")["link"],
            build_mock_camera_script(Subject("right", 0.4), mirrored=True),
        )
        wall = open_page(f"{fleet.wall_url}#reports")
        wall.get_by_role("button", name="Recovery of P-1 (simulated) over 2 visits").click()
        expect(wall.frame_locator("#reading iframe").locator("body")).to_contain_text(
            "2026-01-01 to 2026-01-03"
        )
        wall.get_by_role("button", name="Invite a subject").click()
        wall.locator("[name=subject]").fill("p 17")
        expect(wall.locator("#known")).to_have_text("No earlier report has this id. Did you mean P-17?")
        wall.get_by_role("button", name="Cancel").click()

        wall.goto(f"{fleet.wall_url}#session/Room")
        expect(wall.locator("#reports button")).to_have_count(3)
        expect(wall.locator("#reports")).not_to_contain_text("P-17")
        camera_page.get_by_role("button", name="Start camera").click()
        dashboard = wall.frame_locator("#dashboard")
        dashboard.get_by_role("button", name="Start").click()
        dashboard.get_by_role("button", name="Mirrored: stop").click()
        expect(wall.locator("#nothing")).to_contain_text("left and right are swapped")
        expect(camera_page.locator("#message")).to_contain_text("Your camera is off")
        assert fleet.fetch_health("Room")["state"] == "failed"
        assert fleet.fetch_health("Room")["restarts"] == 0
    assert not (fleet.list_run_directories("Room")[-1] / "report.json").exists()
