"""For any input, a parser returns a result or raises HemiflowError."""

import pytest
from helpers import fuzz_targets
from helpers.fuzz_targets import (
    EDGE_CASE_VALUES,
    SEED_INPUTS,
    STRUCTURED_SEEDS,
    get_error_message,
    list_key_paths,
    replace_at_key_path,
)
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing")


def parametrize_parsers(parsers):
    return pytest.mark.parametrize("parser", parsers, ids=lambda parser: parser.__name__)


@parametrize_parsers(SEED_INPUTS)
def test_parser_accepts_seed_inputs(parser, directory):
    assert [get_error_message(parser, seed, directory) for seed in SEED_INPUTS[parser]] == [None] * len(
        SEED_INPUTS[parser]
    )


@parametrize_parsers(SEED_INPUTS)
@settings(max_examples=30)
@given(st.data())
def test_parser_raises_only_hemiflow_error_for_mutated_bytes(parser, directory, data):
    seed = data.draw(st.sampled_from(SEED_INPUTS[parser]))
    start = data.draw(st.integers(0, len(seed)))
    end = start + data.draw(st.integers(0, 8))
    assert (
        get_error_message(parser, seed[:start] + data.draw(st.binary(max_size=4)) + seed[end:], directory)
        != ""
    )


@parametrize_parsers(STRUCTURED_SEEDS)
@settings(max_examples=30)
@given(st.data())
def test_parser_raises_only_hemiflow_error_for_mutated_values(parser, directory, data):
    tree, encode = STRUCTURED_SEEDS[parser]
    key_path, value = (
        data.draw(st.sampled_from(list_key_paths(tree)[1:])),
        data.draw(st.sampled_from(EDGE_CASE_VALUES)),
    )
    assert get_error_message(parser, encode(replace_at_key_path(tree, key_path, value)), directory) != ""


MINIMAL_GRAPH = b"nodes: {rows: {type: rows}}\n"


@pytest.mark.parametrize(
    ("parser", "data", "expected_message"),
    [
        (fuzz_targets.fuzz_graph, b"%YAML 1.3\n---\n" + MINIMAL_GRAPH, "not a YAML text file"),
        (fuzz_targets.fuzz_graph, b'a: "\\UFFFFFFFF"', "not a YAML text file"),
        (
            fuzz_targets.fuzz_graph,
            b'params: {out: "a\\0"}\n' + MINIMAL_GRAPH,
            "is not a valid directory path",
        ),
        (fuzz_targets.fuzz_graph, b"include: ~nobody", "There is no graph"),
        (
            fuzz_targets.fuzz_steps_file,
            b"movement,start,end\nrest,0," + b"9" * 400 + b":00",
            "limit for a time",
        ),
        (
            fuzz_targets.fuzz_recording,
            fuzz_targets.pack_records([fuzz_targets.make_seed_records()[0], {"gap": float("inf")}]),
            "corrupt",
        ),
        (
            fuzz_targets.fuzz_recording,
            fuzz_targets.pack_records([fuzz_targets.make_seed_records()[0], {"command": [0, "a", 0, 0, 7]}]),
            "corrupt",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parser_rejects_known_edge_case(parser, data, expected_message, directory):
    assert expected_message in get_error_message(parser, data, directory)
