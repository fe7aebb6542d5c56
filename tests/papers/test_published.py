"""The published scores are compared on the data sets on which they were measured."""

from io import BytesIO
from itertools import product
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import savemat

from mvcpipe.data.recipes import build_published_pairs
from mvcpipe.methods.registry import resolve_method
from mvcpipe.papers.autoencoding import Autoencoding

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"


@pytest.fixture
def config():
    return yaml.safe_load((CONFIG_DIRECTORY / "reproduction.yaml").read_text())


def test_build_published_pairs_preserves_the_pairing(tmp_path):
    images, mat_buffer = np.random.default_rng(0).random((2, 5, 28, 28, 1)), BytesIO()
    savemat(mat_buffer, {"X1": images[0], "X2": images[1], "Y": np.arange(5)})
    (tmp_path / "mnist-usps-published").mkdir()
    with ZipFile(tmp_path / "mnist-usps-published" / "2V_MNIST_USPS.zip", "w") as zip_file:
        zip_file.writestr("2V_MNIST_USPS.mat", mat_buffer.getvalue())
    dataset, held_out = build_published_pairs(tmp_path, None)
    np.testing.assert_allclose(dataset.views, images[..., 0], rtol=1e-6)
    assert list(dataset.labels) == list(range(5)) and held_out is None


@pytest.mark.shared
def test_published_pairs_have_500_samples_per_digit(shared):
    dataset, _ = build_published_pairs(shared / "raw", None)
    assert list(np.bincount(dataset.labels)) == [500] * 10


def test_table_3_has_a_published_score_for_each_method_and_dataset(config):
    table, published = config["tables"]["table3"], pd.read_csv(CONFIG_DIRECTORY / "published.csv")
    expected = set(product(set(table["rows"]) - {"consensus"}, table["datasets"]))
    assert set(published.query("table == 3")[["method", "dataset"]].itertuples(index=False)) == expected
    assert "mnist-usps" not in set(published["dataset"])


def test_workflow_pretraining_parameters_equal_the_method_defaults(config):
    for entry in (entry for entry in config["methods"].values() if "pretraining" in entry):
        pretraining_parameters = Autoencoding(**config["pretrainings"][entry["pretraining"]]).get_params()
        default_parameters = resolve_method(entry["class"])().get_params()
        assert pretraining_parameters.items() <= default_parameters.items(), entry
