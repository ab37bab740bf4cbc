"""Tests of the `select` and `derive` nodes."""

import math

import numpy as np
import pytest

from hemiflow import GraphError
from hemiflow.testing import run_node


def test_select_orders_excludes_and_renames_channels():
    row = {"a_mm": 1, "b_mm": 2, "c": 3}
    assert run_node("select", [row], channels=["c", "*_MM", "-b*"], rename={"c": "d"}) == [
        {"time_s": 0, "d": 3, "a_mm": 1}
    ]
    assert run_node("select", [row], channels="-c", suffix="_2") == [{"time_s": 0, "a_mm_2": 1, "b_mm_2": 2}]


def test_derive_formula_can_use_earlier_derived_channels():
    formulas = {"gap_mm": "left - right", "size": "abs(gap_mm)"}
    rows = run_node("derive", [{"left": 1, "right": 3}, {"left": 1}], channels=formulas, keep="left")
    np.testing.assert_equal(rows[0], {"time_s": 0, "left": 1, "gap_mm": -2, "size": 2})
    assert math.isnan(rows[1]["size"])


def test_derive_reports_every_invalid_formula(make_series):
    with pytest.raises(GraphError) as error_info:
        run_node("derive", make_series(1), channels={"a": "y", "b": "a +", "c": "b"})
    assert len(error_info.value.mistakes) == 2
