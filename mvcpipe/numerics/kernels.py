"""Squared norms, squared Euclidean distances and the RBF kernel."""

import numpy as np


def compute_squared_norms(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


def compute_squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a matrix of shape (len(x), len(y))."""
    squared_distances = x @ (-2 * y.T)
    squared_distances += compute_squared_norms(x)[:, None]
    squared_distances += compute_squared_norms(y)
    return np.maximum(squared_distances, 0, out=squared_distances)


def compute_pairwise_squared_distances(x: np.ndarray) -> np.ndarray:
    """Return the squared distances between the rows of `x`, with a diagonal of exact zeros.

    The norms are added first, so that, unlike in `compute_squared_distances`, their rounding is symmetric.
    """
    squared_norms = compute_squared_norms(x)
    squared_distances = np.maximum(squared_norms + squared_norms[:, None] - 2 * x @ x.T, 0)
    np.fill_diagonal(squared_distances, 0)
    return squared_distances


def compute_rbf_kernel(x: np.ndarray, landmarks: np.ndarray, gamma: float) -> np.ndarray:
    """Return exp(-gamma × squared distance), of shape (len(x), len(landmarks))."""
    exponent = x @ (2 * gamma * landmarks.T)
    exponent -= gamma * compute_squared_norms(landmarks)
    exponent -= gamma * compute_squared_norms(x)[:, None]
    return np.exp(exponent, out=exponent)
