import json
import os
import re
import sys
import time
from urllib.parse import unquote

if (ROOT_DIRECTORY / "mvcpipe").is_dir():
    # A checkout runs its own package, also in conda environments, which cannot see an editable install.
    sys.path.insert(0, str(ROOT_DIRECTORY))
    os.environ.update(
        PYTHONPATH=os.pathsep.join(filter(None, [str(ROOT_DIRECTORY), os.getenv("PYTHONPATH")]))
    )

from mvcpipe.errors import MvcpipeError
from mvcpipe.pipeline import gpus
from mvcpipe.pipeline.config import PROTOCOLS, SUITE_TABLES, validate_config
from mvcpipe.pipeline.job import is_output_current
from mvcpipe.pipeline.paths import DOWNLOAD_PATTERN, OUTPUT_PATTERNS, format_output_path, get_stamp_path
from mvcpipe.pipeline.plan import create_job_graph
from mvcpipe.training.runtime import count_usable_cores


def exit_on_user_error(function, *args, **kwargs):
    """Call `function`. On an error in the user's config or code, log it without a traceback and exit."""
    try:
        return function(*args, **kwargs)
    except (MvcpipeError, SyntaxError) as error:
        logger.error(f"Error: {error}")
        raise SystemExit(1) from None


config.update(exit_on_user_error(validate_config, config, ROOT_DIRECTORY / "config" / "schema.yaml"))
JOB_GRAPH = create_job_graph(config, ROOT_DIRECTORY)
# Not a rule input, as moving the checkout would then rerun the tables.
config["published"] = str(JOB_GRAPH.published_scores_path)
RESULTS_DIRECTORY = config["results"]
OUTPUTS = {name: [f"<results>/{path}" for path in paths] for name, paths in OUTPUT_PATTERNS.items()}
CONDA_ENVIRONMENT = str(ROOT_DIRECTORY / "envs" / "mvcpipe.yaml")
THREAD_COUNT = min(config["threads"], count_usable_cores()) if workflow.is_main_process else config["threads"]

# On a cluster, the scheduler assigns GPUs. Local jobs lock slots on the visible devices.
REQUESTED_GPU_COUNT = workflow.global_resources.get("gpu").value
VISIBLE_DEVICES = [] if workflow.remote_exec else gpus.list_visible_devices()[:REQUESTED_GPU_COUNT]
USES_HOST_TORCH = not workflow.deployment_settings.deployment_method  # a conda environment has its own build
IS_CPU_ONLY_BUILD = (
    bool(VISIBLE_DEVICES or REQUESTED_GPU_COUNT) and USES_HOST_TORCH and gpus.is_torch_cpu_only()
)
config["devices"] = [] if IS_CPU_ONLY_BUILD else VISIBLE_DEVICES
config["device"] = "cpu" if REQUESTED_GPU_COUNT == 0 else "auto"
workflow.register_resource("gpu_slots", len(config["devices"]) * config["jobs_per_gpu"])

# Snakemake's record of job params is lost with .snakemake/, so each result has its own stamp file. A job
# whose stamp is stale gets this file, which is newer than any result, as an input that is not ancient.
RERUN_SENTINEL = Path(".snakemake/now")
if workflow.is_main_process or not RERUN_SENTINEL.exists():
    RERUN_SENTINEL.parent.mkdir(exist_ok=True)
    RERUN_SENTINEL.write_text(str(time.time_ns()))


pathvars:
    results=RESULTS_DIRECTORY,
    downloads=config["downloads"],


wildcard_constraints:
    seed=r"0|[1-9]\d*",
    dataset="[^/]+",
    method="[^/]+",
    schedule="[^/]+",
    study="[^/]+",
    collection="[^/]+",
    table="|".join(config["tables"]),
    figure="|".join(config["figures"]),


onstart:
    if IS_CPU_ONLY_BUILD or not (config["devices"] or workflow.non_local_exec):
        logger.warning(gpus.format_no_gpu_warning(REQUESTED_GPU_COUNT, IS_CPU_ONLY_BUILD))
    if workflow.dag_settings.forceall:  # the suite's run files are not rule outputs
        for run_path in JOB_GRAPH.list_suite_run_paths():
            get_stamp_path(RESULTS_DIRECTORY, run_path).unlink(missing_ok=True)


def list_targets(rule_name, wildcard, values):
    return [format_output_path(RESULTS_DIRECTORY, rule_name, **{wildcard: value}) for value in values]


def get_job(rule_name, wildcards):
    values = {name: unquote(value) for name, value in wildcards.items()}
    return exit_on_user_error(JOB_GRAPH.get_job, rule_name, **values)


def make_input_function(rule_name):
    def list_inputs(wildcards):
        job = get_job(rule_name, wildcards)
        has_suite_runs = all(map(os.path.isfile, job.suite_run_paths))
        is_current = has_suite_runs and is_output_current(RESULTS_DIRECTORY, job.output_path, job.stamp)
        dependency_paths = dict.fromkeys(dependency.output_path for dependency in job.dependencies)
        sentinel = ancient(str(RERUN_SENTINEL)) if is_current else str(RERUN_SENTINEL)
        return [*dependency_paths, *map(ancient, job.download_paths), sentinel]

    return list_inputs


def make_params_function(rule_name):
    return lambda wildcards: get_job(rule_name, wildcards).params_json


def is_training_job(wildcards):
    if "study" in wildcards.keys():
        return "precision" in get_job("study", wildcards).params
    if "method" in wildcards.keys():
        return exit_on_user_error(JOB_GRAPH.methods.uses_gpu, unquote(wildcards.method))
    return True


def count_cluster_gpus(wildcards):
    is_cluster_job = workflow.non_local_exec or workflow.remote_exec
    return int(is_training_job(wildcards) and bool(REQUESTED_GPU_COUNT) and is_cluster_job)


def restrict_gpu_model(workflow_rule):
    """Clear `gpu_model` in the rule's CPU jobs, for which Slurm's executor would request `--gpus=MODEL:0`."""
    gpu_model, gpu_count = workflow_rule.resources.get("gpu_model"), workflow_rule.resources.get("gpu")

    def get_gpu_model(wildcards, **arguments):
        uses_gpu = gpu_count.evaluate(wildcards, **arguments).value
        return gpu_model.evaluate(wildcards, **arguments).value if uses_gpu else None

    if "gpu_model" in workflow_rule.resources.keys():
        workflow_rule.resources["gpu_model"] = get_gpu_model


def count_local_gpu_slots(wildcards):
    return int(is_training_job(wildcards) and bool(config["devices"]) and not workflow.non_local_exec)


def scale_resource(base, per_input_mb, rule_name=None):
    """Scale a resource by input size, and double it on each retry. `rule_name` adds the job's user files."""

    def compute_amount(wildcards, input, attempt):
        user_file_size_mb = get_job(rule_name, wildcards).user_file_size_mb if rule_name else 0
        return int(base + per_input_mb * (input.size_mb + user_file_size_mb)) * 2 ** (attempt - 1)

    return compute_amount
