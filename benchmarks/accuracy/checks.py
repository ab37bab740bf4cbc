"""Accuracy checks. Each takes a `CaseFactory` and a `ClipAnalyzer`, and yields rows of the result table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from analyzer import MEASURES, MEASURES_BY_MOVEMENT, OPPOSITE_SIDE
from cases import HEAD_TURN_CLIPS, MOVEMENTS, SEEDS, SIDES, STRENGTHS, WARPS
from clips import read_frames
from scipy.stats import theilslopes

from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.expression import Expression, Half


@dataclass(frozen=True)
class ResultRow:
    """A table row: a metric's `description`, its `values` per case, its `target`, and how to find the worst value."""

    description: str
    values: list[float]
    target: str
    worst_case_reducer: Callable[[list[float]], float] = np.max


def check_half_still(case_factory, analyzer):
    """Yield the crosstalk into an immobile side, and the moving side's error against the unaltered clip."""
    simulated_subjects = [
        {side: weak_clip, "none": case_factory.simulate_examination(seed, 1)[1]}
        for seed in SEEDS
        for side, weak_clip, _ in [case_factory.simulate_examination(seed, 0)]
    ]
    groups = {
        "half-still": list(case_factory.iter_half_still_clips()),
        "other subjects": list(case_factory.iter_composite_clips()),
        "simulated": simulated_subjects,
    }
    for group, subjects in groups.items():
        for step in MOVEMENTS:
            crosstalk_percent, errors_percent = [], []
            for clips_by_side in subjects:
                for side in SIDES:
                    if side in clips_by_side and step in clips_by_side[side].steps:
                        moving_mm = analyzer.compute_excursion_mm(
                            clips_by_side[side], step, OPPOSITE_SIDE[side]
                        )
                        crosstalk_percent.append(
                            100 * analyzer.compute_excursion_mm(clips_by_side[side], step, side) / moving_mm
                        )
                        unaltered_mm = analyzer.compute_excursion_mm(
                            clips_by_side["none"], step, OPPOSITE_SIDE[side]
                        )
                        errors_percent.append(100 * abs(moving_mm / unaltered_mm - 1))
            yield ResultRow(f"Still side, {step}, {group} (%)", crosstalk_percent, "median 5, worst 20")
            yield ResultRow(f"Moving side against unaltered, {step}, {group} (%)", errors_percent, "10")


def check_posture(case_factory, analyzer):
    """Yield the crosstalk into an immobile side after an initial change of head pose."""
    posture_clips = [case_factory.simulate_posture_change(seed) for seed in SEEDS]
    for step in MOVEMENTS:
        crosstalk_percent = [
            100
            * analyzer.compute_excursion_mm(clip, step, side)
            / analyzer.compute_excursion_mm(clip, step, OPPOSITE_SIDE[side])
            for side, clip in posture_clips
        ]
        yield ResultRow(
            f"Still side after a change of posture, {step}, simulated (%)",
            crosstalk_percent,
            "median 5, worst 20",
        )


def check_strength(case_factory, analyzer):
    """Yield the error of the weak-to-strong excursion ratio on simulated subjects, in percentage points."""
    for step in MOVEMENTS:
        errors = []
        for seed in SEEDS:
            for strength in STRENGTHS:
                weak_side, clip, simulation = case_factory.simulate_examination(seed, strength)
                rest_truth, hold_truth = (
                    simulation.truth(np.mean(clip.steps[name])) for name in ("rest", step)
                )
                expected_mm, measured_mm = {}, {}
                for side in SIDES:
                    channels = [f"{measure}_{side}_mm" for measure in MEASURES_BY_MOVEMENT[step]]
                    expected_mm[side] = np.linalg.norm(
                        [hold_truth[channel] - rest_truth[channel] for channel in channels]
                    )
                    measured_mm[side] = analyzer.compute_excursion_mm(clip, step, side)
                measured_ratio = measured_mm[weak_side] / measured_mm[OPPOSITE_SIDE[weak_side]]
                expected_ratio = expected_mm[weak_side] / expected_mm[OPPOSITE_SIDE[weak_side]]
                errors.append(100 * abs(measured_ratio - expected_ratio))
        yield ResultRow(f"Strength error, {step}, simulated (points)", errors, "8")


