"""Makes partitions with other numbers of clusters nest with the main one."""

from collections.abc import Iterable

import numpy as np

from mvcpipe.numerics.kmeans import find_nearest_centroid, sum_by_cluster
from mvcpipe.numerics.labels import compute_contingency_table, rank_clusters_by_size


def build_nested_levels(
    labels: np.ndarray, partitions: Iterable[np.ndarray], embedding: np.ndarray
) -> dict[int, np.ndarray]:
    """Return {cluster count: labels} from coarse to fine. `labels` is one level, and stays unchanged."""
    k, partitions = labels.max() + 1, sorted(partitions, key=np.max)
    levels = {int(k): labels}
    coarser = finer = labels
    for partition in (partition for partition in reversed(partitions) if partition.max() + 1 < k):
        coarser = _renumber_clusters(compute_contingency_table(coarser, partition).argmax(1)[coarser])
        levels.setdefault(int(coarser.max()) + 1, coarser)
    for partition in (partition for partition in partitions if partition.max() + 1 > k):
        finer = _renumber_clusters(_subdivide_clusters(finer, partition, embedding))
        levels.setdefault(int(finer.max()) + 1, finer)
    return {count: levels[count] for count in sorted(levels) if count > 1 or count == k}


def _subdivide_clusters(parents: np.ndarray, children: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """Give each child cluster the parent of most of its samples. Its other samples move to the nearest child
    of their own parent. A parent without children stays whole."""
    table = compute_contingency_table(children, parents)
    sizes, parent_by_child = table.sum(1), table.argmax(1)
    centroids = sum_by_cluster(embedding, children, len(table)) / np.maximum(sizes, 1)[:, None]
    nested, is_misplaced = children.copy(), parent_by_child[children] != parents
    for parent in np.unique(parents[is_misplaced]):
        rows = is_misplaced & (parents == parent)
        siblings = np.flatnonzero((parent_by_child == parent) & (sizes > 0))
        if len(siblings):
            nested[rows] = siblings[find_nearest_centroid(embedding[rows], centroids[siblings])]
        else:
            nested[rows] = len(table) + parent
    return nested


def _renumber_clusters(labels: np.ndarray) -> np.ndarray:
    return rank_clusters_by_size(labels, labels.max() + 1)[labels]
