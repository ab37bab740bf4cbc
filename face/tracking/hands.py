"""Detects occlusion of the face by a hand, under which the mesh models still output plausible landmarks.

A two-stage cascade (BlazePalm, then MediaPipe's hand landmark model) locates 21 hand joints in image coordinates.
A point-in-polygon test compares them with the convex hull of the brows, eyes, nose and lips.
"""

from functools import cached_property
from math import atan2, hypot, inf
from pathlib import Path

import cv2
import numpy as np

from hemiflow.face.anatomy import MESH_TO_68
from hemiflow.face.tracking import model_files
from hemiflow.face.tracking.detector import BlazeDetector, Detection
from hemiflow.face.tracking.inference import InferenceSession
from hemiflow.face.tracking.roi import Points, SquareRoi, apply_affine_transform
from hemiflow.media.frame import Frame

_INNER_FACE_INDICES = MESH_TO_68[17:]
_WRIST_KEYPOINT_INDEX = 0
_MIDDLE_KNUCKLE_KEYPOINT_INDEX = 2
_MIN_HAND_SCORE = 0.6
_FINGER_MARGIN_FRACTION = 0.04
"""Of the face ROI's side, about 10 mm: half a finger's width, or a fingertip's extent beyond its landmark."""

_LOGIT_DROP_THRESHOLD = 3.5
"""The face logit drops by 4 to 15 under a hand, but also with some poses and expressions."""
_MIN_CHECK_INTERVAL_S = 0.1
_MAX_CHECK_INTERVAL_S = 3.0
_OCCLUSION_HOLD_S = 0.3


class HandOcclusionDetector:
    """Runs the hand models periodically, when the face logit drops, and during an occlusion.

    They are rate-limited because one check costs as much as tracking four frames.
    """

    def __init__(self, model_directory: Path) -> None:
        """Use the palm and hand models in `model_directory`."""
        self._model_directory = model_directory
        self._palm_detector = BlazeDetector.load_palm_model(model_directory)
        self.reset_state()

    def reset_state(self) -> None:
        """Clear the logit history and the occlusion state, so that the next frame is checked."""
        self._previous_logit = 0.0
        self._baseline_logit = 0.0
        """The maximum smoothed logit since the last check."""
        self.last_check_time = -inf
        self._last_occlusion_time = inf

    def is_occluded(self, frame: Frame, mesh: Points, logit: float) -> bool:
        """Return whether a hand occludes the face, running the hand models on `frame` if a check is due.

        `mesh`, shape (478, 3), is in image coordinates. `logit` is the face logit of this frame's full-mesh pass.
        """
        # Full-mesh passes alternate between mirrored and unmirrored input, whose logits differ systematically.
        smoothed_logit = (logit + (self._previous_logit or logit)) / 2
        self._previous_logit = logit
        elapsed_s = abs(frame.time - self.last_check_time)
        is_check_due = (
            smoothed_logit < self._baseline_logit - _LOGIT_DROP_THRESHOLD or elapsed_s > _MAX_CHECK_INTERVAL_S
        )
        was_occluded = abs(self.last_check_time - self._last_occlusion_time) < _OCCLUSION_HOLD_S
        if (is_check_due or was_occluded) and elapsed_s > _MIN_CHECK_INTERVAL_S:
            self.last_check_time, self._baseline_logit = frame.time, smoothed_logit
            if self._has_overlapping_hand(frame, mesh):
                self._last_occlusion_time = frame.time
        self._baseline_logit = max(self._baseline_logit, smoothed_logit)
        return abs(self.last_check_time - self._last_occlusion_time) < _OCCLUSION_HOLD_S

    @cached_property
    def _hand_session(self) -> InferenceSession:
        return InferenceSession(self._model_directory / model_files.HAND_LANDMARK_MODEL_FILE)

    def _has_overlapping_hand(self, frame: Frame, mesh: Points) -> bool:
        face_roi = SquareRoi.from_mesh(mesh)
        face_hull = cv2.convexHull(mesh[_INNER_FACE_INDICES, :2].astype(np.float32))
        search_roi = SquareRoi(
            face_roi.x, face_roi.y + 0.2 * face_roi.side_px, 1.4 * face_roi.side_px, face_roi.angle_rad
        )
        # The palm detector has false positives on faces, so the hand model must confirm each detection.
        for palm in self._palm_detector.detect_objects(frame, search_roi)[:3]:
            size_px = self._hand_session.input_shape[1]
            crop_to_image = _compute_hand_roi(palm).compute_crop_transform(size_px)
            coordinates, score, *_ = self._hand_session.run_on_image(
                frame.crop(crop_to_image, (size_px, size_px))
            )
            crop_points = coordinates.reshape(-1, 3)[:, :2].astype(np.float64)
            joints = apply_affine_transform(crop_points, crop_to_image).tolist()
            # The signed distance is positive inside the hull.
            max_distance_px = max(
                cv2.pointPolygonTest(face_hull, joint, measureDist=True) for joint in joints
            )
            if (
                score.item() > _MIN_HAND_SCORE
                and max_distance_px > -_FINGER_MARGIN_FRACTION * face_roi.side_px
            ):
                return True
        return False


def _compute_hand_roi(palm: Detection) -> SquareRoi:
    """Return the hand model's input ROI for `palm`: fingers up, shifted towards them, and 2.6 palm sizes wide."""
    dx, dy = (palm.keypoints[_MIDDLE_KNUCKLE_KEYPOINT_INDEX] - palm.keypoints[_WRIST_KEYPOINT_INDEX]).tolist()
    x, y, *box_size_px = palm.box.tolist()
    shift_factor = max(box_size_px) / 2 / (hypot(dx, dy) + 1e-9)
    return SquareRoi(x + dx * shift_factor, y + dy * shift_factor, 2.6 * max(box_size_px), atan2(dx, -dy))
