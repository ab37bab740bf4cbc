"""Runs a tracker and the facial measures on clips, and summarizes the measures per step."""

from dataclasses import dataclass

import numpy as np
from clips import read_frames

from hemiflow.face.measures import CHANNELS, FacialMeasures

CHANNEL_NAMES = [name for name, _ in CHANNELS]
OPPOSITE_SIDE = {"left": "right", "right": "left"}
MEASURES = ("eye_gap", "brow_height", "mouth_corner_x", "mouth_corner_y")
MEASURES_BY_MOVEMENT = {"eye_closure": MEASURES[:1], "brow_raise": MEASURES[1:2], "smile": MEASURES[2:]}


@dataclass(frozen=True)
class MeasureSeries:
    """A clip's measures: (n,) `times` in seconds and (n, channels) `values`. Indexed by channel name."""

    times: np.ndarray
    values: np.ndarray

    def __getitem__(self, channel):
        return self.values[:, CHANNEL_NAMES.index(channel)]


class ClipAnalyzer:
    """Measures clips with `tracker`, and caches the results by path."""

    def __init__(self, tracker):
        self.tracker = tracker
        self._series_by_path = {}

    def track_faces(self, path):
        """Reset the tracker, and return a `Face` for each frame of the clip at `path`."""
        self.tracker.forget()
        return [self.tracker.track(frame) for frame in read_frames(path)]

    def measure_clip(self, path):
        """Return the `MeasureSeries` of the clip at `path`."""
        if path not in self._series_by_path:
            faces, measures = self.track_faces(path), FacialMeasures()
            times = np.array([face.time for face in faces])
            self._series_by_path[path] = MeasureSeries(
                times, np.array([measures.measure(face) for face in faces])
            )
        return self._series_by_path[path]

    def get_hold_values(self, clip, step, channel):
        """Return the values of `channel` during the hold phase of `step` in `clip`."""
        series = self.measure_clip(clip.path)
        return series[channel][clip.make_hold_mask(step, series.times)]

    def compute_median(self, clip, step, channel):
        """Return the median of `channel` during the hold phase of `step` in `clip`, ignoring NaN."""
        return np.nanmedian(self.get_hold_values(clip, step, channel))

    def compute_change_from_rest(self, clip, step, channel):
        """Return the median of `channel` during `step` in `clip`, minus its median at rest."""
        return self.compute_median(clip, step, channel) - self.compute_median(clip, "rest", channel)

    def compute_excursion_mm(self, clip, step, side):
        """Return the Euclidean norm of the displacement of `side` from rest during `step` in `clip`."""
        return np.linalg.norm(
            [
                self.compute_change_from_rest(clip, step, f"{measure}_{side}_mm")
                for measure in MEASURES_BY_MOVEMENT[step]
            ]
        )
