import numpy as np
import pytest

from mvcpipe.data import archive
from mvcpipe.data.dataset import Dataset
from mvcpipe.evaluation.hub_experiment import compare
from mvcpipe.papers.hub_clustering import HubClustering
from mvcpipe.papers.hub_dec import HubDEC


@pytest.fixture(scope="module")
def dataset(blobs):
    return Dataset(blobs(spread=0.3)[0], ["a", "b"])


@pytest.fixture(scope="module")
def result(dataset):
    return compare(dataset, 5, np.arange(2), restarts=2)


@pytest.mark.parametrize(
    ("method_name", "model"),
    [
        ("K-hubs", HubClustering(variant="khubs")),
        ("HPKM", HubClustering()),
        ("linear DEC, HPKM start, comparison rule", HubDEC()),
        ("linear DEC, k-means start, fixed rule", HubDEC(start="kmeans", rule="fixed")),
    ],
)
def test_compare_matches_estimator_fit(method_name, model, dataset, result):
    (run,) = (run for run in result["runs"] if (run["method"], run["seed"]) == (method_name, 1))
    model.set_params(n_clusters=5, restarts=2, random_state=1).fit(dataset)
    np.testing.assert_array_equal(run["labels"], model.labels_)
    assert run["objective"] == pytest.approx(next(iter(model.history_.values()))[-1])


def test_compare_result_round_trips_through_archive(result, tmp_path):
    archive.save(tmp_path / "hub.h5", "run", result)
    np.testing.assert_equal(archive.load(tmp_path / "hub.h5", "run"), result)
    assert len({(run["method"], run["seed"]) for run in result["runs"]}) == 16
