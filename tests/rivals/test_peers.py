"""The simple peers of collections."""

import numpy as np
import pytest

from mvcpipe import Dataset, JoinedKMeans, JoinedMixture, JoinedWard, RefusedError, ScanpyLeiden
from mvcpipe.evaluation.metrics import ari
from mvcpipe.rivals.scanpy_leiden import search_resolution

CLASSES = np.arange(240) % 2


def test_mixture_separates_concentric_clusters_in_any_unit():
    x = 1e-6 * np.random.default_rng(0).normal(0, 1 + 9 * CLASSES[:, None], (240, 5))
    assert ari(CLASSES, JoinedMixture(2).fit_predict([x])) > 0.95
    assert ari(CLASSES, JoinedKMeans(2).fit_predict([x])) < 0.3


@pytest.mark.parametrize("method_class", [JoinedKMeans, JoinedMixture, JoinedWard])
def test_max_features_keeps_columns_with_highest_variance(method_class):
    rng = np.random.default_rng(0)
    other_classes = np.arange(240) // 120
    informative = 10 * CLASSES[:, None] + rng.normal(size=(240, 3))
    distracting = other_classes[:, None] + rng.normal(0, 0.1, (240, 300))
    x = np.hstack([np.ones((240, 5)), distracting, informative])
    assert ari(CLASSES, method_class(2, max_features=3).fit_predict([x])) == 1
    assert ari(other_classes, method_class(2, max_features=None).fit_predict([x])) == 1


@pytest.mark.parametrize(("k", "expected_count"), [(4, 4), (64, 64), (5, 4), (8, 9)])
def test_resolution_search_returns_nearest_cluster_count(k, expected_count):
    labels = search_resolution(lambda resolution: np.arange(int(1 + 4 * resolution) ** 2), k)
    assert len(labels) == expected_count


def test_scanpy_peer_refuses_measurements(blobs):
    with pytest.raises(RefusedError, match="only single-cell counts"):
        ScanpyLeiden(3).fit(blobs()[0][:1])


def test_scanpy_peer_removes_batch_effect():
    pytest.importorskip("harmonypy", reason="needs the peers' environment")
    rng = np.random.default_rng(0)
    batches = np.arange(240) // 120
    rates = rng.lognormal(0, 0.5, (2, 300))[CLASSES] * rng.lognormal(0, 0.3, (2, 300))[batches]
    data = Dataset([rng.poisson(rates)], ["rna"], kinds=["rna"])
    model = ScanpyLeiden(2, max_features=200)
    assert ari(CLASSES, model.fit_predict(data, batch=batches)) == 1
