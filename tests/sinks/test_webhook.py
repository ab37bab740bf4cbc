import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.servers import find_free_port

from hemiflow import Event, Graph, HemiflowError
from hemiflow.testing import make_list_source

ALERTS = [Event(index, "high", index, None, {"peak": np.float32(1.5), "gone": np.nan}) for index in range(3)]


@pytest.fixture
def receiver():
    state = SimpleNamespace(statuses=[], posts=[], response_gate=threading.Event())
    state.response_gate.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.posts.append(body | {"path": self.path, "authorization": self.headers["Authorization"]})
            state.response_gate.wait()
            self.send_response(state.statuses.pop(0) if state.statuses else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        state.url = f"http://127.0.0.1:{server.server_port}/hook/s3cret"
        yield state
        state.response_gate.set()
        server.shutdown()


def make_webhook_graph(url, **settings):
    return (
        Graph().add("alerts", make_list_source(ALERTS)).add("hook", "webhook", "alerts", url=url, **settings)
    )


def test_webhook_delivers_events_in_order_after_retries(receiver):
    receiver.statuses += [503, 500]
    manifest = make_webhook_graph(receiver.url, token="t0ken", label="room 2").run()
    assert [post["number"] for post in receiver.posts] == [1, 1, 1, 2, 3]
    assert receiver.posts[0]["details"] == {"peak": 1.5, "gone": None}
    assert (receiver.posts[0]["authorization"], receiver.posts[0]["label"]) == ("Bearer t0ken", "room 2")
    assert "3 of 3" in manifest["nodes"]["hook"]["notes"]["webhook"]
    assert not any(secret in str(manifest) for secret in ("s3cret", "t0ken"))


def test_webhook_does_not_block_graph_when_receiver_hangs(receiver):
    receiver.response_gate.clear()
    for event in make_webhook_graph(receiver.url).stream("alerts"):
        if event.time == 2:
            assert len(receiver.posts) <= 1
            receiver.response_gate.set()
    assert len(receiver.posts) == 3


def test_webhook_reports_failures_without_following_redirects_or_logging_url(receiver, caplog):
    receiver.statuses += [307, 400]
    assert "1 of 3" in make_webhook_graph(receiver.url).run()["nodes"]["hook"]["notes"]["webhook"]
    assert {post["path"] for post in receiver.posts} == {"/hook/s3cret"}
    manifest = make_webhook_graph(f"http://127.0.0.1:{find_free_port()}/s3cret", retries=0).run()
    assert "0 of 3" in manifest["nodes"]["hook"]["notes"]["webhook"]
    assert "not delivered" in caplog.text
    assert "s3cret" not in str(manifest) + caplog.text


@pytest.mark.parametrize("url", ["http://clinic.test/hook", "file:///tmp/x", "https://", "hook"])
def test_webhook_rejects_url_without_tls(url):
    with pytest.raises(HemiflowError, match="https://"):
        make_webhook_graph(url).check()
