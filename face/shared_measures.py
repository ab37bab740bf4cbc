"""Calibrates and measures each face stream once, for all of its consumers."""

from collections import deque

from hemiflow.face.face import Face
from hemiflow.face.measures import FacialMeasures, MeasuredFace


class MeasuresSubscription:
    """One consumer's access to a shared `FacialMeasures`. It is not thread-safe.

    The first subscription to receive a face measures it, and queues the result for the others. Each must
    receive every face of the stream, in order, or its queue grows without bound.
    """

    def __init__(self, measures: FacialMeasures, queues: list[deque[MeasuredFace]]) -> None:
        """Subscribe to `measures`, by adding a queue to `queues`, which all its subscriptions share."""
        self._measures, self._queues = measures, queues
        # A queue and not the latest result alone, since a node may emit several faces in one pass.
        self._queue: deque[MeasuredFace] = deque()
        queues.append(self._queue)

    def measure_face(self, face: Face) -> MeasuredFace:
        """Return the measurement of `face`, which is shared and must not be modified."""
        while self._queue:
            if (measured_face := self._queue.popleft()).face is face:
                return measured_face
        measured_face = self._measures.measure_face(face)
        for queue in self._queues:
            if queue is not self._queue:
                queue.append(measured_face)
        return measured_face

    def reset_calibration(self) -> None:
        """Discard the shared calibration, because the next face is another subject's."""
        self._measures.reset_calibration()


class MeasuresRegistry:
    """One `FacialMeasures` for each combination of face stream and pupil distance in a run."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, float | None], tuple[FacialMeasures, list[deque[MeasuredFace]]]] = {}

    def subscribe(self, stream_name: str, pupil_distance_mm: float | None) -> MeasuresSubscription:
        """Subscribe to the stream `stream_name` at the scale of `pupil_distance_mm`, or None to estimate it.

        Raises `SettingError` if `pupil_distance_mm` is out of range.
        """
        key = stream_name, pupil_distance_mm
        if key not in self._entries:
            self._entries[key] = FacialMeasures(pupil_distance_mm), []
        return MeasuresSubscription(*self._entries[key])

    def subscribe_at_any_scale(self, stream_name: str) -> MeasuresSubscription:
        """Subscribe to the first calibration of the stream `stream_name`, or else to one with an estimated scale."""
        distances_mm = (distance_mm for name, distance_mm in self._entries if name == stream_name)
        return self.subscribe(stream_name, next(distances_mm, None))
