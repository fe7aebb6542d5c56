"""The workflow's output paths. The rules and the job graph both read them from here."""

import re
from collections.abc import Mapping
from pathlib import Path

_STUDY_FILES = [
    "report.html",
    "labels.csv",
    "markers.csv",
    "associations.csv",
    "map.csv",
    "embedding.npy",
    "model.h5",
    "settings.json",
]
OUTPUT_PATTERNS = {
    "views": ["views/{dataset}.h5"],
    "pretrain": ["pretrained/{schedule}/{pretraining}/{dataset}/seed{seed}.h5"],
    "fit": ["runs/{schedule}/{method}/{dataset}/seed{seed}.h5"],
    "table": ["{table}.csv", "{table}.seeds.csv", "{table}.md", "{table}.tex"],
    "hub_runs": ["hub_dec/{dataset}.h5"],
    "hub_table": ["hub_dec.csv", "hub_dec.md"],
    "suite_fits": ["suite/{protocol}/{method}/part{shard}.json"],
    "suite_table": ["{suite}.csv", "{suite}.md", "{suite}.summary.md", "{suite}.tex", "{suite}.ranks.csv"],
    "collection_views": ["collections/{collection}/views/{dataset}.h5"],
    "collection_fits": ["collections/{collection}/runs/{method}/part{shard}.json"],
    "collection_table": [
        f"collections/{{collection}}/{name}"
        for name in ("scores.csv", "groups.csv", "scores.md", "summary.md")
    ],
    "figure": ["figures/{figure}.pdf", "figures/{figure}.png"],
    "study": [f"studies/{{study}}/{name}" for name in _STUDY_FILES],
}
"""Each rule's outputs, relative to the results directory. The stamp belongs to the first, primary one."""
SUITE_RUN_PATTERN = "suite/{protocol}/{method}/{dataset}/seed{seed}.h5"
COLLECTION_RUN_PATTERN = "collections/{collection}/runs/{method}/{dataset}/seed{seed}.h5"
"""These two are not rule outputs, as Snakemake deletes a job's outputs before it reruns the job."""
DOWNLOAD_PATTERN = "{source}/{file}"
"""Relative to the downloads directory."""


def format_output_path(results_directory: str, rule: str, **wildcards: object) -> str:
    """Return the primary output of `rule` for the unescaped `wildcards`."""
    return format_path(results_directory, OUTPUT_PATTERNS[rule][0], wildcards)


def format_path(directory: str, pattern: str, wildcards: Mapping[str, object]) -> str:
    escaped = {name: escape_path_component(str(value)) for name, value in wildcards.items()}
    return f"{directory}/{pattern.format_map(escaped)}"


def escape_path_component(name: str) -> str:
    """Percent-encode the characters that are special to Snakemake or to a file system."""
    return re.sub(r'[%{}<>/\\:*?"|]', lambda match: f"%{ord(match[0]):02X}", name)


def get_stamp_path(results_directory: str, output_path: str) -> Path:
    return Path(results_directory, ".stamps", Path(output_path).relative_to(results_directory))


def get_checkpoint_directory(results_directory: str, output_path: str) -> Path:
    return Path(results_directory, ".checkpoints", Path(output_path).relative_to(results_directory))
