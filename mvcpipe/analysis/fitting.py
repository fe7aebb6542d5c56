"""Builds an estimator from a method name and hyperparameters, and fits it for one or several k."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from mvcpipe.analysis.external_method import ExternalMethod
from mvcpipe.data.dataset import Dataset
from mvcpipe.errors import InputError, MvcpipeError
from mvcpipe.methods.base import Method
from mvcpipe.methods.registry import resolve_method

_RESERVED_PARAMETERS = ("n_clusters", "extra_clusters", "random_state")  # set through `k` and `seed`
_ACCEPTED_TYPES_BY_DEFAULT_TYPE: dict[type, Any] = {
    bool: bool,
    int: Integral,
    float: Integral | float,
    tuple: list | tuple,
}


def parse_cluster_counts(k: int | Iterable[int] | None) -> list[int]:
    """Return the distinct values of `k` in order, so that the primary k is first."""
    if k is None:
        return []
    cluster_counts = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    for cluster_count in cluster_counts:
        if not isinstance(cluster_count, Integral) or int(cluster_count) < 2:
            raise InputError(f"k must be an integer of at least 2, not {cluster_count!r}.")
    return list(dict.fromkeys(map(int, cluster_counts)))


def build_estimator(
    method: str | type, cluster_counts: list[int], hyperparameters: Mapping[str, Any], seed: int
) -> Method:
    method_class = resolve_method(method) if isinstance(method, str) else method
    if not (isinstance(method_class, type) and hasattr(method_class, "fit")):
        raise InputError(f"{method} is not a class with a method `fit`.")
    if not cluster_counts and not getattr(method_class, "chooses_k", True):
        raise InputError(f"{method} cannot select the number of clusters. Specify it with -k.")
    k = cluster_counts[0] if cluster_counts else None
    if not issubclass(method_class, Method):
        adapter = ExternalMethod(
            k, random_state=seed, estimator_class=method_class, settings=dict(hyperparameters)
        )
        adapter.check_signature()
        return adapter
    model = method_class(n_clusters=k, random_state=seed)
    defaults = {name: value for name, value in model.get_params().items() if name not in _RESERVED_PARAMETERS}
    for name, value in hyperparameters.items():
        if name not in defaults:
            valid_names = ", ".join(defaults) or "none"
            raise InputError(f"{method} has no hyperparameter {name!r}. Valid names: {valid_names}.")
        accepted_types = _ACCEPTED_TYPES_BY_DEFAULT_TYPE.get(type(defaults[name]), object)
        if value is not None and not isinstance(value, accepted_types):
            raise InputError(
                f"--set {name} takes a value like {_format_json(defaults[name])}, not {value!r}."
            )
    return model.set_params(**hyperparameters)


def fit_for_each_k(
    model: Any, dataset: Dataset, cluster_counts: list[int], hyperparameters: Mapping[str, Any]
) -> dict[int, np.ndarray]:
    """Fit `model` without `dataset.labels`. Return the cluster labels by k.

    They are those of `cluster_counts`, in order; or the nested levels that the model selected.
    """
    if max(cluster_counts, default=0) > len(dataset):
        raise InputError(f"Cannot form {max(cluster_counts)} clusters from {len(dataset)} samples.")
    dataset, extra_counts = replace(dataset, labels=None), cluster_counts[1:]
    try:
        if extra_counts and "extra_clusters" in model.get_params():
            extra_labels = model.set_params(extra_clusters=tuple(extra_counts)).fit(dataset).extra_labels_
        else:
            model.fit(dataset)
            extra_labels = [clone(model).set_params(n_clusters=k).fit(dataset).labels_ for k in extra_counts]
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, MvcpipeError) or not hyperparameters:
            raise
        assignments = " ".join(f"{name}={_format_json(value)}" for name, value in hyperparameters.items())
        raise InputError(f"Fitting failed with --set {assignments}: {error}") from error
    levels = {int(k): np.asarray(labels, np.int64) for k, labels in getattr(model, "levels_", {}).items()}
    return (
        levels
        | {model.k: model.labels_}
        | {k: np.asarray(labels, np.int64) for k, labels in zip(extra_counts, extra_labels, strict=True)}
    )


def _format_json(value: Any) -> str:
    return json.dumps(value, default=repr)
