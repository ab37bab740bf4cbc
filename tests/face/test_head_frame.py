"""Tests of the alignment of faces to the head frame."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from hemiflow.face.head_frame import HeadFrame


def test_aligned_points_are_invariant_to_a_similarity_transform(track_images, render_face):
    (face,) = track_images([render_face()])
    rotation = cv2.Rodrigues(np.array([0.1, -0.2, 0.3]))[0]
    transformed_face = replace(face, points=(1.7 * face.points @ rotation + (50, -20, 5)).astype(np.float32))
    head_frame = HeadFrame()
    head_frame.learn(face)
    points = head_frame.place(face).points_mm
    assert head_frame.place(transformed_face).points_mm == pytest.approx(points, abs=0.01)
    second_head_frame = HeadFrame(head_frame.pupil_distance_mm)
    second_head_frame.learn(face)
    assert second_head_frame.place(face).points_mm == pytest.approx(points)
    assert points[291, 0] > 15
    assert points[10, 1] > 30
    assert points[4, 2] > 15
