"""A small suite runs once, with a catalogue data set, user data sets, a grid, and a method that fails."""

import hashlib

import numpy as np
import pandas as pd
import pytest
import yaml

SPECIAL_CHARACTER_NAME = "a {x} <i>"
FAILING_METHOD_SOURCE = """
class Failing:
    def __init__(self, n_clusters, random_state):
        pass

    def fit(self, views):
        if (sample_count := len(views[0])) == 60:
            __import__("os")._exit(9)
        self.labels_ = np.arange(sample_count) % (3 if sample_count == 90 else 1 // 0)
"""
CONFIG = {
    "datasets": {
        SPECIAL_CHARACTER_NAME: {
            "files": ["{x} <i>.csv"],
            "id": "who",
            "drop": ["age"],
            "labels": "group",
            "kind": "measurements",
            "annotations": "about.csv",
            "n_clusters": 3,
            "suite": True,
        },
        "added": {"files": ["added.npz"], "n_clusters": 3},
    },
    "methods": {name: {"suite": False} for name in ("consensus", "careful-spectral", "snf")}
    | {"careful-kmeans": {"grid": {"restarts": [1, 2]}}, "<b> {y}": {"class": "mine.Failing", "suite": True}},
    "suite": {"datasets": ["public", "mine"], "seeds": {"complete": [0, 1]}},
}
TARGET = "results/suite.csv"
DISABLE_BASELINES = ["--config", "methods={careful-kmeans: {suite: false}, best-single-view: {suite: false}}"]


@pytest.fixture(scope="module")
def completed_checkout(create_checkout, blobs):
    checkout = create_checkout()
    directory = checkout.directory
    (directory / "mirror/public").mkdir(parents=True)
    for relative_path, cluster_size in {"mirror/public/public.npz": 20, "added.npz": 30}.items():
        views, classes = blobs((cluster_size,) * 3)
        np.savez(directory / relative_path, first=views[0], second=views[1], labels=classes)
    table = pd.DataFrame(views[0]).add_prefix("f")
    table = table.assign(who=np.arange(90) + 100, age=1e6 * (np.arange(90) % 2))
    table.to_csv(directory / "{x} <i>.csv", index=False)
    annotations = table[["who"]].assign(group=np.array(list("abc"))[classes])
    annotations[::-1].to_csv(directory / "about.csv", index=False)
    checksum = hashlib.sha256((directory / "mirror/public/public.npz").read_bytes()).hexdigest()
    catalogue_entry = {"n_clusters": 3, "address": "unused/", "files": {"public.npz": checksum}}
    checkout.append_text("mvcpipe/catalogue.yaml", yaml.dump({"public": catalogue_entry}))
    checkout.append_text("mine.py", FAILING_METHOD_SOURCE)
    (directory / "tiny.yaml").write_text(yaml.dump(CONFIG))
    checkout.output = checkout.run_workflow(TARGET, MVCPIPE_MIRROR="mirror", allow_tracebacks=True)
    return checkout


@pytest.fixture
def checkout(completed_checkout, tmp_path):
    return completed_checkout.copy_to(tmp_path / "copy")


def get_run_mtimes(checkout):
    return {path: path.stat().st_mtime_ns for path in checkout.directory.glob("results/suite/**/*.h5")}


def test_suite_table_has_one_row_per_run_and_marks_oracles(completed_checkout):
    scores = pd.read_csv(completed_checkout.directory / TARGET)
    assert ",".join(scores).startswith(
        "dataset,method,protocol,seed,acc,nmi,ari,purity,f_score,k,true_k,cpu_seconds"
    )
    assert len(scores) == 3 * 5 * 2 and not scores.duplicated(["dataset", "method", "seed"]).any()
    assert (scores.loc[scores["method"] == "careful-kmeans (restarts=2)", "acc"] == 100).sum() == 6
    oracle_methods = set(scores.loc[scores["chosen_with_labels"].notna(), "method"])
    assert oracle_methods == {"best-single-view", "careful-kmeans (best of grid)"}


def test_crash_or_exception_fails_only_its_run(completed_checkout):
    scores = pd.read_csv(completed_checkout.directory / TARGET)
    scores = scores.query("method == '<b> {y}' and seed == 1").set_index("dataset")
    assert dict(scores["status"]) == {"public": "failed", "mine": "failed", SPECIAL_CHARACTER_NAME: "ok"}
    assert "status 9" in scores.loc["public", "message"]
    assert "ZeroDivisionError" in scores.loc["mine", "message"]
    assert "4 fits failed" in completed_checkout.output
    page = (completed_checkout.directory / "results/suite.md").read_text()
    assert r"\<b\> {y} failed on mine: ZeroDivisionError" in page


def test_rerun_fits_only_added_dataset_and_deleted_run(checkout):
    deleted_path = next(path for path in get_run_mtimes(checkout) if "%7By%7D/a %7Bx" in path.as_posix())
    deleted_path.unlink()
    previous_mtimes = get_run_mtimes(checkout)
    checkout.replace_text("tiny.yaml", "  added:\n", "  added:\n    suite: true\n")
    checkout.run_workflow(TARGET, *DISABLE_BASELINES)
    written_paths = {path for path, _ in get_run_mtimes(checkout).items() - previous_mtimes.items()}
    assert deleted_path in written_paths
    assert [path.parent.name for path in written_paths - {deleted_path}] == ["added"] * 2


def test_code_edit_invalidates_runs_unless_listed_in_keep(checkout):
    previous_mtimes = get_run_mtimes(checkout)
    checkout.append_text("mine.py", "\nCHANGED = 1\n")
    assert checkout.count_pending_jobs(TARGET) == {"suite_fits": 1, "suite_table": 1}
    checkout.run_workflow(TARGET, *DISABLE_BASELINES, "suite={keep: ['<b> {y}']}")
    assert get_run_mtimes(checkout) == previous_mtimes
    assert "Kept from a run with other code" in (checkout.directory / "results/suite.summary.md").read_text()
