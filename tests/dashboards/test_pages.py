"""The dashboard and the camera page in a browser, over direct, throttled and proxied connections."""

import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers.files import parse_float_column, read_csv_rows
from helpers.servers import TcpProxy, ThreadedSession, find_free_port, is_listening, wait_until
from playwright.sync_api import expect

from hemiflow import Graph, Sink
from hemiflow.media.frame import Frame
from hemiflow.testing import make_list_source

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def start_camera(page):
    page.get_by_role("button", name="Start camera").click()
    expect(page.locator("#link")).to_contain_text("Sending")
    return page


@pytest.mark.parametrize("init_script", ["", "delete window.VideoEncoder"], ids=["vp8", "jpeg"])
def test_dashboard_shows_measures_from_remote_browser_camera(open_page, tmp_path, init_script):
    with ThreadedSession(Graph.load("monitor"), source="browser", out=tmp_path) as session:
        dashboard = open_page(session.wait_for_link())
        expect(dashboard.locator("#state")).to_have_text("Waiting for the subject")
        dashboard.get_by_role("button", name="link").click()
        camera_page = open_page(dashboard.get_by_role("textbox", name="Link").input_value(), init_script)
        dashboard.keyboard.press("Escape")
        expect(camera_page.locator("#kept")).to_contain_text("The video is not")
        assert session.frame_count == 0
        expect(start_camera(camera_page).locator("#advice")).to_contain_text("That is good")
        expect(dashboard.locator("#state")).to_have_text("Live")
        eye_figure = dashboard.locator("figure", has_text="Eye opening")
        expect(eye_figure).to_contain_text(re.compile(r"Right (8|9|10|11)\.\d mm\s*Left [01]\.\d mm"))

        dashboard.get_by_label("Note", exact=True).fill("<img src=x>")
        dashboard.keyboard.press("Enter")
        expect(dashboard.locator("#events")).to_contain_text("<img src=x>")

        camera_page.get_by_role("button", name="Stop camera").click()
        expect(dashboard.locator("#state")).to_contain_text("No data for")
        expect(eye_figure).not_to_contain_text("mm")
        start_camera(camera_page)
        expect(dashboard.locator("#state")).to_have_text("Live")
    expect(dashboard.locator("#state")).to_have_text("Session ended")
    expect(camera_page.locator("#message")).to_contain_text("Your camera is off")
    assert np.nanmax(parse_float_column(read_csv_rows(tmp_path / "frames.csv"), "eye_gap_left_mm")) < 2
    assert {path.suffix for path in tmp_path.iterdir()} == {".csv", ".json"}


def test_camera_page_lowers_frame_rate_without_lag_on_slow_link(open_page):
    latency_samples = []

    class LatencyRecorder(Sink):
        inputs = {"in": Frame}

        def process(self, frame):
            latency_samples.append((frame.time, time.monotonic() - frame.time))

    with ThreadedSession(
        Graph().add("camera", "browser").add("latency", LatencyRecorder, "camera")
    ) as session:
        link = session.wait_for_link("Subject")
        port = re.search(r":(\d+)/", link)[1]
        with TcpProxy(int(port)) as proxy:
            page = start_camera(open_page(link.replace(f":{port}/", f":{proxy.port}/")))
            session.wait_for_frames(30)
            proxy.max_bytes_per_s = 40_000
            throttle_time_s = latency_samples[-1][0]
            wait_until(lambda: latency_samples[-1][0] > throttle_time_s + 6)
            expect(page.locator("#link")).to_contain_text("slow connection")
    times_s, delays_s = np.transpose(latency_samples)
    assert 3 < (times_s > throttle_time_s + 1).sum() < 75
    # Without frame dropping, the lag would exceed 30 s by now.
    assert delays_s[-1] - delays_s.min() < 2


def test_dashboard_shows_stale_state_during_outage_and_recovers(open_page, tmp_path):
    with ThreadedSession(
        Graph.load("monitor"), source="simulated:repeat=true", realtime=True, out=tmp_path
    ) as session:
        port = re.search(r":(\d+)/", session.wait_for_link())[1]
        with TcpProxy(int(port)) as proxy:
            page = open_page(session.wait_for_link().replace(f":{port}/", f":{proxy.port}/"))
            expect(page.locator("#symmetry")).to_contain_text("Left moves less")
            expect(page.locator("#simulated")).to_be_visible()
            proxy.is_dropping_data = True
            expect(page.locator("#state")).to_contain_text("No data for")
            proxy.is_dropping_data = False
            expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator("#state")).to_contain_text("Disconnected")


def test_camera_page_reports_https_requirement_over_plain_http(open_page):
    port = find_free_port()
    graph = (
        Graph()
        .add("camera", "browser")
        .add("hub", "websocket", "camera", port=port, public_url="https://clinic.test")
    )
    with ThreadedSession(graph) as session:
        page = open_page(
            session.wait_for_link("Subject").replace("https://clinic.test", f"http://clinic.test:{port}")
        )
        expect(page.locator("#message")).to_contain_text("needs HTTPS")


def test_documented_caddy_config_serves_camera_over_https(open_page, find_program, tmp_path):
    backend_port, proxy_port = find_free_port(), find_free_port()
    [site_config] = re.findall(r"```caddy\n(.*?)```", (DOCS_DIRECTORY / "how-to/remote.md").read_text(), re.S)
    site_config = site_config.replace("clinic.example", f"clinic.test:{proxy_port}").replace(
        "8765", str(backend_port)
    )
    # Caddy uses its local certificate authority instead of a public one, and listens only on loopback.
    global_options = (
        "admin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1"
    )
    (tmp_path / "Caddyfile").write_text(f"{{\n{global_options}\n}}\n{site_config}")
    environment = os.environ | dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    params = {
        "source": "browser",
        "port": backend_port,
        "public_url": f"https://clinic.test:{proxy_port}",
        "out": tmp_path / "out",
    }
    with subprocess.Popen(
        [find_program("caddy"), "run"], cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL
    ) as caddy:
        try:
            wait_until(lambda: is_listening(proxy_port) and list(tmp_path.rglob("clinic.test.crt")))
            with ThreadedSession(Graph.load("monitor"), **params) as session:
                start_camera(open_page(session.wait_for_link("Subject")))
                expect(open_page(session.wait_for_link()).locator("#tracking")).to_have_text("Good")
        finally:
            caddy.kill()


def test_dashboard_of_generic_graph_is_operable_by_keyboard(open_page):
    rows = [{"time_s": index / 10, "<b>level</b>": 7.5} for index in range(900)]
    graph = Graph().add("meter", make_list_source(rows), realtime=True).add("speed", "derivative", "meter")
    with ThreadedSession(graph.add("hub", "websocket", "*")) as session:
        page = open_page(session.wait_for_link())
        expect(page.locator("#signals")).to_contain_text("meter: <b>level</b>7.5")
        expect(page.locator("#events")).to_contain_text("raises no alerts")
        page.get_by_role("button", name="Graph").click()
        expect(page.locator("#plots")).to_contain_text("meter: <b>level</b>7.5")
        expect(page.locator("#diagram")).to_contain_text(re.compile(r"derivative\d\.\d+ ms a frame"))
        page.get_by_role("button", name="meter").focus()
        for key in ("Tab", "Enter", "Tab", "Tab", "Tab", "Space"):
            page.keyboard.press(key)
        expect(page.locator("#plots")).to_contain_text("level</b>_per_s0 1/s")
