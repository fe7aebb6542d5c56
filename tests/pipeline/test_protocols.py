import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mvcpipe.data.arrays import to_dense
from mvcpipe.data.dataset import Dataset
from mvcpipe.errors import RefusedError
from mvcpipe.io.convert import convert_to_views
from mvcpipe.pipeline.config import PROTOCOLS
from mvcpipe.pipeline.protocols import apply_protocol

SAMPLE_COUNT = 40


def make_dataset():
    """Return a dense view, a sparse view, and a graph in dense and in sparse form."""
    rng = np.random.default_rng(7)
    graph = rng.integers(1, 9, (SAMPLE_COUNT, SAMPLE_COUNT))
    dense_view = rng.random((SAMPLE_COUNT, 3))
    sparse_view = sparse.csr_array(rng.integers(1, 9, (SAMPLE_COUNT, 5)))
    views = [dense_view, sparse_view, graph, sparse.csr_array(graph)]
    return Dataset(views, list("abcd"), annotations=pd.DataFrame({"row": range(SAMPLE_COUNT)}), batch="row")


def get_dense_views(dataset):
    return [to_dense(view) for view in dataset.views]


def test_protocol_permutes_samples_and_both_graph_axes():
    original = make_dataset()
    shuffled, permutation = apply_protocol(make_dataset(), "complete", 2)
    assert np.array_equal(permutation, np.random.default_rng(2).permutation(SAMPLE_COUNT))
    assert np.array_equal(shuffled.views[0], original.views[0][permutation])
    assert np.array_equal(shuffled.annotations["row"], permutation)
    for graph in shuffled.views[2:]:
        assert np.array_equal(to_dense(graph), original.views[2][np.ix_(permutation, permutation)])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_protocol_is_deterministic_and_does_not_mutate_input(protocol):
    original = make_dataset()
    views, repeated_views, complete_views = (
        get_dense_views(apply_protocol(original, name, 1)[0]) for name in (protocol, protocol, "complete")
    )
    np.testing.assert_equal(views, repeated_views)
    np.testing.assert_equal(get_dense_views(original), get_dense_views(make_dataset()))
    is_unchanged = len(views) == 4 and all(map(np.array_equal, views, complete_views, strict=True))
    assert is_unchanged == (protocol in ("complete", "k-unknown"))


@given(st.sampled_from([10, 30, 50, 70]), st.integers(0, 99))
def test_missing_protocol_drops_proper_view_subsets_at_requested_rate(percent, seed):
    incomplete = apply_protocol(make_dataset(), f"missing-{percent}", seed)[0]
    complete = apply_protocol(make_dataset(), "complete", seed)[0]
    observed_mask = convert_to_views(incomplete).present
    assert (~observed_mask.all(1)).sum() == SAMPLE_COUNT * percent // 100 and observed_mask.any(1).all()
    for view_index, is_observed in enumerate(observed_mask.T):
        column_mask = is_observed if view_index >= 2 else 1  # a graph also loses columns
        expected = to_dense(complete.views[view_index]) * column_mask
        assert np.array_equal(to_dense(incomplete.views[view_index])[is_observed], expected[is_observed])


def test_missing_protocol_keeps_one_view_of_incomplete_samples():
    incomplete = apply_protocol(make_dataset(), "missing-70", 0)[0]
    assert convert_to_views(apply_protocol(incomplete, "missing-70", 1)[0]).present.any(1).all()


def test_missing_protocol_rejects_single_view():
    with pytest.raises(RefusedError, match="one view"):
        apply_protocol(Dataset([np.ones((5, 2))], ["a"]), "missing-10", 0)


def test_noise_protocol_appends_standard_normal_view():
    noise = apply_protocol(make_dataset(), "noise", 0)[0].views[-1]
    assert noise.shape == (SAMPLE_COUNT, 100) and noise.std() == pytest.approx(1, abs=0.05)


def test_mispaired_protocol_appends_half_permuted_copy():
    first_view, *_, misaligned_view = apply_protocol(make_dataset(), "mispaired", 0)[0].views
    assert SAMPLE_COUNT // 2 - 4 <= (first_view != misaligned_view).any(1).sum() <= SAMPLE_COUNT // 2
    assert np.array_equal(np.sort(first_view, 0), np.sort(misaligned_view, 0))
