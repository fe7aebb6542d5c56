import numpy as np
import pytest

from mvcpipe.errors import InputError
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.papers.hub_clustering import HubClustering
from mvcpipe.papers.hub_dec import HubDEC
from mvcpipe.papers.numerics.discriminative import UPDATE_RULES

MODELS = [
    *(HubDEC(3, rule=rule, start=start) for rule in UPDATE_RULES for start in ("hpkm", "kmeans")),
    HubDEC(3, hub_space="input", n_components=500, max_axes=None),
    *(HubClustering(3, variant=variant) for variant in ("khubs", "hpc", "hpkm")),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_loaded_model_recovers_blobs_and_predicts_held_out_samples(model, blobs, tmp_path):
    views, classes = blobs()
    model.fit([x[:200] for x in views]).save(tmp_path / "model.h5")
    predictions = type(model).load(tmp_path / "model.h5").predict(views)
    assert accuracy(classes, predictions) == 1
    np.testing.assert_array_equal(predictions[:200], model.labels_)


@pytest.mark.parametrize("estimator_class", [HubDEC, HubClustering])
def test_labels_are_invariant_to_shift_and_scale(estimator_class):
    x = np.random.default_rng(0).standard_normal((150, 7))
    expected_labels = estimator_class(4).fit_predict([x])
    assert accuracy(expected_labels, estimator_class(4).fit_predict([37 * x - 500])) == 1


def test_projection_has_zero_weight_on_constant_feature(blobs):
    (x, _), _ = blobs()
    x[:, 3] = 7
    projection = HubDEC(3, n_components=6, balance=10.0).fit([x]).projection_
    assert np.abs(projection[3]).max() < 1e-10
    np.testing.assert_allclose(projection.T @ projection, np.eye(6), atol=1e-10)
    np.testing.assert_array_equal(projection.max(0), np.abs(projection).max(0))


@pytest.mark.parametrize("feature_count", [200, 5000])
def test_hub_dec_recovers_blobs_with_more_features_than_samples(feature_count, blobs):
    views, classes = blobs(sizes=(10, 10, 10), widths=(feature_count,), spread=1.0)
    assert accuracy(classes, HubDEC(3).fit_predict(views)) == 1


@pytest.mark.parametrize("estimator_class", [HubDEC, HubClustering])
def test_clusters_are_singletons_when_k_equals_sample_count(estimator_class):
    assert sorted(estimator_class(3).fit_predict([np.array([[0.0], [1.0], [5.0]])])) == [0, 1, 2]


@pytest.mark.parametrize(
    "parameters",
    [{"balance": -1}, {"balance": np.nan}, {"n_components": 0}, {"restarts": 1.5}, {"rule": "x"}],
)
def test_error_names_invalid_hyperparameter(parameters, blobs):
    with pytest.raises(InputError, match=next(iter(parameters))):
        HubDEC(3, **parameters).fit(blobs()[0])
