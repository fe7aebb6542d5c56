"""Metadata of method classes: whether a class uses a GPU, and which settings its constructor accepts.

The Snakefile must not import the classes. The metadata of the built-in ones is stored in declarations.yaml,
which `python -m mvcpipe.pipeline.declarations` regenerates. Any other class is introspected in a subprocess.
"""

import inspect
import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

import yaml

from mvcpipe.errors import InputError
from mvcpipe.files import write_text
from mvcpipe.methods.registry import METHODS, resolve_method
from mvcpipe.pipeline.fingerprint import collect_dependencies, compute_digest

BUILTIN_METADATA_PATH = Path(__file__).with_suffix(".yaml")
CACHE_DIRECTORY = Path(".snakemake", "declarations")
PRETRAINER_CLASS_PATH = "mvcpipe.papers.autoencoding.Autoencoding"


class ClassMetadata(TypedDict):
    uses_gpu: bool
    settings: list[str] | None
    """None if the constructor accepts `**kwargs`."""


def get_metadata(class_path: str) -> ClassMetadata:
    return load_builtin_metadata().get(class_path) or introspect_class(class_path)


@cache
def load_builtin_metadata() -> dict[str, ClassMetadata]:
    return yaml.load(BUILTIN_METADATA_PATH.read_bytes(), yaml.CSafeLoader)


@cache
def introspect_class(class_path: str) -> ClassMetadata:
    """Import the class in a subprocess. The result is cached on disk until the class's code changes."""
    dependencies = collect_dependencies(class_path.rpartition(".")[0])
    digests = sorted(module.digest for module in dependencies.values())
    cache_path = CACHE_DIRECTORY / f"{compute_digest(class_path + str(digests))}.json"
    if not cache_path.is_file():
        command = [sys.executable, "-m", __name__, class_path, str(cache_path)]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if not cache_path.is_file():
            cause = process.stderr.strip().rpartition("\n")[2].removeprefix("mvcpipe.errors.InputError: ")
            raise InputError(f"Cannot import the class {class_path}. {cause}")
    return json.loads(cache_path.read_text())


def compute_builtin_metadata() -> dict[str, ClassMetadata]:
    class_paths = sorted([*METHODS.values(), PRETRAINER_CLASS_PATH])
    return {class_path: _extract_metadata(resolve_method(class_path)) for class_path in class_paths}


def _extract_metadata(cls: Any) -> ClassMetadata:
    parameters = inspect.signature(cls).parameters
    has_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    settings = sorted(parameters.keys() - {"n_clusters", "random_state"})
    return {"uses_gpu": bool(getattr(cls, "uses_gpu", False)), "settings": None if has_kwargs else settings}


def _write_class_metadata(class_path: str, output_path: str) -> None:
    """A class that does not declare `uses_gpu` gets a GPU if importing it loads PyTorch."""
    cls = resolve_method(class_path)
    metadata = _extract_metadata(cls)
    if not any("uses_gpu" in vars(base) for base in cls.__mro__ if base.__module__ != "mvcpipe.methods.base"):
        metadata["uses_gpu"] = "torch" in sys.modules
    write_text(output_path, json.dumps(metadata))


def _write_builtin_metadata() -> None:
    lines = [f"{path}: {json.dumps(metadata)}\n" for path, metadata in compute_builtin_metadata().items()]
    write_text(BUILTIN_METADATA_PATH, "".join([f"# Written by `python -m {__spec__.name}`.\n", *lines]))


if __name__ == "__main__":
    if sys.argv[1:]:
        _write_class_metadata(*sys.argv[1:])
    else:
        _write_builtin_metadata()
