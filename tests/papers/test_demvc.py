from math import log
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from torch import nn

from mvcpipe import DEMVC
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.papers.deep.assignment import compute_soft_assignment, compute_target_distribution
from mvcpipe.papers.deep.networks import Autoencoder
from mvcpipe.papers.demvc import CollaborativeTask
from mvcpipe.training.loop import Schedule

EMBEDDINGS, CENTROIDS = torch.tensor([[0.0, 0], [1, 0]]), torch.tensor([[0.0, 0], [2, 0]])
EXPECTED_Q = [[5 / 6, 1 / 6], [1 / 2, 1 / 2]]  # kernels 1, 1/5 and 1/2, 1/2
EXPECTED_P = [[25 / 27, 2 / 27], [1 / 3, 2 / 3]]  # q² divided by the column sums 4/3 and 2/3
EXPECTED_KL = [25 / 27 * log(10 / 9) + 2 / 27 * log(4 / 9), log(2 / 3) / 3 + 2 / 3 * log(4 / 3)]


def build_task(**parameters):
    """Return a task on two views, with identity encoders and decoders that output zeros."""
    networks = nn.ModuleList(Autoencoder(nn.Identity(), nn.Threshold(9, 0)) for _ in range(2))
    return CollaborativeTask(
        networks, np.stack([CENTROIDS] * 2), np.ones((2, 2), bool), DEMVC(2, **parameters)
    )


def test_soft_assignment_and_target_match_the_closed_form():
    np.testing.assert_allclose(compute_soft_assignment(EMBEDDINGS, CENTROIDS), EXPECTED_Q, rtol=1e-6)
    np.testing.assert_allclose(compute_target_distribution(torch.tensor(EXPECTED_Q)), EXPECTED_P, rtol=1e-6)


def test_loss_matches_the_closed_form():
    task = build_task()
    with torch.no_grad():
        task.refresh([EMBEDDINGS, EMBEDDINGS], 0)
        loss_terms = task.loss([EMBEDDINGS, EMBEDDINGS], torch.arange(2))
    np.testing.assert_allclose(loss_terms, [2 * 1 / 4, 2 * 0.1 * np.mean(EXPECTED_KL)], rtol=1e-5)


@pytest.mark.parametrize(
    ("target", "update_index", "source_views"),
    [("referred", 0, [0, 0]), ("referred", 1, [1, 1]), ("referred", 2, [0, 0]), ("own", 1, [0, 1])],
)
def test_refresh_computes_targets_from_the_source_view(target, update_index, source_views):
    task = build_task(target=target)
    with torch.no_grad():
        task.refresh([EMBEDDINGS, EMBEDDINGS.flip(0)], update_index)
    view_targets = [EXPECTED_P, EXPECTED_P[::-1]]
    np.testing.assert_allclose(task.targets, [view_targets[source] for source in source_views], rtol=1e-6)


def test_shared_centroids_are_initialized_from_the_first_view(monkeypatch):
    views, initial_centroids = list(np.random.default_rng(0).random((2, 40, 8, 8))), {}
    original_init = CollaborativeTask.__init__

    def record_centroids(task, networks, centroids, *args):
        original_init(task, networks, centroids, *args)
        initial_centroids[task.estimator.centres] = centroids

    monkeypatch.setattr(CollaborativeTask, "__init__", record_centroids)
    for mode in ("shared", "own"):
        DEMVC(3, centres=mode, pretrain_steps=2, steps=1, restarts=1).fit(views)
    np.testing.assert_equal(list(initial_centroids["shared"]), [initial_centroids["own"][0]] * 2)
    assert not np.allclose(*initial_centroids["own"])


@pytest.mark.parametrize("init", ["kmeans", "hpkm"])
def test_fit_recovers_sorted_blobs_and_stops_on_view_agreement(blobs, init):
    views, classes = blobs()
    order = classes.argsort()
    model = DEMVC(3, init=init, pretrain_steps=40, restarts=3).fit([x[order] for x in views])
    assert accuracy(classes[order], model.labels_) == 1
    assert model.history_["stopped"].startswith("the views agree")


