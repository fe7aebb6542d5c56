"""Discriminative Embedded Clustering (the linear DEC), which alternates a linear projection and k-means.

Hou, Nie, Yi and Tao, IEEE TNNLS 26(6), 2015. It maximises J = tr(Qᵀ(S_t − λS_w)Q) over orthonormal Q and
the partition. All steps work on PCA scores, whose total scatter S_t is diagonal.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from mvcpipe.numerics.kernels import compute_squared_norms
from mvcpipe.numerics.kmeans import sum_by_cluster
from mvcpipe.numerics.partition import Partition
from mvcpipe.papers.numerics.gram import accumulate_gram_matrix
from mvcpipe.papers.numerics.hubness import fit_prototypes

UPDATE_RULES = ("comparison", "fixed", "minimisation")
MAX_EXACT_PCA_FEATURES = 2500
"""With more features, a randomised SVD replaces the eigendecomposition of the scatter matrix."""


class LinearDECResult(NamedTuple):
    labels: np.ndarray
    projection: np.ndarray
    centroids: np.ndarray
    objectives: np.ndarray
    """J at initialisation and after each iteration."""


def fit_pca(
    x: np.ndarray, k: int, n_components: int, max_axes: int | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the top principal axes of the centred `x`, as columns, and its scores on them, in float64.

    Axes with zero variance are dropped, as their eigenvalue 0 would outrank every negative one. So are
    those beyond n − `k`, in which any partition has a direction without within-cluster scatter.
    """
    sample_count, feature_count = x.shape
    axis_count = min(
        feature_count, max(n_components, sample_count - k), max(max_axes or feature_count, 2 * n_components)
    )
    blocks = np.array_split(x, min(sample_count, 1 + x.size // 2**22))
    if feature_count <= MAX_EXACT_PCA_FEATURES:
        index_range = (feature_count - axis_count, feature_count - 1)
        axes = linalg.eigh(accumulate_gram_matrix(blocks), subset_by_index=index_range)[1]
    else:
        right_vectors = randomized_svd(x, axis_count, random_state=seed)[2]
        axes = linalg.qr(right_vectors.T.astype(float), mode="economic")[0]
    scores = np.vstack([block @ axes for block in blocks])
    variances, rotation = _compute_dense_eigenpairs(scores.T @ scores, axis_count)
    rotation = rotation[:, variances >= 1e-10 * variances[0]]
    return axes @ rotation, scores @ rotation


def fit_linear_dec(
    scores: np.ndarray,
    labels: np.ndarray,
    n_components: int,
    rng: np.random.Generator,
    balance: float = 2.0,
    rule: str = "comparison",
    candidate_count: int = 10,
    max_iterations: int = 100,
) -> LinearDECResult:
    """Maximise J, starting from `labels` and the first `n_components` PCA `scores`. `balance` is λ."""
    k, total_scatter = labels.max() + 1, np.diag(np.einsum("ij,ij->j", scores, scores))
    projection = np.eye(scores.shape[1])[:, :n_components]
    centroids, criterion = _compute_criterion(scores, labels, total_scatter, balance)
    objectives = [np.trace(criterion[:n_components, :n_components])]
    for iteration in range(max_iterations):
        y, previous_labels = scores @ projection, labels
        partition = Partition(y, k)
        partition.assign(centroids @ projection)
        labels = partition.labels
        if rule != "fixed":
            reference_labels = previous_labels if rule == "comparison" else labels
            labels = _select_candidate(y, reference_labels, labels, rule, candidate_count, rng)
        centroids, criterion = _compute_criterion(scores, labels, total_scatter, balance)
        eigenvalues, projection = _compute_dense_eigenpairs(criterion, projection.shape[1])
        objectives.append(eigenvalues.sum())
        # A selected candidate has a lower inertia, so it is never a relabelling of the previous partition.
        if iteration and np.array_equal(labels, previous_labels):
            break
    return LinearDECResult(labels, projection, centroids @ projection, np.array(objectives))


def _select_candidate(
    y: np.ndarray,
    reference_labels: np.ndarray,
    default_labels: np.ndarray,
    rule: str,
    candidate_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a k-means run with a lower inertia than `reference_labels`, or else `default_labels`.

    Of `candidate_count` runs, the `rule` "comparison" takes the first such run, and "minimisation" the best.
    """
    partition = Partition(y.astype(np.float32), default_labels.max() + 1)
    best_labels, best_inertia = default_labels, _compute_inertia(y, reference_labels)
    for _ in range(candidate_count):
        labels = fit_prototypes(partition, "kmeans", None, rng, 1).labels
        if (inertia := _compute_inertia(y, labels)) < best_inertia * (1 - 1e-9):
            best_labels, best_inertia = labels, inertia
            if rule == "comparison":
                break
    return best_labels


def _compute_inertia(y: np.ndarray, labels: np.ndarray) -> float:
    cluster_sizes = np.bincount(labels)
    centroids = sum_by_cluster(y, labels, len(cluster_sizes)) / cluster_sizes[:, None]
    return compute_squared_norms(y - centroids.take(labels, 0)).sum()


def _compute_criterion(
    scores: np.ndarray, labels: np.ndarray, total_scatter: np.ndarray, balance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centroids and the matrix S_t − λS_w."""
    cluster_sizes = np.bincount(labels)
    cluster_sums = sum_by_cluster(scores, labels, len(cluster_sizes))
    centroids = cluster_sums / cluster_sizes[:, None]
    return centroids, (1 - balance) * total_scatter + balance * centroids.T @ cluster_sums


def _compute_dense_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the top `count` eigenvalues and eigenvectors of a symmetric `matrix`, largest first."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return eigenvalues[::-1][:count], eigenvectors[:, ::-1][:, :count]
