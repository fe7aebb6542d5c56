import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.numerics.partition import Partition
from mvcpipe.papers.numerics.hubness import (
    VARIANTS,
    _run_variant,
    compute_hubness_scores,
    fit_hpkm,
    fit_prototypes,
    summarize_hubness,
)

seeds = st.integers(0, 999)


def generate_noise(seed, row_count=200, feature_count=6):
    return np.random.default_rng(seed).standard_normal((row_count, feature_count))


def fit_variant(x, k, variant, seed=0, restarts=1):
    rng = np.random.default_rng(seed)
    return fit_prototypes(Partition(x, k), variant, compute_hubness_scores(x), rng, restarts)


@given(seeds, st.integers(1, 20))
def test_scores_sum_to_edge_count_with_duplicate_rows(seed, k):
    assert compute_hubness_scores(generate_noise(seed, 100, 2).round(), k).sum() == 100 * k


def test_scores_match_brute_force():
    x = generate_noise(0, 1200, 10)
    expected = np.bincount(cdist(x, x).argsort(1)[:, 1:11].ravel(), minlength=len(x))
    np.testing.assert_array_equal(compute_hubness_scores(x), expected)


def test_summary_matches_known_values_for_collinear_points():
    scores = compute_hubness_scores(np.array([[0], [1], [3], [7]]), 1)
    assert scores.tolist() == [1, 2, 1, 0]
    assert summarize_hubness(scores) == {"skewness": 0, "hubs": 0, "anti_hubs": 0.25}
    assert summarize_hubness(np.full(5, 4))["skewness"] == 0


def test_skewness_increases_with_dimension():
    def compute_skewness(feature_count):
        return summarize_hubness(compute_hubness_scores(generate_noise(0, 1000, feature_count)))["skewness"]

    assert compute_skewness(3) < 0.5 and compute_skewness(100) > 2


def test_stochastic_updates_follow_squared_scores_and_annealing_schedule():
    class RecordingPartition(Partition):
        def assign(self, prototypes):
            recorded_prototypes.append(prototypes[0, 0])
            return super().assign(prototypes)

    recorded_prototypes, x = [], np.array([[1.0], [2.0], [3.0], [4.0]])
    fit_prototypes(RecordingPartition(x, 1), "hpkm", np.array([1, 2, 3, 0]), np.random.default_rng(0), 500)
    updates = np.reshape(recorded_prototypes, (500, 21))[:, 1:]
    is_centroid = updates == 2.5
    np.testing.assert_allclose(is_centroid.mean(0), np.arange(1, 21) / 20, atol=0.07)
    assert 0.02 < is_centroid[:, 0].mean() < 0.08 and is_centroid[:, -1].all()
    frequencies = np.bincount(updates[~is_centroid].astype(int), minlength=5)[1:] / (~is_centroid).sum()
    np.testing.assert_allclose(frequencies, np.array([1, 4, 9, 0]) / 14, atol=0.02)


@pytest.mark.parametrize("variant", ["khubs", "hpc"])
def test_hub_prototypes_have_highest_score_in_cluster(variant):
    x = generate_noise(0)
    result, scores = fit_variant(x, 4, variant), compute_hubness_scores(x)
    hub_indices = [np.where(result.labels == cluster, scores, -1).argmax() for cluster in range(4)]
    np.testing.assert_array_equal(result.prototypes, x[hub_indices])


@given(seeds, st.integers(2, 7))
def test_hpkm_without_annealing_equals_lloyd(seed, k):
    x, variant = generate_noise(seed), VARIANTS["hpkm"]._replace(annealing_iterations=1)
    initial_prototypes = Partition(x, k).sample_initial_prototypes(np.random.default_rng(seed))
    result = _run_variant(Partition(x, k), variant, compute_hubness_scores(x), np.random.default_rng(seed))
    reference_model = KMeans(k, init=initial_prototypes, n_init=1, tol=0).fit(x)
    np.testing.assert_array_equal(result.labels, reference_model.labels_)
    assert result.inertias[-1] == pytest.approx(reference_model.inertia_)


@given(seeds)
def test_hpkm_converges_to_centroids(seed):
    x = generate_noise(seed)
    result = fit_variant(x, 5, "hpkm", seed)
    assert len(result.inertias) >= 20 and (np.diff(result.inertias[18:]) <= 1e-9).all()
    centroids = [x[result.labels == cluster].mean(0) for cluster in range(5)]
    np.testing.assert_allclose(result.prototypes, centroids, atol=1e-12)


@pytest.mark.parametrize("variant", VARIANTS)
def test_clusters_are_non_empty_with_fewer_unique_rows_than_k(variant):
    assert set(fit_variant(np.eye(3).repeat(5, 0), 5, variant).labels) == set(range(5))


def test_restarts_keep_lowest_inertia():
    x = generate_noise(0)
    inertias = [fit_variant(x, 8, "hpkm", restarts=restarts).inertias[-1] for restarts in (1, 3, 9)]
    assert inertias[0] >= inertias[1] >= inertias[2] and inertias[0] > inertias[2]


def test_hpkm_returns_centroids_in_input_coordinates(blobs):
    (x, _), classes = blobs()
    x = (x + 1e4).astype(np.float32)
    labels, centroids = fit_hpkm(x, 3, 0, 5)
    assert accuracy(classes, labels) == 1 and centroids.dtype == np.float32
    expected = [x[labels == cluster].mean(0, float) for cluster in range(3)]
    np.testing.assert_allclose(centroids, expected, atol=0.01)
