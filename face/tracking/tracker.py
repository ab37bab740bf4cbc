"""Single-subject face tracking: detection, landmark tracking, and re-identification after a loss.

The detector searches for the subject only while no face is tracked. Tracking stops when the mesh model's face logit
drops or the appearance no longer matches, and resumes only on a face that matches the subject's gallery. The result
is a `Face`, whose mesh, shape (478, 3), is in image coordinates.
"""

from math import exp, inf
from pathlib import Path

import numpy as np

from hemiflow.face.anatomy import MESH_TO_68
from hemiflow.face.face import Face
from hemiflow.face.head_frame import HeadFrame
from hemiflow.face.tracking.attention_mesh import AttentionMesh
from hemiflow.face.tracking.cheeks import CheekContourTracker
from hemiflow.face.tracking.face_search import FaceLocator
from hemiflow.face.tracking.hands import HandOcclusionDetector
from hemiflow.face.tracking.landmark_tracker import LandmarkTracker
from hemiflow.face.tracking.mesh_model import MeshModel, predict_full_mesh
from hemiflow.face.tracking.mesh_v2 import MeshV2
from hemiflow.face.tracking.model_files import fetch_models
from hemiflow.face.tracking.reidentification import AppearanceDescriptor, AppearanceGallery
from hemiflow.face.tracking.roi import SquareRoi
from hemiflow.face.validity import Fault, find_fault
from hemiflow.media.frame import Frame

_INNER_FACE_INDICES = MESH_TO_68[17:]
_REFERENCE_SELECTION_WINDOW_S = 1.0  # From the first valid face.
_MIN_YAW_IMPROVEMENT_DEG = 6.0  # For a frame to replace the reference.


