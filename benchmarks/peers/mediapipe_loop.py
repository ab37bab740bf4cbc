"""Hand-written baseline: decodes with OpenCV, tracks with MediaPipe, and writes six distances to a CSV file.

usage: mediapipe_loop.py VIDEO OUT.csv [face_landmarker.task]
Without the model it uses FaceMesh, which requires mediapipe 0.10.21 or older. VIDEO may be an RTSP URL.
SIGUSR1 prints the current frame count and time.
"""

import csv
import math
import signal
import sys
import time

import cv2
import mediapipe as mp

LANDMARK_PAIRS = [(159, 145), (386, 374), (105, 468), (334, 473), (61, 17), (291, 17)]


def create_landmarker(model_path):
    """Return a function from an RGB image and a timestamp in ms to landmarks, using the model at `model_path`."""
    vision = mp.tasks.vision
    options = vision.FaceLandmarkerOptions(
        mp.tasks.BaseOptions(model_asset_path=model_path), vision.RunningMode.VIDEO
    )
    tracker = vision.FaceLandmarker.create_from_options(options)
    return lambda rgb_image, timestamp_ms: (
        tracker.detect_for_video(mp.Image(mp.ImageFormat.SRGB, rgb_image), timestamp_ms).face_landmarks
    )


def create_face_mesh():
    """Return a function from an RGB image and an unused timestamp to each face's FaceMesh landmarks."""
    tracker = mp.solutions.face_mesh.FaceMesh(refine_landmarks=True)
    return lambda rgb_image, _: [
        face.landmark for face in tracker.process(rgb_image).multi_face_landmarks or ()
    ]


video_uri, output_path, *model_paths = sys.argv[1:]
track_faces = create_landmarker(*model_paths) if model_paths else create_face_mesh()
capture = cv2.VideoCapture(video_uri)
start_time, frame_count = time.perf_counter(), 0
signal.signal(signal.SIGUSR1, lambda *_: print(frame_count, time.perf_counter(), flush=True))
with open(output_path, "w", newline="") as file:  # noqa: PTH123
    writer = csv.writer(file)
    while (image := capture.read()[1]) is not None:
        frame_count += 1
        for points in track_faces(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), frame_count * 33):
            writer.writerow(
                math.hypot(points[first].x - points[second].x, points[first].y - points[second].y)
                for first, second in LANDMARK_PAIRS
            )
print(time.perf_counter() - start_time)
