"""Kaplan–Meier curves of the clusters, and the log-rank test between them."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from mvcpipe.analysis.outcomes import SurvivalOutcomes
from mvcpipe.analysis.subsampling import group_rows_by_cluster


@dataclass
class KaplanMeierCurve:
    """One cluster's Kaplan–Meier estimate, at each distinct event or censoring time."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    survival: np.ndarray

    @property
    def median(self) -> float | None:
        """The median survival time, or None if the estimate stays above 0.5."""
        return next(iter(self.times[self.survival <= 0.5 + 1e-12].tolist()), None)


@dataclass
class Survival:
    """`curves` by cluster, and the log-rank test's `statistic` and `p`."""

    outcomes: SurvivalOutcomes
    curves: dict[int, KaplanMeierCurve]
    statistic: float
    p: float


def compare_survival(outcomes: SurvivalOutcomes, labels: np.ndarray) -> Survival:
    curves = {
        cluster: _fit_kaplan_meier(outcomes.times[rows], outcomes.events[rows])
        for cluster, rows in enumerate(group_rows_by_cluster(labels[outcomes.rows]))
        if len(rows)
    }
    pooled_curve = _fit_kaplan_meier(outcomes.times, outcomes.events)
    statistic, degrees_of_freedom = _compute_log_rank(list(curves.values()), pooled_curve)
    p_value = float(stats.chi2.sf(statistic, degrees_of_freedom)) if degrees_of_freedom else 1.0
    return Survival(outcomes, curves, statistic, p_value)


def count_at_risk(curve: KaplanMeierCurve, times: np.ndarray) -> np.ndarray:
    return np.append(curve.at_risk, 0)[curve.times.searchsorted(times)]


def _fit_kaplan_meier(times: np.ndarray, events: np.ndarray) -> KaplanMeierCurve:
    unique_times, time_indices, exit_counts = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = exit_counts[::-1].cumsum()[::-1]
    event_counts = np.bincount(time_indices[events], minlength=len(unique_times))
    survival = np.cumprod(1 - event_counts / at_risk)
    return KaplanMeierCurve(unique_times, at_risk, event_counts, exit_counts - event_counts, survival)


def _compute_log_rank(curves: list[KaplanMeierCurve], pooled_curve: KaplanMeierCurve) -> tuple[float, int]:
    """Return the χ² statistic and its degrees of freedom."""
    has_event = pooled_curve.events > 0
    event_times, at_risk, event_counts = (
        array[has_event] for array in (pooled_curve.times, pooled_curve.at_risk, pooled_curve.events)
    )
    risk_fractions = np.array([count_at_risk(curve, event_times) / at_risk for curve in curves])
    residuals = np.array([curve.events.sum() for curve in curves]) - risk_fractions @ event_counts
    variance_weights = event_counts * ((at_risk - event_counts) / np.maximum(at_risk - 1, 1))
    weighted_fractions = risk_fractions * variance_weights
    covariance = np.diag(weighted_fractions.sum(1)) - weighted_fractions @ risk_fractions.T
    solution, _, matrix_rank, _ = np.linalg.lstsq(covariance[1:, 1:], residuals[1:], rcond=1e-10)
    return float(residuals[1:] @ solution), int(matrix_rank)
