"""Fits and applies the `ViewPCA` of every view."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvcpipe.data.arrays import View
from mvcpipe.data.views import Views
from mvcpipe.errors import InputError
from mvcpipe.numerics.threads import parallel_map
from mvcpipe.preprocessing.embedding import ViewScores, compute_context, concatenate_samples
from mvcpipe.preprocessing.encoders.base import Encoder
from mvcpipe.preprocessing.encoders.graph import GraphEncoder, compute_graph_weights
from mvcpipe.preprocessing.encoders.selection import create_context_encoder, create_default_encoder
from mvcpipe.preprocessing.value_imputation import CopulaImputer
from mvcpipe.preprocessing.view_pca import ViewPCA

BLOCK_SIZE = 2048
"""Rows that are transformed at a time, which bounds the memory for their features."""
MAX_PARALLEL_FEATURE_COUNT = 2000
"""Beyond this width, one dense view's matrix products fill all cores."""


def impute_training_views(views: Views, seed: int) -> tuple[Views, dict[int, CopulaImputer]]:
    """Return `views` with conditional draws for the missing values, and the imputers by view index."""
    arrays, imputers = list(views.arrays), {}
    for index, missing_mask in views.missing_masks.items():
        if not views.modalities[index].columns_are_samples and missing_mask.any():
            rng, x, rows = np.random.default_rng([seed, index]), arrays[index], views.present[:, index]
            imputers[index] = CopulaImputer().fit(x[rows], missing_mask[rows], rng)
            arrays[index] = imputers[index].transform(x, missing_mask, rng)
    return replace(views, arrays=arrays), imputers


def fit_view_transformers(
    views: Views,
    rows: np.ndarray,
    user_encoders: Sequence[Encoder | None],
    view_names: Sequence[str],
    n_clusters: int,
    seed: int,
) -> tuple[list[ViewPCA], list[ViewScores], np.ndarray]:
    """Fit on `rows`. Return the transformers, the scores of `rows`, and the weights of graph views (else 1).

    Modalities that need context are fitted last, on all samples, given the other views' embeddings.
    """
    subset, imputers = impute_training_views(views if len(rows) == views.n else views.take(rows), seed)
    modalities = views.modalities
    view_indices = range(len(modalities))
    dependent = [i for i in view_indices if modalities[i].needs_context and user_encoders[i] is None]
    independent = [i for i in view_indices if i not in dependent]
    transformers: dict[int, ViewPCA] = {}
    scores: dict[int, ViewScores] = {}

    def fit_view(index: int, encoder: Encoder, training_data: View) -> None:
        rng = np.random.default_rng([seed, index])
        try:
            encoder.fit(training_data, rng)
        except InputError as error:
            raise InputError(f"{view_names[index]}: {error}") from error
        transformers[index] = ViewPCA(imputers.get(index), encoder)
        scores[index] = transformers[index].fit_transform(subset.arrays[index], subset.present[:, index], rng)

    def fit_independent_view(index: int) -> None:
        x, observed_mask = subset.arrays[index], subset.present[:, index]
        observed = x if observed_mask.all() else x[observed_mask]
        batches = None if subset.batches is None else subset.batches[observed_mask]
        encoder = user_encoders[index] or create_default_encoder(modalities[index], observed, batches)
        fit_view(index, encoder, observed)

    _map_jobs(fit_independent_view, independent, views)
    context = None
    if dependent and independent:
        context_views = Views([views.arrays[i] for i in independent], views.present[:, independent])
        context_transformers = [transformers[i] for i in independent]
        context = compute_context(transform_rows(context_transformers, context_views, np.arange(views.n)))
    for index in dependent:
        fit_view(index, create_context_encoder(modalities[index], context, n_clusters), views.arrays[index])

    weights = np.ones(len(modalities))
    graphs = {i: encoder for i in dependent if isinstance(encoder := transformers[i].encoder, GraphEncoder)}
    if graphs:
        weights[list(graphs)] = compute_graph_weights(list(graphs.values()), len(independent))
    return [transformers[i] for i in view_indices], [scores[i] for i in view_indices], weights


def transform_views(transformers: Sequence[ViewPCA], views: Views) -> list[ViewScores]:
    return [
        transformer.transform(views.arrays[index], views.present[:, index], views.missing_masks.get(index))
        for index, transformer in enumerate(transformers)
    ]


def transform_rows(transformers: Sequence[ViewPCA], views: Views, rows: np.ndarray) -> list[ViewScores]:
    """`transform_views` for any number of `rows`, in blocks, without keeping the encoders' features."""

    def transform_block(block: np.ndarray) -> list[ViewScores]:
        transformed = transform_views(transformers, views.take(block))
        return [ViewScores(view.scores, view.observed_mask) for view in transformed]

    blocks_by_view = zip(*map_blocks(transform_block, views, rows), strict=True)
    return [concatenate_samples(blocks) for blocks in blocks_by_view]


def map_blocks(function: Callable[[np.ndarray], Any], views: Views, rows: np.ndarray) -> list[Any]:
    blocks = (rows[start : start + BLOCK_SIZE] for start in range(0, len(rows), BLOCK_SIZE))
    return _map_jobs(function, blocks, views)


def _map_jobs(function: Callable[[Any], Any], items: Iterable[Any], views: Views) -> list[Any]:
    """Map in parallel, unless `views` has images or wide arrays, on which one job fills the cores."""
    has_large_view = any(
        x.ndim > 2 or (isinstance(x, np.ndarray) and x.shape[1] > MAX_PARALLEL_FEATURE_COUNT)
        for x in views.arrays
    )
    return list(map(function, items)) if has_large_view else parallel_map(function, items)