def check_closed_eye(case_factory, analyzer):
    """Yield the measured gap of closed eyes, and of simulated eyes that are open by 2 mm."""
    for group, subjects in {
        "half-still": case_factory.iter_half_still_clips(),
        "other subjects": case_factory.iter_composite_clips(),
    }.items():
        unaltered_clips = [
            clips_by_side["none"]
            for clips_by_side in subjects
            if "eye_closure" in clips_by_side["none"].steps
        ]
        gaps_mm = [
            analyzer.compute_median(clip, "eye_closure", f"eye_gap_{side}_mm")
            for clip in unaltered_clips
            for side in SIDES
        ]
        yield ResultRow(f"Closed eye, {group} (mm)", gaps_mm, "0.5")
    gaps_mm = {"closed": [], "narrow": []}
    for seed in SEEDS:
        closed_half, narrow_half = (
            Half(eye_closure=1),
            Half(eye_closure=1 - 2 / Appearance.from_seed(seed).eye_gap),
        )
        stills = {
            "rest": (Expression(),),
            "left": (Expression(narrow_half, closed_half),),
            "right": (Expression(closed_half, narrow_half),),
        }
        clip = case_factory.simulate_stills("ajar", seed, stills)
        for side in SIDES:
            gaps_mm["narrow"].append(analyzer.compute_median(clip, side, f"eye_gap_{side}_mm"))
            gaps_mm["closed"].append(analyzer.compute_median(clip, OPPOSITE_SIDE[side], f"eye_gap_{side}_mm"))
    yield ResultRow("Closed eye, simulated (mm)", gaps_mm["closed"], "0.5")
    yield ResultRow("A gap of 2 mm, simulated (mm)", gaps_mm["narrow"], "above a closed eye's", np.min)


def check_rest_noise(case_factory, analyzer):
    """Yield the standard deviation of each measure during the rest step."""
    groups = {
        "half-still": [
            clip for clips_by_side in case_factory.iter_half_still_clips() for clip in clips_by_side.values()
        ],
        "simulated": [case_factory.simulate_examination(seed, 1)[1] for seed in SEEDS],
    }
    for group, group_clips in groups.items():
        for measure in MEASURES:
            deviations_mm = []
            for clip in group_clips:
                series = analyzer.measure_clip(clip.path)
                is_resting = series.times < clip.steps["rest"][1]
                deviations_mm += [np.nanstd(series[f"{measure}_{side}_mm"][is_resting]) for side in SIDES]
            yield ResultRow(f"Standard deviation at rest, {measure}, {group} (mm)", deviations_mm, "0.15")


def check_mirror_consistency(case_factory, analyzer):
    """Yield the mean absolute difference between each side and the opposite side of a mirrored copy."""
    paths = [clips_by_side["left"].path for clips_by_side in case_factory.iter_half_still_clips()]
    paths += [
        case_factory.data_directory / "clips" / name
        for name in ("smile.mp4", "rest-1080p.mp4", "talking-lwbsza.mpg")
    ]
    for measure in MEASURES:
        mean_differences_mm = []
        for path in paths:
            original, mirrored = (
                analyzer.measure_clip(path),
                analyzer.measure_clip(case_factory.write_mirrored_clip(path)),
            )
            for side in SIDES:
                differences_mm = (
                    original[f"{measure}_{side}_mm"] - mirrored[f"{measure}_{OPPOSITE_SIDE[side]}_mm"]
                )
                mean_differences_mm.append(np.nanmean(np.abs(differences_mm)))
        yield ResultRow(f"Mirrored copy, {measure}, mean over frames (mm)", mean_differences_mm, "0.3")


