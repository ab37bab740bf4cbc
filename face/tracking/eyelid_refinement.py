"""Corrects two biases of the mesh models at the eyelids, in plane coordinates (y down, head units).

- The models read a narrow eye gap as closed. `refine_narrow_gaps` blends in a second prediction from a vertically
  magnified crop.
- They locate a lowered upper eyelid up to 2 mm too high. `refine_upper_lids` moves it to the lash line by 1D ridge
  detection: a bank of second-derivative-of-Gaussian filters on the vertical intensity profile, with a Gaussian
  prior on the shift. The estimate is the mean of the candidate shifts, weighted by the cubed responses.
"""

from collections.abc import Callable

import numpy as np

from hemiflow.face.anatomy import RIGHT, stack_side_indices
from hemiflow.face.tracking.aligned_crop import AlignedCrop
from hemiflow.face.tracking.roi import Points

_UPPER_LID_INDICES = stack_side_indices(RIGHT.upper_lid)
_LOWER_LID_INDICES = stack_side_indices(RIGHT.lower_lid)
_LID_INTERPOLATION_WEIGHTS = np.maximum(1 - np.abs(np.linspace(1, 5, 17)[:, None] - np.arange(7)), 0)
"""Shape (17, 7): linearly interpolates 17 samples along the central 5 of an eyelid's 7 points."""
_LID_CENTER_INDEX = 3  # Among an eyelid's 7 points.
_LID_SHIFT_WEIGHTS = np.array([0.35, 0.7, 0.95, 1, 0.95, 0.7, 0.35])
"""The fraction of the shift that applies to each of an upper eyelid's 7 points."""

# A row of `EYES` starts with the eye's contour.
_CONTOUR_POINT_COUNT = 16
_CONTOUR_BOTTOM_INDEX = 4
_CONTOUR_TOP_INDEX = 12

_NARROW_GAP_UNITS = 4.5  # Up to this gap, the magnified prediction has its maximum weight.
_WIDE_GAP_UNITS = 6.5  # From this gap, its weight is 0.
_PROFILE_OFFSETS_UNITS = np.arange(-7, 7.1, 0.5)
_CANDIDATE_SHIFTS_UNITS = np.arange(-4, 4.1, 0.25)
_LASH_LINE_SIGMA_UNITS = 1.0
_LASH_LINE_OFFSET_UNITS = 0.15  # Above the eyelid margin.
_SHIFT_PRIOR_SIGMA_UNITS = 2.5
_RIDGE_NOISE_FLOOR = 0.1  # Weaker responses shrink the shift towards 0.
_NARROW_EYE_CORRECTION_UNITS = ((0.4, 1.1, 3.5), (0.0, 0.8, 0.0))
"""A piecewise linear function from the ridge's height above the lower eyelid to a reduction of the downward shift.

In a narrow eye the lashes and the iris merge, so the ridge lies inside the gap and not at its upper edge.
"""


def _build_ridge_filters() -> Points:
    """Return zero-mean dark-ridge filters scaled by the shift prior, shape (profile samples, candidate shifts)."""
    distances = (
        _PROFILE_OFFSETS_UNITS[:, None] - _CANDIDATE_SHIFTS_UNITS + _LASH_LINE_OFFSET_UNITS
    ) / _LASH_LINE_SIGMA_UNITS
    kernels = (distances**2 - 1) * np.exp(-(distances**2) / 2)
    prior = np.exp(-((_CANDIDATE_SHIFTS_UNITS / _SHIFT_PRIOR_SIGMA_UNITS) ** 2) / 2)
    return np.asarray((kernels - kernels.mean(axis=0)) * prior, np.float64)


_RIDGE_FILTERS = _build_ridge_filters()
_PROFILE_VECTORS = _PROFILE_OFFSETS_UNITS[:, None, None] * (0, 1)


def refine_narrow_gaps(
    eye_points: Points, predict_magnified: Callable[[], Points], max_weight: float
) -> None:
    """Blend a vertically magnified prediction into the y coordinates of narrow eyes' contours.

    Args:
        eye_points: The plane coordinates of `EYES`, shape (2, 76, 2). They are modified in place.
        predict_magnified: Returns the magnified prediction in the same layout. Not called if both eyes are open.
        max_weight: The weight of the magnified prediction for a narrow eye, from 0 to 1.
    """
    contour_y = eye_points[:, :_CONTOUR_POINT_COUNT, 1]
    gaps = contour_y[:, _CONTOUR_BOTTOM_INDEX] - contour_y[:, _CONTOUR_TOP_INDEX]
    if min(gaps.tolist()) < _WIDE_GAP_UNITS:
        weights = np.interp(gaps, (_NARROW_GAP_UNITS, _WIDE_GAP_UNITS), (max_weight, 0))[:, None]
        contour_y += weights * (predict_magnified()[:, :_CONTOUR_POINT_COUNT, 1] - contour_y)


def refine_upper_lids(crop: AlignedCrop, plane_points: Points) -> None:
    """Move each upper eyelid in `plane_points`, shape (478, 2), in place to its lash line in `crop`.

    Only y changes, and an upper eyelid never moves below the lower one.
    """
    upper_lids = plane_points[_UPPER_LID_INDICES]
    strips = crop.sample_intensity(
        (_LID_INTERPOLATION_WEIGHTS @ upper_lids).reshape(-1, 2) + _PROFILE_VECTORS
    )
    profiles = strips.reshape(len(_PROFILE_OFFSETS_UNITS), 2, -1).sum(axis=2, dtype=np.float64).T
    inverse_means = len(_PROFILE_OFFSETS_UNITS) / (profiles.sum(axis=1, keepdims=True) + 1)
    responses = np.maximum(profiles @ _RIDGE_FILTERS, 0) * inverse_means
    weights = responses * responses * responses
    shifts = weights @ _CANDIDATE_SHIFTS_UNITS / (weights.sum(axis=1) + _RIDGE_NOISE_FLOOR**3)
    lower_lid_y = plane_points[_LOWER_LID_INDICES, 1]
    gaps = lower_lid_y[:, _LID_CENTER_INDEX] - upper_lids[:, _LID_CENTER_INDEX, 1]
    shifts -= np.minimum(np.interp(gaps - shifts, *_NARROW_EYE_CORRECTION_UNITS), np.maximum(shifts, 0))
    upper_lid_y = upper_lids[..., 1] + shifts[:, None] * _LID_SHIFT_WEIGHTS
    plane_points[_UPPER_LID_INDICES, 1] = np.minimum(upper_lid_y, lower_lid_y)
