"""Builds each rule's job from the config: its dependencies, its params and the fingerprint of its code.

The parameters of a `build_*_job` function after `output_path` are the rule's wildcards.
"""

from pathlib import Path
from typing import Any

from mvcpipe import datasets
from mvcpipe.errors import InputError
from mvcpipe.pipeline import collection
from mvcpipe.pipeline.config import READ_OPTION_KEYS, SUITE_TABLES, check_name, get_dataset_names
from mvcpipe.pipeline.declarations import PRETRAINER_CLASS_PATH
from mvcpipe.pipeline.job_graph import Job, JobGraph
from mvcpipe.pipeline.methods import check_settings
from mvcpipe.pipeline.paths import DOWNLOAD_PATTERN
from mvcpipe.pipeline.suite import build_suite_fits_job, build_suite_table_job
from mvcpipe.pipeline.user_files import compute_file_signature, list_user_files


def create_job_graph(config: dict[str, Any], root_directory: Path) -> JobGraph:
    return JobGraph(
        config,
        root_directory,
        builders={
            "views": build_views_job,
            "pretrain": build_pretrain_job,
            "fit": build_fit_job,
            "table": build_table_job,
            "hub_runs": build_hub_runs_job,
            "hub_table": build_hub_table_job,
            "suite_fits": build_suite_fits_job,
            "suite_table": build_suite_table_job,
            "collection_views": collection.build_collection_views_job,
            "collection_fits": collection.build_collection_fits_job,
            "collection_table": collection.build_collection_table_job,
            "figure": build_figure_job,
            "study": build_study_job,
        },
    )


def build_views_job(graph: JobGraph, output_path: str, dataset: str) -> Job:
    entry, download_paths, user_files = _resolve_dataset(graph.config, dataset, "the target")
    if "files" in entry:
        fingerprint = graph.fingerprint_script("views", "mvcpipe.io.read", include_reader=True)
    else:
        fingerprint = graph.fingerprint_script("views", "mvcpipe.data.recipes")
    params = {key: value for key, value in entry.items() if key not in READ_OPTION_KEYS}
    params["reading"] = {key: entry[key] for key in READ_OPTION_KEYS if key in entry}
    return Job(output_path, fingerprint, params, download_paths=download_paths, user_files=user_files)


def build_pretrain_job(
    graph: JobGraph, output_path: str, schedule: str, pretraining: str, dataset: str, seed: str
) -> Job:
    _check_schedule(schedule, graph.config["schedule"])
    check_name(pretraining, graph.config["pretrainings"], "pretraining", "the target")
    settings = graph.config["pretrainings"][pretraining]
    check_settings(settings, PRETRAINER_CLASS_PATH, f"pretrainings.{pretraining}")
    params = {"settings": settings, "seed": int(seed), "precision": graph.config["precision"]}
    views_job = graph.get_job("views", dataset=dataset)
    return Job(output_path, graph.fingerprint_script("pretrain"), params, [views_job])


def build_fit_job(
    graph: JobGraph, output_path: str, schedule: str, method: str, dataset: str, seed: str
) -> Job:
    _check_schedule(schedule, _get_schedule(graph, method))
    dependencies = [graph.get_job("views", dataset=dataset)]
    if pretraining := graph.methods.entries[method].get("pretraining"):
        pretrain_job = graph.get_job(
            "pretrain", schedule=graph.config["schedule"], pretraining=pretraining, dataset=dataset, seed=seed
        )
        dependencies.append(pretrain_job)
    params = graph.methods.build_fit_params(method) | {"seed": int(seed)}
    fingerprint = graph.fingerprint_script("fit", graph.methods.get_module_name(method))
    return Job(output_path, fingerprint, params, dependencies)


def build_table_job(graph: JobGraph, output_path: str, table: str) -> Job:
    entry = graph.config["tables"][table]
    run_groups, dependencies = _collect_table_runs(graph, entry)
    params = {
        "run_groups": run_groups,
        "published": compute_file_signature(graph.published_scores_path),
        "table": table,
        "title": entry["title"],
        "note": entry.get("note", ""),
        "detailed": entry.get("detailed", False),
    }
    return Job(output_path, graph.fingerprint_script("table"), params, dependencies)


def build_hub_runs_job(graph: JobGraph, output_path: str, dataset: str) -> Job:
    params = {key: graph.config["hub_experiment"][key] for key in ("seeds", "settings")}
    views_job = graph.get_job("views", dataset=dataset)
    return Job(output_path, graph.fingerprint_script("hub_runs"), params, [views_job])


def build_hub_table_job(graph: JobGraph, output_path: str) -> Job:
    jobs_by_dataset = {
        dataset: [graph.get_job("views", dataset=dataset), graph.get_job("hub_runs", dataset=dataset)]
        for dataset in graph.config["hub_experiment"]["datasets"] or graph.config["datasets"]
    }
    # A list of pairs, as params_json sorts dictionary keys and the table keeps the config's order.
    input_paths = [[dataset, [job.output_path for job in jobs]] for dataset, jobs in jobs_by_dataset.items()]
    dependencies = [job for jobs in jobs_by_dataset.values() for job in jobs]
    return Job(output_path, graph.fingerprint_script("hub_table"), {"files": input_paths}, dependencies)


