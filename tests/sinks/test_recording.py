import re
import subprocess
import time

import numpy as np
import pytest
from helpers.cli import HEMIFLOW_COMMAND
from helpers.files import parse_float_column, read_csv_rows, read_manifest
from helpers.media import decode_frame_number, make_test_pattern
from helpers.servers import ThreadedSession, wait_until
from hypothesis import given
from hypothesis import strategies as st

from hemiflow import Client, Frame, Gap, Graph, HemiflowError
from hemiflow.engine.errors import TruncatedInputError
from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.media import recording
from hemiflow.sources import video
from hemiflow.sources.base import LiveSource
from hemiflow.testing import run_node


class FlakySource(LiveSource):
    """A live source that drops frames, stalls, reconnects, and stalls again at the end."""

    unused: int = 0

    def items(self):
        simulation = Simulation(Subject("right", 0.2), examination(["rest", "eye_closure", "smile"], 1.5))
        for index in range(120):
            if index == 70:
                time.sleep(1.5)
                yield Gap(index / 30 + 1.5, "reconnected")
            if index % 11:
                yield simulation.frame(index / 30 + 1.5 * (index >= 70))
            time.sleep(0.01)
        self.context.stopping.wait()


def test_replay_reproduces_live_session_with_gaps_and_notes(tmp_path, monkeypatch):
    monkeypatch.setitem(video._SOURCE_TYPES_BY_KEYWORD, "flaky", FlakySource)
    live_directory, replay_directory = tmp_path / "live", tmp_path / "again"
    params = {"landmarks": True, "face_lost": "500ms"}
    session = ThreadedSession(
        Graph.load("monitor", **params), source="flaky", out=live_directory, record=True, pupil_distance_mm=55
    )
    with session, Client(session.wait_for_link()) as client:
        session.wait_for_frames(20)
        client.command("note", "=tired")
        wait_until(lambda: (session.run.time or 0) > 6.5)
    Graph.load("monitor", **params).run(
        source=live_directory / "recording.hemiflow", out=replay_directory, serve=False
    )
    for table in live_directory.glob("*.csv"):
        assert (replay_directory / table.name).read_text() == table.read_text(), table.name
    assert [row["text"] for row in read_csv_rows(replay_directory / "notes.csv")] == ["'=tired"]
    assert "face_lost" in {row["event"] for row in read_csv_rows(replay_directory / "alerts.csv")}
    assert (
        read_manifest(replay_directory)["frames"]["processed"]
        == read_manifest(live_directory)["frames"]["processed"]
    )
    assert "unmirrored" in read_manifest(replay_directory)["nodes"]["video"]["notes"]["sides"]
    stored_rows = list(
        Graph().add("r", "replay", path=live_directory / "recording.hemiflow").stream("r.measures")
    )
    np.testing.assert_allclose(
        [row["eye_gap_left_mm"] for row in stored_rows],
        parse_float_column(read_csv_rows(live_directory / "frames.csv"), "eye_gap_left_mm"),
        atol=1e-6,
    )
    assert b"JFIF" not in (live_directory / "recording.hemiflow").read_bytes()


def test_recording_is_readable_after_sigkill(tmp_path):
    arguments = ["source=simulated", "realtime=true", "record=true", "serve=false", f"out={tmp_path}/a"]
    frames = tmp_path / "a/frames.csv"
    with subprocess.Popen([*HEMIFLOW_COMMAND, "run", "monitor", *arguments]) as process:
        wait_until(lambda: frames.exists() and frames.read_text().count("\n") > 40)
        process.kill()
    with pytest.raises(TruncatedInputError, match="not finished"):
        Graph.load("measure").run(source=tmp_path / "a/recording.hemiflow", out=tmp_path / "b")
    assert read_csv_rows(tmp_path / "b/frames.csv")[:25] == read_csv_rows(frames)[:25]
    assert "simulated" in read_manifest(tmp_path / "b")["nodes"]["video"]["notes"]


def test_recording_stores_frames_only_with_pictures_setting(tmp_path):
    frames = [Frame.from_rgb(number / 30, make_test_pattern(number)) for number in range(12)]
    with pytest.raises(HemiflowError, match="pictures: true"):
        run_node("recording", frames, path=tmp_path / "a.hemiflow")
    run_node("recording", frames, path=tmp_path / "a.hemiflow", pictures=True)
    replayed = Graph().add("r", "video", uri=tmp_path / "a.hemiflow").stream("r")
    assert [(frame.time, decode_frame_number(frame.rgb())) for frame in replayed] == [
        (n / 30, n) for n in range(12)
    ]


@pytest.fixture(scope="module")
def small_recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "a.hemiflow"
    run_node("recording", [{"x": index} for index in range(20)], path=path)
    return path


@given(st.data())
def test_replay_of_corrupted_recording_yields_valid_prefix_and_error(small_recording, data):
    content = bytearray(small_recording.read_bytes())
    offset = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[offset:]
    else:
        content[offset] ^= data.draw(st.integers(1, 255))
    small_recording.with_stem("b").write_bytes(content)
    values = []
    try:
        values.extend(
            row["x"] for row in Graph().add("r", "replay", path=small_recording.with_stem("b")).stream("r")
        )
    except HemiflowError as error:
        assert re.search(r"b\.hemiflow (is|was)", str(error))
    else:
        # A checksum's type byte can change without changing its value. The file must then be complete.
        assert (len(values), len(content)) == (20, small_recording.stat().st_size)
    assert values == list(range(len(values)))


def test_replay_rejects_newer_format_and_mirrored_setting(tmp_path, small_recording):
    (tmp_path / "a.hemiflow").write_bytes(
        recording.RECORDING_SIGNATURE + recording.pack_record({"format": 99})
    )
    with pytest.raises(HemiflowError, match="newer hemiflow"):
        Graph.load("measure").check(source=tmp_path / "a.hemiflow")
    with pytest.raises(HemiflowError, match="fixed at recording time"):
        Graph.load("measure").check(source=small_recording, mirrored=True)
