"""Decides between two unrelated partitions that compete in the ensemble.

In documents, a group of near-duplicates against the rest is as stable as a split by topic, so the base
clusterers' weights would decide between the two by chance.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from mvcpipe.consensus import tuning
from mvcpipe.consensus.base_clusterers import build_concatenated_graph
from mvcpipe.consensus.communities import compute_mean_conductance, compute_modularity
from mvcpipe.consensus.ensemble import is_unanimous
from mvcpipe.consensus.refinement.base import Refiner
from mvcpipe.numerics.labels import compute_ari


class ModularityRefiner(Refiner):
    """The base partition of highest modularity, if the consensus is unrelated to it and its cut is not
    arbitrary."""

    @cached_property
    def graph(self) -> sparse.csr_array:
        return build_concatenated_graph(self.codes, self.k)

    def get_max_steps(self, labels: np.ndarray) -> int:
        has_near_duplicates = any(modality.has_near_duplicates for modality in self.modalities)
        return int(has_near_duplicates and not is_unanimous(self.ensemble))

    def propose_labels(self, labels: np.ndarray) -> np.ndarray | None:
        partitions = [p for member in self.ensemble for p in member.partitions if p.max() == labels.max()]
        return max(partitions, key=lambda partition: compute_modularity(self.graph, partition), default=None)

    def is_improvement(self, candidate: np.ndarray, labels: np.ndarray) -> bool:
        return (
            compute_ari(candidate, labels) < tuning.MAX_COMPETING_ARI
            and compute_modularity(self.graph, candidate) > compute_modularity(self.graph, labels)
            and compute_mean_conductance(self.graph, candidate) < tuning.ARBITRARY_NCUT / 2
        )