def check_head_turn(case_factory, analyzer):
    """Yield the asymmetry that 15 degrees of yaw adds, from the Theil-Sen slope on real clips and by simulation."""
    for measure in MEASURES:
        channel, asymmetries_mm = f"asymmetry_{measure}_mm", []
        for clip_name in HEAD_TURN_CLIPS:
            series = analyzer.measure_clip(case_factory.data_directory / clip_name)
            is_usable = (np.abs(series["head_yaw_deg"]) <= 15) & (series["valid"] == 1)
            asymmetries_mm.append(
                15 * abs(theilslopes(series[channel][is_usable], series["head_yaw_deg"][is_usable]).slope)
            )
        yield ResultRow(f"Asymmetry added by 15 degrees, {measure}, real (mm)", asymmetries_mm, "1.5")
        asymmetries_mm = [
            abs(analyzer.compute_change_from_rest(case_factory.simulate_head_turn(seed), side, channel))
            for seed in SEEDS
            for side in SIDES
        ]
        yield ResultRow(f"Asymmetry added by 15 degrees, {measure}, simulated (mm)", asymmetries_mm, "1.5")


def check_video_warps(case_factory, analyzer):
    """Yield the measured percentage of each warp in video. A warp's millimeter is 1/90 of the eye span."""
    measure_and_sign_by_feature = {
        "brow": ("brow_height", 1),
        "corner": ("mouth_corner_y", 1),
        "lid": ("eye_gap", -1),
    }
    for step, (_, shift_mm) in WARPS.items():
        measure, sign = measure_and_sign_by_feature[step.split()[0]]
        gains_percent = [
            100 * sign * analyzer.compute_change_from_rest(clip, step, f"{measure}_{side}_mm") / shift_mm
            for side, clip in case_factory.iter_warped_clips()
        ]
        yield ResultRow(
            f"Warp measured in a video, {step} mm (%)", gains_percent, "70" if shift_mm == 1.5 else "", np.min
        )


def check_photo_warps(case_factory, analyzer):
    """Yield the measured percentage of each warp in single frames, from 68 landmarks and a reset tracker."""
    landmark_indices = {
        "brow": ([24], [19]),
        "corner": ([54], [48]),
        "lid": ([46, 47, 37, 38], [40, 41, 43, 44]),
    }
    gains_by_step = {"brow 5": [], "corner 5": [], "lid 3": []}
    for side, clip in case_factory.iter_warped_clips():
        frames, y_by_step = list(read_frames(clip.path)), {}
        for step in ("rest", *gains_by_step):
            analyzer.tracker.forget()
            frame = frames[round(np.mean(clip.steps[step]) * 30)]
            complex_points = analyzer.tracker.track(frame).landmarks68() @ (1, 1j)
            # Complex division by the outer canthal vector, taken as 90 mm, normalizes roll and scale.
            y_by_step[step] = 90 * (complex_points / (complex_points[45] - complex_points[36])).imag
        for step, gains_percent in gains_by_step.items():
            left_indices, right_indices = landmark_indices[step.split()[0]]
            displacements_mm = y_by_step[step] - y_by_step["rest"]
            left_rise_mm = (
                displacements_mm[right_indices].sum() - displacements_mm[left_indices].sum()
            ) / max(len(left_indices) / 2, 1)
            gains_percent.append(100 * left_rise_mm / WARPS[step][1] * (1 if side == "left" else -1))
    for step, target in zip(gains_by_step, ("65", "90", "75"), strict=True):
        yield ResultRow(f"Asymmetry measured in a photo, {step} mm (%)", gains_by_step[step], target, np.min)


CHECKS = {
    "half_still": check_half_still,
    "posture": check_posture,
    "strength": check_strength,
    "shut_eye": check_closed_eye,
    "rest": check_rest_noise,
    "mirror": check_mirror_consistency,
    "turn": check_head_turn,
    "warps": check_video_warps,
    "photos": check_photo_warps,
}
"""Keyed by the values of `--only`."""
