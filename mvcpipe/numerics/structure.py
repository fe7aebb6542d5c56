"""Tests data for cluster structure, against unimodal null samples that have the same covariance."""

from typing import Any

import numpy as np

from mvcpipe.numerics.kernels import compute_squared_norms
from mvcpipe.numerics.kmeans import fit_kmeans

MAX_SAMPLES, MAX_COMPONENTS = 1000, 64
NULL_SAMPLE_COUNT = 4
"""Per distribution. k-means has a lower inertia on uniform than on Gaussian noise, so both are used."""
MIN_Z_SCORE, MARGIN_FACTOR = 2.5, 0.8
"""The inertia must be below the null mean by MIN_Z_SCORE standard deviations, and by the fraction
MARGIN_FACTOR / √n. That of noise rarely is."""
EARLY_EXIT_FACTOR = 5
"""At this multiple of the margin, one null sample per distribution is conclusive."""
NEIGHBOUR_COUNT, MAX_CUT_RATIO = 6, 0.25
"""Clusters are separated if their cut of the kNN graph is below this fraction of a null sample's."""


def assess_structure(x: np.ndarray, k: int, seed: int, labels: np.ndarray | None = None) -> dict[str, Any]:
    """Return `found` and its `reason`. With `labels`, clusters that are separated but not compact count."""
    if ratio := compute_inertia_ratio(x, tuple(dict.fromkeys([k, 2, 3])), seed):
        reason = f"The k-means inertia is {1 - ratio:.0%} lower than on noise with the same covariance."
        return {"found": True, "reason": reason}
    if labels is not None and are_clusters_separated(x, labels, seed):
        return {"found": True, "reason": "Low-density regions separate the clusters."}
    return {"found": False, "reason": "The k-means inertia is about that of noise with the same covariance."}


def compute_inertia_ratio(x: np.ndarray, k_values: tuple[int, ...], seed: int) -> float:
    """Return the k-means inertia relative to Gaussian null samples, as in the gap statistic.

    The ratio is that of the first of `k_values` whose inertia is significantly below the null, or 0 if there
    is none. It uses the top k principal components, which span k centroids, so that noise does not dilute it.
    """
    rng = np.random.default_rng(seed)
    scores = _compute_pca_scores(x[rng.permutation(len(x))[: max(MAX_SAMPLES, 10 * max(k_values))]])
    for k in k_values:
        points = scores[:, :k]
        if 3 * k > len(points) or not points.any():
            continue
        # The inertia varies more in data of low rank.
        margin = MARGIN_FACTOR / len(points) ** 0.5 * (2 if scores.shape[1] <= 4 else 1)
        inertia, null_samples = _compute_inertia(points, k, seed), _generate_null_samples(scores, k, rng)
        first_gaussian, last_uniform = (_compute_inertia(null_samples[i], k, seed) for i in (0, -1))
        if inertia < min(first_gaussian, last_uniform) * (1 - EARLY_EXIT_FACTOR * margin):
            return max(inertia / first_gaussian, 1e-9)
        remaining_inertias = [_compute_inertia(sample, k, seed) for sample in null_samples[1:-1]]
        gaussian_inertias, uniform_inertias = np.reshape(
            [first_gaussian, *remaining_inertias, last_uniform], (2, NULL_SAMPLE_COUNT)
        )
        null_inertias = min(gaussian_inertias, uniform_inertias, key=np.mean)
        null_mean = null_inertias.mean()
        if inertia < null_mean - max(MIN_Z_SCORE * null_inertias.std(), margin * null_mean):
            return max(inertia / float(gaussian_inertias.mean()), 1e-9)
    return 0.0


def are_clusters_separated(x: np.ndarray, labels: np.ndarray, seed: int) -> bool:
    """Return whether `labels` cut far fewer kNN edges than k-means does in a Gaussian null sample."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(x))[:MAX_SAMPLES]
    points, labels, k = _compute_pca_scores(x[rows]), labels[rows], labels.max() + 1
    if len(points) < max(3 * k, 5 * NEIGHBOUR_COUNT):
        return False
    null_sample = _generate_null_samples(points, MAX_COMPONENTS, rng)[0]
    null_cut = _compute_relative_cut(null_sample, fit_kmeans(null_sample, k, seed, 1)[0])
    return _compute_relative_cut(points, labels) < MAX_CUT_RATIO * null_cut


def _compute_pca_scores(x: np.ndarray) -> np.ndarray:
    x = np.asarray(x - x.mean(0), np.float32)
    eigenvalues, eigenvectors = np.linalg.eigh(x.T @ x)
    rank = max(1, int((eigenvalues > 1e-5 * eigenvalues[-1]).sum()))
    return x @ eigenvectors[:, ::-1][:, : min(MAX_COMPONENTS, rank)]


def _generate_null_samples(
    scores: np.ndarray, component_count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return Gaussian, then uniform samples with the covariance of the first `component_count` `scores`.

    A uniform sample is a random projection of a hypercube with as many dimensions as `scores`.
    """
    row_count, stds = len(scores), scores[:, :component_count].std(0)
    samples = list(rng.normal(size=(NULL_SAMPLE_COUNT, row_count, len(stds))))
    for _ in range(NULL_SAMPLE_COUNT):
        projection = np.linalg.qr(rng.normal(size=(scores.shape[1], len(stds))))[0]
        samples.append(rng.random((row_count, len(projection))) @ projection)
    bases = (np.linalg.qr(sample - sample.mean(0))[0] for sample in samples)
    return [(basis * stds * row_count**0.5).astype(np.float32) for basis in bases]


def _compute_inertia(points: np.ndarray, k: int, seed: int) -> float:
    labels, centroids = fit_kmeans(points, k, seed, 3)
    return float(((points - centroids[labels]) ** 2).sum())


def _compute_relative_cut(points: np.ndarray, labels: np.ndarray) -> float:
    """Return the fraction of kNN edges between clusters, relative to that fraction among all pairs."""
    distances = compute_squared_norms(points) - 2 * points @ points.T  # squared, up to a constant per row
    np.fill_diagonal(distances, np.inf)
    neighbours = np.argpartition(distances, NEIGHBOUR_COUNT, axis=1)[:, :NEIGHBOUR_COUNT]
    expected_cut = 1 - ((np.bincount(labels) / len(labels)) ** 2).sum()
    return float(np.mean(labels[neighbours] != labels[:, None]) / expected_cut) if expected_cut else 1.0
