"""Saves the mediapipe library's mesh, in pixels, and blendshapes for each image in an archive.

usage: plain_meshes.py IMAGES.npz OUT.npz [face_landmarker.task]
Each image is processed repeatedly, so that the library's region of interest and smoothing filter converge.
"""

import sys

import mediapipe as mp
import numpy as np

REPEAT_COUNT = 30


def run_landmarker(image, model_path):
    """Return the converged landmarks and blendshape scores of RGB `image`, using the model at `model_path`."""
    vision = mp.tasks.vision
    base_options = mp.tasks.BaseOptions(model_asset_path=model_path)
    options = vision.FaceLandmarkerOptions(
        base_options, vision.RunningMode.VIDEO, output_face_blendshapes=True
    )
    with vision.FaceLandmarker.create_from_options(options) as tracker:
        mp_image = mp.Image(mp.ImageFormat.SRGB, image)
        last_result = [tracker.detect_for_video(mp_image, 1000 * second) for second in range(REPEAT_COUNT)][
            -1
        ]
    return last_result.face_landmarks[0], [blendshape.score for blendshape in last_result.face_blendshapes[0]]


def run_face_mesh(image):
    """Return the converged FaceMesh landmarks of RGB `image`, and an empty list of blendshape scores."""
    with mp.solutions.face_mesh.FaceMesh(refine_landmarks=True) as tracker:
        last_result = [tracker.process(image) for _ in range(REPEAT_COUNT)][-1]
    return last_result.multi_face_landmarks[0].landmark, []


input_path, output_path, *model_paths = sys.argv[1:]
meshes, blendshapes = [], []
for image in np.load(input_path).values():
    points, scores = run_landmarker(image, *model_paths) if model_paths else run_face_mesh(image)
    meshes.append(np.array([(point.x, point.y) for point in points]) * image.shape[1::-1] - 0.5)
    blendshapes.append(scores)
np.savez(output_path, meshes=meshes, blendshapes=blendshapes)
