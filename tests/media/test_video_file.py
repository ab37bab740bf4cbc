"""Tests of `VideoFileReader` on generated clips."""

import wave
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from helpers.media import decode_frame_number, make_test_pattern, write_clip

from hemiflow import Frame, Gap, HemiflowError
from hemiflow.engine.errors import TruncatedInputError
from hemiflow.media.video_file import VideoFileReader

TEST_PATTERNS = [make_test_pattern(frame_index) for frame_index in range(90)]


def read_frames(path, mirrored=None):
    return [item for item in VideoFileReader(path, mirrored) if isinstance(item, Frame)]


def assert_frame_matches(frame, image, tolerance=4):
    """Assert that `frame` has the shape of `image`, and a mean absolute error below `tolerance`."""
    assert frame.rgb().shape == image.shape
    assert np.abs(frame.rgb().astype(int) - image).mean() < tolerance


def make_rotation_setter(degrees, hflip=False):
    """Return a `prepare` callback for `write_clip` that sets the stream's display matrix."""
    return lambda _, stream: stream.set_display_rotation(degrees, hflip=hflip)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_reader_applies_display_rotation(tmp_path, quarter_turns):
    clip = write_clip(
        tmp_path / "a.mp4",
        [np.rot90(make_test_pattern(), -quarter_turns)],
        prepare=make_rotation_setter(90 * quarter_turns),
    )
    assert_frame_matches(read_frames(clip)[0], make_test_pattern())


@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
def test_reader_requires_mirrored_setting_when_display_matrix_flips(tmp_path, quarter_turns):
    stored_image = np.rot90(make_test_pattern()[:, ::-1], -quarter_turns)
    clip = write_clip(
        tmp_path / "a.mp4", [stored_image], prepare=make_rotation_setter(90 * quarter_turns, hflip=True)
    )
    with pytest.raises(HemiflowError, match="mirrored=true"):
        read_frames(clip)
    assert_frame_matches(read_frames(clip, mirrored=False)[0], make_test_pattern())
    assert_frame_matches(read_frames(clip, mirrored=True)[0], make_test_pattern()[:, ::-1])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_frame_times_are_presentation_times_from_zero(tmp_path, suffix):
    times = 7 + np.cumsum([0.02, 0.05, 0.1] * 10)
    clip = write_clip(
        tmp_path / f"a{suffix}", TEST_PATTERNS[:30], times=times, options={"bf": "3", "preset": "fast"}
    )
    frames = read_frames(clip)
    assert [decode_frame_number(frame.rgb()) for frame in frames] == list(range(30))
    assert [frame.time for frame in frames] == pytest.approx(times - times[0], abs=1e-3)


@pytest.mark.parametrize("suffix", [".avi", ".h264"])
def test_frame_times_are_uniform_for_b_frames_without_pts(tmp_path, suffix):
    frames = read_frames(
        write_clip(tmp_path / f"a{suffix}", TEST_PATTERNS[:30], options={"bf": "3", "preset": "fast"})
    )
    assert [frame.time for frame in frames] == pytest.approx(np.arange(30) / 30, abs=1e-3)


@pytest.mark.parametrize(
    ("capture_rate_tag", "interval_s"), [("240.000000", 1 / 240), ("30", 1 / 30), ("junk", 1 / 30)]
)
def test_frame_times_are_real_time_with_slow_motion_tag(tmp_path, capture_rate_tag, interval_s):
    clip = write_clip(
        tmp_path / "a.mp4",
        TEST_PATTERNS[:9],
        container={"movflags": "use_metadata_tags"},
        prepare=lambda container, _: container.metadata.update({"com.android.capture.fps": capture_rate_tag}),
    )
    assert read_frames(clip)[-1].time == pytest.approx(8 * interval_s)


