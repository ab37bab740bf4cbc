"""The tracker's result for one frame, which is sufficient to recompute the measures without the image."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemiflow.engine.errors import InputError
from hemiflow.face.anatomy import MESH_POINT_COUNT, MESH_TO_68

_RECORD_DTYPE = np.dtype("<f4")
_SCALAR_FIELD_NAMES = (
    "confidence",
    "sharpness",
    "contrast",
    "in_view",
    "covered",
    "reference_time",
    "cheek_left",
    "cheek_right",
    "pixels_per_mm",
)


@dataclass(slots=True, eq=False)
class Face:
    """The subject's face at `time`, in seconds, or its absence. An unknown scalar is NaN."""

    time: float
    points: NDArray[np.float32] | None = None
    """The mesh, shape (478, 3), in pixels of the upright image, with z away from the camera. None without a face."""
    confidence: float = nan
    """The mesh model's face probability, from 0 to 1."""
    sharpness: float = nan
    """The ratio of fine to coarse image detail at the eyes and brows: about 0.4 when in focus."""
    contrast: float = nan
    """The standard deviation of the gray levels (0 to 255) around the eyes."""
    in_view: float = nan
    """The fraction of the brow, eye, nose and lip landmarks that lie inside the image."""
    covered: float = nan
    """1 if a hand or another object occludes the face, or else 0."""
    reference_time: float = nan
    """The time of the tracker's reference frame. Faces with the same value have the same rigid skull shape."""
    blendshapes: NDArray[np.float32] | None = None
    """Face Mesh V2's 52 scores, in the order of `BLENDSHAPES`."""
    cheek_left: float = nan
    cheek_right: float = nan
    """The outward displacement, in pixels, of the face contour beside the mouth since `reference_time`."""
    pixels_per_mm: float = nan
    """The image scale at the eyes, if a depth camera measured it."""

    @classmethod
    def make_missing(cls, time: float) -> "Face":
        """Return a face without points, for a frame at `time` in which the subject was not found."""
        return cls(time)

    @classmethod
    def from_68(cls, time: float, points: ArrayLike) -> "Face":
        """Return the face at `time` with another tracker's iBUG landmarks `points`, shape (68, 2), in pixels.

        The face is missing if a coordinate is not finite, or if all x or all y are equal.

        Raises:
            InputError: `points` has another shape.
        """
        landmarks = np.asarray(points, np.float32)
        if landmarks.shape != (68, 2):
            raise InputError(
                f"A face requires 68 points of x and y, shape (68, 2), but `points` has shape {landmarks.shape}."
            )
        if not np.isfinite(landmarks).all() or not np.ptp(landmarks, axis=0).all():
            return cls(time)
        mesh = np.full((MESH_POINT_COUNT, 3), nan, np.float32)
        mesh[MESH_TO_68, :2] = landmarks
        return cls(time, mesh)

    @property
    def found(self) -> bool:
        """Whether the subject was found, so that `points` is not None."""
        return self.points is not None

    @property
    def has_mesh(self) -> bool:
        """Whether `points` is a full mesh. A face from 68 landmarks has no depths or irises."""
        return self.points is not None and not np.isnan(self.points[0, 2])

    def landmarks68(self) -> NDArray[np.float64] | None:
        """Return the iBUG landmarks in pixels, shape (68, 2), or None for a missing face."""
        return None if self.points is None else self.points[MESH_TO_68, :2].astype(np.float64)

    def to_record(self) -> dict[str, bytes | float]:
        """Serialize the face for `from_record`, with arrays as little-endian float32. Unknown fields are omitted."""
        scalars = {name: float(getattr(self, name)) for name in ("time", *_SCALAR_FIELD_NAMES)}
        record: dict[str, bytes | float] = {name: value for name, value in scalars.items() if value == value}
        arrays = {
            "points": self.points if self.has_mesh else self.landmarks68(),
            "blendshapes": self.blendshapes,
        }
        return record | {
            name: array.astype(_RECORD_DTYPE).tobytes() for name, array in arrays.items() if array is not None
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Face":
        """Deserialize `record`, a result of `to_record`.

        Raises:
            InputError: `record` has no time, or a field has an invalid type or size.
        """
        try:
            face = cls(float(record["time"]))
            if "points" in record:
                points = np.frombuffer(record["points"], _RECORD_DTYPE)
                if points.size == 68 * 2:
                    face = cls.from_68(face.time, points.reshape(68, 2))
                else:
                    face.points = points.reshape(MESH_POINT_COUNT, 3)
            if "blendshapes" in record:
                face.blendshapes = np.frombuffer(record["blendshapes"], _RECORD_DTYPE).reshape(52)
            for name in _SCALAR_FIELD_NAMES:
                setattr(face, name, float(record.get(name, nan)))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"Cannot decode a corrupt face record: {error}.") from error
        return face
