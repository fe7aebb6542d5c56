"""A mixture of Gaussians times multinomials, fitted by EM. Views are independent within a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mvcpipe.consensus import tuning
from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.preprocessing.table_encoding import MixedTable

type CovarianceType = Literal["tied-diagonal", "diagonal", "tied", "full"]


class ViewDensity(SerializableComponent):
    """The distribution of one view's variables in each cluster."""

    state = ("means", "whiteners", "level_log_probabilities")

    def __init__(
        self,
        table: MixedTable,
        level_variables: np.ndarray,
        weights: np.ndarray,
        covariance_type: CovarianceType,
    ) -> None:
        """The M step, for `weights` of samples × clusters. `level_variables` is each indicator's variable."""
        x, sizes = table.continuous, weights.sum(0) + 1e-9
        k, dimension = len(sizes), x.shape[1]
        self.means = weights.T @ x / sizes[:, None]
        between_scatters = sizes[:, None, None] * self.means[:, :, None] * self.means[:, None, :]
        pooled = ((x.T * weights.sum(1)) @ x - between_scatters.sum(0)) / sizes.sum()
        covariances = pooled[None]
        if not covariance_type.startswith("tied"):
            scatters = (x.T * weights.T[:, None]) @ x - between_scatters
            prior_size = (dimension + 2) / 2  # pseudo-samples with the pooled covariance
            covariances = (scatters + prior_size * pooled) / (sizes + prior_size)[:, None, None]
        identity = np.eye(dimension)
        is_diagonal = covariance_type.endswith("diagonal")
        covariances = (
            covariances * identity if is_diagonal else covariances
        ) + tuning.MIN_VARIANCE * identity
        self.whiteners = np.linalg.inv(np.linalg.cholesky(covariances))

        is_same_variable = level_variables[:, None] == level_variables
        counts = weights.T @ table.indicators + tuning.LEVEL_PSEUDOCOUNT
        self.level_log_probabilities = np.log(counts / (counts @ is_same_variable))
        free_level_count = len(level_variables) - len(set(level_variables))
        covariance_size = dimension if is_diagonal else dimension * (dimension + 1) // 2
        self.parameter_count = k * (dimension + free_level_count) + len(covariances) * covariance_size

    def compute_log_likelihoods(self, table: MixedTable) -> np.ndarray:
        """Return samples × clusters, up to a constant."""
        deviations = self.whiteners @ table.continuous.T - self.whiteners @ self.means[:, :, None]
        log_determinants = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(1)
        gaussian = log_determinants - np.einsum("kdn,kdn->nk", deviations, deviations) / 2
        return gaussian + table.indicators @ self.level_log_probabilities.T


@dataclass
class MixtureData:
    tables: Sequence[MixedTable]
    level_variables: Sequence[np.ndarray]
    observed_mask: np.ndarray
    """Samples × views."""


@dataclass
class MixtureFit:
    covariance_type: CovarianceType
    densities: list[ViewDensity]
    log_prior: np.ndarray
    posterior: np.ndarray
    log_likelihood: float
    """The mean per sample."""

    @property
    def labels(self) -> np.ndarray:
        return self.posterior.argmax(1)

    @property
    def score(self) -> float:
        """-BIC / 2 per sample, so higher is better."""
        sample_count = len(self.posterior)
        parameter_count = sum(density.parameter_count for density in self.densities)
        return self.log_likelihood - parameter_count * np.log(sample_count) / (2 * sample_count)


def run_em_step(data: MixtureData, posterior: np.ndarray, covariance_type: CovarianceType) -> MixtureFit:
    log_prior = np.log(posterior.mean(0) + 1e-9)
    densities, logits = [], log_prior
    for table, variables, is_observed in zip(
        data.tables, data.level_variables, data.observed_mask.T, strict=True
    ):
        densities.append(ViewDensity(table, variables, posterior * is_observed[:, None], covariance_type))
        logits = logits + densities[-1].compute_log_likelihoods(table) * is_observed[:, None]
    maxima = logits.max(1, keepdims=True)
    odds = np.exp(np.maximum(logits - maxima, -100))
    totals = odds.sum(1, keepdims=True)
    return MixtureFit(
        covariance_type, densities, log_prior, odds / totals, float(np.mean(maxima + np.log(totals)))
    )


def fit_mixture(data: MixtureData, posterior: np.ndarray, covariance_type: CovarianceType) -> MixtureFit:
    """Run EM from the memberships in `posterior`."""
    fit = run_em_step(data, posterior, covariance_type)
    for _ in range(tuning.MAX_EM_STEPS):
        previous, fit = fit, run_em_step(data, fit.posterior, covariance_type)
        if fit.log_likelihood - previous.log_likelihood < tuning.EM_TOLERANCE:
            break
    return fit
