"""The interface between the tracker and a face mesh model, and the full-mesh pass that is built on it."""

from typing import Protocol

import numpy as np

from hemiflow.face.anatomy import MIRROR_INDICES
from hemiflow.face.tracking.inference import Float32Array
from hemiflow.face.tracking.roi import Points, SquareRoi, apply_affine_transform
from hemiflow.media.color import Pixels
from hemiflow.media.frame import Frame, Matrix


class MeshModel(Protocol):
    """A model that regresses the 478-point face mesh. Implement these members to add one."""

    size: int
    """The side, in pixels, of the square crop that `run` takes."""
    logit_to_start: float
    """The minimum face logit at which tracking starts."""
    logit_to_keep: float
    """The minimum face logit at which tracking continues."""

    def run(self, crop: Pixels, skip_eye_refinement: bool = False) -> tuple[Points, float]:
        """Return the mesh in crop pixels, shape (478, 3), and the face logit.

        Args:
            crop: An RGB image, uint8, shape (size, size, 3).
            skip_eye_refinement: Whether the model may return coarse eyes and brows to save time.
        """

    def read_sides(
        self, frame: Frame, plane_to_image: Matrix, plane_points: Points, midline_x: float
    ) -> tuple[Points, Points]:
        """Predict the eye and the lips of each side from that side's pixels only.

        Args:
            frame: The video frame.
            plane_to_image: The 3 x 3 transform from plane to image coordinates.
            plane_points: The approximate mesh in plane coordinates, shape (478, 2).
            midline_x: The plane x coordinate that separates the halves of the mouth.

        Returns:
            The plane coordinates of `EYES`, shape (2, 76, 2), and of `HALF_LIPS`, shape (2, 44, 2).
        """

    def blendshapes(self, mesh: Points) -> Float32Array | None:
        """Return the `BLENDSHAPES` scores, shape (52,), of `mesh` in image coordinates, or None if unsupported."""


def predict_full_mesh(
    model: MeshModel,
    frame: Frame,
    roi: SquareRoi,
    is_mirrored: bool = False,
    skip_eye_refinement: bool = False,
) -> tuple[Points, float]:
    """Run `model` once on the region `roi` of `frame`.

    With `is_mirrored`, the model's input is mirrored and its output is mapped back, so the points keep their sides.
    `skip_eye_refinement` is passed to `MeshModel.run`.

    Returns:
        The mesh in image coordinates, shape (478, 3), and the face logit.
    """
    crop_to_image = roi.compute_crop_transform(model.size)
    if is_mirrored:
        crop_to_image = crop_to_image @ np.array([[-1, 0, model.size - 1], [0, 1, 0], [0, 0, 1]])
    mesh, logit = model.run(frame.crop(crop_to_image, (model.size, model.size)), skip_eye_refinement)
    mesh[:, :2] = apply_affine_transform(mesh[:, :2], crop_to_image)
    mesh[:, 2] *= roi.side_px / model.size
    return mesh[MIRROR_INDICES] if is_mirrored else mesh, logit
