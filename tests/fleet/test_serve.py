"""The output of `hemiflow serve`."""

import json
import logging
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from helpers.servers import wait_until

from hemiflow.fleet import serve


def test_fleet_prints_links_and_logs_no_token(tmp_path, caplog, capsys, monkeypatch):
    (tmp_path / "camera.yaml").write_text("params: {out: }\nnodes: {camera: {type: browser}}")
    fleet_path = tmp_path / "fleet.yaml"
    fleet_path.write_text(
        json.dumps({"version": 1, "out": "out", "sessions": {"room": {"graph": "camera.yaml"}}})
    )
    signal_handlers = []
    monkeypatch.setattr(
        serve, "handle_stop_signals", lambda handler: nullcontext(signal_handlers.append(handler))
    )
    caplog.set_level(logging.DEBUG)
    with ThreadPoolExecutor() as executor:
        future = executor.submit(serve.serve_fleet, fleet_path)
        try:
            wait_until(
                lambda: future.done() or "room: camera: waiting for the subject" in caplog.messages, 60
            )
        finally:
            for handler in signal_handlers:
                handler(signal.SIGINT)
        future.result()
    tokens = dict(re.findall(r"(.+): http\S+\?token=(\S+)", capsys.readouterr().out))
    assert list(tokens) == ["Wall (keep this link private)", "Metrics", "room: Subject's link"]
    assert "Stopping the sessions." in caplog.messages
    for token in tokens.values():
        assert token not in caplog.text
