"""Incremental nearest-prototype assignment, for k-means and its variants.

Each row stores the margin between its nearest and second-nearest prototype, and its distances are recomputed
only once the prototypes have moved that far (Hamerly's bound). Only reassigned rows update the cluster sums.
"""

import numpy as np

from mvcpipe.numerics.kernels import compute_squared_norms


class Partition:
    """The rows of `x` in `k` non-empty clusters. Centre `x` first, as distances come from inner products."""

    def __init__(self, x: np.ndarray, k: int) -> None:
        self.x, self.k, self.squared_norms = x, k, compute_squared_norms(x)
        self.block_size = max(256, 2**18 // max(x.shape[1], 4 * k))
        self.labels = np.zeros(len(x), np.intp)
        self.cluster_sizes = np.bincount(self.labels, minlength=k)
        self.cluster_sums = np.zeros((k, x.shape[1]))
        self.cluster_sums[0] = x.sum(0, dtype=np.float64)
        self.total_sum_of_squares = self.squared_norms.sum(dtype=np.float64)
        self.prototypes = np.zeros_like(self.cluster_sums)
        self.margins = np.zeros(len(x), x.dtype)

    def compute_centroids(self) -> np.ndarray:
        return self.cluster_sums / self.cluster_sizes[:, None]

    def compute_inertia(self) -> float:
        """Return the sum of squared distances to the assigned prototypes."""
        cross_term = 2 * np.vdot(self.cluster_sums, self.prototypes)
        prototype_term = self.cluster_sizes @ compute_squared_norms(self.prototypes)
        return max(float(self.total_sum_of_squares - (cross_term - prototype_term)), 0.0)

    def sample_initial_prototypes(self, rng: np.random.Generator) -> np.ndarray:
        """Select `k` rows by greedy k-means++."""
        selected_rows, min_distances = [], np.full(len(self.x), np.inf, self.x.dtype)
        candidates = rng.integers(len(self.x), size=1)
        for _ in range(self.k):
            squared_distances = -2 * self.x[candidates] @ self.x.T
            squared_distances += self.squared_norms
            squared_distances += self.squared_norms[candidates, None]
            best_index = np.minimum(squared_distances, min_distances, out=squared_distances).sum(1).argmin()
            selected_rows.append(candidates[best_index])
            min_distances = np.maximum(squared_distances[best_index], 0)
            candidates = sample_by_weight(min_distances, rng, 2 + int(np.log(self.k)))
        return self.x[selected_rows]

    def assign(self, prototypes: np.ndarray) -> bool:
        """Assign each row to the nearest of `prototypes`, and return whether any label changed."""
        shifts = np.sqrt(compute_squared_norms(prototypes - self.prototypes))
        self.prototypes = prototypes.astype(np.float64)
        self.margins -= (shifts + shifts.max()).astype(self.x.dtype).take(self.labels)
        stale_rows = np.flatnonzero(self.margins <= 0)
        has_changed = False
        if 2 * len(stale_rows) > len(self.x):
            for start in range(0, len(self.x), self.block_size):
                block = self.x[start : start + self.block_size]
                has_changed |= self._assign_block(np.arange(start, start + len(block)), block)
        else:
            for start in range(0, len(stale_rows), self.block_size):
                rows = stale_rows[start : start + self.block_size]
                has_changed |= self._assign_block(rows, self.x.take(rows, 0))
        if not self.cluster_sizes.all():
            self._fill_empty_clusters()
        return has_changed

    def _assign_block(self, rows: np.ndarray, block: np.ndarray) -> bool:
        """Update the labels and margins of `rows`, whose values are `block`. Return whether any moved."""
        prototypes, labels = self.prototypes.astype(block.dtype), self.labels.take(rows)
        costs = -2 * prototypes @ block.T  # squared distances, less each row's squared norm
        costs += compute_squared_norms(prototypes)[:, None]
        assigned_indices = labels * len(rows) + np.arange(len(rows))
        assigned_costs = costs.take(assigned_indices)
        costs.ravel()[assigned_indices] = np.inf
        distances = np.stack([assigned_costs, costs.min(0)])
        moved_indices = np.flatnonzero(distances[1] < assigned_costs)
        distances += self.squared_norms.take(rows)
        assigned_distances, alternative_distances = np.sqrt(np.abs(distances, out=distances), out=distances)
        # The margin of a moved row is negative, so the next call recomputes it.
        self.margins[rows] = alternative_distances - assigned_distances
        if len(moved_indices):
            self._relabel_rows(rows[moved_indices], costs.take(moved_indices, 1).argmin(0))
        return bool(len(moved_indices))

    def _relabel_rows(self, rows: np.ndarray, labels: np.ndarray) -> None:
        membership_delta, columns = np.zeros((self.k, len(rows))), np.arange(len(rows))
        membership_delta[labels, columns], membership_delta[self.labels[rows], columns] = 1, -1
        self.cluster_sums += membership_delta @ self.x.take(rows, 0)
        self.cluster_sizes += membership_delta.sum(1).astype(np.intp)
        self.labels[rows] = labels

    def _fill_empty_clusters(self) -> None:
        """Move to each empty cluster the row farthest from its prototype, excluding singleton clusters."""
        squared_errors = compute_squared_norms(self.x - self.prototypes.astype(self.x.dtype)[self.labels])
        for cluster in np.flatnonzero(self.cluster_sizes == 0):
            row = np.where(self.cluster_sizes[self.labels] > 1, squared_errors, -1).argmax()
            self._relabel_rows(np.array([row]), np.array([cluster]))
            self.prototypes[cluster] = self.x[row]
        self.margins[:] = 0


def sample_by_weight(weights: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    """Sample `count` indices with probability proportional to `weights`, or uniformly if all are zero."""
    cumulative_weights = weights.cumsum(dtype=np.float64)
    if not cumulative_weights[-1]:
        return rng.integers(len(weights), size=count)
    return cumulative_weights.searchsorted(cumulative_weights[-1] * rng.random(count), side="right")
