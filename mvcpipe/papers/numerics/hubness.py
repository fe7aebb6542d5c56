"""Hubness scores, and the clustering algorithms that use them: K-hubs, HPC and HPKM.

Radovanović, Nanopoulos and Ivanović, "Hubs in Space", JMLR 11, 2010. Tomašev, Radovanović, Mladenić and
Ivanović, "The Role of Hubness in Clustering High-Dimensional Data", IEEE TKDE 26(3), 2014.
"""

from typing import NamedTuple

import numpy as np

from mvcpipe.errors import InputError
from mvcpipe.numerics.neighbours import find_nearest_neighbours
from mvcpipe.numerics.partition import Partition, sample_by_weight


class Variant(NamedTuple):
    uses_centroid: bool
    """Whether a deterministic update takes the cluster's centroid, or else its largest hub."""
    annealing_iterations: int
    """The iteration from which every update is deterministic."""
    max_iterations: int


VARIANTS = {
    "kmeans": Variant(uses_centroid=True, annealing_iterations=1, max_iterations=100),
    "khubs": Variant(uses_centroid=False, annealing_iterations=1, max_iterations=40),
    "hpc": Variant(uses_centroid=False, annealing_iterations=20, max_iterations=100),
    "hpkm": Variant(uses_centroid=True, annealing_iterations=20, max_iterations=100),
}


class PrototypeResult(NamedTuple):
    labels: np.ndarray
    prototypes: np.ndarray
    inertias: np.ndarray
    """The sum of squared distances to the assigned prototypes, after each iteration."""


def compute_hubness_scores(x: np.ndarray, n_neighbours: int = 10) -> np.ndarray:
    """Return each row's in-degree in the kNN graph. `n_neighbours` is capped at len(x) - 1."""
    indices = find_nearest_neighbours(x, min(n_neighbours, len(x) - 1))[0]
    return np.bincount(indices.ravel(), minlength=len(x))


def summarize_hubness(scores: np.ndarray) -> dict[str, float]:
    """Return the skewness of `scores`, and the fractions of hubs (z-score > 2) and anti-hubs (score 0)."""
    z_scores = (scores - scores.mean()) / (scores.std() or 1.0)
    terms = {"skewness": z_scores**3, "hubs": z_scores > 2, "anti_hubs": scores == 0}
    return {name: float(values.mean()) for name, values in terms.items()}


def fit_hpkm(x: np.ndarray, k: int, seed: int, restarts: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Run hubness-proportional k-means `restarts` times, and return the best labels and centroids."""
    mean, rng = x.mean(0), np.random.default_rng(seed)
    result = fit_prototypes(Partition(x - mean, k), "hpkm", compute_hubness_scores(x), rng, restarts)
    return result.labels, (result.prototypes + mean).astype(mean.dtype)


def fit_prototypes(
    partition: Partition, variant: str, scores: np.ndarray | None, rng: np.random.Generator, restarts: int
) -> PrototypeResult:
    """Return the run with the lowest final inertia. All variants get the same initial prototypes.

    `scores` are hubness scores, and may be None if `variant` is "kmeans".
    """
    if restarts < 1:
        raise InputError(f"restarts must be at least 1, not {restarts}.")
    results = (_run_variant(partition, VARIANTS[variant], scores, run_rng) for run_rng in rng.spawn(restarts))
    return min(results, key=lambda result: result.inertias[-1])


def _run_variant(
    partition: Partition, variant: Variant, scores: np.ndarray | None, rng: np.random.Generator
) -> PrototypeResult:
    partition.assign(partition.sample_initial_prototypes(rng))
    inertias = []
    for iteration in range(1, variant.max_iterations + 1):
        prototypes = partition.compute_centroids()
        if scores is not None:
            stochastic_mask = rng.random(partition.k) >= iteration / variant.annealing_iterations
            for cluster, is_stochastic in enumerate(stochastic_mask):
                if is_stochastic or not variant.uses_centroid:
                    members = np.flatnonzero(partition.labels == cluster)
                    if is_stochastic:
                        index = sample_by_weight(scores[members] ** 2, rng, 1)[0]
                    else:
                        index = scores[members].argmax()
                    prototypes[cluster] = partition.x[members[index]]
        has_changed = partition.assign(prototypes)
        inertias.append(partition.compute_inertia())
        if iteration >= variant.annealing_iterations and not has_changed:
            break
    return PrototypeResult(partition.labels.copy(), partition.prototypes.copy(), np.array(inertias))
