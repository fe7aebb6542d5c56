"""The estimators' compatibility with scikit-learn, and with data frames, AnnData and MuData as input."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import mvcpipe
from mvcpipe.errors import InputError, RefusedError
from mvcpipe.io.convert import convert_to_dataset, convert_to_views
from mvcpipe.methods import base
from mvcpipe.methods.bounds import AtLeast
from mvcpipe.methods.registry import METHODS, resolve_method

DEEP_METHOD_CHECKS = {
    "check_estimators_overwrite_params",
    "check_estimators_unfitted",
    "check_estimator_repr",
}
"""Each check trains a model, so deep methods run only these. Their base classes' tests cover the rest."""


def get_skipped_checks(model):
    """Return the reason for each check that does not apply to `model`."""
    reasons = {"check_array_api_input": "needs SciPy's array API mode"}
    if hasattr(model, "predict_proba"):
        sparse_checks = ("check_estimator_sparse_array", "check_estimator_sparse_matrix")
        reasons |= dict.fromkeys(sparse_checks, "treats any estimator with predict_proba as a classifier")
    if model.min_views > 1:
        reasons |= dict.fromkeys(
            ("check_n_features_in", "check_n_features_in_after_fitting"), "counts one view"
        )
    return reasons


@pytest.fixture
def patched_validation(monkeypatch):
    """The checks pass `n_clusters=1` and one matrix. Use 2 clusters, and repeat the matrix to `min_views`."""
    original_check, original_conform = base.Method._validate_input, base.Assigner._validate_new_samples

    def check_with_valid_sizes(self, data):
        n_clusters = self.n_clusters
        self.n_clusters = 2 if n_clusters == 1 else n_clusters
        try:
            return original_check(self, data.views * self.min_views)
        finally:
            self.n_clusters = n_clusters

    monkeypatch.setattr(base.Method, "_validate_input", check_with_valid_sizes)
    monkeypatch.setattr(
        base.Assigner,
        "_validate_new_samples",
        lambda self, x: original_conform(self, [x, x] if self.min_views > 1 else x),
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in METHODS if name != "scanpy"])
def test_estimator_passes_sklearn_checks(name, patched_validation):
    model = resolve_method(name)(3)
    fast_params = {key: 2 for key in model.get_params() if key.endswith(("steps", "restarts"))}
    is_deep = any(key.endswith("steps") for key in fast_params) and name not in ("consensus", "dcca")
    check_count = 0
    for estimator, check in estimator_checks_generator(model.set_params(**fast_params)):
        check_name = check.func.__name__
        if check_name not in get_skipped_checks(model) and (check_name in DEEP_METHOD_CHECKS or not is_deep):
            check(estimator)
            check_count += 1
    assert check_count >= (3 if is_deep else 40)


def test_pipeline_returns_named_pandas_output(blobs):
    frame = pd.DataFrame(blobs()[0][0], [f"s{i}" for i in range(300)]).add_prefix("f")
    pipeline = make_pipeline(StandardScaler(), mvcpipe.JoinedKMeans(3)).set_output(transform="pandas")
    distances = clone(pipeline).fit_transform(frame)
    assert list(distances) == [f"joinedkmeans{i}" for i in range(3)]
    assert distances.index.equals(frame.index)
    assert np.array_equal(pipeline.fit(frame).predict(frame), distances.to_numpy().argmin(1))
    assert pipeline[-1].n_features_in_ == 20 and list(pipeline[-1].feature_names_in_) == list(frame)


