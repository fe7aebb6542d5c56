import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mvcpipe.numerics.partition import Partition, sample_by_weight


def test_sample_by_weight_is_uniform_for_zero_weights():
    frequencies = np.bincount(sample_by_weight(np.zeros(4), np.random.default_rng(0), 8000)) / 8000
    np.testing.assert_allclose(frequencies, 0.25, atol=0.02)


@given(st.integers(0, 999), st.sampled_from([0.001, 0.05, 1.0]))
def test_assign_with_hamerly_bound_matches_brute_force(seed, step_size):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((700, 3))
    partition, prototypes = Partition(x, 4), x[:4]
    partition.block_size = 64
    for _ in range(10):
        partition.assign(prototypes)
        squared_distances = cdist(x, partition.prototypes, "sqeuclidean")
        expected_inertia = squared_distances[np.arange(len(x)), partition.labels].sum()
        assert partition.compute_inertia() == pytest.approx(expected_inertia)
        if np.array_equal(prototypes, partition.prototypes):
            np.testing.assert_array_equal(partition.labels, squared_distances.argmin(1))
        prototypes = prototypes + step_size * rng.standard_normal((4, 3))


def test_assign_fills_empty_cluster_with_farthest_non_singleton_row():
    partition = Partition(np.array([[0.0], [1.0], [3.0], [50.0]]), 3)
    partition.assign(np.array([[0.0], [30.0], [-99.0]]))
    assert partition.labels.tolist() == [0, 0, 2, 1]
