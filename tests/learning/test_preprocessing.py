"""Tests scaling, feature selection and resampling."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hemiflow.learning.preprocessing import fit_preprocessing
from hemiflow.learning.recipe import PreprocessingStepSpec


def parse_step_specs(*raw_specs):
    return [PreprocessingStepSpec.model_validate(raw_spec) for raw_spec in raw_specs]


def test_standardization_and_pca_match_scikit_learn(make_train_test_split):
    examples, test_rows = make_train_test_split(2)
    estimator = make_pipeline(StandardScaler(), PCA(0.95, svd_solver="full")).fit(examples.rows)
    _, pipeline = fit_preprocessing(examples, parse_step_specs("standardise", "pca"))
    assert pipeline(test_rows) == pytest.approx(estimator.transform(test_rows))


def test_correlation_filter_selects_first_of_correlated_features(make_examples):
    base_column, independent_column = np.random.default_rng(0).normal(size=(2, 50))
    examples = make_examples(
        np.c_[base_column, np.ones(50), -3 * base_column + 0.1 * independent_column, independent_column],
        [0, 1] * 25,
    )
    assert fit_preprocessing(examples, parse_step_specs("correlation"))[0].features == ["x0", "x3"]


def test_resampling_balances_classes_without_adding_pipeline_steps(make_examples):
    rows = np.random.default_rng(0).normal(size=(56, 3))
    examples = make_examples(rows, [0] * 40 + [1] * 12 + [2] * 4, ["normal", "left_mild", "right_mild"])
    resampled, pipeline = fit_preprocessing(examples, parse_step_specs("undersample", "smote"))
    assert np.bincount(resampled.labels).tolist() == [18, 18, 18]
    assert pipeline.steps == []
