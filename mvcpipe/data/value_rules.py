"""The reader's decisions on a view's values. A model stores them, and applies them to new files."""

from dataclasses import dataclass, field

import numpy as np

from mvcpipe.data.arrays import View


@dataclass(frozen=True, kw_only=True)
class ValueRules:
    """The field names are stored in model files. The defaults change no value."""

    missing_codes: list[float] = field(default_factory=list)
    """Numbers, such as -999, that mark a missing value."""
    code_exempt_columns: list[str] = field(default_factory=list)
    """The columns in whose range a missing-value code is an ordinary value."""
    blanks_are_zeros: bool = False
    is_triangular: bool = False
    """Whether the file stores one triangle of a symmetric matrix."""
    excluded_names: list[str] = field(default_factory=list)
    """The rows and columns that are statistics, totals or IDs instead of samples or features."""
    categorical_columns: list[str] = field(default_factory=list)
    """The columns that are encoded as one feature per level, named 'column=level'."""


def apply_value_rules(
    x: View, rules: ValueRules, row_names: list[str] | None, column_names: list[str] | None
) -> View:
    """Return `x` with `rules` applied, without modifying it. They apply only to a dense matrix."""
    if not isinstance(x, np.ndarray) or x.ndim != 2:
        return x
    if rules.is_triangular and x.shape[0] == x.shape[1]:
        x = _mirror_triangle(x, row_names, column_names)
    if rules.blanks_are_zeros:
        blank_mask = np.isnan(x)
        x = np.where(blank_mask & ~blank_mask.all(1, keepdims=True), 0, x)
    if rules.missing_codes:
        code_mask = np.isin(x, np.array(rules.missing_codes, np.result_type(x.dtype, np.float32)))
        names = column_names or [f"column {index + 1}" for index in range(x.shape[1])]
        code_mask[:, np.isin(names, rules.code_exempt_columns)] = False
        x = np.where(code_mask, np.nan, x)
    return x


def is_triangular(x: np.ndarray) -> bool:
    """True if one triangle of the square `x` has only zeros and NaN, and most of the other is non-zero."""
    has_value = (x != 0) & ~np.isnan(x)
    value_counts = np.count_nonzero(np.tril(has_value, -1)), np.count_nonzero(np.triu(has_value, 1))
    return bool(min(value_counts) == 0 and 4 * max(value_counts) > len(x) * (len(x) - 1))


def _mirror_triangle(
    x: np.ndarray, row_names: list[str] | None, column_names: list[str] | None
) -> np.ndarray:
    """Return the symmetric matrix of a triangular `x`. Its columns may be a permutation of its rows."""
    order = np.arange(len(x))
    if row_names and column_names and sorted(row_names) == sorted(column_names):
        order[np.argsort(row_names)] = np.argsort(column_names)
    square = x[:, order]
    if not is_triangular(square):
        return x
    diagonal = square.diagonal()
    square = np.nan_to_num(square)
    square = square + square.T
    # Distances are never negative, so negative values are correlations.
    np.fill_diagonal(square, np.nan_to_num(diagonal, nan=float(square.min() < 0)))
    return square[:, np.argsort(order)]
