"""Calibrates the classifiers' posterior to the ensemble's support, so that new samples get a confidence."""

from typing import Self

import numpy as np
from scipy.special import expit, softmax

from mvcpipe.consensus import tuning
from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.numerics.labels import encode_one_hot


class ConfidenceCalibrator(SerializableComponent):
    """Platt scaling: mixes the posterior with the uniform distribution, until its maximum equals the
    support that is expected for that cluster and logit margin."""

    state = ("slope", "intercepts")

    def fit(self, logits: np.ndarray, support: np.ndarray) -> Self:
        """Fit a logistic regression of `support` on the cluster and the margin, by Newton's method."""
        k = logits.shape[1]
        one_hot = encode_one_hot(logits.argmax(1), k)
        x = np.column_stack([one_hot, np.ones(len(logits)), _compute_log_margin(logits)])
        penalty, coef = tuning.CALIBRATION_RIDGE * np.r_[np.ones(k), 0.01, 1], np.zeros(k + 2)
        for _ in range(8):
            predicted = expit(x @ coef)
            hessian = x.T @ (x * (predicted * (1 - predicted))[:, None]) + np.diag(penalty)
            coef += np.linalg.solve(hessian, x.T @ (support - predicted) - penalty * coef)
        self.intercepts, self.slope = coef[:k] + coef[k], float(coef[k + 1])
        return self

    def predict_proba(self, logits: np.ndarray) -> np.ndarray:
        posterior, uniform = softmax(logits.astype(np.float64), 1), 1 / logits.shape[1]
        support = expit(self.intercepts[logits.argmax(1)] + self.slope * _compute_log_margin(logits))
        posterior_weight = (support - uniform) / np.maximum(posterior.max(1) - uniform, 1e-12)
        posterior_weight = np.clip(posterior_weight, 1e-3, 1)[:, None]
        return posterior_weight * posterior + (1 - posterior_weight) * uniform


def _compute_log_margin(logits: np.ndarray) -> np.ndarray:
    second_largest, largest = np.partition(logits, -2, axis=1)[:, -2:].T
    return np.log1p(largest - second_largest)
