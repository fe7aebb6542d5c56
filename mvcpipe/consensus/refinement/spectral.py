"""Corrects a consensus that cut across elongated, non-convex clusters, as dense graphs and k-means do."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackNoConvergence

from mvcpipe.consensus import tuning
from mvcpipe.consensus.communities import compute_mean_conductance
from mvcpipe.consensus.graphs import build_neighbour_graph
from mvcpipe.consensus.refinement.base import Refiner
from mvcpipe.numerics.spectral import fit_spectral_clustering
from mvcpipe.preprocessing.tuning import EMBEDDING_DIM


class SpectralRefiner(Refiner):
    """Spectral clustering of a sparse graph, if no cluster is tiny and the conductance is far lower."""

    @cached_property
    def graph(self) -> sparse.csr_array:
        """Of the unnormalized scores, as normalization bends curves towards each other."""
        return build_neighbour_graph(self.codes.concatenate_scores(), tuning.LOCAL_SCALE_NEIGHBOURS)

    def get_max_steps(self, labels: np.ndarray) -> int:
        k = labels.max() + 1
        return int(1 < k <= tuning.MAX_SPECTRAL_CLUSTERS and len(labels) >= tuning.LOCAL_SCALE_NEIGHBOURS * k)

    def propose_labels(self, labels: np.ndarray) -> np.ndarray | None:
        try:
            return fit_spectral_clustering(self.graph, labels.max() + 1, self.seed)[0]
        except ArpackNoConvergence:  # many nearly equal eigenvalues: the graph has far more than k clusters
            return None

    def is_improvement(self, candidate: np.ndarray, labels: np.ndarray) -> bool:
        k = labels.max() + 1
        if np.bincount(candidate, minlength=k).min() < tuning.MIN_SPECTRAL_SIZE_RATIO * len(labels) / k:
            return False
        # With weights, the gaps between the values of one discrete view could decide alone.
        unweighted_scores = np.hstack([scores[:, :EMBEDDING_DIM] for scores in self.codes.view_scores])
        return _has_far_lower_conductance(self.graph, candidate, labels) and _has_far_lower_conductance(
            build_neighbour_graph(unweighted_scores, tuning.LOCAL_SCALE_NEIGHBOURS), candidate, labels
        )


def _has_far_lower_conductance(graph: sparse.csr_array, candidate: np.ndarray, labels: np.ndarray) -> bool:
    max_conductance = tuning.MAX_SPECTRAL_CONDUCTANCE_RATIO * compute_mean_conductance(graph, labels)
    return compute_mean_conductance(graph, candidate) < max_conductance
