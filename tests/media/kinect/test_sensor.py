"""Tests of the Kinect reader against the mock SDK."""

import ctypes
import shutil
import time
from contextlib import closing
from itertools import islice
from math import cos, radians, sin

import numpy as np
import pytest
from helpers.cli import run_cli
from helpers.media import CORNER_COLORS, make_test_pattern
from helpers.scripted_kinect import (
    DISTANCE_MM,
    EVENT_DISCONNECTED,
    EVENT_DISCONNECTED_MID_FRAME,
    EVENT_FRAME,
    EVENT_PENDING,
    FACE_ABSENT,
    FACE_PENDING,
    FOCAL_LENGTH_PX,
    HEAD_POSITION_M,
    SUBJECT_TRACKING_ID,
    SdkScript,
    make_flat_depth_image,
    make_head_depth_image,
    make_sdk_units,
    to_sensor_yuy2,
)
from kinect_next.native import COMBase

from hemiflow import Gap, Graph, HemiflowError
from hemiflow.engine.context import Context
from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES
from hemiflow.media.kinect import reader
from hemiflow.media.kinect import sdk as sdk_module
from hemiflow.sources.kinect import KinectSource

THERAPIST_TRACKING_ID = SUBJECT_TRACKING_ID + 5


def get_source_states(caplog):
    return [message.removeprefix("video: ") for message in caplog.messages]


@pytest.fixture
def play_script(sdk, monkeypatch):
    """Return a generator function that yields the items of a `KinectSource` while the mock SDK plays a script."""
    # Garbage collection would otherwise release a leaked interface and hide the leak.
    monkeypatch.delattr(COMBase, "__del__")

    def iter_items(script, failing_call="", **settings):
        sdk.play_script(script, failing_call=failing_call)
        source = KinectSource(**settings)
        source.node_name, source.context = "video", Context()
        iter_items.channel_names = source.connect()["units"].names
        source.open()
        remaining_count = sum(step.event == EVENT_FRAME for step in script.steps) or 1
        with closing(source.items()) as items:
            for item in items:
                yield item
                remaining_count -= not isinstance(item, Gap)
                if not remaining_count:
                    return

    return iter_items


def collect_unit_rows(play_script, script, **settings):
    """Return each sample of the `units` output as a dict by channel name."""
    bundles = [item for item in play_script(script, **settings) if not isinstance(item, Gap)]
    return [dict(zip(play_script.channel_names, bundle["units"].values, strict=True)) for bundle in bundles]


def test_source_calls_sdk_in_order(play_script, sdk):
    list(play_script(SdkScript().add_frames(3)))
    assert sdk.calls == [
        *(
            "GetDefaultKinectSensor",
            "Open",
            "OpenMultiSourceFrameReader",
            "CreateHighDefinitionFaceFrameSource",
        ),
        *("OpenReader", "CreateFaceAlignment", "put_TrackingId", "Close"),
    ]


def test_units_are_reordered_from_sdk_order_to_fau_order(play_script):
    [row] = collect_unit_rows(play_script, SdkScript().add_frames(units=np.arange(17) / 32))
    expected = [0, 11, 12, 14, 13, 5, 6, 4, 3, 7, 8, 15, 16, 1, 2, 9, 10]
    assert [row[name] * 32 for name in ANIMATION_UNIT_NAMES] == expected


def test_unit_sides_are_swapped_with_swap_units(play_script):
    [row] = collect_unit_rows(play_script, SdkScript().add_frames(units=np.arange(17) / 32), swap_units=True)
    expected = [0, 12, 11, 13, 14, 6, 5, 3, 4, 8, 7, 16, 15, 1, -2, 10, 9]
    assert [row[name] * 32 for name in ANIMATION_UNIT_NAMES] == expected