def test_default_parameters_recover_separable_clusters_in_small_data(blobs):
    views, classes = blobs((40, 40, 40), spread=2)
    assert accuracy(classes, DEMVC(3, restarts=3).fit(views).labels_) == 1


def test_pretrained_weights_reproduce_the_fit_and_reconstruct_keeps_shapes():
    rng = np.random.default_rng(0)
    views = [rng.integers(256, size=(20, 30, 45, 3), dtype=np.uint8), rng.random((20, 3, 8, 8))]
    model = DEMVC(2, pretrain_steps=2, steps=2, restarts=1)
    expected = model.fit(views).embedding_
    assert np.array_equal(model.fit(views, pretrained=model.pretrain(views)).embedding_, expected)
    assert [x.shape for x in model.reconstruct(views)] == [x.shape for x in views]
    assert not np.array_equal(model.set_params(random_state=1).fit(views).embedding_, expected)


def test_paper_config_builds_the_published_schedule():
    config = yaml.safe_load((Path(__file__).parents[2] / "config" / "paper.yaml").read_text())
    model = DEMVC(**config["pretrainings"]["conv"], **config["methods"]["demvc"]["settings"])
    expected = {"pretrain_epochs": 500, "pretrain_steps": None, "pretrain_batch_size": 256, "restarts": 100}
    expected |= {"pretrain_optimiser": "adam", "pretrain_rate": 1e-3, "reseed": False, "stop_at": None}
    assert expected.items() <= model.get_params().items()
    assert model._build_schedule(5000) == Schedule(20_000, 256, 1e-3, turn=200)
    assert (config["precision"], len(config["seeds"])) == ("fp32", 5)


@pytest.mark.parametrize(
    ("commit", "expected"),
    [("d9ad889", ("adam", "adam", 1e-3, False)), ("bd44060", ("muon", "muon", 2e-3, True))],
)
def test_load_migrates_the_training_parameters_of_released_models(commit, expected):
    model = DEMVC.load(Path(__file__).parents[1] / "stored" / commit / "demvc.h5")
    assert (model.pretrain_optimiser, model.optimiser, model.rate, model.reseed) == expected
    assert model.decay == 0


def test_weight_decay_shrinks_network_weights_but_not_centroids():
    """With `gamma=0` the centroids have zero gradient, so only weight decay could change them."""
    views = list(np.random.default_rng(0).random((2, 40, 8, 8)))
    parameters = {
        "pretrain_steps": 2,
        "steps": 10,
        "epochs": None,
        "restarts": 1,
        "gamma": 0,
        "reseed": False,
    }
    baseline, decayed = (DEMVC(3, decay=decay, **parameters).fit(views) for decay in (0, 2))
    baseline_norm, decayed_norm = (
        sum(np.square(weight).sum() for weight in model.weights_.values()) for model in (baseline, decayed)
    )
    assert decayed_norm < baseline_norm / 4
    np.testing.assert_array_equal(decayed.centres_, baseline.centres_)


def test_refresh_on_large_data_encodes_only_the_next_batches(monkeypatch):
    views, sampled_indices = list(np.random.default_rng(0).random((2, 200, 4, 4))), []
    original_loss = CollaborativeTask.loss

    def record_and_check_batch(task, batch, indices):
        sampled_indices.extend(indices.tolist())
        torch.testing.assert_close(task.targets[:, indices].sum(2), torch.ones(2, 8))
        return original_loss(task, batch, indices)

    monkeypatch.setattr(CollaborativeTask, "loss", record_and_check_batch)
    model = DEMVC(2, pretrain_steps=2, steps=28, turn=7, batch_size=8, stop_at=None, restarts=1).fit(views)
    for labels, indices in zip(model.history_["labels"], np.reshape(sampled_indices, (4, -1)), strict=False):
        assert set(np.flatnonzero(labels >= 0)) == set(indices)
    assert np.array_equal(model.labels_, model.predict(views))
