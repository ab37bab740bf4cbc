"""Fixtures for headless Chromium, whose fake camera shows a simulated face with its left eye closed."""

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from helpers.media import render_winking_face, write_clip

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium(find_program, tmp_path_factory):
    """The browser. It resolves clinic.test to loopback, and no other host name."""
    noise = np.random.default_rng(0).integers(0, 12, (10, 480, 640, 1), np.uint8)
    clip = write_clip(
        tmp_path_factory.mktemp("camera") / "face.y4m",
        np.minimum(render_winking_face((640, 480)), 240) + noise,
        codec="wrapped_avframe",
    )
    flags = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={clip}",
        "--host-resolver-rules=MAP clinic.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--disable-quic",
    ]
    executable_path = find_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=flags)


@pytest.fixture
def open_page(chromium):
    """A function that opens `link` in a new page, after `script`. A JavaScript error fails the test."""
    context, errors = chromium.new_context(ignore_https_errors=True), []

    def create_page(link, script=""):
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.add_init_script(script)
        page.goto(link)
        return page

    yield create_page
    context.close()
    assert errors == []
