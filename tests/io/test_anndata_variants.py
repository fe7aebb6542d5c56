"""AnnData and MuData in Zarr, in earlier encodings and without `X`; and results written back to them."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest

import mvcpipe
from mvcpipe import read_views
from mvcpipe.errors import InputError

anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")

X = np.random.default_rng(0).normal(size=(30, 4)) + 10 * (np.arange(30) % 2)[:, None]
IDS = [f"c{i}" for i in range(30)]
WRITE_BACK_OPTIONS = {"method": "kmeans", "refits": 0, "write_back": True}


def create_adata():
    obs = pd.DataFrame({"cell_id": [f"x{i}" for i in range(30)], "tissue": ["u", "v"] * 15}, IDS)
    return anndata.AnnData(X, obs, pd.DataFrame(index=list("abcd")), layers={"doubled": 2 * X})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_store_is_read(tmp_path, assert_views_equal, zarr_format):
    import zarr

    anndata.io.write_elem(zarr.open_group(tmp_path / "cells", zarr_format=zarr_format), "/", create_adata())
    assert_views_equal(data := read_views(tmp_path / "cells"), X)
    assert (data.samples, data.features[0], data.annotations.tissue.iloc[1]) == (IDS, list("abcd"), "v")
    if zarr_format == 2:
        metadata = json.loads((path := tmp_path / "cells/obs/tissue/values/.zarray").read_text())
        path.write_text(json.dumps(metadata | {"filters": [*metadata["filters"], {"id": "pickle"}]}))
        with pytest.raises(InputError, match="values is pickled"):
            read_views(tmp_path / "cells")


@pytest.mark.filterwarnings("ignore")
def test_selector_applies_to_a_zarr_store(tmp_path, assert_views_equal):
    create_adata().write_zarr(path := tmp_path / "cells.zarr")
    assert_views_equal(read_views(f"{path}:doubled"), 2 * X)


def test_obs_column_gives_the_ids(tmp_path, assert_views_equal):
    (adata := create_adata()).write(path := tmp_path / "a.h5ad")
    pd.DataFrame(X, adata.obs.cell_id, list("efgh"))[::-1].to_csv(tmp_path / "b.csv")
    assert_views_equal(data := read_views([path, tmp_path / "b.csv"], id="cell_id"), X, X)
    assert data.samples == adata.obs.cell_id.tolist()
    mvcpipe.analyse(path, 2, id="cell_id", out=tmp_path / "out", **WRITE_BACK_OPTIONS)
    output = anndata.read_h5ad(tmp_path / "out/clustered.h5ad")
    assert list(output.obs) == ["cell_id", "tissue", "mvcpipe", "mvcpipe_confidence"]
    assert output.obs_names.tolist() == IDS and "doubled" in output.layers


@pytest.mark.filterwarnings("ignore")
def test_obs_column_of_one_modality_gives_the_ids_of_all(tmp_path, assert_views_equal):
    protein = anndata.AnnData(X[::-1], pd.DataFrame(index=IDS[::-1]))
    mudata.MuData({"gex": create_adata(), "prot": protein}).write(path := tmp_path / "a.h5mu")
    assert_views_equal(data := read_views(path, id="cell_id"), X, X)
    assert data.samples[:2] == ["x0", "x1"]


def test_anndata_0_6_is_read(tmp_path, assert_views_equal):
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        file["X"] = X
        file["obs"] = np.rec.fromarrays([np.array(IDS, "S"), np.arange(30) % 2], names="index,tissue")
        file["var"] = np.rec.fromarrays([np.array(list("abcd"), "S")], names="index")
        file["uns/tissue_categories"] = np.array(["u", "v"], "S")
    assert_views_equal(data := read_views(path), X)
    assert (data.samples, data.annotations.tissue.tolist()) == (IDS, ["u", "v"] * 15)


@pytest.mark.filterwarnings("ignore")
def test_modality_without_a_matrix_gives_annotations(tmp_path, assert_views_equal):
    receptors = anndata.AnnData(obs=pd.DataFrame({"clone": ["k"] * 10}, IDS[:10]))
    mudata.MuData({"gex": create_adata(), "airr": receptors}).write(path := tmp_path / "a.h5mu")
    assert_views_equal(data := read_views(path), X)
    assert data.annotations.clone.notna().sum() == 10


@pytest.mark.filterwarnings("ignore")
def test_hashtag_modality_is_a_view_only_if_selected(tmp_path):
    hashtags = anndata.AnnData(X[:, :2], pd.DataFrame(index=IDS))
    mudata.MuData({"hto": hashtags, "gex": create_adata()}).write(path := tmp_path / "a.h5mu")
    assert read_views(path).names == ["gex"]
    assert read_views([path, f"{path}:hto"]).names == ["gex", "hto"]


def test_write_back_keeps_the_encoding_of_anndata_0_7(tmp_path):
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        file["X"] = X
        for key, index in {"obs": IDS, "var": list("abcd")}.items():
            file.create_dataset(f"{key}/_index", data=index, dtype=h5py.string_dtype())
            file[key].attrs.update({"encoding-type": "dataframe", "encoding-version": "0.1.0"})
            file[key].attrs.update({"_index": "_index", "column-order": []})
    for source_path, output_name in ((path, "first"), (tmp_path / "first/clustered.h5ad", "second")):
        mvcpipe.analyse(source_path, 2, out=tmp_path / output_name, **WRITE_BACK_OPTIONS)
    with h5py.File(output_path := tmp_path / "second/clustered.h5ad") as file:
        assert file["obs"].attrs["encoding-version"] == "0.1.0" and not file["obs/_index"].attrs
        assert "categories" in file["obs/mvcpipe"].attrs
    with pytest.warns(Warning, match="without encoding metadata"):
        clusters = anndata.read_h5ad(output_path).obs.mvcpipe
    assert clusters.tolist() in (["0", "1"] * 15, ["1", "0"] * 15)


def test_write_back_renames_reserved_annotations(tmp_path):
    frame = pd.DataFrame(X, IDS, list("abcd")).assign(**dict.fromkeys(["_index", "a/b", "a_b"], "u"))
    frame.to_csv(path := tmp_path / "a.csv", index_label="id")
    mvcpipe.analyse(path, 2, out=tmp_path / "out", **WRITE_BACK_OPTIONS)
    assert list(anndata.read_h5ad(tmp_path / "out/clustered.h5ad").obs)[:3] == ["_index_", "a_b", "a_b_"]
    with h5py.File(tmp_path / "out/clustered.h5ad") as file:
        assert file["obs/_index"].attrs["encoding-type"] == "string-array"
