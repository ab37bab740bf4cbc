"""Measures the Kinect source's time per 1080p frame, using the tests' mock SDK.

The time includes the SDK's buffer copies and depth-to-color mapping, but not USB, body tracking or HD Face.
"""

import ctypes
import os
import sys
import tempfile
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import numpy as np

from hemiflow.engine.context import Context
from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.subject import Subject
from hemiflow.media.frame import Frame
from hemiflow.nodes.face import FaceTrackerNode
from hemiflow.sources.kinect import KinectSource

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers.scripted_kinect import ScriptedSdk, SdkScript, make_head_depth_image, to_sensor_yuy2

FRAME_COUNT = 1500


def render_sensor_images():
    """Return 60 YUY2 images of a swaying head, which together exceed the CPU cache."""
    renderer, expression = Renderer(0, (640, 480)), Subject("none").expression()
    sway_offsets = np.sin(np.linspace(0, 2 * np.pi, 60, endpoint=False))
    return [
        to_sensor_yuy2(renderer.picture(expression, Pose(yaw=3 * offset, x=5 * offset)))
        for offset in sway_offsets
    ]


def to_planar_frame(frame):
    """Convert the packed YUY2 `frame` to the planar YUV 4:2:0 layout that a video decoder produces."""
    pixels, pixel_pairs = frame.planes
    planes = (pixels[..., 0], pixel_pairs[::2, :, 1], pixel_pairs[::2, :, 3])
    return Frame(frame.time, frame.geometry, tuple(map(np.ascontiguousarray, planes)))


def create_tracker_node():
    """Return an open `face_tracker` node that is connected to a Kinect frame stream."""
    node = FaceTrackerNode()
    node.connect(KinectSource().connect()["out"])
    node.open()
    return node


def main():
    """Print the time per frame of the source, and of tracking packed and planar frames."""
    script, images = SdkScript(), render_sensor_images()
    for index in range(FRAME_COUNT):
        script.add_frames(yuy2_image=images[index % len(images)], depth=make_head_depth_image())
    with tempfile.TemporaryDirectory() as sdk_directory:
        sdk = ScriptedSdk(sdk_directory)
        ctypes.WinDLL, os.environ["KINECTSDK20_DIR"] = sdk.load_library, sdk_directory
        sdk.play_script(script)
        source = KinectSource()
        source.node_name, source.context = "video", Context()
        source.open()
    stage_durations_ms = {}

    def time_call(stage, function, *arguments):
        start_time = time.perf_counter()
        result = function(*arguments)
        stage_durations_ms.setdefault(stage, []).append(1000 * (time.perf_counter() - start_time))
        return result

    queue, packed_tracker, planar_tracker = (
        deque(maxlen=KinectSource.read_ahead),
        create_tracker_node(),
        create_tracker_node(),
    )
    with closing(source.items()) as items:
        for _ in range(FRAME_COUNT):
            queue.append(frame := time_call("the source", next, items)["out"])
            face = time_call("tracking its frame, with depth", packed_tracker.process, frame)
            assert face.pixels_per_mm > 0
            time_call(
                "tracking the same image as decoded video", planar_tracker.process, to_planar_frame(frame)
            )
    for stage, durations_ms in stage_durations_ms.items():
        median_ms, p99_ms = np.percentile(durations_ms[30:], (50, 99))
        print(
            f"{stage}: mean {np.mean(durations_ms[30:]):.2f} ms, median {median_ms:.2f} ms, p99 {p99_ms:.2f} ms"
        )


if __name__ == "__main__":
    main()
