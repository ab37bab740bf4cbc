"""Per-side landmark regression with Attention Mesh's heads, on crops that exclude the other side of the face.

A model trained on symmetric faces moves a paralyzed side with the healthy one. Here each eye has its own crop, and
each half of the mouth is completed with its mirror image, so no pixel of one side influences the other. The left
side is mirrored to look like a right side, so both have the same model bias.

The heads need only the stem (the layers up to the feature map), which runs on a batch of two small crops. This
costs less than one full-mesh pass. Input and output points are in plane coordinates.
"""

from math import atan2, cos, sin

import cv2
import numpy as np

from hemiflow.face.anatomy import HALF_LIPS, LIPS
from hemiflow.face.tracking.eyelid_refinement import refine_narrow_gaps
from hemiflow.face.tracking.inference import Float32Array, InferenceSession, extract_subgraph
from hemiflow.face.tracking.roi import Points
from hemiflow.media.frame import Frame, Matrix

FEATURE_TENSOR_INDEX = 35
"""The stem's output, which the heads sample: 32 channels at a stride of 4 crop pixels."""
ROI_SCALE_FACTOR = 1.5
"""The size of a head's ROI relative to the bounding box of its landmarks."""
HEAD_OUTPUT_SIZE_PX = 64
"""A head takes 16 x 16 features, and outputs points in pixels of a square with this side."""

_MIRROR_SIGNS = (-1, 1)
"""The factors on x that map the left and the right side to a right side."""

_MAGNIFIED_EYE_ZOOM = (-1.15, 1.4)
"""The x and y zoom of a narrow eye's second pass. It uses the left eye's head, so x is mirrored."""
_MAGNIFIED_EYE_WEIGHT = 0.6
_INNER_CANTHUS_INDEX = 8  # In a row of `EYES`. The outer canthus is at 0.

_MOUTH_CROP_HEIGHT_PX = 40
_MOUTH_CROP_WIDTH_PX = 80
_MIN_MOUTH_UNITS_PER_PX = 1.3
# The indices in `LIPS`, and so in the lip head's output, of each row of `HALF_LIPS`.
_LEFT_LIP_INDICES, _RIGHT_LIP_INDICES = np.argmax(HALF_LIPS[..., None] == LIPS, axis=2)
_CELL_CENTERS = (np.arange(16, dtype=np.float32)[:, None] - 7.5) / 16


class EyeLandmarker:
    """Predicts the eyelid, brow and iris landmarks of each eye from its own 64 x 64 crop."""

    def __init__(self, model: bytes) -> None:
        """Extract the stem and both eye heads from `model`, the content of the Attention Mesh file."""
        self._stem = InferenceSession(
            extract_subgraph(model, 0, [FEATURE_TENSOR_INDEX]),
            (2, HEAD_OUTPUT_SIZE_PX, HEAD_OUTPUT_SIZE_PX, 3),
        )
        self._right_head = InferenceSession(extract_subgraph(model, 200, [687, 690]), (2, 16, 16, 32))
        self._left_head = InferenceSession(extract_subgraph(model, 201, [693]), (2, 16, 16, 32))

    def predict_landmarks(self, frame: Frame, plane_to_image: Matrix, prior_points: Points) -> Points:
        """Return the plane coordinates of `EYES` in `frame`, shape (2, 76, 2).

        Args:
            frame: The video frame.
            plane_to_image: The 3 x 3 transform from plane to image coordinates.
            prior_points: The approximate result, shape (2, 76, 2), which determines the crops.
        """

        def run_head(head: InferenceSession, zoom: tuple[float, float]) -> Points:
            crop_to_plane = np.array(
                [
                    _compute_eye_crop_transform(eye_points, sign, *zoom)
                    for eye_points, sign in zip(prior_points, _MIRROR_SIGNS, strict=True)
                ]
            )
            crop_size_px = (HEAD_OUTPUT_SIZE_PX, HEAD_OUTPUT_SIZE_PX)
            crops = np.array(
                [frame.crop(crop_to_image, crop_size_px) for crop_to_image in plane_to_image @ crop_to_plane]
            )
            outputs = head.run_inference(self._stem.run_on_image(crops)[0])
            crop_points = np.concatenate(outputs, axis=3).reshape(2, -1, 2) - 0.5
            return np.asarray(
                crop_points @ crop_to_plane[:, :2, :2].swapaxes(1, 2) + crop_to_plane[:, None, :2, 2],
                np.float64,
            )

        points = run_head(self._right_head, (1, 1))
        refine_narrow_gaps(
            points, lambda: run_head(self._left_head, _MAGNIFIED_EYE_ZOOM), _MAGNIFIED_EYE_WEIGHT
        )
        return points


