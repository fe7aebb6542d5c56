"""A small workflow runs once. Each test then edits a copy of it, and checks which jobs would rerun."""

import os
import shutil

import pandas as pd
import pytest

from mvcpipe.data import archive

FIGURE_TARGETS = [
    f"results/figures/{name}.pdf" for name in ("figure4", "figure5", "figure6", "compute", "hub_dec")
]
TARGETS = ["results/table3.csv", "results/own.csv", FIGURE_TARGETS[0]]
DEMVC_JOBS = {"demvc": 1, "demvc-coo": 1, "demvc-plain": 1, "table": 1, "figure": 1}
USER_DATASET_JOBS = {"mixture": 1, "hub-dec": 1, "single-view": 1, "table": 1}


@pytest.fixture(scope="module")
def completed_checkout(create_checkout):
    checkout = create_checkout()
    checkout.output = checkout.run_workflow(
        *TARGETS, *FIGURE_TARGETS[1:], "--resources=gpu=1", CUDA_VISIBLE_DEVICES=""
    )
    return checkout


@pytest.fixture
def checkout(completed_checkout, tmp_path):
    return completed_checkout.copy_to(tmp_path / "copy")


def test_workflow_writes_table_log_and_figures(completed_checkout):
    directory = completed_checkout.directory
    table = pd.read_csv(directory / TARGETS[0])
    assert (
        ",".join(table) == "method,dataset,acc,acc_sd,nmi,nmi_sd,ari,ari_sd,seeds,schedule,"
        "published_acc,published_nmi,published_ari"
    )
    assert list(table["method"]) == ["Coo-V1", "Coo-V2", "Coo+SetC-V1", "Coo+SetC-V2", "DEMVC"]
    assert table["acc"].between(10, 100).all()
    assert completed_checkout.output.count("though gpu=1 was requested: training runs on the CPU") == 1
    assert (
        "stopped after 20 batches" in (directory / "results/logs/fit/tiny/demvc/digits/seed0.log").read_text()
    )
    assert all((directory / target).with_suffix(".png").stat().st_size > 10_000 for target in FIGURE_TARGETS)


def test_custom_table_reports_user_method_and_refusal(completed_checkout):
    table = pd.read_csv(completed_checkout.directory / TARGETS[1], index_col="method")
    assert table.loc["'=mixture", "acc"] == 100
    assert table.loc["Single view", "schedule"] == "refused: DEC takes at most 1 views, not 2."
    assert r"Mine \& 100\% ours" in (completed_checkout.directory / "results/own.tex").read_text()


def test_run_file_stores_provenance_and_history(completed_checkout):
    run = archive.load(completed_checkout.directory / "results/runs/tiny/demvc/digits/seed0.h5", "run")
    provenance, history = run["provenance"], run["history"]
    assert (provenance["seed"], provenance["settings"]["steps"], provenance["device"][:3]) == (0, 20, "cpu")
    assert provenance["code"] and provenance["seconds"] > 0 and "torch" in provenance["versions"]
    assert history["view_labels"].shape == (3, 2, 1797)
    assert history["loss"].shape == (3, 2) and history["agreement"].shape == (3,)


def test_comments_mtimes_and_hardware_trigger_no_rerun(checkout):
    checkout.replace_text("mvcpipe/training/loop.py", '"""', '# a comment\n"""Edited docstring. ')
    checkout.replace_text("scripts/fit.py", "snakemake: Any", "snakemake: Any  # a comment")
    checkout.replace_text("mvcpipe/methods/registry.py", '"consensus":', '"new": "new.New", "consensus":')
    for path in checkout.directory.rglob("*"):
        if not {"results", ".snakemake"} & set(path.parts):
            os.utime(path)
    options = ["--resources=gpu=0", "--config", "threads=2", "mirror=elsewhere"]
    assert checkout.count_pending_jobs(*TARGETS, *options) == {}


@pytest.mark.parametrize(
    ("edited_path", "expected_jobs"),
    [
        ("mvcpipe/evaluation/metrics.py", {"table": 2}),
        ("mvcpipe/evaluation/formatting.py", {"table": 2}),
        ("mvcpipe/evaluation/figures/style.py", {"figure": 1}),
        ("mvcpipe/papers/hub_dec.py", {"hub-dec": 1, "table": 1}),
        ("mvcpipe/papers/demvc.py", DEMVC_JOBS),
        ("mvcpipe/training/loop.py", DEMVC_JOBS | {"pretrain": 1, "single-view": 1, "table": 2}),
        ("mine.py", {"mixture": 1, "table": 1}),
        ("mine.npz", USER_DATASET_JOBS | {"views": 1}),
    ],
)
def test_file_edit_reruns_dependent_jobs_only(checkout, edited_path, expected_jobs):
    checkout.append_text(edited_path, "\nCHANGED = 1\n")
    assert checkout.count_pending_jobs(*TARGETS) == expected_jobs


def test_reader_edit_reruns_no_fit_on_recipe_datasets(checkout):
    for path in checkout.directory.glob("mvcpipe/io/**/*.py"):
        if path.name != "convert.py":
            checkout.append_text(path, "\nCHANGED = 1\n")
    assert checkout.count_pending_jobs(*TARGETS) == USER_DATASET_JOBS | {"views": 1}


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_jobs"),
    [
        ("demvc-coo: {settings: {", "demvc-coo: {settings: {gamma: 1e-2, ", {"demvc-coo": 1, "table": 1}),
        ("  single-view:", "  mixture: {seeds: [0, 1]}\n  single-view:", {"mixture": 1, "table": 1}),
        ("      hub-DEC:", "      k-means: {method: kmeans}\n      hub-DEC:", {"kmeans": 1, "table": 1}),
        ("    datasets: [mine]\n", "    datasets: [mine, digits]\n", USER_DATASET_JOBS),
    ],
)
def test_config_edit_reruns_dependent_jobs_only(checkout, old_text, new_text, expected_jobs):
    checkout.replace_text("tiny.yaml", old_text, new_text)
    assert checkout.count_pending_jobs(*TARGETS) == expected_jobs


def test_stamps_detect_stale_results_without_snakemake_metadata(checkout):
    shutil.rmtree(checkout.directory / ".snakemake")
    assert checkout.count_pending_jobs(*TARGETS) == {}
    checkout.replace_text("tiny.yaml", "demvc-coo: {settings: {steps: 20", "demvc-coo: {settings: {steps: 21")
    assert checkout.count_pending_jobs(*TARGETS) == {"demvc-coo": 1, "table": 1}


def test_schedule_change_preserves_existing_runs(checkout):
    output = checkout.run_workflow("-n", *TARGETS, "--config", "schedule=other")
    assert "results/runs/other/demvc/" in output
    assert "runs/tiny" not in "".join(line for line in output.splitlines() if "output:" in line)


def test_truncated_run_file_fails_table_job_with_message(checkout):
    run_path = checkout.directory / "results/runs/any/mixture/mine/seed0.h5"
    run_path.write_bytes(run_path.read_bytes()[:2000])
    assert "seed0.h5 is damaged" in checkout.run_workflow(TARGETS[1], expect_failure=True)
    assert not (checkout.directory / TARGETS[1]).exists()


def test_report_includes_figure_captions(checkout):
    checkout.run_workflow(*TARGETS, "--report", "report.html")
    assert "Input images, and their" in (checkout.directory / "report.html").read_text()
