"""Coarse-to-fine face search with BlazeFace, and tracking of bystanders by center distance.

The search covers the full frame, then the neighborhood of the subject's last ROI if that was small, then a 3 x 3
grid of overlapping tiles. All ROIs are in image coordinates, and their distances are in ROI side lengths.
"""

from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path

from hemiflow.face.tracking.detector import BlazeDetector
from hemiflow.face.tracking.roi import SquareRoi
from hemiflow.media.frame import Frame

_DUPLICATE_DISTANCE_THRESHOLD = 0.3  # In ROI side lengths.
_BYSTANDER_SCAN_INTERVAL_S = 1.0
_MAX_SCAN_DEFERRAL_S = 0.5
_BYSTANDER_TIMEOUT_S = 3.0
_TILE_POSITIONS = list(product((0, 0.5, 1), repeat=2))


class FaceLocator:
    """Proposes face ROIs that may be the subject's, excluding known bystanders."""

    def __init__(self, model_directory: Path) -> None:
        """Use the face detectors in `model_directory`."""
        self._short_range_detector = BlazeDetector.load_short_range_face_model(model_directory)
        self._full_range_detector = BlazeDetector.load_full_range_face_model(model_directory)
        self.reset_state()

    def reset_state(self) -> None:
        """Clear the bystanders, and make the next search cover all tiles."""
        self._bystanders: list[tuple[SquareRoi, float]] = []
        """Each bystander's ROI and the time of its last detection."""
        self._last_scan_time: float | None = None
        self._tile_positions = cycle(_TILE_POSITIONS)
        self._is_first_search = True

    def iter_candidates(self, frame: Frame, last_subject_roi: SquareRoi | None) -> Iterator[SquareRoi]:
        """Yield the face ROIs in `frame` that match no bystander. Each search stage runs only when it is reached.

        Within a stage, large and central faces come first. `last_subject_roi` is None if there is no subject yet.
        """
        frame_roi = _make_full_frame_roi(frame)
        stages = [[(self._full_range_detector, frame_roi), (self._short_range_detector, frame_roi)]]
        if last_subject_roi and last_subject_roi.side_px < frame_roi.side_px / 6:
            neighborhood = SquareRoi(last_subject_roi.x, last_subject_roi.y, last_subject_roi.side_px * 3)
            stages.append([(self._full_range_detector, neighborhood)])
        # A photo is searched only once, so it needs all tiles. A video amortizes them over its frames.
        positions = _TILE_POSITIONS if self._is_first_search else [next(self._tile_positions)]
        tiles = dict.fromkeys(_make_tile_roi(frame, *position) for position in positions)
        stages.append([(self._full_range_detector, tile) for tile in tiles])
        self._is_first_search = False
        for stage in stages:
            face_rois: list[SquareRoi] = []
            for detector, search_roi in stage:
                face_rois += [
                    roi
                    for roi in _detect_faces(detector, frame, search_roi)
                    if not _is_duplicate(roi, face_rois)
                ]
            face_rois = [
                roi for roi in face_rois if not self._match_bystander(roi, frame.time, last_subject_roi)
            ]
            yield from sorted(
                face_rois, key=lambda roi: roi.side_px * (frame_roi.compute_relative_distance(roi) / 2 - 1)
            )

    def update_bystanders(self, frame: Frame, subject_roi: SquareRoi, *, is_deferrable: bool) -> None:
        """If a scan is due, record every face in `frame` other than `subject_roi` as a bystander.

        A face that is visible together with the subject is another person, however similar its appearance.
        `is_deferrable` postpones the scan by up to 0.5 s. Set it for a frame that was already expensive, to limit the
        worst-case latency of a live run.
        """
        interval_s = _BYSTANDER_SCAN_INTERVAL_S + _MAX_SCAN_DEFERRAL_S * is_deferrable
        if self._last_scan_time is None or abs(frame.time - self._last_scan_time) >= interval_s:
            self._last_scan_time = frame.time
            self._short_range_detector.release_model()
            face_rois = _detect_faces(self._full_range_detector, frame, _make_full_frame_roi(frame))
            self._bystanders = [
                (roi, frame.time) for roi in face_rois if not _is_duplicate(roi, [subject_roi])
            ]

    def _match_bystander(self, face_roi: SquareRoi, time: float, subject_roi: SquareRoi | None) -> bool:
        """Return whether `face_roi` matches a bystander that is nearer than `subject_roi`, and update that one."""
        max_distance = 2 * _DUPLICATE_DISTANCE_THRESHOLD
        if subject_roi:
            max_distance = min(max_distance, face_roi.compute_relative_distance(subject_roi))
        for index, (bystander_roi, detection_time) in enumerate(self._bystanders):
            is_recent = abs(time - detection_time) < _BYSTANDER_TIMEOUT_S
            if is_recent and face_roi.compute_relative_distance(bystander_roi) < max_distance:
                self._bystanders[index] = (face_roi, time)
                return True
        return False


def _detect_faces(detector: BlazeDetector, frame: Frame, search_roi: SquareRoi) -> list[SquareRoi]:
    return [
        SquareRoi.from_detection(detection.box, detection.keypoints)
        for detection in detector.detect_objects(frame, search_roi)
    ]


def _is_duplicate(roi: SquareRoi, known_rois: list[SquareRoi]) -> bool:
    return any(
        known_roi.compute_relative_distance(roi) < _DUPLICATE_DISTANCE_THRESHOLD for known_roi in known_rois
    )


def _make_full_frame_roi(frame: Frame) -> SquareRoi:
    return SquareRoi((frame.width - 1) / 2, (frame.height - 1) / 2, max(frame.width, frame.height))


def _make_tile_roi(frame: Frame, x_fraction: float, y_fraction: float) -> SquareRoi:
    """Return a tile of `frame`. Fractions of 0 align it with the top left corner, and 1 with the bottom right."""
    side_px = max(frame.width, frame.height) * 0.4
    x = side_px / 2 + x_fraction * (frame.width - side_px)
    y = side_px / 2 + y_fraction * (frame.height - side_px)
    return SquareRoi(x, y, side_px)
