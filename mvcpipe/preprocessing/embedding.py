"""Principal components, and the whitened, normalized embeddings that are computed from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View
from mvcpipe.numerics.kernels import compute_squared_norms
from mvcpipe.numerics.subspace import compute_top_eigenpairs
from mvcpipe.preprocessing import tuning


@dataclass
class ViewScores:
    """The principal component scores of some samples in one view."""

    scores: np.ndarray
    """Zero for samples that lack the view."""
    observed_mask: np.ndarray
    features: np.ndarray | None = None
    """The encoder's output, if a linear classifier is to read it."""
    values: View | None = None
    missing_mask: np.ndarray | None = None
    """The encoder's input and its imputed entries, for a mixture classifier."""

    def take(self, rows: np.ndarray) -> ViewScores:
        return ViewScores(self.scores[rows], self.observed_mask[rows])


def concatenate_samples(blocks: Sequence[ViewScores]) -> ViewScores:
    scores = np.vstack([block.scores for block in blocks])
    return ViewScores(scores, np.concatenate([block.observed_mask for block in blocks]))


def fit_pca(x: View, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return `components` and `projected_mean`. The scores, `x @ components - projected_mean`, have a total
    variance of 1."""
    component_count = min(int(np.clip(x.shape[0] // 5, 10, tuning.MAX_COMPONENTS)), x.shape[1])
    if not sparse.issparse(x) and x.shape[0] > tuning.MAX_PCA_SAMPLES:
        x = x[rng.permutation(x.shape[0])[: tuning.MAX_PCA_SAMPLES]]
    sample_count, feature_count = x.shape
    mean = np.asarray(x.mean(0), np.float32).ravel()
    if feature_count <= 4 * component_count and isinstance(x, np.ndarray):
        centred = x - mean
        variances, components = np.linalg.eigh((centred.T @ centred / sample_count).astype(np.float64))
        variances, components = variances[::-1][:component_count], components[:, ::-1][:, :component_count]
    else:
        if feature_count > sample_count and not isinstance(x, np.ndarray):
            x = x.tocsc()  # random access then goes to the shorter factor, which fits the cache

        def apply_covariance(basis: np.ndarray) -> np.ndarray:
            return x.T @ (x @ basis) / sample_count - np.outer(mean, mean @ basis)

        variances, components = compute_top_eigenpairs(
            apply_covariance, feature_count, component_count, rng, 3
        )
    if variances.sum() <= 1e-9 * (mean @ mean):  # a constant view
        return np.zeros((feature_count, 1), np.float32), np.zeros(1, np.float32)
    rank = max(1, int((variances > 1e-7 * variances[0]).sum()))  # the others are rounding errors
    components = (components[:, :rank] / np.sqrt(variances.sum())).astype(np.float32)
    return components, mean @ components


def compute_signal_eigenpairs(
    standardized: np.ndarray, max_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the top eigenpairs of the correlation matrix that exceed those of independent columns."""
    sample_count, column_count = standardized.shape
    eigenvalues, eigenvectors = compute_top_eigenpairs(
        lambda basis: standardized.T @ (standardized @ basis) / sample_count,
        column_count,
        min(max_count, column_count),
        rng,
        4,
    )
    # The Marchenko–Pastur edge, and the scale of the Tracy–Widom fluctuations around it.
    root_sum = np.sqrt(sample_count) + np.sqrt(column_count)
    fluctuation = root_sum * (sample_count**-0.5 + column_count**-0.5) ** (1 / 3)
    is_signal = sample_count * eigenvalues > root_sum**2 + tuning.TRACY_WIDOM_QUANTILE * fluctuation
    return eigenvalues[is_signal], eigenvectors[:, is_signal]


def compute_whitening_scale(scores: np.ndarray, whitening: float, dimension: int) -> np.ndarray:
    """Return factors for the first `dimension` scores. `whitening` 0 keeps their variances; 1 equalises."""
    variances = scores[:, :dimension].var(0, dtype=np.float64)
    variances += 1e-6 * variances.max() + 1e-30
    total_std = np.sqrt((variances ** (1 - whitening)).sum())
    return (variances ** (-whitening / 2) / total_std).astype(np.float32)


def scale_and_normalize(scores: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Scale the leading scores, and bring each row's norm near 1.

    In many dimensions, direction separates clusters better than norm does. In few, the norm is retained.
    """
    embedding = scores[:, : len(scale)] * scale
    norm_offset = 4 / len(scale) ** 2
    return embedding * np.sqrt((1 + norm_offset) / (compute_squared_norms(embedding) + norm_offset))[:, None]


def compute_embedding(scores: np.ndarray, whitening: float, dimension: int) -> np.ndarray:
    return scale_and_normalize(scores, compute_whitening_scale(scores, whitening, dimension))


def compute_context(views: Sequence[ViewScores]) -> np.ndarray:
    """Concatenate low-dimensional embeddings of the views."""
    return np.hstack([compute_embedding(view.scores, tuning.WHITENING, tuning.CONTEXT_DIM) for view in views])


def decorrelate_columns(x: np.ndarray, ridge: float) -> np.ndarray:
    """Return uncorrelated columns of norm near 1; smaller where the variance is under `ridge` × the mean."""
    centred = x - x.mean(0)
    eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ centred)
    return centred @ eigenvectors / np.sqrt(abs(eigenvalues) + ridge * eigenvalues.mean() + 1e-12)


def get_default_dimension(sample_count: int) -> int:
    """Beyond a tenth as many components as samples, most are noise."""
    return int(np.clip(sample_count // 10, 10, tuning.EMBEDDING_DIM))
