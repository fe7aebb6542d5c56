"""The encoder for numeric columns in any units."""

from typing import Self

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View, to_dense
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.encoders.base import Encoder, find_varying_columns, take_columns
from mvcpipe.preprocessing.feature_screening import reduce_noise_weights

MAX_DENSE_VALUES = 2**26
"""Bounds the memory for a sparse view: only its densest columns are kept, up to this many values."""


class NumericEncoder(Encoder):
    """Takes the square root if no value is negative, clips each column to `clip_min` and `clip_max`, and
    standardises it."""

    state = ("feature_indices", "apply_sqrt", "clip_min", "clip_max", "mean", "scale")

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        self.feature_indices = _select_features(x)
        x = take_columns(x, self.feature_indices)
        self.apply_sqrt = bool(x.min() >= 0)
        values = self._stabilize_variance(x)
        rows = rng.permutation(len(values))[: tuning.MAX_COLUMN_STATISTIC_SAMPLES]
        lower, upper = compute_outlier_bounds(values[rows])
        values = np.clip(values, lower, upper)
        self.mean = values.mean(0)
        magnitude = np.maximum(abs(values).max(0), 1e-300)  # squares of the unscaled values could overflow
        std = (values / magnitude).std(0) * magnitude
        self.clip_min = np.maximum(lower, self.mean - tuning.CLIP_STD_FACTOR * std)
        self.clip_max = np.minimum(upper, self.mean + tuning.CLIP_STD_FACTOR * std)
        self.scale = np.where(std > 0, std, np.inf)
        weights = _compute_relative_std(std)
        if self.apply_sqrt or not _are_principal_components(std):
            standardized = ((values[rows] - self.mean) / self.scale).astype(np.float32)
            weights = reduce_noise_weights(
                standardized, _compute_column_weights(std, len(values)), rng.spawn(1)[0]
            )
        self.scale /= weights
        return self

    def transform(self, x: View) -> View:
        values = self._stabilize_variance(take_columns(x, self.feature_indices))
        values = np.clip(values, self.clip_min, self.clip_max)
        values -= self.mean
        values /= self.scale
        return values.astype(np.float32)

    def _stabilize_variance(self, x: View) -> np.ndarray:
        values = to_dense(x).astype(np.float64, copy=False)
        return np.sqrt(np.maximum(values, 0)) if self.apply_sqrt else values


def _select_features(x: View) -> np.ndarray:
    indices = find_varying_columns(x)
    if sparse.issparse(x) and x.shape[0] * len(indices) > MAX_DENSE_VALUES:
        nonzero_counts = (x != 0).sum(0)[indices]
        return np.sort(indices[np.argsort(-nonzero_counts)[: MAX_DENSE_VALUES // x.shape[0]]])
    return indices


def compute_outlier_bounds(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return bounds well outside each column's central 98%. They are infinite if that range is empty."""
    tail_count = min(len(values) // 100 + 1, (len(values) - 1) // 4)
    lower, upper = np.sort(values, axis=0)[[tail_count, -1 - tail_count]]
    margin = np.where(upper > lower, tuning.CLIP_RANGE_FACTOR * (upper - lower), np.inf)
    return lower - margin, upper + margin


def _compute_relative_std(std: np.ndarray) -> np.ndarray:
    """Return `std` over its median; 1 for a column that has a unit of its own."""
    if not std.all():
        return np.ones(len(std))
    relative_std = std / np.median(std)
    relative_std[abs(np.log(relative_std)) > np.log(tuning.MIN_DISTINCT_UNIT_RATIO)] = 1
    return relative_std


def _are_principal_components(std: np.ndarray) -> bool:
    """Such columns keep their variances, as the last ones are noise."""
    if len(std) < tuning.MIN_SHARED_UNIT_COLUMNS // 2:
        return False
    rank_correlation = np.corrcoef(np.argsort(np.argsort(-std)), np.arange(len(std)))[0, 1]
    return bool(rank_correlation > tuning.MIN_PCA_RANK_CORRELATION)


def _compute_column_weights(std: np.ndarray, sample_count: int) -> np.ndarray:
    """Return each standardised column's weight. It depends on `std` only if the columns share a unit."""
    low_std, high_std = np.quantile(std, [0.1, 0.9])
    if len(std) >= tuning.MIN_SHARED_UNIT_COLUMNS and high_std < tuning.MAX_SHARED_UNIT_RATIO * low_std:
        relative_std = np.minimum(_compute_relative_std(std), tuning.MAX_SHARED_UNIT_RATIO)
        is_wide = len(std) >= tuning.MIN_WIDE_COLUMN_RATIO * sample_count
        return relative_std if is_wide else np.sqrt(relative_std)
    return np.ones(len(std))
