"""MediaPipe's Attention Mesh (Grishchenko et al., 2020), the default `MeshModel`.

A backbone maps a 192 x 192 RGB crop to a coarse mesh, shape (468, 3), and a feature map, shape (48, 48, 32). Three
attention heads (lips, right eye, left eye) then refine x and y, each from 16 x 16 bilinear samples of the feature
map in a rotated ROI: a spatial transformer. LiteRT lacks the transformer's three custom operators, so the backbone
and the heads run as separate subgraphs, and the transformer is implemented here in NumPy.
"""

from dataclasses import dataclass
from math import atan2
from pathlib import Path

import numpy as np

from hemiflow.face.anatomy import EYES, HALF_LIPS, LIPS, MESH_POINT_COUNT, Indices
from hemiflow.face.tracking import model_files
from hemiflow.face.tracking.attention_sides import (
    FEATURE_TENSOR_INDEX,
    HEAD_OUTPUT_SIZE_PX,
    ROI_SCALE_FACTOR,
    EyeLandmarker,
    LipLandmarker,
)
from hemiflow.face.tracking.inference import Float32Array, InferenceSession, extract_subgraph
from hemiflow.face.tracking.roi import Points, make_rotation_matrix
from hemiflow.media.color import Pixels
from hemiflow.media.frame import Frame, Matrix

_SAMPLING_GRID = (np.mgrid[:16, :16][::-1].reshape(2, -1).T - 7.5) / 16
"""The cell centers, shape (256, 2), of a 16 x 16 grid on the unit square around the origin."""
_NEIGHBOR_OFFSETS = np.array([[[0, 0]], [[1, 0]], [[0, 1]], [[1, 1]]])


@dataclass(frozen=True)
class _AttentionHead:
    """The subnetwork that refines the landmarks of one region."""

    session: InferenceSession
    point_indices: Indices
    """The mesh indices of the outputs: points of the coarse mesh first, then any iris points."""
    alignment_indices: tuple[int, int]
    """The mesh indices of the two points that define the ROI's x axis."""

    def refine_landmarks(self, features: Float32Array, coarse_mesh: Points, mesh: Points) -> None:
        """Overwrite the region's x and y in `mesh`, shape (478, 3), with the head's prediction.

        The ROI is computed from `coarse_mesh`, shape (468, 3), and sampled from `features`, shape (48, 48, 32).
        Both meshes are in crop pixels.
        """
        dx, dy = coarse_mesh[self.alignment_indices[1], :2] - coarse_mesh[self.alignment_indices[0], :2]
        rotation = make_rotation_matrix(atan2(dy, dx))
        coarse_indices = self.point_indices[self.point_indices < len(coarse_mesh)]
        aligned_points = rotation.T @ coarse_mesh[coarse_indices, :2].T
        box_min, box_max = aligned_points.min(axis=1), aligned_points.max(axis=1)
        center = rotation @ (box_min + box_max) / 2
        axes = rotation * (box_max - box_min) * ROI_SCALE_FACTOR
        samples = _sample_bilinear(features, (center + _SAMPLING_GRID @ axes.T) / 4 - 0.5)
        outputs = self.session.run_inference(samples.reshape(16, 16, -1))
        mesh[self.point_indices, :2] = center + (np.hstack(outputs)[0] / HEAD_OUTPUT_SIZE_PX - 0.5) @ axes.T


class AttentionMesh:
    """The `MeshModel` implementation for Attention Mesh. It has no blendshapes."""

    size = 192
    # Text and patterns reach a logit of 9. Measurable faces exceed 15.
    logit_to_start = 12.0
    logit_to_keep = 3.0

    def __init__(self, model_directory: Path) -> None:
        """Load the model from `model_directory`, and split it into subgraphs by tensor index."""
        model = (model_directory / model_files.MESH_MODEL_FILE).read_bytes()
        self._backbone = InferenceSession(extract_subgraph(model, 0, [186, FEATURE_TENSOR_INDEX, 710]))
        self._heads = (
            _AttentionHead(InferenceSession(extract_subgraph(model, 199, [697])), LIPS, (61, 291)),
            _AttentionHead(InferenceSession(extract_subgraph(model, 200, [700, 703])), EYES[1], (33, 133)),
            _AttentionHead(
                InferenceSession(extract_subgraph(model, 201, [704, 707])),
                np.r_[EYES[0, :-5], 473:478],
                (362, 263),
            ),
        )
        self._eye_landmarker = EyeLandmarker(model)
        self._lip_landmarker = LipLandmarker(model)

    def run(self, crop: Pixels, skip_eye_refinement: bool = False) -> tuple[Points, float]:
        """Implement `MeshModel.run`. With `skip_eye_refinement`, only the lip head runs after the backbone."""
        coordinates, features, logit = self._backbone.run_on_image(crop)
        coarse_mesh = coordinates.reshape(-1, 3).astype(np.float64)
        mesh = np.empty((MESH_POINT_COUNT, 3))
        mesh[: len(coarse_mesh)] = coarse_mesh
        # The coarse mesh has no irises, so they are initialized to the centroid of the 16 eyelid points.
        mesh[EYES[:, -5:]] = coarse_mesh[EYES[:, :16]].sum(axis=1, keepdims=True) / 16
        for head in self._heads[: 1 if skip_eye_refinement else None]:
            head.refine_landmarks(features[0], coarse_mesh, mesh)
        mesh[:, :2] -= 0.5
        return mesh, logit.item()

    def read_sides(
        self, frame: Frame, plane_to_image: Matrix, plane_points: Points, midline_x: float
    ) -> tuple[Points, Points]:
        """Implement `MeshModel.read_sides` by running the attention heads on a separate crop of each side."""
        eyes = self._eye_landmarker.predict_landmarks(frame, plane_to_image, plane_points[EYES])
        half_lips = self._lip_landmarker.predict_landmarks(
            frame, plane_to_image, plane_points[HALF_LIPS], midline_x
        )
        return eyes, half_lips

    def blendshapes(self, mesh: Points) -> None:
        """Return None for any `mesh`: this model has no blendshapes."""
        return None


def _sample_bilinear(features: Float32Array, points: Points) -> Float32Array:
    """Interpolate `features`, shape (s, s, c), at the (x, y) `points`, shape (n, 2), with zero padding.

    The result has shape (n, 1, c).
    """
    map_size = len(features)
    neighbors = np.floor(points) + _NEIGHBOR_OFFSETS
    axis_weights = (1 - np.abs(points - neighbors)) * ((neighbors >= 0) & (neighbors < map_size))
    neighbor_features = features.reshape(map_size * map_size, -1).take(
        (neighbors @ (1, map_size)).astype(np.intp).T, axis=0, mode="clip"
    )
    weights = (axis_weights[..., 0] * axis_weights[..., 1]).T[:, None].astype(np.float32)
    return np.asarray(weights @ neighbor_features, np.float32)
