"""Validation of fleet files."""

from pathlib import Path

import pytest
from helpers.files import write_dedented_text

from hemiflow import GraphError
from hemiflow.fleet.config import read_fleet_config


@pytest.fixture
def read_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda text, running_config=None: read_fleet_config(
        write_dedented_text(Path("f.yaml"), text), "f.yaml", running_config
    )


def test_minimal_fleet_file_gets_safe_defaults(read_config):
    config = read_config(
        "{out: here, sessions: {a: {graph: assess, source: browser}, 007: {source: webcam}}}"
    )
    assert config.settings.out == Path("here")
    assert config.settings.host == "127.0.0.1"
    assert config.settings.ray is None
    assert [(name, spec.graph, spec.is_machine_independent) for name, spec in config.sessions.items()] == [
        ("a", "assess", True),
        ("007", "monitor", False),
    ]
    assert config.invitations["examination"].has_subject_link


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", 'f.yaml:1: a fleet file needs "version: 1"'),
        ("version: 2\nsessions: {}", "f.yaml:1: this hemiflow reads fleet files of version 1"),
        ("out: x", 'has no "sessions:" section'),
        ("out: x\nsesions: {}", 'f.yaml:2: a fleet has no setting "sesions".\nDid you mean "sessions"?'),
        ("sessions: {}\nport: lots", 'f.yaml:2: the fleet has the invalid value "lots" for "port"'),
        ("sessions: {}\nhost: 0.0.0.0", "f.yaml:2: the fleet would serve a patient's face"),
        ("sessions: {}\nray: {adress: x}", 'Did you mean "address"?'),
        ("sessions:\n- source: webcam", "must be a mapping"),
        ("sessions:\n  ../a: {source: webcam}", 'f.yaml:2: session "../a" needs a name'),
        ("sessions:\n  a: {source: webcam}\n  A: {source: webcam}", 'f.yaml:3: session "A" differs from'),
        (
            "sessions:\n  a: {source: webcam}\n  a: {source: webcam}",
            'f.yaml:3: "a" is already defined on line 2',
        ),
        ("sessions:\n  a: webcam", "needs the form"),
        (
            "sessions:\n  a: {graph: watch}",
            'f.yaml:2: session "a": parameter "source" needs a value. Add source:',
        ),
        (
            "sessions:\n  a:\n    source: webcam\n    graph: monitr",
            'f.yaml:4: session "a": There is no graph',
        ),
        (
            "sessions:\n  a:\n    graph: watch\n    source: no.mp4",
            'f.yaml:4: session "a": node "video" reads',
        ),
        ("sessions:\n  a:\n    source: webcam\n    mirored: true", 'f.yaml:4: session "a" sets "mirored"'),
        ("sessions:\n  a: {source: webcam, port: 80}", "the same for the whole fleet"),
        ("sessions:\n  a: {source: webcam, machine: m}", 'has no "ray" address'),
        ("sessions:\n  a: {source: '${env:NOT_SET}'}", '"NOT_SET", which is not set'),
        ("sessions: {}\ninvitations:\n  x: {source: webcam}", 'f.yaml:3: invitation "x" cannot set "source"'),
    ],
)
def test_invalid_fleet_file_reports_error_with_line(read_config, text, expected_message):
    with pytest.raises(GraphError) as exception_info:
        read_config(text)
    assert expected_message in str(exception_info.value)


@pytest.mark.parametrize(
    "session_yaml",
    [
        "{source: 'rtsp://me:hun/ter2@127.0.0.1/x'}",
        "{source: 'rtps://me:hunter2@127.0.0.1/x'}",
        "{source: rtsp://me:hun,ter2@127.0.0.1/x}",
        "{source: 'rtsp://127.0.0.1/x', rtsp_password: *hunter2}",
        "{source: 'rtsp://127.0.0.1/x', rtsp_password: &hunter2 }",
        "{source: 'rtsp://127.0.0.1/x', rtsp_password: [hunter2]}",
        "{source: 'rtsp://127.0.0.1/x', rtsp_password: '${hunter2}'}",
        "{source: 'rtsp://127.0.0.1/x', password: hunter2}",
    ],
)
def test_error_message_omits_password_that_breaks_parsing(read_config, session_yaml):
    with pytest.raises(GraphError) as exception_info:
        read_config(f"sessions:\n  a: {session_yaml}")
    assert "hun" not in str(exception_info.value)
    assert "ter2" not in str(exception_info.value)


def test_reload_rejects_changed_setting_and_skips_unchanged_session(read_config):
    Path("a.mp4").touch()
    running_config = read_config("sessions: {a: {source: a.mp4}}")
    Path("a.mp4").unlink()
    assert set(
        read_config("sessions: {a: {source: a.mp4}, b: {source: webcam}}", running_config).sessions
    ) == {"a", "b"}
    with pytest.raises(GraphError, match='"out" cannot change while the fleet runs'):
        read_config("out: elsewhere\nsessions: {}", running_config)


def test_graph_diagnostic_points_at_the_session_key_that_caused_it(read_config):
    with pytest.raises(GraphError) as exception_info:
        read_config("sessions:\n  a:\n    source: simulated\n    mirrored: 'true'\n    duration: 'true'")
    assert [(diagnostic.line, diagnostic.key_path) for diagnostic in exception_info.value.diagnostics] == [
        (5, ("sessions", "a", "duration"))
    ]
