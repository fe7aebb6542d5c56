"""The Jacobi-preconditioned conjugate gradient method, for many linear systems at once."""

from collections.abc import Callable

import numpy as np


def solve_columns(
    operator: Callable[[np.ndarray], np.ndarray],
    diagonal: np.ndarray,
    targets: np.ndarray,
    initial_x: np.ndarray,
    tolerance: float,
    max_iterations: int = 200,
) -> np.ndarray:
    """Solve `operator(x) = targets`, where each column has its own positive definite matrix.

    `diagonal` is the preconditioner, and `tolerance` the relative residual at which a column stops. No
    iteration raises a column's quadratic objective above its value at `initial_x`.
    """
    x, residual = initial_x.copy(), targets - operator(initial_x)
    thresholds = tolerance**2 * _dot_columns(targets, targets)
    direction, previous_rho = np.zeros_like(x), np.ones_like(thresholds)
    for _ in range(max_iterations):
        is_active = _dot_columns(residual, residual) > thresholds
        if not is_active.any():
            break
        preconditioned_residual = residual / diagonal
        rho = _dot_columns(residual, preconditioned_residual)
        direction *= _divide_where(rho, previous_rho, is_active)
        direction += preconditioned_residual
        product, previous_rho = operator(direction), rho
        step_sizes = _divide_where(rho, _dot_columns(direction, product), is_active)
        x += step_sizes * direction
        residual -= step_sizes * product
    return x


def _dot_columns(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", x, y)


def _divide_where(numerator: np.ndarray, denominator: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the quotient where `mask` is true and `denominator` is positive, and 0 elsewhere."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=mask & (denominator > 0))
