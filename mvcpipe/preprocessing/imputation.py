"""Imputes the scores of the views that a sample lacks."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.embedding import compute_embedding, get_default_dimension


def impute_missing_views(view_scores: Sequence[np.ndarray], observed_mask: np.ndarray) -> list[np.ndarray]:
    """Predict each missing view as the mean of ridge regressions on each of the sample's observed views."""
    imputed = [scores.copy() for scores in view_scores]
    observed_counts = np.maximum(observed_mask.sum(1, keepdims=True), 1)
    for source, target in permutations(range(len(view_scores)), 2):
        has_both = observed_mask[:, source] & observed_mask[:, target]
        lacks_target = observed_mask[:, source] & ~observed_mask[:, target]
        if lacks_target.any() and has_both.any():
            dimension = get_default_dimension(has_both.sum())
            x = compute_embedding(view_scores[source], tuning.WHITENING, dimension)
            gram = x[has_both].T @ x[has_both]
            gram[np.diag_indices_from(gram)] += np.trace(gram) / len(gram) + 1e-9
            coef = np.linalg.solve(gram, x[has_both].T @ view_scores[target][has_both])
            imputed[target][lacks_target] += x[lacks_target] @ coef / observed_counts[lacks_target]
    return imputed
