"""The deep baselines, tested through the estimator API."""

import numpy as np
import pytest
import torch

from mvcpipe.errors import InputError, RefusedError, TrainingError
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.methods.registry import load, resolve_method
from mvcpipe.papers import ncsc
from mvcpipe.papers.deep import networks
from mvcpipe.training.checkpoint import Checkpoint
from mvcpipe.training.runtime import runtime

SINGLE_VIEW_METHODS = ["dec", "idec", "dcn", "dec-da", "kscn", "ncsc"]
ALL_METHODS = [*SINGLE_VIEW_METHODS, "dcca", "dccae", "mflvc"]


@pytest.fixture(autouse=True)
def use_small_networks(monkeypatch):
    monkeypatch.setattr(networks, "DENSE_HIDDEN_SIZES", (128, 128))


def build_small_model(method_name, step_count=40, **overrides):
    model = resolve_method(method_name)(3)
    defaults = model.get_params()
    parameters = {key: step_count for key in defaults if key.endswith("steps")}
    parameters |= {"restarts": 3, "widths": [64, 64], "turn": 3, "tolerance": 0}
    return model.set_params(
        **{key: value for key, value in parameters.items() if key in defaults} | overrides
    )


def select_views(method_name, views):
    return views[:1] if method_name in SINGLE_VIEW_METHODS else views


@pytest.mark.parametrize("method_name", ALL_METHODS)
def test_fit_recovers_blobs_and_loaded_model_predicts_the_same(method_name, blobs, tmp_path):
    views, classes = blobs((50, 50, 50))
    views = select_views(method_name, views)
    model = build_small_model(method_name, 100).fit(views)
    assert accuracy(classes, model.labels_) > 0.95
    model.save(tmp_path / "model.h5")
    loaded_model = load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded_model.predict(views), model.labels_)
    np.testing.assert_allclose(loaded_model.transform(views), model.embedding_, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*clusters empty")
@pytest.mark.parametrize("method_name", ALL_METHODS)
def test_fit_on_images_resumes_exactly_in_every_phase(method_name, blobs, tmp_path, monkeypatch):
    views = select_views(method_name, [x.reshape(-1, 8, 8) for x in blobs((30, 30, 30), (64, 64))[0]])
    overrides = {"pretrain_network": "kscn"} if method_name in SINGLE_VIEW_METHODS else {}
    expected = build_small_model(method_name, 5, **overrides).fit(views)
    original_save, interrupt_count = Checkpoint.save, 0

    def save_and_interrupt(self, loop_state):
        if loop_state["step"] in (4, 5):
            original_save(self, loop_state)
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_interrupt)
    for _ in range(8):
        try:
            with runtime(checkpoints=tmp_path, checkpoint_seconds=0):
                resumed = build_small_model(method_name, 5, **overrides).fit(views)
            break
        except KeyboardInterrupt:
            interrupt_count += 1
    assert interrupt_count == 2 * len(list(tmp_path.glob("*.h5"))) > 0
    np.testing.assert_array_equal(resumed.embedding_, expected.embedding_)
    np.testing.assert_array_equal(resumed.labels_, expected.labels_)


@pytest.mark.parametrize("method_names", [("dec", "dcn"), ("idec", "demvc")])
def test_methods_sharing_weights_have_equal_pretraining_defaults(method_names):
    defaults, other_defaults = (resolve_method(name)().get_params() for name in method_names)
    assert all(defaults[key] == other_defaults[key] for key in defaults if key.startswith("pretrain_"))


@pytest.mark.parametrize("method_name", ["dcca", "mflvc"])
def test_samples_with_a_missing_view_are_assigned_from_the_observed_view(method_name, blobs):
    views, classes = blobs((50, 50, 50))
    views[0][:20] = views[1][20:40] = np.nan
    model = build_small_model(method_name, 100).fit(views)
    assert accuracy(classes, model.labels_) > 0.95
    np.testing.assert_array_equal(model.predict([None, views[1][:20]]), model.labels_[:20])
    views[0][40:] = np.nan
    with pytest.raises(RefusedError, match="samples that have"):
        model.fit(views)


@pytest.mark.parametrize("method_name", ALL_METHODS)
def test_fit_rejects_an_unsupported_view_count(method_name, blobs):
    views = blobs((100, 100, 100), (4, 4) if method_name in SINGLE_VIEW_METHODS else (4,))[0]
    with pytest.raises(RefusedError, match="views"):
        build_small_model(method_name).fit(views)


@pytest.mark.parametrize("method_name", ALL_METHODS)
def test_divergence_raises_training_error(method_name, blobs):
    with pytest.raises(TrainingError, match="diverged"):
        build_small_model(method_name, 6, rate=1e30).fit(select_views(method_name, blobs((30, 30, 30))[0]))


@pytest.mark.parametrize(
    ("method_name", "parameter_name", "value"),
    [
        ("dec", "target", "own"),
        ("dcca", "activation", "tanh"),
        ("dcca", "batch_size", 1),
        ("ncsc", "ridge", 0),
        ("kscn", "restarts", 0),
    ],
)
def test_validation_error_names_the_invalid_parameter(method_name, parameter_name, value, blobs):
    with pytest.raises(InputError, match=parameter_name):
        build_small_model(method_name, **{parameter_name: value}).fit(select_views(method_name, blobs()[0]))


def test_dec_stops_early_when_labels_converge(blobs):
    model = build_small_model("dec", 100, tolerance=0.001, target="all").fit(blobs()[0][:1])
    assert model.history_["step"][-1] < 100 and "labels" in model.history_["stopped"]


@pytest.mark.parametrize("method_name", ["dec", "idec", "dcn"])
def test_update_interval_is_at_least_half_an_epoch(method_name, blobs):
    views = blobs((1280, 1280, 1280), (4,))[0]
    assert list(build_small_model(method_name, 60).fit(views).history_["step"]) == [0, 30, 60]


def test_ncsc_samples_pairs_from_at_most_max_blocks():
    embeddings = torch.randn(1000, 4, generator=torch.Generator().manual_seed(0))
    pairs, _ = ncsc.find_positive_pairs(embeddings, 20, 0.02)
    assert len(pairs.unique()) == ncsc.MAX_BLOCKS * 20
