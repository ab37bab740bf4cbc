"""Video clip decoding and encoding, and step annotations of examination clips."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from hemiflow.face.simulation.script import evaluate_smoothstep
from hemiflow.media.decoder import FrameFactory

FPS = 30


@dataclass(frozen=True)
class ExaminationClip:
    """A clip's `path`, and its `steps`: (start, end) in seconds, keyed by movement."""

    path: Path
    steps: dict[str, tuple[float, float]]

    @classmethod
    def from_files(cls, path, steps_path):
        """Return the clip at `path`, with the steps in the CSV file at `steps_path`."""
        with steps_path.open() as file:
            return cls(
                path,
                {
                    row["movement"]: (float(row["start_s"]), float(row["end_s"]))
                    for row in csv.DictReader(file)
                },
            )

    def make_hold_mask(self, step, times):
        """Return a boolean mask of the `times`, in seconds, that fall in the hold phase of `step`."""
        start_s, end_s = self.steps[step]
        progress = (times - start_s) / (end_s - start_s)
        return (progress >= 0.7 / 3) & (progress <= 2.4 / 3)


def read_frames(path) -> Iterator:
    """Yield each `Frame` of the video at `path`."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        frame_factory = FrameFactory(path.name, None, stream.sample_aspect_ratio)
        for video_frame in container.decode(stream):
            yield frame_factory.create_frame(video_frame, video_frame.time or 0.0)


def read_rgb_frame(path, frame_index):
    """Return frame `frame_index` of the video at `path` as a (height, width, 3) RGB array."""
    return next(islice(read_frames(path), frame_index, None)).rgb()


def write_clip(path: Path, images: Iterable, crf=23):
    """Encode the RGB `images` as H.264 with rate factor `crf` to `path`, unless it exists, and return `path`."""
    if path.exists():
        return path
    temporary_path = path.with_suffix(".draft.mp4")
    with av.open(temporary_path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"crf": str(crf), "preset": "veryfast", "threads": "1"})
        for index, image in enumerate(images):
            if index == 0:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")))
        container.mux(stream.encode())
    return temporary_path.rename(path)


def make_clip_from_stills(path, step_names, make_stills, step_s=1.0):
    """Write a clip to `path` that cross-fades from rest to each still and back, with sway and noise.

    `make_stills()` returns an RGB image for each of `step_names`, starting with rest; it is not called if `path`
    exists. Each step lasts `step_s`. Return the `ExaminationClip`.
    """

    def render_images():
        stills, rng = make_stills(), np.random.default_rng(0)
        height, width = stills[0].shape[:2]
        noise = rng.normal(0, 2, (height + 64, width, 3)).astype(np.float32)
        for index in range(round(len(stills) * step_s * FPS)):
            time_s = index / FPS
            step_index, progress = divmod(time_s / step_s, 1)
            blend_weight = evaluate_smoothstep(progress, 0.05, 0.2) - evaluate_smoothstep(
                progress, 0.82, 0.97
            )
            image = cv2.addWeighted(
                stills[0], 1 - blend_weight, stills[int(step_index)], blend_weight, 0, dtype=cv2.CV_32F
            )
            sway_transform = cv2.getRotationMatrix2D(
                (width / 2, height), 2 * np.sin(1.3 * time_s), 1 + 0.02 * np.sin(0.9 * time_s)
            )
            sway_transform[:, 2] += 0.01 * width * np.sin([1.7 * time_s, 2.3 * time_s])
            image = cv2.warpAffine(
                image, sway_transform, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
            )
            yield (image + noise[rng.integers(64) :][:height]).clip(0, 255).round().astype(np.uint8)

    steps = {name: (index * step_s, (index + 1) * step_s) for index, name in enumerate(step_names)}
    return ExaminationClip(write_clip(path, render_images()), steps)
