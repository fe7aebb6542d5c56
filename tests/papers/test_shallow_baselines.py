from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from mvcpipe.errors import InputError, RefusedError
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.numerics.kmeans import normalize_rows
from mvcpipe.papers.bmvc import BMVC
from mvcpipe.papers.comic import COMIC
from mvcpipe.papers.dimsc import DiMSC, SelfExpression, run_block_descent
from mvcpipe.papers.lmsc import LMSC, generate_iterates, shrink_singular_values, solve_latent
from mvcpipe.papers.numerics.connection_graph import ConnectionGraph
from mvcpipe.papers.numerics.self_expression import build_affinity

seeds = st.integers(0, 999)
FAST_PARAMETERS = {DiMSC: {}, LMSC: {}, BMVC: {}, COMIC: {"pretrain_steps": 3, "max_rounds": 20}}


@pytest.mark.parametrize("estimator_class", FAST_PARAMETERS)
def test_loaded_model_recovers_blobs(estimator_class, blobs, tmp_path):
    views, classes = blobs(sizes=(40, 40, 40))
    estimator_class(3, **FAST_PARAMETERS[estimator_class]).fit(views).save(tmp_path / "model.h5")
    assert accuracy(classes, estimator_class.load(tmp_path / "model.h5").labels_) == 1


@pytest.mark.parametrize("estimator_class", FAST_PARAMETERS)
@pytest.mark.parametrize("sample_count", [2, 30])
def test_fit_handles_few_samples_duplicates_and_constant_view(estimator_class, sample_count):
    x = np.eye(2).repeat(sample_count // 2, 0)
    model = estimator_class(2, **FAST_PARAMETERS[estimator_class])
    assert accuracy(x[:, 0], model.fit_predict([np.ones((sample_count, 3)), x])) == 1


@pytest.mark.parametrize("estimator_class", FAST_PARAMETERS)
def test_fit_rejects_more_than_max_samples(estimator_class):
    with pytest.raises(RefusedError, match="at most"):
        estimator_class(2).fit([np.arange(estimator_class.max_samples + 1.0)[:, None]])


@pytest.mark.parametrize(
    "model", [DiMSC(diversity=-1), LMSC(n_latent=0), BMVC(variance_weight=1), COMIC(max_rounds=0)]
)
def test_fit_rejects_invalid_hyperparameter(model, blobs):
    with pytest.raises(InputError, match="must be"):
        model.fit(blobs()[0])


@pytest.mark.parametrize("estimator_class", [DiMSC, LMSC])
def test_subspace_methods_reject_data_above_size_limit(estimator_class):
    with pytest.raises(RefusedError, match="samples × features"):
        estimator_class(2).fit([sparse.eye_array(12_000, format="csr")])


def test_build_affinity_matches_dense_product():
    left, right = np.random.default_rng(0).standard_normal((2, 600, 3))
    z = np.abs(left @ right.T)
    np.testing.assert_allclose(build_affinity([(left, right)] * 2), 2 * (z + z.T))


@given(seeds, st.sampled_from([0.01, 1.0]))
def test_dimsc_solves_sylvester_equation_and_decreases_objective(seed, smoothness):
    rng, sample_count, diversity = np.random.default_rng(seed), 25, 100
    views = [rng.random((sample_count, feature_count)) for feature_count in (4, 40, 6)]
    blocks = [SelfExpression(x, smoothness) for x in views]
    objectives = list(run_block_descent(blocks, diversity, 4))
    assert len(objectives) > 1 and (np.diff(objectives) <= 1e-9).all()

    coefficients, grams = [block.basis @ block.y.T for block in blocks], [x @ x.T for x in views]
    laplacians = [np.diag(gram.sum(1)) - gram for gram in grams]
    centring_matrix = np.eye(sample_count) - 1 / sample_count
    kernels = [centring_matrix @ z.T @ z @ centring_matrix for z in coefficients]
    expected = diversity * sum(np.trace(first @ second) for first, second in combinations(kernels, 2))
    for x, z, laplacian in zip(views, coefficients, laplacians, strict=True):
        expected += ((x.T - x.T @ z) ** 2).sum() + smoothness * np.trace(z @ laplacian @ z.T)
    assert objectives[-1] == pytest.approx(expected)

    penalty = smoothness * laplacians[2] + diversity * (kernels[0] + kernels[1])
    residual = grams[2] @ coefficients[2] + coefficients[2] @ penalty - grams[2]
    assert np.linalg.norm(residual) < 1e-5 * np.linalg.norm(grams[2])


def test_lmsc_keeps_projection_orthonormal_and_satisfies_constraints():
    rng = np.random.default_rng(0)
    for iterate in islice(generate_iterates(normalize_rows(rng.random((60, 20))).T, 8, 1.0, rng), 130):
        np.testing.assert_allclose(iterate.projection.T @ iterate.projection, np.eye(8), atol=1e-10)
    assert max(iterate.residuals) < 1e-6


@given(seeds)
def test_lmsc_low_rank_updates_match_dense_updates(seed):
    target, vectors, z = np.random.default_rng(seed).standard_normal((3, 4, 15))
    basis = np.linalg.qr(vectors.T)[0]
    complement = np.eye(15) - basis @ z
    system_matrix = np.eye(15) + complement @ complement.T
    np.testing.assert_allclose(solve_latent(target, basis, z) @ system_matrix, target, atol=1e-9)
    left, singular_values, right = np.linalg.svd(basis @ z)
    expected = left * np.maximum(singular_values - 3, 0) @ right
    np.testing.assert_allclose(basis @ shrink_singular_values(z, 3), expected, atol=1e-9)


def test_bmvc_returns_binary_codes_and_assigns_by_hamming_distance(blobs):
    model = BMVC(5, n_bits=16).fit(blobs(spread=0.5)[0])
    assert set(model.embedding_.flat) == set(model.centres_.flat) == {-1, 1}
    assert model.view_weights_.min() > 0 and model.view_weights_.sum() == pytest.approx(1)
    distances = cdist(model.embedding_, model.centres_, "hamming")
    np.testing.assert_array_equal(distances[np.arange(300), model.labels_], distances.min(1))


@pytest.mark.parametrize("view_count", [1, 2, 3])
def test_comic_bounds_strengths_and_preserves_column_means(view_count):
    rng = np.random.default_rng(view_count)
    views = list(normalize_rows(rng.standard_normal((view_count, 80, 5)) + 1))
    for iterate in islice(ConnectionGraph(views, 5).generate_iterates(1.0, rng), 10):
        assert iterate.strengths.min() > 0 and iterate.strengths.max() <= 1
        np.testing.assert_allclose(np.mean(iterate.representations, 1), np.mean(views, 1), atol=1e-6)
    assert np.var(iterate.representations, 1).sum() < np.var(views, 1).sum()


def test_comic_finds_pure_components_and_predicts_held_out_samples(blobs):
    views, classes = blobs()
    model = COMIC(3, **FAST_PARAMETERS[COMIC]).fit([x[:200] for x in views])
    components = np.unique(model.components_)
    assert len(components) < 20
    assert all(np.ptp(classes[:200][model.components_ == component]) == 0 for component in components)
    assert accuracy(classes, model.predict(views)) == 1
