"""Builds the jobs of a collection: a suite whose labelled data sets are listed in a sheet."""

from pathlib import Path
from typing import Any

from mvcpipe.errors import InputError
from mvcpipe.pipeline.collection_sheet import SheetRow, read_collection_sheet, resolve_path
from mvcpipe.pipeline.config import UNCHANGED_PROTOCOL, check_name
from mvcpipe.pipeline.job_graph import Job, JobGraph
from mvcpipe.pipeline.paths import COLLECTION_RUN_PATTERN, format_path
from mvcpipe.pipeline.suite import build_shard_job, split_into_shards
from mvcpipe.pipeline.user_files import list_user_files


def build_collection_views_job(graph: JobGraph, output_path: str, collection: str, dataset: str) -> Job:
    rows = _select_rows(graph, collection)
    check_name(dataset, rows, "data set", f"collections.{collection}")
    row = rows[dataset]
    # Only the job parses the options, so any value that names a file counts as an input.
    option_paths = [Path(resolve_path(token.rpartition("=")[2], row.directories)) for token in row.options]
    user_files = list_user_files({"files": row.files, "labels": row.labels}, dataset)
    user_files += [path for path in option_paths if path.is_file()]
    params = {key: value for key, value in row._asdict().items() if key != "group"}
    fingerprint = graph.fingerprint_script("collection_views", include_reader=True)
    return Job(output_path, fingerprint, params, user_files=user_files)


def build_collection_fits_job(
    graph: JobGraph, output_path: str, collection: str, method: str, shard: str
) -> Job:
    def format_run_path(dataset: str, seed: int) -> str:
        wildcards = {"collection": collection, "method": method, "dataset": dataset, "seed": seed}
        return format_path(graph.config["results"], COLLECTION_RUN_PATTERN, wildcards)

    shards = split_into_shards(graph, method, _select_rows(graph, collection))
    if int(shard) >= len(shards):
        raise InputError(
            f"{collection} has no part{shard}.json for {method}, which has {len(shards)} shards."
        )
    views_jobs = {
        dataset: graph.get_job("collection_views", collection=collection, dataset=dataset)
        for dataset in shards[int(shard)]
    }
    seeds = _get_entry(graph, collection)["seeds"]
    return build_shard_job(graph, output_path, method, UNCHANGED_PROTOCOL, views_jobs, seeds, format_run_path)


def build_collection_table_job(graph: JobGraph, output_path: str, collection: str) -> Job:
    entry, rows = _get_entry(graph, collection), _select_rows(graph, collection)
    methods, peers = (
        [point for name in entry[key] for point in graph.methods.grid_points[name]]
        for key in ("methods", "peers")
    )
    method_jobs = [
        (method, graph.get_job("collection_fits", collection=collection, method=method, shard=shard_index))
        for method in dict.fromkeys(methods + peers)
        for shard_index in range(len(split_into_shards(graph, method, rows)))
    ]
    if not method_jobs:
        raise InputError(f"Config error in collections.{collection}: `methods` and `peers` are both empty.")
    params = {
        "title": collection,
        "manifests": [[method, job.output_path] for method, job in method_jobs],
        "groups": {name: row.group for name, row in rows.items()},
        "peers": peers,
    }
    fingerprint = graph.fingerprint_script("collection_table")
    return Job(output_path, fingerprint, params, [job for _, job in method_jobs])


def _get_entry(graph: JobGraph, collection: str) -> dict[str, Any]:
    check_name(collection, graph.config["collections"], "collection", "the target")
    return graph.config["collections"][collection]


def _select_rows(graph: JobGraph, collection: str) -> dict[str, SheetRow]:
    """Return the sheet's rows that are in the collection's `groups`, by name."""
    entry = _get_entry(graph, collection)
    rows = read_collection_sheet(entry["sheet"])
    sheet_groups = {row.group for row in rows.values()}
    for group in entry["groups"] or []:
        check_name(group, sheet_groups, "group", f"collections.{collection}.groups")
    return {name: row for name, row in rows.items() if row.group in (entry["groups"] or sheet_groups)}
