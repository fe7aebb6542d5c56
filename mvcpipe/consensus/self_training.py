"""Trains the view classifiers on their own joint posterior.

Each sample gets leave-one-out scores, which ridge regression gives in closed form. A classifier therefore
cannot memorise a wrong label, and the other views can correct it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from mvcpipe.consensus import tuning
from mvcpipe.consensus.classifiers import RidgeSolver
from mvcpipe.numerics.threads import parallel_map


@dataclass
class EnsemblePosterior:
    log_prior: np.ndarray
    view_logits: np.ndarray
    """Views × samples × clusters: leave-one-out logits without the prior. Zero where a view is missing."""
    parameters: list[tuple[np.ndarray, np.ndarray]]
    """Per view: the coefficients on its solver's basis, and the intercept."""

    @cached_property
    def logits(self) -> np.ndarray:
        return self.log_prior + self.view_logits.sum(0)


def run_self_training(
    solvers: Sequence[RidgeSolver], targets: np.ndarray, max_iter: int, matrix_scaling: bool
) -> EnsemblePosterior:
    """Fit to `targets`, then to the posterior, at most `max_iter` times in all.

    It ends early on convergence, at low confidence, and before an iteration that would empty a cluster.
    """
    posterior = fit_posterior(solvers, targets, matrix_scaling)
    for _ in range(max_iter - 1):
        previous_labels, labels = targets.argmax(1), posterior.logits.argmax(1)
        targets, cluster_count = softmax(posterior.logits, 1), len(np.unique(labels))
        has_converged = np.mean(labels != previous_labels) <= tuning.SELF_TRAINING_TOLERANCE
        is_uncertain = targets.max(1).mean() < tuning.MIN_SELF_TRAINING_CONFIDENCE
        if has_converged or is_uncertain or cluster_count < len(np.unique(previous_labels)):
            break
        next_posterior = fit_posterior(solvers, targets, matrix_scaling)
        if len(np.unique(next_posterior.logits.argmax(1))) < cluster_count:
            break
        posterior = next_posterior
    return posterior


def fit_posterior(
    solvers: Sequence[RidgeSolver], targets: np.ndarray, matrix_scaling: bool
) -> EnsemblePosterior:
    """`targets` is samples × clusters, with rows that sum to 1."""
    log_prior = np.log(targets.mean(0) + 1e-9)
    view_logits = np.zeros((len(solvers), *targets.shape), np.float32)
    targets = np.where(targets > 1e-12, targets, 0)  # denormal numbers slow matrix products down

    def fit_view(view_index: int) -> tuple[np.ndarray, np.ndarray]:
        solver = solvers[view_index]
        y = targets[solver.rows]
        centred = y - y.sum(0) / max(len(y), 1)
        coef = solver.project_targets(centred)
        scores = (solver.basis @ coef - solver.leverage * centred) / (1 - solver.leverage)
        matrix, intercept = _fit_temperature_scaling(scores, y, log_prior)
        if matrix_scaling:
            matrix, intercept_change = _fit_matrix_scaling(scores, y, log_prior + intercept, matrix)
            intercept = intercept + intercept_change
        view_logits[view_index, solver.rows] = scores @ matrix + intercept
        return coef @ matrix, intercept

    return EnsemblePosterior(log_prior, view_logits, parallel_map(fit_view, range(len(solvers))))


def _fit_temperature_scaling(
    scores: np.ndarray, y: np.ndarray, log_prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scale (as a matrix) and intercepts of maximum likelihood, by damped Newton steps. Both
    stay near zero for an uninformative view."""
    k, scores = len(log_prior), np.ascontiguousarray(scores.T)
    observed_statistics = np.r_[y.sum(0), (y.T * scores).sum()]
    penalty, parameters = np.r_[np.ones(k), 0.01], np.r_[np.zeros(k), 2.0]
    intercept, scale = parameters[:k], parameters[k:]  # views of `parameters`
    for _ in range(8):
        probabilities = softmax(
            scale.item() * scores + (log_prior + intercept).astype(np.float32)[:, None], 0
        )
        probabilities[probabilities < 1e-12] = 0
        expected_scores, expected_sizes = (probabilities * scores).sum(0), probabilities.sum(1)
        deviations = probabilities * (scores - expected_scores)
        cross_terms = deviations.sum(1)
        hessian = np.block(
            [
                [np.diag(expected_sizes) - probabilities @ probabilities.T, cross_terms[:, None]],
                [cross_terms, (deviations * scores).sum()],
            ]
        )
        gradient = observed_statistics - np.r_[expected_sizes, expected_scores.sum()] - penalty * parameters
        step = np.linalg.solve(hessian + np.diag(penalty), gradient)
        parameters += step / max(1, abs(step[:k]).max() / 2, abs(step[k]) / (scale.item() + 2))
        scale[0] = max(scale.item(), 0)
    return scale.item() * np.eye(k, dtype=np.float32), intercept.astype(np.float32)


def _fit_matrix_scaling(
    scores: np.ndarray, y: np.ndarray, offset: np.ndarray, initial_matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a logistic regression on `scores`, penalised towards `initial_matrix`. It learns which clusters
    the view confuses. Return the matrix, and the change of the intercepts."""
    from scipy.optimize import minimize

    k, penalty = len(offset), tuning.MATRIX_SCALING_PENALTY
    intercept_scale = tuning.MATRIX_SCALING_INTERCEPT_SCALE
    x = np.vstack([scores.T, np.full(len(scores), intercept_scale, np.float32)])
    initial_logits, y = initial_matrix.T @ scores.T + offset[:, None], np.ascontiguousarray(y.T)

    def compute_loss(flat_change: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat_change.reshape(k, k + 1)
        log_probabilities = log_softmax(initial_logits + change.astype(np.float32) @ x, 0)
        loss = penalty / 2 * flat_change @ flat_change - (y * log_probabilities).sum(dtype=np.float64)
        return loss, ((np.exp(log_probabilities) - y) @ x.T + penalty * change).ravel()

    result = minimize(
        compute_loss, np.zeros(k * (k + 1)), jac=True, method="L-BFGS-B", options={"maxiter": 25}
    )
    change = result.x.reshape(k, k + 1).T.astype(np.float32)
    return initial_matrix + change[:k], intercept_scale * change[k]
