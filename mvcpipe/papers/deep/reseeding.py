"""Moves DEMVC out of the local optimum in which one cluster holds two groups and another is nearly empty.

This step is not in the paper. It reads only the views' embeddings and assignments. Within a cluster that
holds one group, the views are independent; within one that holds two, they are correlated.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mvcpipe.numerics.kmeans import fit_kmeans

NEAR_EMPTY_FRACTION = 0.35
"""A cluster is near-empty if all views assign fewer than this fraction of n/k samples to it. If two views
split one group at random, each half gets 0.25."""
WHITENING_RIDGE = 1e-3


@dataclass
class SplitCandidate:
    member_indices: np.ndarray
    canonical_variate: np.ndarray
    """Each member's coordinate along the direction of highest correlation between the views."""
    score: float
    """The member count times the squared correlation, minus its chance level. Its unit is samples."""


@dataclass
class Reassignment:
    """`source_cluster` keeps the samples `kept_indices`; `moved_indices` go to `target_cluster`."""

    target_cluster: int
    source_cluster: int
    kept_indices: np.ndarray
    moved_indices: np.ndarray


def propose_reassignments(
    view_embeddings: list[np.ndarray], view_labels: np.ndarray, labels: np.ndarray, k: int
) -> list[Reassignment]:
    """Pair the near-empty clusters, smallest first, with the splits of highest score.

    A split's score must exceed the size of the cluster that it replaces, so a real small cluster is kept
    unless another cluster clearly holds two groups. `view_labels` is -1 for a missing view.
    """
    has_all_views = (view_labels >= 0).all(0)
    unanimous_counts = np.bincount(labels[(view_labels == labels).all(0)], minlength=k)
    min_count = NEAR_EMPTY_FRACTION * has_all_views.sum() / k
    targets = [
        cluster for cluster in unanimous_counts.argsort(stable=True) if unanimous_counts[cluster] < min_count
    ]
    if not targets:
        return []
    splits = {
        cluster: _evaluate_split(view_embeddings, np.flatnonzero(has_all_views & (labels == cluster)))
        for cluster in range(k)
        if cluster not in targets
    }
    sources = sorted(splits, key=lambda cluster: -splits[cluster].score)
    reassignments = []
    for target, source in zip(targets, sources, strict=False):
        if (split := splits[source]).score > unanimous_counts[target]:
            is_moved = fit_kmeans(split.canonical_variate[:, None], 2, 0, 3)[0] == 1
            indices = split.member_indices
            reassignments.append(Reassignment(int(target), source, indices[~is_moved], indices[is_moved]))
    return reassignments


def _evaluate_split(view_embeddings: list[np.ndarray], member_indices: np.ndarray) -> SplitCandidate:
    """Score a split along the first canonical variate of the members' embeddings, over all views."""
    member_count = len(member_indices)
    chance_level = 4 * view_embeddings[0].shape[1]  # (√d + √d)², for two sets of d independent columns
    if member_count <= chance_level:
        return SplitCandidate(member_indices, np.zeros(member_count), 0)
    whitened = [_whiten_embeddings(z[member_indices].astype(np.float64)) for z in view_embeddings]
    correlation = np.mean([np.linalg.norm(x.T @ y, 2) for x, y in combinations(whitened, 2)])
    variate = np.linalg.svd(np.hstack(whitened), full_matrices=False).U[:, 0]
    score = float(member_count * correlation**2 - chance_level)
    return SplitCandidate(member_indices, variate * member_count**0.5, score)


def _whiten_embeddings(z: np.ndarray) -> np.ndarray:
    left_vectors, singular_values, _ = np.linalg.svd(z - z.mean(0), full_matrices=False)
    variances = singular_values**2
    return left_vectors * singular_values / np.sqrt(variances + WHITENING_RIDGE * variances.mean() + 1e-30)
