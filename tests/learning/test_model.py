"""Tests when `ModelPredictor` abstains."""

import numpy as np
import pytest
from numpy import inf, nan

from hemiflow.learning.model import Model, ModelPredictor, ReferencePredictions
from hemiflow.learning.predictors import Pipeline, Softmax

FEATURES = ["skewness", "kurtosis"]


def make_predictor(channels, missing_is_zero):
    """Return a predictor for rows of `channels`, whose probabilities are the softmax of `FEATURES`."""
    pipeline = Pipeline(steps=[Softmax()])
    rows = np.eye(2)
    model = Model(
        recipe="custom",
        about="",
        simulated=True,
        classes=["healthy", "palsy"],
        features=FEATURES,
        missing_is_zero=missing_is_zero,
        conditions={},
        method=[],
        training={},
        versions={},
        reference=ReferencePredictions(rows=rows, probabilities=pipeline(rows)),
        chain=pipeline,
    )
    return ModelPredictor(model, channels)


@pytest.mark.parametrize("missing_is_zero", [FEATURES, FEATURES[:1], []])
@pytest.mark.parametrize("row", [[nan, nan], [inf, nan]])
def test_predictor_abstains_on_row_without_finite_value(row, missing_is_zero):
    predictor = make_predictor(FEATURES, missing_is_zero)
    assert predictor.predict_probabilities(np.array(row)) == "Nothing could be measured."


def test_predictor_imputes_zeros_if_another_channel_is_finite():
    predictor = make_predictor([*FEATURES, "mean"], missing_is_zero=FEATURES)
    assert predictor.predict_probabilities(np.array([nan, nan, 1.0])) == pytest.approx([0.5, 0.5])
