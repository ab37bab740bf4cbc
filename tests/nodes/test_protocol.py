"""Tests of the `protocol` node and of the protocol and steps files that it reads."""

import pytest
from helpers.files import write_dedented_text

from hemiflow import Event, Gap, HemiflowError
from hemiflow.face.guidance.protocol import BUILTIN_PROTOCOLS, read_protocol
from hemiflow.face.guidance.steps_file import read_steps
from hemiflow.face.movements import EXAMINATION_MOVEMENTS, Step
from hemiflow.testing import run_node

PROTOCOL_YAML = """
    language: de
    announce: 1s
    words: {announce: "Gleich: {prompt}", go: Jetzt}
    side_check: {prompt: Kopf nach links, duration: 2s}
    steps:
      - {movement: rest, prompt: Ruhe, duration: 2s}
      - {movement: Smile, prompt: Lächeln, duration: 2s, repeats: 2}
"""


@pytest.fixture
def run_protocol(tmp_path):
    """Return a function that runs the node. Each task takes 3 s; the yaw is `yaw_deg` during the side check."""

    def run_with_commands(*commands, yaw_deg=20, duration_s=30, port="", gap_time_s=None):
        frames = [
            {"time_s": frame_index / 10, "head_yaw_deg": yaw_deg * (15 < frame_index < 28)}
            for frame_index in range(10 * duration_s)
        ]
        if gap_time_s:
            frames.insert(10 * gap_time_s, Gap(gap_time_s, "reconnected"))
        events = [Event(time, name, time, time, {"text": "".join(text)}) for time, name, *text in commands]
        protocol = write_dedented_text(tmp_path / "protocol.yaml", PROTOCOL_YAML)
        return run_node(
            "protocol",
            frames,
            events or [Event(0, "none", 0, 0)],
            protocol=protocol,
            autostart=True,
            port=port,
        )

    return run_with_commands


def get_step_intervals(script):
    return [(step.movement, step.start_s, step.end_s) for step in script.steps]


def test_protocol_runs_steps_and_repeats_with_configured_prompts(run_protocol):
    [script] = run_protocol()
    assert (script.time, script.side_check) == (12, "passed")
    assert get_step_intervals(script) == [("rest", 4, 6), ("smile", 7, 9), ("smile", 10, 12)]
    prompts = [event.details for event in run_protocol(port="prompts") if event.end is None]
    assert [prompt["speech"] for prompt in prompts[:4]] == [
        "Gleich: Kopf nach links",
        "Jetzt",
        "Gleich: Ruhe",
        "Jetzt",
    ]
    assert (prompts[-1]["phase"], prompts[0]["language"], prompts[0]["steps"]) == ("done", "de", 4)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ((8, "skip"), [("rest", 4, 6), ("smile", 9, 11)]),
        ((5, "repeat"), [("rest", 6, 8), ("smile", 9, 11), ("smile", 12, 14)]),
        ((6.5, "repeat"), [("rest", 7.5, 9.5), ("smile", 10.5, 12.5), ("smile", 13.5, 15.5)]),
        ((20, "repeat", "smile"), [("rest", 4, 6), ("smile", 21, 23)]),
        ((20, "repeat", "turn_left"), [("rest", 4, 6), ("smile", 7, 9), ("smile", 10, 12)]),
        ((20, "repeat", "rest"), [("smile", 7, 9), ("smile", 10, 12), ("rest", 21, 23)]),
    ],
)
def test_skip_and_repeat_commands_update_recorded_steps(run_protocol, command, expected):
    assert get_step_intervals(run_protocol(command)[-1]) == expected


def test_gap_restarts_step_and_early_end_retains_completed_steps(run_protocol):
    assert get_step_intervals(run_protocol(gap_time_s=5)[0])[0] == ("rest", 6, 8)
    assert get_step_intervals(run_protocol(duration_s=8)[0]) == [("rest", 4, 6)]


@pytest.mark.parametrize(("yaw_deg", "expected_text"), [(-20, "mirror image"), (4, "No clear turn")])
def test_failed_side_check_waits_for_viewer_and_never_swaps_sides(run_protocol, yaw_deg, expected_text):
    last_prompt = run_protocol(yaw_deg=yaw_deg, port="prompts")[-1].details
    assert last_prompt["phase"] == "asking"
    assert expected_text in last_prompt["question"]
    assert run_protocol((5, "repeat"), (5.5, "skip"), yaw_deg=yaw_deg)[0].steps == ()
    [script] = run_protocol((5, "unmirrored"), yaw_deg=yaw_deg)
    assert (script.side_check, len(script.steps)) == ("overruled", 3)
    with pytest.raises(HemiflowError, match="left and right are swapped"):
        run_protocol((5, "mirrored"), yaw_deg=yaw_deg)


@pytest.mark.parametrize("name", BUILTIN_PROTOCOLS)
def test_builtin_protocols_include_all_movements_and_side_check(name):
    protocol = read_protocol(name)
    assert tuple(step.movement for step in protocol.steps) == EXAMINATION_MOVEMENTS
    assert protocol.side_check


@pytest.mark.parametrize(
    ("replacement", "expected_text"),
    [
        (("Smile", "smil"), r'p\.yaml:7: .*\nDid you mean "smile"'),
        (("repeats", "repeat"), r'p\.yaml:7: .*\nDid you mean "repeats"'),
        (("rest", "snarl"), "add a rest step"),
        (("prompt: Ruhe, ", ""), r'p\.yaml:6: "prompt" is missing'),
    ],
)
def test_protocol_file_error_reports_line_or_hint(tmp_path, replacement, expected_text):
    with pytest.raises(HemiflowError, match=expected_text):
        read_protocol(str(write_dedented_text(tmp_path / "p.yaml", PROTOCOL_YAML.replace(*replacement))))


@pytest.mark.parametrize(
    "text",
    [
        "movement,start_s,end_s\nrest,0,2.5\nbrow_raise,60,63\n",
        "Visit 2\n\nMovement;Start (s);End (s)\nBrow raise;60;63\nREST;0;2,5\n",
        "movement,start,end\nrest,0:00,2.5s\nbrow-raise,1:00,1:03\n",
    ],
)
def test_read_steps_accepts_alternative_delimiters_and_time_formats(tmp_path, text):
    assert read_steps(write_dedented_text(tmp_path / "s.csv", text)) == (
        Step("rest", 0, 2.5),
        Step("brow_raise", 60, 63),
    )


@pytest.mark.parametrize(
    ("row", "expected_text"),
    [
        ("smil,3,6", 'Did you mean "smile"'),
        ("smile,6,3", "s.csv:3"),
        ("smile,,6", "s.csv:3"),
        ("smile,2,6", "line 2 has ended"),
    ],
)
def test_invalid_step_error_reports_line_or_hint(tmp_path, row, expected_text):
    with pytest.raises(HemiflowError, match=expected_text):
        read_steps(write_dedented_text(tmp_path / "s.csv", f"movement,start_s,end_s\nrest,0,3\n{row}\n"))
