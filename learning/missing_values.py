"""The rule for invalid rows and missing values, which training and inference must share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hemiflow.face.geometry import Array

VALID_CHANNEL = "valid"


class MissingValuePolicy:
    """Masks invalid rows, and imputes 0 in the channels of a recipe's `missing_is_zero`.

    Args:
        channels: The name of each column. If one is `valid`, a row is valid only where that column is 1.
        missing_is_zero: The channels whose missing values count as 0. Other names are ignored.
    """

    def __init__(self, channels: Sequence[str], missing_is_zero: Sequence[str]) -> None:
        self._valid_index = channels.index(VALID_CHANNEL) if VALID_CHANNEL in channels else None
        self._fill_values = np.array([0.0 if name in missing_is_zero else np.nan for name in channels])

    def is_valid(self, rows: Array) -> NDArray[np.bool_]:
        """Return a mask of shape (...) for `rows` of shape (..., channel_count)."""
        if self._valid_index is None:
            return np.ones(rows.shape[:-1], bool)
        return np.asarray(rows[..., self._valid_index] == 1)

    def clean_rows(self, rows: Array) -> Array:
        """Return a copy of `rows`, of shape (..., channel_count), with invalid rows set to NaN.

        In a valid row, a non-finite value becomes 0 in a `missing_is_zero` channel and NaN in any other.
        A row without any finite value, as when there is no face, is not imputed and becomes all NaN.
        """
        is_finite = np.isfinite(rows)
        is_usable = self.is_valid(rows) & is_finite.any(axis=-1)
        return np.where(is_usable[..., None], np.where(is_finite, rows, self._fill_values), np.nan)
