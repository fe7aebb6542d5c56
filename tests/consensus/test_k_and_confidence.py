"""The selected k, the structure test and the confidence."""

import numpy as np
import pytest

from mvcpipe import ConsensusMVC, datasets


@pytest.mark.parametrize(
    ("sizes", "widths"),
    [((100,) * 3, (20, 8)), ((100,) * 3, (20,)), ((450, 40, 20), (20, 8)), ((25,) * 14, (20, 8))],
)
def test_selected_k_has_the_best_score(blobs, sizes, widths):
    model = ConsensusMVC().fit(blobs(sizes, widths)[0])
    assert model.n_clusters_ == model.k_evidence_["k"][model.k_evidence_["score"].argmax()] == len(sizes)
    assert model.structure_["verdict"] == "firm"


@pytest.mark.parametrize("seed", range(3))
def test_k_is_recovered_from_weakly_separated_views(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(4, size=400)
    views = [2.3 * np.eye(4)[classes] + rng.normal(size=(400, 4)) for _ in range(2)]
    assert ConsensusMVC().fit(views).n_clusters_ == 4


def test_k_is_recovered_from_periodic_row_order():
    rng = np.random.default_rng(0)
    view = np.tile(4 * rng.normal(size=(4, 10)), (700, 1)) + rng.normal(size=(2800, 10))
    assert ConsensusMVC().fit([view]).n_clusters_ == 4


def test_coarse_and_fine_k_are_both_supported():
    rng = np.random.default_rng(0)
    fine_classes = rng.integers(9, size=450)
    centroids = np.hstack([12 * np.eye(3).repeat(3, 0), 6 * np.eye(9)])
    views = [
        (centroids[fine_classes] + rng.normal(size=(450, 12))) @ rng.normal(size=(12, 20)) for _ in range(2)
    ]
    assert {3, 9} <= set(ConsensusMVC().fit(views).k_evidence_["supported"])


def test_k_selection_uses_the_given_base_clusterers(blobs):
    def split_reproducibly_at_five(codes, k):
        return codes[0][:, 0].argsort().argsort() * 5 // 300 if k == 5 else codes.rng.integers(k, size=300)

    views, _ = blobs()
    assert ConsensusMVC(proposals=[split_reproducibly_at_five]).fit(views).n_clusters_ == 5
    assert ConsensusMVC(proposals=["kmeans"]).fit(views).n_clusters_ == 3


@pytest.mark.parametrize("kind", ["normal", "uniform"])
@pytest.mark.parametrize(("widths", "copies"), [((20, 8), 1), ((2, 2), 1), ((500,), 1), ((10,), 2)])
def test_noise_has_no_structure_and_uniform_confidence(kind, widths, copies):
    draw = getattr(np.random.default_rng(0), kind)
    views = [draw(size=(300, width)) for width in widths] * copies
    model = ConsensusMVC().fit(views)
    assert model.structure_["verdict"] == "absent" and model.k <= 11
    assert max(model.confidence_.mean(), model.predict_proba(views).max(1).mean()) < 1 / model.k + 0.05


def test_correlated_views_without_clusters_have_no_structure():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(300, 3))
    views = [shared @ rng.normal(size=(3, width)) + rng.normal(size=(300, width)) for width in (20, 8)]
    assert not ConsensusMVC(3).fit(views).structure_["found"]


def test_high_dimensional_small_sample_has_structure(blobs):
    assert ConsensusMVC(2).fit(blobs((20, 20), (30, 30), spread=1)[0]).structure_["found"]


def test_confidence_predicts_stability_and_matches_predict_proba(blobs):
    views, _ = blobs((400,) * 4, spread=0.45)
    training, held_out = ([x[rows] for x in views] for rows in (slice(800), slice(800, None)))
    model = ConsensusMVC(4).fit(training)
    assert abs(model.predict_proba(held_out).max(1).mean() - model.confidence_.mean()) < 0.05
    reseeded_labels = ConsensusMVC(4, random_state=1).fit(training).labels_
    is_stable = (
        np.array([np.bincount(reseeded_labels[model.labels_ == c]).argmax() for c in range(4)])[model.labels_]
        == reseeded_labels
    )
    assert model.confidence_[is_stable].mean() > model.confidence_[~is_stable].mean() + 0.1


@pytest.mark.shared
@pytest.mark.parametrize(("name", "k", "missing_rate"), [("nutrimouse", 5, 0), ("TCGA-BRCA", 5, 0.05)])
def test_real_datasets_have_structure(shared, monkeypatch, tmp_path, name, k, missing_rate):
    monkeypatch.setenv("MVCPIPE_MIRROR", str(shared / "raw"))
    rng = np.random.default_rng(0)
    views = [
        np.where(rng.random(x.shape) < missing_rate, np.nan, x) for x in datasets.load(name, tmp_path).views
    ]
    assert ConsensusMVC(k).fit(views).structure_["found"]
