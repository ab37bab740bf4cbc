# test_motion.py
import numpy as np
from hemiflow import Frame
from hemiflow.testing import run_node
from motion import Motion


def test_only_the_region_counts():
    pictures = np.zeros((3, 90, 160, 3), np.uint8)
    pictures[1:, :, :80] = 255
    pictures[2, :45, 80:] = 255
    frames = [Frame.from_rgb(index / 30, picture) for index, picture in enumerate(pictures)]
    rows = run_node(Motion, frames, region=[0.5, 0, 1, 1])
    assert [row["motion"] for row in rows[1:]] == [0, 50]
