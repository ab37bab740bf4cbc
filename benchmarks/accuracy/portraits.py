"""Real face images with warps of known size. Landmarks come from Face Mesh V2, not from the tracker under test."""

from dataclasses import dataclass

import cv2
import numpy as np
from clips import read_rgb_frame

from hemiflow.face.anatomy import LEFT, RIGHT
from hemiflow.face.tracking.detector import BlazeDetector
from hemiflow.face.tracking.mesh_v2 import MeshV2
from hemiflow.face.tracking.model_files import fetch_models
from hemiflow.face.tracking.roi import SquareRoi, apply_affine_transform
from hemiflow.media.frame import Frame

PORTRAIT_SIZE_PX = 448
OUTER_CANTHAL_DISTANCE_MM = 90.0
SIDE_POINTS = {"left": LEFT, "right": RIGHT}
_MIDLINE_INDICES = [10, 151, 9, 8, 168, 6, 197, 195, 5, 4, 1, 2, 164, 0, 17, 152]
_UPPER_FACE_INDICES = [33, 133, 263, 362, 168, 6, 197, 195, 5, 127, 356, 234, 454, 10]
_GRID_X, _GRID_Y = np.meshgrid(*[np.arange(PORTRAIT_SIZE_PX, dtype=np.float32)] * 2)


@dataclass(frozen=True)
class Portrait:
    """A square RGB face `image` of `PORTRAIT_SIZE_PX`, and its (n, 2) `mesh` in pixels."""

    image: np.ndarray
    mesh: np.ndarray

    @classmethod
    def from_clip(cls, data_directory, clip_name, frame_index, reference=None):
        """Crop the face in frame `frame_index` of `data_directory / clip_name`, and remove its roll.

        If `reference` is a portrait of the same subject, register the upper face to it instead.
        """
        frame = Frame.from_rgb(0, read_rgb_frame(data_directory / clip_name, frame_index))
        model = MeshV2(data_directory / "models/face_landmarker.task")
        frame_roi = SquareRoi(frame.width / 2, frame.height / 2, max(frame.width, frame.height))
        detection = BlazeDetector.load_full_range_face_model(fetch_models()).detect_objects(frame, frame_roi)[
            0
        ]
        roi = SquareRoi.from_detection(detection.box, detection.keypoints)
        for _ in range(3):
            crop_to_frame = roi.compute_crop_transform(model.size)
            crop_points = model.run(frame.crop(crop_to_frame, (model.size,) * 2))[0][:, :2]
            mesh = apply_affine_transform(crop_points, crop_to_frame)
            roi = SquareRoi.from_mesh(mesh)
        crop_to_frame = SquareRoi(roi.x, roi.y, 1.25 * roi.side_px, roi.angle_rad).compute_crop_transform(
            PORTRAIT_SIZE_PX
        )
        if reference:
            crop_to_frame[:2] = cv2.estimateAffinePartial2D(
                reference.mesh[_UPPER_FACE_INDICES],
                mesh[_UPPER_FACE_INDICES],
                ransacReprojThreshold=PORTRAIT_SIZE_PX,
            )[0]
        return cls(
            frame.crop(crop_to_frame, (PORTRAIT_SIZE_PX, PORTRAIT_SIZE_PX)),
            apply_affine_transform(mesh, np.linalg.inv(crop_to_frame)),
        )

    @property
    def pixels_per_mm(self):
        """Image scale, assuming that the outer canthi are `OUTER_CANTHAL_DISTANCE_MM` apart."""
        return np.linalg.norm(self.mesh[263] - self.mesh[33]) / OUTER_CANTHAL_DISTANCE_MM

    def composite_halves(self, other, still_side):
        """Return the image of `other`, with `still_side` ("left", "right" or "none") taken from this portrait."""
        if still_side == "none":
            return other.image
        x, y = self.mesh[_MIDLINE_INDICES].T
        left_weight = ((_GRID_X - np.interp(_GRID_Y, y, x)) / (8 * self.pixels_per_mm) + 0.5).clip(0, 1)
        still_weight = (left_weight if still_side == "left" else 1 - left_weight).astype(np.float32)
        return cv2.blendLinear(self.image, other.image, still_weight, 1 - still_weight)

    def raise_brow(self, side, shift_mm):
        """Return the image with the brow on `side` raised by `shift_mm`, stretching the skin below it."""
        points = SIDE_POINTS[side]
        brow_points = self.mesh[np.r_[points.brow_top, points.brow_bottom]]
        lid_y, scale = self.mesh[points.upper_lid, 1].min(), self.pixels_per_mm
        top, bottom = brow_points[:, 1].min() - 2 * scale, self.mesh[points.brow_bottom[2:4], 1].max() + scale
        vertical_weight = np.interp(
            _GRID_Y,
            (top - 30 * scale, top - shift_mm * scale, bottom - shift_mm * scale, lid_y - scale),
            (0, 1, 1, 0),
        )
        left, right = brow_points[:, 0].min(), brow_points[:, 0].max()
        horizontal_weight = np.interp(
            _GRID_X, (left - 12 * scale, left, right, right + 12 * scale), (0, 1, 1, 0)
        )
        return self._warp_upward(shift_mm * scale * vertical_weight * horizontal_weight)

    def raise_mouth_corner(self, side, shift_mm):
        """Return the image with the mouth corner on `side` raised by `shift_mm`, with a raised-cosine falloff."""
        x, y = self.mesh[SIDE_POINTS[side].mouth_corner[0]]
        radius_mm = np.hypot(_GRID_X - x, _GRID_Y - y + shift_mm * self.pixels_per_mm) / self.pixels_per_mm
        return self._warp_upward(
            shift_mm * self.pixels_per_mm * (1 + np.cos(np.interp(radius_mm, (4, 26), (0, np.pi)))) / 2
        )

    def lower_eyelid(self, side, shift_mm):
        """Return the image with the upper eyelid on `side` lowered by `shift_mm` over an unwarped eyeball."""
        points, scale = SIDE_POINTS[side], self.pixels_per_mm
        x, y = self.mesh[np.r_[points.outer_canthus, points.upper_lid, points.inner_canthus]].T
        order = x.argsort()
        shift_px = shift_mm * scale * (1 - np.square((2 * _GRID_X - x.min() - x.max()) / np.ptp(x))).clip(0)
        height_above_margin_mm = (np.interp(_GRID_X, x[order], y[order]) + shift_px - _GRID_Y) / scale
        lid_image = self._warp_upward(-shift_px * np.interp(height_above_margin_mm, (2, 11), (1, 0)))
        lid_alpha = np.interp(height_above_margin_mm, (-1.4, -0.8), (0, 1)).astype(np.float32)
        return cv2.blendLinear(lid_image, self.image, lid_alpha, 1 - lid_alpha)

    def _warp_upward(self, shift_px):
        """Return the image warped upward by the per-pixel displacement field `shift_px`."""
        return cv2.remap(self.image, _GRID_X, (_GRID_Y + shift_px).astype(np.float32), cv2.INTER_CUBIC)
