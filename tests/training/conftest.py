"""Fixtures shared by the training tests."""

from helpers.cohort_fixtures import cohort, sequential_backend  # noqa: F401