def build_figure_job(graph: JobGraph, output_path: str, figure: str) -> Job:
    entry = graph.config["figures"][figure]
    dependencies = [_get_table_job(graph, table) for table in entry.get("tables", [])]
    table_paths = [job.output_path for job in dependencies]
    run_groups = []
    for dataset in entry.get("datasets", []):
        for label, method in entry["methods"].items():
            seeds = _get_seeds(graph, method)[:1]
            run_group, jobs = _build_run_group(graph, label, {"method": method}, dataset, seeds)
            run_groups.append(run_group)
            dependencies += jobs
    module_name = f"mvcpipe.evaluation.figures.{entry['draw']}"
    params = {"module": module_name, "tables": table_paths, "run_groups": run_groups}
    return Job(output_path, graph.fingerprint_script("figure", module_name), params, dependencies)


def build_study_job(graph: JobGraph, output_path: str, study: str) -> Job:
    check_name(study, graph.config["studies"], "study", "the target")
    options = dict(graph.config["studies"][study])
    download_paths: list[str] = []
    if dataset := options.pop("dataset", None):
        entry, download_paths, _ = _resolve_dataset(graph.config, dataset, f"studies.{study}")
        if "files" not in entry:
            raise InputError(f"Config error in studies.{study}: the data set {dataset} has no `files`.")
        options = {key: entry[key] for key in ("files", *READ_OPTION_KEYS) if key in entry} | options
    options.setdefault("files", [])  # a sample sheet lists them instead
    user_files = list_user_files(options, study, download_paths)
    method = options.get("method", "consensus")
    params = graph.methods.build_fit_params(method)
    options |= {"method": graph.methods.entries[method]["class"], "settings": params.pop("settings")}
    params |= {"files": options.pop("files"), "options": options}
    fingerprint = graph.fingerprint_script(
        "study", graph.methods.get_module_name(method), include_reader=True
    )
    return Job(output_path, fingerprint, params, download_paths=download_paths, user_files=user_files)


def _resolve_dataset(
    config: dict[str, Any], dataset: str, location: str
) -> tuple[dict[str, Any], list[str], list[Path]]:
    """Return the data set's config or catalogue entry, its download paths, and the user's files."""
    check_name(dataset, get_dataset_names(config), "data set", location)
    if entry := config["datasets"].get(dataset):
        entry = {key: value for key, value in entry.items() if key != "suite"}
        if "sample_sheet" in entry:
            entry["files"] = []
        if "files" in entry:
            return entry, [], list_user_files(entry, dataset)
    else:
        entry = datasets.get_read_options(dataset, f"{config['downloads']}/{dataset}")
        entry |= {"n_clusters": datasets.catalogue()[dataset]["n_clusters"], "sources": [dataset]}
    checksums = {source: config["sources"][source]["files"] for source in entry.get("sources", [])}
    download_paths = [
        f"{config['downloads']}/{DOWNLOAD_PATTERN.format(source=source, file=file_name)}"
        for source in checksums
        for file_name in checksums[source]
    ]
    return entry | {"content": checksums}, download_paths, []


def _get_table_job(graph: JobGraph, table: str) -> Job:
    if table == "hub_dec":
        return graph.get_job("hub_table")
    if table in SUITE_TABLES:
        return graph.get_job("suite_table", suite=table)
    return graph.get_job("table", table=table)


def _collect_table_runs(graph: JobGraph, entry: dict[str, Any]) -> tuple[list[dict[str, Any]], list[Job]]:
    """Return a run group per row and data set of a table's config entry, and the jobs that they need."""
    dataset_names = [
        name for name in entry["datasets"] or graph.config["datasets"] if name not in entry.get("without", [])
    ]
    rows = {
        label + grid_point.removeprefix(row["method"]): row | {"method": grid_point}
        for label, row in entry["rows"].items()
        for grid_point in (graph.methods.grid_points[row["method"]] if row else [])
    }
    run_groups = []
    jobs_by_output: dict[str, Job] = {}
    for label, row in rows.items():
        for dataset in dataset_names:
            if dataset in (row.get("datasets") or dataset_names):
                run_group, jobs = _build_run_group(
                    graph, label, row, dataset, _get_seeds(graph, row["method"])
                )
                run_groups.append(run_group)
                jobs_by_output |= {job.output_path: job for job in jobs}
    return run_groups, list(jobs_by_output.values())


def _build_run_group(
    graph: JobGraph, label: str, row: dict[str, Any], dataset: str, seeds: list[int]
) -> tuple[dict[str, Any], list[Job]]:
    """A run group lists the runs of one method on one data set, one per seed. Also return their jobs."""
    schedule = _get_schedule(graph, row["method"])
    views_job = graph.get_job("views", dataset=dataset)
    fit_jobs = [
        graph.get_job("fit", schedule=schedule, method=row["method"], dataset=dataset, seed=seed)
        for seed in seeds
    ]
    run_group = {
        "method": label,
        "dataset": dataset,
        "view": row.get("view"),
        "schedule": schedule,
        "views": views_job.output_path,
        "runs": [job.output_path for job in fit_jobs],
    }
    return run_group, [views_job, *fit_jobs]


def _get_seeds(graph: JobGraph, method: str) -> list[int]:
    check_name(method, graph.methods.entries, "method", "figures")
    return graph.methods.entries[method].get("seeds") or graph.config["seeds"]


def _get_schedule(graph: JobGraph, method: str) -> str:
    """A method that trains no network has the schedule `any`, so that all schedules share its runs."""
    return graph.config["schedule"] if graph.methods.uses_gpu(method) else "any"


def _check_schedule(requested: str, expected: str) -> None:
    if requested != expected:
        raise InputError(f"The target has the schedule {requested!r}, but the config requires {expected!r}.")
