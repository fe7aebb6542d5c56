"""The mixture models, and their competition with the graphs' consensus."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, make_moons

import mvcpipe
from mvcpipe import ConsensusMVC
from mvcpipe.consensus.mixture.model import MixtureData, fit_mixture, run_em_step
from mvcpipe.consensus.mixture.selection import COVARIANCE_TYPES
from mvcpipe.evaluation.metrics import ari
from mvcpipe.preprocessing.table_encoding import TableEncoder


def encode_table(x):
    missing_mask = np.isnan(x)
    encoder = TableEncoder().fit(np.nan_to_num(x), missing_mask)
    table = encoder.transform(np.nan_to_num(x), missing_mask)
    return encoder, MixtureData([table], [encoder.level_variables], np.ones((len(x), 1), bool))


def test_mixture_wins_on_iris_and_predicts_after_loading(tmp_path):
    x, classes = load_iris(return_X_y=True)
    model = ConsensusMVC(3).fit([x])
    assert model.proposal_ == "mixture" and ari(classes, model.labels_) > 0.88
    model.save(tmp_path / "model.h5")
    np.testing.assert_array_equal(mvcpipe.load(tmp_path / "model.h5").predict([x]), model.labels_)


def test_mixture_is_not_fitted_unless_listed_in_proposals():
    proposals = [name for name in mvcpipe.PROPOSALS if name != "mixture"]
    assert ConsensusMVC(3, proposals=proposals).fit([load_iris().data]).proposal_ in proposals


@pytest.mark.parametrize("seed", [1, 2])
def test_graphs_win_on_non_convex_clusters(seed):
    x, classes = make_moons(240, noise=0.05, random_state=seed)
    assert ari(classes, ConsensusMVC(2).fit_predict([x])) == 1


def test_unrelated_binary_column_does_not_decide_a_mixed_table():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=400)
    numeric = 2.2 * classes[:, None] + rng.normal(size=(400, 2))
    category = np.eye(3)[np.where(rng.random(400) < 0.8, classes, 2)]
    x = np.column_stack([numeric, category, rng.integers(2, size=400)])
    assert ari(classes, ConsensusMVC(2).fit_predict([x])) > 0.85


def test_table_encoder_separates_variable_types_and_marginalises_missing_levels():
    rng = np.random.default_rng(0)
    floored, skewed = np.maximum(rng.normal(size=300), 0), rng.lognormal(0, 1.5, 300)
    one_hot, grades = np.eye(3)[rng.integers(3, size=300)], rng.integers(4, size=300)
    x = np.column_stack([rng.normal(size=300), skewed, one_hot, grades, floored])
    x[0, 2:5] = np.nan
    encoder, data = encode_table(x)
    assert encoder.continuous_columns.tolist() == [0, 1]
    assert (encoder.log_offsets > 0).tolist() == [False, True]
    assert np.bincount(encoder.level_variables)[:2].tolist() == [3, 4]
    assert data.tables[0].indicators.sum(1).tolist() == [2] + [3] * 299


def test_single_component_likelihood_equals_the_gaussian_density():
    rng = np.random.default_rng(0)
    _, data = encode_table(rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)))
    x = data.tables[0].continuous
    expected = multivariate_normal(x.mean(0), np.cov(x.T, bias=True) + 1e-3 * np.eye(3)).logpdf(x).mean()
    fit = run_em_step(data, np.ones((200, 1)), "full")
    assert fit.log_likelihood - 1.5 * np.log(2 * np.pi) == pytest.approx(expected, abs=1e-6)


@given(seed=st.integers(0, 1000), k=st.integers(2, 4), covariance_type=st.sampled_from(COVARIANCE_TYPES))
def test_em_improves_on_random_memberships(seed, k, covariance_type):
    rng = np.random.default_rng(seed)
    classes = rng.integers(k, size=120)
    _, data = encode_table(np.column_stack([4 * classes[:, None] + rng.normal(size=(120, 2)), classes % 2]))
    start = rng.dirichlet(np.ones(k), 120)
    fit = fit_mixture(data, start, covariance_type)
    assert fit.log_likelihood > run_em_step(data, start, covariance_type).log_likelihood - 1e-3
    np.testing.assert_allclose(fit.posterior.sum(1), 1)
