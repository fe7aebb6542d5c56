"""Exact t-SNE (van der Maaten and Hinton, 2008), for up to a few thousand points.

At that size, a few matrix products per iteration are faster than scikit-learn's Barnes–Hut
implementation, whose import alone takes longer than embedding a small data set.
"""

import numpy as np

from mvcpipe.numerics.neighbours import find_nearest_neighbours

PERPLEXITY = 30
# (exaggeration, iterations) per phase, which suffice with the learning rates of Belkina et al. (2019)
EXAGGERATION_SCHEDULE = ((12, 80), (1, 220))
MOMENTUM, MAX_STEP_NORM = 0.8, 5  # as in openTSNE
BISECTION_STEPS = 14
MAX_LINEAR_SAMPLES = 5  # up to this many samples are only projected on two principal components
BLOCK_ROWS = 96  # a block of the kernel matrix fits in the CPU cache


def compute_tsne(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(0, dtype=np.float64)
    x = np.pad(x / (np.abs(x).max() or 1), ((0, 0), (0, 1)))  # the PCA needs at least two columns
    x += 1e-4 * np.random.default_rng(0).standard_normal(x.shape)  # t-SNE cannot separate duplicate rows
    y = x @ np.linalg.svd(x, full_matrices=False)[2][:2].T
    if len(x) <= MAX_LINEAR_SAMPLES:
        return y.astype(np.float32)
    y, affinities = (1e-4 * y / y[:, 0].std()).astype(np.float32), _compute_affinities(x)
    for exaggeration, iteration_count in EXAGGERATION_SCHEDULE:
        learning_rate = len(y) / exaggeration
        update, gains = np.zeros_like(y), np.ones_like(y)
        for _ in range(iteration_count):
            gradient = _compute_gradient(y, affinities, exaggeration)
            gains = np.where(gradient * update < 0, gains + 0.2, gains * 0.8 + 0.01)
            update = MOMENTUM * update - learning_rate * gains * gradient
            update /= np.maximum(np.linalg.norm(update, axis=1, keepdims=True) / MAX_STEP_NORM, 1)
            y += update
    return y - y.mean(0)


def _compute_affinities(x: np.ndarray) -> np.ndarray:
    """Return the symmetric joint probabilities, over each row's 3 × perplexity nearest neighbours."""
    sample_count, perplexity = len(x), min(PERPLEXITY, (len(x) - 1) / 3)
    neighbour_indices, squared_distances = find_nearest_neighbours(x, int(3 * perplexity))
    squared_distances -= squared_distances.min(1, keepdims=True)
    precision = 1 / (squared_distances.mean(1, keepdims=True) + 1e-300)
    for step in range(BISECTION_STEPS):  # bisect the logarithm of each row's precision
        probabilities = np.exp(-precision * squared_distances)
        probabilities /= probabilities.sum(1, keepdims=True)
        entropy = -(probabilities * np.log(probabilities + 1e-300)).sum(1, keepdims=True)
        precision *= np.exp(np.sign(entropy - np.log(perplexity)) * 8 / 2**step)
    affinities = np.zeros((sample_count, sample_count), np.float32)
    np.put_along_axis(affinities, neighbour_indices, probabilities / (2 * sample_count), 1)
    return affinities + affinities.T


def _compute_gradient(y: np.ndarray, affinities: np.ndarray, exaggeration: float) -> np.ndarray:
    ones, squared_norms = np.ones((len(y), 1), np.float32), (y * y).sum(1, keepdims=True)
    # left_factor @ right_factor is 1 + the squared distance.
    left_factor = np.hstack([y, ones, squared_norms])
    right_factor = np.hstack([-2 * y, squared_norms + 1, ones]).T.copy()
    attraction, repulsion = np.empty_like(left_factor), np.empty_like(left_factor)
    kernel_sum = -float(len(y))  # excludes the diagonal
    for start in range(0, len(y), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        kernel = np.reciprocal(left_factor[rows] @ right_factor)
        kernel_sum += float((kernel @ ones).sum())
        attraction[rows] = (affinities[rows] * kernel) @ left_factor
        repulsion[rows] = np.square(kernel, out=kernel) @ left_factor
    forces = exaggeration * attraction - repulsion / kernel_sum
    return forces[:, 2:3] * y - forces[:, :2]
