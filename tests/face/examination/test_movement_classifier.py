"""Tests of the default movement classifier."""

import numpy as np
import pytest
from helpers.examinations import make_unit_vector

from hemiflow.face.examination.movement_classifier import CLASSIFIER_UNIT_INDICES, classify_movement


@pytest.mark.parametrize(
    ("movement", "differences"),
    [
        ("rest", make_unit_vector(eye_closed=0.1)),
        ("brow_raise", make_unit_vector(brow_lowerer=-0.5)),
        ("eye_closure", make_unit_vector(eye_closed=1, brow_lowerer=0.3)),
        ("smile", make_unit_vector(lip_corner_puller=(0.3, 0.9), eye_closed=0.3)),
        ("cheek_puff", make_unit_vector(cheek_puff=0.7, lip_pucker=0.3)),
        ("whistle", make_unit_vector(lip_pucker=0.6, cheek_puff=np.nan)),
    ],
)
def test_classify_movement_assigns_high_probability_to_performed_movement(movement, differences):
    probabilities = classify_movement(differences[CLASSIFIER_UNIT_INDICES])
    assert probabilities[movement] > 0.8
    assert sum(probabilities.values()) == pytest.approx(1)
