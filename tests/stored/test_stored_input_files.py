"""A stored model reads its training files as its release did, even where the current reader differs.

d9ad889-files/ holds synthetic inputs and a k-means model of each. recorded.json holds their predictions.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvcpipe

RELEASE_DIRECTORY = Path(__file__).with_name("d9ad889-files")
RECORDED = json.loads((RELEASE_DIRECTORY / "recorded.json").read_text())
SPURIOUS_SAMPLES = {"featurecounts": ["Start", "End", "Length"], "numeric-headings": ["oil"]}
"""The leading rows or columns that this release misread as samples."""


@pytest.mark.parametrize("name", RECORDED)
def test_model_reproduces_predictions_for_training_files(name):
    recorded, model = RECORDED[name], mvcpipe.load(RELEASE_DIRECTORY / f"{name}.model.h5")
    data = mvcpipe.read_like(
        model.layout_, [RELEASE_DIRECTORY / file_name for file_name in recorded["files"]]
    )
    spurious_count = len(SPURIOUS_SAMPLES.get(name, ()))
    if recorded["samples"]:
        assert SPURIOUS_SAMPLES.get(name, []) + data.samples == recorded["samples"]
    assert model.predict(data).tolist() == recorded["clusters"][spurious_count:]
    np.testing.assert_allclose(model.transform(data)[:, 0], recorded["distance"][spurious_count:], atol=1e-3)


def test_model_fitted_on_label_column_receives_it_in_transform():
    frame = pd.read_csv(RELEASE_DIRECTORY / "frame.csv", index_col=0)
    distances = mvcpipe.load(RELEASE_DIRECTORY / "frame.model.h5").transform([frame])
    np.testing.assert_allclose(distances[:, 0], RECORDED["frame"]["distance"], atol=1e-3)
