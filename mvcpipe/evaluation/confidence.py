"""Per-sample confidence in the assigned cluster, from 0 to 1, for any estimator."""

from typing import Any

import numpy as np

from mvcpipe.numerics.kmeans import sum_by_cluster

BLOCK_SIZE = 4096  # rows per distance matrix, which bounds the memory use


def get_training_confidence(model: Any, views: Any) -> np.ndarray:
    """Return the confidence of each sample in `views`, which `model` was fitted on."""
    if hasattr(model, "confidence_"):
        return np.asarray(model.confidence_)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(views)[np.arange(len(model.labels_)), model.labels_]
    return _compute_centroid_margin(model, model.embedding_, model.labels_)


def predict_with_confidence(model: Any, views: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the cluster label and the confidence of each new sample."""
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(views)
        return probabilities.argmax(1), probabilities.max(1)
    labels = model.predict(views)
    return labels, _compute_centroid_margin(model, model.transform(views), labels)


def _compute_centroid_margin(model: Any, embedding: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return b / (a + b), for squared distances a to the assigned centroid and b to the nearest other one."""
    from scipy.spatial.distance import cdist

    cluster_sizes = np.bincount(model.labels_, minlength=model.k)
    cluster_sums = sum_by_cluster(model.embedding_, model.labels_, len(cluster_sizes))
    centroids = cluster_sums / np.maximum(cluster_sizes, 1)[:, None]
    margins = np.empty(len(labels))
    for start in range(0, len(labels), BLOCK_SIZE):
        rows = slice(start, start + BLOCK_SIZE)
        squared_distances = cdist(embedding[rows], centroids, "sqeuclidean") + 1e-30
        assigned_indices = np.arange(len(squared_distances)), labels[rows]
        assigned_distances = squared_distances[assigned_indices]
        squared_distances[assigned_indices] = squared_distances[:, cluster_sizes == 0] = np.inf
        margins[rows] = 1 / (1 + assigned_distances / squared_distances.min(1))
    return margins
