"""Corrects a consensus that cut one large cluster arbitrarily and left two small ones together.

Modularity and k-means both favour balanced clusters, so all base clusterers can make this error.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from mvcpipe.consensus import tuning
from mvcpipe.consensus.base_clusterers import build_concatenated_graph, build_per_view_graph
from mvcpipe.consensus.communities import compute_block_weights, run_leiden
from mvcpipe.consensus.ensemble import is_unanimous
from mvcpipe.consensus.refinement.base import Refiner
from mvcpipe.numerics.kernels import compute_squared_distances


class SplitMergeRefiner(Refiner):
    """Merges the pair of clusters with the highest normalised cut, and splits another along a much lower one.

    Unless the merged pair's cut was arbitrary, the new cluster must also be distinct, as a rare cell type is.
    Near-duplicates, such as several reports of one story, have a low cut too, but are only dense.
    """

    @cached_property
    def graph(self) -> sparse.csr_array:
        equivalent_k = max(self.codes.sample_count // tuning.SPLIT_NEIGHBOURS, 1)
        return build_concatenated_graph(self.codes, equivalent_k) + build_per_view_graph(
            self.codes, equivalent_k
        )

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def get_max_steps(self, labels: np.ndarray) -> int:
        return 0 if is_unanimous(self.ensemble) else int(labels.max())

    def propose_labels(self, labels: np.ndarray) -> np.ndarray | None:
        """Also record the two normalised cuts and the rows of the clusters involved, for `is_improvement`."""
        weights = compute_block_weights(self.graph, labels)
        ncuts = weights / weights.sum(1) + weights / weights.sum(1)[:, None]
        np.fill_diagonal(ncuts, 0)
        self.merge_ncut = ncuts.max()
        if self.merge_ncut < tuning.MIN_MERGE_NCUT:
            return None
        target, source = divmod(ncuts.argmax(), len(ncuts))
        candidate = np.where(labels == source, target, labels)
        splits = [self._find_best_split(np.flatnonzero(candidate == label)) for label in np.unique(candidate)]
        self.split_ncut, self.split_rows = min(splits, key=lambda split: split[0])
        parent_label = candidate[self.split_rows[0]]
        candidate[self.split_rows] = source
        self.parent_rows = np.flatnonzero(candidate == parent_label)
        self.merged_rows = [np.flatnonzero(labels == label) for label in (source, target)]
        return candidate

    def is_improvement(self, candidate: np.ndarray, labels: np.ndarray) -> bool:
        if self.split_ncut > tuning.MAX_SPLIT_NCUT_RATIO * self.merge_ncut:
            return False
        if self.merge_ncut >= tuning.ARBITRARY_NCUT:
            return True
        if self._compute_isolation_ratio(self.split_rows) >= tuning.MIN_ISOLATION_RATIO:
            return True
        if any(modality.has_near_duplicates for modality in self.modalities):
            return False
        return self.split_ncut <= tuning.MAX_DISTINCT_NCUT_RATIO * self.merge_ncut and self._is_distinct()

    def _is_distinct(self) -> bool:
        """True if the new cluster is farther from its parent than the merged pair is apart, relative to
        their variances, and is not much denser than its parent. Normalized embeddings would hide both."""
        scores = self.codes.concatenate_scores()
        split, parent, *merged = (
            scores[rows] for rows in (self.split_rows, self.parent_rows, *self.merged_rows)
        )
        min_separation = max(tuning.MIN_SPLIT_SEPARATION, _compute_separation(*merged))
        is_dense = split.var(0).sum() < tuning.MIN_SPLIT_VARIANCE_RATIO * parent.var(0).sum()
        return _compute_separation(split, parent) > min_separation and not is_dense

    def _find_best_split(self, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the lowest normalised cut of a community from the rest of `rows`, and that community."""
        subgraph = self.graph[rows][:, rows]
        if len(rows) < 2 * tuning.MIN_SPLIT_SIZE or not subgraph.nnz:
            return np.inf, rows
        communities = run_leiden(subgraph, tuning.MAX_PROPAGATION_RESOLUTION, self.rng)
        weights, sizes = compute_block_weights(subgraph, communities), np.bincount(communities)
        volumes = weights.sum(1)
        cuts = volumes - weights.diagonal()
        ncuts = cuts / (volumes + 1e-9) + cuts / (volumes.sum() - volumes + 1e-9)
        ncuts[np.minimum(sizes, len(rows) - sizes) < tuning.MIN_SPLIT_SIZE] = np.inf
        return float(ncuts.min()), rows[communities == ncuts.argmin()]

    def _compute_isolation_ratio(self, rows: np.ndarray) -> float:
        """Return the squared distance from `rows` to the other samples, relative to their local scale."""
        others = np.delete(self.codes.joined, rows, axis=0)
        rank = min(tuning.LOCAL_SCALE_NEIGHBOURS, len(others) - 1)

        def compute_median_distance(queries: np.ndarray) -> float:
            distances = compute_squared_distances(self.rng.permutation(queries)[:200], others)
            return float(np.median(np.partition(distances, rank, axis=1)[:, rank]))

        return compute_median_distance(self.codes.joined[rows]) / max(compute_median_distance(others), 1e-12)


def _compute_separation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the squared distance between the centroids, over the mean of the total variances."""
    mean_variance = (first.var(0).sum() + second.var(0).sum()) / 2
    return float(((first.mean(0) - second.mean(0)) ** 2).sum() / max(mean_variance, 1e-12))
