"""Candidate pairs for the exact nearest-neighbour search, by tiled matrix products.

A local search within a sixteenth of the data gives each row a squared radius that contains its k nearest
neighbours. With the rows sorted by radius, one comparison on one triangle of the distance matrix finds the
candidates of both directions.
"""

from collections.abc import Iterator

import numpy as np

from mvcpipe.numerics import threads
from mvcpipe.numerics.kernels import compute_squared_norms

type Pairs = tuple[np.ndarray, np.ndarray]
"""Row indices and column indices."""
type Candidates = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Row indices, column indices and approximate squared distances."""

TILE_SIZE = 512
STRIP_WIDTH = 16 * TILE_SIZE
"""The number of columns that one parallel job scans."""
MAX_PENDING_PAIRS = 2**22
"""Candidates are pruned and yielded above this count, which bounds memory."""


def generate_candidate_pairs(x: np.ndarray, k: int) -> Iterator[Pairs]:
    """Yield batches of unique pairs, grouped by row, that include each row's `k` nearest neighbours."""
    points, radii = _prepare_search(x, k)
    order = radii.argsort()
    points, radii = points[order], radii[order]
    sorted_radii = radii.copy()  # `_prune_candidates` shrinks `radii` in place, which breaks their order

    def scan_strip(origin: tuple[int, int]) -> Candidates:
        row_start, strip_start = origin
        queries = _build_queries(points[row_start : row_start + TILE_SIZE])
        thresholds = sorted_radii[row_start : row_start + TILE_SIZE, None]
        if thresholds[-1] < 1.1 * thresholds[0]:
            thresholds = thresholds.max()  # comparison with a scalar is three times as fast
        matches = []
        for column_start in range(strip_start, min(strip_start + STRIP_WIDTH, row_start + 1), TILE_SIZE):
            tile = queries @ points[column_start : column_start + TILE_SIZE].T
            flat_indices = np.flatnonzero(tile <= thresholds)
            i, j = np.divmod(flat_indices, tile.shape[1])
            matches.append((i + row_start, j + column_start, tile.take(flat_indices)))
        i, j, distances = map(np.concatenate, zip(*matches, strict=True))
        forward, backward = (j < i) & (distances <= radii[i]), (j < i) & (distances <= radii[j])
        return (
            np.r_[i[forward], j[backward]],
            np.r_[j[forward], i[backward]],
            np.r_[distances[forward], distances[backward]],
        )

    origins = [
        (row_start, strip_start)
        for row_start in range(0, len(x), TILE_SIZE)
        for strip_start in range(0, row_start + 1, STRIP_WIDTH)
    ]
    pending: list[Candidates] = []
    batch_size = 16 * threads.get_thread_count()
    for start in range(0, len(origins), batch_size):
        pending += threads.parallel_map(scan_strip, origins[start : start + batch_size])
        is_last_batch = start + batch_size >= len(origins)
        if is_last_batch or sum(len(candidates[0]) for candidates in pending) > MAX_PENDING_PAIRS:
            rows, columns = _prune_candidates(pending, points, radii, k)
            pending = []
            yield order[rows], order[columns]


