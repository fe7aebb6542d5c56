"""Jobs, their dependencies, and their stamps: the cache keys of everything that a result depends on."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mvcpipe.pipeline.fingerprint import compute_digest, compute_fingerprint
from mvcpipe.pipeline.methods import MethodResolver
from mvcpipe.pipeline.paths import format_output_path
from mvcpipe.pipeline.user_files import compute_file_signature


@dataclass
class Job:
    output_path: str
    fingerprint: str
    params: dict[str, Any]
    dependencies: list[Job] = field(default_factory=list)
    download_paths: list[str] = field(default_factory=list)
    user_files: list[Path] = field(default_factory=list)
    """Not declared as rule inputs, as Snakemake would expand `{x}` and `<x>` in their names."""
    suite_run_paths: list[str] = field(default_factory=list)
    """Files that the job writes in addition to its outputs, and that a rerun reuses."""

    @cached_property
    def stamp(self) -> str:
        dependency_stamps = [job.stamp for job in self.dependencies]
        file_signatures = [compute_file_signature(path) for path in self.user_files]
        components = [self.fingerprint, self.params, dependency_stamps, *file_signatures]
        return compute_digest(json.dumps(components, sort_keys=True))

    @cached_property
    def params_json(self) -> str:
        """What the job's script receives as `params.job`."""
        return json.dumps({"code": self.fingerprint, "stamp": self.stamp, **self.params}, sort_keys=True)

    @property
    def user_file_size_mb(self) -> float:
        return sum(path.stat().st_size for path in self.user_files) / 2**20


class JobGraph:
    """Builds jobs on demand, and caches them.

    `builders` maps each rule's name to a function `(graph, output_path, **wildcards) -> Job`.
    `root_directory` contains the Snakefile.
    """

    def __init__(
        self, config: dict[str, Any], root_directory: Path, builders: Mapping[str, Callable[..., Job]]
    ) -> None:
        self.config = config
        self.root_directory = root_directory
        self.published_scores_path = root_directory / "config" / "published.csv"
        self.methods = MethodResolver(config)
        self._builders = builders
        self._jobs: dict[tuple[str, str], Job] = {}

    def get_job(self, rule: str, **wildcards: object) -> Job:
        output_path = format_output_path(self.config["results"], rule, **wildcards)
        if (rule, output_path) not in self._jobs:
            wildcard_strings = {name: str(value) for name, value in wildcards.items()}
            self._jobs[rule, output_path] = self._builders[rule](self, output_path, **wildcard_strings)
        return self._jobs[rule, output_path]

    def list_suite_run_paths(self) -> list[str]:
        """Return the suite's run files of the jobs built so far."""
        return [path for job in self._jobs.values() for path in job.suite_run_paths]

    def fingerprint_script(self, script_name: str, *module_names: str, include_reader: bool = False) -> str:
        """`module_names` are the modules that the script loads dynamically."""
        script_path = self.root_directory / "scripts" / f"{script_name}.py"
        return compute_fingerprint(script_path, *module_names, include_reader=include_reader)
