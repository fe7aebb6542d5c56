"""Runs the study example of docs/workflow.md on synthetic patients."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from mvcpipe.analysis.output import OUTPUT_FILES
from mvcpipe.data.store import load_views

EXAMPLE_PATTERN = re.compile(r"```yaml\n(studies:.*?)```", re.DOTALL)


def test_study_rule_writes_all_outputs_and_tracks_inputs(create_checkout, blobs, request):
    mudata = pytest.importorskip("mudata")
    checkout, rng = create_checkout(), np.random.default_rng(0)
    views, classes = blobs((40, 40, 40))
    patient_ids = pd.Index([f"p{i}" for i in range(120)], name="patient")
    for name, view in zip(("genes", "proteins"), views, strict=True):
        pd.DataFrame(view, patient_ids).add_prefix(name[0]).to_csv(checkout.directory / f"{name}.csv")
    annotations = {"site": rng.choice(["x", "y"], 120), "months": rng.exponential(5.0**classes), "died": 1}
    pd.DataFrame(annotations, patient_ids).to_csv(checkout.directory / "clinical.csv")
    page_text = (request.config.rootpath / "docs/workflow.md").read_text()
    config = yaml.safe_load(EXAMPLE_PATTERN.search(page_text)[1])
    (checkout.directory / "tiny.yaml").write_text(yaml.dump(config))

    target = "results/studies/cohort/report.html"
    output_directory = (checkout.directory / target).parent
    checkout.run_workflow(target)
    assert {path.name for path in output_directory.iterdir()} == {*OUTPUT_FILES, "clustered.h5mu"}
    labels = pd.read_csv(output_directory / "labels.csv")
    assert pd.crosstab(classes, labels["cluster"]).max().tolist() == [40] * 3
    assert sorted(labels.filter(regex=r"\d$").nunique())[-1] == 5
    assert "months" in (output_directory / "associations.csv").read_text()
    assert mudata.read_h5mu(output_directory / "clustered.h5mu").n_obs == 120
    assert checkout.count_pending_jobs(target) == {}

    for edited_path in ("clinical.csv", "mvcpipe/io/read.py", "mvcpipe/io/objects.py"):
        original_text = (checkout.directory / edited_path).read_text()
        checkout.append_text(edited_path, "\nCHANGED = 1\n")
        assert checkout.count_pending_jobs(target) == {"study": 1}, edited_path
        (checkout.directory / edited_path).write_text(original_text)


def test_study_and_dataset_read_sample_sheet_and_track_its_files(create_checkout, blobs):
    checkout = create_checkout()
    table = pd.DataFrame(blobs((20, 20, 20))[0][0], [f"s{index}" for index in range(60)]).add_prefix("f")
    (directory := checkout.directory / "libraries").mkdir()
    for offset, name in enumerate(("a", "b")):
        table[offset::2].to_csv(directory / f"{name}.csv", index_label="sample")
    (directory / "sheet.csv").write_text("file,donor\na.csv,first\nb.csv,second\n")
    entry = {"sample_sheet": "libraries/sheet.csv", "where": "donor==second"}
    config = {
        "datasets": {"libraries": entry | {"n_clusters": 3}},
        "studies": {"libraries": entry | {"k": 3, "method": "kmeans", "refits": 0}},
    }
    (checkout.directory / "tiny.yaml").write_text(yaml.dump(config))
    targets = ["results/studies/libraries/report.html", "results/views/libraries.h5"]
    checkout.run_workflow(*targets)
    labels = pd.read_csv(checkout.directory / "results/studies/libraries/labels.csv")
    assert list(labels["sample"]) == list(table.index[1::2])
    assert len(load_views(checkout.directory / targets[1])[0]) == 30
    checkout.append_text("libraries/b.csv", "\n")
    assert checkout.count_pending_jobs(*targets) == {"study": 1, "views": 1}
