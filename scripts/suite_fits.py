import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from mvcpipe.errors import MvcpipeError
from mvcpipe.files import write_text
from mvcpipe.pipeline.job import EXIT_TEMPFAIL, is_output_current, run_job

snakemake: Any

INTERRUPT_STATUSES = (EXIT_TEMPFAIL, -signal.SIGINT, -signal.SIGTERM)


def run_worker(run_specs: list[dict[str, Any]], config: dict[str, Any], python: str) -> int:
    """Fit in a subprocess, so that a crash fails only one run. Return the exit status."""
    if not shutil.which(python):
        raise MvcpipeError(f"The method's `python`, {python}, is not an executable. Create that environment.")
    command = [python, "-m", "mvcpipe.pipeline.suite_worker"]
    pipes: dict[str, Any] = dict.fromkeys(["stdin", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, errors="replace", **pipes) as worker:
        assert worker.stdin and worker.stderr
        with worker.stdin:
            json.dump({"run_specs": run_specs, "config": config}, worker.stdin)
        sys.stderr.writelines(worker.stderr)
    return worker.returncode


def select_stale_runs(run_specs: list[dict[str, Any]], results_directory: str) -> list[dict[str, Any]]:
    return [
        spec for spec in run_specs if not is_output_current(results_directory, spec["output"], spec["stamp"])
    ]


with run_job(snakemake) as job:
    config = {key: snakemake.config[key] for key in ("results", "device", "checkpoint_seconds")}
    pending = select_stale_runs(job.params["run_specs"], config["results"])
    if job.params["keep"]:
        pending = [spec for spec in pending if not Path(spec["output"]).exists()]
    while pending:
        exit_status = run_worker(pending, config, job.params["python"] or sys.executable)
        pending = select_stale_runs(pending, config["results"])
        if pending and (exit_status in INTERRUPT_STATUSES or "crash" in pending[0]):
            raise MvcpipeError(
                f"The worker process stopped with status {exit_status}. Rerun the same command to resume."
            )
        if pending:  # the first pending run crashed the worker; the next worker records it as failed
            pending[0] = pending[0] | {"crash": f"The worker process exited with status {exit_status}."}
    write_text(snakemake.output[0], json.dumps(job.params["run_specs"], indent=1))
