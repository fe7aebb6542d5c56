"""DiMSC: Cao, Zhang, Fu, Liu and Zhang, "Diversity-induced Multi-view Subspace Clustering", CVPR 2015.

With a view's Gram matrix as A = U diag(a) Uᵀ, its coefficients are Z = U Yᵀ, and the Sylvester equation
A Z + Z B = A decouples into one system (B + aᵢI) yᵢ = aᵢuᵢ per column. B is diagonal plus low rank, so
conjugate gradients solve them without an n × n matrix.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from mvcpipe.data.arrays import flatten_features
from mvcpipe.data.views import Views
from mvcpipe.methods.base import Method
from mvcpipe.methods.bounds import Allowed, AtLeast, check_size_limit
from mvcpipe.numerics.scaling import fit_min_max_scaling, scale_views
from mvcpipe.numerics.spectral import fit_spectral_clustering
from mvcpipe.papers.numerics.conjugate_gradient import solve_columns
from mvcpipe.papers.numerics.self_expression import build_affinity, decompose_gram_matrix


class SelfExpression:
    """One view's coefficients, Z = basis @ y.T. `x` has a row per sample, and must be non-negative."""

    def __init__(self, x: np.ndarray, smoothness: float) -> None:
        self.basis, self.eigenvalues = decompose_gram_matrix(x, 1e-9)
        self.smoothness, self.y = smoothness, np.zeros_like(self.basis)
        self.degrees = np.maximum(self.basis @ (self.eigenvalues * self.basis.sum(0)), 0)[:, None]

    def compute_centred_factor(self) -> np.ndarray:
        """Return the F for which F Fᵀ = H ZᵀZ H, where H is the centring matrix."""
        return self.y - self.y.mean(0)

    def update_coefficients(self, other_factors: list[np.ndarray], diversity: float) -> bool:
        """Minimise over this view, given the other views' centred factors. Return whether Z changed."""

        def apply_operator(y: np.ndarray) -> np.ndarray:
            diversity_term = sum(factor @ (diversity * (factor.T @ y)) for factor in other_factors)
            return self._apply_view_operator(y) + diversity_term

        previous_y, diagonal = self.y, self.smoothness * self.degrees + self.eigenvalues
        self.y = solve_columns(apply_operator, diagonal, self.basis * self.eigenvalues, previous_y, 1e-6, 50)
        return not np.array_equal(previous_y, self.y)

    def compute_loss(self) -> float:
        """Return ‖X − XZ‖² + λ_s tr(Z L Zᵀ)."""
        product = self._apply_view_operator(self.y)
        return self.eigenvalues.sum() + np.vdot(self.y, product - 2 * self.basis * self.eigenvalues)

    def _apply_view_operator(self, y: np.ndarray) -> np.ndarray:
        """Return (λ_s L + aᵢI) yᵢ for each column i of `y`."""
        laplacian_product = self.degrees * y - self.basis @ (self.eigenvalues[:, None] * (self.basis.T @ y))
        return self.smoothness * laplacian_product + self.eigenvalues * y


def run_block_descent(blocks: list[SelfExpression], diversity: float, max_sweeps: int) -> Iterator[float]:
    """Update `blocks` in place, and yield the objective after each sweep that changed them.

    Sweep 0 is the initialisation, which omits the diversity term.
    """
    for sweep in range(max_sweeps + 1):
        has_changed = False
        for block in blocks:
            factors = [other.compute_centred_factor() for other in blocks if sweep and other is not block]
            has_changed |= block.update_coefficients(factors, diversity)
        if not has_changed:
            return
        hsic = sum(
            ((first.compute_centred_factor().T @ second.compute_centred_factor()) ** 2).sum()
            for first, second in combinations(blocks, 2)
        )
        yield sum(block.compute_loss() for block in blocks) + diversity * hsic


@dataclass(eq=False, repr=False)
class DiMSC(Method):
    """Diversity-induced Multi-view Subspace Clustering, on views scaled to [0, 1].

    `embedding_` is the spectral embedding.

    Parameters
    ----------
    smoothness
        The weight of the Laplacian term, which gives similar samples similar coefficients.
    diversity
        The weight of the HSIC term, which penalises dependence between the views' coefficients.
    sweeps
        The maximum number of passes over the views.
    """

    _: KW_ONLY
    smoothness: float = 1.0
    diversity: float = 100.0
    sweeps: int = 10

    max_samples: ClassVar[int] = 15_000
    allowed: ClassVar[Allowed] = {
        "smoothness": AtLeast(0.0),
        "diversity": AtLeast(0.0),
        "sweeps": AtLeast(0),
    }

    def _fit(self, views: Views, seed: int) -> None:
        max_rank = sum(min(flatten_features(x).shape) for x in views.arrays)
        check_size_limit(
            self, 50_000_000, views.n * max_rank, "samples × features (at most n counted per view)"
        )
        blocks = [
            SelfExpression(flatten_features(x), self.smoothness)
            for x in scale_views(views, fit_min_max_scaling(views))
        ]
        self.history_ = {"objective": np.array(list(run_block_descent(blocks, self.diversity, self.sweeps)))}
        affinity = build_affinity(
            [(block.basis.astype(np.float32), block.y.astype(np.float32)) for block in blocks]
        )
        self.labels_, self.embedding_ = fit_spectral_clustering(affinity, self.k, seed)
