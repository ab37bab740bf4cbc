import numpy as np
import pytest
from helpers.files import read_csv_rows

from hemiflow import Event
from hemiflow.testing import run_node


def test_csv_writes_nan_as_empty_cell_and_keeps_precision(tmp_path):
    run_node(
        "csv",
        [{"time_s": 1.7e9 + 0.033, "a": np.nan, "b": 1e8 + 0.001, "nan": -2.5}],
        path=tmp_path / "a.csv",
    )
    assert (tmp_path / "a.csv").read_text() == "time_s,a,b,nan\n1700000000.033,,100000000.001,-2.5\n"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", " =1", '=A("x",\n1)'])
def test_csv_escapes_formula_text_but_not_negative_numbers(tmp_path, text):
    run_node(
        "csv",
        [Event(0, text, -1, None), Event(2, text, -1, 2, {text: text, "peak": -3.0})],
        path=tmp_path / "a.csv",
    )
    escaped_text = f"'{text}"
    assert read_csv_rows(tmp_path / "a.csv") == [
        {
            "event": escaped_text,
            "start_s": "-1",
            "end_s": "2",
            "duration_s": "3",
            escaped_text: escaped_text,
            "peak": "-3",
        }
    ]


def test_csv_replaces_open_event_row_when_event_ends(tmp_path):
    events = [Event(1, "a", 1, None), Event(2, "b", 2, None), Event(3, "c", 3, 3), Event(4, "a", 1, 4)]
    run_node("csv", events, path=tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == ["c,3,3,0", "a,1,4,3", "b,2,,"]


def test_csv_merges_events_from_several_inputs(tmp_path):
    first, second = [Event(1, "a", 0, 1, {"peak": 2.0})], [Event(1, "b", 1, 1, {"note": "x, y"})]
    run_node("csv", first, second, path=tmp_path / "a.csv")
    assert [(row["event"], row["peak"], row["note"]) for row in read_csv_rows(tmp_path / "a.csv")] == [
        ("a", "2", ""),
        ("b", "", "x, y"),
    ]
