"""Times the pages and their server requests, on a nominal input and on one ten times as large.

python benchmarks/pages.py [reports] [wall] [history] [dashboard]
"""

import json
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import numpy as np
from harness import BENCHMARK_DIRECTORY, read_cpu_seconds
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(BENCHMARK_DIRECTORY.parent / "tests"))
from helpers.servers import FleetProcess, ThreadedSession, fetch_url, to_websocket_url, wait_until
from websockets.sync.client import connect

from hemiflow import Graph, Node, Signal, Source, Stream
from hemiflow.media.frame import Frame

REPORT_PATH = BENCHMARK_DIRECTORY.parent / "tests/formats/simulated-report-1.json"
SESSION_SETTINGS = {"source": "simulated:repeat=true,rate=15", "realtime": True}


def time_calls(function, call_count=5):
    """Call `function` `call_count` times, and format the first duration and the median of the others in ms."""
    durations_ms = []
    for _ in range(call_count):
        start_time = time.perf_counter()
        function()
        durations_ms.append(1000 * (time.perf_counter() - start_time))
    return f"{durations_ms[0]:.0f} ms cold, {median(durations_ms[1:]):.0f} ms warm"


@contextmanager
def open_profiled_page(url, ready_selector):
    """Open `url` in Chromium, print the time until `ready_selector` appears and the CPU load, and yield the page."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        cdp_session = page.context.new_cdp_session(page)
        cdp_session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def get_task_duration_s():
            return next(
                metric["value"]
                for metric in cdp_session.send("Performance.getMetrics")["metrics"]
                if metric["name"] == "TaskDuration"
            )

        start_time = time.perf_counter()
        page.goto(url)
        page.locator(ready_selector).first.wait_for(timeout=60_000)
        print(f"  rendered in {1000 * (time.perf_counter() - start_time):.0f} ms", end="")
        page.wait_for_timeout(1500)
        initial_task_duration_s = get_task_duration_s()
        page.wait_for_timeout(5000)
        cpu_percent = 100 * (get_task_duration_s() - initial_task_duration_s) / 5
        print(f", then the page's main thread uses {cpu_percent:.1f}% of a core")
        yield page


def benchmark_reports(directory, scale):
    """Time the report pages on `100 * scale` reports in `directory`, `3 * scale` of them of one subject."""
    report, report_count, visit_count = json.loads(REPORT_PATH.read_text()), 100 * scale, 3 * scale
    for index in range(report_count):
        day = date(2024, 1, 1) + timedelta(7 * index)
        run_directory = directory / f"out/invited-{index}/{day}_09-00-00"
        run_directory.mkdir(parents=True)
        subject = "P-0" if index < visit_count else f"P-{index}"
        (run_directory / "report.json").write_text(
            json.dumps(report | {"subject": subject, "date": str(day)}, indent=1)
        )
        (run_directory / "report.html").write_text("A report")
    with FleetProcess(directory, {}) as fleet:
        print(
            f"The list of {report_count} reports:", time_calls(lambda: fetch_url(fleet.build_url("reports")))
        )
        report_id = json.loads(fetch_url(fleet.build_url("reports"))[1])["reports"][-1]["id"]
        print("  one report:", time_calls(lambda: fetch_url(fleet.build_url(f"reports/{report_id}"))))
        print(
            f"  recovery over {visit_count} visits:",
            time_calls(lambda: fetch_url(fleet.build_url(f"reports/{report_id}/recovery"))),
        )
        with open_profiled_page(f"{fleet.wall_url}#reports", "#reports button"):
            pass


def benchmark_wall(directory, scale):
    """Measure the wall with `12 * scale` tiles, two of them live, on a fleet in `directory`."""
    with FleetProcess(directory, {"a": SESSION_SETTINGS, "b": SESSION_SETTINGS}) as fleet:
        with connect(to_websocket_url(fleet.wall_url), proxy=None) as connection:
            invitations = (
                message for message in map(json.loads, connection) if message["type"] == "invitation"
            )
            for index in range(12 * scale - 2):
                connection.send(
                    json.dumps(
                        {"type": "invite", "kind": "examination", "subject": f"P-{index}", "seconds": 3600}
                    )
                )
                next(invitations)
        for name in "ab":
            fleet.wait_for_frames(name)
        print(f"The wall with {12 * scale} tiles, two of them live:")
        with open_profiled_page(fleet.wall_url, ".tile.live") as page:
            initial_cpu_s = read_cpu_seconds([fleet.process.pid])
            page.wait_for_timeout(4000)
            cpu_percent = 100 * (read_cpu_seconds([fleet.process.pid]) - initial_cpu_s) / 4
            print(f"  the server uses {cpu_percent:.1f}% of a core")


def benchmark_history(directory, scale):
    """Time a subscription to `360 * scale` seconds of history. `directory` is unused."""
    history_s = 360 * scale

    class HistorySource(Source):
        """Source that emits `history_s` seconds of random signals without pacing, then blocks until the run stops."""

        def connect(self):
            return Stream.of_signals(["left", "right"])

        def items(self):
            for index, values in enumerate(np.random.default_rng(0).random((30 * history_s, 2))):
                yield Signal(index / 30, values)
            self.context.stopping.wait()

    def fetch_history_length():
        with connect(to_websocket_url(session.wait_for_link()), max_size=None, proxy=None) as viewer:
            viewer.send(json.dumps({"type": "subscribe", "stream": "signals", "history": history_s}))
            return next(
                len(message["times"]) for message in map(json.loads, viewer) if message["type"] == "history"
            )

    with ThreadedSession(
        Graph().add("signals", HistorySource).add("hub", "websocket", "*", history=history_s)
    ) as session:
        wait_until(lambda: session.frame_count >= 30 * history_s - 100, 120)
        print(
            f"{history_s} s of history ({fetch_history_length()} samples):", time_calls(fetch_history_length)
        )


class HighRateMeasuresNode(Node):
    """Emits ten synthetic samples of six measures per frame: 300 Hz at 30 fps."""

    inputs = {"in": Frame}

    def connect(self, frames):
        measures = ("brow_height", "eye_gap", "mouth_corner_y")
        return Stream.of_signals([f"{name}_{side}_mm" for name in measures for side in ("left", "right")])

    def process(self, frame):
        times = frame.time + np.arange(10) / 300
        return [Signal(sample_time, 5 + np.sin(sample_time + np.arange(6))) for sample_time in times]


def benchmark_dashboard(directory, scale):
    """Measure the dashboard with video at 30 fps, and measures at 30 Hz if `scale` is 1, otherwise at 300 Hz.

    The `monitor` graph writes its output to `directory`.
    """
    if scale == 1:
        print("The dashboard at 30 frames a second:")
        graph = Graph.load("monitor", source="simulated:repeat=true", realtime=True, out=directory)
    else:
        print("The dashboard with 300 samples a second:")
        graph = (
            Graph()
            .add("video", "simulated", repeat=True, realtime=True)
            .add("measures", HighRateMeasuresNode, "video")
        )
        graph.add("hub", "websocket", "*")
    with ThreadedSession(graph) as session:
        session.wait_for_frames()
        time.sleep(25)
        with open_profiled_page(session.wait_for_link(), "#traces .readings:has-text('mm')"):
            pass


BENCHMARKS = {
    "reports": benchmark_reports,
    "wall": benchmark_wall,
    "history": benchmark_history,
    "dashboard": benchmark_dashboard,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as temporary_directory:
                BENCHMARKS[name](Path(temporary_directory), scale)
