"""Measures the dashboard's report latency after the standard examination of a simulated subject in Chromium."""

import shutil
import sys
import tempfile
import time

from harness import BENCHMARK_DIRECTORY
from playwright.sync_api import sync_playwright

from hemiflow import Graph
from hemiflow.face.simulation.subject import Subject

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "tests"))
from helpers.browser_subject import build_mock_camera_script
from helpers.servers import ThreadedSession

with (
    tempfile.TemporaryDirectory() as output_directory,
    sync_playwright() as playwright,
    ThreadedSession(Graph.load("assess"), source="browser", out=output_directory) as session,
):
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    dashboard_page, subject_page = browser.new_page(), browser.new_page()
    subject_page.add_init_script(build_mock_camera_script(Subject("right", 0.4)))
    dashboard_page.goto(session.wait_for_link())
    subject_page.goto(session.wait_for_link("Subject"))
    subject_page.get_by_role("button", name="Start camera").click()
    dashboard_page.get_by_role("button", name="Start").click()
    last_step_expression = "document.querySelector('#prompt[data-phase=hold] img[src$=whistle]')"
    subject_page.wait_for_function(f"() => {last_step_expression}", timeout=180_000)
    last_step_end_time = time.monotonic() + 3
    finding = dashboard_page.frame_locator("iframe").locator(".category").inner_text()
    latency_s = time.monotonic() - last_step_end_time
    print(f'"{finding}" was on the dashboard {latency_s:.2f} s after the last step')
