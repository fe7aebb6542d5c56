"""Runs the shell and Python code blocks of the user guide and the tutorials."""

import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from mvcpipe.cli import main
from mvcpipe.evaluation.metrics import ari

DOCS_DIRECTORY = Path(__file__).resolve().parents[2] / "docs"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_code_blocks(page_name):
    """Skip the blocks that import scanpy, unless it is installed."""
    namespace = {}
    for language, code in re.findall(
        r"```(sh|python)\n(.*?)```", (DOCS_DIRECTORY / page_name).read_text(), re.DOTALL
    ):
        if language == "sh":
            for program, *arguments in map(shlex.split, code.replace("\\\n", " ").splitlines()):
                assert program == "mvcpipe" and main(arguments) == 0, arguments
        elif "import scanpy" not in code or find_spec("scanpy"):
            exec(code, namespace)
    return namespace


def test_user_guide_assigns_new_batch_to_correct_clusters(blobs):
    views, true_labels = blobs(sizes=(80, 80, 80))
    rng, sample_ids, sites = np.random.default_rng(0), [f"s{i}" for i in range(240)], np.arange(240) // 80
    annotations = {"site": np.array(list("ABC"))[sites], "months": rng.exponential(9, 240)}
    tables = {
        "samples": pd.DataFrame(annotations | {"status": rng.choice(["Dead", "Alive"], 240)}, sample_ids)
    }
    for name, x in zip(("rna", "protein"), views, strict=True):
        tables[name] = pd.DataFrame(x + rng.normal(size=(3, x.shape[1]))[sites], sample_ids).add_prefix(name)
    for name, table in tables.items():
        table[:160].to_csv(f"{name}.csv")
        table[160:].to_csv(f"new_{name}.csv")
    run_code_blocks("your-data.md")
    all_labels = pd.concat(map(pd.read_csv, ["study/labels.csv", "predicted.csv"]))
    assert ari(true_labels, all_labels.cluster.to_numpy()) == 1


def test_libraries_page_subclusters_one_cluster():
    rng, genes = np.random.default_rng(0), ["MT-CO1", *(f"G{i}" for i in range(99))]
    means = rng.gamma(0.5, 8, (3, 100)) * (np.arange(100) > 0)
    for name in ("ctrl", "stim"):
        Path(name).mkdir()
        io.mmwrite(f"{name}/matrix.mtx", sparse.coo_array(rng.poisson(means[np.arange(90) % 3]).T))
        Path(name, "barcodes.tsv").write_text("\n".join(f"{name}{i}" for i in range(90)))
        Path(name, "features.tsv").write_text("\n".join(f"{gene}\t{gene}" for gene in genes))
    Path("samples.csv").write_text("sample,path,donor,lane\nctrl,ctrl,A,1\nstim,stim,B,1\n")
    run_code_blocks("libraries.md")
    labels = pd.read_csv("out/labels.csv")
    assert ari(np.arange(180) % 3, labels.cluster.to_numpy()) == 1
    assert (
        pd.read_csv("cluster1/labels.csv")["sample"].tolist()
        == labels["sample"][labels.cluster == 1].tolist()
    )


@pytest.fixture
def download_mirror(shared, tmp_path, monkeypatch):
    shutil.copytree(shared / "raw/COREAD", tmp_path / "mirror/COREAD")
    (tmp_path / "mirror/CITE-seq-demo").mkdir()
    shutil.copy(shared / "real/citeseq_demo.h5mu", tmp_path / "mirror/CITE-seq-demo")
    monkeypatch.setenv("MVCPIPE_MIRROR", str(tmp_path / "mirror"))


@pytest.mark.shared
def test_cells_tutorial_finds_canonical_markers(download_mirror):
    run_code_blocks("tutorial-cells.md")
    top_markers = pd.read_csv("cells/markers.csv").query("view == 'rna' and rank <= 5")
    assert {"NKG7", "S100A8", "CD79B"} <= set(top_markers.feature)
    assert pd.read_csv("cells/associations.csv", index_col=0).strength["rna_annotations"] > 0.8


@pytest.mark.shared
def test_clinical_tutorial_finds_msi_association_but_no_survival_difference(download_mirror):
    run_code_blocks("tutorial-clinical.md")
    adjusted_p_values = pd.read_csv("tumours/associations.csv", index_col=0).p_adjusted
    assert adjusted_p_values["msi"] < 1e-6 and adjusted_p_values["osMo,osStat"] > 0.05
