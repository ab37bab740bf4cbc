"""Tests of Diagnostic and GraphError."""

import pickle
from dataclasses import FrozenInstanceError, replace

import pytest
from helpers.files import write_dedented_text

from hemiflow import Graph, GraphError, SettingError
from hemiflow.engine.config.diagnostics import Diagnostic, DiagnosticCode, remove_duplicates, to_diagnostics

DIAGNOSTIC = Diagnostic("g.yaml", 3, ("nodes", "a"), DiagnosticCode.INVALID_VALUE, "is invalid.", "Fix it.")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "g.yaml:3: is invalid.\nFix it."),
        ({"hint": ""}, "g.yaml:3: is invalid."),
        ({"line": None}, "g.yaml: is invalid.\nFix it."),
        ({"file": "", "line": None}, "is invalid.\nFix it."),
    ],
)
def test_str_omits_missing_parts(changes, expected):
    assert str(replace(DIAGNOSTIC, **changes)) == expected


def test_diagnostic_is_immutable():
    with pytest.raises(FrozenInstanceError):
        DIAGNOSTIC.line = 4


def test_sort_key_orders_by_file_and_numeric_line():
    locations = [("z.yaml", None), ("a: b.yaml", 9), ("a: b.yaml", 10), ("b.yaml", 1)]
    expected = [replace(DIAGNOSTIC, file=file, line=line) for file, line in locations]
    shuffled = [expected[index] for index in (2, 3, 0, 1)]
    assert sorted(shuffled, key=lambda diagnostic: diagnostic.sort_key) == expected


def test_remove_duplicates_compares_text():
    same_text, other_line = replace(DIAGNOSTIC, key_path=()), replace(DIAGNOSTIC, line=4)
    assert remove_duplicates([DIAGNOSTIC, other_line, same_text]) == [DIAGNOSTIC, other_line]


def test_graph_error_lists_mistakes_as_strings():
    error = GraphError([DIAGNOSTIC, replace(DIAGNOSTIC, line=4, hint="")])
    assert error.mistakes == ["g.yaml:3: is invalid.\nFix it.", "g.yaml:4: is invalid."]
    assert str(error) == "\n".join(error.mistakes)


def test_graph_error_survives_pickling():
    assert pickle.loads(pickle.dumps(GraphError([DIAGNOSTIC]))).diagnostics == [DIAGNOSTIC]


def test_setting_error_converts_to_one_diagnostic_per_message():
    diagnostics = to_diagnostics(SettingError("needs a.", "needs b.", at=["region", 0], hint="Add it."))
    assert list(map(str, diagnostics)) == ["needs a.\nAdd it.", "needs b.\nAdd it."]
    assert {diagnostic.key_path for diagnostic in diagnostics} == {("region", 0)}


def test_setting_error_pairs_each_message_with_its_own_hint():
    diagnostics = to_diagnostics(SettingError("needs a.", "needs b.", hint=["Add a.", ""]))
    assert [diagnostic.hint for diagnostic in diagnostics] == ["Add a.", ""]


def test_check_reports_fields_separately(tmp_path):
    path = write_dedented_text(
        tmp_path / "g.yaml",
        """
        params: {weak_side: left}
        nodes:
          subject:
            type: simulated
            side: ${weak_side}
        """,
    )
    with pytest.raises(GraphError) as exc_info:
        Graph.load(path).check(weak_side="lft")
    assert exc_info.value.diagnostics == [
        Diagnostic(
            file=str(path),
            line=5,
            key_path=("nodes", "subject", "side"),
            code=DiagnosticCode.INVALID_VALUE,
            message='node "subject" has the invalid value "lft" for "side".',
            hint='Did you mean "left"?',
            parameters=("weak_side",),
        )
    ]
