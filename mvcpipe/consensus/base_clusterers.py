"""The base clusterers, called proposals in the public API. Each suits a different kind of data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from mvcpipe.consensus import tuning
from mvcpipe.consensus.codes import Codes
from mvcpipe.consensus.communities import partition_graph
from mvcpipe.consensus.graphs import build_neighbour_graph, build_self_expression_graph
from mvcpipe.errors import InputError
from mvcpipe.numerics.kmeans import fit_kmeans, normalize_rows
from mvcpipe.preprocessing.embedding import compute_embedding, decorrelate_columns, get_default_dimension
from mvcpipe.preprocessing.tuning import MAX_COMPONENTS

type BaseClusterer = Callable[[Codes, int], np.ndarray]


@dataclass(frozen=True)
class GraphClusterer:
    """Partitions a graph of the embeddings. Later runs reuse the graph and the resolution."""

    build_graph: Callable[[Codes, int], sparse.csr_array]

    def __call__(self, codes: Codes, k: int) -> np.ndarray:
        graph, resolution = codes.cache.get(k) or (
            self.build_graph(codes, k),
            tuning.get_initial_resolution(k),
        )
        labels, resolution = partition_graph(graph, k, codes.joined, codes.rng, resolution)
        codes.cache[k] = graph, resolution
        return labels


def build_concatenated_graph(codes: Codes, k: int) -> sparse.csr_array:
    return build_neighbour_graph(codes.joined, codes.get_neighbour_count(k))


def build_per_view_graph(codes: Codes, k: int) -> sparse.csr_array:
    """Sum the views' own graphs, which is robust to a view that fails on some samples."""
    total = sparse.csr_array((codes.sample_count, codes.sample_count))
    for x, observed_mask, weight in zip(codes, codes.present.T, codes.weights, strict=True):
        rows = np.flatnonzero(observed_mask)
        if len(rows) > 1:
            graph = build_neighbour_graph(x[rows], codes.get_neighbour_count(k)).tocoo()
            total += sparse.csr_array((weight * graph.data, (rows[graph.row], rows[graph.col])), total.shape)
    has_isolated_nodes = not np.diff(total.indptr).all()
    return total + build_concatenated_graph(codes, k) / 100 if has_isolated_nodes else total


