"""Removes batch effects from principal component scores, after Harmony (Korsunsky et al., 2019).

Samples are assigned softly to many small clusters, with a penalty that favours clusters of mixed batches.
Within a cluster, each batch is then shifted onto the common centroid. A population that only one batch holds
keeps clusters of its own, so it is not shifted onto another population.
"""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.numerics.kmeans import fit_kmeans, normalize_rows, sum_by_cluster
from mvcpipe.numerics.labels import encode_one_hot
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.embedding import ViewScores


class HarmonyCorrector(SerializableComponent):
    """Per batch: a shift. Per batch and soft cluster: its proportion, its centroid and its offset."""

    state = (
        "batch_names",
        "batch_shifts",
        "cluster_proportions",
        "batch_centroids",
        "batch_offsets",
        "reference_centroids",
    )
    version = 2

    @classmethod
    def upgrade(cls, version: int, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"batch_shifts": np.zeros_like(state["batch_offsets"][:, 0])}

    def fit(self, views: Sequence[ViewScores], batches: np.ndarray, seed: int) -> Self:
        """Centre each batch first, if they then overlap clearly more. That removes a shift larger than the
        clusters' separation, but would distort batches that differ in composition."""
        x, observed = _concatenate_views(views)
        batch_names, batch_indices = np.unique(batches, return_inverse=True)
        self.batch_names = batch_names.tolist()
        shifts = _compute_centroids(x, observed, encode_one_hot(batch_indices, len(batch_names)))[1]
        self.batch_shifts = np.zeros_like(shifts)
        overlap = self._fit_offsets(x, observed, batch_indices, seed)
        if overlap > tuning.MAX_CENTRING_OVERLAP:
            return self
        centred = copy.copy(self)
        for _ in range(tuning.SHIFT_ITERATIONS):
            centred.batch_shifts = shifts
            shifted = x - shifts[batch_indices] * observed
            if (
                centred._fit_offsets(shifted, observed, batch_indices, seed)
                <= overlap + tuning.MIN_CENTRING_GAIN
            ):
                return self
            # The offsets show how far differences in composition have biased the means.
            shifts = shifts + np.einsum("bc,bcd->bd", centred.cluster_proportions, centred.batch_offsets)
        return centred

    def _fit_offsets(
        self, x: np.ndarray, observed: np.ndarray, batch_indices: np.ndarray, seed: int
    ) -> float:
        """Run Harmony. Return the mean overlap of a batch's cluster proportions with the other batches'."""
        rows_by_batch = [np.flatnonzero(batch_indices == index) for index in range(len(self.batch_names))]
        cluster_count = int(np.clip(len(x) // 30, 1, tuning.HARMONY_CLUSTERS))
        corrected = x.copy()
        centroids = fit_kmeans(normalize_rows(x), cluster_count, seed, 1)[1]
        for _ in range(tuning.HARMONY_ITERATIONS):
            memberships, centroids = _fit_diverse_clusters(
                normalize_rows(corrected), centroids, batch_indices
            )
            statistics = (_compute_centroids(x[r], observed[r], memberships[r]) for r in rows_by_batch)
            counts, batch_centroids = map(np.stack, zip(*statistics, strict=True))
            expected_counts = np.outer(np.bincount(batch_indices), memberships.mean(0))[..., None]
            shrinkage = counts / (counts + 1 + tuning.HARMONY_LAMBDA * expected_counts)
            reference = ((shrinkage * batch_centroids).sum(0) / (shrinkage.sum(0) + 1e-9)).astype(np.float32)
            batch_offsets = (shrinkage * (batch_centroids - reference)).astype(np.float32)
            for rows, offsets in zip(rows_by_batch, batch_offsets, strict=True):
                corrected[rows] = x[rows] - memberships[rows] @ offsets * observed[rows]
        self.reference_centroids = reference
        self.batch_centroids, self.batch_offsets = batch_centroids, batch_offsets
        self.cluster_proportions = np.stack([memberships[rows].mean(0) for rows in rows_by_batch])
        unpenalized = _assign_softly(normalize_rows(corrected), normalize_rows(centroids), 0)
        sizes, batch_sizes = (
            sum_by_cluster(unpenalized, batch_indices, len(rows_by_batch)),
            np.bincount(batch_indices)[:, None],
        )
        other_proportions = (sizes.sum(0) - sizes) / (len(x) - batch_sizes)
        return float(np.minimum(sizes, other_proportions * batch_sizes).sum() / len(x))

    def extend_to_batches(self, views: Sequence[ViewScores], batches: np.ndarray) -> Self:
        """Return a copy that also corrects the new `batches`, by aligning them with the fitted clusters."""
        x, observed = _concatenate_views(views)
        extended, reference = copy.copy(self), self.reference_centroids
        for name in np.setdiff1d(batches, self.batch_names).tolist():
            rows = batches == name
            shift = _compute_centroids(x[rows], observed[rows], np.ones((rows.sum(), 1), np.float32))[1]
            shift *= self.batch_shifts.any()
            x[rows] -= shift * observed[rows]
            corrected = x[rows]
            penalty = tuning.HARMONY_LAMBDA * rows.sum() * self.cluster_proportions.mean(0)[:, None]
            for _ in range(tuning.HARMONY_ITERATIONS):
                memberships = _assign_softly(normalize_rows(corrected), normalize_rows(reference), 0)
                counts, centroids = _compute_centroids(x[rows], observed[rows], memberships)
                offsets = (counts / (counts + 1 + penalty) * (centroids - reference)).astype(np.float32)
                corrected = x[rows] - memberships @ offsets * observed[rows]
            extended.batch_names = [*extended.batch_names, name]
            extended.batch_shifts = np.vstack([extended.batch_shifts, shift])
            extended.cluster_proportions = np.vstack([extended.cluster_proportions, memberships.mean(0)])
            extended.batch_centroids = np.vstack([extended.batch_centroids, centroids[None]])
            extended.batch_offsets = np.vstack([extended.batch_offsets, offsets[None]])
        return extended

    def transform(self, views: Sequence[ViewScores], batches: np.ndarray) -> list[ViewScores]:
        x, observed = _concatenate_views(views)
        for name in np.unique(batches).tolist():
            index, rows = self.batch_names.index(name), batches == name
            x[rows] -= self.batch_shifts[index] * observed[rows]
            centroids = normalize_rows(self.batch_centroids[index])
            log_prior = np.log(self.cluster_proportions[index] + 1e-12)
            memberships = _assign_softly(normalize_rows(x[rows]), centroids, log_prior)
            x[rows] -= memberships @ self.batch_offsets[index] * observed[rows]
        corrected = np.split(x, np.cumsum([view.scores.shape[1] for view in views])[:-1], axis=1)
        return [ViewScores(scores, view.observed_mask) for scores, view in zip(corrected, views, strict=True)]


def _concatenate_views(views: Sequence[ViewScores]) -> tuple[np.ndarray, np.ndarray]:
    """Return all scores, and a matrix of the same shape that is 1 where they are observed."""
    observed = [np.broadcast_to(view.observed_mask[:, None], view.scores.shape) for view in views]
    return np.hstack([view.scores for view in views]), np.hstack(observed, dtype=np.float32)


def _assign_softly(unit_rows: np.ndarray, centroids: np.ndarray, log_prior: np.ndarray | float) -> np.ndarray:
    logits = unit_rows @ (centroids.T * (2 / tuning.HARMONY_SIGMA)) + log_prior
    odds = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -30), dtype=np.float32)
    return odds / odds.sum(1, keepdims=True)


def _fit_diverse_clusters(
    unit_rows: np.ndarray, centroids: np.ndarray, batch_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Soft k-means in which a cluster has a lower prior for the batches that it over-represents."""
    batch_sizes = np.bincount(batch_indices)
    log_prior = np.zeros((len(batch_sizes), len(centroids)), np.float32)
    for _ in range(5):
        memberships = _assign_softly(unit_rows, normalize_rows(centroids), log_prior[batch_indices])
        observed = sum_by_cluster(memberships, batch_indices, len(batch_sizes))
        expected = np.outer(batch_sizes, memberships.mean(0))
        target = tuning.HARMONY_THETA * np.log((2 * expected + 1) / (observed + expected + 1))
        log_prior += (target - log_prior) / (1 + tuning.HARMONY_THETA / 2)  # a full step would overshoot
        centroids = memberships.T @ unit_rows
    return memberships, centroids


def _compute_centroids(
    x: np.ndarray, observed: np.ndarray, memberships: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the effective sample counts and the means, each as clusters × scores."""
    counts = memberships.T @ observed
    return counts, memberships.T @ x / (counts + 1e-30)
