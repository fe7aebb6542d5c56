"""Runs the base clusterers, and computes their consensus partition and each sample's support."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from mvcpipe.consensus import tuning
from mvcpipe.consensus.base_clusterers import BaseClusterer, get_display_name, run_base_clusterer
from mvcpipe.consensus.codes import Codes
from mvcpipe.numerics.labels import compute_ari, compute_contingency_table, compute_mean_pairwise_ari
from mvcpipe.numerics.threads import parallel_map


@dataclass
class BasePartitions:
    """The partitions from several runs of one base clusterer."""

    name: str
    partitions: list[np.ndarray]

    @cached_property
    def weight(self) -> float:
        return max(compute_mean_pairwise_ari(self.partitions), 0.01) ** tuning.STABILITY_EXPONENT


type Ensemble = Sequence[BasePartitions]


def generate_ensemble(codes: Codes, k: int, clusterers: Sequence[str | BaseClusterer], seed: int) -> Ensemble:
    """Run each base clusterer several times. Stop early if the first few and the user's own agree."""
    ensemble = [BasePartitions(get_display_name(clusterer), []) for clusterer in clusterers]
    indices = range(len(clusterers))
    seeded_codes = [codes.copy_with_seed([seed, k, index]) for index in indices]

    def extend_runs(index: int, run_count: int) -> None:
        partitions = ensemble[index].partitions
        while len(partitions) < run_count:
            partitions.append(run_base_clusterer(clusterers[index], seeded_codes[index], k))

    early_indices = [i for i in indices if i < tuning.EARLY_STOP_CLUSTERER_COUNT or callable(clusterers[i])]
    parallel_map(partial(extend_runs, run_count=1), early_indices)
    early_ensemble = [ensemble[index] for index in early_indices]
    if len(early_ensemble) > 1 and is_unanimous(early_ensemble):
        return early_ensemble
    parallel_map(partial(extend_runs, run_count=tuning.RUN_COUNT), indices)
    stabilities = np.array([compute_mean_pairwise_ari(member.partitions) for member in ensemble])
    most_stable = np.argsort(-stabilities, kind="stable")[: tuning.EXTENDED_CLUSTERER_COUNT]
    extended_indices = [index for index in most_stable if stabilities[index] < tuning.UNANIMOUS_ARI]
    parallel_map(partial(extend_runs, run_count=tuning.EXTENDED_RUN_COUNT), extended_indices)
    return ensemble


def is_unanimous(ensemble: Ensemble) -> bool:
    return compute_mean_pairwise_ari([member.partitions[0] for member in ensemble]) >= tuning.UNANIMOUS_ARI


def compute_consensus(ensemble: Ensemble, k: int) -> np.ndarray:
    """Run k-means on the weighted one-hot memberships of all partitions, started from each base clusterer."""
    memberships = _build_membership_matrix(ensemble)
    candidates = [_run_lloyd(memberships, np.minimum(member.partitions[0], k - 1)) for member in ensemble]
    # By the k-means objective alone, a few partitions that halve a large cluster can outweigh all others.
    weights = np.array([member.weight for member in ensemble]) / sum(member.weight for member in ensemble)
    mean_aris = [
        weights @ [compute_ari(labels, member.partitions[-1]) for member in ensemble]
        for labels, _ in candidates
    ]
    sort_keys = [
        (labels.max(), mean_ari >= max(mean_aris) - tuning.CONSENSUS_ARI_TOLERANCE, objective)
        for (labels, objective), mean_ari in zip(candidates, mean_aris, strict=True)
    ]
    return candidates[sort_keys.index(max(sort_keys))][0]


def compute_support(ensemble: Ensemble, labels: np.ndarray) -> np.ndarray:
    """Return per sample the fraction of base partitions that agree with `labels`, after matching clusters."""
    from scipy.optimize import linear_sum_assignment

    agreements = []
    for member in ensemble:
        for partition in member.partitions[: tuning.RUN_COUNT]:
            rows, columns = linear_sum_assignment(compute_contingency_table(partition, labels), maximize=True)
            matched_labels = np.full(partition.max() + 1, -1)
            matched_labels[rows] = columns
            agreements.append(matched_labels[partition] == labels)
    return np.mean(agreements, axis=0)


def _build_membership_matrix(ensemble: Ensemble) -> sparse.csr_array:
    """Return samples × the clusters of all partitions, with √weight where the sample is in the cluster."""
    partitions = [partition for member in ensemble for partition in member.partitions]
    weights = [member.weight / len(member.partitions) for member in ensemble for _ in member.partitions]
    offsets = np.cumsum([0, *(partition.max() + 1 for partition in partitions)])
    sample_count, columns = len(partitions[0]), np.column_stack(partitions) + offsets[:-1]
    values, indptr = np.tile(np.sqrt(weights), sample_count), np.arange(sample_count + 1) * len(partitions)
    return sparse.csr_array((values, columns.ravel(), indptr), (sample_count, offsets[-1]))


def _run_lloyd(x: sparse.csr_array, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return labels and their objective (higher is better). It stops before it would empty a cluster."""
    k, column_count = labels.max() + 1, x.shape[1]
    for _ in range(15):
        flat_indices = labels.repeat(np.diff(x.indptr)) * column_count + x.indices
        sums = np.bincount(flat_indices, x.data, k * column_count).reshape(k, column_count)
        centroids = sums / np.bincount(labels)[:, None]
        similarities = x @ centroids.T - (centroids**2).sum(1) / 2
        new_labels = similarities.argmax(1)
        if np.array_equal(new_labels, labels) or not np.bincount(new_labels, minlength=k).all():
            break
        labels = new_labels
    return labels, float(similarities[np.arange(len(labels)), labels].sum())
