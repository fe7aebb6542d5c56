"""Partitions a graph into k communities by the Leiden algorithm (Traag, Waltman and van Eck, 2019)."""

import numpy as np
from graspologic_native import leiden_csr
from scipy import sparse

from mvcpipe.consensus import tuning
from mvcpipe.consensus.graphs import sparsify_graph
from mvcpipe.numerics.kernels import compute_squared_distances
from mvcpipe.numerics.kmeans import sum_by_cluster
from mvcpipe.numerics.labels import encode_one_hot


def run_leiden(graph: sparse.csr_array, resolution: float, rng: np.random.Generator) -> np.ndarray:
    node_count, seed = graph.shape[0], int(rng.integers(2**31))
    csr_arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data
    label_by_node = leiden_csr(*csr_arrays, node_count, resolution=resolution, seed=seed)[1]
    labels = np.fromiter(map(label_by_node.get, range(node_count)), np.intp, node_count)
    return np.unique(labels, return_inverse=True)[1]


def partition_graph(
    graph: sparse.csr_array, k: int, embedding: np.ndarray, rng: np.random.Generator, resolution: float
) -> tuple[np.ndarray, float]:
    """Return `k` communities, and the resolution that gave them. Its search starts at `resolution`."""
    labels, resolution = _search_resolution(sparsify_graph(graph, rng), k, resolution, rng)
    labels = _merge_communities(graph, labels, k, embedding)
    return propagate_labels(graph, labels, min(resolution, tuning.MAX_PROPAGATION_RESOLUTION)), resolution


def propagate_labels(graph: sparse.csr_array, labels: np.ndarray, resolution: float) -> np.ndarray:
    """Move all nodes at once, softly, towards the community with the largest modularity gain."""
    # `graph.astype` would also sort each row's edges, which takes longer than all the steps.
    graph = sparse.csr_array((graph.data.astype(np.float32), graph.indices, graph.indptr), graph.shape)
    community_count, damping = labels.max() + 1, tuning.PROPAGATION_DAMPING
    degrees = np.maximum(graph.sum(1), 1e-9)
    memberships = encode_one_hot(labels, community_count)
    for _ in range(tuning.PROPAGATION_STEPS):
        volume_fractions = degrees @ memberships / degrees.sum()
        gains = (graph @ memberships).T / degrees - resolution * volume_fractions[:, None]
        odds = np.exp(tuning.INVERSE_TEMPERATURE * (gains - gains.max(0)))
        memberships = damping * memberships + (1 - damping) * (odds / odds.sum(0)).T
        new_labels = memberships.argmax(1)
        if np.array_equal(new_labels, labels) or not np.bincount(new_labels, minlength=community_count).all():
            break
        labels = new_labels
    return labels


def compute_modularity(graph: sparse.csr_array, labels: np.ndarray) -> float:
    fractions = compute_block_weights(graph, labels) / graph.sum()
    return float(np.trace(fractions) - (fractions.sum(1) ** 2).sum())


def compute_assortativity(graph: sparse.csr_array, labels: np.ndarray) -> float:
    """Return the modularity over its maximum for these community volumes, so balance does not raise it."""
    fractions = compute_block_weights(graph, labels) / graph.sum()
    expected = (fractions.sum(1) ** 2).sum()
    return float((np.trace(fractions) - expected) / max(1 - expected, 1e-9))


def compute_mean_conductance(graph: sparse.csr_array, labels: np.ndarray) -> float:
    weights = compute_block_weights(graph, labels)
    return float(np.mean(1 - weights.diagonal() / weights.sum(1)))


def compute_block_weights(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the total edge weight between each pair of communities."""
    count = labels.max() + 1
    pair_indices = labels.repeat(np.diff(graph.indptr)) * count + labels[graph.indices]
    return np.bincount(pair_indices, graph.data, count * count).reshape(count, count)


def _search_resolution(
    graph: sparse.csr_array, k: int, resolution: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return the labels and resolution of the attempt with the fewest communities that has at least `k`."""
    lower_bound, upper_bound, candidates = 0.0, 0.0, []
    for attempt in range(30):
        labels = run_leiden(graph, resolution, rng)
        count = labels.max() + 1
        if count >= k:
            candidates.append((count, -attempt, labels, resolution))
            upper_bound = resolution
        else:
            lower_bound = resolution
        is_last_attempt = candidates and attempt + 1 >= tuning.RESOLUTION_ATTEMPTS
        if k <= count <= tuning.MAX_COMMUNITY_RATIO * k or is_last_attempt:
            break
        factor = np.clip((k / count) ** 1.3, 0.4, 2.5) * (1.15 if count < k else 1 / 1.15)
        resolution = float(np.sqrt(lower_bound * upper_bound) or resolution * factor)
    return min(candidates, key=lambda candidate: candidate[:2])[2:] if candidates else (labels, resolution)


def _merge_communities(
    graph: sparse.csr_array, labels: np.ndarray, k: int, embedding: np.ndarray
) -> np.ndarray:
    """Average linkage on edge weights until `k` remain. Centroid distance breaks ties without edges."""
    count = labels.max() + 1
    if count <= k:
        return labels
    sizes = np.bincount(labels).astype(np.float64)
    centroids = sum_by_cluster(embedding, labels, count) / sizes[:, None]
    tie_breakers = 1e-9 * np.outer(sizes, sizes) / (1 + compute_squared_distances(centroids, centroids))
    weights = compute_block_weights(graph, labels) + tie_breakers
    roots = np.arange(count)
    for _ in range(count - k):
        np.fill_diagonal(weights, 0)
        target, source = divmod((weights / np.outer(sizes, sizes)).argmax(), count)
        weights[target] += weights[source]
        weights[:, target] += weights[:, source]
        weights[source] = weights[:, source] = 0
        sizes[target] += sizes[source]
        roots[roots == source] = target
    return np.unique(roots, return_inverse=True)[1][labels]
