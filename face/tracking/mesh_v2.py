"""Face Mesh V2 and its blendshape model, from Google's `face_landmarker.task`.

The network regresses all 478 points from a 256 x 256 RGB crop, and has no per-region heads. To make the sides
independent, it runs once per side, on that half of the face completed with its mirror image.
"""

import zipfile
from pathlib import Path

import numpy as np

from hemiflow.engine.errors import ModelError
from hemiflow.face.anatomy import EYES, HALF_LIPS, MIRROR_INDICES, parse_indices
from hemiflow.face.tracking.eyelid_refinement import refine_narrow_gaps
from hemiflow.face.tracking.inference import Float32Array, InferenceSession
from hemiflow.face.tracking.roi import Points, SquareRoi, apply_affine_transform
from hemiflow.media.color import Pixels
from hemiflow.media.frame import Frame, Matrix

_BLENDSHAPE_INPUT_INDICES = parse_indices(
    """0 1 4 5 6 7 8 10 13 14 17 21 33 37 39 40 46 52 53 54 55 58 61 63 65 66 67 70 78 80 81 82 84 87 88 91
    93 95 103 105 107 109 127 132 133 136 144 145 146 148 149 150 152 153 154 155 157 158 159 160 161
    162 163 168 172 173 176 178 181 185 191 195 197 234 246 249 251 263 267 269 270 276 282 283 284 285
    288 291 293 295 296 297 300 308 310 311 312 314 317 318 321 323 324 332 334 336 338 356 361 362 365
    373 374 375 377 378 379 380 381 382 384 385 386 387 388 389 390 397 398 400 402 405 409 415 454 466
    468 469 470 471 472 473 474 475 476 477"""
)
_MAGNIFIED_ZOOM_Y = 1.35
_MAX_MODEL_SIZE_BYTES = 64 * 2**20


class MeshV2:
    """The `MeshModel` implementation for Face Mesh V2."""

    size = 256
    logit_to_start = 4.0
    logit_to_keep = 0.0

    def __init__(self, task_path: Path) -> None:
        """Load the mesh and blendshape models from the archive `task_path`.

        Raises:
            ModelError: The file is unreadable or corrupt, or lacks either model.
        """
        try:
            with zipfile.ZipFile(task_path) as archive:
                self._mesh_session = _load_session(
                    archive, "face_landmarks_detector.tflite", (1, self.size, self.size, 3)
                )
                self._blendshape_session = _load_session(
                    archive, "face_blendshapes.tflite", (1, len(_BLENDSHAPE_INPUT_INDICES), 2)
                )
        except OSError as error:
            raise ModelError(f"Cannot read the model file {task_path}: {error.strerror}.") from error
        except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError) as error:
            raise ModelError(
                f"Cannot load the model file {task_path}: it is corrupt, "
                "or is not Google's face_landmarker.task with blendshapes."
            ) from error

    def run(self, crop: Pixels, skip_eye_refinement: bool = False) -> tuple[Points, float]:
        """Implement `MeshModel.run`. `skip_eye_refinement` has no effect."""
        coordinates, logit, _ = self._mesh_session.run_on_image(crop)
        return coordinates.reshape(-1, 3) - np.array([0.5, 0.5, 0]), logit.item()

    def read_sides(
        self, frame: Frame, plane_to_image: Matrix, plane_points: Points, midline_x: float
    ) -> tuple[Points, Points]:
        """Implement `MeshModel.read_sides` with one pass per side, or two if either eye is narrow."""
        face_roi = SquareRoi.from_mesh(plane_points)
        crop_to_centered = SquareRoi(0, face_roi.y, face_roi.side_px).compute_crop_transform(self.size)

        def predict_side(sign: int, zoom_y: float) -> Points:
            """Return the plane points of the left (`sign` -1) or right (1) side, at the right side's indices."""
            crop_to_plane = np.array([[sign, 0, midline_x], [0, 1 / zoom_y, 0], [0, 0, 1]]) @ crop_to_centered
            half_crop = frame.crop(plane_to_image @ crop_to_plane, (self.size // 2, self.size))
            points = self.run(np.hstack([half_crop, half_crop[:, ::-1]]))[0][:, :2]
            symmetrized_points = (points + points[MIRROR_INDICES] * (-1, 1) + (self.size - 1, 0)) / 2
            return apply_affine_transform(symmetrized_points, crop_to_plane)

        def predict_magnified_eyes() -> Points:
            return np.array([predict_side(sign, _MAGNIFIED_ZOOM_Y)[EYES[1]] for sign in (-1, 1)])

        side_points = np.array([predict_side(sign, 1) for sign in (-1, 1)])
        eye_points = side_points[:, EYES[1]]
        refine_narrow_gaps(eye_points, predict_magnified_eyes, max_weight=1)
        return eye_points, side_points[:, HALF_LIPS[1]]

    def blendshapes(self, mesh: Points) -> Float32Array:
        """Return the `BLENDSHAPES` scores, shape (52,), of `mesh`, shape (478, 3), in image coordinates."""
        return self._blendshape_session.run_inference(mesh[_BLENDSHAPE_INPUT_INDICES, :2])[0]


def _load_session(
    archive: zipfile.ZipFile, member_name: str, expected_shape: tuple[int, ...]
) -> InferenceSession:
    with archive.open(member_name) as member:
        session = InferenceSession(member.read(_MAX_MODEL_SIZE_BYTES))
    if session.input_shape != expected_shape:
        raise ValueError(
            f"{member_name} has the input shape {session.input_shape}; expected {expected_shape}."
        )
    return session
