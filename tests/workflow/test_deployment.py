"""The schedulers' requests and the conda environment."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT_DIRECTORY = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    ("scheduler", "submit_output", "expected_command"),
    [
        ("pbs", "12.server", "qdel 12.server 12.server"),
        ("sge", "12", "qdel 12 12"),
        ("lsf", "Job <12> is submitted to queue <q1>.", "bkill 12 12"),
    ],
)
def test_generic_profile_cancels_jobs_by_id(tmp_path, scheduler, submit_output, expected_command):
    for executable in ("qdel", "bkill"):
        (tmp_path / executable).write_text(f'#!/bin/sh\necho {executable} "$@"\n')
        (tmp_path / executable).chmod(0o755)
    profile_directory = ROOT_DIRECTORY / "profiles/generic"
    profile = yaml.safe_load((profile_directory / "config.yaml").read_text())
    command = [profile_directory / profile["cluster-generic-cancel-cmd"], submit_output, submit_output]
    environment = os.environ | {"MVCPIPE_SCHEDULER": scheduler, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert subprocess.check_output(command, env=environment, text=True).strip() == expected_command


def test_only_gpu_jobs_are_submitted_with_gpu_model(create_checkout):
    checkout = create_checkout()
    checkout.append_text("mine.py", "Mixture.uses_gpu = True\n")
    checkout.run_workflow("results/views/mine.h5")
    (checkout.directory / "submit.sh").write_text("sed -n 's/^# properties = //p' $1 >> jobs.jsonl; exit 1")
    checkout.run_workflow(
        *("results/runs/tiny/mixture/mine/seed0.h5", "results/runs/any/kmeans/mine/seed0.h5"),
        "results/views/added.h5",
        *("--profile=profiles/generic", "--cluster-generic-submit-cmd=sh submit.sh"),
        *("--default-resources=gpu_model=a100", "--retries=0", "--keep-going"),
        *("--config", "datasets={added: {files: [mine.npz], n_clusters: 3}}"),
        expect_failure=True,
    )
    jobs = map(json.loads, (checkout.directory / "jobs.jsonl").read_text().splitlines())
    gpu_models = {
        job["wildcards"].get("method", job["rule"]): job["resources"].get("gpu_model") for job in jobs
    }
    assert gpu_models == {"mixture": "a100", "kmeans": None, "views": None}


def test_conda_environment_has_every_requirement_of_jobs():
    project = tomllib.loads((ROOT_DIRECTORY / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("singlecell", "formats", "umap")]
    requirements = set(project["dependencies"]).union(*extras)
    environment = yaml.safe_load((ROOT_DIRECTORY / "envs/mvcpipe.yaml").read_text())
    missing_names = {
        entry.partition(">")[0] for entry in requirements - set(environment["dependencies"][-1]["pip"])
    }
    assert missing_names == {"jsonschema", "pygments", "snakemake"}  # only the main process needs these
