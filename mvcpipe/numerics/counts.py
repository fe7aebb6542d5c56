"""Normalization of count matrices, with one row per sample."""

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View


def compute_row_totals(x: View) -> np.ndarray:
    return np.asarray(x.sum(1), np.float64)


def copy_to_csr(x: View, dtype: type) -> sparse.csr_array:
    """Return a CSR copy without duplicate entries or stored zeros."""
    matrix = sparse.csr_array(x, dtype=dtype, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def divide_rows_in_place(matrix: sparse.csr_array, divisors: np.ndarray) -> None:
    """Rows whose divisor is not positive stay unchanged."""
    safe_divisors = np.where(divisors > 0, divisors, 1).astype(matrix.dtype)
    matrix.data /= np.repeat(safe_divisors, np.diff(matrix.indptr))


def log_normalize(counts: View, size_factors: np.ndarray) -> sparse.csr_array:
    """Return log(1 + counts / size_factors) in float32, with one size factor per row."""
    matrix = copy_to_csr(counts, np.float32)
    divide_rows_in_place(matrix, size_factors)
    matrix.data = np.log1p(np.maximum(matrix.data, 0))
    return matrix


def compute_clr(counts: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Return the centred log-ratios of 1 + counts within each row. A single column is only logged."""
    log_counts: np.ndarray = np.log1p(np.maximum(counts, 0), dtype=dtype)
    return log_counts - log_counts.mean(1, keepdims=True) * (counts.shape[1] > 1)


def compute_idf(document_frequencies: np.ndarray, document_count: int) -> np.ndarray:
    """Return the smoothed inverse document frequency of each term."""
    return 1 + np.log((1 + document_count) / (1 + document_frequencies))
