"""Similarity graphs. Each is symmetrised from a directed graph in which every node has out-weight 1."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from mvcpipe.consensus import tuning
from mvcpipe.numerics.kernels import compute_squared_norms
from mvcpipe.numerics.spectral import build_directed_graph

BLOCK_SIZE = 256
"""Rows of the similarity matrix that are held at a time. They fit the processor's cache."""


def build_neighbour_graph(x: np.ndarray, neighbour_count: int) -> sparse.csr_array:
    """Link each row to its nearest neighbours. Weights fall with rank, and with distance beyond its local
    scale. Neighbours in dense regions, which tend to be hubs, are ranked lower."""
    neighbour_count, squared_norms = min(neighbour_count, len(x) - 1), compute_squared_norms(x)
    queries = np.column_stack([x, np.ones_like(squared_norms)])
    keys = np.column_stack([x, -squared_norms / 2])
    neighbours, products = _find_largest_products(queries, keys, neighbour_count)
    distances = np.maximum(squared_norms[:, None] - 2 * products, 0)
    local_scale = distances[:, : tuning.LOCAL_SCALE_NEIGHBOURS].mean(1)
    local_scale = np.maximum(local_scale, 1e-6 * distances.mean() + 1e-30)
    order = np.argsort(distances - tuning.HUBNESS_CORRECTION * local_scale[neighbours], axis=1, kind="stable")
    neighbours, distances = (np.take_along_axis(array, order, 1) for array in (neighbours, distances))
    excess_distances = np.maximum(distances / local_scale[:, None] - 1, 0)
    kernel = np.exp(-np.minimum(excess_distances / tuning.KERNEL_BANDWIDTH, 30))
    return _build_symmetric_graph(neighbours, kernel / (np.arange(neighbour_count) + tuning.RANK_OFFSET))


def build_self_expression_graph(x: np.ndarray, neighbour_count: int) -> sparse.csr_array:
    """Link each row to those with the largest coefficients in its ridge regression on the other rows."""
    gram = (x.T @ x).astype(np.float64)
    gram[np.diag_indices_from(gram)] += np.trace(gram) / len(gram) + 1e-30
    queries = x @ np.linalg.inv(gram).astype(np.float32)
    neighbours, coefficients = _find_largest_products(queries, x, min(neighbour_count, len(x) - 1))
    return _build_symmetric_graph(neighbours, np.maximum(coefficients, 1e-12))


def sparsify_graph(graph: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Sample a few edges per node, stratified by weight. Leiden is many times faster on them, and each
    sample leads it to a different good partition."""
    edge_count = tuning.SAMPLED_EDGES_PER_NODE
    cumulative_weights = graph.data.cumsum()
    row_bounds = np.r_[0, cumulative_weights][graph.indptr]
    quantiles = (np.arange(edge_count) + rng.random((graph.shape[0], edge_count))) / edge_count
    edges = cumulative_weights.searchsorted(row_bounds[:-1, None] + quantiles * np.diff(row_bounds)[:, None])
    return _build_symmetric_graph(graph.indices[np.minimum(edges, graph.nnz - 1)], np.ones(quantiles.shape))


def _build_symmetric_graph(neighbours: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    directed = build_directed_graph(neighbours, weights / weights.sum(1, keepdims=True) / 2)
    return directed + directed.T


def _find_largest_products(
    queries: np.ndarray, keys: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of the `count` largest off-diagonal entries per row of
    `queries @ keys.T`, in descending order."""

    def search_blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(queries), BLOCK_SIZE):
            products = queries[start : start + BLOCK_SIZE] @ keys.T
            np.fill_diagonal(products[:, start:], -np.inf)
            columns = np.argpartition(products, -count, axis=1)[:, -count:].copy()
            yield columns, np.take_along_axis(products, columns, 1)

    columns, values = map(np.concatenate, zip(*search_blocks(), strict=True))
    order = np.argsort(-values, axis=1)
    return np.take_along_axis(columns, order, 1), np.take_along_axis(values, order, 1)
