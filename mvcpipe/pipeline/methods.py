"""Resolves the config's method entries to classes, validated settings and grid points."""

from itertools import product
from typing import Any

from mvcpipe.errors import InputError
from mvcpipe.methods.registry import METHODS
from mvcpipe.pipeline.config import check_name
from mvcpipe.pipeline.declarations import get_metadata, introspect_class
from mvcpipe.pipeline.fingerprint import find_module_path


class MethodResolver:
    """Each grid point is a separate method, with a name such as `snf (rounds=10)`."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self.entries: dict[str, dict[str, Any]] = dict(config["methods"])
        self.grid_points: dict[str, list[str]] = {}
        """The names of each config entry's grid points. An entry without a grid lists its own name."""
        for name, entry in config["methods"].items():
            point_entries = _expand_grid(name, entry)
            self.entries |= point_entries
            self.grid_points[name] = list(point_entries)

    def get_class_path(self, method: str) -> str:
        check_name(method, self.entries, "method", "the target")
        class_name = self.entries[method]["class"]
        if "." not in class_name:
            check_name(class_name, METHODS, "class", f"methods.{method}")
        return METHODS.get(class_name, class_name)

    def get_module_name(self, method: str) -> str:
        module_name = self.get_class_path(method).rpartition(".")[0]
        if not find_module_path(module_name):
            raise InputError(f"Config error in methods.{method}: there is no module {module_name!r}.")
        return module_name

    def uses_gpu(self, method: str) -> bool:
        self.get_module_name(method)  # report a missing module before introspection fails on it
        return get_metadata(self.get_class_path(method))["uses_gpu"]

    def build_fit_params(self, method: str) -> dict[str, Any]:
        """Return every config value that a fit depends on, except the data set and the seed."""
        class_path, entry = self.get_class_path(method), self.entries[method]
        precision = {"precision": self.config["precision"]} if self.uses_gpu(method) else {}
        settings = entry.get("settings", {}) | self.config["pretrainings"].get(entry.get("pretraining"), {})
        check_settings(settings, class_path, f"methods.{method}")
        return {"class": class_path, "settings": settings} | precision


def check_settings(settings: dict[str, Any], class_path: str, location: str) -> None:
    """Raise `InputError` for a key of `settings` that the class's constructor does not accept."""
    valid_names = get_metadata(class_path)["settings"]
    if valid_names is not None and not settings.keys() <= set(valid_names):
        valid_names = introspect_class(class_path)["settings"]  # declarations.yaml may be stale
    if valid_names is not None:
        for name in settings:
            check_name(name, valid_names, "setting", location)


def _expand_grid(name: str, entry: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return one method entry per combination of the grid's values."""
    grid = entry.get("grid") or {}
    point_entries = {}
    for values in product(*grid.values()):
        overrides = dict(zip(grid, values, strict=True))
        assignments = ", ".join(f"{key}={value}" for key, value in overrides.items())
        point_name = f"{name} ({assignments})" if overrides else name
        point_entries[point_name] = entry | {"settings": entry.get("settings", {}) | overrides}
    return point_entries
