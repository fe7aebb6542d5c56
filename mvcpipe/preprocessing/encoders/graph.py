"""The encoder for graphs: citations, co-authors, or a matrix of similarities or distances."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View, to_dense
from mvcpipe.numerics.kmeans import normalize_rows
from mvcpipe.numerics.subspace import compute_top_eigenpairs
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.encoders.base import ContextEncoder


class GraphEncoder(ContextEncoder):
    """Represents a sample by the weighted mean of the node embeddings of its neighbours.

    If neighbours are similar in the other views, the node embeddings are `context`, diffused over the graph.
    Otherwise they are the graph's spectral embedding, unless it is so sparse that this shows only fragments.
    """

    state = ("is_distance_matrix", "node_embeddings")

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        self.is_distance_matrix = _is_distance_matrix(x)
        adjacency = self._build_adjacency(x)
        adjacency = adjacency + adjacency.T
        adjacency = adjacency - sparse.diags_array(adjacency.diagonal())
        context, self.context = self.context, None
        self.homophily = 0.0 if context is None else _compute_homophily(context, adjacency)
        median_degree = np.median(np.diff(adjacency.indptr))
        self.is_well_connected = bool(median_degree >= tuning.MIN_WELL_CONNECTED_DEGREE)
        self.diffuses_context = False
        if context is not None and (self.homophily >= tuning.MIN_HOMOPHILY or not self.is_well_connected):
            self.diffuses_context, self.node_embeddings = True, _diffuse_embeddings(context, adjacency)
        else:
            self.node_embeddings = _compute_spectral_embedding(adjacency, max(16, 2 * self.n_clusters), rng)
        return self

    def transform(self, x: View) -> View:
        return _build_transition_matrix(self._build_adjacency(x)) @ self.node_embeddings

    def _build_adjacency(self, x: View) -> sparse.csr_array:
        blocks = [self._keep_strongest_edges(x[start : start + 1024]) for start in range(0, x.shape[0], 1024)]
        return sparse.vstack(blocks, format="csr")

    def _keep_strongest_edges(self, x: View) -> sparse.csr_array:
        max_degree = min(tuning.MAX_EDGES_PER_NODE, x.shape[1] // 4)
        if self.is_distance_matrix:
            x = to_dense(x).max(1, keepdims=True) - to_dense(x).astype(np.float64)
        edges = sparse.csr_array(x, dtype=np.float64)
        degrees = np.diff(edges.indptr)
        dense_rows = np.flatnonzero(degrees > max_degree)
        thresholds = np.zeros(x.shape[0])
        packed_weights = _pack_stored_values(edges[dense_rows], max_degree + 1)
        thresholds[dense_rows] = np.partition(packed_weights, -max_degree, axis=1)[:, -max_degree]
        keep_mask = (edges.data > 0) & (edges.data >= thresholds.repeat(degrees))
        edges = sparse.csr_array(
            (edges.data * keep_mask, edges.indices, edges.indptr), edges.shape, copy=True
        )
        edges.eliminate_zeros()
        return edges


def compute_graph_weights(encoders: Sequence[GraphEncoder], context_view_count: int) -> np.ndarray:
    """Graphs that diffuse the context together weigh at most as much as its views. Others weigh 1."""
    weights = np.array([tuning.HOMOPHILY_WEIGHT * encoder.homophily**2 for encoder in encoders])
    diffuses = np.array([encoder.diffuses_context for encoder in encoders])
    has_floor = np.array([encoder.is_well_connected for encoder in encoders]) & diffuses
    min_weight = tuning.MIN_GRAPH_WEIGHT / max(int(has_floor.sum()), 1)
    weights[has_floor] = np.maximum(weights[has_floor], min_weight)
    total_weight = max(1.0, float(weights[diffuses].sum()))
    return np.where(diffuses, context_view_count * weights / total_weight, 1) + 1e-6


def _pack_stored_values(matrix: sparse.csr_array, min_width: int) -> np.ndarray:
    """Return each row's stored values, left-aligned and padded with zeros."""
    row_lengths = np.diff(matrix.indptr)
    packed = np.zeros((len(row_lengths), row_lengths.max(initial=min_width)))
    packed[np.arange(packed.shape[1]) < row_lengths[:, None]] = matrix.data
    return packed


def _is_distance_matrix(x: View) -> bool:
    submatrix = to_dense(x[:200, :200])
    is_mostly_positive = np.mean(submatrix > 0) > 0.9
    return bool(not submatrix.diagonal().any() and is_mostly_positive and len(np.unique(submatrix)) > 2)


def _build_transition_matrix(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Rows sum to 1, or to 0 for nodes without edges."""
    return (sparse.diags_array(1 / np.maximum(adjacency.sum(1), 1e-300)) @ adjacency).astype(np.float32)


def _diffuse_embeddings(embeddings: np.ndarray, adjacency: sparse.csr_array) -> np.ndarray:
    transition, diffused = _build_transition_matrix(adjacency), embeddings
    restart = tuning.RESTART_PROBABILITY
    for _ in range(tuning.DIFFUSION_STEPS):
        diffused = (1 - restart) * (transition @ diffused) + restart * embeddings
    return normalize_rows(diffused - diffused.mean(0))


def _compute_homophily(embeddings: np.ndarray, adjacency: sparse.csr_array) -> float:
    """Return the correlation between adjacent nodes on the four leading components of `embeddings`."""
    centred = embeddings - embeddings.mean(0)
    scores = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -4:]
    transition = _build_transition_matrix(adjacency)
    variance = (transition.sum(1) + transition.sum(0)) / 2 @ (scores**2).sum(1)
    return max(float((scores * (transition @ scores)).sum() / max(variance, 1e-30)), 0.0)


def _compute_spectral_embedding(
    adjacency: sparse.csr_array, dimension: int, rng: np.random.Generator
) -> np.ndarray:
    """The top eigenvectors of the regularised adjacency, each weighted by its eigengap to the last."""
    degrees = adjacency.sum(1)
    scale = sparse.diags_array(np.maximum(degrees + degrees.mean(), 1e-300) ** -0.5)
    normalized = (scale @ adjacency @ scale).astype(np.float32)

    def apply_lazy_walk(basis: np.ndarray) -> np.ndarray:
        for _ in range(6):
            basis = normalized @ basis + basis / 2
        return basis

    node_count = len(degrees)
    eigenvalues, eigenvectors = compute_top_eigenpairs(
        apply_lazy_walk, node_count, min(dimension, node_count), rng, 4
    )
    embedding = normalize_rows(eigenvectors * (eigenvalues - eigenvalues[-1]).astype(np.float32) ** 0.5)
    return embedding - embedding.mean(0)
