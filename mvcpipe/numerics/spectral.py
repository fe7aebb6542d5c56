"""Nearest-neighbour graphs and spectral clustering."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from mvcpipe.numerics.kmeans import fit_kmeans, normalize_rows
from mvcpipe.numerics.neighbours import find_nearest_neighbours

MIN_LANCZOS_NODES = 600
"""Smaller graphs use the dense eigensolver."""


def build_directed_graph(indices: np.ndarray, weights: np.ndarray | float = 1.0) -> sparse.csr_array:
    """Return the adjacency matrix in which node i has an edge to each of `indices[i]`."""
    node_count, k = indices.shape
    values = np.broadcast_to(weights, indices.shape).astype(np.float64).ravel()
    row_offsets = np.arange(0, node_count * k + 1, k)
    return sparse.csr_array((values, indices.flatten(), row_offsets), (node_count, node_count))


def build_knn_graph(x: np.ndarray, k: int) -> sparse.csr_array:
    """Return the symmetrised kNN graph: weight 1 for mutual neighbours, and 1/2 for one-directional ones."""
    graph = build_directed_graph(find_nearest_neighbours(x, min(k, len(x) - 1))[0])
    return (graph + graph.T) / 2


def compute_graph_spectrum(
    affinity: np.ndarray | sparse.csr_array, count: int, seed: int, regularization: float = 1e-3
) -> tuple[np.ndarray, np.ndarray]:
    """Return the top `count` eigenvalues and eigenvectors of the normalised affinity, largest first.

    `regularization` times the mean degree is added to each degree. That prevents eigenvectors from
    localising on small, weakly connected groups, and separates the repeated eigenvalues of a disconnected
    graph, which Lanczos iteration would miss.
    """
    node_count = affinity.shape[0]
    degrees = np.asarray(affinity.sum(1), np.float64).ravel()
    scale = np.maximum(degrees + regularization * degrees.mean(), 1e-300) ** -0.5
    if node_count < max(MIN_LANCZOS_NODES, 3 * count):
        dense_affinity = affinity if isinstance(affinity, np.ndarray) else affinity.toarray()
        eigenvalues, eigenvectors = linalg.eigh(
            dense_affinity * scale * scale[:, None], subset_by_index=(node_count - count, node_count - 1)
        )
    else:
        operator = LinearOperator(
            affinity.shape, lambda vector: scale * (affinity @ (scale * vector)), dtype=np.float64
        )
        initial_vector = np.random.default_rng(seed).standard_normal(node_count)
        eigenvalues, eigenvectors = eigsh(
            operator, count, which="LA", v0=initial_vector, ncv=min(node_count, 2 * count + 30), tol=1e-7
        )
    return eigenvalues[::-1], eigenvectors[:, ::-1]


def fit_spectral_clustering(
    affinity: np.ndarray | sparse.csr_array, k: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the embedding of Ng, Jordan and Weiss's spectral clustering."""
    embedding = normalize_rows(compute_graph_spectrum(affinity, k, seed)[1])
    return fit_kmeans(embedding, k, seed)[0], embedding
