"""Encoding and parsing of protocol messages."""

import json

import msgpack
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from hemiflow.dashboards import protocol


def test_json_and_msgpack_encode_numpy_values_identically():
    message = {
        "a": np.float32(1.5),
        "b": np.int64(2),
        "c": np.bool_(True),
        "d": np.array([[1, np.inf]]),
        "e": [np.float64("nan")],
        "f": np.arange(2),
    }
    expected = {"a": 1.5, "b": 2, "c": True, "d": [[1, None]], "e": [None], "f": [0, 1]}
    assert json.loads(protocol.to_json(message)) == msgpack.unpackb(protocol.to_msgpack(message)) == expected


request_keys = st.sampled_from(["type", "stream", "channels", "rate", "history", "name", "text"])
scalar_values = st.none() | st.floats() | st.integers(-9, 9) | st.sampled_from(["subscribe", "command", "*"])


@example("[" * 16_000)
@example(b"\x91" * 16_000)
@example(b"\xdd\xff\xff\xff\xff")
@example(b"\x81\xa4type\xd7\xff" + b"\xff" * 8)
@example('{"type": "command", "name": "note", "text": "\\ud800"}')
@given(
    st.binary(max_size=20)
    | st.dictionaries(request_keys, scalar_values | st.lists(scalar_values)).map(msgpack.packb)
)
def test_parse_request_returns_request_or_raises_protocol_error_for_any_input(data):
    try:
        assert protocol.parse_request(data).type in ("subscribe", "unsubscribe", "command")
    except protocol.ProtocolError as error:
        assert str(error)
