"""Baseline tracker that runs a mesh model as MediaPipe does: one full-face pass per frame, with no refinement."""

import numpy as np

from hemiflow.face.face import Face
from hemiflow.face.tracking.attention_mesh import AttentionMesh
from hemiflow.face.tracking.face_search import FaceLocator
from hemiflow.face.tracking.mesh_model import predict_full_mesh
from hemiflow.face.tracking.mesh_v2 import MeshV2
from hemiflow.face.tracking.model_files import fetch_models
from hemiflow.face.tracking.roi import SquareRoi


class BaselineTracker:
    """Tracker with the interface of `FaceTracker`. Uses Face Mesh V2 from `task_path`, or the attention mesh."""

    def __init__(self, task_path=None):
        self._model = MeshV2(task_path) if task_path else AttentionMesh(fetch_models())
        self._locator = FaceLocator(fetch_models())
        self._roi = None

    def forget(self):
        """Clear the region of interest, like `FaceTracker.forget`, so that the next frame runs face detection."""
        self._roi = None

    def track(self, frame):
        """Return the `Face` in `frame`. After a detection, three passes let the region of interest converge."""
        pass_count = 1 if self._roi else 3
        self._roi = self._roi or next(self._locator.iter_candidates(frame, None))
        for _ in range(pass_count):
            mesh, _ = predict_full_mesh(self._model, frame, self._roi)
            self._roi = SquareRoi.from_mesh(mesh)
        return Face(frame.time, mesh.astype(np.float32), blendshapes=self._model.blendshapes(mesh))
