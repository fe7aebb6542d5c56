"""The clusters that the default method finds."""

from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_circles, make_moons
from threadpoolctl import threadpool_limits

from mvcpipe import ConsensusMVC, JoinedKMeans, JoinedSpectral, read_views
from mvcpipe.data import recipes
from mvcpipe.evaluation.metrics import accuracy


def fit_labels(views, k=3, **parameters):
    return ConsensusMVC(k, **parameters).fit_predict(views)


@pytest.mark.parametrize(
    ("sizes", "widths"),
    [
        ((100, 100, 100), (20,)),
        ((100, 100, 100), (20, 8)),
        ((100, 100, 100), (6,) * 12),
        ((86, 86, 85), (20, 8)),
        ((14, 13, 13), (20, 8)),
        ((900, 80, 20), (20, 8)),
        ((100, 100, 100), (2, 1, 3)),
    ],
)
def test_separated_blobs_are_recovered(blobs, sizes, widths):
    views, classes = blobs(sizes, widths, spread=6)
    assert accuracy(classes, fit_labels(views)) == 1


def test_result_is_independent_of_thread_count(blobs):
    views, fits = blobs((1500, 1500, 1500), spread=0.6)[0], []
    for thread_count in (1, 3):
        with threadpool_limits(thread_count):
            model = ConsensusMVC(3, fit_samples=300).fit(views)
            fits.append((model.labels_, model.view_labels_, model.predict_proba(views).astype(np.float32)))
    for serial, parallel in zip(*fits, strict=True):
        np.testing.assert_allclose(serial, parallel, atol=1e-3)


def test_result_is_independent_of_row_order(blobs):
    views, classes = blobs()
    order = classes.argsort()
    assert accuracy(classes[order], fit_labels([x[order] for x in views])) == 1


def test_labels_are_invariant_to_constant_columns_units_and_noise_views(blobs):
    (first, second), _ = blobs(spread=1)
    expected = fit_labels([first, second])
    constant = np.column_stack([first, np.full(300, 7.0)])
    assert np.array_equal(fit_labels([constant, second]), expected)
    assert np.array_equal(fit_labels([first * np.r_[1e20, np.ones(19)], second]), expected)
    noisy = ConsensusMVC(3).fit([first, second, np.random.default_rng(1).normal(size=(300, 30))])
    assert np.array_equal(noisy.labels_, expected)
    assert noisy.view_weights_[2] < 0.02


def test_constant_view_is_ignored(blobs):
    views, classes = blobs()
    assert accuracy(classes, fit_labels([*views, np.ones((300, 4))])) == 1


@settings(max_examples=12)
@example(seed=1, sizes=(240, 45, 15), spread=0.7, widths=(20, 8), noise=False)
@given(
    seed=st.integers(0, 1000),
    sizes=st.sampled_from([(50, 50, 50), (240, 45, 15), (270, 30), (60,) * 5]),
    spread=st.sampled_from([0.7, 1.0, 2.0]),
    widths=st.sampled_from([(20, 8), (20,), (100, 5)]),
    noise=st.booleans(),
)
def test_accuracy_is_near_or_above_the_concatenation_baselines(blobs, seed, sizes, spread, widths, noise):
    views, classes = blobs(sizes, widths, seed, spread)
    views += [np.random.default_rng(seed + 1).normal(size=(len(classes), 20))] * noise
    baseline_accuracy = max(
        accuracy(classes, cls(len(sizes)).fit_predict(views)) for cls in (JoinedKMeans, JoinedSpectral)
    )
    assert accuracy(classes, fit_labels(views, len(sizes))) >= baseline_accuracy - 0.03