def _prepare_search(x: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the augmented points and their squared search radii, in float32 if its precision suffices."""
    for dtype in (np.float32, np.float64):
        points = _augment_points(x, dtype)
        radii = _estimate_radii(points, k)
        padded_radii = _add_rounding_margin(radii, points)
        # In compact clusters far from the origin, float32's rounding error dominates the radii.
        if np.mean(padded_radii > 1.1 * radii) < 0.1:
            break
    return points, padded_radii


def _augment_points(x: np.ndarray, dtype: type) -> np.ndarray:
    """Return the rows (y, 1, |y|²), where y is `x` centred and scaled into [-1, 1]."""
    median = np.median(x[:: 1 + len(x) // 128].astype(np.float64), 0)
    scale = max((x.max(0) - median).max(), (median - x.min(0)).max()) or 1.0
    points: np.ndarray = np.ones((len(x), x.shape[1] + 2), dtype)
    for start in range(0, len(x), TILE_SIZE):
        rows = slice(start, start + TILE_SIZE)
        y = (x[rows] - median) / scale
        points[rows, :-2], points[rows, -1] = y, compute_squared_norms(y)
    return points


def _build_queries(points: np.ndarray) -> np.ndarray:
    """Return the rows (-2y, |y|², 1), whose inner products with augmented points are squared distances."""
    return np.hstack([-2 * points[:, :-2], points[:, :-3:-1]])


def _add_rounding_margin(
    radii: np.ndarray, points: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Bound the computed squared distance of any pair that is no farther apart than one computed as `radii`.

    The error of an inner product of w terms is at most w·eps·(|a|² + |b|²), and |b|² ≤ 2|a|² + 2|a - b|².
    """
    float_info = np.finfo(points.dtype)
    error = (points.shape[1] + 4) * (float_info.eps * (3 * points[rows, -1] + 2 * radii) + float_info.tiny)
    return radii * (1 + 1e-6) + 2.1 * error


def _estimate_radii(points: np.ndarray, k: int) -> np.ndarray:
    """Return, for each row, a computed squared distance within which `k` other rows lie."""
    radii = np.empty(len(points), points.dtype)

    def search_leaf(rows: np.ndarray) -> None:
        leaf_points = points[rows]
        # The minima of disjoint groups belong to distinct rows, and are faster to rank than all distances.
        group_count = min(len(rows), 64 + 4 * k)
        references = leaf_points[: len(rows) // group_count * group_count]
        for start in range(0, len(rows), 256):
            queries = _build_queries(leaf_points[start : start + 256])
            minima = (references @ queries.T).reshape(-1, group_count, len(queries)).min(0)
            radii[rows[start : start + 256]] = np.partition(minima.T.copy(), k)[:, k]

    leaf_size = max(len(points) // 16 + 1, TILE_SIZE, 16 * k)
    threads.parallel_map(search_leaf, _split_rows(points[:, :-2], np.arange(len(points)), leaf_size))
    return np.maximum(radii, 0)


def _split_rows(y: np.ndarray, rows: np.ndarray, leaf_size: int) -> list[np.ndarray]:
    """Bisect `rows` recursively along their first principal axis, into leaves of at most `leaf_size`."""
    if len(rows) <= leaf_size:
        return [rows]
    sample = y[rows[:: 1 + len(rows) // 256]].astype(np.float64)
    sample -= sample.mean(0)
    axis = sample[0]
    for _ in range(4):  # power iteration
        axis = sample @ axis @ sample
        axis /= np.abs(axis).max() or 1.0
    halves = np.array_split(rows[(y[rows] @ axis.astype(y.dtype)).argsort()], 2)
    return [leaf for half in halves for leaf in _split_rows(y, half, leaf_size)]


def _prune_candidates(pending: list[Candidates], points: np.ndarray, radii: np.ndarray, k: int) -> Pairs:
    """Shrink `radii` in place for rows with `k` nearer candidates, and return the pairs within `radii`."""
    rows, columns, distances = map(np.concatenate, zip(*pending, strict=True))
    distances = np.maximum(distances, 0)
    # Non-negative floats have the same order as their bit patterns.
    keys = np.sort(rows << 32 | np.abs(distances, dtype=np.float32).view(np.uint32))
    counts = np.bincount(rows)
    complete_rows = np.flatnonzero(counts >= k)
    kth_keys = keys[(counts.cumsum() - counts)[complete_rows] + k - 1]
    kth_distances = np.nextafter(kth_keys.astype(np.uint32).view(np.float32), np.inf)
    new_radii = _add_rounding_margin(kth_distances, points, complete_rows)
    radii[complete_rows] = np.minimum(radii[complete_rows], new_radii)
    is_within_radius = distances <= radii[rows]
    packed_pairs = np.sort(rows[is_within_radius] << 32 | columns[is_within_radius])
    return packed_pairs >> 32, packed_pairs & 0xFFFFFFFF
