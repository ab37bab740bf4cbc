"""Tests of formula compilation and evaluation."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemiflow import SettingError, Stream
from hemiflow.engine.expressions import compile_formula

STREAM = Stream.of_signals(["left", "right", "absent", "spaced name"])


def evaluate_formula(text):
    return compile_formula(text, STREAM.get_last_index)([6.0, 2.0, math.nan, 7.0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("left - right", 4),
        ("-left ** 2 / right", -18),
        ("100 * min(left, right) / max(left, right, 1)", 100 / 3),
        ("1 < right < left", 1),
        ("left > 1 and not right > 1", 0),
        ("left if right > 5 else LEFT + 'spaced name'", 13),
        ("clip(left, 0, pi)", math.pi),
        ("0 if missing(absent) else absent", 0),
        ("mean(left,\n right)", 4),
    ],
)
def test_valid_formula_evaluates_to_expected_value(text, expected):
    assert evaluate_formula(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "absent > 1",
        "not absent",
        "max(left, absent)",
        "1 if absent else 0",
        "absent ** 0",
        "left / 0",
        "sqrt(-1)",
        "9 ** 9 ** 9",
    ],
)
def test_formula_is_nan_for_missing_input_or_undefined_result(text):
    assert math.isnan(evaluate_formula(text))


@pytest.mark.parametrize(
    ("text", "expected_pattern"),
    [
        ("__import__('os')", "os"),
        ("left.real", "cannot use"),
        ("[left][0]", "cannot use"),
        ("left ^ 2", "Write \\*\\*"),
        ("lft", 'Did you mean "left"'),
        ("sqr(left)", 'Did you mean "sqrt"'),
        ("abs(left, right)", "expects 1"),
        ("(left", "brackets"),
        ("-" * 300 + "1", "nested"),
        ("1+" * 600 + "1", "limit"),
        ("9" * 400, "cannot use"),
    ],
)
def test_invalid_formula_raises_setting_error(text, expected_pattern):
    with pytest.raises(SettingError, match=expected_pattern):
        evaluate_formula(text)


TOKENS = [*"(),+-*/%<'\\\0", "**", "==", "left", "absent", "1", ".5", "if", "else", "not", "min", "abs"]


@given(st.lists(st.sampled_from(TOKENS)))
def test_arbitrary_tokens_yield_float_or_setting_error(tokens):
    try:
        assert isinstance(evaluate_formula(" ".join(tokens)), float)
    except SettingError as error:
        assert str(error)
