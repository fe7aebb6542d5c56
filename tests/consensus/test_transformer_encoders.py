"""scikit-learn transformers as encoders."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA, KernelPCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, QuantileTransformer, StandardScaler
from sklearn.random_projection import SparseRandomProjection

import mvcpipe
from mvcpipe import ConsensusMVC
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.methods.sklearn_state import decode_state


class Centrer(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.mean_ = x.mean(0)
        return self

    def transform(self, x):
        return x - self.mean_


@pytest.mark.parametrize(
    "transformer",
    [
        StandardScaler(copy=False),
        PowerTransformer(),
        QuantileTransformer(n_quantiles=50),
        TfidfTransformer(),
        NMF(4, max_iter=2000),
        KernelPCA(4, kernel="cosine"),
        TruncatedSVD(4),
        SparseRandomProjection(10),
        make_pipeline(FunctionTransformer(np.log1p), PCA(4)),
        make_column_transformer((StandardScaler(), slice(10)), remainder="passthrough"),
        Centrer(),
    ],
    ids=lambda transformer: type(transformer).__name__,
)
def test_transformer_is_fitted_reproducibly_and_saved(transformer, blobs, tmp_path):
    (x,), classes = blobs((40, 40, 40), (20,))
    x += 30
    original = x.copy()
    model, repeated = (ConsensusMVC(3, encoders={"view1": transformer}).fit([x]) for _ in range(2))
    assert accuracy(classes, model.labels_) == 1
    np.testing.assert_array_equal(x, original)
    np.testing.assert_array_equal(repeated.embedding_, model.embedding_)
    model.save(tmp_path / "model.h5")
    np.testing.assert_allclose(
        mvcpipe.load(tmp_path / "model.h5").transform([x]), model.transform([x]), atol=1e-5
    )


def test_transformer_that_holds_a_function_fits_but_cannot_be_saved(blobs, tmp_path):
    views, classes = blobs()
    model = ConsensusMVC(3, encoders={"measurements": FunctionTransformer(lambda x: 2 * x)}).fit(views)
    assert accuracy(classes, model.labels_) == 1
    with pytest.raises(mvcpipe.InputError, match="holds a function"):
        model.save(tmp_path / "model.h5")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "encoded",
    [
        ["ufunc", "load"],
        ["estimator", "pathlib", "Path", ["dict"]],
        ["estimator", "this", "Estimator", ["dict"]],
        ["function", "print"],
    ],
)
def test_stored_state_names_only_ufuncs_and_estimators(encoded, capsys):
    with pytest.raises(mvcpipe.InputError):
        decode_state(encoded)
    assert not capsys.readouterr().out  # importing `this` would print
