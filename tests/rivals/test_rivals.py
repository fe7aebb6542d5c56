import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize, scale

from mvcpipe import SNF, CarefulKMeans, CarefulSpectral, EachView
from mvcpipe.evaluation.metrics import accuracy, ari
from mvcpipe.io.convert import convert_to_views
from mvcpipe.rivals.codes import careful_features
from mvcpipe.rivals.k_selection import compute_silhouette
from mvcpipe.rivals.snf import compute_affinity, fuse_affinities


def compute_features(*views):
    return careful_features(convert_to_views(views))


@pytest.mark.parametrize("convert_array", [np.asarray, sparse.csr_array])
def test_pca_features_match_sklearn(convert_array):
    rng = np.random.default_rng(0)
    counts, values = rng.poisson(0.2, (200, 90)), rng.standard_normal((200, 80)) * rng.random(80) + 3
    weighted_views = [TfidfTransformer().fit_transform(np.log1p(counts)).toarray(), scale(values)]
    for view, weighted_view in zip((counts, values), weighted_views, strict=True):
        actual = compute_features(convert_array(view))
        expected = normalize(PCA(64, svd_solver="full").fit_transform(weighted_view))
        np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=5e-3)


def test_pca_features_exclude_and_zero_missing_rows(blobs):
    incomplete_view, complete_view = blobs()[0]
    incomplete_view[:50] = np.nan
    features = compute_features(incomplete_view, complete_view)
    assert not features[:50, :20].any()
    expected = compute_features(incomplete_view[50:])
    np.testing.assert_allclose(abs(features[50:, :20]), abs(expected), atol=1e-4)


def test_careful_spectral_matches_sklearn():
    x = make_moons(300, noise=0.15, random_state=0)[0]
    views = [np.c_[x, np.random.default_rng(0).standard_normal(300)]]
    reference_model = SpectralClustering(4, affinity="nearest_neighbors", random_state=0)
    expected_labels = reference_model.fit_predict(compute_features(*views))
    assert ari(expected_labels, CarefulSpectral(4).fit_predict(views)) > 0.95


def test_silhouette_matches_sklearn(blobs):
    x = blobs()[0][0]
    labels = np.r_[9, np.arange(299) % 4]
    assert compute_silhouette(cdist(x, x), labels) == pytest.approx(silhouette_score(x, labels))


def test_fuse_affinities_matches_snfpy():
    """Recorded from snfpy 0.2.2: snf([make_affinity(x, K=8, normalize=False) for x in views], K=8)."""
    rng = np.random.default_rng(0)
    views = [rng.standard_normal((40, feature_count)) for feature_count in (3, 5, 4)]
    affinity = fuse_affinities([compute_affinity(x, 8, 0.5) for x in views], 8, 20)
    expected = [
        [0.58949, 0.027749, 0.022076, 0.024409, 0.022141, 0.021372, 0.024986, 0.021237],
        [0.020437, 0.027854, 0.021743, 0.026396, 0.021851, 0.031925, 0.021919, 0.5955],
    ]
    np.testing.assert_allclose([affinity[0, :8], affinity[39, 32:]], expected, rtol=1e-3)


@pytest.mark.parametrize("estimator_class", [CarefulKMeans, CarefulSpectral, EachView, SNF])
def test_baseline_selects_k_on_separated_clusters(estimator_class, blobs):
    views, classes = blobs((30, 30, 30, 30))
    model = estimator_class().fit(views)
    assert model.k == 4 and accuracy(classes, model.labels_) == 1


def test_each_view_clusters_views_independently(blobs):
    views, classes = blobs()
    model = EachView(3).fit([np.random.default_rng(0).standard_normal((300, 20)), views[1]])
    assert accuracy(classes, model.view_labels_[0]) < 0.5 and accuracy(classes, model.view_labels_[1]) == 1
    assert accuracy(classes, model.labels_) == 1
