"""Tests of the landmark index tables."""

import subprocess
import sys

import numpy as np

from hemiflow.face import anatomy
from hemiflow.face.anatomy import (
    LEFT,
    MESH_TO_68,
    MIDLINE,
    MIRROR_INDICES,
    MIRROR_INDICES_68,
    OUTLINES_68,
    RIGHT,
)


def test_mirror_indices_are_an_involution_that_fixes_only_the_midline():
    assert (MIRROR_INDICES[MIRROR_INDICES] == np.arange(478)).all()
    assert np.flatnonzero(np.arange(478) == MIRROR_INDICES).tolist() == MIDLINE.tolist()
    assert MIRROR_INDICES[[33, 133, 61, 105, 468]].tolist() == [263, 362, 291, 334, 473]


def test_68_point_layout_is_symmetric_in_ibug_order():
    assert (MESH_TO_68[MIRROR_INDICES_68] == MIRROR_INDICES[MESH_TO_68]).all()
    expected_indices = [16, 26, 35, 45, 46, 54, 55, 64, 65]
    assert MIRROR_INDICES_68[[0, 17, 31, 36, 41, 48, 59, 60, 67]].tolist() == expected_indices
    assert {point for outline in OUTLINES_68 for point in outline} == set(range(68))


def test_blendshapes_have_52_unique_names():
    assert len(set(anatomy.BLENDSHAPES)) == 52


def test_tracked_mesh_is_symmetric_for_a_frontal_face(track_images, render_face):
    x, y, _ = track_images([render_face()])[0].points.T
    assert x[LEFT.mouth_corner] > x[RIGHT.mouth_corner]
    assert np.abs(x + x[MIRROR_INDICES] - 2 * x[MIDLINE].mean()).max() < 5
    assert np.abs(y - y[MIRROR_INDICES]).max() < 5


def test_importing_measures_loads_no_heavy_library():
    code = "import sys, hemiflow.face.measures; print({'cv2', 'scipy', 'ai_edge_litert'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
