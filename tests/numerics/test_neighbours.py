import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from mvcpipe.errors import InputError
from mvcpipe.numerics import candidate_pairs
from mvcpipe.numerics.neighbours import find_nearest_neighbours

TRANSFORMS = {
    "identity": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "column-major": np.asfortranarray,
    "uint8": lambda x: (x > 0).astype(np.uint8) * 255,
    "large offset": lambda x: x + 1e9,
    "small scale": lambda x: x * 1e-100,
    "outlier": lambda x: np.vstack([x, x[:1] * 1e10]),
    "distant clusters": lambda x: x + 1e5 * (np.arange(len(x)) % 3)[:, None],
    "one distant cluster": lambda x: x + 1e4 * (np.arange(len(x)) < 40)[:, None],
    "mostly duplicates": lambda x: x * (np.arange(len(x)) % 5 == 0)[:, None],
}


def assert_matches_brute_force(x, k):
    all_distances = cdist(x, x, "sqeuclidean")
    np.fill_diagonal(all_distances, np.inf)
    expected_indices = all_distances.argsort(1, kind="stable")[:, :k]
    indices, distances = find_nearest_neighbours(x, k)
    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_allclose(distances, np.take_along_axis(all_distances, expected_indices, 1), rtol=1e-12)


@given(st.integers(2, 150), st.integers(1, 8), st.integers(1, 4), st.data())
def test_search_breaks_ties_by_lower_index(row_count, feature_count, level_count, data):
    rng, shape = np.random.default_rng(data.draw(st.integers(0, 99))), (row_count, feature_count)
    x = rng.integers(0, level_count, shape) * rng.choice([-1.0, 1.0], shape)
    assert_matches_brute_force(x, data.draw(st.integers(1, row_count - 1)))


@pytest.mark.parametrize("feature_count", [2, 20])
@pytest.mark.parametrize("transform_name", TRANSFORMS)
def test_search_matches_brute_force(transform_name, feature_count):
    x = np.random.default_rng(0).standard_normal((700, feature_count))
    assert_matches_brute_force(TRANSFORMS[transform_name](x), 7)


@pytest.mark.parametrize("thread_count", [1, 3])
def test_search_is_exact_across_tiles_and_batches(monkeypatch, thread_count):
    for name, value in {"TILE_SIZE": 32, "STRIP_WIDTH": 64, "MAX_PENDING_PAIRS": 500}.items():
        monkeypatch.setattr(candidate_pairs, name, value)
    with threadpool_limits(thread_count):
        assert_matches_brute_force(np.random.default_rng(1).standard_normal((900, 12)), 5)
        assert_matches_brute_force(np.eye(200), 5)


def test_search_allocates_no_distance_matrix():
    x = np.random.default_rng(0).standard_normal((10_000, 12))
    x[5000:] = 0
    tracemalloc.start()
    with threadpool_limits(1):
        find_nearest_neighbours(x, 5)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < len(x) ** 2 / 2


@pytest.mark.parametrize(("x", "k"), [(np.eye(3), 0), (np.eye(3), 3), (np.full((3, 2), np.nan), 1)])
def test_search_rejects_invalid_k_and_nan(x, k):
    with pytest.raises(InputError, match="neighbours"):
        find_nearest_neighbours(x, k)
