"""Procrustes alignment of point sets, the head's axes, and fast medians."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemiflow.face.anatomy import MIRROR_INDICES, add_mirrored_indices, parse_indices

Array = NDArray[np.float64]

SKULL_INDICES = add_mirrored_indices(
    parse_indices("10 109 67 103 54 21 162 127 234 168 6 197 195 122 188 114")
)
"""Mesh points that no expression moves. The tracker keeps them rigid, so they determine the head pose."""

MIDLINE_ANCHOR_INDICES = add_mirrored_indices(parse_indices("133 243 244 168 6"))
"""Mesh points that define the midline. Their depth is near the mouth corners', so both have the same parallax."""

_LATERAL_AXIS_INDICES = parse_indices("33 133 130 243 226 35 143 127 234 162 21 54 103 116 117 118 129 93")


def fit_similarity_transform(points: Array, target: Array) -> tuple[Array, float, Array]:
    """Fit `points @ rotation * scale + translation` to `target`, both of shape (n, 3), by Procrustes analysis.

    The rotation comes from the Kabsch algorithm, so it is never a reflection. The scale is the reciprocal of the
    least-squares scale from `target` to `points`.

    Returns:
        The rotation, shape (3, 3), the scale, and the translation, shape (3,).
    """
    centroid, target_centroid = points.sum(axis=0) / len(points), target.sum(axis=0) / len(target)
    points, target = points - centroid, target - target_centroid
    u, singular_values, vt = np.linalg.svd(points.T @ target)
    rotation = u @ vt
    sigma_1, sigma_2, sigma_3 = singular_values.tolist()
    (a, b, c), (d, e, f), (g, h, i) = rotation.tolist()
    if (
        a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g) < 0
    ):  # A negative determinant is a reflection.
        rotation, sigma_3 = (u * (1, 1, -1)) @ vt, -sigma_3
    scale = float(np.vdot(target, target) / (sigma_1 + sigma_2 + sigma_3))
    return rotation, scale, target_centroid - centroid @ rotation * scale


def compute_median_row(rows: ArrayLike) -> Array:
    """Return `np.median(rows, axis=0)` with less overhead. `rows` must not contain NaN."""
    sorted_rows = np.sort(rows, axis=0)
    return np.asarray((sorted_rows[len(sorted_rows) // 2] + sorted_rows[(len(sorted_rows) - 1) // 2]) / 2)


def compute_median_column(columns: Array) -> Array:
    """Return each row's median, shape (m,), of `columns`, shape (m, n), ignoring NaN. An all-NaN row gives NaN."""
    sorted_values, valid_counts = np.sort(columns, axis=1), np.count_nonzero(~np.isnan(columns), axis=1)
    row_indices = np.arange(len(columns))
    return np.asarray(
        (sorted_values[row_indices, (valid_counts - 1) // 2] + sorted_values[row_indices, valid_counts // 2])
        / 2,
        np.float64,
    )


def compute_head_axes(mesh: Array) -> Array:
    """Return orthonormal columns, shape (3, 3), for `mesh`, shape (478, 3): the subject's left, up, and left x up."""
    left_axis = (mesh[MIRROR_INDICES[_LATERAL_AXIS_INDICES]] - mesh[_LATERAL_AXIS_INDICES]).sum(axis=0)
    left_axis /= np.linalg.norm(left_axis)
    up_axis = mesh[10] - mesh[152]
    up_axis -= left_axis * (up_axis @ left_axis)
    up_axis /= np.linalg.norm(up_axis)
    return np.column_stack([left_axis, up_axis, np.cross(left_axis, up_axis)])
