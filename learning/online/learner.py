"""Online classification from labeled segments of a signal, with prequential (test-then-train) evaluation."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from river import linear_model, optim

from hemiflow.engine.items import Vector

MIN_TEST_SEPARATION_S = 5.0
"""A segment is tested by a model trained without segments closer than this, whose frames are near-duplicates."""
_SGD_STEP_COUNT = 400
_INTERCEPT_FEATURE = 0.5


@dataclass(frozen=True)
class LabeledSegment:
    """A label with feature rows sampled from `start` to `end`, in seconds. Field names are stored keys."""

    label: str
    start: float
    end: float
    rows: list[list[float]]
    session: float
    simulated: bool = False
    guess: str | None = None
    """The label predicted before training on this segment, or None if fewer than two labels had been trained."""


class PrequentialScore(NamedTuple):
    """The result of test-then-train evaluation. The accuracies are NaN until a segment has been tested."""

    accuracy: float
    majority_class_accuracy: float
    """The accuracy of always predicting the most frequent label among the tested segments."""
    tested_count: int
    segment_count: int


class SoftmaxClassifier:
    """River's softmax regression, trained by SGD on `segments`, whose channels have `units`.

    Chronological training would cause catastrophic forgetting, so the labels alternate round-robin and rows are drawn
    with a fixed seed. Segments of one label have equal weight regardless of length. The step count is fixed, so the
    training cost is constant.
    """

    def __init__(self, segments: Sequence[LabeledSegment], units: Sequence[str]) -> None:
        segments_by_label: dict[str, list[LabeledSegment]] = defaultdict(list)
        for segment in segments:
            segments_by_label[segment.label].append(segment)
        label_schedule = sorted(segments_by_label) * math.ceil(_SGD_STEP_COUNT / len(segments_by_label))
        choose_random = random.Random(0).choice
        rows = np.array(
            [choose_random(choose_random(segments_by_label[label]).rows) for label in label_schedule]
        )
        self._feature_means = rows.mean(axis=0)
        self._scale_factors = _compute_scale_factors(rows, units)
        self._regression = linear_model.SoftmaxRegression(
            optim.SGD(optim.schedulers.InverseScaling(4.0, 0.3))
        )
        for row, label in zip(rows, label_schedule, strict=True):
            self._regression.learn_one(self._to_feature_dict(row), label)

    def predict_probabilities(self, row: Vector) -> dict[str, float]:
        """Return the probability of each trained label for `row`, of shape (channel_count,)."""
        return self._regression.predict_proba_one(self._to_feature_dict(row))  # type: ignore[return-value]

    def predict_label(self, rows: Sequence[Sequence[float]]) -> str:
        """Return the label with the highest probability summed over `rows`."""
        probability_sums: dict[str, float] = defaultdict(float)
        for row in np.array(rows):
            for label, probability in self.predict_probabilities(row).items():
                probability_sums[label] += probability
        return max(probability_sums, key=probability_sums.__getitem__)

    def _to_feature_dict(self, row: Vector) -> dict[Hashable, float]:
        scaled_row = (row - self._feature_means) * self._scale_factors
        return dict(enumerate([*scaled_row.tolist(), _INTERCEPT_FEATURE]))


def _compute_scale_factors(rows: Vector, units: Sequence[str]) -> Vector:
    """Return a standardization factor for each column of `rows`, or 0 if its variance is 0.

    Channels with the same entry in `units` pool their variance, so that a noise-only channel is not amplified.
    """
    variances = (rows - rows[0]).var(axis=0)
    for unit in set(units) - {""}:
        has_unit = np.array(units) == unit
        variances[has_unit] = variances[has_unit].mean()
    scale_factors: Vector = 1 / np.sqrt(np.where(variances > 0, variances, np.inf) * len(units))
    return scale_factors


class OnlineLearner:
    """Refits a classifier after each labeled segment, and maintains its prequential score.

    Args:
        units: The unit of each channel.
        segments: The segments of earlier sessions.
        is_live: Whether the source is live. If not, another session may have labeled the same frames, so
            `MIN_TEST_SEPARATION_S` applies across sessions.

    Attributes:
        model: The current classifier, or None with fewer than two distinct labels.
        label_counts: The number of segments per label.
        score: The prequential score over all segments.
    """

    def __init__(
        self, units: Sequence[str], segments: Sequence[LabeledSegment] = (), *, is_live: bool = True
    ) -> None:
        self.segments = list(segments)
        self._units = units
        self._is_live = is_live
        self._refit_and_score()

    def learn_segment(self, segment: LabeledSegment) -> LabeledSegment:
        """Test on `segment`, then train on it. Return a copy with the predicted label in `guess`."""
        training_segments = [
            previous for previous in self.segments if not self._is_within_test_separation(previous, segment)
        ]
        model = (
            self.model
            if len(training_segments) == len(self.segments)
            else self._fit_classifier(training_segments)
        )
        self.segments.append(replace(segment, guess=model.predict_label(segment.rows) if model else None))
        self._refit_and_score()
        return self.segments[-1]

    def remove_last_segment(self) -> LabeledSegment:
        """Remove and return the last segment, and refit. Raises IndexError if there is none."""
        segment = self.segments.pop()
        self._refit_and_score()
        return segment

    def has_segment(self, segment: LabeledSegment) -> bool:
        """Return whether a stored segment has the label, end time and rows of `segment`."""
        key = (segment.label, segment.end, segment.rows)
        return any((stored.label, stored.end, stored.rows) == key for stored in self.segments)

    def _is_within_test_separation(self, first: LabeledSegment, second: LabeledSegment) -> bool:
        has_same_clock = first.session == second.session or not self._is_live
        return (
            has_same_clock and max(first.start - second.end, second.start - first.end) < MIN_TEST_SEPARATION_S
        )

    def _fit_classifier(self, segments: Sequence[LabeledSegment]) -> SoftmaxClassifier | None:
        return (
            SoftmaxClassifier(segments, self._units)
            if len({segment.label for segment in segments}) > 1
            else None
        )

    def _refit_and_score(self) -> None:
        self.model = self._fit_classifier(self.segments)
        self.label_counts = Counter(segment.label for segment in self.segments)
        tested_segments = [segment for segment in self.segments if segment.guess is not None]
        correct_count = sum(segment.guess == segment.label for segment in tested_segments)
        majority_count = max(Counter(segment.label for segment in tested_segments).values(), default=0)
        denominator = len(tested_segments) or math.nan
        self.score = PrequentialScore(
            correct_count / denominator,
            majority_count / denominator,
            len(tested_segments),
            len(self.segments),
        )
