"""The view embeddings that base clusterers receive."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from mvcpipe.consensus import tuning
from mvcpipe.preprocessing.embedding import compute_embedding, get_default_dimension
from mvcpipe.preprocessing.imputation import impute_missing_views
from mvcpipe.preprocessing.tuning import EMBEDDING_DIM, WHITENING


class Codes:
    """A base clusterer's input: a sequence with one float32 embedding per view, of samples × up to 64.

    The embedding of a view that a sample lacks is imputed from its other views.

    Attributes
    ----------
    joined : ndarray
        The concatenated embeddings, each scaled by its view's weight.
    present : ndarray
        Samples × views: whether the sample has the view.
    rng : numpy.random.Generator
        The source of all randomness in a base clusterer, which is called several times.
    """

    def __init__(self, view_scores: Sequence[np.ndarray], present: np.ndarray, weights: np.ndarray) -> None:
        self.view_scores = list(view_scores) if present.all() else impute_missing_views(view_scores, present)
        self.present, self.weights, self.sample_count = present, weights / weights.sum(), len(present)
        self.embeddings = self.embed_views(WHITENING, get_default_dimension(self.sample_count))
        self.joined = self.concatenate_views(self.embeddings)
        self.rng = np.random.default_rng(0)
        self.cache: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.embeddings)

    def __getitem__(self, view_index: int) -> np.ndarray:
        return self.embeddings[view_index]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.embeddings)

    def embed_views(self, whitening: float, dimension: int) -> list[np.ndarray]:
        return [compute_embedding(scores, whitening, dimension) for scores in self.view_scores]

    def concatenate_views(self, views: Sequence[np.ndarray]) -> np.ndarray:
        return np.hstack([x * float(weight) ** 0.5 for x, weight in zip(views, self.weights, strict=True)])

    def concatenate_scores(self) -> np.ndarray:
        """Return the leading scores of all views, neither whitened nor normalized."""
        return self.concatenate_views([scores[:, :EMBEDDING_DIM] for scores in self.view_scores])

    def copy_with_seed(self, seed: Sequence[int]) -> Self:
        """Return a shallow copy with its own `rng` and `cache`, for one base clusterer."""
        duplicate = copy.copy(self)
        duplicate.rng, duplicate.cache = np.random.default_rng(seed), {}
        return duplicate

    def get_neighbour_count(self, n_clusters: int) -> int:
        cluster_size = int(np.clip(self.sample_count // n_clusters, *tuning.NEIGHBOUR_COUNT_BOUNDS))
        return max(1, min(cluster_size, self.sample_count // 3))
