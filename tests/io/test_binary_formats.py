import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from mvcpipe.data import store
from mvcpipe.data.arrays import to_dense
from mvcpipe.data.dataset import Dataset
from mvcpipe.errors import InputError
from mvcpipe.io import limits
from mvcpipe.io.read import read_views

RNG = np.random.default_rng(0)
VIEW_A, VIEW_B, LABELS = RNG.normal(size=(30, 40)), RNG.poisson(0.5, (30, 5)).astype(float), np.arange(30) % 3


def build_cell_array(*items):
    cell_array = np.empty((1, len(items)), object)
    for i, item in enumerate(items):
        cell_array[0, i] = item
    return cell_array


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_v73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        dense_node, sparse_group, sparse_view = (
            file.create_dataset("#refs#/a", data=VIEW_A.T),
            file.create_group("#refs#/b"),
            sparse.csc_array(VIEW_B),
        )
        sparse_group.update(
            data=sparse_view.data, ir=sparse_view.indices.astype("u8"), jc=sparse_view.indptr.astype("u8")
        )
        sparse_group.attrs["MATLAB_sparse"] = len(VIEW_B)
        file.create_dataset("X", data=[[dense_node.ref, sparse_group.ref]], dtype=h5py.ref_dtype)
        file["Y"] = LABELS[None] + 1.0


SAVER_BY_FILE_NAME = {
    "cells.mat": lambda path: io.savemat(path, {"X": build_cell_array(VIEW_A, VIEW_B), "Y": LABELS + 1}),
    "transposed.mat": lambda path: io.savemat(
        path,
        {
            "data": build_cell_array(VIEW_A.T, sparse.csc_array(VIEW_B.T)),
            "truelabel": build_cell_array(LABELS, LABELS),
        },
    ),
    "variables.mat": lambda path: io.savemat(
        path, {"X1": VIEW_A, "X2": VIEW_B.T, "gt": LABELS[:, None], "name": "demo", "k": 3}
    ),
    "one-hot.mat": lambda path: io.savemat(path, {"X1": VIEW_A, "X2": VIEW_B, "Y": np.eye(3)[LABELS]}),
    "struct.mat": lambda path: io.savemat(
        path,
        {
            "set": {
                "X": build_cell_array(VIEW_A, VIEW_B),
                "labels": build_cell_array(*("abc"[y] for y in LABELS)),
            }
        },
    ),
    "v73.mat": save_v73,
    "all.npz": lambda path: np.savez(
        path, view_1=VIEW_A, view_2=VIEW_B.astype(">f8"), labels=LABELS, n_views=2
    ),
    "all.h5": lambda path: save_hdf5(path, **{"views/a": VIEW_A, "views/b": VIEW_B, "y": LABELS}),
    "store.h5": lambda path: store.save_views(
        path, Dataset([VIEW_A, VIEW_B], ["a", "b"], labels=LABELS), None, 3, {}
    ),
}


@pytest.mark.parametrize("name", SAVER_BY_FILE_NAME)
def test_read_views_reads_all_views_of_one_file(tmp_path, name):
    SAVER_BY_FILE_NAME[name](tmp_path / name)
    data = read_views(tmp_path / name)
    for view, expected in zip(data.views, (VIEW_A, VIEW_B), strict=True):
        np.testing.assert_array_equal(to_dense(view), expected)
    np.testing.assert_array_equal(data.labels, LABELS)
    assert sparse.issparse(data.views[1]) == (name in ("transposed.mat", "v73.mat"))


