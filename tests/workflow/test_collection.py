"""A collection runs once from a sheet, with a refused data set and a peer in another environment."""

import sys

import numpy as np
import pandas as pd
import pytest
import yaml

from mvcpipe import JoinedWard, read_views
from mvcpipe.data import archive

SHEET = """name,group,files,options,k,labels
own {x},tables,data.csv,,3,
flat,tables,flat.csv,--drop noise --annotations about.csv,3,species
unsupported,other,flat.csv,--no-such-option,3,species
excluded,unused,missing.csv,,3,
"""
CONFIG = {
    "collections": {
        "mine": {
            "sheet": "sets/sets.csv",
            "groups": ["tables", "other"],
            "methods": ["kmeans"],
            "peers": ["ward"],
            "seeds": [0, 1],
        }
    },
    "methods": {"ward": {"python": "./python.sh"}},
}
TARGET = "results/collections/mine/scores.csv"


@pytest.fixture(scope="module")
def checkout(create_checkout, blobs):
    checkout = create_checkout()
    directory = checkout.directory / "sets"
    (directory / "own {x}").mkdir(parents=True)
    (directory / "sets.csv").write_text(SHEET)
    views, classes = blobs((20, 20, 20))
    sample_ids = pd.Index([f"s{index}" for index in range(60)], name="sample")
    table = pd.DataFrame(views[0], sample_ids).add_prefix("f")
    species = pd.Series(np.array(list("abc"))[classes], sample_ids, name="species")[::-1]
    table.to_csv(directory / "own {x}/data.csv")
    table.assign(noise=np.random.default_rng(0).normal(size=60)).to_csv(directory / "flat.csv")
    species.to_csv(directory / "own {x}/truth.csv")
    species.to_csv(directory / "about.csv")
    (checkout.directory / "python.sh").write_text(f'#!/bin/sh\ntouch started\nexec {sys.executable} "$@"\n')
    (checkout.directory / "python.sh").chmod(0o755)
    (checkout.directory / "tiny.yaml").write_text(yaml.dump(CONFIG))
    checkout.run_workflow(TARGET)
    return checkout


def test_scores_cover_selected_groups_and_refusal_scores_zero(checkout):
    scores = pd.read_csv(checkout.directory / TARGET)
    assert len(scores) == 3 * 2 * 2
    assert dict(scores.groupby("dataset")["ari"].mean()) == {"own {x}": 100, "flat": 100, "unsupported": 0}
    summary = (checkout.directory / "results/collections/mine/summary.md").read_text()
    assert "| all sets (3) | 66.7 / 66.7 | 66.7 / 66.7 |" in summary
    assert "kmeans, ward refused on unsupported: unrecognized arguments: --no-such-option" in summary


def test_run_equals_direct_fit_and_uses_configured_interpreter(checkout):
    run = archive.load(checkout.directory / "results/collections/mine/runs/ward/flat/seed0.h5", "run")
    expected_labels = JoinedWard(3).fit_predict(
        read_views(checkout.directory / "sets/flat.csv", drop="noise")
    )
    np.testing.assert_array_equal(run["labels"], expected_labels)
    assert (checkout.directory / "started").exists()


def test_edit_of_file_in_options_invalidates_only_its_dataset(checkout, tmp_path):
    copy = checkout.copy_to(tmp_path / "copy")
    copy.append_text("sets/about.csv", "\n")
    expected_jobs = {"collection_views": 1, "collection_fits": 2, "collection_table": 1}
    assert copy.count_pending_jobs(TARGET) == expected_jobs


def test_unknown_group_is_refused_with_hint(checkout):
    arguments = ("--config", "collections={mine: {groups: [table]}}")
    assert "Did you mean 'tables'?" in checkout.run_workflow(TARGET, *arguments, expect_failure=True)
