"""K-hubs, hubness-proportional clustering (HPC) and hubness-proportional k-means (HPKM).

Tomašev, Radovanović, Mladenić and Ivanović, "The Role of Hubness in Clustering High-Dimensional Data",
IEEE TKDE 26(3), 2014.
"""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from mvcpipe.data.views import Views
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import find_nearest_centroid
from mvcpipe.numerics.partition import Partition
from mvcpipe.numerics.scaling import concatenate_scaled_views, fit_standard_scaling
from mvcpipe.papers.numerics.hubness import compute_hubness_scores, fit_prototypes, summarize_hubness
from mvcpipe.rivals.joined import JoinedKMeans


@dataclass(eq=False, repr=False)
class HubClustering(JoinedKMeans):
    """Hubness-based clustering of the standardised, concatenated views. `centres_` holds the prototypes.

    Parameters
    ----------
    variant
        'hpkm', 'hpc' or 'khubs'.
    restarts
        The number of initialisations. The run with the lowest inertia is kept.
    n_neighbours
        The number of neighbours for the hubness scores.
    """

    _: KW_ONLY
    variant: str = "hpkm"
    n_neighbours: int = 10

    max_samples: ClassVar[int] = 200_000
    allowed: ClassVar[Allowed] = {
        "variant": ("hpkm", "hpc", "khubs"),
        "restarts": AtLeast(1),
        "n_neighbours": AtLeast(1),
    }

    def _fit(self, views: Views, seed: int) -> None:
        self.scaling_ = fit_standard_scaling(views)
        x, rng = concatenate_scaled_views(views, self.scaling_), np.random.default_rng(seed)
        self.scores_ = compute_hubness_scores(x, self.n_neighbours)
        result = fit_prototypes(Partition(x, self.k), self.variant, self.scores_, rng, self.restarts)
        self.centres_, self.hubness_ = result.prototypes.astype(np.float32), summarize_hubness(self.scores_)
        self.labels_ = find_nearest_centroid(x, self.centres_)
        self.embedding_ = self._compute_centroid_distances(x)
        self.history_ = {"error": result.inertias}
