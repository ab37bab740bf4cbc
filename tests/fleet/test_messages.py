"""Encoding and decoding of the messages between a supervisor and its worker."""

import logging
from typing import get_args

from hemiflow.fleet import messages

TOKEN = "secret-token"
SAMPLE_MESSAGES = [
    messages.StartRun("room", None, "monitor", {"source": TOKEN}, {"PASSWORD": TOKEN}, "home", "out", 3.0),
    messages.StopRun(),
    messages.OpenChannel(1, "viewer", ["hemiflow.v1.json"], [], TOKEN),
    messages.ChannelData(1, {"type": "websocket.send", "text": TOKEN, "bytes": b"\xff"}),
    messages.ChannelAck(1, 16_384),
    messages.CloseChannel(1),
    messages.WorkerHealth(loop_count=3, is_paced=True, delay_s=0.02, processed_frame_count=2),
    messages.LogMessage(logging.INFO, "camera: live"),
    messages.LinkAnnouncement("Watch", TOKEN),
    messages.ReportUpdate("2027-01-01_09-00-00", [b"<html>", b"{}"]),
    messages.RunOutcome("failed", "No camera.", is_input_error=True),
]


def test_samples_cover_every_message_class():
    assert set(map(type, SAMPLE_MESSAGES)) == set(get_args(messages.FleetMessage))


def test_decoder_restores_messages_from_single_bytes():
    data = b"".join(map(messages.encode_message, SAMPLE_MESSAGES))
    decoder = messages.MessageDecoder()
    assert [message for byte in data for message in decoder.decode_bytes(bytes([byte]))] == SAMPLE_MESSAGES


def test_repr_omits_secrets():
    assert TOKEN not in repr(SAMPLE_MESSAGES)