@pytest.mark.parametrize(("axis", "angle"), [(0, "pitch"), (1, "yaw"), (2, "roll")])
def test_units_output_has_head_pose_position_and_quality(play_script, axis, angle):
    quaternion = (*(sin(radians(10)) * np.eye(3)[axis]), cos(radians(10)))
    [row] = collect_unit_rows(
        play_script,
        SdkScript().add_frames(
            orientation=quaternion, quality=1, heads_by_tracking_id={SUBJECT_TRACKING_ID: (0.148, 0.1, 1.0)}
        ),
    )
    for name in ("pitch", "yaw", "roll"):
        assert row[f"sensor_{name}_deg"] == pytest.approx(20 * (name == angle), abs=1e-3)
    assert row["sensor_tracked"] == 1
    assert row["sensor_quality"] == 0
    assert row["sensor_distance_mm"] == 1000
    assert (row["sensor_head_x_px"], row["sensor_head_y_px"]) == pytest.approx((959.5 - 212, 539.5 - 106))


@pytest.mark.parametrize(("mirrored", "corner_order"), [(None, [0, 1, 2, 3]), (False, [1, 0, 3, 2])])
def test_frame_preserves_colors_and_is_flipped_unless_mirrored_is_false(play_script, mirrored, corner_order):
    yuy2_image = to_sensor_yuy2(make_test_pattern(size=(1920, 1080)))
    [bundle] = play_script(SdkScript().add_frames(yuy2_image=yuy2_image), mirrored=mirrored)
    for rgb in (bundle["out"].rgb(), bundle["out"].rgb(480)):
        assert np.abs(rgb[[3, 3, -4, -4], [3, -4, 3, -4]] - np.array(CORNER_COLORS)[corner_order]).max() <= 3
    luma = bundle["out"].crop_grayscale(np.eye(3), (1920, 1080))
    assert np.array_equal(luma, yuy2_image[:, :: 1 if mirrored is False else -1, 0])


def test_frame_buffer_is_not_overwritten_by_later_frames(play_script):
    yuy2_images = [to_sensor_yuy2(np.full((2, 2, 3), 20 * index, np.uint8)) for index in range(12)]
    script = SdkScript()
    for yuy2_image in yuy2_images:
        script.add_frames(yuy2_image=yuy2_image)
    frames = [bundle["out"] for bundle in play_script(script)]
    assert [frame.rgb(8).mean() for frame in frames] == pytest.approx(range(0, 240, 20), abs=1.5)


def test_pixels_per_mm_uses_depth_at_unmirrored_coordinates(play_script):
    script = SdkScript().add_frames(depth=make_head_depth_image(center_x_px=132))
    script.add_frames(depth=make_flat_depth_image(300)).add_frames(
        depth=make_flat_depth_image(), is_calibrated=0
    ).add_frames()
    frame, *frames_without_depth = [bundle["out"] for bundle in play_script(script)]
    scales = [
        frame.compute_pixels_per_mm(np.array([[959.5 + offset_px, 539.5]]), 30) for offset_px in (290, -290)
    ]
    assert scales == pytest.approx([FOCAL_LENGTH_PX / DISTANCE_MM, FOCAL_LENGTH_PX / 3000], rel=1e-4)
    assert np.isnan(
        [frame.compute_pixels_per_mm(np.array([[960, 540]]), 30) for frame in frames_without_depth]
    ).all()


def test_times_follow_sensor_clock_without_gap_when_frames_are_pending(caplog, play_script):
    script = (
        SdkScript()
        .add_frames(4, event=EVENT_PENDING)
        .add_frames(2, rate=25)
        .add_frames(9, event=EVENT_PENDING)
        .add_frames(2, rate=10)
    )
    times = np.array([bundle.time for bundle in play_script(script)])
    assert np.diff(times) == pytest.approx([0.04, 0.04, 0.1], abs=2e-6)
    assert get_source_states(caplog)[:2] == ["opening", "live"]


def test_head_sample_is_reused_until_max_lag_and_dropped_when_face_is_lost(caplog, play_script):
    script = (
        SdkScript()
        .add_frames(units=make_sdk_units(jaw_open=0.5), rate=12)
        .add_frames(4, face=FACE_PENDING, rate=12)
    )
    rows = collect_unit_rows(play_script, script.add_frames().add_frames(20, face=FACE_ABSENT))
    np.testing.assert_array_equal(
        [row["au_jaw_open"] for row in rows[:7]], [0.5] * 3 + [np.nan] * 2 + [0, np.nan]
    )
    assert rows[2]["sensor_lag_s"] == pytest.approx(2 / 12, abs=1e-4)
    assert "face the Kinect" in get_source_states(caplog)[-1]


