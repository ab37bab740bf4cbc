"""Tests of the `derivative` node."""

from numpy import nan

from hemiflow import Graph
from hemiflow.testing import make_list_source, run_node


def test_derivative_uses_timestamps_and_resets_at_gap(make_series, assert_column):
    rows = run_node(
        "derivative", [*make_series(0, 1, interval_s=0.5), *make_series(4, "gap", 9, 10, nan, start_s=2)]
    )
    assert_column(rows, "x_per_s", [nan, 2, 2, nan, 1, nan])


def test_derivative_appends_per_second_to_unit(make_series):
    graph = (
        Graph()
        .add("rows", make_list_source(make_series(1, name="gap_mm")))
        .add("speed", "derivative", "rows")
    )
    assert graph.check()["speed"].channels == (("gap_mm_per_s", "mm/s"),)
