import numpy as np
import pandas as pd
import pytest

from mvcpipe.data.schema import build_layout, infer_schemas


@pytest.fixture
def frame_pair(blobs):
    """Two data frames of the samples s0 to s59, and their three classes."""
    (view_a, view_b), classes = blobs((20, 20, 20), (5, 4))
    ids = pd.Index([f"s{i}" for i in range(60)], name="id")
    frame_a = pd.DataFrame(view_a.round(2), ids, list("abcde"))
    return frame_a, pd.DataFrame(view_b.round(2), ids, list("fghi")), classes


@pytest.fixture
def write_csv_files(tmp_path):
    """Writes data frames as a.csv, b.csv and so on, and returns the paths."""

    def write_frames(*frames, names="abc", **options):
        paths = [tmp_path / f"{name}.csv" for name in names[: len(frames)]]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, **options)
        return paths

    return write_frames


@pytest.fixture(scope="session")
def assert_views_equal():
    def compare_views(data, *expected_views):
        for view, expected in zip(data.views, expected_views, strict=True):
            np.testing.assert_array_equal(view.toarray() if hasattr(view, "toarray") else view, expected)

    return compare_views


@pytest.fixture(scope="session")
def infer_layout():
    """Returns the `layout_` that a model fitted on a data set would have."""
    return lambda data: build_layout(infer_schemas(data))
