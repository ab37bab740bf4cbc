"""Tests of `LiveReader` with a fake camera and a fake clock."""

from types import SimpleNamespace

import av
import pytest
from helpers.media import decode_frame_number, make_test_pattern, write_clip

from hemiflow import Frame
from hemiflow.engine.context import Context
from hemiflow.media import live_reader
from hemiflow.media.decoder import VideoDecoder

FRAME_COUNT = 240
KEYFRAME_INTERVAL_FRAMES = 20


@pytest.fixture
def read_stream(tmp_path, monkeypatch):
    """Return a function that reads a clip with simulated delays, and returns the frame indices and latencies."""
    options = {"g": str(KEYFRAME_INTERVAL_FRAMES), "sc_threshold": "0", "tune": "zerolatency"}
    clip = write_clip(tmp_path / "a.mp4", map(make_test_pattern, range(FRAME_COUNT)), options=options)
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(live_reader, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def read_frames(decode_time_s, get_network_delay_s):
        context, original_decode_packet = Context(), VideoDecoder.decode_packet
        context.clock.now = lambda: clock.now
        context.load_shedders["camera"].max_lateness_s = 0.2

        def decode_with_delay(self, packet):
            clock.now += decode_time_s
            return original_decode_packet(self, packet)

        class FakeContainer(SimpleNamespace):
            def __enter__(self):
                return self

            def __exit__(self, *_):
                context.stopping.set()

        def iter_delayed_packets():
            for frame_index, packet in enumerate(container.demux(video=0)):
                clock.now = max(clock.now, frame_index / 30 + get_network_delay_s(frame_index))
                yield packet

        monkeypatch.setattr(VideoDecoder, "decode_packet", decode_with_delay)
        with av.open(clip) as container:
            packets = iter_delayed_packets()
            fake_container = FakeContainer(streams=container.streams, demux=lambda _: packets)
            items = live_reader.LiveReader(
                lambda: fake_container, "The camera", "camera", context, None
            ).iter_frames(5)
            arrivals = []
            for item in items:
                if isinstance(item, Frame):
                    frame_index = decode_frame_number(item.rgb())
                    arrivals.append((frame_index, clock.now))
                    cpu_lag_s_by_frame[frame_index] = context.load_shedders["camera"].cpu_lag_s
        assert len(arrivals) + context.load_shedders["camera"].pending_skip_count == FRAME_COUNT
        return [frame_index for frame_index, _ in arrivals], [
            arrival_time - frame_index / 30 for frame_index, arrival_time in arrivals
        ]

    read_frames.cpu_lag_s_by_frame = cpu_lag_s_by_frame = {}
    return read_frames


def test_reader_skips_to_keyframes_and_bounds_latency_when_decoding_is_slow(read_stream):
    frame_indices, latencies_s = read_stream(1 / 15, lambda _: 0)
    assert max(latencies_s) < 0.5
    assert len(frame_indices) > 0.35 * FRAME_COUNT
    assert all(
        frame_index - 1 in frame_indices or frame_index % KEYFRAME_INTERVAL_FRAMES == 0
        for frame_index in frame_indices
    )


def test_reader_drops_no_frame_on_network_delay_when_cpu_is_idle(read_stream):
    frame_indices, _ = read_stream(
        0.002, lambda frame_index: 0.9 if frame_index == 50 else 0.6 * (frame_index > 100)
    )
    assert frame_indices == list(range(FRAME_COUNT))


def test_reader_stops_skipping_after_permanent_increase_in_network_delay(read_stream):
    frame_indices, _ = read_stream(0.015, lambda frame_index: 0.5 * (frame_index > 40))
    assert frame_indices[-150:] == list(range(FRAME_COUNT - 150, FRAME_COUNT))


def test_lag_remaining_after_skip_counts_as_cpu_lag_only_initially(read_stream):
    frame_indices, _ = read_stream(0.015, lambda frame_index: 0.5 * (frame_index > 40))
    resume_index = next(
        frame_index for frame_index in frame_indices[1:] if frame_index - 1 not in frame_indices
    )
    assert read_stream.cpu_lag_s_by_frame[resume_index] > 0.4
    assert read_stream.cpu_lag_s_by_frame[resume_index + 30] < 0.05
