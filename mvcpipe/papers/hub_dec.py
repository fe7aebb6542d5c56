"""Hub-DEC: the linear Discriminative Embedded Clustering, initialised by hubness-proportional k-means.

Ghatage and Takmare, "High Dimensional Data Clustering with Hub Based DEC". It has no neural network, and is
unrelated to Deep Embedded Clustering (`DEC`).
"""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from mvcpipe.data.views import Views
from mvcpipe.methods.base import Assigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import find_nearest_centroid
from mvcpipe.numerics.partition import Partition
from mvcpipe.numerics.scaling import concatenate_scaled_views, fit_standard_scaling
from mvcpipe.papers.numerics.discriminative import UPDATE_RULES, fit_linear_dec, fit_pca
from mvcpipe.papers.numerics.hubness import compute_hubness_scores, fit_prototypes, summarize_hubness


@dataclass(eq=False, repr=False)
class HubDEC(Assigner):
    """The linear DEC on the standardised, concatenated views, which `projection_` maps to `embedding_`.

    Parameters
    ----------
    n_components
        The dimension of the projection; None for `n_clusters` - 1.
    balance
        The weight λ of the k-means inertia, relative to the projected variance.
    rule, candidates
        The label update rule, and the maximum number of k-means runs that it tries per iteration.
    start, restarts
        The initialisation, 'hpkm' or 'kmeans', and its number of runs.
    max_rounds
        The maximum number of iterations.
    max_axes
        The projection is restricted to this many principal axes (at least 2 × `n_components`); None for all.
    n_neighbours, hub_space
        The number of neighbours for the hubness scores, and their space: 'projection' or 'input'.
    """

    _: KW_ONLY
    n_components: int | None = None
    balance: float = 2.0
    rule: str = "comparison"
    start: str = "hpkm"
    restarts: int = 10
    candidates: int = 10
    max_rounds: int = 100
    max_axes: int | None = 100
    n_neighbours: int = 10
    hub_space: str = "projection"

    max_samples: ClassVar[int] = 1_000_000
    allowed: ClassVar[Allowed] = {
        "n_components": AtLeast(1, optional=True),
        "balance": AtLeast(0.0),
        "rule": UPDATE_RULES,
        "start": ("hpkm", "kmeans"),
        "restarts": AtLeast(1),
        "candidates": AtLeast(1),
        "max_rounds": AtLeast(1),
        "max_axes": AtLeast(1, optional=True),
        "n_neighbours": AtLeast(1),
        "hub_space": ("projection", "input"),
    }

    def _fit(self, views: Views, seed: int) -> None:
        self.scaling_ = fit_standard_scaling(views)
        x = concatenate_scaled_views(views, self.scaling_)
        n_components, rng = self.n_components or self.k - 1, np.random.default_rng(seed)
        axes, pca_scores = fit_pca(x, self.k, n_components, self.max_axes, seed)
        y, hubness_scores = pca_scores[:, :n_components].astype(np.float32), None
        if self.start == "hpkm":
            hubness_scores = compute_hubness_scores(x if self.hub_space == "input" else y, self.n_neighbours)
            self.hubness_ = summarize_hubness(hubness_scores)
        initial_result = fit_prototypes(Partition(y, self.k), self.start, hubness_scores, rng, self.restarts)
        result = fit_linear_dec(
            pca_scores,
            initial_result.labels,
            n_components,
            rng,
            balance=self.balance,
            rule=self.rule,
            candidate_count=self.candidates,
            max_iterations=self.max_rounds,
        )
        projection = axes @ result.projection
        # Resolve the sign ambiguity: each column's entry of largest magnitude is positive.
        signs = np.sign(np.take_along_axis(projection, np.abs(projection).argmax(0)[None], 0))
        self.projection_, self.centres_ = projection * signs, result.centroids * signs
        self.history_, self.start_iterations_ = {"objective": result.objectives}, len(initial_result.inertias)
        self.embedding_ = x @ self.projection_.astype(np.float32)
        self.labels_ = find_nearest_centroid(self.embedding_, self.centres_)

    def _transform(self, views: Views) -> np.ndarray:
        return concatenate_scaled_views(views, self.scaling_) @ self.projection_.astype(np.float32)

    def _predict(self, views: Views) -> np.ndarray:
        return find_nearest_centroid(self._transform(views), self.centres_)
