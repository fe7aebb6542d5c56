"""Exact nearest neighbours, without an n × n matrix.

A fast search generates candidate pairs that include every true neighbour. Their distances are then
recomputed from the differences in float64, so the result depends on neither the search nor the thread count.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from mvcpipe.errors import InputError
from mvcpipe.numerics import threads
from mvcpipe.numerics.candidate_pairs import Pairs, generate_candidate_pairs
from mvcpipe.numerics.kernels import compute_squared_norms


def find_nearest_neighbours(x: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and squared distances of each row's `k` nearest other rows, nearest first.

    Ties are broken by the lower index. The search uses as many threads as the BLAS library.
    """
    if not 1 <= k < len(x):
        raise InputError(f"The number of neighbours must be from 1 to {len(x) - 1}, not {k}.")
    x = np.add(x, 0.0, dtype=np.result_type(x, np.float32), order="C")  # -0.0 becomes 0.0
    if not np.isfinite(x).all():
        raise InputError("Cannot find nearest neighbours: the data contains NaN or infinity.")
    representatives, inverse = np.unique(_find_representatives(x, k), return_inverse=True)
    x = x if len(representatives) == len(x) else x[representatives]
    row_count, feature_count = x.shape
    indices, squared_distances = np.full((row_count, k), row_count), np.full((row_count, k), np.inf)
    generate_pairs = _generate_kd_tree_pairs if row_count > 4**feature_count else generate_candidate_pairs
    for rows, columns in generate_pairs(x, k):
        pair_distances = _compute_exact_squared_distances(x, rows, columns)
        _merge_candidates(indices, squared_distances, rows, columns, pair_distances)
    return representatives[indices][inverse], squared_distances[inverse]


def _find_representatives(x: np.ndarray, k: int) -> np.ndarray:
    """Map each row to itself or, if it has more than `k` earlier duplicates, to duplicate number `k` + 1.

    Of identical rows, only the first `k` + 1 can be any row's neighbour.
    """
    keys = x.view(np.dtype((np.void, x.shape[1] * x.itemsize))).ravel()
    order = keys.argsort(kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(x))
    return order[np.minimum(ranks, keys.searchsorted(keys, sorter=order) + k)]


def _generate_kd_tree_pairs(x: np.ndarray, k: int) -> Iterator[Pairs]:
    """Search low-dimensional data. Rows with a tie at rank `k` are queried again for twice as many rows."""
    tree = KDTree(x, leafsize=32)
    pending_rows, query_size = tree.indices, k + 2
    while len(pending_rows):
        tied_rows = []
        batch_count = min(len(pending_rows), 1 + len(pending_rows) * query_size // 2**21)
        for rows in np.array_split(pending_rows, batch_count):
            distances, columns = tree.query(x[rows], query_size, workers=threads.get_thread_count())
            is_candidate = distances <= distances[:, k, None] * (1 + 1e-9)
            tied_rows.append(rows[is_candidate[:, -1]])
            is_candidate &= ~is_candidate[:, -1:] & (columns != rows[:, None])
            yield rows.repeat(is_candidate.sum(1)), columns[is_candidate]
        pending_rows, query_size = np.concatenate(tied_rows), 2 * query_size


def _compute_exact_squared_distances(x: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    squared_distances, block_size = np.empty(len(rows)), 1 + 2**16 // x.shape[1]

    def fill_block(start: int) -> None:
        block = slice(start, start + block_size)
        differences = x.take(rows[block], 0).astype(np.float64, copy=False)
        differences -= x.take(columns[block], 0)
        squared_distances[block] = compute_squared_norms(differences)

    threads.parallel_map(fill_block, range(0, len(rows), block_size))
    return squared_distances


def _merge_candidates(
    indices: np.ndarray,
    squared_distances: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    pair_distances: np.ndarray,
) -> None:
    """Update `indices` and `squared_distances` in place. Equal values of `rows` must be contiguous."""
    k, run_starts = indices.shape[1], np.flatnonzero(np.diff(rows, prepend=-1))
    run_lengths = np.diff(run_starts, append=len(rows))
    for length in np.unique(run_lengths):
        starts = run_starts[run_lengths == length]
        target_rows, pair_indices = rows[starts], starts[:, None] + np.arange(length)
        # Complex numbers sort by the real part (distance), then by the imaginary part (index).
        keys = np.hstack([squared_distances[target_rows], pair_distances[pair_indices]]).astype(np.complex128)
        keys.imag = np.hstack([indices[target_rows], columns[pair_indices]])
        keys.sort(kind="stable")
        squared_distances[target_rows], indices[target_rows] = keys.real[:, :k], keys.imag[:, :k]
