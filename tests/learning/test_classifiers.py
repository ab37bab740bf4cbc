"""Tests that exported pipeline steps match the scikit-learn estimators that they come from."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from hemiflow.learning.classifiers import fit_classifier
from hemiflow.learning.predictors import Pipeline

EQUIVALENT_ESTIMATORS = [
    (
        "logistic",
        {"c": 2.0, "balanced": True},
        LogisticRegression(C=2, class_weight="balanced", max_iter=300),
    ),
    ("bayes", {}, GaussianNB()),
    ("knn", {"neighbours": 3, "distance": "manhattan"}, KNeighborsClassifier(3, metric="manhattan")),
    ("knn", {"neighbours": 5, "distance": "euclidean"}, KNeighborsClassifier(5)),
    ("tree", {"depth": 4, "balanced": False}, DecisionTreeClassifier(max_depth=4, random_state=0)),
    (
        "forest",
        {"depth": 5, "trees": 7, "balanced": False},
        RandomForestClassifier(7, max_depth=5, random_state=0),
    ),
    (
        "mlp",
        {"hidden": 5, "epochs": 20, "alpha": 0.1},
        MLPClassifier((5,), "logistic", solver="lbfgs", alpha=0.1, max_iter=20, random_state=0),
    ),
]


@pytest.mark.filterwarnings("ignore:lbfgs failed")
@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize(("classifier_type", "hyperparameters", "estimator"), EQUIVALENT_ESTIMATORS)
def test_serialized_classifier_matches_scikit_learn_probabilities(
    classifier_type, hyperparameters, estimator, class_count, make_train_test_split
):
    examples, test_rows = make_train_test_split(class_count)
    restored_pipeline = Pipeline.model_validate_json(
        fit_classifier(classifier_type, hyperparameters, examples).model_dump_json()
    )
    assert restored_pipeline(test_rows) == pytest.approx(
        estimator.fit(examples.rows, examples.labels).predict_proba(test_rows), abs=1e-9
    )


@pytest.mark.parametrize("class_count", [2, 4])
def test_exported_svm_matches_libsvm_margins(class_count, make_train_test_split):
    examples, test_rows = make_train_test_split(class_count)
    pipeline = fit_classifier("svm", {"c": 3.0, "gamma": 0.05, "balanced": False}, examples)
    estimator = SVC(C=3, gamma=0.05, decision_function_shape="ovo").fit(examples.rows, examples.labels)
    expected_margins = estimator.decision_function(test_rows).reshape(len(test_rows), -1) * (
        -1 if class_count == 2 else 1
    )
    assert Pipeline(steps=pipeline.steps[:2])(test_rows) == pytest.approx(expected_margins, abs=1e-9)
    assert np.mean(pipeline(test_rows).argmax(axis=1) == estimator.predict(test_rows)) >= (
        1 if class_count == 2 else 0.9
    )


def test_classifier_keeps_column_of_class_without_examples(make_examples):
    examples = make_examples([[0], [1], [10], [11]], [0, 0, 2, 2], ["a", "b", "c"])
    assert fit_classifier("bayes", {}, examples)(np.array([[10.5]])).round().tolist() == [[0, 0, 1]]
