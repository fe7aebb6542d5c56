import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mvcpipe
from mvcpipe.evaluation.metrics import ari

FAST_OPTIONS = {"method": "kmeans", "refits": 0}


@pytest.fixture
def containers(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (rna_matrix, protein_matrix), true_labels = blobs(sizes=(30, 30, 30))
    obs = pd.DataFrame({"truth": true_labels}, [f"c{i}" for i in range(90)])
    rna = anndata.AnnData(
        sparse.csr_array(rna_matrix), obs, layers={"kept": rna_matrix}, uns={"mvcpipe_colors": ["red"]}
    )
    protein = anndata.AnnData(protein_matrix[::-1], obs[::-1][[]], pd.DataFrame(index=list("abcdefgh")))
    mdata = mudata.MuData({"rna": rna, "prot": protein})
    mdata.obs["truth"] = obs.truth
    return {"h5ad": rna, "h5mu": mdata}


def assert_has_results(container, key="mvcpipe"):
    assert ari(container.obs[key].cat.codes.to_numpy(), container.obs.truth.astype(int).to_numpy()) == 1
    assert container.obs[key].cat.categories.tolist() == ["0", "1", "2"]
    assert container.obs[f"{key}_confidence"].between(0.5, 1).all()
    assert container.obsm[f"X_{key}_map"].shape == (90, 2) and len(container.obsm[f"X_{key}"]) == 90
    assert f"{key}_colors" not in container.uns


@pytest.mark.parametrize("suffix", ["h5ad", "h5mu"])
def test_write_back_copies_input_without_modifying_it(containers, tmp_path, suffix):
    containers[suffix].write(source_path := tmp_path / f"cells.{suffix}")
    original_bytes = source_path.read_bytes()
    study = mvcpipe.analyse(source_path, [3, 2], out="out", write_back=True, **FAST_OPTIONS)
    assert_has_results(container := mudata.read(output_path := tmp_path / f"out/clustered.{suffix}"))
    assert source_path.read_bytes() == original_bytes
    assert "kept" in (container["rna"] if suffix == "h5mu" else container).layers
    assert container.obs.mvcpipe_k2.nunique() == 2
    assert np.array_equal(container.obsm["X_tsne"], study.map)
    with pytest.raises(mvcpipe.InputError, match="is an input"):
        mvcpipe.analyse(output_path, 3, out="out", write_back=True, overwrite=True, **FAST_OPTIONS)
    with pytest.warns(UserWarning, match="from an earlier run"):
        study.save("out", overwrite=True)


@pytest.mark.parametrize("file_names", [["a.csv"], ["a.csv", "b.csv"]])
def test_write_back_builds_container_from_csv_files(containers, file_names):
    rna, protein = containers["h5mu"].mod.values()
    rna.to_df().add_prefix("gene").to_csv("a.csv")
    protein.to_df()[10:].to_csv("b.csv")
    rna.obs.assign(**{"ER/PR": ["+", None, "-"] * 30}).to_csv("clinic.csv")
    mvcpipe.analyse(file_names, 3, annotations="clinic.csv", out="out", write_back=True, **FAST_OPTIONS)
    assert_has_results(
        container := mudata.read("out/clustered.h5ad" if len(file_names) == 1 else "out/clustered.h5mu")
    )
    assert container.obs.ER_PR.isna().sum() == 30
    if len(file_names) == 2:
        assert container["b"].shape == (80, 8)
        assert np.allclose(container["b"].X, protein[container["b"].obs_names].X)


@pytest.mark.parametrize("suffix", ["h5ad", "h5mu"])
def test_annotate_replaces_stale_results_and_preserves_existing_tsne(containers, suffix):
    container = containers[suffix]
    container.obsm["X_tsne"] = np.zeros((90, 2))
    mvcpipe.annotate(container, [4, 2], key="groups", **FAST_OPTIONS)
    mvcpipe.annotate(container, 3, key="groups", **FAST_OPTIONS)
    assert_has_results(container, "groups")
    assert "groups_k2" not in container.obs and not container.obsm["X_tsne"].any()
