"""Counts, graphs and batches."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import mvcpipe
from mvcpipe import ConsensusMVC
from mvcpipe.data.dataset import Dataset
from mvcpipe.evaluation.metrics import accuracy

CLASSES = np.arange(240) % 3


def make_counts(width, mean, rng):
    """Totals vary tenfold between samples, and more than the classes do."""
    rates = rng.gamma(2, mean / 2, width) * np.exp(0.6 * rng.normal(size=(3, width)))
    return rng.poisson(rates[CLASSES] * rng.lognormal(0, 0.7, (240, 1)))


def make_graph(groups, within, between, rng):
    upper = np.triu(rng.random((240, 240)) < np.where(groups[:, None] == groups, within, between), 1)
    return (upper | upper.T).astype(float)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kind", "width", "mean"),
    [("rna", 300, 20), ("rna", 3000, 0.3), ("protein", 15, 100), ("atac", 4000, 0.2)],
)
def test_count_encoders_remove_library_size(kind, width, mean, convert):
    view = convert(make_counts(width, mean, np.random.default_rng(0)))
    assert accuracy(CLASSES, ConsensusMVC(3).fit_predict(Dataset([view], ["x"], kinds=[kind]))) > 0.99


def test_counts_with_missing_values_are_clustered():
    rng = np.random.default_rng(0)
    view = np.where(rng.random((240, 600)) < 0.05, np.nan, make_counts(600, 0.5, rng))
    assert accuracy(CLASSES, ConsensusMVC(3).fit_predict([view])) > 0.97


def test_negative_counts_raise_with_the_view_name():
    view = np.random.default_rng(0).normal(size=(50, 20))
    with pytest.raises(mvcpipe.InputError, match=r"genes: The kind rna is for raw counts"):
        ConsensusMVC(3).fit(Dataset([view], ["genes"], kinds=["rna"]))


def test_homophilic_graph_improves_accuracy_and_heterophilic_graph_is_ignored():
    rng = np.random.default_rng(0)
    features = 0.35 * rng.normal(size=(3, 20))[CLASSES] + rng.normal(size=(240, 20))
    baseline, homophilic, heterophilic = (
        accuracy(CLASSES, ConsensusMVC(3).fit_predict([features, *graph]))
        for graph in ([], [make_graph(CLASSES, 0.15, 0.01, rng)], [make_graph(CLASSES, 0.002, 0.01, rng)])
    )
    assert homophilic > 0.97 > baseline + 0.05
    assert heterophilic > baseline - 0.05


@pytest.mark.parametrize("form", ["links", "similarities", "distances"])
def test_graph_alone_is_clustered(form):
    rng = np.random.default_rng(0)
    points = 4 * np.eye(3)[CLASSES] + 0.6 * rng.normal(size=(240, 3))
    distances = cdist(points, points)
    graph = {
        "links": make_graph(CLASSES, 0.2, 0.01, rng),
        "similarities": np.exp(-distances),
        "distances": distances,
    }
    model = ConsensusMVC(3).fit([graph[form]])
    assert model.layout_[0]["kind"] == "graph"
    assert accuracy(CLASSES, model.labels_) > 0.99
    assert np.array_equal(model.predict([graph[form][:30]]), model.labels_[:30])


def make_batches(sizes, rng):
    """Each batch shifts its samples further than the classes lie apart."""
    centroids = 1.5 * rng.normal(size=(3, 30))
    classes = np.concatenate([np.repeat(np.arange(3), row) for row in sizes])
    batch = np.repeat(np.arange(len(sizes)), np.sum(sizes, 1))
    shifts = 1.2 * rng.normal(size=(len(sizes), 30))
    return centroids[classes] + shifts[batch] + rng.normal(size=(len(batch), 30)), classes, batch


@pytest.mark.parametrize(
    "sizes", [[(60, 60, 60)] * 4, [(120, 60, 0), (20, 60, 100), (60, 0, 120), (60, 60, 60)]]
)
def test_batch_effects_are_removed_for_training_and_new_batches(sizes, tmp_path):
    x, classes, batch = make_batches(sizes, np.random.default_rng(0))
    is_training = batch < 3
    model = ConsensusMVC(3).fit([x[is_training]], batch=batch[is_training])
    model.save(tmp_path / "model.h5")
    predicted = mvcpipe.load(tmp_path / "model.h5").predict([x[~is_training]])
    assert accuracy(classes, np.r_[model.labels_, predicted]) > 0.99
    batch_std = np.std(
        [model.embedding_[(batch[is_training] == b) & (classes[is_training] == 0)].mean(0) for b in range(3)],
        0,
    )
    assert np.linalg.norm(batch_std) < 0.25


@pytest.mark.shared
@pytest.mark.parametrize(("prefix", "min_ari"), [("", 0.97), ("uneven_", 0.88)])
def test_real_batches_reach_minimum_ari(shared, prefix, min_ari):
    from sklearn.metrics import adjusted_rand_score

    directory = shared / "batches"
    data = mvcpipe.read_views(
        directory / f"{prefix}protein.csv",
        annotations=directory / f"{prefix}cells.csv",
        labels="cell_type",
        batch="batch",
    )
    assert adjusted_rand_score(data.labels, ConsensusMVC(5).fit_predict(data)) > min_ari