@pytest.mark.parametrize("make_shape", [make_moons, partial(make_circles, factor=0.4)])
def test_non_convex_clusters_are_recovered(make_shape):
    views = [make_shape(240, shuffle=False, noise=0.05, random_state=seed)[0] for seed in (1, 2)]
    assert accuracy(np.arange(240) // 120, fit_labels(views, 2)) == 1


def test_views_of_independent_factors_give_the_product_partition():
    rng = np.random.default_rng(0)
    first, second = rng.integers(2, size=300), rng.integers(3, size=300)
    views = [3 * rng.normal(size=(3, 10))[factor] + rng.normal(size=(300, 10)) for factor in (first, second)]
    assert accuracy(3 * first + second, fit_labels(views, 6)) == 1


def test_nuisance_shared_by_other_views_is_ignored(blobs):
    (view,), classes = blobs(widths=(10,))
    rng = np.random.default_rng(1)
    nuisance = rng.normal(size=(300, 4))
    others = [nuisance @ rng.normal(size=(4, 6)) + 0.2 * rng.normal(size=(300, 6)) for _ in range(2)]
    assert accuracy(classes, fit_labels([view, *others])) == 1


@pytest.mark.parametrize("outlier", [1e6, -1e6])
def test_single_outlier_does_not_affect_other_labels(blobs, outlier):
    views, classes = blobs()
    for x in views:
        x[0] = outlier
    assert accuracy(classes[1:], fit_labels(views)[1:]) == 1


def test_principal_components_keep_their_variances(blobs):
    (signal,), classes = blobs(widths=(3,), spread=5)
    noise = np.random.default_rng(1).normal(size=(300, 150)) * np.linspace(0.9, 0.1, 150)
    assert accuracy(classes, fit_labels([np.hstack([signal, noise])])) > 0.99


def test_rare_cluster_is_recovered_outside_the_training_sample(blobs):
    views, classes = blobs((6000, 6000, 15))
    assert accuracy(classes, fit_labels(views, fit_samples=600)) == 1


def test_extra_clusters_share_one_fit(blobs):
    views, classes = blobs((50,) * 6)
    model = ConsensusMVC(3, extra_clusters=(6, 2)).fit(views)
    assert [len(set(labels)) for labels in (model.labels_, *model.extra_labels_)] == [3, 6, 2]
    assert accuracy(classes, model.extra_labels_[0]) == 1
    assert np.array_equal(model.predict(views), model.labels_)


def test_samples_with_missing_views_are_assigned(blobs):
    views, classes = blobs()
    views[0][:60], views[1][60:120] = np.nan, np.nan
    model = ConsensusMVC(3).fit(views)
    assert accuracy(classes, model.labels_) == 1
    assert (model.view_labels_[0, :60] == -1).all()
    assert np.array_equal(model.predict([None, views[1][120:]]), model.labels_[120:])


def test_samples_outside_the_training_sample_are_assigned(blobs):
    views, classes = blobs((1000,) * 3)
    model = ConsensusMVC(3, fit_samples=200).fit(views)
    assert accuracy(classes, model.labels_) == 1
    np.testing.assert_allclose(model.transform(views), model.embedding_, atol=1e-4)


def test_sparse_and_dense_counts_give_equal_labels():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=200)
    views = [rng.poisson(rng.gamma(0.3, 0.4, (3, 300))[classes]) for _ in range(2)]
    labels = fit_labels([sparse.csr_matrix(x) for x in views])
    assert np.array_equal(labels, fit_labels(views))
    assert accuracy(classes, labels) == 1


def test_image_features_outperform_raw_pixels():
    data, _ = recipes.build_digits(None, np.random.default_rng(0))
    assert (
        accuracy(data.labels, fit_labels(data, 10))
        > 0.99
        > accuracy(data.labels, JoinedKMeans(10).fit_predict(data))
    )


@pytest.mark.parametrize("shape", [(30, 45, 3), (3, 12, 12), (8, 8), (1, 5), (70, 40)])
def test_images_of_any_shape_combine_with_vectors(blobs, shape):
    (vectors, pixels), classes = blobs((22, 21, 21), (8, int(np.prod(shape))))
    images = np.clip(pixels * 10 + 128, 0, 255).astype(np.uint8).reshape(-1, *shape)
    assert accuracy(classes, fit_labels([images, vectors])) == 1


@pytest.mark.shared
@pytest.mark.parametrize(
    ("file", "k", "min_accuracy"), [("BBCSport_sparse", 5, 0.97), ("NGs", 5, 0.98), ("BDGP", 5, 0.96)]
)
def test_real_datasets_reach_minimum_accuracy(shared, file, k, min_accuracy):
    data = read_views(shared / "real" / f"{file}.mat")
    assert accuracy(data.labels, fit_labels(data, k)) > min_accuracy
    assert abs(ConsensusMVC().fit(data).n_clusters_ - k) <= 1


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    sample_count=st.sampled_from([4, 7, 12, 40]),
    kinds=st.lists(
        st.sampled_from(["real", "bool", "counts", "huge", "tiny", "rare", "constant"]), max_size=2
    ),
    width=st.sampled_from([1, 2, 40]),
    k=st.sampled_from([None, 2, 4]),
)
def test_degenerate_inputs_give_finite_results(seed, sample_count, kinds, width, k):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(sample_count, width))
    view_by_kind = {
        "real": x,
        "bool": x > 0,
        "counts": sparse.csr_array(rng.poisson(0.1, x.shape)),
        "huge": x * 1e150,
        "tiny": (x * 1e-30).astype(np.float32),
        "rare": np.where(np.arange(sample_count)[:, None] < 1, x, np.nan),
        "constant": np.zeros_like(x),
    }
    views = [rng.normal(size=(sample_count, 3)), *(view_by_kind[kind] for kind in kinds)]
    with np.errstate(invalid="raise", over="raise", divide="raise"):
        model = ConsensusMVC(k).fit(views)
        assert np.array_equal(model.predict(views), model.labels_)
    assert ((model.confidence_ >= 0) & (model.confidence_ <= 1)).all()
    assert model.view_weights_.sum() == pytest.approx(1)
