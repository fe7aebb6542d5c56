"""Validates and normalizes the workflow's config."""

import contextlib
import difflib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from mvcpipe.datasets import catalogue
from mvcpipe.errors import InputError

NUMERIC_KEYS = {
    "settings",
    "grid",
    "options",
    "pretrainings",
    "seeds",
    "seed",
    "n_clusters",
    "k",
    "refits",
    "view",
    "view_weights",
    "threads",
    "jobs_per_gpu",
    "sets_per_job",
}
"""Strings at any depth under these keys are parsed as numbers or booleans where possible."""
BOOLEAN_KEYS = {"suite", "best_view", "detailed", "write_back"}
READ_OPTION_KEYS = [
    *("sample_sheet", "combine", "where", "labels", "orientation", "annotations"),
    *("id", "drop", "categorical", "kind", "batch"),
]
"""The keys of a data set or study entry that are passed to `read_views`."""
MISSING_VIEW_PROTOCOLS = [f"missing-{percent}" for percent in (10, 30, 50, 70)]
PROTOCOLS = ["complete", "k-unknown", *MISSING_VIEW_PROTOCOLS, "noise", "mispaired"]
UNCHANGED_PROTOCOL = "unchanged"
"""The protocol of collections: the samples keep their order, as in `mvcpipe cluster`."""
COLLECTION_DEFAULTS = {
    "groups": None,
    "methods": ["consensus"],
    "peers": ["kmeans-2000", "gmm", "ward"],
    "seeds": [0, 1, 2],
}
SUITE_TABLES = ["suite", "suite_missing", "suite_ablation"]
"""The tables that are computed from suite runs."""


def validate_config(config: dict[str, Any], schema_path: Path) -> dict[str, Any]:
    """Return `config` with numeric strings parsed, the collections' defaults, and the catalogue's sources."""
    config = _parse_scalars(config)
    _check_schema(config, schema_path)
    _check_methods(config)
    _check_tables(config)
    _check_suite(config)
    for name, study in config["studies"].items():
        check_name(study.get("method", "consensus"), config["methods"], "method", f"studies.{name}")
    collections = {name: COLLECTION_DEFAULTS | entry for name, entry in config["collections"].items()}
    for name, entry in collections.items():
        for method in entry["methods"] + entry["peers"]:
            check_name(method, config["methods"], "method", f"collections.{name}")
    catalogue_sources = {
        name: {"addresses": [entry["address"]], "files": entry["files"]}
        for name, entry in catalogue().items()
    }
    return config | {"sources": catalogue_sources | config["sources"], "collections": collections}


def get_dataset_names(config: dict[str, Any]) -> set[str]:
    return config["datasets"].keys() | catalogue().keys()


def check_name(name: str, valid_names: Collection[str], category: str, location: str) -> None:
    """Raise `InputError`, with the closest match as a hint, unless `name` is in `valid_names`."""
    if name not in valid_names:
        matches = difflib.get_close_matches(str(name), list(valid_names), 1)
        hint = (
            f"Did you mean {matches[0]!r}?" if matches else f"Valid names: {', '.join(sorted(valid_names))}."
        )
        raise InputError(f"Config error in {location}: unknown {category} {name!r}. {hint}")


def _check_schema(config: dict[str, Any], schema_path: Path) -> None:
    validator = Draft202012Validator(yaml.load(schema_path.read_text(), yaml.CSafeLoader))
    if error := best_match(validator.iter_errors(config)):
        location = ".".join(map(str, error.absolute_path)) or "the top level"
        if error.validator == "additionalProperties":
            for key in error.instance:
                check_name(key, error.schema["properties"], "key", location)
        raise InputError(f"Config error in {location}: {error.message}.")


def _check_methods(config: dict[str, Any]) -> None:
    for name, entry in config["methods"].items():
        if pretraining := entry.get("pretraining"):
            check_name(pretraining, config["pretrainings"], "pretraining", f"methods.{name}")
            for key in entry.get("settings", {}) | (entry.get("grid") or {}):
                if key.startswith("pretrain_"):
                    raise InputError(
                        f"Config error in methods.{name}: set {key} in pretrainings.{pretraining}."
                    )


def _check_tables(config: dict[str, Any]) -> None:
    for name, table in config["tables"].items():
        if name in SUITE_TABLES:
            raise InputError(f"Config error in tables: the suite writes {name}.csv. Use another name.")
        for entry in (table, *filter(None, table["rows"].values())):
            for dataset in (entry.get("datasets") or []) + entry.get("without", []):
                check_name(dataset, get_dataset_names(config), "data set", f"tables.{name}")
            if "method" in entry:
                check_name(entry["method"], config["methods"], "method", f"tables.{name}")


def _check_suite(config: dict[str, Any]) -> None:
    suite = config["suite"]
    for dataset in suite["datasets"] or []:
        check_name(dataset, get_dataset_names(config), "data set", "suite.datasets")
    for protocol in [] if suite["protocols"] == "all" else suite["protocols"]:
        check_name(protocol, PROTOCOLS, "protocol", "suite.protocols")
    for protocol in suite["seeds"]:
        check_name(protocol, [*PROTOCOLS, "others"], "protocol", "suite.seeds")
    for key in ("ablation", "keep"):
        for method in suite[key]:
            check_name(method, config["methods"], "method", f"suite.{key}")


def _parse_scalars(value: Any, is_numeric: bool = False) -> Any:
    """Parse strings recursively: YAML reads 1e-3 as a string, and --config every nested value."""
    if isinstance(value, dict):
        return {
            key: _parse_scalars(
                item, is_numeric or key in NUMERIC_KEYS or (key in BOOLEAN_KEYS and isinstance(item, str))
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_parse_scalars(item, is_numeric) for item in value]
    if value == "null":
        return None
    if isinstance(value, str) and is_numeric:
        for number_type in (int, float):
            with contextlib.suppress(ValueError):
                return number_type(value)
        return {"true": True, "false": False}.get(value.lower(), value)
    return value