@pytest.mark.parametrize("name", [*SAVER_BY_FILE_NAME, "a.npy", "a.csv.gz"])
def test_truncated_file_error_names_the_file(tmp_path, name):
    other_savers = {
        "a.npy": lambda path: np.save(path, VIEW_A),
        "a.csv.gz": lambda path: path.write_bytes(gzip.compress(b"1,2\n3,4\n")),
    }
    (SAVER_BY_FILE_NAME | other_savers)[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        read_views(path)


def test_variables_sort_in_natural_order(tmp_path):
    np.savez(tmp_path / "a.npz", **{f"view{index}": VIEW_B + index for index in range(12, 0, -1)})
    data = read_views(tmp_path / "a.npz")
    assert data.names == [f"view{index}" for index in range(1, 13)]
    assert [x.min() for x in data.views] == list(range(1, 13))


def test_matrix_named_y_is_a_view(tmp_path):
    io.savemat(tmp_path / "a.mat", {"X": VIEW_B, "Y": VIEW_A})
    data = read_views(tmp_path / "a.mat")
    assert (data.names, data.labels) == (["X", "Y"], None)


@pytest.mark.parametrize("shape", [(30, 30, 45, 3), (30, 3, 12, 9), (30, 8, 8)])
def test_images_combine_with_sparse_matrix(tmp_path, shape):
    np.save(tmp_path / "images.npy", images := RNG.integers(256, size=shape, dtype=np.uint8))
    sparse.save_npz(tmp_path / "words.npz", sparse.csc_array(VIEW_A.T))
    data = read_views([tmp_path / "images.npy", tmp_path / "words.npz"])
    np.testing.assert_array_equal(data.views[0], images, strict=True)
    assert isinstance(data.views[1], sparse.csr_array)
    np.testing.assert_array_equal(data.views[1].toarray(), VIEW_A)


def test_matlab_images_have_sample_axis_last(tmp_path):
    io.savemat(tmp_path / "a.mat", {"X": (images := RNG.random((6, 7, 30))), "Y": LABELS})
    np.testing.assert_array_equal(read_views(tmp_path / "a.mat").views[0][4], images[:, :, 4])


def test_cell_ranger_hdf5_gives_barcodes_as_ids(tmp_path):
    x, ids = sparse.csc_array(VIEW_B.T), [f"c{i}" for i in range(30)]
    arrays = {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": x.shape, "barcodes": ids}
    save_hdf5(tmp_path / "a.h5", **{f"matrix/{key}": value for key, value in arrays.items()})
    data = read_views(tmp_path / "a.h5")
    np.testing.assert_array_equal(data.views[0].toarray(), VIEW_B)
    assert data.samples == ids


def test_anndata_and_mudata_files_join_by_obs_names(tmp_path):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"kind": pd.Categorical(list("xyz") * 10)}, [f"c{i}" for i in range(30)])
    rna, protein = anndata.AnnData(VIEW_A, obs), anndata.AnnData(sparse.csr_matrix(VIEW_B), obs)[:4:-1].copy()
    rna.write_h5ad(tmp_path / "rna.h5ad")
    protein.write_h5ad(tmp_path / "protein.h5ad")
    with h5py.File(tmp_path / "both.h5mu", "w") as file:
        anndata.io.write_elem(file, "mod", {"rna": rna, "protein": protein})
        file["mod"].attrs["mod-order"] = ["rna", "protein"]
    for file_names in (["both.h5mu"], ["rna.h5ad", "protein.h5ad"]):
        data = read_views([tmp_path / name for name in file_names], labels="kind")
        assert (data.names, data.samples) == (["rna", "protein"], list(obs.index))
        np.testing.assert_array_equal(data.views[1][5:].toarray(), VIEW_B[5:])
        assert np.isnan(data.views[1][:5].sum(1)).all()
        np.testing.assert_array_equal(data.labels, LABELS)


def test_pickles_and_external_links_are_rejected(tmp_path):
    np.save(tmp_path / "a.npy", build_cell_array(VIEW_A, VIEW_B))
    np.savez(tmp_path / "a.npz", X=build_cell_array(VIEW_A, VIEW_B))
    save_hdf5(tmp_path / "other.h5", X=VIEW_A)
    save_hdf5(tmp_path / "a.h5", X=h5py.ExternalLink(tmp_path / "other.h5", "X"))
    for name, message in {"a.npy": "[oO]bject", "a.npz": "[oO]bject", "a.h5": "another file"}.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_views(tmp_path / name)


def test_infinity_error_names_row_and_column(tmp_path):
    np.save(tmp_path / "a.npy", np.where(np.arange(150).reshape(30, 5) == 17, np.inf, VIEW_B))
    with pytest.raises(InputError, match=r"a\.npy, row 4, column 3"):
        read_views(tmp_path / "a.npy")


def test_size_limits_are_checked_before_loading(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("X", (10**6, 10**6), "f8", chunks=True)
    sparse.save_npz(tmp_path / "long.npz", sparse.coo_array((10**12, 5)))
    np.savez(tmp_path / "many.npz", *[VIEW_B] * 65)
    for name in ("huge.h5", "long.npz", "many.npz"):
        with pytest.raises(InputError, match="limit"):
            read_views(tmp_path / name)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="GiB"):
        read_views(tmp_path / "many.npz")


@pytest.mark.parametrize(
    ("name", "message"), [("none.csv", "no such file"), (".", "directory"), ("a.docx", "format")]
)
def test_invalid_path_raises_input_error(tmp_path, name, message):
    (tmp_path / "a.docx").touch()
    with pytest.raises(InputError, match=message):
        read_views(tmp_path / name)
