"""The dashboard's classifier panel, in a browser."""

import queue
from math import nan

import numpy as np
import pytest
from helpers.files import read_csv_rows
from helpers.servers import ThreadedSession, wait_until
from playwright.sync_api import expect

from hemiflow import Graph
from hemiflow.engine.items import Event, Signal
from hemiflow.engine.node import Node, Source
from hemiflow.engine.streams import Channel, Stream

MARKUP_LABEL = "<img src=x> [1]"


@pytest.fixture
def source_class():
    """A live source class that emits its `values`, or nothing while they are None."""

    class ControllableSource(Source):
        live = True
        values = (0.0, 0.0)

        def connect(self):
            return Stream.of_signals(["a_mm", "b_mm"])

        def items(self):
            while not self.context.stopping.wait(0.03):
                if values := ControllableSource.values:
                    yield Signal(self.context.clock.now(), np.array(values))

    return ControllableSource


def test_viewer_labels_samples_with_keys_and_buttons(open_page, source_class, tmp_path):
    graph = Graph().add("face", source_class)
    graph.add("commands", "commands", names="note, label, label_start, label_end, label_undo")
    graph.add("teach", "teach", ["face", "commands"], labels=["healthy", MARKUP_LABEL], moment="0.1s")
    graph.add("csv", "csv", "teach.labels", path=tmp_path / "labels.csv").add("page", "websocket", "*")
    with ThreadedSession(graph) as session:
        page = open_page(session.wait_for_link())
        panel = page.locator(".classifier")
        leading_label = page.locator(".leading")
        expect(panel).to_contain_text("not been taught two")
        page.get_by_label("Note", exact=True).press_sequentially("1 u")
        page.locator("h1").click()
        page.keyboard.down("1")
        session.wait_for_frames(15)
        page.keyboard.up("1")
        expect(panel).to_contain_text('Learnt "healthy"')
        source_class.values = (5.0, 0.0)
        session.wait_for_frames(15)
        page.get_by_role("button", name=MARKUP_LABEL).click()
        expect(leading_label).to_have_text(MARKUP_LABEL)
        expect(panel.locator("li.leads")).to_contain_text("100%")
        expect(open_page(session.wait_for_link()).locator(".leading")).to_have_text(MARKUP_LABEL)
        page.bring_to_front()

        source_class.values = (0.0, 0.0)
        expect(leading_label).to_have_text("healthy")
        source_class.values = (nan, nan)
        expect(panel).to_contain_text("The input is missing")
        expect(leading_label).to_have_text("No answer")
        source_class.values = (0.0, 0.0)
        expect(leading_label).to_have_text("healthy")
        source_class.values = None
        expect(leading_label).to_have_text("No reading")
        expect(panel.locator("ul")).not_to_contain_text("%")

        source_class.values = (0.0, 0.0)
        expect(leading_label).to_have_text("healthy")
        page.keyboard.press("u")
        expect(leading_label).to_have_text("No answer")
        expect(page.locator("#events")).to_have_text("None so far.")
    rows = read_csv_rows(tmp_path / "labels.csv")
    assert [(row["event"], row["label"]) for row in rows] == [
        ("labelled", "healthy"),
        ("labelled", MARKUP_LABEL),
        ("label_undone", MARKUP_LABEL),
    ]
    assert float(rows[0]["duration_s"]) > 0.3


def test_late_viewer_sees_single_result_marked_as_not_live(open_page, source_class):
    pending_labels = queue.SimpleQueue()

    class classify(Node):  # The class name becomes the node type, which the page looks for.
        outputs = {"out": Signal, "verdicts": Event}

        def connect(self, _):
            detail_names = ("label", "reason", "about", "simulated", "p_healthy", "p_palsy")
            return {
                "out": Stream.of_signals(detail_names[-2:]),
                "verdicts": Stream(Event, tuple(map(Channel, detail_names))),
            }

        def process(self, signal):
            if pending_labels.empty():
                return None
            details = {"label": pending_labels.get(), "reason": "", "about": "A model.", "simulated": 1.0}
            time_s = signal.time
            return {
                "out": Signal(time_s, [0.8, 0.2]),
                "verdicts": Event(time_s, "classified", time_s, time_s, details),
            }

    with ThreadedSession(
        Graph().add("face", source_class).add("grade", classify, "face").add("page", "websocket", "*")
    ) as session:
        expect(open_page(session.wait_for_link()).locator(".classifier")).to_contain_text("no input yet")
        pending_labels.put("healthy")
        wait_until(pending_labels.empty)
        panel = open_page(session.wait_for_link()).locator(".classifier")
        for expected_text in ("Not live: the result at 0:", "80%", "A model."):
            expect(panel).to_contain_text(expected_text)
        expect(panel.get_by_text("Trained on simulated subjects")).to_be_visible()
        expect(panel.get_by_role("button")).to_have_count(0)


def test_drift_is_listed_as_event_without_classifier_panel(open_page):
    class BrowDroopSource(Source):
        def connect(self):
            return Stream.of_signals(["brow_height_left_mm", "brow_height_right_mm"])

        def items(self):
            yield from (Signal(time_s, np.full(2, -3.0 * (time_s > 70))) for time_s in range(120))
            self.context.stopping.wait()

    graph = (
        Graph()
        .add("face", BrowDroopSource)
        .add("drift", "drift", "face", channels="*")
        .add("page", "websocket", "*")
    )
    with ThreadedSession(graph) as session:
        page = open_page(session.wait_for_link())
        page.get_by_role("button", name="Session").click()
        for side in ("left", "right"):
            expect(page.locator("#events")).to_contain_text(f"The {side} brow is 3.0 mm lower")
        expect(page.locator("#classifiers")).to_be_hidden()
