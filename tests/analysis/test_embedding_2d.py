from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.manifold import TSNE, trustworthiness

from mvcpipe.analysis import embedding_2d
from mvcpipe.analysis.subsampling import subsample_rows
from mvcpipe.analysis.tsne import compute_tsne
from mvcpipe.errors import InputError


def test_tsne_trustworthiness_matches_scikit_learn(blobs):
    (x,), _ = blobs(sizes=[40] * 5, widths=[10], spread=1.5)
    assert (
        trustworthiness(x, compute_tsne(x)) > trustworthiness(x, TSNE(random_state=0).fit_transform(x)) - 0.01
    )


@pytest.mark.parametrize("x", [np.zeros((40, 3)), np.eye(2), np.arange(7.0)[:, None], 1e30 * np.eye(9)])
def test_tsne_of_degenerate_data_is_finite(x):
    assert np.isfinite(y := compute_tsne(x)).all() and y.shape == (len(x), 2)


@pytest.mark.parametrize("method_name", embedding_2d.DISPLAY_NAMES)
def test_landmark_interpolation_preserves_neighbourhoods(method_name, monkeypatch):
    if method_name == "umap" and not find_spec("umap"):
        pytest.skip("needs umap-learn")
    monkeypatch.setitem(embedding_2d.LANDMARK_COUNTS, method_name, 200)
    x = np.random.default_rng(0).random((1000, 2)).astype(np.float32) + 1000
    points = embedding_2d.compute_embedding_2d(x, (x[:, 0] > 1000.5).astype(int), method_name)
    assert trustworthiness(x, points, n_neighbors=15) > 0.98
    assert len(np.unique(points, axis=0)) > 950


def test_missing_umap_error_includes_install_command(monkeypatch):
    monkeypatch.setattr(embedding_2d, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"uv tool install .*\[umap\]"):
        embedding_2d.check_embedding_method("umap")


@given(st.lists(st.integers(0, 5), min_size=1, max_size=200), st.integers(1, 50))
def test_subsample_includes_every_cluster(labels, sample_count):
    labels = np.array(labels)
    rows = subsample_rows(labels, sample_count, min_per_cluster=3)
    assert (np.diff(rows) > 0).all() and len(rows) <= sample_count + 18
    assert (np.bincount(labels[rows]) >= np.minimum(np.bincount(labels), 3)).all()
