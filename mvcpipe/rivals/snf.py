"""Similarity network fusion, with snfpy's defaults and update rule.

Wang, Mezlini, Demir, Fiume, Tu, Brudno, Haibe-Kains and Goldenberg, "Similarity network fusion for
aggregating data types on a genomic scale", Nature Methods 11, 2014.
"""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from mvcpipe.data.views import Views
from mvcpipe.methods.base import Method
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kernels import compute_pairwise_squared_distances
from mvcpipe.numerics.kmeans import fit_kmeans
from mvcpipe.rivals.careful import compute_random_walk_spectrum
from mvcpipe.rivals.codes import fit_pca_embeddings
from mvcpipe.rivals.k_selection import get_k_candidates

BLOCK_COLUMNS = 32  # per sparse product, so that a block of 5,000 rows fits in the CPU cache
MIN_BANDWIDTH = 1e-6  # above the float32 rounding error of the squared distance between identical rows
MIN_AFFINITY = 1e-20  # smaller values would become subnormal in a product, which is slow


@dataclass(eq=False, repr=False)
class SNF(Method):
    """Similarity network fusion: cross-diffusion of the views' affinities, then spectral clustering.

    The affinities are computed on the per-view PCA embeddings of `CarefulKMeans`.

    Parameters
    ----------
    n_clusters : int or None
        None selects the k from 2 to 30 with the largest eigengap.
    n_neighbours : int
        The number of neighbours for a sample's kernel bandwidth and for the diffusion.
    width : float
        The factor on the kernel bandwidth (the paper's μ).
    rounds : int
        The number of diffusion iterations.
    """

    n_clusters: int | None = None
    _: KW_ONLY
    n_neighbours: int = 20
    width: float = 0.5
    rounds: int = 20

    chooses_k: ClassVar[bool] = True
    min_views: ClassVar[int] = 2
    max_samples: ClassVar[int] = 5000
    allowed: ClassVar[Allowed] = {
        "n_neighbours": AtLeast(1),
        "width": AtLeast(0.0, strict=True),
        "rounds": AtLeast(1),
    }

    def _fit(self, views: Views, seed: int) -> None:
        n_neighbours = min(self.n_neighbours, views.n - 1)
        affinities = [
            compute_affinity(x, n_neighbours, self.width) for x in fit_pca_embeddings(views, seed)[0]
        ]
        fused_affinity = fuse_affinities(affinities, n_neighbours, self.rounds).astype(np.float64)
        np.fill_diagonal(fused_affinity, 0)
        eigenpair_count = self.n_clusters or min(views.n, get_k_candidates(views.n).stop)
        eigenvalues, eigenvectors = compute_random_walk_spectrum(fused_affinity, eigenpair_count, seed)
        self.n_clusters_ = self.n_clusters or _select_k_by_eigengap(eigenvalues)
        self.embedding_ = eigenvectors[:, : self.k]
        self.labels_ = fit_kmeans(self.embedding_, self.k, seed)[0]


def compute_affinity(x: np.ndarray, n_neighbours: int, bandwidth_factor: float) -> np.ndarray:
    """Return the normal density of each squared distance, with a bandwidth from both rows' local scales."""
    squared_distances = compute_pairwise_squared_distances(x)
    local_scales = np.partition(squared_distances, n_neighbours)[:, : n_neighbours + 1].sum(1) / n_neighbours
    bandwidths = np.maximum(local_scales + local_scales[:, None] + squared_distances, MIN_BANDWIDTH)
    bandwidths = bandwidths * (bandwidth_factor / 3)
    return np.exp(-0.5 * (squared_distances / bandwidths) ** 2) / (bandwidths * (2 * np.pi) ** 0.5)


def fuse_affinities(affinities: list[np.ndarray], n_neighbours: int, iteration_count: int) -> np.ndarray:
    """Return the fused affinity matrix. To save memory, the diffusion overwrites `affinities`."""
    for affinity in affinities:
        affinity[:] = _normalize_affinity(affinity)
        affinity[affinity < MIN_AFFINITY] = 0
    transitions = [_build_transition_matrix(affinity, n_neighbours) for affinity in affinities]
    buffer = np.empty_like(affinities[0])
    for _ in range(iteration_count):
        affinity_sum = affinities[0].copy()
        for affinity in affinities[1:]:
            affinity_sum += affinity
        for (columns, weights), affinity in zip(transitions, affinities, strict=True):
            np.subtract(affinity_sum, affinity, out=affinity)
            _multiply_and_transpose(columns, weights / (len(affinities) - 1), affinity, buffer)
            _multiply_and_transpose(columns, weights, buffer, affinity)
            affinity[np.diag_indices_from(affinity)] += 1
    fused_affinity = _normalize_affinity(sum(affinities[1:], affinities[0]))
    fused_affinity[np.diag_indices_from(fused_affinity)] += 0.5
    return fused_affinity


def _normalize_affinity(affinity: np.ndarray) -> np.ndarray:
    """Scale each row to sum to 1, then symmetrise."""
    scaled_affinity = affinity / (2 * affinity.sum(1, keepdims=True))
    return scaled_affinity + scaled_affinity.T


def _build_transition_matrix(affinity: np.ndarray, n_neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of each row's `n_neighbours` largest entries, and their values scaled to sum 1."""
    columns = np.argpartition(affinity, -n_neighbours)[:, -n_neighbours:].copy()
    weights = np.take_along_axis(affinity, columns, 1)
    return columns, weights / weights.sum(1, keepdims=True)


def _multiply_and_transpose(columns: np.ndarray, weights: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Write (S @ x)ᵀ to `out`, for the sparse S of `columns` and `weights`. Two calls give S @ x @ Sᵀ.

    `embedding_bag` is a sparse product that takes under half the time of SciPy's.
    """
    column_tensor, weight_tensor = torch.from_numpy(columns), torch.from_numpy(weights)
    for start in range(0, len(x), BLOCK_COLUMNS):
        block = torch.from_numpy(x[:, start : start + BLOCK_COLUMNS].copy())
        product = embedding_bag(column_tensor, block, per_sample_weights=weight_tensor, mode="sum")
        out[start : start + BLOCK_COLUMNS] = product.numpy().T


def _select_k_by_eigengap(eigenvalues: np.ndarray) -> int:
    """Return the k ≥ 2 with the largest gap between descending `eigenvalues` k and k + 1."""
    return 2 + int(np.argmax(-np.diff(eigenvalues[1:]))) if len(eigenvalues) > 2 else 2