def test_units_are_nan_and_state_has_hint_while_body_is_lost(caplog, play_script, sdk):
    script = (
        SdkScript()
        .add_frames(20, heads_by_tracking_id={})
        .add_frames(20)
        .add_frames(3, heads_by_tracking_id={})
        .add_frames(20)
        .add_frames(20, heads_by_tracking_id={})
    )
    rows = collect_unit_rows(
        play_script, script.add_frames(20, heads_by_tracking_id={SUBJECT_TRACKING_ID + 1: HEAD_POSITION_M})
    )
    expected_tracked = [0] * 20 + [1] * 20 + [0] * 3 + [1] * 20 + [0] * 20 + [1] * 20
    assert [row["sensor_tracked"] for row in rows] == expected_tracked
    assert [int(not np.isnan(row["au_lip_pucker"])) for row in rows] == expected_tracked
    assert [state[:15] for state in get_source_states(caplog)] == [
        "opening",
        *["live (step back", "live"] * 2,
    ]
    assert sdk.calls.count("put_TrackingId") == 2


def test_nearest_body_is_selected_and_never_replaced_by_bystander(caplog, play_script):
    far_position_m, near_position_m = (0.5, 0, 2.0), (0.5, 0, 0.5)
    script = (
        SdkScript()
        .add_frames(
            heads_by_tracking_id={THERAPIST_TRACKING_ID: far_position_m, SUBJECT_TRACKING_ID: HEAD_POSITION_M}
        )
        .add_frames(
            heads_by_tracking_id={
                THERAPIST_TRACKING_ID: near_position_m,
                SUBJECT_TRACKING_ID: HEAD_POSITION_M,
            }
        )
    )
    script.add_frames(20, heads_by_tracking_id={THERAPIST_TRACKING_ID: near_position_m}).add_frames(
        heads_by_tracking_id={
            THERAPIST_TRACKING_ID: near_position_m,
            SUBJECT_TRACKING_ID + 1: HEAD_POSITION_M,
        }
    )
    distances_mm = [row["sensor_distance_mm"] for row in collect_unit_rows(play_script, script)]
    np.testing.assert_allclose(distances_mm, [880, 880, *[np.nan] * 20, 880], rtol=1e-6)
    assert "the subject has left" in get_source_states(caplog)[-1]


def test_state_has_hint_in_low_light(caplog, play_script):
    list(play_script(SdkScript().add_frames(5).add_frames(10, rate=15).add_frames(20)))
    assert [state[:15] for state in get_source_states(caplog)] == [
        "opening",
        "live",
        "live (add light",
        "live",
    ]


@pytest.mark.parametrize("disconnect_event", [EVENT_DISCONNECTED, EVENT_DISCONNECTED_MID_FRAME])
def test_disconnection_produces_one_gap(caplog, play_script, disconnect_event):
    script = (
        SdkScript().add_frames(3).add_frames(event=disconnect_event).add_frames(2, event=EVENT_DISCONNECTED)
    )
    script.ticks = 50_000
    items = list(
        play_script(script.add_frames(3, heads_by_tracking_id={SUBJECT_TRACKING_ID + 1: HEAD_POSITION_M}))
    )
    assert [isinstance(item, Gap) for item in items] == [False] * 3 + [True] + [False] * 3
    assert (np.diff([item.time for item in items]) >= 0).all()
    assert items[-1]["units"].values[len(ANIMATION_UNIT_NAMES)] == 1
    assert [state.split()[0] for state in get_source_states(caplog)] == [
        "opening",
        "live",
        "reconnecting",
        "live",
    ]


