"""Probe node with which `fleet_load.py` matches each result to the publisher's frame."""

from time import monotonic

from hemiflow import Frame, Node, Signal, Stream

FRAME_NUMBER_BITS = 9
BLOCK_SIZE_PX = 16


class FrameNumberProbe(Node):
    """Decodes the binary frame number in the top left corner of `frame`, and emits it with the monotonic time.

    The `result` input is unused: it schedules this node after the graph's last measure of the frame.
    """

    inputs = {"frame": Frame, "result": Signal}

    def connect(self, frame, result):
        return Stream.of_signals([("number", ""), ("completion_time", "s")])

    def process(self, frame, result):
        if frame:
            center_px = BLOCK_SIZE_PX // 2
            end_px = FRAME_NUMBER_BITS * BLOCK_SIZE_PX
            block_lumas = frame.planes[0][center_px, center_px:end_px:BLOCK_SIZE_PX].tolist()
            frame_number = sum(1 << bit for bit, luma in enumerate(block_lumas) if luma > 128)
            return Signal(frame.time, [frame_number, monotonic()])
