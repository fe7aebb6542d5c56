"""Weak views, noise columns, missing values, batch shifts, rare clusters and many clusters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mvcpipe
from mvcpipe import ConsensusMVC
from mvcpipe.data.dataset import Dataset
from mvcpipe.evaluation.metrics import accuracy, ari
from mvcpipe.preprocessing.feature_screening import reduce_noise_weights
from mvcpipe.preprocessing.value_imputation import CopulaImputer


def test_narrow_weak_view_does_not_dominate_a_strong_one():
    rng = np.random.default_rng(1)
    classes = np.arange(600) % 30
    strong = 0.6 * rng.normal(size=(30, 64))[classes] + rng.normal(size=(600, 64))
    weak = 0.5 * rng.normal(size=(30, 3))[classes] + rng.normal(size=(600, 3))
    alone, combined = (accuracy(classes, ConsensusMVC(30).fit_predict(v)) for v in ([strong], [strong, weak]))
    assert combined > alone - 0.04 > 0.85


@pytest.mark.parametrize(("view_weights", "index"), [([1, 0], 0), ({"view1": 0}, 1), ([1, 100], 1)])
@pytest.mark.parametrize("width", [10, 80])
def test_view_weights_select_the_view_that_decides(view_weights, index, width, tmp_path):
    rng = np.random.default_rng(0)
    factors = rng.integers(2, size=(2, 200))
    views = [3 * rng.normal(size=(2, width))[factor] + rng.normal(size=(200, width)) for factor in factors]
    model = ConsensusMVC(2, view_weights=view_weights).fit(views)
    assert accuracy(factors[index], model.labels_) == 1
    model.save(tmp_path / "model.h5")
    np.testing.assert_array_equal(mvcpipe.load(tmp_path / "model.h5").predict(views), model.labels_)


@pytest.mark.parametrize("view_weights", [[1], [0, 0], [1, -1], [1, np.nan], ["a", "b"], {"other": 1}, 2])
def test_invalid_view_weights_raise_with_the_view_names(blobs, view_weights):
    with pytest.raises(mvcpipe.InputError, match=r"view_weights.*view1, view2"):
        ConsensusMVC(3, view_weights=view_weights).fit(blobs()[0])


@pytest.mark.parametrize("noise_column_count", [3, 100])
def test_single_multimodal_column_is_found_among_noise(noise_column_count):
    rng = np.random.default_rng(0)
    classes, x = np.arange(300) % 3, rng.normal(size=(300, 1 + noise_column_count))
    x[:, 0] += 10 * classes
    model = ConsensusMVC(3).fit([x])
    assert accuracy(classes, model.labels_) == 1 and model.structure_["found"]


def test_few_correlated_columns_are_found_among_thousands():
    classes, x = np.arange(100) % 2, np.random.default_rng(0).normal(size=(100, 6000))
    x[:, :15] += 3 * classes[:, None]
    assert accuracy(classes, ConsensusMVC(2).fit_predict([x / x.std(0)])) == 1


@given(seed=st.integers(0, 1000), distribution=st.sampled_from(["normal", "uniform", "exponential"]))
def test_screening_keeps_the_weights_of_a_weak_signal_in_all_columns(seed, distribution):
    rng = np.random.default_rng(seed)
    x = getattr(rng, distribution)(size=(100, 300))
    x = x / x.std(0) + 0.3 * rng.normal(size=(100, 1))
    x[:, 1] = x[:, 0]
    standardized = ((x - x.mean(0)) / x.std(0)).astype(np.float32)
    assert (reduce_noise_weights(standardized, np.ones(300), rng) == 1).all()


def test_missing_values_form_no_cluster_in_a_table():
    rng = np.random.default_rng(0)
    x, is_incomplete = rng.normal(size=(400, 12)), np.arange(400) < 100
    x[is_incomplete, 3:] = np.nan
    model = ConsensusMVC(3).fit([x])
    assert not model.structure_["found"]
    assert np.bincount(model.labels_[is_incomplete]).max() < 90


def test_missing_genes_form_no_cluster():
    rng = np.random.default_rng(0)
    x = rng.poisson(rng.gamma(1, 2, 300) * rng.lognormal(0, 0.3, (300, 1))).astype(float)
    x[:120, :100] = np.nan
    model = ConsensusMVC(2).fit(Dataset([x], ["rna"], kinds=["rna"]))
    assert not model.structure_["found"] and ari(np.arange(300) < 120, model.labels_) < 0.1


def test_incomplete_samples_join_their_cluster_and_predict_agrees(blobs, tmp_path):
    (x,), classes = blobs(widths=(12,))
    x[:100, 6:] = np.nan
    model = ConsensusMVC(3).fit([x])
    assert accuracy(classes, model.labels_) == 1
    model.save(tmp_path / "model.h5")
    np.testing.assert_array_equal(mvcpipe.load(tmp_path / "model.h5").predict([x]), model.labels_)


@given(seed=st.integers(0, 1000))
def test_imputer_keeps_observed_values_and_follows_correlations(seed):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(200, 1)) + 0.4 * rng.normal(size=(200, 6))
    x, missing_mask = np.exp(latent), rng.random((200, 6)) < 0.2
    imputer = CopulaImputer().fit(np.where(missing_mask, 0, x), missing_mask, rng)
    medians, draws = (imputer.transform(np.where(missing_mask, 0, x), missing_mask, r) for r in (None, rng))
    np.testing.assert_array_equal(draws[~missing_mask], x[~missing_mask])
    assert np.corrcoef(np.log(medians[missing_mask]), latent[missing_mask])[0, 1] > 0.8
    assert np.log(draws[missing_mask]).std() == pytest.approx(latent.std(), rel=0.25)


def test_batch_shift_larger_than_the_cluster_separation_is_removed():
    rng = np.random.default_rng(0)
    classes, batch = np.arange(450) % 3, np.arange(450) // 150
    x = (
        1.5 * rng.normal(size=(3, 20))[classes]
        + 8 * rng.normal(size=(3, 20))[batch]
        + rng.normal(size=(450, 20))
    )
    model = ConsensusMVC(3).fit([x], batch=batch)
    assert accuracy(classes, model.labels_) > 0.99


def test_small_distinct_cluster_is_found_before_a_large_one_is_split():
    rng = np.random.default_rng(0)
    classes, centroids = np.repeat([0, 1, 2, 3], [500, 60, 15, 60]), np.zeros((4, 80))
    centroids[1:3, 0], centroids[2, 1], centroids[3, 2] = 20, 14, 20
    x = (centroids[classes] + rng.normal(size=(635, 80))) @ np.linalg.qr(rng.normal(size=(80, 80)))[0]
    assert accuracy(classes, ConsensusMVC(4).fit_predict([x])) == 1


def test_many_small_clusters_are_counted():
    rng = np.random.default_rng(0)
    classes = np.arange(600) % 60
    model = ConsensusMVC().fit([1.5 * rng.normal(size=(60, 40))[classes] + rng.normal(size=(600, 40))])
    assert model.structure_["found"] and ari(classes, model.labels_) > 0.97