def test_source_leaks_no_interface_over_ten_thousand_frames(play_script, sdk):
    script = SdkScript()
    for cycle in range(10):
        frame_options = {
            "heads_by_tracking_id": {SUBJECT_TRACKING_ID + cycle: HEAD_POSITION_M},
            "depth": make_flat_depth_image(),
        }
        script.add_frames(900, **frame_options).add_frames(30, face=FACE_ABSENT, **frame_options).add_frames(
            30, face=FACE_PENDING, **frame_options
        ).add_frames(40, heads_by_tracking_id={})
        script.add_frames(event=EVENT_PENDING).add_frames(event=EVENT_DISCONNECTED_MID_FRAME)
    live_object_counts = [
        sdk.library.get_live_object_count() for item in play_script(script) if not isinstance(item, Gap)
    ]
    # The sensor, its reader and its mapper, and the face source, reader and alignment.
    assert live_object_counts == [6] * 10_000
    assert sdk.library.get_created_object_count() > 140_000


def test_sensor_is_closed_when_stream_is_closed_early(sdk):
    sdk.play_script(SdkScript().add_frames(300), is_paced=True)
    with closing(Graph().add("video", "video", uri="kinect").stream("video.units")) as units:
        assert [row["sensor_tracked"] for row in islice(units, 3)] == [1, 1, 1]
    deadline = time.monotonic() + 20
    while sdk.library.get_live_object_count() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert sdk.calls[-1] == "Close"


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        *[
            (call, "Kinect Monitor")
            for call in ("GetDefaultKinectSensor", "Open", "OpenMultiSourceFrameReader")
        ],
        *[
            (call, "NuiDatabase")
            for call in ("CreateHighDefinitionFaceFrameSource", "OpenReader", "CreateFaceAlignment")
        ],
    ],
)
def test_failed_startup_raises_with_hint_and_releases_interfaces(play_script, call, hint):
    with pytest.raises(HemiflowError, match=rf"(?s)0x80004005.*{hint}"):
        list(play_script(SdkScript().add_frames(), failing_call=call))


@pytest.mark.parametrize(
    ("event", "message"), [(EVENT_DISCONNECTED, "No Kinect was found"), (EVENT_PENDING, "sent no frame")]
)
def test_source_raises_after_startup_timeout(play_script, monkeypatch, event, message):
    monkeypatch.setattr(reader, "STARTUP_TIMEOUT_S", 0.05)
    with pytest.raises(HemiflowError, match=f"{message}.*USB 3"):
        list(play_script(SdkScript().add_frames(event=event)))


@pytest.mark.parametrize(
    ("missing_component", "message"),
    [
        ("extra", r"pip install"),
        ("runtime", r"Kinect20.dll cannot be loaded. Install"),
        ("library", r"has no Kinect20.Face.dll. Install"),
        ("database", r"has no NuiDatabase directory"),
        ("64-bit library", r"must be the 64-bit build"),
    ],
)
def test_error_names_missing_sdk_component(sdk, tmp_path, monkeypatch, missing_component, message):
    face_directory = shutil.copytree(sdk.face_directory, tmp_path / "face")
    {
        "extra": lambda: monkeypatch.setattr(sdk_module, "find_spec", lambda name: None),
        "runtime": lambda: monkeypatch.setattr(ctypes, "WinDLL", ctypes.CDLL),
        "library": (face_directory / "Kinect20.Face.dll").unlink,
        "database": lambda: shutil.rmtree(face_directory / "NuiDatabase"),
        "64-bit library": lambda: (face_directory / "Kinect20.Face.dll").write_text("invalid DLL"),
    }[missing_component]()
    with pytest.raises(HemiflowError, match=message):
        Graph.load("measure").run(source=f"kinect:face_folder={face_directory}", out=tmp_path / "out")


def test_check_passes_and_run_prints_one_error_on_unsupported_platform(tmp_path):
    assert run_cli("check", "assess", "source=kinect", "units=sensor").returncode == 0
    result = run_cli("run", "assess", "source=kinect", f"out={tmp_path}")
    assert result.returncode == 1
    assert result.stderr.count("needs Windows") == 1
    assert "Traceback" not in result.stderr
