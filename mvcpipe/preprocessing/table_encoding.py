"""Encodes a narrow view as continuous and categorical variables, for a mixture model."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.encoders.numeric import compute_outlier_bounds


@dataclass
class MixedTable:
    continuous: np.ndarray
    """Samples × standardised variables."""
    indicators: np.ndarray
    """Samples × the levels of all categorical variables. A missing value has zeros, which marginalises it."""


class TableEncoder(SerializableComponent):
    """A block of one-hot columns is one categorical variable, and so is a column with a large point mass, on
    which a Gaussian would collapse. Other columns are continuous, and are logged if they are very skewed."""

    state = (
        "continuous_columns",
        "log_offsets",
        "clip_min",
        "clip_max",
        "mean",
        "scale",
        "level_columns",
        "level_bounds",
        "level_variables",
    )

    @property
    def variable_count(self) -> int:
        return len(self.continuous_columns) + len(set(self.level_variables))

    def fit(self, x: np.ndarray, missing_mask: np.ndarray | None) -> Self:
        """`x` is imputed where `missing_mask` is set."""
        x = x.astype(np.float64)
        raw = x if missing_mask is None else np.where(missing_mask, np.nan, x)
        continuous_columns, variables, column = [], [], 0
        while column < x.shape[1]:
            if block_width := _find_one_hot_block(raw[:, column:]):
                variables.append([(index, 0.5, np.inf) for index in range(column, column + block_width)])
            elif (edges := _find_level_edges(raw[:, column])) is None:
                continuous_columns.append(column)
            elif len(edges) > 2:
                variables.append([(column, *bounds) for bounds in pairwise(edges)])
            column += block_width or 1
        levels = np.reshape([level for variable in variables for level in variable], (-1, 3))
        self.level_columns, self.level_bounds = levels[:, 0].astype(np.intp), levels[:, 1:].T.copy()
        self.level_variables = np.arange(len(variables)).repeat(list(map(len, variables)))
        self.continuous_columns = np.array(continuous_columns, np.intp)
        self._fit_continuous(x[:, self.continuous_columns])
        return self

    def transform(self, x: np.ndarray, missing_mask: np.ndarray | None) -> MixedTable:
        continuous = np.clip(
            self._log_skewed_columns(x[:, self.continuous_columns]), self.clip_min, self.clip_max
        )
        values, (lower, upper) = x[:, self.level_columns], self.level_bounds
        indicators = (values > lower) & (values <= upper)
        if missing_mask is not None:
            indicators &= ~missing_mask[:, self.level_columns]
        return MixedTable((continuous - self.mean) / self.scale, indicators.astype(np.float64))

    def _fit_continuous(self, values: np.ndarray) -> None:
        clipped = np.clip(values, *compute_outlier_bounds(values))
        standardized = (clipped - clipped.mean(0)) / _compute_std(clipped)
        is_skewed = (values.min(0) >= 0) & ((standardized**3).mean(0) > tuning.MIN_LOG_SKEWNESS)
        self.log_offsets = np.where(is_skewed, tuning.LOG_OFFSET_FRACTION * np.median(values, 0), 0)
        values = self._log_skewed_columns(values)
        self.clip_min, self.clip_max = compute_outlier_bounds(values)
        values = np.clip(values, self.clip_min, self.clip_max)
        self.mean, self.scale = values.mean(0), _compute_std(values)

    def _log_skewed_columns(self, values: np.ndarray) -> np.ndarray:
        values, is_logged = values.astype(np.float64), self.log_offsets > 0
        values[:, is_logged] = np.log(np.maximum(values[:, is_logged], 0) + self.log_offsets[is_logged])
        return values


def _compute_std(values: np.ndarray) -> np.ndarray:
    magnitude = np.maximum(abs(values).max(0), 1e-300)  # squares of the unscaled values could overflow
    return np.maximum((values / magnitude).std(0), 1e-12) * magnitude


def _find_one_hot_block(raw: np.ndarray) -> int:
    """Return the number of leading 0/1 columns of which each complete row has exactly one set, or 0."""
    sums = np.zeros(len(raw))
    for width, values in enumerate(raw.T, 1):
        sums += values
        if ((values != 0) & (values != 1) & ~np.isnan(values)).any() or (sums > 1).any():
            return 0
        if width > 1 and not (sums == 0).any():
            return width
    return 0


def _find_level_edges(values: np.ndarray) -> np.ndarray | None:
    """Return the bin edges of a discrete column, from -inf to inf; or None for a continuous one."""
    values = values[~np.isnan(values)]
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > tuning.MAX_LEVELS:
        if counts.max() < tuning.MIN_POINT_MASS * len(values):
            return None
        quantiles = np.quantile(values, np.linspace(0, 1, tuning.MAX_LEVELS + 1)[1:-1], method="lower")
        mode_index = counts.argmax()
        cut_indices = np.unique([*distinct.searchsorted(quantiles), mode_index - 1, mode_index])
    else:
        cut_indices = np.arange(len(distinct))
    cut_indices = cut_indices[(cut_indices >= 0) & (cut_indices < len(distinct) - 1)]
    return np.r_[-np.inf, distinct[cut_indices] / 2 + distinct[cut_indices + 1] / 2, np.inf]
