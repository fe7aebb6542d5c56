"""The defining mathematical property of each deep baseline."""

import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from mvcpipe.papers import dcca, dccae, dcn, dec, dec_da, idec, kscn, mflvc, ncsc
from mvcpipe.papers.deep.assignment import compute_soft_assignment, compute_target_distribution
from mvcpipe.papers.deep.networks import Autoencoder, build_conv_autoencoder
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks

SEEDS = st.integers(0, 2**16)


@pytest.fixture(autouse=True)
def use_fixed_seed():
    with devices.use_seed(0):
        yield


def sample_normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def compute_gradients(loss, module):
    return torch.autograd.grad(loss.sum(), list(module.parameters()))


def initialize_task(estimator, network, x):
    embeddings = evaluate_in_blocks(network.encoder, x)
    task = estimator.task_class(network, embeddings, embeddings[:3].numpy() + 0.1, estimator)
    with torch.no_grad():
        task.refresh([x], 0)
    return task


@given(SEEDS, st.integers(1, 6), st.integers(2, 40))
def test_total_correlation_is_between_zero_and_the_dimension(seed, dimension, sample_count):
    view_embeddings = list(sample_normal(seed, 2, sample_count, dimension))
    assert 0 <= dcca.compute_total_correlation(view_embeddings, 1e-4) <= dimension


def test_total_correlation_with_an_affine_transform_converges_to_the_dimension():
    z = sample_normal(0, 200, 4)
    view_embeddings = [z, z @ sample_normal(1, 4, 4) + 3]
    errors = [4 - dcca.compute_total_correlation(view_embeddings, ridge) for ridge in (1, 1e-3, 1e-9)]
    assert errors[0] > errors[1] > errors[2] == pytest.approx(0, abs=1e-4)


@given(SEEDS)
def test_canonical_variates_correlate_pairwise_and_are_weighted_by_correlation(seed):
    z = sample_normal(seed, 2, 100, 3)
    variates = torch.hstack(list(z @ dcca.fit_linear_cca(list(z), 0))).T
    correlations = variates.corrcoef()[:3, 3:].diagonal()
    expected = torch.eye(6) + correlations.diag(3) + correlations.diag(-3)
    assert_close(variates.corrcoef(), expected, atol=1e-4, rtol=0)
    assert_close(variates.std(1), correlations.repeat(2), atol=1e-4, rtol=0)
    assert_close(correlations.sum(), dcca.compute_total_correlation(list(z), 0))
    assert_close(correlations.square().sum(), dcca.compute_total_correlation(list(z), 0, squared=True))


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("weight", [0, 0.1])
def test_dccae_equals_dcca_only_with_zero_reconstruction_weight(weight, squared):
    estimator = dccae.DCCAE(3, reconstruction=weight, dropout=0, squared=squared)
    batch = list(torch.rand(2, 50, 6))
    estimator.features_, estimator.n_clusters_ = [6, 6], 3
    encoders = estimator._build_networks()
    dcca_loss, dccae_loss = (
        method.task_class(encoders, estimator).loss(batch, torch.arange(50))
        for method in (dcca.DCCA, dccae.DCCAE)
    )
    gradients = [compute_gradients(loss, encoders) for loss in (dcca_loss, dccae_loss)]
    has_equal_gradients = all(map(torch.allclose, *gradients, strict=True))
    assert has_equal_gradients == bool(dcca_loss == dccae_loss.sum()) == (weight == 0)


@pytest.mark.parametrize("target", ["all", "batch"])
@given(SEEDS)
def test_dec_gradient_matches_the_closed_form(target, seed):
    z = sample_normal(seed, 12, 4)
    task = initialize_task(dec.DEC(target=target), Autoencoder(nn.Identity(), nn.Identity()), z)
    (gradient,) = torch.autograd.grad(task.loss([z.requires_grad_()], torch.arange(12)), z)
    q, offsets = compute_soft_assignment(z, task.centres), z[:, None] - task.centres
    coefficients = (compute_target_distribution(q) - q) / (1 + offsets.square().sum(2))
    assert_close(12 * gradient, 2 * (coefficients[..., None] * offsets).sum(1))


def test_idec_with_zero_gamma_has_the_autoencoder_gradient():
    x, network = torch.rand(12, 1, 8, 8), build_conv_autoencoder((1, 8, 8))
    task = initialize_task(idec.IDEC(gamma=0), network, x)
    task.loss([x], torch.arange(12)).sum().backward()
    assert not task.centres.grad.any()
    expected = compute_gradients(F.mse_loss(network(x)[1], x), network)
    assert_close([parameter.grad for parameter in network.parameters()], expected)


@pytest.mark.parametrize("target", ["all", "batch"])
def test_dec_da_equals_dec_only_without_augmentation(target):
    x, network = 20 * torch.rand(12, 1, 8, 8), build_conv_autoencoder((1, 8, 8))

    def compute_task_gradients(estimator):
        task = initialize_task(estimator, copy.deepcopy(network), x)
        return compute_gradients(task.loss([x], torch.arange(12)), task)

    dec_gradients = compute_task_gradients(dec.DEC(target=target))
    assert_close(compute_task_gradients(dec_da.DECDA(target=target, shift=0, degrees=0)), dec_gradients)
    augmented_gradients = compute_task_gradients(dec_da.DECDA(target=target))
    assert not torch.allclose(augmented_gradients[0], dec_gradients[0], atol=1e-4)


