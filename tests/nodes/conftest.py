"""Fixtures shared by the node tests."""

import numpy as np
import pytest
from helpers.cohort_fixtures import cohort, sequential_backend  # noqa: F401

from hemiflow import Gap


@pytest.fixture
def make_series():
    """Return a function that makes a row of the channel `name` for each of `values`, or a `Gap` for "gap"."""

    def make_rows(*values, interval_s=1.0, start_s=0.0, name="x"):
        samples = ((start_s + index * interval_s, value) for index, value in enumerate(values))
        return [
            Gap(time, "cut") if value == "gap" else {"time_s": time, name: value} for time, value in samples
        ]

    return make_rows


@pytest.fixture
def assert_column():
    """Return a function that asserts that the column `name` of `rows` is close to `expected`. NaN equals NaN."""

    def assert_column_close(rows, name, expected):
        np.testing.assert_allclose([row[name] for row in rows], expected, atol=1e-12)

    return assert_column_close
