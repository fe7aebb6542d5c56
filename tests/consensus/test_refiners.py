"""Each refiner corrects an error of the consensus, and leaves a correct consensus unchanged."""

import numpy as np
import pytest
from sklearn.datasets import make_moons

from mvcpipe import PROPOSALS, ConsensusMVC
from mvcpipe.evaluation.metrics import accuracy

ENSEMBLE = [name for name in PROPOSALS if name != "mixture"]


def make_non_convex_clusters():
    x, classes = make_moons(240, noise=0.05, random_state=1)
    return [x], classes


def make_views_with_private_nuisance_clusters():
    rng = np.random.default_rng(1)
    classes, views = rng.integers(4, size=1200), []
    for _ in range(2):
        nuisance = rng.integers(4, size=1200)
        signal = 0.55 * rng.normal(size=(4, 30))[classes]
        views.append(signal + 1.2 * rng.normal(size=(4, 30))[nuisance] + rng.normal(size=(1200, 30)))
    return views, classes


@pytest.mark.parametrize(
    ("refiner", "make_data"),
    [
        ("spectral", make_non_convex_clusters),
        ("cross-view", make_views_with_private_nuisance_clusters),
    ],
)
def test_refiner_corrects_the_consensus(refiner, make_data):
    views, classes = make_data()
    k = classes.max() + 1
    unrefined, refined = (
        ConsensusMVC(k, proposals=ENSEMBLE, refiners=names).fit(views) for names in ([], [refiner])
    )
    assert (unrefined.refiners_, refined.refiners_) == ([], [refiner])
    assert accuracy(classes, unrefined.labels_) < 0.95
    assert accuracy(classes, refined.labels_) > 0.98


def test_split_merge_corrects_a_halved_large_cluster(blobs):
    views, classes = blobs((400, 20, 20))

    def halve_largest_cluster(codes, k):
        x = codes.joined
        is_large = np.linalg.norm(x - np.median(x, 0), axis=1).argsort().argsort() < 400
        projection = x @ codes.rng.normal(size=x.shape[1])
        return np.where(is_large, projection > np.median(projection), 2)

    unrefined, refined = (
        ConsensusMVC(3, proposals=[halve_largest_cluster] * 2, refiners=names).fit(views)
        for names in ([], ["split-merge"])
    )
    assert refined.refiners_ == ["split-merge"]
    assert accuracy(classes, unrefined.labels_) < 0.9
    assert accuracy(classes, refined.labels_) == 1


def test_modularity_prefers_topics_to_a_group_of_near_duplicates():
    rng = np.random.default_rng(0)
    topics = np.arange(200) % 2
    counts = rng.poisson(rng.gamma(0.2, 0.4, (2, 500))[topics])
    counts[:12] = counts[0] + rng.poisson(0.01, (12, 500))

    def split_off_near_duplicates(codes, k):
        return np.argsort(np.argsort(-codes.joined @ codes.joined[find_densest_row(codes.joined)])) < 12

    def find_densest_row(x):
        return np.sort(x @ x.T)[:, -10].argmax()

    proposals = [split_off_near_duplicates] * 3 + ["coarse"]
    unrefined, refined = (
        ConsensusMVC(2, proposals=proposals, refiners=names).fit([counts]) for names in ([], ["modularity"])
    )
    assert refined.refiners_ == ["modularity"]
    assert accuracy(topics[12:], unrefined.labels_[12:]) < 0.6
    assert accuracy(topics[12:], refined.labels_[12:]) == 1


def test_refiners_keep_a_correct_consensus(blobs):
    assert ConsensusMVC(3).fit(blobs()[0]).refiners_ == []
