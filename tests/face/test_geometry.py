"""Tests of Procrustes alignment."""

import numpy as np
import pytest

from hemiflow.face.geometry import fit_similarity_transform


def test_similarity_transform_is_never_a_reflection():
    points = np.random.default_rng(0).normal(size=(9, 3))
    assert np.linalg.det(fit_similarity_transform(points, points * (-1, 1, 1))[0]) == pytest.approx(1)
