"""Encoders for counts of words, transcripts, antibodies and ATAC peaks. Each removes the sample's total."""

from typing import Self

import numpy as np

from mvcpipe.data.arrays import View, to_dense
from mvcpipe.errors import InputError
from mvcpipe.numerics.counts import (
    compute_clr,
    compute_idf,
    compute_row_totals,
    copy_to_csr,
    divide_rows_in_place,
    log_normalize,
)
from mvcpipe.numerics.kmeans import sum_by_cluster
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.encoders.base import BatchAwareEncoder, Encoder, find_varying_columns, take_columns


class TfidfEncoder(Encoder):
    """log(1 + count) × idf, in sparse rows of norm 1.

    Non-integer values are first divided by the geometric mean of their column's non-zero magnitudes.
    """

    state = ("feature_indices", "column_scale", "idf")

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        self.feature_indices = self._select_features(x)
        matrix = copy_to_csr(take_columns(x, self.feature_indices), np.float64)
        document_count, term_count = matrix.shape
        document_frequencies = np.bincount(matrix.indices, minlength=term_count)
        self.idf = compute_idf(document_frequencies, document_count)
        self.column_scale = np.ones(term_count)
        if (matrix.data != np.rint(matrix.data)).any():
            log_sums = np.bincount(matrix.indices, np.log(abs(matrix.data)), term_count)
            self.column_scale = np.exp(log_sums / np.maximum(document_frequencies, 1))
        return self

    def transform(self, x: View) -> View:
        matrix = copy_to_csr(take_columns(x, self.feature_indices), np.float64)
        magnitudes = np.log1p(abs(matrix.data) / self.column_scale[matrix.indices])
        matrix.data = np.sign(matrix.data) * magnitudes * self.idf[matrix.indices]
        divide_rows_in_place(matrix, np.sqrt(matrix.power(2).sum(1)))
        return matrix.astype(np.float32)

    def _select_features(self, x: View) -> np.ndarray:
        return find_varying_columns(x)


class LsiEncoder(TfidfEncoder):
    """Latent semantic indexing of the most frequent ATAC peaks, with sequencing depth as the nuisance."""

    def nuisance(self, x: View) -> np.ndarray:
        return np.log1p(compute_row_totals(x))

    def _select_features(self, x: View) -> np.ndarray:
        indices = find_varying_columns(x)
        frequencies = np.asarray((x != 0).sum(0))[indices]
        return np.sort(indices[np.argsort(-frequencies, kind="stable")[: tuning.PEAK_COUNT]])


class LogNormalizeEncoder(BatchAwareEncoder):
    """Counts scaled to the median total, then log(1 + x), of the highly variable genes. It stays sparse.

    Genes are selected by their variance within batches, or the batch effect would select them.
    """

    state = ("target_sum", "hvg_indices", "gene_scale")

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        _check_non_negative(x, "rna")
        totals = compute_row_totals(x)
        self.target_sum = float(np.median(totals[totals > 0])) if totals.any() else 1.0
        matrix = log_normalize(x, totals / self.target_sum)
        batch_indices = np.zeros(len(totals), np.intp)
        if self.batches is not None:
            batch_indices = np.unique(self.batches, return_inverse=True)[1]
        batch_sizes = np.bincount(batch_indices)
        batch_sums = sum_by_cluster(matrix, batch_indices, len(batch_sizes))
        mean = batch_sums.sum(0) / len(totals)
        mean_square = np.bincount(matrix.indices, matrix.data**2, matrix.shape[1]) / len(totals)
        variance = np.maximum(mean_square - mean**2, 0)
        within_variance = mean_square - 1 / batch_sizes @ batch_sums.power(2) / len(totals)
        self.hvg_indices = _select_variable_genes(
            mean, np.where(variance > 0, np.maximum(within_variance, 1e-12), 0)
        )
        std = np.sqrt(variance[self.hvg_indices])
        self.gene_scale = ((std + tuning.MIN_FEATURE_STD) ** -tuning.GENE_SCALING_EXPONENT).astype(np.float32)
        return self

    def transform(self, x: View) -> View:
        matrix = log_normalize(take_columns(x, self.hvg_indices), compute_row_totals(x) / self.target_sum)
        matrix.data *= self.gene_scale[matrix.indices]
        return matrix


class ClrEncoder(Encoder):
    """Centred log-ratios within each sample, with each protein then divided by its standard deviation."""

    state = ("feature_indices", "inverse_std")

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        _check_non_negative(x, "protein")
        self.feature_indices = find_varying_columns(x)
        self.inverse_std = 1 / (self._compute_log_ratios(x).std(0) + tuning.MIN_FEATURE_STD)
        return self

    def transform(self, x: View) -> View:
        return self._compute_log_ratios(x) * self.inverse_std

    def _compute_log_ratios(self, x: View) -> np.ndarray:
        return compute_clr(to_dense(take_columns(x, self.feature_indices)))


def _select_variable_genes(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the indices of the genes whose dispersion most exceeds that of genes with a similar mean."""
    varying_indices = np.flatnonzero(variance > 0)
    if len(varying_indices) <= tuning.HVG_COUNT:
        return varying_indices if len(varying_indices) else np.arange(1)
    sorted_indices = varying_indices[np.argsort(mean[varying_indices], kind="stable")]
    excess_dispersions = []
    for bin_indices in np.array_split(sorted_indices, tuning.HVG_BIN_COUNT):
        dispersion = variance[bin_indices] / mean[bin_indices]
        excess_dispersions.append((dispersion - np.median(dispersion)) * np.sqrt(mean[bin_indices].mean()))
    ranking = np.argsort(-np.concatenate(excess_dispersions), kind="stable")
    return np.sort(sorted_indices[ranking[: tuning.HVG_COUNT]])


def _check_non_negative(x: View, kind: str) -> None:
    if x.min() < 0:
        raise InputError(f"The kind {kind} is for raw counts, but there are negative values.")
