"""Excludes the views that must not influence the clusters."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mvcpipe.numerics.structure import compute_inertia_ratio
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.embedding import ViewScores, compute_embedding, get_default_dimension


def select_views(views: Sequence[ViewScores], seed: int) -> list[int]:
    """Group correlated views. Return the views of the groups with cluster structure, else of the largest."""
    varying_indices = [index for index, view in enumerate(views) if view.scores.any()] or [0]
    groups = _group_correlated_views(views, varying_indices)
    if len(groups) == 1:
        return varying_indices

    def has_structure(group: list[int]) -> bool:
        observed_mask = np.any([views[index].observed_mask for index in group], axis=0)
        scores = np.hstack([views[index].scores[observed_mask] for index in group])
        return bool(compute_inertia_ratio(scores, (2, 4, 8), seed))

    max_size = max(map(len, groups))
    selected = list(filter(has_structure, groups)) or [group for group in groups if len(group) == max_size]
    return sorted(index for group in selected for index in group)


def _group_correlated_views(views: Sequence[ViewScores], view_indices: list[int]) -> list[list[int]]:
    """Return the connected components of the graph whose edges join correlated views."""
    group_by_view = {index: {index} for index in view_indices}
    for first, second in combinations(view_indices, 2):
        if second not in group_by_view[first] and _are_correlated(views[first], views[second]):
            merged = group_by_view[first] | group_by_view[second]
            group_by_view |= dict.fromkeys(merged, merged)
    return [sorted(group) for index, group in group_by_view.items() if index == min(group)]


def _are_correlated(first: ViewScores, second: ViewScores) -> bool:
    """Test the squared norm of the cross-covariance against its distribution for independent views."""
    has_both = first.observed_mask & second.observed_mask
    if has_both.sum() < tuning.MIN_CORRELATION_SAMPLES:
        return True
    x, y = (_compute_centred_embedding(view.scores[has_both]) for view in (first, second))
    null_mean = (x**2).sum() * (y**2).sum() / (len(x) - 1)
    null_std = np.sqrt(2) * np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y) / len(x)
    return bool(((x.T @ y) ** 2).sum() - null_mean > tuning.MIN_CORRELATION_Z_SCORE * null_std)


def _compute_centred_embedding(scores: np.ndarray) -> np.ndarray:
    embedding = compute_embedding(scores, tuning.WHITENING, get_default_dimension(len(scores)))
    embedding = embedding.astype(np.float64)
    return embedding - embedding.mean(0)
