"""Multi-view clustering. Names load on first use, so importing the package costs nothing."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_MODULES = {
    "Codes": "consensus.codes",
    "Dataset": "data.dataset",
    "Encoder": "preprocessing.encoders.base",
    "InputError": "errors",
    "MvcpipeError": "errors",
    "RefusedError": "errors",
    "Study": "analysis.results",
    "TrainingError": "errors",
    "analyse": "analysis.api",
    "annotate": "analysis.api",
    "load": "methods.registry",
    "read_like": "io.read",
    "read_views": "io.read",
    "runtime": "training.runtime",
}


def __dir__() -> list[str]:
    estimators = import_module(f"{__name__}.methods.registry").CLASSES
    return ["__version__", "datasets", "PROPOSALS", *_MODULES, *estimators]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module(f"{__name__}.{name}")
    if name == "PROPOSALS":
        return import_module(f"{__name__}.consensus.base_clusterers").BASE_CLUSTERER_NAMES
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    registry = import_module(f"{__name__}.methods.registry")
    if name in registry.CLASSES:
        return registry.resolve_method(registry.CLASSES[name])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
