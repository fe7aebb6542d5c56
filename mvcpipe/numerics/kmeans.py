"""k-means, and the array operations around it."""

from typing import Any

import numpy as np
from scipy import sparse

from mvcpipe.errors import InputError
from mvcpipe.numerics.kernels import compute_squared_norms
from mvcpipe.numerics.partition import Partition

MAX_ITERATIONS = 300
TOLERANCE = 1e-4
"""The centroids' squared shift at convergence, relative to the mean feature variance, as in scikit-learn."""


def fit_kmeans(x: np.ndarray, k: int, seed: int, restarts: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Run Lloyd's algorithm `restarts` times from greedy k-means++; return the best labels and centroids."""
    if restarts < 1:
        raise InputError(f"k-means: restarts must be at least 1, not {restarts}.")
    x = np.asarray(x, np.result_type(x, np.float32))
    mean, rng = x.mean(0), np.random.default_rng(seed)
    x_centred = x - mean
    partitions = (_run_lloyd(x_centred, k, rng) for _ in range(restarts))
    best_partition = min(partitions, key=Partition.compute_inertia)
    return best_partition.labels, (best_partition.prototypes + mean).astype(x.dtype)


def _run_lloyd(x: np.ndarray, k: int, rng: np.random.Generator) -> Partition:
    partition = Partition(x, k)
    partition.assign(partition.sample_initial_prototypes(rng))
    shift_threshold = TOLERANCE * partition.total_sum_of_squares / x.size
    for _ in range(MAX_ITERATIONS):
        centroids = partition.compute_centroids()
        squared_shift = compute_squared_norms(centroids - partition.prototypes).sum()
        if not partition.assign(centroids) or squared_shift <= shift_threshold:
            break
    return partition


def find_nearest_centroid(x: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    return (x @ centroids.T - 0.5 * (centroids**2).sum(1)).argmax(1)


def sum_by_cluster(x: Any, labels: np.ndarray, k: int) -> Any:
    """Sum the rows of `x` in each of the `k` clusters. The result is sparse if `x` is."""
    row_count = len(labels)
    return sparse.csc_array((np.ones(row_count), labels, np.arange(row_count + 1)), (k, row_count)) @ x


def normalize_rows(x: np.ndarray) -> np.ndarray:
    """Scale each row to unit L2 norm. All-zero rows stay zero."""
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)
