"""The nested levels of a fit without a given k."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import mvcpipe
from mvcpipe import ConsensusMVC
from mvcpipe.consensus.levels import build_nested_levels
from mvcpipe.evaluation.metrics import ari


def test_levels_recover_a_hierarchy_and_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    fine_classes = rng.integers(9, size=450)
    centroids = np.hstack([12 * np.eye(3).repeat(3, 0), 6 * np.eye(9)])
    views = [
        (centroids[fine_classes] + rng.normal(size=(450, 12))) @ rng.normal(size=(12, 40)) for _ in range(2)
    ]
    ConsensusMVC().fit(views).save(tmp_path / "model.h5")
    model = mvcpipe.load(tmp_path / "model.h5")
    assert ari(fine_classes // 3, model.levels_[3]) == ari(fine_classes, model.levels_[9]) == 1
    np.testing.assert_array_equal(model.levels_[model.k], model.labels_)


def test_given_k_has_no_levels_and_noise_has_one(blobs):
    assert ConsensusMVC(3).fit(blobs()[0]).levels_ == {}
    assert len(ConsensusMVC().fit([np.random.default_rng(0).normal(size=(100, 5))]).levels_) == 1


@given(seed=st.integers(0, 1000), ks=st.lists(st.integers(2, 9), min_size=3, max_size=3, unique=True))
def test_any_partitions_become_nested_and_keep_the_main_one(seed, ks):
    rng = np.random.default_rng(seed)
    labels, *partitions = (rng.permutation(np.arange(60) % k) for k in ks)
    levels = build_nested_levels(labels, partitions, rng.normal(size=(60, 3)))
    assert levels[ks[0]] is labels and list(levels) == sorted(levels)
    for k, level in levels.items():
        assert set(level) == set(range(k))
    for coarse, fine in pairwise(levels.values()):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine))
