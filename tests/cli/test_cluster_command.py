import io
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from mvcpipe import load
from mvcpipe.analysis import embedding_2d
from mvcpipe.analysis.output import OUTPUT_FILES
from mvcpipe.cli import main
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.rivals.joined import JoinedKMeans

SAMPLE_IDS = ["007", "<b>x</b>", "=1+1", "-5", "a,b", *(f"s{i}" for i in range(5, 300))]
DEFAULT_COMMAND = ["cluster", "rna.csv", "protein.csv", "-k", "3"]
KMEANS_COMMAND = [*DEFAULT_COMMAND, "--method", "kmeans"]


@pytest.fixture(autouse=True)
def inputs(blobs, tmp_path, monkeypatch):
    """Write rna.csv and protein.csv to the working directory. Return both tables and the true labels."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(embedding_2d.LANDMARK_COUNTS, "tsne", 20)
    views, true_labels = blobs()
    frames = [
        pd.DataFrame(x, SAMPLE_IDS).add_prefix(prefix)
        for x, prefix in zip(views, ("gene", "cd"), strict=True)
    ]
    frames[0].to_csv("rna.csv")
    frames[1][::-1].to_csv("protein.csv")
    return SimpleNamespace(rna=frames[0], protein=frames[1], true_labels=true_labels)


def read_table(path):
    return pd.read_csv(path, dtype={"sample": str})


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def test_default_run_selects_k_and_writes_all_outputs(inputs, tmp_path, capsys):
    assert main(["cluster", "rna.csv", "protein.csv"]) == 0
    stdout, output_directory = capsys.readouterr().out, tmp_path / "out"
    assert stdout.index("300 × 20 features") < stdout.index("by ID") < stdout.index("Selected k = 3")
    assert set(read_directory(output_directory)) == set(OUTPUT_FILES)
    labels = read_table(output_directory / "labels.csv")
    level_columns = [f"cluster_k{k}" for k in load(output_directory / "model.h5").levels_]
    assert list(labels) == ["sample", "cluster", "confidence", *level_columns]
    assert labels["cluster_k3"].equals(labels["cluster"])
    assert labels["sample"].tolist() == [*SAMPLE_IDS[:2], "'=1+1", *SAMPLE_IDS[3:]]
    assert accuracy(inputs.true_labels, labels.cluster) == 1
    assert labels.confidence.between(0.5, 1).all()
    assert "kind measurements" in stdout and "The clustering is firm." in stdout
    assert read_table(output_directory / "map.csv")["sample"].equals(labels["sample"])
    assert len(read_table(output_directory / "markers.csv")) == 3 * (20 + 8)
    assert len(np.load(output_directory / "embedding.npy")) == 300
    settings = json.loads((output_directory / "settings.json").read_text())
    assert (settings["method"], settings["clusters"]) == ("consensus", 3)
    assert {"mvcpipe", "torch"} < set(settings["versions"])
    html = (output_directory / "report.html").read_text()
    assert "Selection of k = 3" in html and "Silhouette" in html and "The clustering is firm." in html


def test_noise_is_reported_as_no_structure(tmp_path, capsys):
    np.savez("noise.npz", *np.random.default_rng(0).normal(size=(2, 300, 10)))
    assert main(["cluster", "noise.npz"]) == 0
    assert "No structure was found" in capsys.readouterr().out
    assert "No structure was found" in (tmp_path / "out/report.html").read_text()


def test_output_is_deterministic_and_independent_of_labels(inputs, tmp_path, capsys):
    np.save("true.npy", inputs.true_labels)
    np.save("shuffled.npy", np.random.default_rng(1).permutation(inputs.true_labels))
    options_by_run = {
        "a": [],
        "b": [],
        "true": ["--labels", "true.npy"],
        "shuffled": ["--labels", "shuffled.npy"],
    }
    for name, options in options_by_run.items():
        assert main([*DEFAULT_COMMAND, "--refits", "0", "-o", name, *options]) == 0
    assert capsys.readouterr().out.count("Accuracy 100.0%") == 1
    assert read_directory(tmp_path / "a") == read_directory(tmp_path / "b")
    assert len({read_directory(tmp_path / name)["labels.csv"] for name in options_by_run}) == 1


def test_missing_view_is_reported(inputs, capsys):
    inputs.protein[50:].to_csv("protein.csv")
    assert main(DEFAULT_COMMAND) == 0
    assert "50 of 300 samples have a missing view" in capsys.readouterr().out
    assert accuracy(inputs.true_labels, read_table("out/labels.csv").cluster) == 1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["-k", "1"], "at least 2"),
        (["-k", "301"], "301 clusters from 300 samples"),
        (["--method", "best"], "Unknown method"),
        (["--method", "pathlib.Path"], "not a class with a method `fit`"),
        (["--set", "depth=3"], "no hyperparameter 'depth'"),
        (["--set", "restarts=many"], "takes a value like 10"),
        (["--set", "restarts=null"], "failed with --set restarts=null"),
        (["-k", "3,301"], "301 clusters from 300 samples"),
        (["--survival", "days,dead"], "days"),
        (["--batch", "donor"], "donor"),
        (["--seed", "-1"], "seed"),
        (["--labels", "none.csv"], "none.csv"),
        (["-o", "rna.csv"], "not a writable directory"),
    ],
)
def test_invalid_option_prints_one_line_and_writes_no_file(tmp_path, capsys, options, expected_message):
    assert main(KMEANS_COMMAND + options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("mvcpipe: error:") and expected_message in line
    assert {path.name for path in tmp_path.iterdir()} == {"rna.csv", "protein.csv"}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [(["-k", "3,x"], "comma-separated integers"), (["--device", "tpu"], "not 'tpu'")],
)
def test_malformed_option_exits_with_usage_error(capsys, options, expected_message):
    with pytest.raises(SystemExit, match="2"):
        main(KMEANS_COMMAND + options)
    assert expected_message in capsys.readouterr().err


def test_method_without_k_selection_requires_k(capsys):
    assert main(["cluster", "rna.csv", "--method", "kmeans"]) == 1
    assert "-k" in capsys.readouterr().err


def test_existing_output_requires_overwrite(tmp_path, capsys):
    (output_directory := tmp_path / "out").mkdir()
    (output_directory / "notes.txt").write_text("mine")
    (output_directory / "labels.csv").write_text("older")
    assert main(KMEANS_COMMAND) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*KMEANS_COMMAND, "--overwrite", "--labels", "out/labels.csv"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert read_directory(output_directory) == {"notes.txt": b"mine", "labels.csv": b"older"}
    assert main([*KMEANS_COMMAND, "--overwrite"]) == 0
    assert {path.name for path in output_directory.iterdir()} == {"notes.txt", *OUTPUT_FILES}
    assert len(read_table(output_directory / "labels.csv")) == 300


@pytest.mark.parametrize(
    ("failure", "exit_status"), [(OSError(28, "No space left"), 1), (KeyboardInterrupt, 130)]
)
def test_failed_write_leaves_no_files(tmp_path, monkeypatch, failure, exit_status):
    def raise_failure(self, path):
        raise failure

    monkeypatch.setattr(JoinedKMeans, "save", raise_failure)
    assert main(KMEANS_COMMAND) == exit_status
    assert {path.name for path in tmp_path.iterdir()} == {"rna.csv", "protein.csv"}


def test_empty_clusters_produce_warning(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("mvcpipe.rivals.joined.find_nearest_centroid", lambda x, _: np.zeros(len(x), int))
    assert main(KMEANS_COMMAND) == 0
    assert "Warning: 2 of 3 clusters are empty" in capsys.readouterr().out
    assert "2 of 3 clusters are empty" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("method", ["kmeans", "consensus"])
def test_predict_aligns_views_and_rejects_schema_mismatches(inputs, capsys, method):
    rna, protein = inputs.rna, inputs.protein
    assert main([*KMEANS_COMMAND, "--method", method, "--refits", "0"]) == 0
    fitted_labels = read_table("out/labels.csv")

    def run_predict(*frames):
        names = [f"new{index}.csv" if frame is not None else "-" for index, frame in enumerate(frames)]
        for name, frame in zip(names, frames, strict=True):
            if frame is not None:
                frame.to_csv(name)
        return main(["predict", "out", *names, "-o", "new.csv", "--overwrite"])

    for frames in [
        (rna, protein),
        (rna[:1], protein[:1]),
        (rna.iloc[:, ::-1], protein),
        (protein, rna),
        (rna[:1].T, protein[:1].T),
        (rna[:20].T, protein[:20].T),
        (rna, protein[50:]),
        (rna, None),
        (protein,),
    ]:
        assert run_predict(*frames) == 0
        predicted = read_table("new.csv")
        assert len(predicted) in (1, 20, 300)
        assert predicted[["sample", "cluster"]].equals(fitted_labels[["sample", "cluster"]][: len(predicted)])
    for frames, expected_message in [
        ((rna, protein.iloc[:, :7]), "protein has 7 features per sample, but the model was fitted on 8"),
        ((rna, protein.assign(extra=0.5)), "protein has 9 features"),
        ((rna.rename(columns={"gene3": "other"}), protein), "rna lacks the column 'gene3'"),
        ((rna, protein, protein.add_prefix("other_")), "has 2 view(s) (rna, protein), but got 3"),
    ]:
        assert run_predict(*frames) == 1
        assert expected_message in capsys.readouterr().err
    assert main(["predict", "out", "rna.csv", "-o", "new.csv"]) == 1
    assert main(["predict", "out/model.h5", "rna.csv", "protein.csv"]) == 0
    assert read_table(io.StringIO(capsys.readouterr().out)).cluster.equals(fitted_labels.cluster)


def test_deep_method_on_images_logs_progress_and_stop_reason(tmp_path, capsys):
    np.save("images.npy", np.random.default_rng(0).integers(256, size=(64, 30, 45, 3), dtype=np.uint8))
    short_training_options = [f"--set={name}=2" for name in ("pretrain_steps", "steps", "turn", "restarts")]
    assert (
        main(
            [
                "cluster",
                "images.npy",
                "-k",
                "2",
                "--method",
                "demvc",
                "--device",
                "cpu",
                *short_training_options,
            ]
        )
        == 0
    )
    stderr = capsys.readouterr().err
    assert "100%" in stderr and "stopped after 2 batches" in stderr and "refit 1 of 1" in stderr
    assert "data:image/png" in (tmp_path / "out/report.html").read_text()


def test_predict_rejects_transductive_method(capsys):
    assert main([*KMEANS_COMMAND, "--method", "spectral", "--refits", "0"]) == 0
    assert main(["predict", "out", "rna.csv", "protein.csv"]) == 1
    assert "cannot assign new samples" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["kmeans", "consensus"])
def test_multiple_k_write_one_column_each_with_first_as_primary(inputs, method):
    assert main([*KMEANS_COMMAND, "-k", "3,2,5", "--method", method, "--refits", "0"]) == 0
    labels = read_table("out/labels.csv")
    assert labels.iloc[:, 3:].nunique().to_dict() == {"cluster_k3": 3, "cluster_k2": 2, "cluster_k5": 5}
    assert labels.cluster.equals(labels.cluster_k3) and accuracy(inputs.true_labels, labels.cluster) == 1
    assert read_table("out/markers.csv").cluster.max() == 2
    assert main(["predict", "out", "rna.csv", "protein.csv", "-o", "new.csv"]) == 0
    assert read_table("new.csv").cluster.equals(labels.cluster)


@pytest.mark.parametrize(("column", "expects_warning"), [("seq batch", True), ("cell_type", False)])
def test_batch_effect_produces_warning(inputs, tmp_path, capsys, column, expects_warning):
    pd.DataFrame({column: [f"x{label}" for label in inputs.true_labels]}, SAMPLE_IDS).to_csv("cells.csv")
    assert main([*KMEANS_COMMAND, "--annotations", "cells.csv", "--refits", "0"]) == 0
    assert ("pass --batch 'seq batch' and --method consensus" in capsys.readouterr().out) == expects_warning
    assert ("--batch" in (tmp_path / "out/report.html").read_text()) == expects_warning


def test_survival_columns_are_excluded_from_features(inputs, capsys):
    status = np.where(np.arange(300) % 4, "1:DECEASED", "0:LIVING")
    inputs.rna.assign(months=np.arange(300) % 7 + 5.5 * inputs.true_labels, status=status).to_csv("rna.csv")
    assert main([*KMEANS_COMMAND, "--survival", "months,status", "--refits", "0"]) == 0
    assert "from 225 events in 300 samples" in capsys.readouterr().out
    assert "months" not in set(read_table("out/markers.csv").feature)
    assert read_table("out/associations.csv").set_index("test").p["log-rank"] < 1e-6


def test_inspect_applies_read_options_and_writes_no_file(tmp_path, capsys):
    assert (
        main(["inspect", "rna.csv", "protein.csv", "--drop", "gene0", "cd1", "--kind", "measurements"]) == 0
    )
    stdout = capsys.readouterr().out
    assert "300 × 19 features, kind measurements" in stdout and "Features of protein: cd0, cd2" in stdout
    assert "Annotation gene0: 300 value(s)" in stdout
    assert len(list(tmp_path.iterdir())) == 2


def test_commands_ignore_broken_pipe_and_skip_unneeded_imports(tmp_path):
    script = "import sys; from mvcpipe.cli import main; code = main()\n"
    script += "print(*sys.modules, file=open('imported', 'w'), flush=True); sys.exit(code)"
    heavy_modules = {"torch", "matplotlib", "anndata", "sklearn.cluster", "sklearn.metrics"}
    for arguments, unneeded_modules in [
        (DEFAULT_COMMAND, heavy_modules),
        (["predict", "out", "rna.csv", "protein.csv"], heavy_modules | {"scipy.stats"}),
        (["inspect", "rna.csv", "protein.csv"], heavy_modules | {"scipy.stats"}),
    ]:
        command = [sys.executable, "-c", script, *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            process.stdout.close()
        assert process.returncode == 0
        assert not unneeded_modules & set((tmp_path / "imported").read_text().split())
    assert set(read_directory(tmp_path / "out")) == set(OUTPUT_FILES)


@pytest.mark.parametrize("arguments", [[], ["cluster"], ["run"]])
def test_help_imports_no_heavy_library(arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mvcpipe", *arguments, "--help"],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0 and "usage: mvcpipe" in process.stdout
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert not imported_modules & {"numpy", "torch", "snakemake"}
