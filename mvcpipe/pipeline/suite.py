"""Builds the suite's jobs. One job fits many runs, as most fits take less time than the library imports."""

from collections.abc import Callable, Iterable
from itertools import batched
from typing import Any

from mvcpipe.datasets import catalogue
from mvcpipe.errors import InputError
from mvcpipe.pipeline.config import MISSING_VIEW_PROTOCOLS, PROTOCOLS
from mvcpipe.pipeline.job_graph import Job, JobGraph
from mvcpipe.pipeline.paths import SUITE_RUN_PATTERN, format_path


def build_suite_fits_job(graph: JobGraph, output_path: str, protocol: str, method: str, shard: str) -> Job:
    def format_run_path(dataset: str, seed: int) -> str:
        wildcards = {"protocol": protocol, "method": method, "dataset": dataset, "seed": seed}
        return format_path(graph.config["results"], SUITE_RUN_PATTERN, wildcards)

    shards = split_into_shards(graph, method, _list_suite_datasets(graph.config))
    if int(shard) >= len(shards):
        raise InputError(f"The suite has no part{shard}.json for {method}, which has {len(shards)} shards.")
    views_jobs = {dataset: graph.get_job("views", dataset=dataset) for dataset in shards[int(shard)]}
    seeds_by_protocol = graph.config["suite"]["seeds"]
    seeds = seeds_by_protocol.get(protocol) or seeds_by_protocol["others"]
    return build_shard_job(graph, output_path, method, protocol, views_jobs, seeds, format_run_path)


def build_shard_job(
    graph: JobGraph,
    output_path: str,
    method: str,
    protocol: str,
    views_jobs: dict[str, Job],
    seeds: list[int],
    format_run_path: Callable[[str, int], str],
) -> Job:
    """Build the job that fits `method` to the data sets of `views_jobs`. Each run has its own stamp."""
    module_name = graph.methods.get_module_name(method)
    fingerprint = graph.fingerprint_script("suite_fits", "mvcpipe.pipeline.suite_worker", module_name)
    fit_params = graph.methods.build_fit_params(method) | {"protocol": protocol}
    run_specs = []
    for dataset, views_job in views_jobs.items():
        for seed in seeds:
            run_path = format_run_path(dataset, seed)
            run_job = Job(run_path, fingerprint, fit_params | {"seed": seed}, [views_job])
            location = {"dataset": dataset, "views": views_job.output_path, "output": run_path}
            run_specs.append(run_job.params | location | {"code": fingerprint, "stamp": run_job.stamp})
    keep_stale_runs = any(method in graph.methods.grid_points[name] for name in graph.config["suite"]["keep"])
    return Job(
        output_path,
        fingerprint,
        {
            "run_specs": run_specs,
            "keep": keep_stale_runs,
            "python": graph.methods.entries[method].get("python"),
        },
        dependencies=list(views_jobs.values()),
        suite_run_paths=[spec["output"] for spec in run_specs],
    )


def build_suite_table_job(graph: JobGraph, output_path: str, suite: str) -> Job:
    title, entry_names, protocols = _get_table_definition(graph.config, suite)
    grid_points = {name: graph.methods.grid_points[name] for name in entry_names}
    methods = [method for points in grid_points.values() for method in points]
    if not methods:
        raise InputError(f"{suite}.csv has no methods. Give one `suite: true`, or list it in suite.ablation.")
    method_jobs = [
        (method, graph.get_job("suite_fits", protocol=protocol, method=method, shard=shard_index))
        for protocol in protocols
        for method in methods
        for shard_index in range(len(split_into_shards(graph, method, _list_suite_datasets(graph.config))))
    ]
    params = {
        "title": title,
        "manifests": [[method, job.output_path] for method, job in method_jobs],
        "best_view": [method for method in methods if graph.methods.entries[method].get("best_view")],
        "grids": {name: points for name, points in grid_points.items() if len(points) > 1},
    }
    return Job(output_path, graph.fingerprint_script("suite_table"), params, [job for _, job in method_jobs])


def _get_table_definition(config: dict[str, Any], table: str) -> tuple[str, list[str], list[str]]:
    """Return the table's title, the names of its method entries, and its protocols."""
    suite_config = config["suite"]
    suite_methods = [name for name, entry in config["methods"].items() if entry.get("suite")]
    protocols = PROTOCOLS if suite_config["protocols"] == "all" else suite_config["protocols"]
    match table:
        case "suite_ablation":
            return "The parts of the consensus method", suite_config["ablation"], protocols
        case "suite_missing":
            return "Missing views", suite_methods, ["complete", *MISSING_VIEW_PROTOCOLS]
    return "The suite", suite_methods, protocols


def split_into_shards(graph: JobGraph, method: str, datasets: Iterable[str]) -> list[tuple[str, ...]]:
    """Return the data sets of each job. A method that trains networks is slow enough for one job per set."""
    shard_size = 1 if graph.methods.uses_gpu(method) else graph.config["suite"]["sets_per_job"]
    return list(batched(datasets, shard_size, strict=False))


def _list_suite_datasets(config: dict[str, Any]) -> list[str]:
    catalogue_names = [name for name, entry in catalogue().items() if entry.get("suite", True)]
    user_names = [name for name, entry in config["datasets"].items() if entry.get("suite")]
    return list(dict.fromkeys([*(config["suite"]["datasets"] or catalogue_names), *user_names]))
