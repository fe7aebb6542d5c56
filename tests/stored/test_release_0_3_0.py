"""Backward compatibility with the files that commit fb12e5c (version 0.3.0) wrote. Never regenerate them.

All data in fb12e5c/ is synthetic: 90 training samples and 30 held-out samples in 3 classes.

- NAME.h5 is a model, and manifest.json lists the models and the prediction cases.
- inputs.npz holds the held-out views.
- expected.npz holds the fitted attributes as MODEL.ATTRIBUTE, and the predictions as CASE.METHOD.
- NAME-train.csv was the input of `mvcpipe cluster` for NAME.h5, and NAME-new.csv holds its held-out samples.
- views.h5 and run.h5 are workflow outputs for the views in workflow-inputs.npz.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvcpipe

RELEASE_DIRECTORY = Path(__file__).parent / "fb12e5c"
MANIFEST = json.loads((RELEASE_DIRECTORY / "manifest.json").read_text())


def load_arrays(file_name):
    with np.load(RELEASE_DIRECTORY / file_name) as arrays:
        return dict(arrays)


INPUTS = load_arrays("inputs.npz")
EXPECTED = load_arrays("expected.npz")


@pytest.fixture(params=["original", "resaved"])
def load_model(request, tmp_path):
    """A function that loads a stored model, directly or after a round trip through the current format."""

    def load_stored_model(name):
        model = mvcpipe.load(RELEASE_DIRECTORY / f"{name}.h5")
        if request.param == "original":
            return model
        model.save(tmp_path / "model.h5")
        return mvcpipe.load(tmp_path / "model.h5")

    return load_stored_model


def assert_predictions_match(model, data, case_name):
    np.testing.assert_array_equal(model.predict(data), EXPECTED[f"{case_name}.predict"])
    for method, tolerance in (("predict_proba", 1e-4), ("transform", 1e-3)):
        if (expected := EXPECTED.get(f"{case_name}.{method}")) is not None:
            np.testing.assert_allclose(getattr(model, method)(data), expected, atol=tolerance, err_msg=method)


@pytest.mark.parametrize("name", MANIFEST["models"])
def test_model_restores_fitted_attributes(name, load_model):
    model, expected = load_model(name), MANIFEST["models"][name]
    assert [view["kind"] for view in model.layout_] == expected["kinds"]
    assert all(hasattr(model, method) for method in expected["methods"])
    if "verdict" in expected:
        assert model.structure_["verdict"] == expected["verdict"]
    np.testing.assert_array_equal(model.labels_, EXPECTED[f"{name}.labels_"])
    for attribute in ("confidence_", "embedding_", "view_labels_", "view_weights_"):
        if (values := EXPECTED.get(f"{name}.{attribute}")) is not None:
            np.testing.assert_array_equal(getattr(model, attribute), values, err_msg=attribute)


@pytest.mark.parametrize("case_name", MANIFEST["predictions"])
def test_model_reproduces_predictions_from_arrays(case_name, load_model):
    case = MANIFEST["predictions"][case_name]
    model = load_model(case["model"])
    data = [None if name is None else INPUTS[name] for name in case["views"]]
    if "batches" in case:
        data = mvcpipe.Dataset(
            views=data,
            names=[view["name"] for view in model.layout_],
            annotations=pd.DataFrame({"batch": np.resize(case["batches"], len(data[0]))}),
            batch="batch",
        )
    assert_predictions_match(model, data, case_name)


@pytest.mark.parametrize("name", MANIFEST["files"])
def test_model_reproduces_predictions_from_files(name, load_model):
    model, expected = load_model(name), MANIFEST["files"][name]
    data = mvcpipe.read_like(model.layout_, [RELEASE_DIRECTORY / f"{name}-new.csv"])
    assert data.names == expected["names"]
    assert data.samples == expected["samples"]
    assert_predictions_match(model, data, name)


def test_workflow_view_and_run_files_load():
    from mvcpipe.data.store import load_labels, load_views
    from mvcpipe.evaluation.tables import score_runs

    views_path, run_path = RELEASE_DIRECTORY / "views.h5", RELEASE_DIRECTORY / "run.h5"
    expected_views = load_arrays("workflow-inputs.npz")
    data, n_clusters = load_views(views_path)
    assert data.names == list(expected_views) and n_clusters == 3
    for view, expected in zip(data.views, expected_views.values(), strict=True):
        np.testing.assert_allclose(view, expected, atol=1e-6)
    np.testing.assert_array_equal(load_labels(views_path)[0], np.arange(90) % 3)
    run_group = {
        "method": "",
        "dataset": "",
        "schedule": "",
        "view": None,
        "views": views_path,
        "runs": [run_path],
    }
    assert list(score_runs([run_group])["acc"]) == pytest.approx([97.78], abs=0.01)
