"""Segments a recording without given steps into rest and movements."""

import numpy as np

from hemiflow.face.examination.movement_specs import EYE_REGION, MOVEMENT_SPECS, SMILE_REGION
from hemiflow.face.examination.posture import CHEEK_SLICE
from hemiflow.face.examination.posture_series import FrameMask, PostureSeries
from hemiflow.face.geometry import Array
from hemiflow.face.movements import Step
from hemiflow.face.regions import (
    BROW_HEIGHT_SLICE,
    CORNER_X_SLICE,
    CORNER_Y_SLICE,
    EYE_GAP_SLICE,
    MOUTH_OPENING_INDEX,
)
from hemiflow.face.rest import estimate_rest_posture, match_postures

MIN_REST_S = 0.9
"""The minimum total duration of the frames that match the resting posture."""
MAX_RESTING_MOUTH_OPENING_MM = 8.0
MIN_TIGHT_CLOSURE_BROW_DROP_MM = 2.0
"""An eye closure with at least this brow drop is a tight closure."""
MAX_SQUINT_FRACTION = 2 / 3
"""The fraction of the eye gap that a mouth movement can close as a side effect."""
STEP_MARGIN_S = 0.4
"""Padding at both ends of a detected step, which includes the movement's onset and offset."""


def find_steps(series: PostureSeries) -> list[Step]:
    """Return the steps detected in `series`, sorted by start time, or an empty list if it has no rest.

    Steps may overlap, because facial regions can move simultaneously.
    """
    if not series.has_valid_neighbors.any():
        return []
    rest = estimate_rest_posture(series.filtered_postures[:, series.has_valid_neighbors], series.interval_s)
    rest_mask = match_postures(rest[:, None], series.filtered_postures)[0] & series.has_valid_neighbors
    if (
        series.compute_duration_s(rest_mask) < MIN_REST_S
        or rest[MOUTH_OPENING_INDEX] > MAX_RESTING_MOUTH_OPENING_MM
    ):
        return []
    steps = series.segment_mask("rest", rest_mask)
    for movement, frame_mask in _detect_movement_frames(series.filtered_postures, rest).items():
        steps += series.segment_mask(movement, frame_mask & series.has_valid_neighbors, STEP_MARGIN_S)
    return sorted(steps, key=lambda step: step.start_s)


def _detect_movement_frames(postures: Array, rest: Array) -> dict[str, FrameMask]:
    """Return, for each movement, the mask of the `postures` that contain it on at least one side."""
    amplitudes_mm = {
        name: spec.compute_normalized_displacement(postures, rest[:, None]).max(axis=0)
        for name, spec in MOVEMENT_SPECS.items()
    }
    is_active = {name: amplitudes_mm[name] >= spec.min_asymmetric_mm for name, spec in MOVEMENT_SPECS.items()}
    displacement = postures - rest[:, None]

    # Smiles and synkinesis also narrow the eyes, so a partial closure must exceed the mouth's activation.
    mouth_activation = np.fmax.reduce(
        [amplitudes_mm[name] / MOVEMENT_SPECS[name].nominal_mm for name in ("smile", "snarl", "whistle")]
    )
    is_closing = is_active["eye_closure"] & (
        amplitudes_mm["eye_closure"] / EYE_REGION.nominal_mm > np.fmin(mouth_activation, MAX_SQUINT_FRACTION)
    )
    is_closing &= displacement[EYE_GAP_SLICE].max(axis=0) < EYE_REGION.max_normal_difference_mm
    is_brow_lowered = displacement[BROW_HEIGHT_SLICE].min(axis=0) <= -MIN_TIGHT_CLOSURE_BROW_DROP_MM

    narrowing_mm = -displacement[CORNER_X_SLICE].sum(axis=0)
    # Jaw opening also narrows the mouth, but moves the corners further down than inward.
    is_whistling = is_active["whistle"] & (
        narrowing_mm > np.maximum(-displacement[CORNER_Y_SLICE].sum(axis=0), amplitudes_mm["whistle"] / 2)
    )
    is_snarling = (
        is_active["snarl"]
        & (amplitudes_mm["snarl"] > amplitudes_mm["smile"])
        & (displacement[MOUTH_OPENING_INDEX] > 1)
        & ~is_whistling
    )
    is_smiling = is_active["smile"] & ~is_snarling
    is_smiling[is_smiling] = [
        SMILE_REGION.compute_normalized_displacement(posture, rest).any()
        for posture in postures.T[is_smiling]
    ]
    # Head yaw moves one cheek contour out and the other in, so the threshold applies to their sum.
    is_puffing = displacement[CHEEK_SLICE].sum(axis=0) >= 2 * MOVEMENT_SPECS["cheek_puff"].min_asymmetric_mm
    return {
        "brow_raise": is_active["brow_raise"],
        "eye_closure": is_closing & ~is_brow_lowered,
        "tight_eye_closure": is_closing & is_brow_lowered,
        "smile": is_smiling,
        "snarl": is_snarling,
        "cheek_puff": is_puffing & ~is_smiling & ~is_whistling,
        "whistle": is_whistling,
    }
