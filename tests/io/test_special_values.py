"""Missing-value codes, blanks that mean zero, and triangular matrices, at `fit` and at `predict`."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from mvcpipe import read_like, read_views

ROW_COUNT = 120
IDS = pd.Index([f"s{i}" for i in range(ROW_COUNT)], name="sample")


def make_frame(x):
    return pd.DataFrame(x, IDS, [f"item_{i}" for i in range(x.shape[1])])


def make_counts(rng, feature_count=80, mean=20):
    means = mean * rng.lognormal(0, 1, feature_count) * rng.gamma(0.7, 1, (ROW_COUNT, feature_count))
    return rng.poisson(means).astype(float)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("codes", [[-999], [9999], [-99.9], [99], [-9], [-1], [-888, 999]])
def test_missing_value_codes_are_missing(write_csv_files, codes, is_transposed):
    rng = np.random.default_rng(0)
    x = rng.normal(20, 3, (ROW_COUNT, 6)).round(2)
    code_mask = rng.random(x.shape) < 0.08
    frame = make_frame(np.where(code_mask, rng.choice(codes, x.shape), x))
    paths = write_csv_files(frame.T if is_transposed else frame)
    data = read_views(paths, orientation="columns" if is_transposed else None)
    np.testing.assert_array_equal(data.views[0], np.where(code_mask, np.nan, x))
    assert f"read {', '.join(map(str, codes))} as missing" in " ".join(data.notes)


def test_code_holds_for_new_samples_except_where_it_is_in_range(write_csv_files, infer_layout):
    rng = np.random.default_rng(0)
    x = rng.normal((20, 20, 1000), (3, 3, 200), (ROW_COUNT, 3)).round()
    x[:10, 0] = x[0, 2] = 999
    training_path, new_path = write_csv_files(
        make_frame(x), make_frame(np.full_like(x, 999))[:1].iloc[:, ::-1]
    )
    data = read_views(training_path)
    assert np.isnan(data.views[0]).sum(0).tolist() == [10, 0, 0]
    np.testing.assert_array_equal(read_like(infer_layout(data), new_path).views[0], [[999, np.nan, np.nan]])


ORDINARY_VALUES = {
    "signs": lambda rng: rng.integers(-1, 2, (ROW_COUNT, 6)),
    "grades": lambda rng: rng.integers(0, 10, (ROW_COUNT, 6)),
    "percentages": lambda rng: rng.integers(0, 100, (ROW_COUNT, 6)),
    "differences": lambda rng: rng.normal(6, 3, (ROW_COUNT, 6)).round(),
    "saturated": lambda rng: rng.normal(800, 200, (ROW_COUNT, 6)).clip(max=999).round(),
    "low counts": lambda rng: make_counts(rng, 2000, 0.3),
    "high counts": lambda rng: make_counts(rng, 2000),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case_name", ORDINARY_VALUES)
def test_ordinary_values_are_not_codes(write_csv_files, case_name, seed):
    x = ORDINARY_VALUES[case_name](np.random.default_rng(seed))
    np.testing.assert_array_equal(read_views(write_csv_files(make_frame(x))).views[0], x)


@pytest.mark.parametrize("case_name", ["counts", "low counts", "proportions", "presence"])
def test_blanks_are_zeros_in_counts_without_zero(write_csv_files, infer_layout, case_name):
    rng = np.random.default_rng(0)
    counts = make_counts(rng) * (rng.random((ROW_COUNT, 80)) < 0.4)
    x = {
        "counts": counts,
        "low counts": make_counts(rng, mean=0.5),
        "proportions": (counts / counts.sum(1, keepdims=True)).round(6),
        "presence": np.sign(counts),
    }[case_name]
    frame = make_frame(x).replace(0, np.nan)
    training_path, new_path = write_csv_files(frame, frame[:1])
    data = read_views(training_path)
    np.testing.assert_allclose(data.views[0], x)
    np.testing.assert_allclose(read_like(infer_layout(data), new_path).views[0], x[:1])
    assert "--kind measurements" in " ".join(data.notes)
    np.testing.assert_allclose(read_views(training_path, kind="measurements").views[0], frame)


WITH_MISSING_BLANKS = {
    "counts with zeros": make_counts,
    "ratings": lambda rng: rng.integers(1, 6, (ROW_COUNT, 40)),
    "intensities": lambda rng: rng.lognormal(12, 1.5, (ROW_COUNT, 80)).round(),
    "grades and income": lambda rng: np.c_[
        rng.integers(1, 6, (ROW_COUNT, 9)), rng.lognormal(9, 1, ROW_COUNT) // 1
    ],
}


@pytest.mark.parametrize("case_name", WITH_MISSING_BLANKS)
def test_other_blanks_stay_missing(write_csv_files, case_name):
    x = WITH_MISSING_BLANKS[case_name](rng := np.random.default_rng(0))
    x = np.where(rng.random(x.shape) < 0.3, np.nan, x)
    np.testing.assert_array_equal(read_views(write_csv_files(make_frame(x))).views[0], x)


@pytest.fixture
def distances():
    points = np.random.default_rng(0).normal(size=(ROW_COUNT, 3))
    return cdist(points, points).round(3)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("is_upper", [True, False])
@pytest.mark.parametrize(("fill_value", "diagonal"), [(0, 0), (np.nan, 0), (np.nan, np.nan)])
def test_triangle_is_mirrored(
    write_csv_files, infer_layout, distances, has_ids, is_upper, fill_value, diagonal
):
    x = np.where(np.tri(ROW_COUNT, dtype=bool), distances, fill_value)
    np.fill_diagonal(x, diagonal)
    frame = pd.DataFrame(x.T if is_upper else x, IDS, list(IDS))
    paths = write_csv_files(frame, index=has_ids, header=has_ids, na_rep="" if has_ids else "NA")
    data = read_views(paths)
    assert data.kinds == ["graph"]
    np.testing.assert_array_equal(data.views[0], distances)
    np.testing.assert_array_equal(read_like(infer_layout(data), paths).views[0], distances)


def test_triangle_is_mirrored_when_a_join_reorders_it(write_csv_files, infer_layout, distances):
    measurements = make_frame(np.random.default_rng(0).normal(size=(ROW_COUNT, 4)))[::-1]
    paths = write_csv_files(measurements, pd.DataFrame(np.tril(distances), IDS, list(IDS)))
    data = read_views(paths)
    for view in (data.views[1], read_like(infer_layout(data), paths).views[1]):
        np.testing.assert_array_equal(view, distances[::-1, ::-1])
