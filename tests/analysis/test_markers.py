import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from mvcpipe.analysis import markers, rank_sums, tables
from mvcpipe.data.dataset import Dataset
from mvcpipe.io.convert import convert_to_views

parametrize_matrix_format = pytest.mark.parametrize("matrix_format", [np.asarray, sparse.csr_array])


def build_marker_table(x, labels, kind="measurements"):
    complete_view = np.arange(len(labels), dtype=float)[:, None]  # so that a sample may lack `x`
    dataset = Dataset([x, complete_view], ["x", "other"], kinds=[kind, "measurements"])
    dataset.features[0] = [str(i) for i in range(x.shape[1])]
    view_markers = markers.find_markers(dataset, convert_to_views(dataset), labels, labels.max() + 1)
    return pd.concat(map(pd.DataFrame, tables.iterate_marker_tables(view_markers[:1])))


@parametrize_matrix_format
def test_count_markers_match_scanpy(matrix_format):
    """Recorded from scanpy 1.13.1: normalize_total, log1p, rank_genes_groups(method="wilcoxon")."""
    i, j = np.ogrid[:90, :12]
    background_counts = (i * i * 7 + j * j * 3 + i * j * 5) % 23 // (4 + j % 5) * ((i + 2 * j) % 3 != 0)
    x = background_counts + (i % 3 == j % 4) * (i % 7)
    marker_table = build_marker_table(matrix_format(x), np.arange(90) % 3, "rna").query("cluster == 1")
    assert tuple(marker_table) == tables.MARKER_COLUMNS
    assert marker_table.feature.astype(int).tolist() == [9, 5, 11, 3, 1, 0, 6, 8, 2, 7, 4, 10]
    assert marker_table.score[:5].tolist() == pytest.approx([6.8388, 6.7489, 3.0, 2.1441, 1.8317], abs=0.01)
    assert marker_table.log2_fold_change[:3].tolist() == pytest.approx([2.8452, 2.905, 1.3043], abs=1e-3)
    tie_corrected_p_values = [1.5347e-11, 1.5347e-11, 0.0030989]
    assert marker_table.p_adjusted[:3].tolist() == pytest.approx(tie_corrected_p_values, rel=0.02)


@parametrize_matrix_format
@given(
    seed=st.integers(0, 10**6),
    entries_per_block=st.sampled_from([1, 40, 2**20]),
    has_missing_values=st.booleans(),
)
def test_marker_statistics_match_scipy(matrix_format, seed, entries_per_block, has_missing_values):
    rng = np.random.default_rng(seed)
    x = rng.integers(-2, 4, (50, 7)) * (rng.random((50, 7)) < rng.random(7)) * 1.0
    x[:, 0], x[:, 1], x[:, 2] = 1e9 + rng.permutation(50), 1e-200 * rng.normal(size=50), 3
    x[rng.random(x.shape) < 0.1 * has_missing_values] = np.nan
    labels = rng.permutation(50) % 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rank_sums, "ENTRIES_PER_BLOCK", entries_per_block)
        marker_table = build_marker_table(matrix_format(x), labels)
    assert len(marker_table) == 21
    for row in marker_table.itertuples():
        column = x[:, int(row.feature)]
        cluster_values, rest_values = (
            column[~np.isnan(column) & group_mask]
            for group_mask in (labels == row.cluster, labels != row.cluster)
        )
        expected = stats.mannwhitneyu(cluster_values, rest_values, method="asymptotic", use_continuity=False)
        assert row.auc == pytest.approx(expected.statistic / len(cluster_values) / len(rest_values))
        assert row.p == pytest.approx(np.nan_to_num(expected.pvalue, nan=1))
        assert (row.mean, row.mean_others) == pytest.approx((cluster_values.mean(), rest_values.mean()))
        assert (row.share, row.share_others) == pytest.approx(
            ((cluster_values != 0).mean(), (rest_values != 0).mean())
        )


@parametrize_matrix_format
@pytest.mark.parametrize("kind", ["rna", "atac", "words", "protein"])
def test_normalization_removes_sequencing_depth_effect(matrix_format, kind):
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    rates = np.full((400, 30), 200.0) * (1 + 2 * labels[:, None])
    rates[labels == 0, 7] *= 1.3
    marker_table = build_marker_table(matrix_format(rng.poisson(rates)), labels, kind).query("cluster == 0")
    assert marker_table.feature.iloc[0] == "7" and marker_table.auc.iloc[0] > 0.95
    assert marker_table.auc.iloc[1:].between(0.3, 0.6).all()
    assert marker_table.log2_fold_change.iloc[0] == pytest.approx(np.log2(1.3), abs=0.04)


@parametrize_matrix_format
def test_samples_with_missing_view_are_excluded(matrix_format):
    x, labels = np.random.default_rng(0).poisson(2, (60, 5)) * 1.0, np.arange(60) % 2
    missing_rows = (
        np.full((9, 5), np.nan) if matrix_format is np.asarray else np.tile([np.nan, 0, 0, 0, 0], (9, 1))
    )
    padded_table = build_marker_table(
        matrix_format(np.vstack([missing_rows, x])), np.append(np.zeros(9, int), labels), "rna"
    )
    pd.testing.assert_frame_equal(padded_table, build_marker_table(matrix_format(x), labels, "rna"))


def test_sparse_ranking_peak_memory_is_below_input_size(monkeypatch):
    monkeypatch.setattr(rank_sums, "ENTRIES_PER_BLOCK", 2**13)
    x = sparse.random_array((2000, 5000), density=0.1, format="csr", rng=0)
    tracemalloc.start()
    sums = rank_sums.compute_rank_sums(
        x, np.arange(2000), np.arange(2000) % 4, 4, lambda values, _: values, include_zeros=False
    )
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sums.nonzero_counts.sum() == x.nnz and peak_bytes < x.data.nbytes
