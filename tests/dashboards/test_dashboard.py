"""The dashboard in a browser, for graphs other than the simulated face."""

import json
from itertools import count
from pathlib import Path

from helpers.files import write_dedented_text
from helpers.servers import ThreadedSession, find_free_port, wait_until
from playwright.sync_api import expect

from hemiflow import Client, Event, Graph, Node, Signal, Source, Stream
from hemiflow.dashboards.service import DashboardService
from hemiflow.engine.streams import Channel
from hemiflow.reports.recovery import read_visits, render_recovery_page
from hemiflow.reports.visit import render_visit_page


def make_sensor_graph(*channels, state="live", interval_s=0.03):
    class Sensor(Source):
        live = True

        def connect(self):
            return Stream.of_signals(channels)

        def items(self):
            self.context.set_source_state(self.node_name, state)
            while not self.context.stopping.wait(interval_s):
                yield Signal(self.context.clock.now(), [2.0] * len(channels))

    return Graph().add("sensor", Sensor)


def make_event_emitter(*events):
    """Return a node class that emits one of `events`, each a (name, end, details) tuple, per instant."""

    class EventEmitter(Node):
        outputs = {"out": Event}

        def connect(self, stream):
            self._event_indices = count()
            return Stream(Event, tuple(map(Channel, events[0][2])))

        def process(self, signal):
            if (index := next(self._event_indices)) < len(events):
                name, end, details = events[index]
                return Event(signal.time, name, 0.0, end, details)
            return None

    return EventEmitter


def make_served_session(graph, **settings):
    return ThreadedSession(graph.add("hub", "websocket", "*", **settings))


def test_dashboard_shows_alerts_signals_and_source_hint_without_face(open_page):
    drift_events = [
        ("drift", None, {"channel": name, "message": f"{name} drifts"}) for name in ("one", "two")
    ]
    graph = make_sensor_graph("motion", state="live (step back; add light)").add(
        "drifts", make_event_emitter(*drift_events), "sensor"
    )
    graph.add("busy", "threshold", "sensor", channel="motion", above=1, message="The door is busy.")
    with make_served_session(graph) as session:
        page = open_page(session.wait_for_link())
        for expected_text in ("The door is busy.", "one drifts", "two drifts"):
            expect(page.get_by_text(expected_text)).to_be_visible()
        expect(page.locator("#signals")).to_contain_text("sensor: motion2")
        expect(page.get_by_text("Step back; add light")).to_be_visible()
        with Client(session.wait_for_link()) as client:
            client.subscribe("drifts")
            client.subscribe("sensor")
            active_channels = []
            for message in client:
                if message["type"] == "signal":
                    break
                if message["type"] == "event":
                    active_channels.append(message["details"]["channel"])
    assert active_channels == ["one", "two"]


def test_dashboard_warns_when_frame_rate_is_too_low_for_blinks(open_page):
    with make_served_session(make_sensor_graph("blinks_left_per_min", interval_s=0.2)) as session:
        expect(open_page(session.wait_for_link()).locator("#notice")).to_contain_text("Too few frames")


def test_dashboard_plots_unit_table_by_side_and_states_no_alerts(open_page, tmp_path):
    header = "time_s," + ",".join(f"FAU{index}" for index in range(1, 18))
    unit_values = ",".join({2: "0.1", 3: "0.9"}.get(index, "0") for index in range(1, 18))
    table_path = write_dedented_text(
        tmp_path / "units.csv",
        "\n".join([header, *(f"{row_index / 10},{unit_values}" for row_index in range(900))]),
    )
    with ThreadedSession(
        Graph.load("assess"), source=table_path, realtime=True, subject="P-7", out=tmp_path / "out"
    ) as session:
        page = open_page(session.wait_for_link())
        expect(page.locator("#signals figure", has_text="Eye closed")).to_contain_text("Right 0.90Left 0.10")
        expect(page.get_by_text("raises no alerts")).to_be_visible()
        expect(page.locator("#subject")).to_have_text("P-7")
        expect(page).to_have_title("P-7 · hemiflow")


def test_dashboard_clears_previous_report_when_new_run_starts(open_page):
    report_events = [
        ("report", 0.0, {"html": f"draft {index}", "clinician_grade": "HB IV", "notes": "Of the first"})
        for index in range(3)
    ]
    server_settings = {"port": find_free_port(), "token": "abcdefghijklmnopqrstuvwxyz"}
    with make_served_session(
        make_sensor_graph("level").add("report", make_event_emitter(*report_events), "sensor"),
        **server_settings,
    ) as first_session:
        page = open_page(first_session.wait_for_link())
        expect(page.frame_locator("iframe").locator("body")).to_have_text("draft 2")
        hub = first_session.run.context.get_shared_resource(DashboardService).hub
        assert len(hub._streams["report"]._history) == 1
        # Hide the `end` message, so that the page keeps reconnecting as it does after a crash.
        page.evaluate(
            """() => {
                const parse = JSON.parse;
                JSON.parse = (text) => (text.includes('"type":"end"') ? { type: "other" } : parse(text));
            }"""
        )
    wait_until(lambda: page.locator("#state").inner_text().startswith("Disconnected"))
    with make_served_session(make_sensor_graph("level"), **server_settings):
        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator("#session")).to_be_visible()
        expect(page.get_by_role("button", name="Report", exact=True)).to_be_hidden()
        expect(page.frame_locator("iframe").locator("body")).to_be_empty()
        expect(page.locator("[name=clinician_notes]")).to_have_value("")


def test_report_and_recovery_pages_fit_phone_viewport(open_page):
    report_path = Path(__file__).parents[1] / "formats/simulated-report-1.json"
    page = open_page("about:blank")
    page.set_viewport_size({"width": 360, "height": 700})
    for html in (
        render_visit_page(json.loads(report_path.read_text())),
        render_recovery_page(read_visits([report_path])),
    ):
        page.set_content(html)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
