"""The contract that every built-in estimator satisfies."""

import copy
import random

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import mvcpipe
from mvcpipe.methods.registry import METHODS, resolve_method

GENERAL_METHODS = [name for name in METHODS if name != "scanpy"]  # it takes only single-cell counts


def make_fast_model(name, k=3):
    model = resolve_method(name)(k)
    return model.set_params(**{key: 2 for key in model.get_params() if key.endswith(("steps", "restarts"))})


def get_global_rng_state():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002


@pytest.mark.parametrize("name", GENERAL_METHODS)
def test_estimator_satisfies_contract(name, blobs, tmp_path):
    model = make_fast_model(name)
    views = blobs((30, 30, 30))[0][: model.max_views]
    original_views, original_rng_state = copy.deepcopy(views), get_global_rng_state()
    labels = model.fit_predict(views)
    np.testing.assert_equal(views, original_views)
    assert get_global_rng_state() == original_rng_state
    assert labels.shape == (90,) and set(labels) <= {0, 1, 2} and len(model.embedding_) == 90

    frames = [pd.DataFrame(x).add_prefix("f") for x in views]
    cloned_model = clone(model)
    assert cloned_model.get_params() == model.get_params() and not hasattr(cloned_model, "labels_")
    assert np.array_equal(clone(model).fit_predict([sparse.csr_matrix(x) for x in views]), labels)
    assert np.array_equal(cloned_model.fit_predict(frames), labels)

    cloned_model.save(tmp_path / "model.h5")
    loaded_model = mvcpipe.load(tmp_path / "model.h5")
    assert np.array_equal(loaded_model.labels_, labels)
    if hasattr(model, "predict"):
        assert np.array_equal(loaded_model.predict([x.iloc[:, ::-1] for x in frames]), labels)
        assert loaded_model.predict([x[:1] for x in views]) == labels[:1]
        np.testing.assert_allclose(loaded_model.transform(views), model.embedding_, atol=1e-3)
        with pytest.raises(mvcpipe.InputError, match="view1 has 19 features"):
            loaded_model.predict([x[:, 1:] for x in views])
        with pytest.raises(NotFittedError):
            clone(model).predict(views)
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(loaded_model.predict_proba(views).sum(1), 1, rtol=1e-5)


@pytest.mark.parametrize("name", GENERAL_METHODS)
@pytest.mark.parametrize(
    ("k", "message"), [(5, "only 3 distinct rows"), (1, "at least 2"), (31, "from 30 samples")]
)
def test_fit_rejects_infeasible_n_clusters(name, k, message):
    model = make_fast_model(name, k)
    with pytest.raises(mvcpipe.InputError, match=message):
        model.fit([np.tile(np.eye(3), (10, 1))] * model.min_views)
