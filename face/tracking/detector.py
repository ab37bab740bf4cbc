"""BlazeFace and BlazePalm: single-shot detectors (SSD) of faces and palms.

The network regresses a box, keypoints and a logit for each anchor of a square crop. Predictions above the score
threshold are merged by weighted non-maximum suppression, and returned in image coordinates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from pathlib import Path

import numpy as np

from hemiflow.face.tracking import model_files
from hemiflow.face.tracking.inference import InferenceSession
from hemiflow.face.tracking.roi import Points, SquareRoi, apply_affine_transform
from hemiflow.media.frame import Frame

_NMS_IOU_THRESHOLD = 0.3


@dataclass(frozen=True, slots=True)
class Detection:
    """One detected face or palm, in image coordinates."""

    box: Points
    """Center x, center y, width and height, shape (4,)."""
    keypoints: Points
    """Shape (k, 2). A face's first two are its right and its left eye."""


class BlazeDetector:
    """A BlazeFace or BlazePalm detector, which loads its model on first use."""

    def __init__(
        self,
        model_path: Path,
        anchor_grids: Sequence[tuple[int, int]],
        min_score: float,
        black_level: float = -1,
    ) -> None:
        """Generate the anchors.

        Args:
            model_path: The TFLite file.
            anchor_grids: For each feature map, its cells per side and its anchors per cell.
            min_score: The detection threshold, between 0 and 1.
            black_level: The model's input value for black. White is 1.
        """
        self._model_path = model_path
        self._min_logit = log(min_score / (1 - min_score))
        self._black_level = black_level
        self._anchors = np.concatenate(
            [
                (np.mgrid[:grid_size, :grid_size][::-1].reshape(2, -1).T.repeat(anchor_count, 0) + 0.5)
                / grid_size
                for grid_size, anchor_count in anchor_grids
            ]
        )

    @classmethod
    def load_short_range_face_model(cls, model_directory: Path) -> "BlazeDetector":
        """Return the detector of large faces (128 x 128 input) from `model_directory`."""
        return cls(model_directory / model_files.SHORT_RANGE_DETECTOR_FILE, [(16, 2), (8, 6)], min_score=0.5)

    @classmethod
    def load_full_range_face_model(cls, model_directory: Path) -> "BlazeDetector":
        """Return the detector that also finds small faces (192 x 192 input) from `model_directory`."""
        return cls(model_directory / model_files.FULL_RANGE_DETECTOR_FILE, [(48, 1)], min_score=0.6)

    @classmethod
    def load_palm_model(cls, model_directory: Path) -> "BlazeDetector":
        """Return the palm detector (192 x 192 input) from `model_directory`."""
        model_path = model_directory / model_files.PALM_DETECTOR_FILE
        return cls(model_path, [(24, 2), (12, 6)], min_score=0.35, black_level=0)

    @cached_property
    def _session(self) -> InferenceSession:
        return InferenceSession(self._model_path)

    def release_model(self) -> None:
        """Free the model's memory. The next `detect_objects` call reloads it."""
        vars(self).pop("_session", None)

    def detect_objects(self, frame: Frame, roi: SquareRoi) -> list[Detection]:
        """Return the detections in the region `roi` of `frame`, in descending order of score."""
        size_px = self._session.input_shape[1]
        crop_to_image = roi.compute_crop_transform(size_px)
        crop = frame.crop(crop_to_image, (size_px, size_px))
        regressions, logits = self._session.run_on_image(crop, self._black_level)
        anchor_indices = np.flatnonzero(logits.ravel() > self._min_logit)
        prediction_shape = (len(anchor_indices), regressions.shape[2] // 2, 2)
        predictions = regressions[0, anchor_indices].reshape(prediction_shape).astype(np.float64)
        # The center and the keypoints are relative to the anchor, but the box size is not.
        box_sizes = predictions[:, 1].copy()
        predictions += self._anchors[anchor_indices, None] * size_px - 0.5
        predictions[:, 1] = box_sizes
        scores = 1 / (1 + np.exp(-logits.ravel()[anchor_indices].astype(np.float64)))
        return [
            Detection(
                np.r_[
                    apply_affine_transform(prediction[0], crop_to_image),
                    prediction[1] * roi.side_px / size_px,
                ],
                apply_affine_transform(prediction[2:], crop_to_image),
            )
            for prediction in _apply_weighted_nms(predictions, scores)
        ]


def _apply_weighted_nms(predictions: Points, scores: Points) -> list[Points]:
    """Replace each cluster of overlapping `predictions` by its mean, weighted by `scores`, shape (n,).

    `predictions` has shape (n, 2 + k, 2): the box center, the box size, and k keypoints.
    """
    merged_predictions = []
    while len(scores):
        best_index = scores.argmax()
        box_mins = predictions[:, 0] - predictions[:, 1] / 2
        box_maxes = predictions[:, 0] + predictions[:, 1] / 2
        areas = predictions[:, 1].prod(axis=1)
        overlaps = np.minimum(box_maxes, box_maxes[best_index]) - np.maximum(box_mins, box_mins[best_index])
        intersections = overlaps.clip(0).prod(axis=1)
        is_in_cluster = intersections > _NMS_IOU_THRESHOLD * (areas + areas[best_index] - intersections)
        is_in_cluster[best_index] = True
        merged_predictions.append(
            np.average(predictions[is_in_cluster], axis=0, weights=scores[is_in_cluster])
        )
        predictions, scores = predictions[~is_in_cluster], scores[~is_in_cluster]
    return merged_predictions
