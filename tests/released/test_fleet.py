"""Serves the examples of fleet.md on loopback, and checks the wall's messages and the metrics in api.yaml."""

import json
import socket
from http.client import HTTPConnection
from time import monotonic, sleep
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML
from websockets.sync.client import connect

TIMEOUT_S = 60


@pytest.fixture(scope="module")
def closed_address():
    """A loopback address that is reserved for these tests, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def fetch_text(link, path, token=None):
    connection = HTTPConnection(urlsplit(link).netloc, timeout=TIMEOUT_S)
    try:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        return connection.getresponse().read().decode()
    finally:
        connection.close()


def connect_to_wall(link):
    return connect(link.replace("http", "ws", 1).replace("/?", "/ws?"), max_queue=None)


def receive_message(wall, *message_types):
    while (message := json.loads(wall.recv(TIMEOUT_S)))["type"] not in message_types:
        pass
    return message


@pytest.fixture(scope="module")
def fleet(start_cli, get_command, examples_directory, closed_address, read_json, tmp_path_factory):
    """The responses of the first example fleet. Its two cameras are replaced, so that none is opened."""
    directory, result = tmp_path_factory.mktemp("fleet"), SimpleNamespace(replies={})
    text = (examples_directory / "fleet/fleet.yaml").read_text()
    text = text.replace("10.0.0.21", closed_address).replace("source: webcam", "source: browser")
    (directory / "fleet.yaml").write_text(text)
    [scrape_config] = YAML(typ="safe").load(examples_directory / "fleet/prometheus.yaml")["scrape_configs"]
    with (
        start_cli(get_command("fleet/serve"), directory, {"ROOM_1": "example"}) as link,
        connect_to_wall(link) as wall,
    ):
        result.messages = {name: receive_message(wall, name) for name in ("fleet", "alive")}
        token = read_json(directory / "results/fleet.json")["metrics_token"]
        deadline = monotonic() + TIMEOUT_S
        while not json.loads(fetch_text(link, "/health", token))["sessions"]["Demo"]["frames_processed"]:
            assert monotonic() < deadline
            sleep(0.1)
        result.health = json.loads(fetch_text(link, "/health"))
        result.metrics = fetch_text(link, scrape_config.get("metrics_path", "/metrics"), token)
        wall.send(json.dumps({"type": "invite", "kind": "examination", "subject": "P-017", "seconds": 60}))
        invitation = result.messages["invitation"] = receive_message(wall, "invitation", "error")
        for request_type in ("subject_link", "extend", "renew_links", "stop", "start", "remove"):
            wall.send(json.dumps({"type": request_type, "session": invitation["session"]}))
            result.replies[request_type] = receive_message(wall, "invitation", "done", "error")
        result.messages["done"] = result.replies["remove"]
    result.output_directory = directory / "results"
    return result


@pytest.mark.real_time
def test_wall_messages_have_documented_fields(fleet, api):
    for message_type, fields in api["wall"]["messages"].items():
        assert fleet.messages[message_type]["type"] == message_type
        assert set(fields) <= set(fleet.messages[message_type])


@pytest.mark.real_time
def test_wall_lists_sessions_and_default_invitations(fleet, api):
    sessions = fleet.messages["fleet"]["sessions"]
    assert [session["name"] for session in sessions] == ["Room 1", "Room 2", "Demo"]
    assert set(api["wall"]["session_fields"]) <= set(sessions[0])
    assert set(api["wall"]["default_invitations"]) <= set(fleet.messages["fleet"]["invitations"])


@pytest.mark.real_time
def test_wall_accepts_documented_requests(fleet, api):
    expected = {name: "done" for name in api["wall"]["requests"] if name != "invite"}
    expected["subject_link"] = "invitation"
    assert {name: reply["type"] for name, reply in fleet.replies.items()} == expected


@pytest.mark.real_time
def test_metrics_have_documented_names_and_labels(fleet, api):
    families = list(text_string_to_metric_families(fleet.metrics))
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert set(api["metrics"]) <= {*samples, *(family.name for family in families)}
    assert {"session", "state"} <= set(samples["hemiflow_state"].labels)


@pytest.mark.real_time
def test_health_is_ok_without_token(fleet):
    assert fleet.health == {"status": "ok"}


@pytest.mark.real_time
def test_session_writes_results_under_its_name(fleet, read_rows):
    [path] = fleet.output_directory.glob("Demo/*/frames.csv")
    assert read_rows(path)[0]["valid"] == "1"


def test_invitations_example_offers_three_kinds(copy_examples, start_cli, examples_directory, tmp_path):
    copy_examples("fleet")
    (tmp_path / "french.yaml").write_bytes(
        (examples_directory / "examination/german_protocol.yaml").read_bytes()
    )
    (tmp_path / "fleet.yaml").write_text("sessions: {}\n" + (tmp_path / "invitations.yaml").read_text())
    with start_cli(["serve", "fleet.yaml"], tmp_path) as link, connect_to_wall(link) as wall:
        kinds = receive_message(wall, "fleet")["invitations"]
    assert kinds == ["examination", "in French", "with a mirrored camera"]


def test_cluster_example_passes_validation_without_cluster(
    copy_examples, run_cli, closed_address, api, tmp_path
):
    copy_examples("fleet")
    path = tmp_path / "cluster.yaml"
    text = path.read_text().replace("10.0.0.21", closed_address)
    path.write_text(text.replace("10.0.0.2:6379", closed_address))
    # An invalid file has another exit code, and creates no output directory.
    run_cli(["serve", "cluster.yaml"], exit_code=api["exit_codes"]["failed"])
    assert (tmp_path / "results").is_dir()
