"""Hashtags, guides and negative controls are views only on request."""

import h5py
import numpy as np
import pytest
from scipy import sparse

from mvcpipe import read_like, read_views

COUNTS = np.random.default_rng(0).poisson(3, (30, 16))
FEATURE_NAMES = [f"F{index}" for index in range(16)]


def write_matrix(path, last_type, has_hashtag_flags=False):
    """Write 10 genes, 3 antibodies and 3 features of `last_type` as Cell Ranger does."""
    x = sparse.csr_array(COUNTS)
    text_datasets = {
        "barcodes": [f"cell{index}" for index in range(30)],
        "features/id": FEATURE_NAMES,
        "features/name": FEATURE_NAMES,
        "features/feature_type": ["Gene Expression"] * 10 + ["Antibody Capture"] * 3 + [last_type] * 3,
    }
    if has_hashtag_flags:
        text_datasets["features/hashtag"] = [""] * 13 + ["True"] * 3
    with h5py.File(path, "w") as file:
        group = file.create_group("matrix")
        group.update(data=x.data, indices=x.indices, indptr=x.indptr, shape=x.shape[::-1])
        group.update({key: np.array(values, "S") for key, values in text_datasets.items()})
    return path


@pytest.mark.parametrize(
    ("last_type", "selector"),
    [
        ("CRISPR Guide Capture", "crispr_guide_capture"),
        ("Negative Control Probe", "negative_control_probe"),
        ("Antibody Capture", "multiplexing_capture"),
    ],
)
def test_technical_features_need_a_selector(tmp_path, infer_layout, assert_views_equal, last_type, selector):
    path = write_matrix(tmp_path / "cells.h5", last_type, has_hashtag_flags=last_type == "Antibody Capture")
    data = read_views(path)
    assert_views_equal(data, COUNTS[:, :10], COUNTS[:, 10:13])
    assert_views_equal(read_like(infer_layout(data), path), COUNTS[:, :10], COUNTS[:, 10:13])
    assert f":{selector}" in " ".join(data.notes)

    paths = [path, f"{path}:{selector}"]
    data = read_views(paths)
    for result in (data, read_like(infer_layout(data), paths)):
        assert_views_equal(result, *np.split(COUNTS, [10, 13], axis=1))


def test_model_that_was_fitted_on_hashtags_still_gets_them(tmp_path, infer_layout, assert_views_equal):
    layout = infer_layout(read_views(write_matrix(tmp_path / "unflagged.h5", "Antibody Capture")))
    path = write_matrix(tmp_path / "flagged.h5", "Antibody Capture", has_hashtag_flags=True)
    assert_views_equal(read_like(layout, path), COUNTS[:, :10], COUNTS[:, 10:])
