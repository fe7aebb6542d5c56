"""Finds a few informative columns among many that are indistinguishable from noise."""

import numpy as np
from scipy.special import chdtrc, ndtri

from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.embedding import compute_signal_eigenpairs


def reduce_noise_weights(
    standardized: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the columns' `weights`, lowered for the noise columns if there are many.

    A column is informative if it is multimodal, or correlated with another. The rest count as noise only if
    together they are uncorrelated with those, and have no principal component above the noise level. So a
    weak signal in many columns is kept.
    """
    sample_count, column_count = standardized.shape
    if sample_count < tuning.MIN_SCREENING_SAMPLES:
        return weights
    probe = standardized[:, rng.permutation(column_count)[: tuning.SCREENING_PROBE_COLUMNS]]
    if _find_correlated_columns(probe, probe.shape[1]).mean() > tuning.MAX_INFORMATIVE_FRACTION:
        return weights  # the usual case, which the probe decides cheaply
    if _are_decorrelated(probe):
        return weights  # principal components, whose lack of correlation says nothing
    max_candidates = int(np.sqrt(tuning.MAX_SCREENING_OPERATIONS / sample_count))
    candidates = np.argsort(-weights, kind="stable")[:max_candidates]
    is_informative = _find_multimodal_columns(standardized)
    is_informative[candidates] |= _find_correlated_columns(standardized[:, candidates], column_count)
    if not 0 < is_informative.mean() <= tuning.MAX_INFORMATIVE_FRACTION:
        return weights
    informative, others = standardized[:, is_informative], standardized[:, ~is_informative]
    if _share_components(informative, others) or len(compute_signal_eigenpairs(others, 1, rng)[0]):
        return weights
    informative_variance, noise_variance = (
        (weights[mask] ** 2).sum() for mask in (is_informative, ~is_informative)
    )
    factor = np.sqrt(min(tuning.NOISE_VARIANCE_RATIO * informative_variance / noise_variance, 1))
    return np.where(is_informative, weights, factor * weights)


def _share_components(informative: np.ndarray, others: np.ndarray) -> bool:
    """A χ² test of all correlations between `others` and the two leading components of `informative`."""
    components = np.linalg.svd(informative, full_matrices=False)[0][:, :2]
    statistics = (components.T @ others) ** 2 * (1 - 1 / len(others))
    return bool(chdtrc(statistics.size, statistics.sum()) < tuning.SCREENING_ALPHA)


def _are_decorrelated(standardized: np.ndarray) -> bool:
    """True if the squared correlations are far below 1 / n, their mean for independent columns."""
    sample_count, column_count = standardized.shape
    products = np.triu(standardized.T @ standardized, 1)
    return bool((products**2).sum() < 0.02 * sample_count * column_count * (column_count - 1) / 2)


def _find_correlated_columns(standardized: np.ndarray, tested_column_count: int) -> np.ndarray:
    """Fisher's test of each pair, with Bonferroni's correction for all pairs of `tested_column_count`."""
    sample_count, column_count = standardized.shape
    z_threshold = -ndtri(tuning.SCREENING_ALPHA / tested_column_count**2)
    threshold = np.tanh(z_threshold / np.sqrt(sample_count - 3)) * sample_count
    # Clipping keeps one extreme sample, or one shared non-zero of two sparse columns, from correlating them.
    x, is_correlated = np.clip(standardized, -3, 3), np.zeros(column_count, bool)
    for start in range(0, column_count, 256):
        products = x[:, start : start + 256].T @ x[:, start:]
        np.fill_diagonal(products, 0)
        is_significant = np.abs(products, out=products) > threshold
        is_correlated[start : start + 256] |= is_significant.any(1)
        is_correlated[start:] |= is_significant.any(0)
    return is_correlated


def _find_multimodal_columns(standardized: np.ndarray) -> np.ndarray:
    """A unimodal density has no interval between quantiles that is wider than one on each side of it."""
    interval_size = max(len(standardized) // tuning.MODE_INTERVAL_COUNT, tuning.MIN_SCREENING_SAMPLES // 3)
    sorted_values = np.sort(standardized, axis=0)
    widths = np.diff(sorted_values[::interval_size], axis=0)
    narrowest_below, narrowest_above = (
        np.minimum.accumulate(widths),
        np.minimum.accumulate(widths[::-1])[::-1],
    )
    min_ratio = max(np.exp(tuning.MODE_Z_SCORE / np.sqrt(interval_size)), 2)
    has_valley = (widths > min_ratio * np.maximum(narrowest_below, narrowest_above)).any(0)
    is_continuous = (np.diff(sorted_values[:: interval_size // 2], axis=0) > 0).all(0)
    return has_valley & is_continuous
