"""The options for studies, from the command line and from `analyse`."""

import io
import json
import sys
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest

from mvcpipe import InputError, analyse
from mvcpipe.cli import main
from mvcpipe.cli.parser import build_parser
from mvcpipe.methods.base import Method
from mvcpipe.numerics.labels import compute_ari

CLASSES = np.arange(120) % 2
GENES = ["MT-CO1", *(f"ENSG{number:011}" for number in range(79))]
USER_MODULE = """
import numpy as np

class Threshold:
    def __init__(self, n_clusters, random_state, column=0):
        self.n_clusters, self.column = n_clusters + 0, column

    def fit(self, views):
        self.labels_ = np.where(views[0][:, self.column] > 0, 5, -1)
"""


@pytest.fixture
def counts(tmp_path, monkeypatch):
    """Two cell types, split into ctrl.csv and stim.csv in the working directory."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.poisson(rng.gamma(0.5, 8, (2, 80))[CLASSES]), columns=GENES)
    frame["MT-CO1"] = np.where(np.arange(120) % 12 == 0, 200, rng.poisson(3, 120))
    frame = frame.rename("c{}".format).rename_axis("cell")
    frame[:60].to_csv("ctrl.csv")
    frame[60:].to_csv("stim.csv")
    (tmp_path / "samples.csv").write_text("file,donor,lane\nctrl.csv,A,1\nstim.csv,B,1\n")
    return frame


def test_a_sample_sheet_is_clustered_subclustered_and_predicted(counts, tmp_path, capsys):
    options = ["--sample-sheet", "samples.csv", "--where", "mito_fraction<0.1"]
    assert main(["cluster", *options, "--batch", "lane", "--batch", "donor", "-k", "2"]) == 0
    labels = pd.read_csv("out/labels.csv", index_col=0)["cluster"]
    kept_mask = np.arange(120) % 12 > 0
    assert labels.index.tolist() == counts.index[kept_mask].tolist()
    assert compute_ari(labels.to_numpy(), CLASSES[kept_mask]) == 1
    assert json.loads((tmp_path / "out/settings.json").read_text())["batch"] == "donor+lane"
    assert '<th colspan="2">mito_fraction</th>' in (tmp_path / "out/report.html").read_text()

    assert main(["predict", "out", *options, "--batch", "donor", "--batch", "lane", "-o", "new.csv"]) == 0
    assert pd.read_csv("new.csv", index_col=0)["cluster"].equals(labels)

    capsys.readouterr()
    assert (
        main(["inspect", "ctrl.csv", "stim.csv", "--annotations", "out/labels.csv", "--where", "cluster=1"])
        == 0
    )
    assert f"Read {(labels == 1).sum()} sample(s) in 1 view(s)" in capsys.readouterr().out


def test_a_file_of_the_sheet_is_never_replaced(counts, tmp_path):
    (tmp_path / "ctrl.csv").rename("labels.csv")
    (tmp_path / "samples.csv").write_text("file\nlabels.csv\nstim.csv\n")
    with pytest.raises(InputError, match="is an input"):
        analyse(sample_sheet="samples.csv", out=".", overwrite=True)


def test_analyse_filters_objects_and_combines_their_batches(counts):
    frame = counts.assign(donor=np.repeat(list("ABC"), 40), lane=np.tile(list("xxyy"), 30))
    study = analyse([frame], 2, where=["donor!=C", "mito_fraction<0.1"], batch=["donor", "lane"])
    assert len(study.clusters) == 80 - 7
    assert set(study.data.annotations[study.data.batch]) == {"A+x", "A+y", "B+x", "B+y"}


def test_a_class_of_the_working_directory_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    (tmp_path / "user_threshold.py").write_text(USER_MODULE)
    x = np.random.default_rng(0).normal(size=(50, 3))
    np.save("x.npy", x)
    arguments = ["cluster", "x.npy", "--method", "user_threshold.Threshold"]

    assert main([*arguments, "-k", "2", "--set", "row=1"]) == main(arguments) == 1
    errors = capsys.readouterr().err
    assert "unexpected keyword argument 'row'" in errors
    assert "Specify it with -k" in errors
    assert main([*arguments, "-k", "2", "--set", "column=1"]) == 0
    assert pd.read_csv("out/labels.csv")["cluster"].tolist() == (x[:, 1] > 0).tolist()


@dataclass(eq=False, repr=False)
class NestedQuantiles(Method):
    view_weights: Any = None
    chooses_k: ClassVar[bool] = True

    def _fit(self, views, seed):
        self.embedding_ = views.arrays[0]
        self.n_clusters_, self.labels_ = 4, self.levels_[4]

    @property
    def levels_(self):
        ranks = self.embedding_[:, 0].argsort().argsort()
        return {k: ranks * k // len(ranks) for k in (2, 4, 8)}


def test_levels_and_view_weights_reach_the_output(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 3))
    study = analyse([x], method=NestedQuantiles, view_weights={"view1": 2}, refits=0, out=tmp_path)
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert labels.filter(like="cluster").nunique().to_dict() == {
        "cluster": 4,
        "cluster_k2": 2,
        "cluster_k4": 4,
        "cluster_k8": 8,
    }
    assert 'id="sankey"' in (tmp_path / "report.html").read_text()
    assert study.model.view_weights == {"view1": 2}


@pytest.mark.parametrize(("text", "expected"), [("2,0.5", [2, 0.5]), ("rna=2, a=b=1", {"rna": 2, "a=b": 1})])
def test_view_weights_are_parsed(text, expected):
    assert build_parser().parse_args(["cluster", "a.csv", "--view-weights", text]).view_weights == expected


def test_unencodable_names_are_escaped_on_standard_output(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("id,a,IFN-\u03b3\nx1,1.5,2.5\nx2,0.5,3.5\nx3,2.5,1.5\n", encoding="utf-8")
    buffer = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer, "cp1252"))
    assert main(["inspect", str(tmp_path / "a.csv")]) == 0
    assert rb"IFN-\u03b3" in buffer.getvalue()
