"""LMSC: Zhang, Hu, Fu, Zhu and Cao, "Latent Multi-view Subspace Clustering", CVPR 2017.

It minimises ‖E‖₂,₁ + λ‖Z‖_* subject to X = PH + E₁, H = HZ + E₂ and PᵀP = I, by ADMM. For any H, the optimal
Z lies in the row space of H. So Z, its auxiliary variable J and their multiplier are stored as coordinates
in an orthonormal basis of that space (Z = basis @ z), and an iteration takes time linear in n.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import linalg

from mvcpipe.data.arrays import flatten_features
from mvcpipe.data.views import Views
from mvcpipe.methods.base import Method
from mvcpipe.methods.bounds import Allowed, AtLeast, check_size_limit
from mvcpipe.numerics.kmeans import normalize_rows
from mvcpipe.numerics.scaling import fit_min_max_scaling, scale_views
from mvcpipe.numerics.spectral import fit_spectral_clustering
from mvcpipe.papers.numerics.self_expression import Factors, build_affinity, decompose_gram_matrix


class Iterate(NamedTuple):
    projection: np.ndarray
    latent: np.ndarray
    coefficients: Factors
    residuals: list[float]
    """The largest absolute entries of X − PH − E₁, of H − HZ − E₂ and of J − Z (in the basis)."""


def generate_iterates(
    x: np.ndarray, latent_dim: int, rank_weight: float, rng: np.random.Generator
) -> Iterator[Iterate]:
    """Run ADMM indefinitely. `x` has a column per sample. The duals are the paper's multipliers Yᵢ / μ."""
    latent, mu = rng.random((latent_dim, x.shape[1])), 1e-4
    x_error, x_dual = np.zeros_like(x), np.zeros_like(x)
    latent_error, latent_dual, z, z_dual = np.zeros((4, *latent.shape))
    basis = np.zeros_like(latent.T)
    while True:
        # P, by orthogonal Procrustes; then H.
        target = x - x_error + x_dual
        left, _, right = linalg.svd(
            target @ latent.T.astype(x.dtype), full_matrices=False, lapack_driver="gesvd"
        )
        projection, slack = left @ right, latent_error - latent_dual
        latent = solve_latent(projection.T @ target + slack - slack @ z.T @ basis.T, basis, z)

        # J and Z, in the basis of the new H.
        previous_basis = basis
        basis, r_factor = linalg.qr(latent.T, mode="economic")
        z, z_dual = (basis.T @ previous_basis) @ np.stack([z, z_dual])
        z_low_rank = shrink_singular_values(z - z_dual, rank_weight / mu)
        inverse = np.linalg.inv(r_factor @ r_factor.T + np.eye(latent_dim))
        z = inverse @ (z_low_rank + z_dual + r_factor @ (latent - slack))

        # E, by column-wise shrinkage. The fraction that the shrinkage removes is the new dual.
        x_residual = x - projection @ latent.astype(x.dtype) + x_dual
        latent_residual = latent - r_factor.T @ z + latent_dual
        column_norms = np.sqrt(
            np.einsum("ij,ij->j", x_residual, x_residual)
            + np.einsum("ij,ij->j", latent_residual, latent_residual)
        )
        shrinkage = 1 / np.maximum(1, mu * column_norms)
        duals = [x_residual * shrinkage.astype(x.dtype), latent_residual * shrinkage, z_dual + z_low_rank - z]
        x_error, latent_error = x_residual - duals[0], latent_residual - duals[1]

        residuals = [
            float(np.abs(dual - previous_dual).max())
            for dual, previous_dual in zip(duals, (x_dual, latent_dual, z_dual), strict=True)
        ]
        yield Iterate(projection, latent, (basis, z.T), residuals)
        growth_factor = min(1.2, 1e6 / mu)
        mu *= growth_factor
        x_dual, latent_dual, z_dual = (dual / growth_factor for dual in duals)


def solve_latent(target: np.ndarray, basis: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return target @ inv(I + NNᵀ) for N = I − basis @ z, by Woodbury's identity: I + NNᵀ = 2I + F C Fᵀ."""
    identity, factor = np.eye(len(z)), np.hstack([basis, z.T])
    core = np.block([[z @ z.T, -identity], [-identity, 0 * identity]])
    capacitance = 2 * np.eye(len(core)) + core @ (factor.T @ factor)
    return (target - target @ factor @ np.linalg.solve(capacitance, core) @ factor.T) / 2


def shrink_singular_values(x: np.ndarray, threshold: float) -> np.ndarray:
    eigenvectors, eigenvalues = decompose_gram_matrix(x, 0)
    return (eigenvectors * np.maximum(1 - threshold / np.sqrt(eigenvalues), 0)) @ eigenvectors.T @ x


@dataclass(eq=False, repr=False)
class LMSC(Method):
    """Latent Multi-view Subspace Clustering, on views scaled to [0, 1] and then to rows of unit L2 norm.

    `embedding_` is the spectral embedding.

    Parameters
    ----------
    n_latent
        The dimension of the latent representation.
    rank_weight
        The weight λ of the coefficients' nuclear norm.
    max_iterations, tolerance
        Optimisation stops after `max_iterations`, or once all residuals are below `tolerance`.
    """

    _: KW_ONLY
    n_latent: int = 100
    rank_weight: float = 1.0
    max_iterations: int = 100
    tolerance: float = 1e-6

    max_samples: ClassVar[int] = 15_000
    allowed: ClassVar[Allowed] = {
        "n_latent": AtLeast(1),
        "rank_weight": AtLeast(0.0),
        "max_iterations": AtLeast(1),
        "tolerance": AtLeast(0.0),
    }

    def _fit(self, views: Views, seed: int) -> None:
        feature_count = sum(flatten_features(x).shape[1] for x in views.arrays)
        check_size_limit(self, 100_000_000, views.n * feature_count, "samples × features")
        x = np.hstack(
            [normalize_rows(flatten_features(x)) for x in scale_views(views, fit_min_max_scaling(views))]
        ).T.copy()
        latent_dim, residuals = min(self.n_latent, *x.shape), []
        for iterate in generate_iterates(x, latent_dim, self.rank_weight, np.random.default_rng(seed)):
            residuals.append(iterate.residuals)
            if max(iterate.residuals) < self.tolerance or len(residuals) == self.max_iterations:
                break
        self.history_ = {"residuals": np.array(residuals)}
        affinity = build_affinity([iterate.coefficients])
        self.labels_, self.embedding_ = fit_spectral_clustering(affinity, self.k, seed)
