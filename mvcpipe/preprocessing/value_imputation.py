"""Imputes missing values from the other columns of their row, with a low-rank Gaussian copula.

Column means would make the incomplete samples resemble each other, and form a cluster. Training therefore
uses draws from the conditional distribution, and prediction its median.
"""

from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.embedding import compute_signal_eigenpairs


class CopulaImputer(SerializableComponent):
    """Each column's quantiles, and a factor model of the columns' normal scores."""

    state = ("quantiles", "loadings")

    def fit(self, x: np.ndarray, missing_mask: np.ndarray, rng: np.random.Generator) -> Self:
        rows = rng.permutation(len(x))[: tuning.MAX_COLUMN_STATISTIC_SAMPLES]
        x, missing_mask = x[rows], missing_mask[rows]
        missing_mask = missing_mask & ~missing_mask.all(0)  # an empty column keeps its fill value
        observed_counts = (~missing_mask).sum(0)
        levels = (np.arange(tuning.QUANTILE_COUNT) + 0.5) / tuning.QUANTILE_COUNT
        sorted_values = np.sort(np.where(missing_mask, np.inf, x), axis=0)
        self.quantiles = np.take_along_axis(sorted_values, np.outer(levels, observed_counts).astype(int), 0)
        scores = self._compute_normal_scores(x, missing_mask)
        scores /= np.maximum(scores.std(0), 1e-6)
        eigenvalues, eigenvectors = compute_signal_eigenpairs(scores, tuning.MAX_IMPUTATION_FACTORS, rng)
        noise_variance = max(x.shape[1] - eigenvalues.sum(), 0) / max(x.shape[1] - len(eigenvalues), 1)
        loadings = eigenvectors * np.sqrt(np.maximum(eigenvalues - noise_variance, 0))
        communalities = (loadings**2).sum(1, keepdims=True)
        self.loadings = loadings / np.sqrt(np.maximum(communalities / tuning.MAX_COMMUNALITY, 1))
        return self

    def transform(
        self, x: np.ndarray, missing_mask: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """Return a copy of `x` with conditional medians, or with `rng`, conditional draws."""
        imputed, incomplete_rows = x.copy(), np.flatnonzero(missing_mask.any(1))
        for rows in np.array_split(incomplete_rows, 1 + len(incomplete_rows) * x.shape[1] // 2**20):
            scores = self._infer_normal_scores(x[rows], missing_mask[rows], rng)
            levels = np.minimum((ndtr(scores) * len(self.quantiles)).astype(int), len(self.quantiles) - 1)
            imputed[rows] = np.where(
                missing_mask[rows], np.take_along_axis(self.quantiles, levels, 0), x[rows]
            )
        return imputed

    def _infer_normal_scores(
        self, x: np.ndarray, missing_mask: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        factor_count = self.loadings.shape[1]
        noise_variances = 1 - (self.loadings**2).sum(1)
        weighted_loadings = self.loadings / noise_variances[:, None]
        outer_products = (weighted_loadings[:, :, None] * self.loadings[:, None]).reshape(x.shape[1], -1)
        precisions = (~missing_mask @ outer_products).reshape(len(x), factor_count, factor_count)
        covariances = np.linalg.inv(precisions + np.eye(factor_count))
        factors = covariances @ (self._compute_normal_scores(x, missing_mask) @ weighted_loadings)[..., None]
        if rng is None:
            return factors[..., 0] @ self.loadings.T
        factors += np.linalg.cholesky(covariances) @ rng.standard_normal(factors.shape)
        return factors[..., 0] @ self.loadings.T + np.sqrt(noise_variances) * rng.standard_normal(x.shape)

    def _compute_normal_scores(self, x: np.ndarray, missing_mask: np.ndarray) -> np.ndarray:
        """Return the expected standard normal value of each rank, which has mean 0 also with ties. It is 0
        where the value is missing."""
        lower_ranks, upper_ranks = np.zeros((2, *x.shape), np.uint8)
        for quantile in self.quantiles:
            lower_ranks += x > quantile
            upper_ranks += x >= quantile
        rank_scores = ndtri((np.arange(len(self.quantiles) + 1) + 0.5) / (len(self.quantiles) + 1))
        cumulative_scores = np.r_[0, rank_scores.cumsum()].astype(np.float32)
        score_sums = cumulative_scores[upper_ranks + 1] - cumulative_scores[lower_ranks]
        return np.where(missing_mask, 0, score_sums / (upper_ranks - lower_ranks + 1))
