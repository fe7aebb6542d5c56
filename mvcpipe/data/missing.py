"""Counts and imputes the missing values of a view."""

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View, flatten_features, get_stored_values
from mvcpipe.data.modality import MODALITIES
from mvcpipe.errors import InputError


def should_fill_with_zero(x: View, kind: str) -> bool:
    """True for sparse counts, among which the column mean would be an outlier."""
    if not isinstance(x, np.ndarray):
        return True
    if not MODALITIES[kind].supports_zero_fill:
        return False
    subsample = x[:: 1 + x.size // 50_000].astype(float)
    values = subsample[np.isfinite(subsample)]
    is_mostly_zero = 2 * np.count_nonzero(values) < values.size
    return bool(is_mostly_zero and (values >= 0).all() and not (values % 1).any())


def check_no_infinity(x: View, name: str) -> None:
    if not _is_surely_finite(x) and np.isinf(get_stored_values(x)).any():
        row, column = (indices[0] for indices in (abs(flatten_features(x)) == np.inf).nonzero())
        raise InputError(f"{name}, row {row + 1}, column {column + 1}: the value is infinite.")


def count_missing(x: View) -> tuple[np.ndarray, int]:
    """Return the mask of the samples that lack the view, and the number of NaN in the other rows."""
    sample_count = x.shape[0]
    if _is_surely_finite(x):
        return np.zeros(sample_count, bool), 0
    if isinstance(x, np.ndarray):
        nan_counts = np.isnan(flatten_features(x)).sum(1)
        absent_mask = nan_counts == x.size // sample_count
    else:
        nan_counts = np.diff(np.searchsorted(np.flatnonzero(np.isnan(x.data)), x.indptr))
        absent_mask = (nan_counts == np.diff(x.indptr)) & (nan_counts > 0)
    return absent_mask, int(nan_counts[~absent_mask].sum())


def find_missing_values(x: View) -> np.ndarray | None:
    """Return the mask of NaN in the partly observed rows of a dense matrix, or None if there is none."""
    if not isinstance(x, np.ndarray) or x.ndim != 2 or _is_surely_finite(x):
        return None
    missing_mask = np.isnan(x)
    missing_mask[missing_mask.all(1)] = False
    return missing_mask if missing_mask.any() else None


def impute_missing(x: View, name: str, mean: np.ndarray, fill_with_zero: bool) -> tuple[View, np.ndarray]:
    """Return `x` without NaN, and the mask of the samples that have the view."""
    if _is_surely_finite(x):
        return x, np.ones(x.shape[0], bool)
    check_no_infinity(x, name)
    absent_mask, mean = count_missing(x)[0], mean.astype(x.dtype)
    if isinstance(x, np.ndarray):
        imputed = np.where(np.isnan(x), 0 if fill_with_zero else mean, x)
        imputed[absent_mask] = mean
        return imputed, ~absent_mask
    # SciPy sorts indices in place, so only sorted ones can be shared with the caller's matrix.
    index_arrays = (array if x.has_canonical_format else array.copy() for array in (x.indices, x.indptr))
    return sparse.csr_array((np.where(np.isnan(x.data), 0, x.data), *index_arrays), x.shape), ~absent_mask


def _is_surely_finite(x: View) -> bool:
    """Rule out NaN and infinity by one sum, without a copy. An overflow gives a false negative."""
    with np.errstate(all="ignore"):
        return x.dtype.kind != "f" or bool(np.isfinite(get_stored_values(x).sum()))
