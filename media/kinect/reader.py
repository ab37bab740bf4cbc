"""Polls a Kinect for the duration of a run, and reports positioning hints in the source's state."""

import time
from collections.abc import Iterator
from math import inf

from hemiflow.engine.context import Context
from hemiflow.engine.errors import InputError
from hemiflow.engine.items import Gap
from hemiflow.engine.runtime.timeline import LiveTimeline
from hemiflow.media.kinect.sensor import KinectDevice, SensorCapture

STARTUP_TIMEOUT_S = 10.0
"""The maximum wait for the first frame. A sensor takes a few seconds to start."""

_POLL_INTERVAL_S = 0.003
_DISCONNECTED_POLL_INTERVAL_S = 0.05
_FRAME_TIMEOUT_S = 1.0
_STATE_DEBOUNCE_S = 0.5
_LOW_LIGHT_FRAME_INTERVAL_S = 0.05
"""In low light the color camera halves its frame rate to 15 fps, which exceeds this interval."""
_CONNECTION_CHECKLIST = "its power supply and its USB 3 cable"


class KinectReader:
    """Polls `sensor` until `context` stops, and updates the state of the source node `node_name`."""

    def __init__(self, sensor: KinectDevice, node_name: str, context: Context) -> None:
        self._sensor, self._node_name, self._context = sensor, node_name, context
        self._timeline = LiveTimeline(context.clock)
        self._pending_state, self._pending_since_s = "", -inf

    def iter_captures(self) -> Iterator[tuple[float, SensorCapture] | Gap]:
        """Yield each capture, preceded by its run time in seconds, and a `Gap` at each discontinuity.

        Raises:
            InputError: No first capture arrived within `STARTUP_TIMEOUT_S`. Later outages have no timeout.
        """
        last_capture_time, has_started = time.monotonic(), False
        self._set_state("opening")
        while not self._context.stopping.is_set():
            if capture := self._sensor.poll_capture():
                time_s, is_discontinuous = self._timeline.map_timestamp(capture.timestamp)
                if is_discontinuous:
                    yield Gap(time_s, "reconnected")
                self._update_live_state(time_s, capture, skip_debounce=is_discontinuous or not has_started)
                yield time_s, capture
                last_capture_time, has_started = time.monotonic(), True
                continue
            is_connected, idle_s = self._sensor.is_connected(), time.monotonic() - last_capture_time
            if not has_started and idle_s > STARTUP_TIMEOUT_S:
                cause = (
                    f"The Kinect sent no frame within {STARTUP_TIMEOUT_S:g} s"
                    if is_connected
                    else "No Kinect was found"
                )
                raise InputError(
                    f"{cause}. Check {_CONNECTION_CHECKLIST}, and run the SDK's Kinect Configuration Verifier."
                )
            if has_started and (not is_connected or idle_s > _FRAME_TIMEOUT_S):
                # The SDK reconnects automatically, and the interfaces stay valid.
                self._timeline.mark_discontinuity()
                self._set_state(f"reconnecting (check {_CONNECTION_CHECKLIST})")
            # On Windows, the timer resolution of `stopping.wait` would add half a frame interval.
            time.sleep(_POLL_INTERVAL_S if is_connected else _DISCONNECTED_POLL_INTERVAL_S)

    def _update_live_state(self, time_s: float, capture: SensorCapture, *, skip_debounce: bool) -> None:
        """Set the state to "live" with any hints, debounced so that a transient condition is not reported."""
        selector, hints = self._sensor.subject_selector, []
        if selector.tracking_id is None and selector.bystander_ids:
            hints.append("the subject has left; anyone else must step out of view and back to be measured")
        elif selector.tracking_id is None:
            hints.append("step back until the Kinect sees your upper body, and raise your hands")
        elif capture.head is None:
            hints.append("face the Kinect, with nothing over your face")
        if capture.interval_s > _LOW_LIGHT_FRAME_INTERVAL_S:
            hints.append("add light, as the camera has slowed to 15 frames a second")
        state = f"live ({'; '.join(hints)})" if hints else "live"
        if state != self._pending_state:
            self._pending_state, self._pending_since_s = state, time_s
        if skip_debounce or time_s - self._pending_since_s >= _STATE_DEBOUNCE_S:
            self._set_state(state)

    def _set_state(self, state: str) -> None:
        self._context.set_source_state(self._node_name, state)
