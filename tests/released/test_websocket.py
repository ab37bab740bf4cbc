"""Runs the client of protocol.md against a local session, and checks the messages in api.yaml."""

import json
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import msgpack
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from hemiflow import Client

pytestmark = pytest.mark.real_time

ORIGIN = "http://127.0.0.1:8000"
TIMEOUT_S = 60


def receive_until(socket, messages, *message_types):
    """Append to `messages` until each of `message_types` has arrived."""
    while not set(message_types) <= {message["type"] for message in messages}:
        messages.append(json.loads(socket.recv(TIMEOUT_S)))


@pytest.fixture(scope="module")
def session(start_cli, get_command, api, examples_directory, tmp_path_factory):
    """What each kind of viewer received from one simulated session."""
    directory = tmp_path_factory.mktemp("session")
    result = SimpleNamespace(messages=[], client_lines=[], output_directory=directory / "out")
    arguments = get_command("protocol/origins", source="simulated:repeat=true,rate=6", out="out")
    with ExitStack() as viewers:
        with start_cli(arguments, directory, exit_code=api["exit_codes"]["stopped_file"]) as link:
            command = [sys.executable, "-u", examples_directory / "protocol/client.py", link]
            client = viewers.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            url = link.replace("http", "ws", 1).replace("/?", "/ws?")
            socket = viewers.enter_context(connect(url, subprotocols=["hemiflow.v1.json"], origin=ORIGIN))
            for line in client.stdout:
                result.client_lines.append(line)
                # A signal's line starts with its time, and an alert's line with its name.
                if {text[0].isdigit() for text in result.client_lines} == {True, False}:
                    break
            for request in (
                {
                    "type": "subscribe",
                    "stream": "measures",
                    "channels": ["eye_gap_*"],
                    "rate": 5,
                    "history": 9,
                },
                {"type": "subscribe", "stream": "preview", "size": 160},
                {"type": "subscribe", "stream": "notes"},
                {"type": "subscribe", "stream": "symmetry"},
                {"type": "unsubscribe", "stream": "symmetry"},
                {"type": "command", "name": "note", "text": "First note"},
                {"type": "command", "name": "unknown"},
            ):
                socket.send(json.dumps(request))
            receive_until(socket, result.messages, "history", "signal", "event", "preview", "status", "error")
            with Client(link) as python_client:
                result.hello = python_client.hello
            with connect(url, subprotocols=["hemiflow.v1.msgpack"]) as binary_socket:
                result.binary_hello = msgpack.unpackb(binary_socket.recv(TIMEOUT_S))
            with pytest.raises(InvalidStatus) as rejection, connect(url + "x"):
                pass
            result.rejection_status = rejection.value.response.status_code
            with connect(url + "x", origin=ORIGIN) as rejected, pytest.raises(ConnectionClosed) as closure:
                rejected.recv(TIMEOUT_S)
            result.rejection_close_code = closure.value.rcvd.code
        receive_until(socket, result.messages, "end")
        result.client_lines += client.stdout.readlines()
        result.client_exit_code = client.wait(TIMEOUT_S)
    return result


def test_client_example_prints_signals_and_alerts_until_session_ends(session):
    assert any("'eye_gap_left_mm': " in line for line in session.client_lines)
    assert {"incomplete_eye_closure", "sustained_asymmetry"} & {
        line.split()[0] for line in session.client_lines
    }
    assert session.client_exit_code == 0


def test_messages_have_documented_fields(session, api):
    for message_type, fields in api["websocket"]["messages"].items():
        message = next(message for message in session.messages if message["type"] == message_type)
        assert set(fields) <= set(message), message_type


def test_documented_requests_are_accepted(session):
    # The one error answers the unknown command.
    assert [message["type"] for message in session.messages].count("error") == 1


def test_hello_names_faults_in_order_of_value(session, api):
    expected = api["websocket"]["hello_faults"]
    assert session.hello["faults"][: len(expected)] == expected


def test_hello_describes_streams(session, api):
    streams = {stream["name"]: stream for stream in session.hello["streams"]}
    assert set(api["websocket"]["hello_stream_kinds"]) <= {stream["kind"] for stream in streams.values()}
    assert set(api["websocket"]["hello_stream_fields"]) <= set(streams["measures"])
    assert set(api["websocket"]["hello_channel_fields"]) <= set(streams["measures"]["channels"][0])


def test_msgpack_subprotocol_sends_version_1_hello(session):
    assert session.binary_hello["protocol"] == 1


def test_invalid_token_is_rejected_with_documented_codes(session):
    assert session.rejection_status == 403
    assert session.rejection_close_code == 4403


def test_note_command_is_written_to_notes_csv(session, read_rows):
    assert [row["text"] for row in read_rows(session.output_directory / "notes.csv")] == ["First note"]


def test_end_message_has_stopped_status_after_sigint(session):
    assert session.messages[-1]["status"] == "stopped"
