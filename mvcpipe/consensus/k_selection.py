"""Selects the number of clusters: the k at which the base clusterers agree on communities of high
modularity."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from mvcpipe.consensus import tuning
from mvcpipe.consensus.base_clusterers import (
    GRAPH_BUILDERS,
    BaseClusterer,
    get_display_name,
    list_ensemble_members,
    run_base_clusterer,
)
from mvcpipe.consensus.codes import Codes
from mvcpipe.consensus.communities import (
    compute_block_weights,
    compute_modularity,
    partition_graph,
    run_leiden,
)
from mvcpipe.consensus.ensemble import BasePartitions, compute_consensus, compute_support
from mvcpipe.consensus.graphs import build_neighbour_graph
from mvcpipe.consensus.training_set import TrainingSet
from mvcpipe.numerics.labels import compute_ari
from mvcpipe.numerics.structure import compute_inertia_ratio
from mvcpipe.numerics.threads import parallel_map

SCORE_DESCRIPTION = "consensus support^1.5 × √modularity, with a penalty for large k"


@dataclass
class KCandidate:
    """The ensemble for one k, and the statistics of its consensus."""

    k: int
    ensemble: list[BasePartitions] = field(default_factory=list)
    labels: np.ndarray = field(init=False)
    modularity: float = 0.0
    support: float = 0.0
    is_unanimous: bool = False
    """Whether all base partitions but at most one agree with the consensus."""

    @property
    def quality(self) -> float:
        """If `is_unanimous`, modularity is replaced by its bound 1 - 1/k, as unbalanced clusters lower it."""
        modularity = 1 - 1 / self.k if self.is_unanimous else max(self.modularity, 0)
        return self.support**tuning.SUPPORT_EXPONENT * np.sqrt(modularity)


class KSelector:
    """Evaluates candidates for k. It builds each graph once per range of k."""

    def __init__(self, training: TrainingSet, clusterers: Sequence[str | BaseClusterer], seed: int) -> None:
        self.training, self.clusterers, self.seed = (
            training,
            _select_clusterers(list_ensemble_members(clusterers)),
            seed,
        )
        self.graph_cache: dict[int, tuple[Codes, dict[str, sparse.csr_array]]] = {}
        self.resolutions_by_k = {2: [tuning.get_initial_resolution(2)] * len(self.clusterers)}

    def select_k(self) -> tuple[int, dict[str, Any], list[np.ndarray]]:
        """Return the best k, the public `k_evidence_`, and the other levels' partitions of the coreset's
        first samples."""
        candidates: list[KCandidate] = []
        k, max_k = 2, self._compute_max_k()
        while k <= max_k and (k <= tuning.MAX_EXHAUSTIVE_K or _should_continue(candidates)):
            candidates.append(self.evaluate_k(KCandidate(k)))
            k += 1 if k < tuning.MAX_EXHAUSTIVE_K else k // 4
        microcluster_count = self._count_microclusters()
        if candidates[-1].k < microcluster_count <= tuning.MAX_K:
            candidates.append(self.evaluate_k(KCandidate(microcluster_count)))
            max_k = max(max_k, microcluster_count)
        while midpoints := _find_midpoints(candidates, max_k):
            candidates += [self.evaluate_k(KCandidate(k)) for k in midpoints]
            candidates.sort(key=lambda candidate: candidate.k)
        for index in np.argsort(-_score_candidates(candidates))[: tuning.REEVALUATED_K_COUNT]:
            if not candidates[index].is_unanimous:
                self.evaluate_k(candidates[index])
        ks, scores = np.array([candidate.k for candidate in candidates]), _score_candidates(candidates)
        supported_ks = ks[_find_supported(candidates, scores)]
        evidence = {"k": ks, "score": scores, "measure": SCORE_DESCRIPTION, "supported": supported_ks}
        best = candidates[scores.argmax()]
        level_indices = _select_levels(ks, scores, self._count_subclusters(best))
        return best.k, evidence, [candidates[index].labels for index in level_indices[1:]]

    def evaluate_k(self, candidate: KCandidate) -> KCandidate:
        """Add one partition per base clusterer to `candidate`, and update its statistics."""
        k, (codes, graphs) = candidate.k, self._get_graphs(candidate.k)
        nearest_k = min(self.resolutions_by_k, key=lambda other_k: abs(np.log(other_k / k)))

        def run_clusterer(index: int) -> tuple[np.ndarray, float]:
            clusterer, seed = self.clusterers[index], [self.seed, k, index, len(candidate.ensemble)]
            resolution = self.resolutions_by_k[nearest_k][index] * k / nearest_k
            if isinstance(clusterer, str) and clusterer in graphs:
                rng = np.random.default_rng(seed)
                return partition_graph(graphs[clusterer], k, codes.joined, rng, resolution)
            return run_base_clusterer(clusterer, codes.copy_with_seed(seed), k), resolution

        results = parallel_map(run_clusterer, range(len(self.clusterers)))
        partitions, self.resolutions_by_k[k] = map(list, zip(*results, strict=True))
        for clusterer, partition in zip(self.clusterers, partitions, strict=True):
            candidate.ensemble.append(BasePartitions(get_display_name(clusterer), [partition]))
        candidate.labels = consensus = compute_consensus(candidate.ensemble, k)
        modularities = [compute_modularity(graph, consensus) for graph in graphs.values()]
        candidate.modularity = float(np.mean(modularities))
        candidate.support = float(compute_support(candidate.ensemble, consensus).mean())
        disagreement_count = sum(
            compute_ari(labels, consensus) < tuning.UNANIMOUS_ARI for labels in partitions
        )
        candidate.is_unanimous = disagreement_count <= 1 and consensus.max() + 1 == k
        return candidate

    def _count_subclusters(self, candidate: KCandidate) -> int:
        """Count the clusters after halving each that tests as two. Dense graphs blur such splits."""
        if candidate.k > tuning.MAX_EXHAUSTIVE_K:
            return candidate.k
        scores, labels = self._get_graphs(candidate.k)[0].concatenate_scores(), candidate.labels
        ratios = (
            compute_inertia_ratio(scores[labels == label], (2,), self.seed) for label in np.unique(labels)
        )
        return candidate.k + sum(map(bool, ratios))

    def _count_microclusters(self) -> int:
        """Return the number of small, nearly disconnected communities, or 0 if there are none."""
        graph = build_neighbour_graph(self.training.coreset_codes.joined, tuning.MICROCLUSTER_NEIGHBOURS)
        labels = run_leiden(graph, tuning.MICROCLUSTER_RESOLUTION, np.random.default_rng(self.seed))
        coverage = np.trace(compute_block_weights(graph, labels)) / graph.sum()
        return int(labels.max()) + 1 if coverage >= tuning.MIN_MICROCLUSTER_COVERAGE else 0

    def _compute_max_k(self) -> int:
        codes = self.training.coreset_codes
        distinct_count = len(np.unique(codes.joined, axis=0))
        max_k = max(2, min(tuning.MAX_K, codes.sample_count // 4, distinct_count))
        if max_k <= tuning.MAX_EXHAUSTIVE_K:
            return max_k
        # In noise, the largest k would score best.
        has_structure = compute_inertia_ratio(
            np.hstack(codes.view_scores), tuning.STRUCTURE_PROBE_KS, self.seed
        )
        return max_k if has_structure else tuning.MAX_EXHAUSTIVE_K

    def _get_graphs(self, k: int) -> tuple[Codes, dict[str, sparse.csr_array]]:
        reference_k = next(reference for reference in tuning.GRAPH_REFERENCE_KS if k <= 1.5 * reference)
        if reference_k not in self.graph_cache:
            size = max(tuning.K_SELECTION_SIZE, tuning.K_SELECTION_SIZE_PER_CLUSTER * reference_k)
            codes = self.training.build_codes(self.training.coreset[:size])
            names = [name for name in self.clusterers if isinstance(name, str) and name in GRAPH_BUILDERS]
            names = list(dict.fromkeys(names)) or ["graph"]  # modularity needs a graph
            graphs = parallel_map(lambda name: GRAPH_BUILDERS[name](codes, reference_k), names)
            self.graph_cache[reference_k] = codes, dict(zip(names, graphs, strict=True))
        return self.graph_cache[reference_k]


def _select_clusterers(clusterers: Sequence[str | BaseClusterer]) -> list[str | BaseClusterer]:
    """Return the user's functions and those of `K_SELECTION_CLUSTERERS`; if there are none, all."""
    selected: list[str | BaseClusterer] = [
        name for name in tuning.K_SELECTION_CLUSTERERS if name in clusterers
    ]
    selected = [*selected, *(clusterer for clusterer in clusterers if callable(clusterer))] or list(
        clusterers
    )
    return selected * -(-tuning.MIN_K_SELECTION_RUNS // len(selected))


def _score_candidates(candidates: list[KCandidate]) -> np.ndarray:
    """Of two unanimous candidates, the larger k ranks higher, unless it has lower modularity."""
    penalties = [max(c.k / tuning.MAX_EXHAUSTIVE_K, 1) ** -tuning.K_PENALTY_EXPONENT for c in candidates]
    scores = np.array([candidate.quality for candidate in candidates]) * penalties
    best_index = None
    for index in np.flatnonzero([candidate.is_unanimous for candidate in candidates]):
        if best_index is None:
            best_index = index
        elif candidates[index].modularity > candidates[best_index].modularity:
            scores[index], best_index = max(scores[index], scores[best_index] + 1e-3), index
        else:
            scores[index] = min(scores[index], scores[best_index] - 1e-3)
    return scores


def _select_levels(ks: np.ndarray, scores: np.ndarray, preferred_k: int) -> list[int]:
    """Return the indices of candidates with k far enough apart: the best, `preferred_k`, then by score."""
    selected: list[int] = []
    best_index, *ranking = np.argsort(-scores, kind="stable").tolist()
    for index in [best_index, *np.flatnonzero(ks == preferred_k).tolist(), *ranking]:
        is_apart = (abs(np.log(ks[selected] / ks[index])) >= np.log(tuning.MIN_LEVEL_RATIO)).all()
        if is_apart and scores[index] >= tuning.MIN_LEVEL_SCORE_RATIO * scores.max():
            selected.append(index)
    return selected[: tuning.MAX_LEVEL_COUNT]


def _should_continue(candidates: list[KCandidate]) -> bool:
    qualities = [candidate.quality for candidate in candidates]
    return max(qualities[-2:]) >= tuning.MIN_CONTINUATION_RATIO * max(qualities)


def _find_midpoints(candidates: list[KCandidate], max_k: int) -> list[int]:
    """Return the k halfway between the best and its neighbours."""
    ks = [1, *(candidate.k for candidate in candidates), max_k + 1]
    best_index = int(_score_candidates(candidates).argmax())
    lower_k, k, upper_k = ks[best_index : best_index + 3]
    is_firm = candidates[best_index].support >= tuning.MIN_FIRM_SUPPORT
    tolerance = max(k * (tuning.FIRM_K_TOLERANCE if is_firm else tuning.K_TOLERANCE), 1)
    bounds = max(lower_k, k - 1 - k // 4), min(upper_k, k + 1 + k // 4)
    return [(k + bound) // 2 for bound in bounds if abs(bound - k) > tolerance]


def _find_supported(candidates: list[KCandidate], scores: np.ndarray) -> np.ndarray:
    """Return the mask of the best k, and of the firm local maxima of support that score near it."""
    support = np.array([candidate.support for candidate in candidates])
    adjacent_support = np.maximum(np.r_[0, support[:-1]], np.r_[support[1:], 0])
    is_firm_peak = (support >= adjacent_support - 0.002) & (support >= tuning.MIN_FIRM_SUPPORT)
    is_near_best = scores >= tuning.MIN_SUPPORTED_SCORE_RATIO * scores.max()
    return (is_firm_peak & is_near_best) | (scores == scores.max())
