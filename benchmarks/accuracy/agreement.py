"""Accuracy checks that compare landmarks with other trackers' output for the same frames."""

import csv
import subprocess

import numpy as np
from baseline import BaselineTracker
from cases import CLIPS_STARTING_AT_REST
from checks import ResultRow
from clips import read_rgb_frame
from harness import prepare_peer_command

from hemiflow.media.frame import Frame


def compare_with_openface(case_factory, analyzer):
    """Yield the distance between OpenFace's landmarks and those of `analyzer`, on a clip from `case_factory`."""
    with (case_factory.data_directory / "openface/frown.csv").open() as file:
        rows = list(csv.DictReader(file, skipinitialspace=True))
    reference_points = np.array(
        [[(row[f"x_{index}"], row[f"y_{index}"]) for index in range(68)] for row in rows], float
    )
    tracked_points = np.array(
        [
            face.landmarks68()
            for face in analyzer.track_faces(case_factory.data_directory / "openface/frown.mp4")
        ]
    )
    eye_spans_px = np.linalg.norm(reference_points[:, 45] - reference_points[:, 36], axis=1)
    errors_percent = (
        100 * np.linalg.norm(tracked_points - reference_points, axis=2)[:, 17:].mean(axis=1) / eye_spans_px
    )
    yield ResultRow("Distance from OpenFace, points 17-67 (% of the eye span)", errors_percent, "6")


def compare_with_mediapipe(case_factory, analyzer):
    """Yield the differences between mediapipe and `BaselineTracker` for both models, on clips from `case_factory`.

    `analyzer` is unused: the result does not depend on the tracker under test.
    """
    images = [read_rgb_frame(case_factory.data_directory / clip, 0) for clip in CLIPS_STARTING_AT_REST]
    input_path, output_path = (
        case_factory.work_directory / "images.npz",
        case_factory.work_directory / "meshes.npz",
    )
    np.savez(input_path, *images)
    task_path = case_factory.data_directory / "models/face_landmarker.task"
    for model_name, peer_name, model_paths in (
        ("attention mesh", "facemesh", []),
        ("Face Mesh V2", "landmarker", [task_path]),
    ):
        subprocess.run(
            [*prepare_peer_command(peer_name, "plain_meshes.py"), input_path, output_path, *model_paths],
            check=True,
            capture_output=True,
        )
        reference, tracker, faces = np.load(output_path), BaselineTracker(*model_paths), []
        for image in images:
            tracker.forget()
            faces.append(tracker.track(Frame.from_rgb(0, image)))
        offsets_px = np.array([face.points[:, :2] for face in faces]) - reference["meshes"]
        # The library addresses crop pixels by their corners, which shifts its mesh by half a crop pixel.
        for variant, variant_offsets_px in (
            (model_name, offsets_px),
            (f"{model_name}, minus the mean shift", offsets_px - offsets_px.mean(axis=1, keepdims=True)),
        ):
            yield ResultRow(
                f"Distance from the library, plain {variant} (px)",
                np.linalg.norm(variant_offsets_px, axis=2).mean(1),
                "",
            )
        if model_paths:
            errors = np.abs(np.array([face.blendshapes for face in faces]) - reference["blendshapes"])
            yield ResultRow(
                "Blendshapes against the library's (points out of 100)", 100 * errors.mean(axis=1), ""
            )
