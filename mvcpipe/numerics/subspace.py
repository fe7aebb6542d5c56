"""Top eigenpairs of linear operators that are too large to form as matrices."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from mvcpipe.numerics import threads


def compute_top_eigenpairs(
    operator: Callable[[np.ndarray], np.ndarray],
    size: int,
    count: int,
    rng: np.random.Generator,
    iteration_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the top `count` eigenvalues and eigenvectors, largest first, by subspace iteration.

    `operator` multiplies a positive semi-definite `size` × `size` matrix by its argument.
    """
    basis_size = count + max(10, count // 2)
    if size <= basis_size * iteration_count:  # forming the matrix costs no more than iterating
        basis = np.eye(size, dtype=np.float32)
    else:
        basis = rng.standard_normal((size, basis_size), np.float32)
        for _ in range(iteration_count):
            product = operator(basis)
            with threads.limit_to_one_thread():
                basis = linalg.qr(product, mode="economic", check_finite=False)[0]
    eigenvalues, eigenvectors = np.linalg.eigh((basis.T @ operator(basis)).astype(np.float64))
    top_eigenvectors = eigenvectors[:, ::-1][:, :count].astype(np.float32)
    return np.maximum(eigenvalues[::-1][:count], 0), basis @ top_eigenvectors
