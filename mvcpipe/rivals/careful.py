"""k-means and spectral clustering on per-view PCA embeddings."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from mvcpipe.data.views import Views
from mvcpipe.methods.base import Assigner, Method
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import find_nearest_centroid, fit_kmeans
from mvcpipe.numerics.spectral import build_knn_graph, compute_graph_spectrum
from mvcpipe.rivals.codes import careful_features, embed_views, fit_pca_embeddings
from mvcpipe.rivals.k_selection import get_k_candidates, select_k, select_partition


@dataclass(eq=False, repr=False)
class CarefulKMeans(Assigner):
    """k-means on the concatenated per-view PCA embeddings, which are also `embedding_`.

    Parameters
    ----------
    n_clusters : int or None
        None selects the k from 2 to 30 with the highest silhouette score.
    restarts : int
        The number of k-means initialisations.
    """

    n_clusters: int | None = None
    _: KW_ONLY
    restarts: int = 10

    chooses_k: ClassVar[bool] = True
    allowed: ClassVar[Allowed] = {"restarts": AtLeast(1)}

    def _fit(self, views: Views, seed: int) -> None:
        embeddings, self.coders_ = fit_pca_embeddings(views, seed)
        x = self.embedding_ = np.hstack(embeddings)
        self.n_clusters_ = self.n_clusters or select_k(x, lambda k: x, seed)
        self.centres_ = fit_kmeans(x, self.k, seed, self.restarts)[1]
        self.labels_ = find_nearest_centroid(x, self.centres_)

    def _transform(self, views: Views) -> np.ndarray:
        return np.hstack(embed_views(views, self.coders_))

    def _predict(self, views: Views) -> np.ndarray:
        return find_nearest_centroid(self._transform(views), self.centres_)


@dataclass(eq=False, repr=False)
class CarefulSpectral(Method):
    """Spectral clustering, as in scikit-learn, on the kNN graph of the concatenated per-view PCA embeddings.

    Parameters
    ----------
    n_clusters : int or None
        None selects the k from 2 to 30 with the highest silhouette score.
    n_neighbours : int
        The number of neighbours per sample, including the sample itself.
    """

    n_clusters: int | None = None
    _: KW_ONLY
    n_neighbours: int = 10

    chooses_k: ClassVar[bool] = True
    max_samples: ClassVar[int] = 200_000
    allowed: ClassVar[Allowed] = {"n_neighbours": AtLeast(2)}

    def _fit(self, views: Views, seed: int) -> None:
        x = careful_features(views, seed)
        graph = build_knn_graph(x, self.n_neighbours - 1)
        max_k = self.n_clusters or get_k_candidates(views.n)[-1]
        eigenvectors = compute_random_walk_spectrum(graph, max_k, seed)[1]
        self.n_clusters_ = self.n_clusters or select_k(x, lambda k: eigenvectors[:, :k], seed)
        self.embedding_ = eigenvectors[:, : self.k]
        self.labels_ = fit_kmeans(self.embedding_, self.k, seed)[0]


@dataclass(eq=False, repr=False)
class EachView(Method):
    """The single-view baseline: k-means on each view's PCA embedding. `view_labels_` has all the partitions.

    `labels_` is the partition with the highest silhouette score in the concatenated embeddings. The
    benchmark's "best single view" selects the view by the ground-truth labels instead.

    Parameters
    ----------
    n_clusters : int or None
        None selects, for each view, the k from 2 to 30 with the highest silhouette score.
    """

    n_clusters: int | None = None

    chooses_k: ClassVar[bool] = True

    def _fit(self, views: Views, seed: int) -> None:
        def cluster_view(x: np.ndarray) -> np.ndarray:
            return fit_kmeans(x, self.n_clusters or select_k(x, lambda k: x, seed), seed)[0]

        embeddings = fit_pca_embeddings(views, seed)[0]
        self.view_labels_ = np.stack([cluster_view(embedding) for embedding in embeddings])
        best_index = select_partition(np.hstack(embeddings), self.view_labels_, seed)
        self.labels_, self.embedding_ = self.view_labels_[best_index], embeddings[best_index]
        self.n_clusters_ = self.n_clusters or int(self.labels_.max()) + 1


def compute_random_walk_spectrum(
    graph: np.ndarray | sparse.csr_array, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the top `count` eigenpairs of a random walk on `graph` (Shi and Malik's embedding)."""
    eigenvalues, eigenvectors = compute_graph_spectrum(graph, count, seed, regularization=1e-5)
    degrees = np.asarray(graph.sum(1), np.float64)
    row_scale = np.sqrt(degrees.mean() / np.maximum(degrees, 1e-30))
    return eigenvalues, (eigenvectors * row_scale[:, None]).astype(np.float32)
