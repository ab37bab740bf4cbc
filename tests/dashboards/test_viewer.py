"""A viewer's bounded outbox."""

import asyncio

from hemiflow.dashboards import protocol
from hemiflow.dashboards.viewer import MAX_QUEUED_EVENTS, Viewer


def test_viewer_reports_lost_event_count_after_queue_overflow():
    async def read_after_overflow():
        viewer = Viewer()
        for number in range(MAX_QUEUED_EVENTS + 7):
            viewer.send_event(protocol.Message({"type": "event", "number": number}))
        return [(await viewer.get_next_message()).content for _ in range(2)]

    assert asyncio.run(read_after_overflow()) == [
        {"type": "lost", "events": 7},
        {"type": "event", "number": 7},
    ]
