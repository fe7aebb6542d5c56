from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

SHARED_DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED_DATA_DIRECTORY.is_dir():
        pytest.skip("needs the real data in ../shared")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def shared():
    """The directory of the real data, for tests marked `shared`."""
    return SHARED_DATA_DIRECTORY


@pytest.fixture(scope="session")
def blobs():
    """A function that returns (views, classes) of well-separated Gaussian clusters of unit variance.

    `sizes` are the cluster sizes, `widths` the views' feature counts, and `spread` the standard deviation
    of the centroids.
    """

    def make_blobs(sizes=(100, 100, 100), widths=(20, 8), seed=0, spread=4.0):
        rng = np.random.default_rng(seed)
        classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        view_centroids = [spread * rng.standard_normal((len(sizes), width)) for width in widths]
        views = [
            centroids[classes] + rng.standard_normal((len(classes), centroids.shape[1]))
            for centroids in view_centroids
        ]
        return views, classes

    return make_blobs
