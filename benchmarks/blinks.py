"""Scores the `blinks` node against Eyeblink8's annotations, on the original and on perturbed series.

python benchmarks/blinks.py DATA    # reads DATA/blinks/eyeblink8-*.csv, with columns `ear` and `tag`
"""

import argparse
import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hemiflow.face.geometry import Array
from hemiflow.testing import run_node

FRAME_RATE_HZ = 30
Perturbation = Callable[[Array, Array], tuple[Array, Array]]


def make_resampler(rate_hz: float) -> Perturbation:
    """Return a perturbation that resamples a series to `rate_hz` by linear interpolation."""

    def resample_series(times: Array, ratios: Array) -> tuple[Array, Array]:
        resampled_times = np.arange(0, times[-1], 1 / rate_hz)
        return resampled_times, np.interp(resampled_times, times, ratios)

    return resample_series


def make_noise_adder(sigma: float) -> Perturbation:
    """Return a perturbation that adds Gaussian noise with standard deviation `sigma`."""
    return lambda times, ratios: (times, ratios + np.random.default_rng(0).normal(0, sigma, len(ratios)))


def mask_random_samples(times: Array, ratios: Array) -> tuple[Array, Array]:
    """Return `times` and `ratios`, with a random 10% of `ratios` set to NaN."""
    return times, np.where(np.random.default_rng(0).random(len(ratios)) < 0.1, np.nan, ratios)


PERTURBATIONS: dict[str, Perturbation] = {
    "as recorded": lambda times, ratios: (times, ratios),
    "times 40": lambda times, ratios: (times, 40 * ratios),
    "plus 0.1": lambda times, ratios: (times, ratios + 0.1),
    "noise of 0.01": make_noise_adder(0.01),
    "noise of 0.02": make_noise_adder(0.02),
    "10% missing": mask_random_samples,
    **{f"{rate} fps": make_resampler(rate) for rate in (10, 15, 24, 60, 120)},
}


def read_annotated_series(path: Path) -> tuple[Array, Array]:
    """Return each frame's eye aspect ratio and blink ID (0 outside blinks) from the CSV file at `path`."""
    with path.open() as file:
        rows = list(csv.DictReader(file))
    is_tagged = np.array([row["tag"] != "0" for row in rows])
    blink_ids = np.cumsum(np.diff(is_tagged, prepend=False) & is_tagged) * is_tagged
    return np.array([float(row["ear"] or "nan") for row in rows]), blink_ids


def count_detections(path: Path, perturb: Perturbation = PERTURBATIONS["as recorded"]) -> Array:
    """Return the true positive, false positive and false negative counts for `path` after applying `perturb`.

    A second detection within one annotated blink is a false positive.
    """
    ratios, blink_ids = read_annotated_series(path)
    times, ratios = perturb(np.arange(len(ratios)) / FRAME_RATE_HZ, ratios)
    rows = [{"time_s": time, "ear": ratio} for time, ratio in zip(times, ratios, strict=True)]
    detected_ids = [
        blink_ids[round(blink.details["deepest_s"] * FRAME_RATE_HZ)]
        for blink in run_node("blinks", rows, left="ear")
    ]
    true_positives = len(set(detected_ids) - {0})
    return np.array([true_positives, len(detected_ids) - true_positives, blink_ids.max() - true_positives])


def compute_f1_score(counts: Array) -> float:
    """Return the F1 score of `counts`: true positives, false positives and false negatives."""
    true_positives, false_positives, false_negatives = counts
    return float(2 * true_positives / (2 * true_positives + false_positives + false_negatives))


def main() -> None:
    """Parse the command line and print the counts and F1 scores for each perturbation."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data
    paths = sorted(data_directory.glob("blinks/eyeblink8-*.csv"))
    if not paths:
        parser.error(f"no file matches blinks/eyeblink8-*.csv in {data_directory}")
    print(f"{'Input':18}    TP    FP     FN     F1   F1 per file")
    for name, perturb in PERTURBATIONS.items():
        file_counts = [count_detections(path, perturb) for path in paths]
        total_counts = np.sum(file_counts, axis=0)
        file_scores = " ".join(f"{compute_f1_score(counts):.3f}" for counts in file_counts)
        count_columns = "{:5} {:5} {:6}".format(*total_counts)
        print(f"{name:18} {count_columns} {compute_f1_score(total_counts):6.3f}   {file_scores}")


if __name__ == "__main__":
    main()
