"""Rank sums of every column in every cluster, by blocks of columns. Zeros are counted, not sorted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View
from mvcpipe.numerics.threads import parallel_map

ENTRIES_PER_BLOCK, MAX_THREADS = 2**19, 4  # these bound memory: ranking takes about 100 bytes per entry
COLUMN_BITS = 13  # of a 63-bit sort key; the value keeps more bits than float32 has
DENSITY_SAMPLE_STRIDE = 61  # every 61st stored entry suffices to estimate a column's density

type Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Row indices, column indices within the block, and values."""
type Blocks = tuple[list[int], Callable[[int], Entries]]
"""The column boundaries of the blocks, and a function from a block's index to its entries."""
type Transform = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps the values and row indices of entries to the values to rank."""


@dataclass
class RankSums:
    """Arrays of clusters × columns. Missing values are excluded from all."""

    observed_counts: np.ndarray
    nonzero_counts: np.ndarray
    value_sums: np.ndarray
    """The sum of the transformed values."""
    centred_rank_sums: np.ndarray
    """The rank sum minus its expectation."""
    tie_terms: np.ndarray
    """Per column: the sum of t³ − t over its groups of t tied values."""


def compute_rank_sums(
    x: View, rows: np.ndarray, labels: np.ndarray, k: int, transform: Transform, include_zeros: bool
) -> RankSums:
    """Rank `x[rows]`. Set `include_zeros` if `transform` changes zeros; `x` must then be dense."""
    cluster_sizes = np.bincount(labels[rows], minlength=k)
    boundaries, get_entries = (
        _split_sparse_columns(x, rows) if sparse.issparse(x) else _split_dense_columns(x, rows, include_zeros)
    )
    column_counts = np.diff(boundaries).tolist()

    def process_blocks(block_indices: np.ndarray) -> list[RankSums]:
        return [
            _compute_block_rank_sums(get_entries(i), column_counts[i], labels, cluster_sizes, transform)
            for i in block_indices
        ]

    blocks_by_thread = np.array_split(np.arange(len(column_counts)), min(MAX_THREADS, len(column_counts)))
    blocks = [vars(block) for results in parallel_map(process_blocks, blocks_by_thread) for block in results]
    return RankSums(**{name: np.concatenate([block[name] for block in blocks], -1) for name in blocks[0]})


def _split_dense_columns(x: np.ndarray, rows: np.ndarray, include_zeros: bool) -> Blocks:
    columns_per_block = min(1 + ENTRIES_PER_BLOCK // len(rows), 2**COLUMN_BITS)
    boundaries = [*range(0, x.shape[1], columns_per_block), x.shape[1]]

    def get_entries(block_index: int) -> Entries:
        block = x[rows, boundaries[block_index] : boundaries[block_index + 1]]
        entry_mask = (block != 0) | include_zeros
        row_indices, column_indices = entry_mask.nonzero()
        return rows[row_indices], column_indices, block[entry_mask]

    return boundaries, get_entries


def _split_sparse_columns(x: sparse.csr_array, rows: np.ndarray) -> Blocks:
    """Column slicing would scan the whole matrix per block, and a CSC copy would double its memory."""
    if not x.has_canonical_format:
        x = x.copy()  # the caller's buffers may be shared with other matrices
        x.sum_duplicates()
    sampled_counts = np.bincount(x.indices[::DENSITY_SAMPLE_STRIDE], minlength=x.shape[1])
    estimated_counts = DENSITY_SAMPLE_STRIDE * sampled_counts * (len(rows) / x.shape[0])
    block_by_column = (estimated_counts / ENTRIES_PER_BLOCK + 2.0**-COLUMN_BITS).cumsum().astype(int)
    block_starts = np.flatnonzero(np.diff(block_by_column, prepend=-1))
    boundaries = np.append(block_starts, x.shape[1]).astype(x.indices.dtype)
    offsets = np.empty((len(rows), len(boundaries)), x.indptr.dtype)  # into x.data, per row and boundary
    for i, (start, stop) in enumerate(zip(x.indptr[rows].tolist(), x.indptr[rows + 1].tolist(), strict=True)):
        offsets[i] = x.indices[start:stop].searchsorted(boundaries) + start

    def get_entries(block_index: int) -> Entries:
        starts, stops = offsets[:, block_index], offsets[:, block_index + 1]
        entry_counts = stops - starts
        data_indices = (stops - entry_counts.cumsum()).repeat(entry_counts)
        data_indices += np.arange(len(data_indices))
        column_indices = x.indices[data_indices] - np.int64(boundaries[block_index])
        return rows.repeat(entry_counts), column_indices, x.data[data_indices]

    return boundaries.tolist(), get_entries


def _compute_block_rank_sums(
    entries: Entries, column_count: int, labels: np.ndarray, cluster_sizes: np.ndarray, transform: Transform
) -> RankSums:
    rows, columns, raw_values = entries
    values, entry_labels = transform(raw_values, rows).astype(np.float64), labels[rows]
    shape, flat_indices = (len(cluster_sizes), column_count), entry_labels * column_count + columns

    def count_entries(mask: np.ndarray) -> np.ndarray:
        return _scatter_add(flat_indices[mask], None, shape)

    missing_mask, entry_counts = np.isnan(values), _scatter_add(flat_indices, None, shape)
    missing_counts = count_entries(missing_mask)
    observed_counts = cluster_sizes[:, None] - missing_counts
    nonzero_counts = entry_counts - missing_counts - count_entries(raw_values == 0)
    if (skip_mask := missing_mask | (values == 0)).any():
        entry_counts -= count_entries(skip_mask)
        entry_labels, columns, flat_indices, values = (
            array[~skip_mask] for array in (entry_labels, columns, flat_indices, values)
        )
    zero_counts = observed_counts - entry_counts
    centred_rank_sums, tie_terms = _sum_centred_ranks(
        entry_labels, columns, values, entry_counts, zero_counts
    )
    value_sums = _scatter_add(flat_indices, values, shape)
    return RankSums(observed_counts, nonzero_counts, value_sums, centred_rank_sums, tie_terms)


def _sum_centred_ranks(
    labels: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    entry_counts: np.ndarray,
    zero_counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A centred rank is half the count of smaller values minus half the count of larger values."""
    k, column_count = entry_counts.shape
    label_bits = k.bit_length()
    value_bits = 63 - COLUMN_BITS - label_bits
    keys = _build_sorted_keys(labels, columns, values, label_bits)
    sorted_labels, keys = keys & (2**label_bits - 1), keys >> label_bits
    run_starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))  # runs of tied values
    run_lengths = np.diff(run_starts, append=len(keys))
    run_columns, is_positive = keys[run_starts] >> value_bits, (keys[run_starts] >> (value_bits - 1)) & 1

    entries_per_column, zeros_per_column = entry_counts.sum(0), zero_counts.sum(0)
    column_midpoints = entries_per_column.cumsum() - entries_per_column / 2
    run_ranks = run_starts + run_lengths / 2 - column_midpoints[run_columns]
    run_ranks += (is_positive - 0.5) * zeros_per_column[run_columns]
    flat_indices = sorted_labels * column_count + np.arange(column_count).repeat(entries_per_column)
    rank_sums = _scatter_add(flat_indices, run_ranks.repeat(run_lengths), (k, column_count))
    zero_ranks = -rank_sums.sum(0) / np.maximum(zeros_per_column, 1)  # centred ranks sum to 0
    nonzero_tie_terms = np.bincount(
        run_columns, run_lengths * (run_lengths * run_lengths - 1.0), column_count
    )
    return rank_sums + zero_counts * zero_ranks, nonzero_tie_terms + zeros_per_column**3.0 - zeros_per_column


def _build_sorted_keys(
    labels: np.ndarray, columns: np.ndarray, values: np.ndarray, label_bits: int
) -> np.ndarray:
    """Pack column, value and label into one integer, which sorts many times faster than `lexsort`."""
    float_bits = values.view(np.int64)
    keys = float_bits ^ ((float_bits >> 63) | np.iinfo(np.int64).min)  # as uint64, monotonic in the value
    unsigned_keys = keys.view(np.uint64)
    unsigned_keys >>= 1 + COLUMN_BITS + label_bits
    keys <<= label_bits
    keys |= labels
    keys |= columns << (63 - COLUMN_BITS)
    keys.sort()
    return keys


def _scatter_add(flat_indices: np.ndarray, weights: np.ndarray | None, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(flat_indices, weights, shape[0] * shape[1]).reshape(shape)
