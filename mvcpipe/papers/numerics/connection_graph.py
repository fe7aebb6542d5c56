"""COMIC's optimisation, which contracts each view's representation along the edges that the views share.

The connection strengths S are stored for the union of all views' edges; others are 0 or have no effect.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.sparse.linalg import eigsh

from mvcpipe.numerics.kernels import compute_squared_norms
from mvcpipe.numerics.neighbours import find_nearest_neighbours
from mvcpipe.numerics.spectral import build_directed_graph
from mvcpipe.papers.numerics.conjugate_gradient import solve_columns


class Iterate(NamedTuple):
    representations: list[np.ndarray]
    """Z, per view."""
    strengths: np.ndarray
    """S, of shape (views, edges)."""
    loss: float
    """The objective per sample."""


def compute_edge_weights(x: np.ndarray, k: int) -> sparse.csr_array:
    """Return the upper triangle of W, on the mutual neighbours and a spanning forest of the kNN graph."""
    indices, squared_distances = find_nearest_neighbours(x, min(k, len(x) - 1))
    knn_graph = build_directed_graph(indices)
    forest = minimum_spanning_tree(build_directed_graph(indices, 1 + squared_distances))
    adjacency = (knn_graph.multiply(knn_graph.T) + forest + forest.T > 0).astype(np.float64)
    degrees = adjacency.sum(1)
    scale = sparse.diags_array(degrees**-0.5)
    return sparse.triu(degrees.mean() * scale @ adjacency @ scale, format="csr")


class ConnectionGraph:
    """The union of the views' neighbour graphs. The rows of `views` must have unit L2 norm."""

    def __init__(self, views: list[np.ndarray], n_neighbours: int) -> None:
        self.views = views
        graphs = [compute_edge_weights(x, n_neighbours) for x in views]
        endpoints = sum(graphs[1:], graphs[0]).nonzero()
        self.weights = np.array([graph[endpoints] for graph in graphs])
        node_count, edge_count = len(views[0]), self.weights.shape[1]
        signs, row_offsets = np.tile([1.0, -1.0], edge_count), 2 * np.arange(edge_count + 1)
        self.incidence = sparse.csr_array(
            (signs, np.stack(endpoints, 1).ravel(), row_offsets), (edge_count, node_count)
        )

    def generate_iterates(self, gamma: float, rng: np.random.Generator) -> Iterator[Iterate]:
        """Alternate the updates of S and Z indefinitely. `gamma` weights the agreement between views."""
        view_count, node_count = len(self.views), len(self.views[0])
        representations, strengths = self.views, (self.weights > 0) * 1.0
        squared_lengths = self._compute_squared_lengths(representations)
        mu = np.maximum((squared_lengths * strengths).max(1, keepdims=True), 1e-12)
        view_norms = np.array([[np.linalg.norm(x, 2)] for x in self.views])
        eigenvectors = rng.standard_normal((view_count, node_count))
        laplacians = self._build_laplacians(strengths)
        while True:
            laplacian_norms = list(map(_compute_spectral_norm, laplacians, eigenvectors, strict=True))
            lambdas = view_norms / np.array(laplacian_norms)[:, None]
            numerator = mu + gamma * (strengths.sum(0) - strengths)
            denominator = mu + gamma * (view_count - 1) + lambdas * self.weights * squared_lengths
            strengths = np.minimum(numerator / denominator, 1)

            laplacians = self._build_laplacians(strengths)
            representations = list(
                map(_solve_representation, self.views, representations, laplacians, lambdas.flat, strict=True)
            )
            squared_lengths = self._compute_squared_lengths(representations)

            loss = sum(((x - z) ** 2).sum() for x, z in zip(self.views, representations, strict=True))
            loss += (
                lambdas * self.weights * strengths**2 * squared_lengths + mu * (strengths - 1) ** 2
            ).sum()
            loss += gamma * view_count**2 * strengths.var(0).sum()
            yield Iterate(representations, strengths, loss / 2 / node_count)

    def find_components(self, representations: list[np.ndarray]) -> np.ndarray:
        """Label the connected components of the edges that are short in most of `representations`.

        An edge is short if it does not exceed the mean of the view's shortest 90% of initial edge lengths.
        """
        votes = np.zeros(self.weights.shape[1])
        initial_lengths = np.sqrt(self._compute_squared_lengths(self.views))
        final_lengths = np.sqrt(self._compute_squared_lengths(representations))
        for i, weights in enumerate(self.weights):
            sorted_lengths = np.sort(initial_lengths[i, weights > 0])
            votes += final_lengths[i] <= sorted_lengths[: max(1, int(0.9 * len(sorted_lengths)))].mean()
        incidence = self.incidence[votes > len(representations) / 2]
        return connected_components(incidence.T @ incidence, directed=False)[1]

    def _compute_squared_lengths(self, representations: list[np.ndarray]) -> np.ndarray:
        return np.array([compute_squared_norms(self.incidence @ z) for z in representations])

    def _build_laplacians(self, strengths: np.ndarray) -> list[sparse.csr_array]:
        edge_weights = self.weights * strengths**2
        return [(self.incidence.T * weights).tocsr() @ self.incidence for weights in edge_weights]


def _compute_spectral_norm(laplacian: sparse.csr_array, eigenvector: np.ndarray) -> float:
    """Return the largest eigenvalue, and update `eigenvector` in place as the next call's warm start."""
    eigenvalues, eigenvectors = eigsh(laplacian, 1, v0=eigenvector, tol=1e-6)
    eigenvector[:] = eigenvectors[:, 0]
    return eigenvalues[0]


def _solve_representation(
    x: np.ndarray, initial_z: np.ndarray, laplacian: sparse.csr_array, smoothness: float
) -> np.ndarray:
    """Solve (I + `smoothness` × `laplacian`) z = `x`."""
    diagonal = 1 + smoothness * laplacian.diagonal()[:, None]
    return solve_columns(lambda z: z + smoothness * (laplacian @ z), diagonal, x, initial_z, 1e-7)
