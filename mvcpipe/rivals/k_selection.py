"""Selects the baselines' number of clusters by the silhouette score."""

from collections.abc import Callable, Iterable

import numpy as np

from mvcpipe.numerics.kernels import compute_pairwise_squared_distances
from mvcpipe.numerics.kmeans import fit_kmeans

MAX_K = 30
SILHOUETTE_SAMPLES = 2000  # the cost is quadratic; all partitions are scored on the same subsample
SEARCH_RESTARTS = 2  # per candidate k; the selected k is refitted with the full number of restarts


def get_k_candidates(sample_count: int) -> range:
    return range(2, max(2, min(MAX_K, sample_count - 1)) + 1)


def select_k(x: np.ndarray, get_embedding: Callable[[int], np.ndarray], seed: int) -> int:
    """Return the k for which k-means on `get_embedding(k)` has the highest silhouette score in `x`."""
    unique_row_count = len(np.unique(x[: 100 * MAX_K], axis=0))
    candidates = get_k_candidates(min(len(x), unique_row_count + 1))
    partitions = (fit_kmeans(get_embedding(k), k, seed, SEARCH_RESTARTS)[0] for k in candidates)
    return candidates[select_partition(x, partitions, seed)]


def select_partition(x: np.ndarray, partitions: Iterable[np.ndarray], seed: int) -> int:
    """Return the index of the partition with the highest silhouette score in `x`."""
    rows = np.random.default_rng(seed).permutation(len(x))[:SILHOUETTE_SAMPLES]
    distances = np.sqrt(compute_pairwise_squared_distances(x[rows]))
    return int(np.argmax([compute_silhouette(distances, labels[rows]) for labels in partitions]))


def compute_silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return scikit-learn's silhouette score, by one matrix product. A single cluster scores -1."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return -1.0
    is_member = labels[:, None] == np.arange(len(sizes))
    distance_sums = distances @ is_member.astype(distances.dtype)
    cohesion = distance_sums[is_member] / np.maximum(sizes[labels] - 1, 1)
    separation = np.where(is_member, np.inf, distance_sums / sizes).min(1)
    coefficients = (separation - cohesion) / np.maximum(np.maximum(cohesion, separation), 1e-30)
    return float(np.where(sizes[labels] > 1, coefficients, 0).mean())
