"""Tests of the modules of Gaber et al. Expected values are derived in the adjacent comment or expression."""

from dataclasses import asdict

import numpy as np
import pytest
from helpers.examinations import make_unit_vector

from hemiflow.face.examination import gaber

SAMPLE_UNITS = np.array(
    [0.9, 0.2, 0.5, -0.3, 0.1, 0.8, 0.2, 0.15, 0.25, 0.0, 0.3, 0.7, 0.1, 0.6, 0.4, 0.5, 0.3]
)


def test_symmetry_indices_match_equations_1_to_8():
    assert asdict(gaber.compute_symmetry_indices(SAMPLE_UNITS)) == pytest.approx(
        {
            "brows": 60,  # FAU4 and FAU5 differ by 0.4.
            "eyes": 70,
            "puller": 40,
            "stretcher": 90,
            "depressor": 70,
            "cheeks": 80,
            "mouth": (40 + 90 + 70 + 80) / 4,
            "total": (60 + 70 + 70) / 3,
        }
    )


def test_symmetry_indices_clip_at_zero_and_omit_missing_cheeks():
    indices = gaber.compute_symmetry_indices(
        make_unit_vector(brow_lowerer=(-1, 1), lip_corner_puller=(0, 0.3), cheek_puff=np.nan)
    )
    assert indices.brows == pytest.approx(0)
    assert indices.mouth == pytest.approx((70 + 100 + 100) / 3)


@pytest.mark.parametrize(
    ("movement", "differences", "expected"),
    [
        ("smile", SAMPLE_UNITS, (8, 2)),
        ("eye_closure", SAMPLE_UNITS, (2, 5)),
        ("brow_raise", SAMPLE_UNITS, (3, 0)),
        ("brow_raise", make_unit_vector(brow_lowerer=(-1.4, -0.55)), (10, 5.5)),
        ("cheek_puff", SAMPLE_UNITS, (5, 3)),
        ("whistle", make_unit_vector(lip_pucker=0.6, cheek_puff=(-0.4, -0.1)), ((6 + 4) / 2, (6 + 1) / 2)),
        ("whistle", make_unit_vector(lip_pucker=0.6, cheek_puff=np.nan), (6, 6)),
    ],
)
def test_grades_match_equations_9_to_19(movement, differences, expected):
    grades = gaber.compute_grades(movement, differences)
    assert (grades.left, grades.right) == pytest.approx(expected)


def test_ability_is_maybe_only_within_ambiguity_margin():
    ambiguous = {"smile": 0.40, "eye_closure": 0.46, "whistle": 0.14}
    assert [gaber.classify_ability(name, ambiguous) for name in ambiguous] == ["maybe", "maybe", "no"]
    unambiguous = {"smile": 0.39, "eye_closure": 0.47, "whistle": 0.14}
    assert [gaber.classify_ability(name, unambiguous) for name in unambiguous] == ["no", "yes", "no"]
