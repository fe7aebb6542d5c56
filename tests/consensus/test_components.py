"""The components of the default method, and those that a user adds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import mvcpipe
from mvcpipe import ConsensusMVC, Encoder
from mvcpipe.consensus import graphs, tuning
from mvcpipe.consensus.classifiers import RidgeSolver
from mvcpipe.consensus.communities import partition_graph
from mvcpipe.consensus.ensemble import BasePartitions, compute_consensus, compute_support
from mvcpipe.consensus.self_training import fit_posterior
from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.numerics.labels import compute_mean_pairwise_ari, compute_mutual_information, encode_one_hot
from mvcpipe.preprocessing.embedding import ViewScores


class FirstColumns(Encoder):
    state = ("mean",)

    def fit(self, x, rng):
        self.mean, self.unsaved = x[:, :2].mean(0), object()
        return self

    def transform(self, x):
        return x[:, :2] - self.mean


def test_custom_encoder_and_base_clusterer_are_used_and_saved(blobs, tmp_path, monkeypatch):
    (view,), _ = blobs(widths=(6,))
    view[:, :2] = np.random.default_rng(0).normal(size=(300, 2)) + np.repeat([[-4, 0], [4, 0]], 150, 0)

    def split_by_sign(codes, k):
        return codes[0][:, 0] > 0

    model = ConsensusMVC(2, encoders={"measurements": FirstColumns()}, proposals=[split_by_sign]).fit([view])
    assert adjusted_rand_score(model.labels_, view[:, 0] > 0) == 1 and model.proposal_ == "split_by_sign"
    model.save(tmp_path / "model.h5")
    assert np.array_equal(mvcpipe.load(tmp_path / "model.h5").predict([view]), model.labels_)
    with pytest.raises(mvcpipe.InputError, match="needs an instance"):
        mvcpipe.load(tmp_path / "model.h5").set_params(proposals=["graph"]).fit([view])
    monkeypatch.delitem(SerializableComponent._class_by_stored_name, "user.FirstColumns")
    with pytest.raises(mvcpipe.InputError, match=r"model\.h5: The model needs the class FirstColumns"):
        mvcpipe.load(tmp_path / "model.h5")


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"encoders": {"rnna": FirstColumns()}}, "neither a view"),
        ({"encoders": {"view1": len}}, "needs an instance"),
        ({"proposals": ["nonesuch"]}, "must be functions or some of"),
        ({"proposals": [lambda codes, k: [0, 1]]}, "gave labels of shape"),
        ({"refiners": ["unknown"]}, "refiners must be some of"),
        ({"extra_clusters": [1]}, "Cannot make 1 clusters"),
    ],
)
def test_invalid_parameters_raise_with_the_cause(blobs, parameters, cause):
    with pytest.raises(mvcpipe.InputError, match=cause):
        ConsensusMVC(3, **parameters).fit(blobs()[0])


@given(seed=st.integers(0, 10**6), sample_count=st.integers(12, 80), k=st.integers(2, 6))
def test_graphs_are_symmetric_and_partition_into_k_communities(seed, sample_count, k):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(sample_count, 4)).astype(np.float32)
    for graph in (graphs.build_neighbour_graph(x, 5), graphs.build_self_expression_graph(x, 5)):
        assert abs(graph - graph.T).max() < 1e-12 and not graph.diagonal().any()
        assert graph.sum() == pytest.approx(sample_count, rel=1e-5)
        assert set(partition_graph(graph, k, x, rng, 0.5)[0]) == set(range(k))


@given(seed=st.integers(0, 10**6))
def test_inner_loop_ari_equals_scikit_learn(seed):
    first, second = np.random.default_rng(seed).integers(4, size=(2, 40))
    assert compute_mean_pairwise_ari([first, second]) == pytest.approx(adjusted_rand_score(first, second))


def test_mutual_information_of_identical_and_independent_labels():
    assert compute_mutual_information(np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0])) == pytest.approx(
        np.log(2)
    )
    assert compute_mutual_information(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])) == 0


def test_consensus_and_support_of_a_known_ensemble():
    runs = [[0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1]]
    ensemble = [BasePartitions("", [np.array(run)]) for run in runs]
    consensus = compute_consensus(ensemble, 2)
    assert adjusted_rand_score(consensus, runs[0]) == 1
    assert compute_support(ensemble, consensus).tolist() == [1, 1, 0.75, 1, 1, 1]


def test_leave_one_out_scores_equal_a_refit_without_the_sample():
    rng = np.random.default_rng(0)
    classes = np.arange(60) % 4
    features = (np.eye(4)[classes] @ rng.normal(size=(4, 30)) + rng.normal(size=(60, 30))).astype(np.float32)
    design, targets = (features - features.mean(0)).astype(float), encode_one_hot(classes, 4)
    view = ViewScores(features.copy(), np.ones(60, bool), features)
    posterior = fit_posterior([RidgeSolver(view, np.arange(60))], targets, matrix_scaling=False)
    gram = design[1:].T @ design[1:] + tuning.LINEAR_RIDGE * np.eye(30)
    refitted = design[0] @ np.linalg.solve(gram, design[1:].T @ (targets - targets.mean(0))[1:])
    logits = posterior.view_logits[0, 0] - posterior.parameters[0][1]
    np.testing.assert_allclose(
        logits / np.linalg.norm(logits), refitted / np.linalg.norm(refitted), atol=1e-3
    )