def _build_subspace_graph(codes: Codes, k: int) -> sparse.csr_array:
    """For clusters that lie in linear subspaces."""
    neighbour_count = max(codes.get_neighbour_count(3 * k) // 2, min(5, codes.sample_count // 3), 1)
    return build_self_expression_graph(codes.joined, neighbour_count)


def _build_pca_graph(codes: Codes, k: int, whitening: float, dimension: int) -> sparse.csr_array:
    embedding = codes.concatenate_views(codes.embed_views(whitening, dimension))
    return build_neighbour_graph(embedding, codes.get_neighbour_count(k))


def _build_truncated_graph(codes: Codes, k: int) -> sparse.csr_array:
    """For data whose minor components are noise."""
    return _build_pca_graph(codes, k, whitening=0, dimension=max(k + 1, 8))


def _build_partly_whitened_graph(codes: Codes, k: int) -> sparse.csr_array:
    return _build_pca_graph(codes, k, whitening=0.6, dimension=max(2 * k, 16))


def _build_whitened_graph(codes: Codes, k: int) -> sparse.csr_array:
    """For data whose leading components are a nuisance, such as the lighting of faces."""
    return _build_pca_graph(codes, k, whitening=0.8, dimension=MAX_COMPONENTS)


def _build_gcca_graph(codes: Codes, k: int) -> sparse.csr_array:
    variates = _compute_gcca(codes, codes.embeddings, k, ridge=0.3, exponent=1)
    return build_neighbour_graph(variates, codes.get_neighbour_count(k))


def _build_whitened_gcca_graph(codes: Codes, k: int) -> sparse.csr_array:
    """For views that share their minor components."""
    variates = _compute_gcca(codes, codes.embed_views(0.8, MAX_COMPONENTS), k, ridge=0.1, exponent=0.5)
    return build_neighbour_graph(variates, codes.get_neighbour_count(k))


def _build_joint_pca_graph(codes: Codes, k: int) -> sparse.csr_array:
    """Whiten the concatenated embeddings together, so that a view does not dominate by being narrow."""
    x = codes.joined - codes.joined.mean(0)
    components = np.linalg.eigh(x.T @ x)[1][:, ::-1][:, : max(3 * k, 16)]
    embedding = compute_embedding(x @ components, 0.8, components.shape[1])
    return build_neighbour_graph(embedding, codes.get_neighbour_count(k))


def _build_locality_preserving_graph(codes: Codes, k: int) -> sparse.csr_array:
    """Weight directions by their total variance relative to that between near neighbours."""
    x = codes.joined - codes.joined.mean(0)
    graph = build_neighbour_graph(codes.joined, tuning.LOCAL_SCALE_NEIGHBOURS).astype(np.float32)
    local_scatter = (x.T @ (graph.sum(1)[:, None] * x - graph @ x)).astype(np.float64)
    ridge = 0.1 * np.trace(local_scatter) / len(local_scatter) + 1e-6 * len(x)
    local_scatter[np.diag_indices_from(local_scatter)] += ridge
    variance_ratios, components = linalg.eigh((x.T @ x).astype(np.float64), local_scatter)
    scores = x @ components
    scores *= np.sqrt(np.maximum(variance_ratios - 1, 1e-6)) / (scores.std(0) + 1e-12)
    embedding = compute_embedding(scores.astype(np.float32), 0, scores.shape[1])
    return build_neighbour_graph(embedding, codes.get_neighbour_count(k))


def _compute_gcca(
    codes: Codes, views: Sequence[np.ndarray], k: int, ridge: float, exponent: float
) -> np.ndarray:
    """Return generalised canonical variates, each weighted by its correlation to the power `exponent`."""
    if len(views) == 1:
        return views[0]
    bases = [decorrelate_columns(x, ridge) for x in views]
    concatenated = codes.concatenate_views(bases)
    view_indices = np.repeat(np.arange(len(bases)), [x.shape[1] for x in bases])
    cross_covariance = (concatenated.T @ concatenated) * (view_indices[:, None] != view_indices)
    size = len(cross_covariance)
    variate_count = min(max(2 * k, 10), size)
    correlations, components = linalg.eigh(cross_covariance, subset_by_index=(size - variate_count, size - 1))
    return normalize_rows(concatenated @ components * np.maximum(correlations, 1e-6) ** exponent)


def _run_kmeans(codes: Codes, k: int) -> np.ndarray:
    """For spherical clusters that overlap."""
    x = codes.concatenate_views(codes.embed_views(0, get_default_dimension(codes.sample_count)))
    return fit_kmeans(x, k, int(codes.rng.integers(2**31)), 2)[0]


GRAPH_BUILDERS = {
    "graph": build_concatenated_graph,
    "shared": _build_gcca_graph,
    "expressed": _build_subspace_graph,
    "graphs": build_per_view_graph,
    "coarse": _build_truncated_graph,
    "medium": _build_partly_whitened_graph,
    "whitened": _build_whitened_graph,
    "shared-detail": _build_whitened_gcca_graph,
    "compact": _build_joint_pca_graph,
    "slow": _build_locality_preserving_graph,
}
BASE_CLUSTERERS: dict[str, BaseClusterer] = {"kmeans": _run_kmeans} | {
    name: GraphClusterer(builder) for name, builder in GRAPH_BUILDERS.items()
}
MIXTURE_NAME = "mixture"
"""The mixture models compete with the consensus of the others, as they would be outnumbered within it."""
BASE_CLUSTERER_NAMES = (*BASE_CLUSTERERS, MIXTURE_NAME)


def get_display_name(value: object) -> str:
    """Return a string itself, a function's name, or the class name of another object."""
    return value if isinstance(value, str) else getattr(value, "__name__", type(value).__name__)


def list_ensemble_members(clusterers: Sequence[str | BaseClusterer]) -> list[str | BaseClusterer]:
    return [clusterer for clusterer in clusterers if clusterer != MIXTURE_NAME] or ["kmeans"]


def run_base_clusterer(clusterer: str | BaseClusterer, codes: Codes, k: int) -> np.ndarray:
    """Return its labels as consecutive integers from 0."""
    labels = (BASE_CLUSTERERS[clusterer] if isinstance(clusterer, str) else clusterer)(codes, k)
    if np.shape(labels) != (codes.sample_count,):
        raise InputError(
            f"The proposal {get_display_name(clusterer)} gave labels of shape {np.shape(labels)} "
            f"for {codes.sample_count} samples."
        )
    return np.unique(labels, return_inverse=True)[1]
