"""Tests the masking of invalid rows and the imputation of missing values."""

import numpy as np
from numpy import inf, nan

from hemiflow.learning.missing_values import MissingValuePolicy


def test_only_listed_channels_of_valid_rows_are_imputed():
    policy = MissingValuePolicy(["valid", "mean", "skewness"], ["skewness"])
    rows = np.array([[1, 2, nan], [1, inf, -inf], [0, 2, nan], [nan, 2, 3]])
    expected = [[1, 2, 0], [1, nan, 0], [nan, nan, nan], [nan, nan, nan]]
    np.testing.assert_array_equal(policy.clean_rows(rows), expected)
    np.testing.assert_array_equal([policy.clean_rows(row) for row in rows], expected)


def test_every_row_is_valid_without_a_valid_channel():
    assert MissingValuePolicy(["mean"], []).is_valid(np.array([[0], [nan]])).tolist() == [True, True]
