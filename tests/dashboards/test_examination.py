"""A guided examination with the subject and the therapist in browsers."""

import json

import pytest
from helpers.browser_subject import build_mock_camera_script
from helpers.files import read_manifest, write_dedented_text
from helpers.servers import ThreadedSession, wait_until
from playwright.sync_api import expect

from hemiflow import Graph
from hemiflow.face.guidance.protocol import BUILTIN_PROTOCOLS
from hemiflow.face.simulation.subject import Subject


@pytest.fixture
def examination_graph(tmp_path):
    """The `assess` graph with a shortened standard protocol."""
    protocol_text = (
        BUILTIN_PROTOCOLS["standard"]
        .read_text()
        .replace("announce: 4s", "announce: 0.7s")
        .replace(", repeats: 2", "")
    )
    protocol_path = write_dedented_text(
        tmp_path / "quick.yaml", protocol_text.replace("duration: 3s", "duration: 2s").replace("4s", "2s")
    )
    return Graph.load("assess", protocol=protocol_path, subject="P-1")


def start_examination(open_page, session, subject, **camera_options):
    dashboard = open_page(session.wait_for_link())
    camera_page = open_page(
        session.wait_for_link("Subject"), build_mock_camera_script(subject, **camera_options)
    )
    camera_page.get_by_role("button", name="Start camera").click()
    expect(camera_page.locator("#prompt")).to_contain_text("We will start")
    dashboard.get_by_role("button", name="Start").click()
    return dashboard, camera_page


def test_browser_examination_produces_report_that_replay_reproduces(open_page, examination_graph, tmp_path):
    output_directory = tmp_path / "out"
    with ThreadedSession(examination_graph, source="browser", out=output_directory, record=True) as session:
        dashboard, camera_page = start_examination(open_page, session, Subject("right", 0.4))
        expect(dashboard.locator("#prompt")).to_contain_text("Puff out your cheeks")
        dashboard.get_by_role("button", name="Skip").click()
        report_body = dashboard.frame_locator("iframe").locator("body")
        expect(report_body).to_contain_text("Right, moderate")
        expect(camera_page.locator("#prompt")).to_contain_text("That was all")
        assert "moderate" not in camera_page.content()
        assert "Relax. When I say now: Close your eyes gently." in camera_page.evaluate("spoken")

        dashboard.get_by_label("Your own grade").fill("HB IV")
        dashboard.get_by_label("Your notes").fill("<b>Better</b> than last week")
        dashboard.get_by_role("button", name="Save in the report").click()
        expect(report_body).to_contain_text("<b>Better</b> than last week")
        dashboard.get_by_label("Your own grade").fill("HB III")
        dashboard.get_by_role("button", name="End session").click()
        wait_until(lambda: not session.thread.is_alive())
    expect(report_body).to_contain_text("HB III")
    live_report = json.loads((output_directory / "report.json").read_text())
    assert live_report["side_check"] == "passed"
    assert live_report["movements"]["cheek_puff"]["status"] == "missing"
    assert read_manifest(output_directory)["status"] == "complete"

    examination_graph.run(
        source=output_directory / "recording.hemiflow", out=tmp_path / "replay", date=live_report["date"]
    )
    assert json.loads((tmp_path / "replay/report.json").read_text()) == live_report


def test_session_fails_when_viewer_confirms_mirrored_camera(open_page, examination_graph, tmp_path):
    with ThreadedSession(examination_graph, source="browser", out=tmp_path / "out") as session:
        dashboard, camera_page = start_examination(open_page, session, Subject("right", 0.2), mirrored=True)
        expect(dashboard.locator("#question")).to_contain_text("mirror image")
        expect(camera_page.locator("#prompt")).to_contain_text("One moment")
        dashboard.get_by_role("button", name="Mirrored: stop").click()
        expect(dashboard.locator("#state")).to_have_text("Session failed")
    assert "swapped" in read_manifest(tmp_path / "out")["error"]
    assert not (tmp_path / "out/report.json").exists()
