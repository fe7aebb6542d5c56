import os
import signal
import subprocess
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from mvcpipe import runtime
from mvcpipe.data import archive
from mvcpipe.data.store import load_views
from mvcpipe.papers.autoencoding import Autoencoding


@pytest.fixture(scope="module")
def checkout(create_checkout):
    return create_checkout()


def test_workflow_passes_snakemake_lint(checkout):
    assert "good condition" in checkout.run_workflow("--lint")


@pytest.mark.parametrize(
    ("config", "expected_message"),
    [
        ("seed=[1]", "unknown key 'seed'. Did you mean 'seeds'?"),
        ("methods={demvc: {settings: {gama: 1}}}", "unknown setting 'gama'. Did you mean 'gamma'?"),
        ("methods={demvc: {class: mine.Missing}}", "Cannot import the class mine.Missing"),
        ("datasets={digits: {files: [missing.csv]}}", "missing.csv, which does not exist"),
    ],
)
def test_config_error_names_invalid_value(checkout, config, expected_message):
    output = checkout.run_workflow("results/table3.csv", "-n", "--config", config, expect_failure=True)
    assert expected_message in output


def test_failed_download_reports_mirror_path_and_writes_no_file(checkout):
    config = "sources={usps: {addresses: []}}"
    output = checkout.run_workflow(
        "downloads/usps/zip.test.gz", "--config", config, expect_failure=True, MVCPIPE_MIRROR="nowhere"
    )
    assert "DIR/usps/zip.test.gz" in output
    assert not list(checkout.directory.glob("downloads/usps/*"))


def test_resume_after_sigkill_matches_uninterrupted_run(checkout):
    target = "results/pretrained/tiny/conv/digits/seed0.h5"
    arguments = [
        target,
        "--resources=gpu=0",
        "--config",
        "checkpoint_seconds=0.1",
        "pretrainings={conv: {pretrain_steps: 200}}",
    ]
    command = checkout.build_command(*arguments)
    process = subprocess.Popen(
        command, cwd=checkout.directory, start_new_session=True, stderr=subprocess.DEVNULL
    )
    # A file in a hidden staging directory is not yet a checkpoint.
    while not list(checkout.directory.glob("results/.checkpoints/**/[!.]*/phase0.h5")):
        assert process.poll() is None
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "--unlock" in checkout.run_workflow(*arguments, expect_failure=True)
    checkout.run_workflow("--unlock")
    assert "resumed at batch" in checkout.run_workflow(*arguments)
    dataset = load_views(checkout.directory / "results/views/digits.h5")[0]
    with threadpool_limits(1), runtime(device="cpu"):
        expected_weights = Autoencoding(2, pretrain_steps=200).pretrain(dataset)
    np.testing.assert_equal(archive.load(checkout.directory / target, "weights")["weights"], expected_weights)


@pytest.mark.parametrize(
    ("scheduler", "expected_options"),
    [("pbs", "ngpus=1 -l walltime=2:00:00"), ("sge", "h_rt=2:00:00,gpu=1"), ("lsf", "-W 2:00 -gpu num=1")],
)
def test_generic_profile_requests_job_resources(checkout, tmp_path, scheduler, expected_options):
    for executable in ("qsub", "bsub"):
        (tmp_path / executable).write_text('#!/bin/sh\necho "$@"\n')
        (tmp_path / executable).chmod(0o755)
    job_script = tmp_path / "job.sh"
    job_script.write_text(
        '#!/bin/sh\n# properties = {"threads": 1, "resources": {"mem_mb": 10, "runtime": 120, "gpu": 1}}\n'
    )
    environment = os.environ | {"MVCPIPE_SCHEDULER": scheduler, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    submit_script = checkout.directory / "profiles/generic/submit.py"
    output = subprocess.check_output([submit_script, job_script], env=environment, text=True)
    assert f"{expected_options} {job_script}" in output


@pytest.fixture
def gpu_environment(tmp_path):
    """Environment variables that select a stub nvidia-smi with three GPUs, and a stub torch/version.py."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf '0\\n1\\n2\\n'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/version.py").write_text("cuda = '13.2'")
    return {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "PYTHONPATH": str(tmp_path),
        "TMPDIR": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "2,1",
    }


def test_gpu_is_assigned_only_to_training_jobs_with_cuda_build(create_checkout, gpu_environment, tmp_path):
    checkout = create_checkout()
    probe_source = "import os\nprint('devices', repr(os.environ['CUDA_VISIBLE_DEVICES']))\n"
    checkout.append_text("mine.py", f"Mixture.uses_gpu = True\n{probe_source}")
    gpu_target, cpu_target = (
        "results/runs/tiny/mixture/mine/seed0.h5",
        "results/runs/any/kmeans/mine/seed0.h5",
    )
    output = checkout.run_workflow(gpu_target, cpu_target, "--resources=gpu=1", **gpu_environment)
    assert "devices '2'\n" in output and "on the CPU" not in output
    assert (output.count("gpu_slots=1,"), output.count("gpu_slots=0,")) == (1, 1)
    assert "gpu_slots=1" not in checkout.run_workflow(
        gpu_target, "-nf", "--resources=gpu=0", **gpu_environment
    )

    (tmp_path / "torch/version.py").write_text("cuda = None")
    output = checkout.run_workflow(gpu_target, "-f", "--resources=gpu=1", **gpu_environment)
    assert output.count("built without CUDA, though gpu=1 was requested") == 1 and "devices ''\n" in output
