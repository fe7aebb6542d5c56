"""Runs the code examples of docs/extending.md."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mvcpipe
from mvcpipe.data.dataset import Dataset
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.pipeline.protocols import apply_protocol
from mvcpipe.pipeline.runs import fit_model

PAGE_TEXT = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
CODE_BLOCKS = re.findall(r"```python\n(.*?)```", PAGE_TEXT, re.DOTALL)
MIXTURE_SOURCE, TREE_SOURCE, ENCODER_SOURCE, PROPOSAL_SOURCE, FIT_SOURCE, LOAD_SOURCE = CODE_BLOCKS


@pytest.mark.parametrize("convert_view", [np.asarray, sparse.csr_array, lambda x: x.reshape(len(x), 2, -1)])
@pytest.mark.parametrize(("protocol", "min_accuracy"), [("complete", 1), ("missing-10", 0.9)])
@pytest.mark.parametrize("class_name", ["Mixture", "Tree"])
def test_example_methods_accept_dense_sparse_and_image_views(
    blobs, class_name, convert_view, protocol, min_accuracy
):
    namespace = {}
    exec(MIXTURE_SOURCE + TREE_SOURCE, namespace)
    views, classes = blobs()
    dataset, permutation = apply_protocol(Dataset(list(map(convert_view, views)), ["a", "b"]), protocol, 0)
    run = fit_model(namespace[class_name](n_clusters=3, random_state=0), dataset)
    assert accuracy(classes[permutation], run["labels"]) >= min_accuracy


def test_example_encoder_and_proposal_round_trip_through_model_file(blobs, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    class_registry = SerializableComponent._class_by_stored_name
    request.addfinalizer(lambda: class_registry.pop("user.LogRatios", None))
    request.addfinalizer(lambda: sys.modules.pop("abundances", None))
    Path("abundances.py").write_text(ENCODER_SOURCE)
    (log_abundances, metabolites), classes = blobs(sizes=(50, 50, 50), spread=2)
    log_depth = np.random.default_rng(0).normal(0, 3, (150, 1))
    for name, view in {"taxa": np.exp(log_abundances + log_depth), "metabolites": metabolites}.items():
        table = pd.DataFrame(view, [f"s{i}" for i in range(150)]).add_prefix(name)
        table[:120].to_csv(f"{name}.csv")
        table[120:].to_csv(f"new_{name}.csv")

    fit_namespace = {}
    exec(PROPOSAL_SOURCE + FIT_SOURCE, fit_namespace)
    dataset = fit_namespace["data"]
    settings = fit_namespace["settings"] | {"proposals": [fit_namespace["ellipses"]]}
    study = mvcpipe.analyse(dataset, 3, settings=settings, out="out")
    assert study.model.proposal_ == "ellipses" and accuracy(classes[:120], study.clusters) == 1

    del sys.modules["abundances"], class_registry["user.LogRatios"]  # simulate a new process
    with pytest.raises(mvcpipe.InputError, match="needs the class LogRatios"):
        mvcpipe.load("model.h5")
    load_namespace = {}
    exec(LOAD_SOURCE, load_namespace)
    model = load_namespace["model"]
    assert accuracy(classes, np.r_[model.labels_, load_namespace["clusters"]]) == 1
    taxa = dataset.views[0]
    assert model.view_transformers_[0].encoder.floor == taxa.min() / 2
    np.testing.assert_allclose(model.transform([taxa * 1000, None]), model.transform([taxa, None]), atol=1e-4)
    assert accuracy(classes[:120], model.set_params(**settings).fit_predict(dataset)) == 1
