"""The example page in docs/how-to/write-clients.md, served from another origin."""

import os
import re
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers.fleet_graph import write_counter_graph
from helpers.servers import FleetProcess, ThreadedSession
from playwright.sync_api import expect

from hemiflow import Graph
from hemiflow.testing import make_list_source


@pytest.fixture
def site_origin(tmp_path):
    [html] = re.findall(
        r"```html\n(.*?)```", (Path(__file__).parents[2] / "docs/how-to/write-clients.md").read_text(), re.S
    )
    (tmp_path / "index.html").write_text(html)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def subscribe_from_page(page, link, stream_name):
    page.locator("[name=link]").fill(link)
    page.locator("[name=stream]").fill(stream_name)
    page.get_by_role("button").click()
    return page.locator("#state")


def make_meter_graph(**settings):
    rows = [{"time_s": index / 10, "level": 7.5} for index in range(900)]
    return (
        Graph().add("meter", make_list_source(rows), realtime=True).add("hub", "websocket", "*", **settings)
    )


def test_example_page_shows_values_and_reports_common_errors(open_page, site_origin):
    page = open_page(site_origin)
    with ThreadedSession(make_meter_graph()) as session:
        expect(subscribe_from_page(page, session.wait_for_link(), "meter")).to_contain_text(
            f"Add '{site_origin}' to origins"
        )
    with ThreadedSession(make_meter_graph(origins=site_origin)) as session:
        expect(subscribe_from_page(page, session.wait_for_link()[:-1], "meter")).to_contain_text(
            "link is incomplete"
        )
        expect(subscribe_from_page(page, session.wait_for_link(), "metre")).to_contain_text(
            'Did you mean "meter"'
        )
        subscribe_from_page(page, session.wait_for_link(), "meter")
        expect(page.locator("#values")).to_have_text("level: 7.5")


def test_example_page_follows_fleet_session_through_crash_renewal_and_stop(open_page, site_origin, tmp_path):
    with FleetProcess(
        tmp_path, {"Room 1": write_counter_graph(tmp_path)}, origins=site_origin, invitations={}
    ) as fleet:
        page = open_page(site_origin)
        link = fleet.fetch_wall_row("Room 1")["link"]
        state_label = subscribe_from_page(page, link, "numbers")
        expect(page.locator("#values")).to_contain_text("number: ")
        os.kill(fleet.fetch_health("Room 1")["pid"], signal.SIGKILL)
        expect(state_label).to_have_text("Not connected.")
        expect(state_label).to_have_text("Subscribed.")
        dashboard = open_page(link)
        expect(dashboard.locator("#subject")).to_have_text("Room 1")
        fleet.send_wall_request(type="renew_links", session="Room 1")
        expect(state_label).to_contain_text("was replaced")
        expect(dashboard.locator("#notice")).to_contain_text("was replaced")
        fleet.send_wall_request(type="stop", session="Room 1")
        expect(subscribe_from_page(page, fleet.fetch_wall_row("Room 1")["link"], "numbers")).to_contain_text(
            "it is stopped"
        )
