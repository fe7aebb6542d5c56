"""BMVC: Zhang, Liu, Shen, Shen and Shao, "Binary Multi-View Clustering", IEEE TPAMI 41(7), 2019.

Samples are rows here, so each matrix is the transpose of the paper's.
"""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from scipy import linalg, special

from mvcpipe.data.arrays import flatten_features
from mvcpipe.data.views import Views
from mvcpipe.methods.base import Method
from mvcpipe.methods.bounds import Allowed, AtLeast, check_size_limit
from mvcpipe.numerics.kernels import compute_squared_distances
from mvcpipe.numerics.partition import Partition
from mvcpipe.numerics.scaling import fit_standard_scaling, scale_views
from mvcpipe.papers.numerics.gram import accumulate_gram_matrix

MAX_CENTROID_SAMPLES = 20_000
"""The size of the subsample on which the centroids are fitted."""


def compute_kernel_features(x: np.ndarray, anchor_indices: np.ndarray) -> np.ndarray:
    """Return Φ, the centred RBF kernel between `x` and `x[anchor_indices]`."""
    # The bandwidth depends on the distances, so `compute_rbf_kernel` would repeat their matrix product.
    phi = compute_squared_distances(x, x[anchor_indices])
    self_pairs = anchor_indices, np.arange(len(anchor_indices))
    phi[self_pairs] = np.inf
    bandwidth = 2 * np.sqrt(phi.min(1)).mean()
    phi[self_pairs] = 0
    phi *= -0.5 / max(float(bandwidth) ** 2, 1e-6)
    np.exp(phi, out=phi)
    phi -= phi.mean(0, dtype=np.float64).astype(phi.dtype)
    return phi


def binarize_values(x: np.ndarray) -> np.ndarray:
    """Return 1 where `x` is positive, and -1 elsewhere."""
    return np.where(x > 0, np.float32(1), np.float32(-1))


def fit_binary_centroids(partition: Partition, centroids: np.ndarray, max_iterations: int = 10) -> np.ndarray:
    """Alternate between centroids of ±1 with nearly balanced bits, and assignment by Hamming distance."""
    partition.assign(centroids)
    for _ in range(max_iterations):
        centroids = -binarize_values(-partition.cluster_sums)
        for _ in range(3):
            gradient = partition.cluster_sums - 0.001 * centroids.sum(1, keepdims=True)
            centroids = -binarize_values(-centroids - gradient / 0.01)
        if not partition.assign(centroids):
            break
    return partition.prototypes.astype(np.float32)


@dataclass(eq=False, repr=False)
class BMVC(Method):
    """Binary Multi-View Clustering, on standardised views.

    `embedding_` holds the samples' binary codes, and `centres_` the binary centroids.

    Parameters
    ----------
    n_bits
        The length of a binary code.
    n_anchors
        The number of anchor samples for each view's kernel features.
    exponent
        The paper's r. Larger values make the view weights more uniform.
    ridge, variance_weight, cluster_weight
        The paper's β, γ and λ.
    rounds, restarts
        The number of outer iterations, and of centroid initialisations in each.
    """

    _: KW_ONLY
    n_bits: int = 128
    n_anchors: int = 1000
    exponent: float = 5.0
    ridge: float = 1.0
    variance_weight: float = 0.01
    cluster_weight: float = 1e-5
    rounds: int = 7
    restarts: int = 10

    max_samples: ClassVar[int] = 250_000
    allowed: ClassVar[Allowed] = {
        "n_bits": AtLeast(1),
        "n_anchors": AtLeast(2),
        "exponent": AtLeast(1.01),
        "ridge": AtLeast(1e-6),
        "variance_weight": AtLeast(0.0, below=1),
        "cluster_weight": AtLeast(0.0),
        "rounds": AtLeast(1),
        "restarts": AtLeast(1),
    }

    def _fit(self, views: Views, seed: int) -> None:
        rng = np.random.default_rng(seed)
        order = rng.permutation(views.n)
        anchor_indices = order[: min(self.n_anchors, max(views.n // 2, 2))]
        subsample_indices = np.sort(order[:MAX_CENTROID_SAMPLES])
        check_size_limit(self, 10**9, views.present.size * len(anchor_indices), "samples × views × anchors")
        features = [
            compute_kernel_features(flatten_features(x), anchor_indices)
            for x in scale_views(views, fit_standard_scaling(views))
        ]
        inverses = [self._invert_gram_matrix(phi) for phi in features]
        binary_codes = self._initialize_codes(features, rng)
        view_weights, cluster_term = np.full(len(features), 1 / len(features)), np.zeros_like(binary_codes)
        warm_starts: list[np.ndarray] = []
        for _ in range(self.rounds):
            projections = [
                (inverse @ (phi.T @ binary_codes)).astype(np.float32)
                for inverse, phi in zip(inverses, features, strict=True)
            ]
            predictions = [phi @ projection for phi, projection in zip(features, projections, strict=True)]
            weighted_sum = sum(
                float(weight) ** self.exponent * prediction
                for weight, prediction in zip(view_weights, predictions, strict=True)
            )
            binary_codes = binarize_values(weighted_sum + cluster_term)

            self.centres_ = self._fit_centroids(binary_codes[subsample_indices], warm_starts, rng)
            self.labels_ = (binary_codes @ self.centres_.T).argmax(1)
            warm_starts, cluster_term = [self.centres_], self.cluster_weight * self.centres_[self.labels_]

            losses = [
                self._compute_view_loss(binary_codes, prediction, projection)
                for prediction, projection in zip(predictions, projections, strict=True)
            ]
            view_weights = special.softmax(np.log(np.maximum(losses, 1e-6)) / (1 - self.exponent))
        self.embedding_, self.view_weights_ = binary_codes, view_weights

    def _initialize_codes(self, features: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Binarise the top PCA scores of the first view that is not constant."""
        phi = max(features, key=lambda view_features: bool(view_features.any()))
        sample = phi[rng.permutation(len(phi))[:1000]]
        return binarize_values(phi @ np.linalg.eigh(sample.T @ sample)[1][:, -self.n_bits :])

    def _fit_centroids(
        self, binary_codes: np.ndarray, warm_starts: list[np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """Return the centroids with the lowest inertia, from `warm_starts` and `restarts` k-means++ draws."""
        partition = Partition(binary_codes, self.k)
        random_starts = [partition.sample_initial_prototypes(rng) for _ in range(self.restarts)]
        results = [
            (fit_binary_centroids(partition, centroids), partition.compute_inertia())
            for centroids in warm_starts + random_starts
        ]
        return min(results, key=lambda result: result[1])[0]

    def _invert_gram_matrix(self, phi: np.ndarray) -> np.ndarray:
        """Return the inverse of (1 − γ)ΦᵀΦ + βI."""
        gram = accumulate_gram_matrix(np.array_split(phi, 1 + len(phi) // 4096))
        return linalg.inv((1 - self.variance_weight) * gram + self.ridge * np.eye(phi.shape[1]))

    def _compute_view_loss(
        self, binary_codes: np.ndarray, prediction: np.ndarray, projection: np.ndarray
    ) -> float:
        ridge_loss = ((binary_codes - prediction) ** 2).sum() + self.ridge * (projection**2).sum()
        return ridge_loss - self.variance_weight * (prediction**2).sum()