def test_trimmed_file_is_not_reported_as_truncated(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", TEST_PATTERNS, times=np.arange(-45, 45) / 25)
    with av.open(clip) as container:
        assert container.streams.video[0].frames == 90
    assert [decode_frame_number(frame.rgb()) for frame in read_frames(clip)] == list(range(45, 90))


def test_reader_preserves_frame_times_of_webm_without_duration(tmp_path):
    times = np.cumsum([0.033, 0.034, 0.066] * 5) - 0.033
    clip = write_clip(
        tmp_path / "a.webm",
        TEST_PATTERNS[:15],
        times=times,
        codec="libvpx",
        rate=1000,
        container={"live": "1"},
    )
    reader = VideoFileReader(clip)
    assert [frame.time for frame in reader] == pytest.approx(times, abs=1e-3)
    assert reader.duration_s is None


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"container": {"movflags": "faststart"}}),
        ("a.mp4", {"container": {"movflags": "empty_moov", "frag_duration": "500000"}}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
    ],
)
def test_reader_yields_frames_then_raises_for_truncated_file(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(0, 9, (90, 240, 320, 1), np.uint8)
    clip = write_clip(tmp_path / name, np.minimum(TEST_PATTERNS, 240) + noise, **options)
    assert len(read_frames(clip)) == 90
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 3 // 5])
    frames = []
    with pytest.raises(TruncatedInputError, match="truncated"):
        frames.extend(VideoFileReader(clip))
    assert 30 < len(frames) < 70
    assert [decode_frame_number(frame.rgb()) for frame in frames] == list(range(len(frames)))


def test_corrupt_packet_produces_gap_until_next_keyframe(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", TEST_PATTERNS, options={"g": "30"})
    with av.open(clip) as container:
        entry = container.streams.video[0].index_entries[40]
        with clip.open("r+b") as file:
            file.seek(entry.pos)
            file.write(b"\xff" * entry.size)
    items = []
    with pytest.raises(TruncatedInputError):
        items.extend(VideoFileReader(clip))
    actual_sequence = ["gap" if isinstance(item, Gap) else decode_frame_number(item.rgb()) for item in items]
    assert actual_sequence == [*range(40), "gap", *range(60, 90)]


def test_reader_rejects_files_without_video(tmp_path):
    with wave.open(str(tmp_path / "audio.mp4"), "wb") as audio_file:
        audio_file.setparams((1, 2, 8000, 0, "NONE", ""))
        audio_file.writeframes(bytes(8000))
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("hello\n" * 999)
    (tmp_path / "text.nfo").write_text("hello\n" * 999)
    complete_content = write_clip(tmp_path / "complete.mp4", TEST_PATTERNS).read_bytes()
    (tmp_path / "no-index.mp4").write_bytes(complete_content[: len(complete_content) // 2])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile complete.mp4\n")
    messages_by_file = {
        "audio.mp4": "audio but no video",
        "empty.mp4": "is empty",
        "no-index.mp4": "truncated",
    }
    for name in (*messages_by_file, "text.mp4", "text.nfo", "list.mp4"):
        with pytest.raises(HemiflowError, match=messages_by_file.get(name, "not a video")):
            read_frames(tmp_path / name)


def test_resolution_change_produces_gap_with_continuous_time(tmp_path):
    segments = [
        write_clip(tmp_path / f"{size[0]}.ts", [make_test_pattern(1, size)] * 10)
        for size in ((320, 240), (480, 360))
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(segment.read_bytes() for segment in segments))
    items = list(VideoFileReader(tmp_path / "both.ts"))
    assert [type(item) for item in items] == [Frame] * 10 + [Gap] + [Frame] * 10
    assert_frame_matches(items[-1], make_test_pattern(1, (480, 360)))
    assert items[-1].time == pytest.approx(19 / 30, abs=1e-3)


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "colorspace", "color_range"),
    [
        ("libx265", "yuv420p10le", 1, 1),
        ("libx265", "yuv420p10le", 1, 2),
        ("libx264", "yuv420p", 1, 2),
        ("libx264", "yuv422p", 5, 1),
        ("libx264", "yuv444p", 1, 1),
        ("mjpeg", "yuvj422p", 5, 2),
        ("ffv1", "bgr0", 0, 2),
    ],
)
def test_reader_yields_same_image_for_each_pixel_format(tmp_path, codec, pix_fmt, colorspace, color_range):
    def set_color_metadata(_, stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = colorspace, color_range

    def convert_frame(frame):
        return frame.reformat(format=pix_fmt, dst_colorspace=colorspace or None, dst_color_range=color_range)

    options = {"x265-params": "log-level=none:bframes=0"} if codec == "libx265" else {}
    clip = write_clip(
        tmp_path / "a.mkv",
        TEST_PATTERNS[:2],
        codec=codec,
        pix_fmt=pix_fmt,
        prepare=set_color_metadata,
        transform_frame=convert_frame,
        options=options,
    )
    assert_frame_matches(read_frames(clip)[0], make_test_pattern(), tolerance=2.5)


def test_frame_width_is_constant_when_pixel_aspect_ratio_changes_with_resolution(tmp_path):
    def set_pixel_aspect_ratio(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    segments = (
        write_clip(tmp_path / "a.ts", TEST_PATTERNS[:5]),
        write_clip(
            tmp_path / "b.ts",
            [cv2.resize(make_test_pattern(), (240, 240))] * 5,
            prepare=set_pixel_aspect_ratio,
        ),
    )
    (tmp_path / "both.ts").write_bytes(b"".join(segment.read_bytes() for segment in segments))
    assert [frame.width for frame in read_frames(tmp_path / "both.ts")] == [320] * 10


def test_reader_corrects_non_square_pixels(tmp_path):
    def set_pixel_aspect_ratio(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    clip = write_clip(
        tmp_path / "a.mp4", [cv2.resize(make_test_pattern(), (240, 240))], prepare=set_pixel_aspect_ratio
    )
    assert_frame_matches(read_frames(clip)[0], make_test_pattern())


def test_reader_removes_combing_from_interlaced_video(tmp_path):
    def make_interlaced_image(frame_index):
        image = np.roll(make_test_pattern(), 16 * frame_index, axis=1)
        image[1::2] = np.roll(image, 8, axis=1)[1::2]
        return image

    clip = write_clip(
        tmp_path / "a.mkv", map(make_interlaced_image, range(6)), options={"x264-params": "tff=1"}
    )
    frames = read_frames(clip)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(6) / 30, abs=1e-3)
    circle_region = frames[3].rgb()[100:140, 170:250, 1].astype(int)
    assert np.abs(np.diff(circle_region, axis=0)).mean() < 3
    assert np.abs(np.diff(make_interlaced_image(3)[100:140, 170:250, 1].astype(int), axis=0)).mean() > 20


@pytest.mark.parametrize("name", ["my clip é.MP4", "100%d done.mp4", "visit:2 #1?.Mov"])
def test_reader_opens_file_names_with_special_characters(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    clip = write_clip(tmp_path / "a.mp4", TEST_PATTERNS[:3]).rename(name)
    assert len(read_frames(clip)) == 3


def test_reader_rejects_oversized_frame_before_decoding(tmp_path, monkeypatch):
    clip = write_clip(tmp_path / "a.mp4", TEST_PATTERNS[:3])
    monkeypatch.setattr("hemiflow.media.decoder.MAX_PIXELS", 100)
    monkeypatch.delattr("hemiflow.media.decoder.VideoDecoder.decode_packet")
    with pytest.raises(HemiflowError, match="the limit is"):
        read_frames(clip)


def test_reader_tolerates_non_utf8_metadata(tmp_path):
    clip = write_clip(
        tmp_path / "a.avi",
        TEST_PATTERNS[:3],
        prepare=lambda container, _: container.metadata.update(title="CAFE"),
    )
    clip.write_bytes(clip.read_bytes().replace(b"CAFE", b"CAF\xc9"))
    assert len(read_frames(clip)) == 3
