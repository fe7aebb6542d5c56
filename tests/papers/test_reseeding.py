import numpy as np
import pytest
import torch
from torch import nn

from mvcpipe import DEMVC
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.papers.deep.networks import Autoencoder
from mvcpipe.papers.deep.reseeding import propose_reassignments
from mvcpipe.papers.demvc import CollaborativeTask


def make_embeddings(class_sizes, view_count=2, seed=0):
    """Return embeddings with well-separated class means and independent noise per view, and the classes."""
    classes = np.repeat(np.arange(len(class_sizes)), class_sizes)
    noise = np.random.default_rng(seed).standard_normal((view_count, len(classes), 4))
    return list((6 * np.eye(4)[classes] + noise).astype(np.float32)), classes


@pytest.mark.parametrize("view_count", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_reassignment_splits_a_merged_cluster_into_an_empty_one(view_count, seed):
    view_embeddings, classes = make_embeddings([400, 100, 100], view_count, seed)
    labels = np.minimum(classes, 1)
    (reassignment,) = propose_reassignments(view_embeddings, np.stack([labels] * view_count), labels, 3)
    assert (reassignment.target_cluster, reassignment.source_cluster) == (2, 1)
    halves = reassignment.kept_indices, reassignment.moved_indices
    assert {frozenset(classes[indices]) for indices in halves} == {frozenset([1]), frozenset([2])}


@pytest.mark.parametrize("seed", range(10))
def test_reassignment_preserves_a_small_true_cluster(seed):
    view_embeddings, classes = make_embeddings([500, 500, 10], seed=seed)
    assert propose_reassignments(view_embeddings, np.stack([classes] * 2), classes, 3) == []


def test_reassignment_excludes_samples_with_a_missing_view():
    view_embeddings, classes = make_embeddings([100, 100, 100])
    labels = np.minimum(classes, 1)
    view_labels = np.stack([labels] * 2)
    view_labels[0, ::4] = -1
    (reassignment,) = propose_reassignments(view_embeddings, view_labels, labels, 3)
    assert (np.r_[reassignment.kept_indices, reassignment.moved_indices] % 4).all()


@pytest.mark.parametrize(
    ("reseed", "update_index", "should_reseed"), [(True, 3, True), (False, 3, False), (True, 9, False)]
)
def test_refresh_reseeds_only_if_enabled_and_early_in_training(reseed, update_index, should_reseed):
    view_embeddings, classes = make_embeddings([100, 100, 100])
    centroids = np.array([[[6, 0, 0, 0], [0, 3, 3, 0], [0, 0, 0, 99]]] * 2)
    networks = nn.ModuleList(Autoencoder(nn.Identity(), nn.Identity()) for _ in view_embeddings)
    estimator = DEMVC(3, reseed=reseed, stop_at=0.9)
    task = CollaborativeTask(networks, centroids, np.ones((300, 2)), estimator, update_count=10)
    with torch.no_grad():
        record = task.refresh([torch.tensor(z) for z in view_embeddings], update_index)
    assert (accuracy(classes, task.targets[0].argmax(1).numpy()) > 0.99) == should_reseed
    assert ("stop" in record) != should_reseed
    torch.testing.assert_close(task.targets.sum(2), torch.ones(2, 300))