def test_random_state_instance_gives_reproducible_saved_model(tmp_path):
    x = np.random.default_rng(0).random((200, 5))
    model, same_seed_model, other_seed_model = (
        mvcpipe.JoinedKMeans(9, restarts=1, random_state=np.random.RandomState(seed)).fit(x)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(model.labels_, same_seed_model.labels_)
    assert not np.array_equal(model.labels_, other_seed_model.labels_)
    model.save(tmp_path / "model.h5")
    assert np.array_equal(clone(mvcpipe.load(tmp_path / "model.h5")).fit_predict(x), model.labels_)


@pytest.mark.parametrize(
    "make_annotations",
    [
        lambda y: {"label": y},
        lambda y: {"Cell Type": np.array(list("abc"))[y], "batch": y[::-1]},
        lambda y: {"sample_id": np.arange(300) * 7, "seen": pd.Timestamp(0), "site": pd.Categorical(y)},
        lambda y: pd.get_dummies(pd.Series(list("abc"))[y].to_numpy(), prefix="class").to_dict("list"),
    ],
)
def test_fit_excludes_annotation_columns_of_data_frame(blobs, make_annotations):
    (x1, x2), classes = blobs()
    features = pd.DataFrame(x1).add_prefix("f")
    frame = features.assign(**make_annotations(classes))
    with pytest.warns(UserWarning, match="view1: not features"):
        model = mvcpipe.JoinedKMeans(3).fit([frame, x2])
    assert model.layout_[0]["columns"] == list(features)
    np.testing.assert_array_equal(model.embedding_, mvcpipe.JoinedKMeans(3).fit([x1, x2]).embedding_)
    for new_view in (frame, features, frame.iloc[:, ::-1], x1):
        assert np.array_equal(model.predict([new_view, x2]), model.labels_)
    with pytest.raises(InputError, match="view1 has 21 features"):
        model.predict([features.assign(make_annotations=0.5), x2])


def test_integer_column_shared_by_all_frames_becomes_labels(blobs):
    views, classes = blobs()
    data = convert_to_dataset([pd.DataFrame(x).assign(z=classes) for x in views])
    assert [x.shape[1] for x in data.views] == [20, 8] and np.array_equal(data.labels, classes)


def test_fit_rejects_string_in_numeric_column(blobs):
    frame = pd.DataFrame(blobs()[0][1]).astype(object)
    frame.iloc[4, 2] = "[Not Available]"
    assert np.isnan(convert_to_dataset(frame).views[0]).sum() == 1
    frame.iloc[4, 2] = "high"
    with pytest.raises(InputError, match="'high' in row 5"):
        mvcpipe.JoinedKMeans(3).fit(frame)


def test_fit_and_predict_accept_anndata_and_mudata(blobs):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    (x1, x2), classes = blobs()
    obs = pd.DataFrame({"cell_type": classes, "run": classes[::-1]}, [f"c{i}" for i in range(300)])
    rna, protein = anndata.AnnData(sparse.csr_matrix(x1), obs), anndata.AnnData(x2, obs[[]])
    mdata = mudata.MuData({"rna": rna[50:].copy(), "prot": protein[::-1].copy()})
    data = convert_to_dataset(mdata)
    assert data.names == ["rna", "prot"] and data.samples == list(mdata.obs_names)
    np.testing.assert_array_equal(data.views[1], protein[mdata.obs_names].X)
    model = mvcpipe.JoinedKMeans(3).fit(mdata)
    assert np.array_equal(model.predict(mdata), model.labels_)
    protein_only = mudata.MuData({"prot": protein[mdata.obs_names].copy()})
    assert np.array_equal(model.predict(protein_only), model.predict([None, data.views[1]]))

    rna_data = convert_to_dataset(rna, "run")
    assert np.shares_memory(rna_data.views[0].data, rna.X.data)
    assert np.array_equal(rna_data.labels, classes)
    assert np.array_equal(convert_to_views(rna_data).batches, classes[::-1].astype(str))
    model = mvcpipe.JoinedKMeans(3).fit([rna, protein[::-1]])
    assert np.array_equal(model.labels_, mvcpipe.JoinedKMeans(3).fit_predict([x1, x2]))
    assert np.array_equal(model.predict([rna[:9, ::-1], None]), model.predict([x1[:9], None]))


def test_fit_rejects_invalid_or_unsupported_batch(blobs):
    views, classes = blobs()
    for batch, error_type, message in [
        (classes, RefusedError, "cannot remove batch effects"),
        (classes[:9], InputError, "each of 300 samples"),
        ("run", InputError, "'run' is not a column"),
        ([None, *classes[1:]], InputError, "known for 299 of 300"),
    ]:
        with pytest.raises(error_type, match=message):
            mvcpipe.JoinedKMeans(3).fit(views, batch=batch)


def test_fit_validates_inherited_parameter_constraints(blobs):
    class ConstrainedKMeans(mvcpipe.JoinedKMeans):
        allowed = {"restarts": AtLeast(2, below=5)}  # noqa: RUF012

    class DerivedKMeans(ConstrainedKMeans):
        allowed = {"n_clusters": (3, 4)}  # noqa: RUF012

    for params, message in [
        ({"restarts": 5}, "restarts must be an integer of at least 2 and below 5, not 5"),
        ({"restarts": 2.5}, "not 2.5"),
        ({"restarts": 2, "n_clusters": 5}, r"n_clusters must be one of \(3, 4\)"),
    ]:
        with pytest.raises(InputError, match=message):
            DerivedKMeans(**{"n_clusters": 3} | params).fit(blobs()[0])


def test_at_least_handles_none_strict_bound_and_nan():
    assert None in AtLeast(0.0, optional=True)
    assert 0 not in AtLeast(0.0, strict=True)
    assert np.nan not in AtLeast(0.0)


def test_load_migrates_older_state_version_and_rejects_newer(blobs, tmp_path, monkeypatch):
    mvcpipe.JoinedKMeans(3).fit(blobs()[0]).save(path := tmp_path / "model.h5")
    version = mvcpipe.JoinedKMeans.state_version
    migrate = classmethod(lambda _, version, params, fitted: (params, fitted | {"migrated_from_": version}))
    monkeypatch.setattr(mvcpipe.JoinedKMeans, "_migrate", migrate)
    monkeypatch.setattr(mvcpipe.JoinedKMeans, "state_version", version + 1)
    assert mvcpipe.load(path).migrated_from_ == version
    monkeypatch.setattr(mvcpipe.JoinedKMeans, "state_version", version - 1)
    with pytest.raises(InputError, match="Upgrade mvcpipe"):
        mvcpipe.load(path)
