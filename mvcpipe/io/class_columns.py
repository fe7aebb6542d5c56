"""Tests whether numeric columns encode classes or IDs."""

from typing import Any

import numpy as np
import pandas as pd

from mvcpipe.data.arrays import to_dense

_MAX_ONE_HOT_CLASS_COUNT = 1000  # bounds the dense copy of a sparse matrix
_MIN_ID_ROW_COUNT = 20  # fewer integers are often distinct by chance


def has_real_dtype(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind in "biuf"


def is_integer_valued(values: np.ndarray) -> np.ndarray:
    """Return, per column, whether all values other than NaN are integers."""
    if values.dtype.kind != "f":
        return np.ones(values.shape[1:], bool)
    return np.asarray(((values == np.round(values)) | np.isnan(values)).all(0))


def is_class_column(values: np.ndarray) -> bool:
    """True for integers that each occur at least twice on average."""
    return bool(is_integer_valued(values)) and 2 * pd.Series(values).nunique() <= len(values)


def is_id_column(values: np.ndarray, has_id_name: bool, is_first: bool) -> bool:
    """True for distinct positive integers that have an ID's name, or are improbable as measurements."""
    row_count = len(values)
    if (
        row_count < _MIN_ID_ROW_COUNT
        or not (np.isfinite(values) & (values >= 0)).all()
        or not is_integer_valued(values)
    ):
        return False
    if len(np.unique(values)) < row_count:
        return False
    low, high = int(values.min()), int(values.max())
    # Measurements in this range would have about row_count² / (2 × range) ties, so none has p < 1e-4.
    lacks_ties = row_count * (row_count - 1) > 2 * np.log(1e4) * (high - low + 1)
    digit_count = len(str(high)) if len(str(low)) == len(str(high)) else 0
    is_sorted = bool((values[1:] > values[:-1]).all())
    quantile_errors = (np.sort(values) - low) / (high - low) - np.linspace(0, 1, row_count)
    is_uniform = abs(quantile_errors).max() < 1.63 / np.sqrt(row_count)  # Kolmogorov-Smirnov, at 1%
    # Prices and incomes have up to 6 digits, and are skewed.
    has_fixed_width = digit_count >= 5 and sum([digit_count >= 7, is_sorted, is_uniform]) >= 2
    return has_id_name or bool(lacks_ties) or (is_first and has_fixed_width)


def is_significant_match(values: np.ndarray, comparison_count: float) -> bool:
    """True if `comparison_count` random columns would reproduce `values` with a probability below 0.001."""
    frequencies = np.unique(values, return_counts=True)[1] / max(1, len(values))
    entropy = -(frequencies * np.log(frequencies)).sum()
    return bool(len(values) * entropy > np.log(1000.0 * max(1, comparison_count)))


def decode_one_hot(x: Any) -> np.ndarray | None:
    """Return each sample's class if `x` is one-hot (1 among 0 or -1) in either orientation; else None."""
    if not has_real_dtype(x) or x.ndim != 2:
        return None
    class_count, sample_count = sorted(x.shape)
    if not 2 <= class_count <= min(sample_count / 2, _MAX_ONE_HOT_CLASS_COUNT):
        return None
    x = x.T if x.shape[0] < x.shape[1] else x
    if not np.isin(to_dense(x[:1]), (-1, 0, 1)).all():
        return None
    x = to_dense(x)
    hot_counts = (x == 1).sum(1)
    is_binary = any(np.isin(x, (off_value, 1)).all() for off_value in (0, -1))
    if hot_counts.max() != 1 or not is_binary or hot_counts.mean() < 0.5:
        return None
    return x.argmax(1) if hot_counts.all() else np.where(hot_counts, x.argmax(1), np.nan)
