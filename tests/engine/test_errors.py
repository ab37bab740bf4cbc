"""Tests of hint formatting."""

import pytest

from hemiflow.engine.errors import find_closest_match, format_hint, format_hint_suffix


@pytest.mark.parametrize(("name", "expected"), [("lft", "Left"), ("RIGHT", "right"), ("up", None)])
def test_find_closest_match_ignores_case(name, expected):
    assert find_closest_match(name, ["Left", "right"]) == expected


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        (["left", "right"], 'Did you mean "left"?'),
        (["a", "b"], "Choose from: a, b."),
        (list(map(str, range(13))), "Choose from: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, ..."),
        ([], ""),
    ],
)
def test_format_hint_names_match_or_lists_candidates(candidates, expected):
    assert format_hint("lft", iter(candidates)) == expected


def test_format_hint_suffix_starts_with_line_break_unless_empty():
    assert format_hint_suffix("lft", ["left"]) == '\nDid you mean "left"?'
    assert format_hint_suffix("lft", []) == ""
