"""Gaussian naive Bayes classifier of movements, on the nine unit differences of Gaber et al. (2022).

The means and standard deviations are set from anatomy, not fitted to data.
"""

from collections.abc import Callable

import numpy as np

from hemiflow.face.geometry import Array

CLASSIFIER_UNIT_INDICES = np.array([2, 3, 4, 5, 6, 7, 14, 16, 17]) - 1

MovementClassifier = Callable[[Array], dict[str, float]]
"""Maps the unit differences from rest, shape (9,) with NaN for missing ones, to each movement's probability."""

# Columns: eyes closed, brows lowered, corners pulled, pucker, cheeks puffed.
_MEANS_BY_MOVEMENT = {
    "rest": (0, 0, 0, 0, 0, 0, 0, 0, 0),
    "brow_raise": (0, 0, -0.6, -0.6, 0, 0, 0, 0, 0),
    "eye_closure": (0.8, 0.8, 0, 0, 0, 0, 0, 0, 0),
    "smile": (0, 0, 0, 0, 0.7, 0.7, 0, 0, 0),
    "cheek_puff": (0, 0, 0, 0, 0, 0, 0, 0.6, 0.6),
    "whistle": (0, 0, 0, 0, 0, 0, 0.7, 0, 0),
}
_MEANS = np.array(list(_MEANS_BY_MOVEMENT.values()), float)
# Active units vary more between subjects than inactive ones.
_STANDARD_DEVIATIONS = np.where(_MEANS == 0, 0.2, 0.3)


def classify_movement(differences: Array) -> dict[str, float]:
    """Return each movement's probability, given the unit `differences` from rest, shape (9,).

    NaN units are ignored, and a movement whose active units are all NaN is omitted.
    """
    is_present = ~np.isnan(differences)
    is_observable = np.asarray(_MEANS[:, is_present].any(axis=1) | ~_MEANS.any(axis=1))
    negative_log_likelihood = (
        np.square((differences - _MEANS) / _STANDARD_DEVIATIONS) / 2 + np.log(_STANDARD_DEVIATIONS)
    )[:, is_present].sum(axis=1)
    likelihood = np.exp(negative_log_likelihood[is_observable].min() - negative_log_likelihood[is_observable])
    names = [name for name, is_included in zip(_MEANS_BY_MOVEMENT, is_observable, strict=True) if is_included]
    return dict(zip(names, (likelihood / likelihood.sum()).tolist(), strict=True))
