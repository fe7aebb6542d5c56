"""Selects the samples of each stage. The costly stages take a bounded number, so a fit is linear in n."""

from collections.abc import Sequence

import numpy as np

from mvcpipe.consensus import tuning
from mvcpipe.data.views import Views
from mvcpipe.numerics.kernels import compute_squared_norms
from mvcpipe.numerics.kmeans import find_nearest_centroid
from mvcpipe.preprocessing.embedding import ViewScores, compute_context


def sample_training_rows(views: Views, size: int | None, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return about `size` sorted random rows. A view that few samples have is always represented."""
    if size is None:
        size = max(tuning.TRAINING_SIZE, get_coreset_size(k))
        if image_view_count := sum(x.ndim > 2 for x in views.arrays):
            size = tuning.IMAGE_TRAINING_SIZE // max(image_view_count, 2)
    order = rng.permutation(views.n)
    rows_by_view = [order[observed_mask[order]][: size // 20 + 1] for observed_mask in views.present.T]
    return np.unique(np.concatenate([order[:size], *rows_by_view]))


def get_coreset_size(k: int) -> int:
    return max(tuning.CORESET_SIZE, tuning.CORESET_SIZE_PER_CLUSTER * k)


def find_outliers(views: Sequence[ViewScores], count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the `count` rows that are farthest from random landmarks. They include any rare cluster."""
    x = compute_context(views)
    squared_norms = compute_squared_norms(x)
    landmarks = rng.integers(len(x), size=tuning.OUTLIER_LANDMARKS)
    block_distances = []
    for start in range(0, len(x), 4096):
        distances = squared_norms[landmarks, None] - 2 * x[landmarks] @ x[start : start + 4096].T
        # Two sets of landmarks, as a rare cluster may contain one landmark by chance.
        block_distances.append(distances.reshape(2, len(landmarks) // 2, -1).min(1).max(0))
    observed_fraction = np.mean([view.observed_mask for view in views], axis=0)
    outlier_scores = (np.concatenate(block_distances) + squared_norms) * observed_fraction
    return np.argsort(-outlier_scores, kind="stable")[:count]


def draw_stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a permutation in which any prefix represents each cluster in proportion to √size."""
    order = rng.permutation(len(labels))
    order = order[labels[order].argsort(kind="stable")]
    sizes = np.bincount(labels)
    ranks = np.arange(len(labels)) - (sizes.cumsum() - sizes).repeat(sizes)
    return order[np.argsort(ranks / np.sqrt(sizes).repeat(sizes), kind="stable")]


def find_nearest_rows(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    blocks = (queries[start : start + 512] for start in range(0, len(queries), 512))
    return np.concatenate([find_nearest_centroid(block, references) for block in blocks])
