"""ReliefF (Kononenko, 1994): weights each feature by how it differs between nearest neighbors of different classes."""

import numpy as np

from hemiflow.face.geometry import Array
from hemiflow.learning.examples import Examples

_MAX_QUERY_ROWS = 1000


def compute_relief_weights(examples: Examples, neighbor_count: int = 10) -> Array:
    """Return the weights of the features of `examples`, from -1 to 1, of shape (feature_count,).

    Each query row is compared with `neighbor_count` neighbors per class. Rows of the same subject are excluded,
    since they are near-duplicates.
    """
    feature_ranges = np.ptp(examples.rows, axis=0)
    rows = examples.rows / np.where(feature_ranges > 0, feature_ranges, 1)
    labels = examples.labels
    priors = np.bincount(labels) / len(labels)
    query_indices = range(0, len(rows), -(-len(rows) // _MAX_QUERY_ROWS))
    weights = np.zeros(rows.shape[1])
    for query_index in query_indices:
        differences = np.abs(rows - rows[query_index])
        query_label = labels[query_index]
        neighbor_indices = differences.sum(axis=1).argsort(kind="stable")
        neighbor_indices = neighbor_indices[
            examples.subjects[neighbor_indices] != examples.subjects[query_index]
        ]
        for label in np.unique(labels[neighbor_indices]):
            mean_difference = differences[
                neighbor_indices[labels[neighbor_indices] == label][:neighbor_count]
            ].mean(axis=0)
            weights += mean_difference * (
                -1 if label == query_label else priors[label] / (1 - priors[query_label])
            )
    return weights / len(query_indices)
