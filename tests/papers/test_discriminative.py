import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mvcpipe.papers.numerics import discriminative
from mvcpipe.papers.numerics.discriminative import UPDATE_RULES, fit_linear_dec, fit_pca

N_CLUSTERS = 4
seeds, rules = st.integers(0, 999), st.sampled_from(UPDATE_RULES)


def fit_random_data(seed, n_components=N_CLUSTERS - 1, **parameters):
    """Return centred data, the result from a random partition, and its projection Q in the input space."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((120, 8)) @ rng.standard_normal((8, 8))
    x -= x.mean(0)
    axes, scores = fit_pca(x, N_CLUSTERS, n_components, None, 0)
    initial_labels = rng.permutation(120) % N_CLUSTERS
    result = fit_linear_dec(scores, initial_labels, n_components, rng, candidate_count=2, **parameters)
    return x, result, axes @ result.projection


def compute_centroids(x, labels):
    return np.array([x[labels == cluster].mean(0) for cluster in range(N_CLUSTERS)])


@given(seeds, rules, st.floats(0, 50), st.integers(1, 8))
def test_objective_is_monotonic_and_equals_eigenvalue_sum(seed, rule, balance, n_components):
    x, result, projection = fit_random_data(seed, n_components, rule=rule, balance=balance)
    residuals = x - compute_centroids(x, result.labels)[result.labels]
    total_scatter, within_scatter = x.T @ x, residuals.T @ residuals
    tolerance = 1e-9 * (1 + balance) * np.trace(total_scatter)
    assert (np.diff(result.objectives) >= -tolerance).all()
    np.testing.assert_allclose(projection.T @ projection, np.eye(n_components), atol=1e-10)
    inertia = ((x @ projection - result.centroids[result.labels]) ** 2).sum()
    assert inertia == pytest.approx(np.trace(projection.T @ within_scatter @ projection))
    expected = np.linalg.eigvalsh(total_scatter - balance * within_scatter)[-n_components:].sum()
    assert result.objectives[-1] == pytest.approx(expected, abs=tolerance)


@given(seeds, rules)
def test_projection_equals_pca_for_zero_balance(seed, rule):
    x, _, projection = fit_random_data(seed, rule=rule, balance=0)
    axes = np.linalg.svd(x, full_matrices=False)[2][: N_CLUSTERS - 1]
    np.testing.assert_allclose(projection @ projection.T, axes.T @ axes, atol=1e-8)


@given(seeds, st.integers(1, 4))
def test_fixed_rule_equals_lloyd_step_for_unit_balance(seed, iteration_count):
    x, result, _ = fit_random_data(seed, rule="fixed", balance=1, max_iterations=iteration_count)
    next_result = fit_random_data(seed, rule="fixed", balance=1, max_iterations=iteration_count + 1)[1]
    expected_labels = cdist(x, compute_centroids(x, result.labels)).argmin(1)
    np.testing.assert_array_equal(next_result.labels, expected_labels)


def test_candidate_rules_escape_local_optimum_of_fixed_rule():
    values = np.array([-100.0, -99, 50, 150]).repeat(5)
    scores, initial_labels = (values - values.mean())[:, None], np.array([0, 1, 2, 2]).repeat(5)
    results = {
        rule: fit_linear_dec(scores, initial_labels, 1, np.random.default_rng(0), rule=rule)
        for rule in UPDATE_RULES
    }
    np.testing.assert_array_equal(results["fixed"].labels, initial_labels)
    assert len(results["fixed"].objectives) == 3
    for rule in ("comparison", "minimisation"):
        assert results[rule].labels[0] == results[rule].labels[5]


def test_exact_and_randomized_pca_agree_and_drop_zero_variance_axes(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 5)) @ rng.standard_normal((5, 90))
    x = (x - x.mean(0)).astype(np.float32)
    exact_scores = fit_pca(x, 3, 2, 100, 0)[1]
    monkeypatch.setattr(discriminative, "MAX_EXACT_PCA_FEATURES", 50)
    assert exact_scores.shape == (40, 5)
    np.testing.assert_allclose(np.abs(fit_pca(x, 3, 2, 100, 0)[1]), np.abs(exact_scores), atol=1e-3)
