"""Fits a classifier with scikit-learn, and exports its parameters to serializable pipeline steps."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from hemiflow.face.geometry import Array
from hemiflow.learning.examples import Examples, Indices
from hemiflow.learning.predictors import (
    GaussianNaiveBayes,
    Linear,
    NearestNeighbors,
    PairwiseCoupling,
    Pipeline,
    PipelineStep,
    RadialBasisKernel,
    Sigmoid,
    Softmax,
    TreeEnsemble,
)

# With a large C and overlapping classes, libsvm would otherwise run for minutes.
_MAX_SVM_ITERATIONS_PER_ROW = 100


def fit_classifier(classifier_type: str, hyperparameters: Mapping[str, Any], examples: Examples) -> Pipeline:
    """Fit a classifier of `classifier_type`, such as "svm", with `hyperparameters` on `examples`.

    Returns:
        A pipeline from shape (row_count, feature_count) to probabilities of shape (row_count, class_count).
        A class without examples keeps its column, with probability 0.
    """
    present_classes, labels = np.unique(examples.labels, return_inverse=True)
    class_expansion = np.eye(len(examples.classes))[present_classes]
    if len(present_classes) == 1:
        return Pipeline(
            steps=[
                Linear(
                    weights=np.zeros((len(examples.features), class_expansion.shape[1])),
                    bias=class_expansion[0],
                )
            ]
        )
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        warnings.filterwarnings("ignore", "The number of unique classes")
        steps = _FIT_FUNCTIONS[classifier_type](examples.rows, labels, **hyperparameters)
    if len(present_classes) < len(examples.classes):
        steps.append(Linear(weights=class_expansion, bias=np.zeros(class_expansion.shape[1])))
    return Pipeline(steps=steps)


def _get_class_weight(is_balanced: bool) -> str | None:
    return "balanced" if is_balanced else None


def _build_softmax_steps(weights: Array, bias: Array) -> list[PipelineStep]:
    """Return a linear step and a softmax. A binary model has one logit, so class 0 gets a logit of 0."""
    if weights.shape[1] == 1:
        weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
    return [Linear(weights=weights, bias=bias), Softmax()]


# The parameters after `labels` are passed by keyword, and are named as the keys of a recipe.
def _fit_logistic_regression(rows: Array, labels: Indices, c: float, balanced: bool) -> list[PipelineStep]:
    estimator = LogisticRegression(C=c, class_weight=_get_class_weight(balanced), max_iter=300).fit(
        rows, labels
    )
    return _build_softmax_steps(estimator.coef_.T, estimator.intercept_)


def _fit_svm(rows: Array, labels: Indices, c: float, gamma: float, balanced: bool) -> list[PipelineStep]:
    max_iterations = _MAX_SVM_ITERATIONS_PER_ROW * len(rows)
    estimator = SVC(C=c, gamma=gamma, class_weight=_get_class_weight(balanced), max_iter=max_iterations).fit(
        rows, labels
    )
    class_count = len(estimator.classes_)
    support_classes = np.repeat(np.arange(class_count), estimator.n_support_)
    # libsvm stores a support vector's coefficient against class j in row j, or j - 1 if j exceeds its class.
    weights = [
        (support_classes == first_class) * estimator.dual_coef_[second_class - 1]
        + (support_classes == second_class) * estimator.dual_coef_[first_class]
        for first_class, second_class in combinations(range(class_count), 2)
    ]
    sign = -1 if class_count == 2 else 1  # scikit-learn negates the binary decision function.
    return [
        RadialBasisKernel(points=estimator.support_vectors_, gamma=gamma),
        Linear(weights=sign * np.transpose(weights), bias=sign * estimator.intercept_),
        PairwiseCoupling(classes=class_count),
    ]


def _fit_mlp(rows: Array, labels: Indices, hidden: int, epochs: int, alpha: float) -> list[PipelineStep]:
    estimator = MLPClassifier(
        (hidden,), activation="logistic", solver="lbfgs", alpha=alpha, max_iter=epochs, random_state=0
    ).fit(rows, labels)
    (hidden_weights, output_weights), (hidden_bias, output_bias) = estimator.coefs_, estimator.intercepts_
    return [
        Linear(weights=hidden_weights, bias=hidden_bias),
        Sigmoid(),
        *_build_softmax_steps(output_weights, output_bias),
    ]


def _fit_knn(rows: Array, labels: Indices, neighbours: int, distance: Any) -> list[PipelineStep]:
    one_hot_labels = np.eye(labels.max() + 1)[labels]
    return [
        NearestNeighbors(
            points=rows, votes=one_hot_labels, count=min(neighbours, len(rows)), distance=distance
        )
    ]


def _fit_naive_bayes(rows: Array, labels: Indices) -> list[PipelineStep]:
    estimator = GaussianNB().fit(rows, labels)
    variances = np.maximum(estimator.var_, 1e-12)
    return [
        GaussianNaiveBayes(priors=estimator.class_prior_, means=estimator.theta_, variances=variances),
        Softmax(),
    ]


def _fit_decision_tree(rows: Array, labels: Indices, depth: int, balanced: bool) -> list[PipelineStep]:
    tree = DecisionTreeClassifier(max_depth=depth, class_weight=_get_class_weight(balanced), random_state=0)
    return [_build_tree_ensemble([tree.fit(rows, labels).tree_])]


def _fit_random_forest(
    rows: Array, labels: Indices, depth: int, trees: int, balanced: bool
) -> list[PipelineStep]:
    forest = RandomForestClassifier(
        trees, max_depth=depth, class_weight=_get_class_weight(balanced), random_state=0
    )
    return [_build_tree_ensemble([tree.tree_ for tree in forest.fit(rows, labels).estimators_])]


def _build_tree_ensemble(trees: Sequence[Any]) -> TreeEnsemble:
    """Concatenate the node arrays of scikit-learn's `trees`, making each leaf its own child."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        child_indices = np.c_[tree.children_left, tree.children_right]
        children.append(
            root + np.where(child_indices < 0, np.arange(len(child_indices))[:, None], child_indices)
        )
    return TreeEnsemble(
        roots=roots,
        children=np.vstack(children),
        feature=np.concatenate([tree.feature for tree in trees]).clip(min=0),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        probabilities=np.vstack([tree.value[:, 0] for tree in trees]),
        depth=max(tree.max_depth for tree in trees),
    )


_FIT_FUNCTIONS: dict[str, Callable[..., list[PipelineStep]]] = {
    "logistic": _fit_logistic_regression,
    "svm": _fit_svm,
    "mlp": _fit_mlp,
    "knn": _fit_knn,
    "bayes": _fit_naive_bayes,
    "tree": _fit_decision_tree,
    "forest": _fit_random_forest,
}
