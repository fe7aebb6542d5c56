"""Operations on label arrays, whose values are cluster indices from 0.

These run in inner loops, where scikit-learn's input validation would cost more than the computation.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np


def encode_one_hot(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    memberships = np.zeros((len(labels), n_clusters), np.float32)
    memberships[np.arange(len(labels)), labels] = 1
    return memberships


def compute_contingency_table(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the samples for each pair of a label in `first` and a label in `second`."""
    shape = first.max() + 1, second.max() + 1
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def compute_mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mutual information in nats."""
    joint = compute_contingency_table(first, second) / len(first)
    independent, is_nonzero = np.outer(joint.sum(1), joint.sum(0)), joint > 0
    return float(joint[is_nonzero] @ np.log(joint[is_nonzero] / independent[is_nonzero]))


def compute_ari(first: np.ndarray, second: np.ndarray) -> float:
    """Return the adjusted Rand index."""
    table = compute_contingency_table(first, second).astype(np.float64)
    joint_pairs, first_pairs, second_pairs, all_pairs = (
        (counts * (counts - 1)).sum() for counts in (table, table.sum(1), table.sum(0), table.sum())
    )
    expected_pairs = first_pairs * second_pairs / all_pairs
    max_excess = (first_pairs + second_pairs) / 2 - expected_pairs
    return float((joint_pairs - expected_pairs) / max_excess) if max_excess else 1.0


def compute_mean_pairwise_ari(partitions: Sequence[np.ndarray]) -> float:
    """Return 1 for fewer than two partitions."""
    scores = [compute_ari(first, second) for first, second in combinations(partitions, 2)]
    return float(np.mean(scores)) if scores else 1.0


def rank_clusters_by_size(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return each cluster's rank by descending size. Ties go to the cluster that occurs first."""
    first_indices = np.full(n_clusters, len(labels))
    np.minimum.at(first_indices, labels, np.arange(len(labels)))
    return np.lexsort([first_indices, -np.bincount(labels, minlength=n_clusters)]).argsort()
