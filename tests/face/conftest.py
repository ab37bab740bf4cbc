"""Fixtures that render, read, track and measure faces."""

from functools import cache

import av
import numpy as np
import pytest

from hemiflow.face.measures import CHANNELS, FacialMeasures
from hemiflow.face.simulation.expression import Expression, Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.tracking.tracker import FaceTracker
from hemiflow.media.decoder import FrameFactory
from hemiflow.media.frame import Frame

REST_EXPRESSION = Expression()
FRONTAL_POSE = Pose()


@pytest.fixture(scope="session")
def shared_tracker():
    return FaceTracker()


@pytest.fixture
def tracker(shared_tracker):
    shared_tracker.forget()
    return shared_tracker


@pytest.fixture(scope="session")
def render_face():
    """A function that renders a simulated subject as a 640 x 480 RGB image, at 1.41 px/mm."""
    get_renderer = cache(Renderer)

    def render_image(expression=REST_EXPRESSION, pose=FRONTAL_POSE, seed=0):
        return get_renderer(seed).picture(expression, pose)

    return render_image


@pytest.fixture
def track_images(tracker):
    """A function that returns the `Face` of each image, at 10 frames per second. Time continues across calls."""
    times = iter(np.arange(0, 1000, 0.1).tolist())
    return lambda images: [
        tracker.track(Frame.from_rgb(next(times), np.ascontiguousarray(image))) for image in images
    ]


@pytest.fixture(scope="session")
def measure_faces():
    """A function that maps each channel's name to its values for one subject's faces."""

    def compute_channels(faces, pupil_distance_mm=None):
        measures = FacialMeasures(pupil_distance_mm)
        rows = np.array([measures.measure(face) for face in faces])
        return dict(zip((name for name, _ in CHANNELS), rows.T, strict=True))

    return compute_channels


@pytest.fixture
def read_clip(shared_data):
    """A function that returns every `stride`th frame of a video in the shared data directory."""

    def decode_frames(relative_path, stride=1):
        with av.open(shared_data / relative_path) as container:
            stream = container.streams.video[0]
            factory = FrameFactory(relative_path, None, stream.sample_aspect_ratio)
            frames = [
                factory.create_frame(av_frame, av_frame.time or 0.0) for av_frame in container.decode(stream)
            ]
            return frames[::stride]

    return decode_frames