class FaceTracker:
    """Tracks one subject: the top-ranked face, by size and centrality, of the first frame that contains any."""

    def __init__(self, model: Path | None = None) -> None:
        """Load the models, downloading the default ones on first use.

        Args:
            model: The path of Google's `face_landmarker.task`, for Face Mesh V2 and its blendshapes. None selects
                Attention Mesh.

        Raises:
            ModelError: A model file is missing or corrupt, or cannot be downloaded.
        """
        model_directory = fetch_models()
        self._model: MeshModel = AttentionMesh(model_directory) if model is None else MeshV2(model)
        self._face_locator = FaceLocator(model_directory)
        self._hand_detector = HandOcclusionDetector(model_directory)
        self.forget()

    def forget(self) -> None:
        """Discard the subject and all tracking state, because the next frame is unrelated to the previous ones."""
        self._gallery: AppearanceGallery | None = None
        self._landmark_tracker: LandmarkTracker | None = None
        self._subject_roi: SquareRoi | None = None
        self._first_valid_time, self._reference_yaw_deg = inf, inf
        self._face_locator.reset_state()
        self._hand_detector.reset_state()
        self.reset()

    def reset(self) -> None:
        """Detect the same subject again in the next frame. Call this after a gap in the video."""
        self._is_tracking = False

    def track(self, frame: Frame) -> Face:
        """Return the subject's face in `frame`, or a missing face. Frames must be passed in time order."""
        continued_tracker = self._continue_tracking(frame)
        landmark_tracker = continued_tracker or self._detect_subject(frame)
        self._is_tracking = landmark_tracker is not None
        if landmark_tracker is None:
            return Face.make_missing(frame.time)
        if landmark_tracker.has_full_mesh_pass:
            self._sharpness, self._contrast = landmark_tracker.aligned_crop.compute_sharpness_and_contrast()
            has_hand = self._hand_detector.is_occluded(frame, landmark_tracker.mesh, landmark_tracker.logit)
            self._is_occluded = has_hand or landmark_tracker.has_occluded_feature()
            if continued_tracker and self._subject_roi:
                self._face_locator.update_bystanders(
                    frame, self._subject_roi, is_deferrable=self._hand_detector.last_check_time == frame.time
                )
        face = self._build_face(frame, landmark_tracker)
        is_selecting_reference = frame.time - self._first_valid_time < _REFERENCE_SELECTION_WINDOW_S
        if (
            is_selecting_reference
            and self._select_reference(face)
            and landmark_tracker.reference_time != frame.time
        ):
            self._landmark_tracker = LandmarkTracker(
                self._model, frame, SquareRoi.from_mesh(landmark_tracker.mesh)
            )
            return self._build_face(frame, self._landmark_tracker)
        return face

    def _continue_tracking(self, frame: Frame) -> LandmarkTracker | None:
        """Track the current face into `frame`. Return its tracker, or None if there is no face or it is lost."""
        if not (self._is_tracking and self._landmark_tracker and self._gallery):
            return None
        self._landmark_tracker.track_frame(frame)
        if self._landmark_tracker.has_full_mesh_pass:
            if self._landmark_tracker.logit < self._model.logit_to_keep:
                return None
            descriptor = AppearanceDescriptor.from_frame(frame, self._landmark_tracker.mesh)
            if not self._gallery.is_track_match(descriptor):
                return None
            self._gallery.add_descriptor(descriptor)
            self._subject_roi = SquareRoi.from_mesh(self._landmark_tracker.mesh)
        return self._landmark_tracker

    def _detect_subject(self, frame: Frame) -> LandmarkTracker | None:
        """Search `frame` for the subject, and start or resume tracking. Return the tracker, or None on no match."""
        for roi in self._face_locator.iter_candidates(frame, self._subject_roi):
            mesh, logit = predict_full_mesh(self._model, frame, roi)
            if logit > 0:
                mesh, logit = predict_full_mesh(self._model, frame, SquareRoi.from_mesh(mesh))
            if logit < self._model.logit_to_start:
                continue
            descriptor = AppearanceDescriptor.from_frame(frame, mesh)
            self._gallery = self._gallery or AppearanceGallery(descriptor)
            if self._gallery.is_gallery_match(descriptor):
                self._gallery.add_descriptor(descriptor)
                self._subject_roi = SquareRoi.from_mesh(mesh)
                if self._landmark_tracker:
                    self._landmark_tracker.track_frame(frame, self._subject_roi)
                else:
                    self._landmark_tracker = LandmarkTracker(self._model, frame, self._subject_roi)
                return self._landmark_tracker
        return None

    def _select_reference(self, face: Face) -> bool:
        """Return whether `face` becomes the reference, and if so record its yaw.

        It does if it is the first valid face, or is valid and clearly more frontal than the current reference.
        """
        aligned_face = HeadFrame().place(face)
        if (
            find_fault(face, aligned_face) is not Fault.NONE
            or abs(aligned_face.yaw_deg) > self._reference_yaw_deg - _MIN_YAW_IMPROVEMENT_DEG
        ):
            return False
        self._first_valid_time = min(self._first_valid_time, face.time)
        self._reference_yaw_deg = abs(aligned_face.yaw_deg)
        return True

    def _build_face(self, frame: Frame, landmark_tracker: LandmarkTracker) -> Face:
        inner_points = landmark_tracker.mesh[_INNER_FACE_INDICES, :2]
        is_outside = np.any((inner_points < 0) | (inner_points > (frame.width - 1, frame.height - 1)), axis=1)
        if landmark_tracker.reference_time == frame.time:
            self._cheek_tracker = CheekContourTracker(frame, landmark_tracker.mesh)
        cheek_left, cheek_right = self._cheek_tracker.measure_displacements(frame, landmark_tracker.mesh)
        return Face(
            frame.time,
            landmark_tracker.mesh.astype(np.float32),
            confidence=1 / (1 + exp(-landmark_tracker.logit)),
            sharpness=self._sharpness,
            contrast=self._contrast,
            in_view=1 - int(np.count_nonzero(is_outside)) / len(inner_points),
            covered=float(self._is_occluded),
            reference_time=landmark_tracker.reference_time,
            blendshapes=self._model.blendshapes(landmark_tracker.mesh),
            cheek_left=cheek_left,
            cheek_right=cheek_right,
        )
