"""Tests of the construction and serialization of `Face`."""

import numpy as np
import pytest

from hemiflow.engine.errors import InputError
from hemiflow.face.face import Face

LANDMARKS_68 = np.random.default_rng(0).uniform(0, 500, (68, 2)).round(2).astype(np.float32)


def test_missing_face_has_no_points_after_round_trip():
    face = Face.from_record(Face.make_missing(2.5).to_record())
    assert face.time == 2.5
    assert face.found is False
    assert face.landmarks68() is None


def test_68_point_face_round_trips_through_a_compact_record():
    record = Face.from_68(1, LANDMARKS_68).to_record()
    assert len(record["points"]) == 68 * 2 * 4
    assert (Face.from_record(record).landmarks68() == LANDMARKS_68).all()


@pytest.mark.parametrize(
    "points", [np.zeros((68, 2)), np.where(LANDMARKS_68[5, 1] == LANDMARKS_68, np.nan, LANDMARKS_68)]
)
def test_from_68_returns_missing_face_for_zeros_or_nan(points):
    assert not Face.from_68(0, points).found


def test_from_68_rejects_other_point_counts():
    with pytest.raises(InputError, match=r"68 points.*\(51, 2\)"):
        Face.from_68(0, LANDMARKS_68[17:])


def test_deserialized_faces_yield_identical_measures(track_images, render_face, measure_faces):
    faces = track_images([render_face(), render_face(), np.zeros((480, 640, 3), np.uint8), render_face()])
    faces[0].blendshapes = np.linspace(0, 1, 52, dtype=np.float32)
    records = [face.to_record() for face in faces]
    assert {type(value) for record in records for value in record.values()} == {bytes, float}
    deserialized_faces = [Face.from_record(record) for record in records]
    np.testing.assert_equal(measure_faces(deserialized_faces), measure_faces(faces))
    np.testing.assert_equal(deserialized_faces[0].blendshapes, faces[0].blendshapes)


@pytest.mark.parametrize(
    "record",
    [
        {},
        {"time": "soon"},
        {"time": 0, "points": b"1234"},
        {"time": 0, "points": 7},
        {"time": 0, "covered": []},
    ],
)
def test_from_record_rejects_a_corrupt_record(record):
    with pytest.raises(InputError, match="corrupt"):
        Face.from_record(record)
