import av
import numpy as np
import pytest
from helpers.media import render_winking_face, write_clip

from hemiflow import Graph
from hemiflow.sinks.drawing import LEFT_COLOR, RIGHT_COLOR


def test_annotated_video_is_unmirrored_and_keeps_frame_times(tmp_path):
    times = [0, 0.03, 0.2, 0.25]
    clip = write_clip(tmp_path / "selfie.mp4", [render_winking_face()[:, ::-1]] * 4, times=times)
    Graph.load("measure").run(source=clip, out=tmp_path / "out", video=True, mirrored=True)
    with av.open(tmp_path / "out/annotated.mp4") as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(times)
    image = frames[-1].to_ndarray(format="rgb24").astype(int)
    left_x, right_x = (
        np.nonzero(abs(image - color).sum(axis=2) < 60)[1] for color in (LEFT_COLOR, RIGHT_COLOR)
    )
    assert np.median(right_x) < image.shape[1] / 2 < np.median(left_x)