@given(SEEDS, st.integers(1, 20))
def test_dcn_centroid_is_the_running_mean_of_its_members(seed, batch_size):
    z, initial_centroids = sample_normal(seed, 30, 4), sample_normal(seed + 1, 3, 4)
    task = dcn.JointKMeansTask(Autoencoder(nn.Identity(), nn.Identity()), z, initial_centroids.numpy(), 1)
    for indices in torch.arange(30).split(batch_size):
        expected_labels = torch.cdist(z[indices], task.centres).argmin(1)
        task.after_step([z[indices]], indices)
        assert task.labels[indices].equal(expected_labels)
    for cluster, centroid in enumerate(task.centres):
        members = z[task.labels == cluster]
        assert_close(centroid, (100 * initial_centroids[cluster] + members.sum(0)) / (100 + len(members)))


@given(SEEDS, st.integers(1, 3), st.integers(4, 60))
def test_update_bases_keeps_orthonormality_and_never_increases_the_residual(seed, dimension, sample_count):
    z = sample_normal(seed, sample_count, 6)
    bases = torch.linalg.qr(sample_normal(seed + 1, 3, 6, dimension)).Q
    total_residuals = []
    for _ in range(5):
        residuals, labels = kscn.compute_residuals(z, bases).min(1)
        total_residuals.append(float(residuals.sum()))
        kscn.update_bases(bases, z, labels, residuals, trim_fraction=0)
        assert_close(bases.mT @ bases, torch.eye(dimension).expand(3, -1, -1))
    assert (np.diff(total_residuals) <= 1e-3).all()


def test_update_bases_excludes_trimmed_outliers():
    z, bases = torch.tensor([[1.0, 0]] * 9 + [[0, 50]]), torch.zeros(1, 2, 1)
    kscn.update_bases(bases, z, torch.zeros(10), z[:, 1], trim_fraction=0.1)
    assert_close(bases.abs().flatten(), torch.tensor([1.0, 0]))


@given(SEEDS, st.integers(3, 20), st.floats(0.01, 1))
def test_self_expression_has_a_zero_diagonal_and_is_optimal(seed, sample_count, ridge):
    z = sample_normal(seed, sample_count, 5)
    coefficients, residual_weight = ncsc.solve_self_expression(z, ridge)
    assert not coefficients.diagonal().any()
    gradient = coefficients - residual_weight * (z - coefficients @ z) @ z.T
    assert_close(gradient.fill_diagonal_(0), torch.zeros(sample_count, sample_count), atol=2e-3, rtol=0)
    affinity = ncsc.compute_subspace_affinity(coefficients)
    assert ((affinity >= 0) & (affinity <= 1)).all() and (affinity.diagonal() == 1).all()


@given(SEEDS)
def test_classifier_affinity_is_symmetric_and_bounded_with_a_unit_diagonal(seed):
    affinity = ncsc.compute_classifier_affinity((3 * sample_normal(seed, 10, 4)).softmax(1))
    assert_close(affinity, affinity.T)
    assert_close(affinity.diagonal(), torch.ones(10))
    assert ((affinity >= 0) & (affinity <= 1)).all()


def test_positive_pairs_are_within_classes_and_connect_the_blocks():
    classes = torch.arange(120) % 3
    pairs, weights = ncsc.find_positive_pairs(
        F.one_hot(classes, 6) + 0.02 * sample_normal(0, 120, 6), 60, 0.02
    )
    assert classes[pairs[:, 0]].equal(classes[pairs[:, 1]])
    assert (weights > ncsc.INITIAL_POSITIVE_THRESHOLD).all()
    assert len(pairs[pairs[:, 0] == 0].unique()) > 28


@given(SEEDS, st.integers(1, 12), st.sampled_from([0.5, 1.0]))
def test_contrastive_loss_is_symmetric_and_at_chance_for_identical_rows(seed, batch_size, temperature):
    x, y = sample_normal(seed, 2, batch_size, 4)
    assert_close(
        mflvc.compute_contrastive_loss(x, y, temperature), mflvc.compute_contrastive_loss(y, x, temperature)
    )
    identical_rows = x[:1].expand(batch_size, -1)
    loss = mflvc.compute_contrastive_loss(identical_rows, identical_rows, temperature)
    assert loss == pytest.approx(math.log(2 * batch_size - 1), abs=1e-5)


def test_imbalance_ranges_from_zero_to_log_k():
    assert mflvc.compute_imbalance(torch.eye(4)) == pytest.approx(0, abs=1e-6)
    assert mflvc.compute_imbalance(torch.eye(4)[:1]) == pytest.approx(math.log(4))


@torch.no_grad()
def test_label_matching_permutes_kmeans_labels_to_the_predicted_labels():
    data, network = list(10 * sample_normal(0, 2, 60, 5)), mflvc.MultiLevelNetwork([5, 5], [8], 3)
    labels = network.compute_outputs(data)[1].argmax(2)
    task = mflvc.LabelMatchingTask(network, (labels.numpy() + np.array([[1], [2]])) % 3)
    task.refresh(data, 0)
    assert task.targets.equal(labels)
