"""Low-rank routines of DiMSC and LMSC, which factor each n × n coefficient matrix as Z = left @ right.T."""

from collections.abc import Sequence

import numpy as np

type Factors = tuple[np.ndarray, np.ndarray]


def build_affinity(coefficients: Sequence[Factors]) -> np.ndarray:
    """Return the sum of |Z| + |Z|ᵀ over `coefficients`. It is the only n × n array of these methods."""
    sample_count = len(coefficients[0][0])
    affinity = np.zeros((sample_count, sample_count))
    for left, right in coefficients:
        for start in range(0, sample_count, 512):
            rows = slice(start, start + 512)
            block = np.abs(left[rows] @ right.T)
            affinity[rows] += block
            affinity[:, rows] += block.T
    return affinity


def decompose_gram_matrix(x: np.ndarray, relative_tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvectors and eigenvalues of x @ x.T, above `relative_tolerance` times the largest."""
    x, is_tall = x.astype(np.float64), x.shape[0] > x.shape[1]
    eigenvalues, eigenvectors = np.linalg.eigh(x.T @ x if is_tall else x @ x.T)
    mask = eigenvalues > relative_tolerance * max(eigenvalues[-1], 0)
    eigenvalues, eigenvectors = eigenvalues[mask], eigenvectors[:, mask]
    return (x @ (eigenvectors / np.sqrt(eigenvalues)) if is_tall else eigenvectors), eigenvalues
