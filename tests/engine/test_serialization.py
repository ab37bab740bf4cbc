"""Tests of the conversion to serializable values."""

from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pytest

from hemiflow.engine.serialization import to_serializable


@dataclass
class Point:
    x: float


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([[0.5, np.nan], [-np.inf, 2]]), [[0.5, None], [None, 2.0]]),
        ({1: (np.int64(2), np.True_, float("inf"))}, {"1": [2, True, None]}),
        ([Point(np.float32(0.5)), b"jpeg", None], [{"x": 0.5}, b"jpeg", None]),
        (PurePosixPath("a/b"), "a/b"),
    ],
)
def test_values_are_converted_to_builtin_types(value, expected):
    assert repr(to_serializable(value)) == repr(expected)


def test_floats_are_rounded_without_negative_zero():
    value = {"values": np.array([1.23456, -0.0001, np.nan])}
    assert repr(to_serializable(value, decimals=3)) == repr({"values": [1.235, 0.0, None]})