class LipLandmarker:
    """Predicts the landmarks of each half of the lips from that half and its mirror image."""

    def __init__(self, model: bytes) -> None:
        """Extract the stem and the lip head from `model`, the content of the Attention Mesh file."""
        self._stem = InferenceSession(
            extract_subgraph(model, 0, [FEATURE_TENSOR_INDEX]),
            (2, _MOUTH_CROP_HEIGHT_PX, _MOUTH_CROP_WIDTH_PX, 3),
        )
        self._head = InferenceSession(extract_subgraph(model, 199, [684]), (2, 16, 16, 32))

    def predict_landmarks(
        self, frame: Frame, plane_to_image: Matrix, prior_points: Points, midline_x: float
    ) -> Points:
        """Return the plane coordinates of `HALF_LIPS` in `frame`, shape (2, 44, 2).

        Args:
            frame: The video frame.
            plane_to_image: The 3 x 3 transform from plane to image coordinates.
            prior_points: The approximate result, shape (2, 44, 2), which determines the crops.
            midline_x: The plane x coordinate about which each half is mirrored.
        """
        crops = np.empty((2, _MOUTH_CROP_HEIGHT_PX, _MOUTH_CROP_WIDTH_PX, 3), np.uint8)
        half_width_px = _MOUTH_CROP_WIDTH_PX // 2
        roi_sizes_cells, output_scales, centers = [], [], []
        box_mins, box_maxes = prior_points.min(axis=1).tolist(), prior_points.max(axis=1).tolist()
        for crop, sign, (left, top), (right, bottom) in zip(
            crops, _MIRROR_SIGNS, box_mins, box_maxes, strict=True
        ):
            width = ROI_SCALE_FACTOR * 2 * max(midline_x - left if sign > 0 else right - midline_x, 5)
            height, center_y = ROI_SCALE_FACTOR * max(bottom - top, 5), (top + bottom) / 2
            units_per_px = max(
                _MIN_MOUTH_UNITS_PER_PX, width / _MOUTH_CROP_WIDTH_PX, height / _MOUTH_CROP_HEIGHT_PX
            )
            origin_x = midline_x - sign * units_per_px * (half_width_px - 0.5)
            origin_y = center_y - units_per_px * (_MOUTH_CROP_HEIGHT_PX - 1) / 2
            crop_to_plane: list[list[float]] = [
                [sign * units_per_px, 0, origin_x],
                [0, units_per_px, origin_y],
                [0, 0, 1],
            ]
            half_crop = frame.crop(plane_to_image @ crop_to_plane, (half_width_px, _MOUTH_CROP_HEIGHT_PX))
            cv2.hconcat([half_crop, cv2.flip(half_crop, 1)], crop)
            roi_sizes_cells.append((width / units_per_px / 4, height / units_per_px / 4))
            # Halved, because each landmark is summed with its mirrored counterpart below.
            output_scales.append([(sign * width / 2 / HEAD_OUTPUT_SIZE_PX, height / 2 / HEAD_OUTPUT_SIZE_PX)])
            centers.append([(midline_x, center_y)])
        (features,) = self._stem.run_on_image(crops)
        samples = _resample_features(features, np.array(roi_sizes_cells, np.float32))
        lip_points = self._head.run_inference(samples)[0].reshape(2, -1, 2) - HEAD_OUTPUT_SIZE_PX / 2
        summed_points = lip_points[:, _RIGHT_LIP_INDICES] + lip_points[:, _LEFT_LIP_INDICES] * (-1, 1)
        return np.asarray(summed_points * output_scales + centers, np.float64)


def _compute_eye_crop_transform(
    eye_points: Points, sign: int, zoom_x: float, zoom_y: float
) -> list[list[float]]:
    """Return the 3 x 3 transform from the crop of one eye and its brow to plane coordinates.

    The crop is the scaled bounding box of `eye_points`, shape (76, 2), aligned with the canthi, mirrored if `sign`
    is -1, and zoomed by `zoom_x` and `zoom_y` about the canthi's midpoint.
    """
    (outer_x, outer_y), (inner_x, inner_y) = eye_points[0].tolist(), eye_points[_INNER_CANTHUS_INDEX].tolist()
    angle_rad = atan2(inner_y - outer_y, sign * (inner_x - outer_x))
    axes = (sign * cos(angle_rad), sin(angle_rad)), (-sign * sin(angle_rad), cos(angle_rad))
    (xx, xy), (yx, yy) = axes
    aligned_points = axes @ eye_points.T
    (left, top), (right, bottom) = aligned_points.min(axis=1).tolist(), aligned_points.max(axis=1).tolist()
    eye_x = (xx * (outer_x + inner_x) + xy * (outer_y + inner_y)) / 2
    eye_y = (yx * (outer_x + inner_x) + yy * (outer_y + inner_y)) / 2
    scale_x = ROI_SCALE_FACTOR * (right - left) / zoom_x / HEAD_OUTPUT_SIZE_PX
    scale_y = ROI_SCALE_FACTOR * (bottom - top) / zoom_y / HEAD_OUTPUT_SIZE_PX
    origin_x = eye_x + ((left + right) / 2 - eye_x) / abs(zoom_x) - scale_x * (HEAD_OUTPUT_SIZE_PX - 1) / 2
    origin_y = eye_y + ((top + bottom) / 2 - eye_y) / zoom_y - scale_y * (HEAD_OUTPUT_SIZE_PX - 1) / 2
    return [
        [xx * scale_x, yx * scale_y, xx * origin_x + yx * origin_y],
        [xy * scale_x, yy * scale_y, xy * origin_x + yy * origin_y],
        [0, 0, 1],
    ]


def _resample_features(features: Float32Array, roi_sizes_cells: Float32Array) -> Float32Array:
    """Resample a centered ROI of each map in `features`, shape (n, h, w, c), to shape (n, 16, 16, c).

    `roi_sizes_cells`, shape (n, 2), holds each ROI's width and height. The interpolation is separable and bilinear.
    """

    def compute_weights(roi_lengths: Float32Array, map_length: int) -> Float32Array:
        cell_offsets = (map_length - 1) / 2 - np.arange(map_length, dtype=np.float32)
        distances = roi_lengths[:, None, None] * _CELL_CENTERS + cell_offsets
        return np.asarray(np.maximum(1 - np.abs(distances), 0), np.float32)

    batch_size, height, width, channel_count = features.shape
    rows = compute_weights(roi_sizes_cells[:, 1], height) @ features.reshape(batch_size, height, -1)
    column_weights = compute_weights(roi_sizes_cells[:, 0], width)[:, None]
    samples: Float32Array = column_weights @ rows.reshape(batch_size, 16, width, channel_count)
    return samples
