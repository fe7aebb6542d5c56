"""The concatenation baselines: k-means and spectral clustering on the standardised, concatenated views."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from mvcpipe.data.views import Views
from mvcpipe.methods.base import Assigner, Method
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kernels import compute_squared_distances
from mvcpipe.numerics.kmeans import find_nearest_centroid, fit_kmeans
from mvcpipe.numerics.scaling import Scaling, concatenate_scaled_views, fit_standard_scaling
from mvcpipe.numerics.spectral import build_knn_graph, fit_spectral_clustering


@dataclass(eq=False, repr=False)
class JoinedKMeans(Assigner):
    """k-means on the standardised, concatenated views. `embedding_` holds the distances to the centroids.

    Parameters
    ----------
    max_features : int or None
        A wider view keeps only this many columns of the highest variance, and they are not standardised.
    restarts : int
        The number of initialisations.
    """

    _: KW_ONLY
    max_features: int | None = None
    restarts: int = 10

    allowed: ClassVar[Allowed] = {"max_features": AtLeast(1, optional=True)}

    def _fit(self, views: Views, seed: int) -> None:
        self.scaling_ = fit_variable_column_scaling(views, self.max_features)
        x = concatenate_scaled_views(views, self.scaling_)
        self.centres_ = fit_kmeans(x, self.k, seed, self.restarts)[1]
        self.labels_ = find_nearest_centroid(x, self.centres_)
        self.embedding_ = self._compute_centroid_distances(x)

    def _transform(self, views: Views) -> np.ndarray:
        return self._compute_centroid_distances(concatenate_scaled_views(views, self.scaling_))

    def _predict(self, views: Views) -> np.ndarray:
        return find_nearest_centroid(concatenate_scaled_views(views, self.scaling_), self.centres_)

    def _compute_centroid_distances(self, x: np.ndarray) -> np.ndarray:
        return np.sqrt(compute_squared_distances(x, self.centres_))


@dataclass(eq=False, repr=False)
class JoinedSpectral(Method):
    """Spectral clustering on the kNN graph of the standardised, concatenated views."""

    _: KW_ONLY
    n_neighbours: int = 10

    max_samples: ClassVar[int] = 200_000

    def _fit(self, views: Views, seed: int) -> None:
        graph = build_knn_graph(
            concatenate_scaled_views(views, fit_standard_scaling(views)), self.n_neighbours
        )
        self.labels_, self.embedding_ = fit_spectral_clustering(graph, self.k, seed)


def fit_variable_column_scaling(views: Views, max_features: int | None) -> Scaling:
    """`fit_standard_scaling`, except for a matrix with more than `max_features` columns that vary.

    There, the most variable columns share one scale, as is usual for genes, and the others have scale 0.
    """
    scaling = fit_standard_scaling(views)
    for parameters in scaling:
        scale = parameters["scale"]
        varying_columns = np.flatnonzero(scale)
        if scale.ndim == 1 and max_features and len(varying_columns) > max_features:
            variances = scale[varying_columns] ** -2 / len(varying_columns)  # inverts the standard scaling
            top_indices = np.argsort(-variances, kind="stable")[:max_features]
            scale[:] = 0
            scale[varying_columns[top_indices]] = variances[top_indices].sum() ** -0.5
    return scaling
