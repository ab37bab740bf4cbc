"""Tests of the AIMD frame admission controller."""

import numpy as np

from hemiflow.engine.load_shedding import KeepRatioController


def simulate_shared_cpu(session_count, capacity_fps, duration_s=60):
    """Simulate 30 fps sessions that start 1 s apart and share one queue, which is served at `capacity_fps`.

    Returns each session's admitted frame indices, and all lateness samples, for the second half of `duration_s`.
    """
    controllers, busy_until_s = [KeepRatioController() for _ in range(session_count)], 0.0
    admitted_frames, lateness_samples_s = [[] for _ in controllers], []
    for frame_index in range(30 * duration_s):
        for session_index, controller in enumerate(controllers):
            now_s = (frame_index + session_index / session_count) / 30
            if frame_index >= 30 * session_index and controller.admit_frame():
                busy_until_s = max(busy_until_s, now_s) + 1 / capacity_fps
                controller.record_lateness(busy_until_s - now_s, now_s)
                if frame_index >= 15 * duration_s:
                    admitted_frames[session_index].append(frame_index)
                    lateness_samples_s.append(busy_until_s - now_s)
    return admitted_frames, lateness_samples_s


def test_controller_admits_all_frames_below_capacity():
    admitted_frames, _ = simulate_shared_cpu(6, 190)
    assert [len(frame_indices) for frame_indices in admitted_frames] == [900] * 6


def test_controller_sheds_evenly_across_sessions_and_time_at_double_load():
    admitted_frames, lateness_samples_s = simulate_shared_cpu(12, 180)
    rates_fps = [len(frame_indices) / 30 for frame_indices in admitted_frames]
    assert 13 < min(rates_fps) <= max(rates_fps) < 17
    assert max(np.diff(frame_indices).max() for frame_indices in admitted_frames) <= 3
    assert max(lateness_samples_s) < 0.25
