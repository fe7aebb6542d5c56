"""The entry points of an analysis, shared by the command line, the workflow and the Python API."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mvcpipe.analysis.associations import compute_associations
from mvcpipe.analysis.dataset_summary import format_dataset_summary
from mvcpipe.analysis.diagnostics import compute_diagnostics
from mvcpipe.analysis.embedding_2d import check_embedding_method, compute_embedding_2d
from mvcpipe.analysis.export import collect_run_settings
from mvcpipe.analysis.fitting import build_estimator, fit_for_each_k, parse_cluster_counts
from mvcpipe.analysis.markers import find_markers
from mvcpipe.analysis.outcomes import SurvivalColumns, SurvivalOutcomes, parse_outcomes
from mvcpipe.analysis.output import check_output_paths, reserve_output_directory
from mvcpipe.analysis.results import Study
from mvcpipe.analysis.survival import compare_survival
from mvcpipe.analysis.write_back import add_results, check_write_back, get_write_back_name
from mvcpipe.data.arrays import convert_to_view
from mvcpipe.data.dataset import Dataset, list_batch_columns
from mvcpipe.data.modality_inference import infer_modality
from mvcpipe.errors import InputError
from mvcpipe.evaluation.confidence import get_training_confidence
from mvcpipe.files import StrPath
from mvcpipe.io.conditions import filter_samples, parse_condition
from mvcpipe.io.convert import convert_to_dataset, convert_to_views
from mvcpipe.io.inputs import list_input_paths
from mvcpipe.io.options import to_list
from mvcpipe.io.quality_metrics import add_quality_metrics
from mvcpipe.io.read import read_views

logger = logging.getLogger(__name__)

MAX_REFITS = 100


def analyse(
    data: Any = None,
    k: int | Iterable[int] | None = None,
    *,
    out: StrPath | None = None,
    overwrite: bool = False,
    write_back: bool = False,
    method: str | type = "consensus",
    settings: Mapping[str, Any] | None = None,
    view_weights: Sequence[float] | Mapping[str, float] | None = None,
    seed: int = 0,
    batch: Any = None,
    survival: str | Sequence[str] | None = None,
    map: str = "tsne",
    refits: int | None = None,
    say: Callable[[str], object] = logger.info,
    **read_options: Any,
) -> Study:
    """Cluster samples, rank markers and test annotations for association. This is `mvcpipe cluster`.

    Parameters
    ----------
    data : path, list of paths, Dataset, AnnData, MuData or list of arrays
        The views. They are not modified. Omit it with `sample_sheet`.
    k : int or list of int, optional
        The number of clusters. In a list, the first is the primary k. By default it is selected from
        the data.
    out : path, optional
        The output directory. It is validated before fitting.
    overwrite : bool
        Whether to replace existing output files in `out`.
    write_back : bool
        Whether to also write the data with its cluster labels to `out`, as a new .h5mu or .h5ad file.
    method : str or class
        A built-in method's name, a class, or a class's dotted path. Any class will do that takes
        `n_clusters` and `random_state`, and whose `fit` takes a list of views and sets `labels_`.
    settings : dict, optional
        The method's hyperparameters.
    view_weights : list of float or dict, optional
        Each view's weight, in order or by name, instead of the learned ones.
    seed : int
        The random seed. The result is reproducible on the same machine.
    batch : str, list of str or array, optional
        The annotations to use for batch correction, or each sample's batch.
    survival : "TIME,EVENT" or pair of str, optional
        The annotations for Kaplan–Meier curves and a log-rank test. "EVENT=VALUE" specifies the value
        that denotes an event.
    map : {"tsne", "umap"}
        The method of the 2-D embedding. "umap" requires umap-learn.
    refits : int, optional
        The number of refits with other seeds, to test stability. The default is 0 for a method that
        assesses its own stability, 1 for a neural network or image views, and 2 otherwise.
    say : callable
        Receives the summaries of the input and of the result. The default logs them at level INFO.
    **read_options
        The options of `read_views`. Unless `data` is paths, only `where` applies.

    Returns
    -------
    Study
        The cluster labels, the fitted model, the markers and the tests.
    """
    cluster_counts, hyperparameters = parse_cluster_counts(k), dict(settings or {})
    if view_weights is not None:
        hyperparameters["view_weights"] = view_weights
    model = build_estimator(method, cluster_counts, hyperparameters, seed)
    survival_columns = None if survival is None else SurvivalColumns.parse(survival)
    view_paths = _extract_paths(data)
    input_paths = list_input_paths(view_paths, read_options)
    check_embedding_method(map)
    if refits is not None and not 0 <= refits <= MAX_REFITS:
        raise InputError(f"--refits must be from 0 to {MAX_REFITS}, not {refits}.")
    if write_back:
        check_write_back(out)

    with reserve_output_directory(out, input_paths, overwrite):
        if view_paths or data is None or (isinstance(data, list | tuple) and not data):
            dataset = _read_dataset(view_paths, batch, survival_columns, read_options)
        else:
            dataset = _convert_in_memory_data(data, batch, read_options)
        say(format_dataset_summary(dataset))
        outcomes = parse_outcomes(dataset.annotations, survival_columns) if survival_columns else None
        if write_back and out is not None:
            check_output_paths([Path(out, get_write_back_name(view_paths, dataset))], input_paths, overwrite)

        method_name = method if isinstance(method, str) else method.__name__
        say(f"\nClustering with {method_name}.")
        labels_by_k = fit_for_each_k(model, dataset, cluster_counts, hyperparameters)
        options = {"files": view_paths, "labels": None, "orientation": None, **read_options}
        options |= {"method": method_name, "map": map, "survival": survival}
        study = _build_study(model, dataset, labels_by_k, outcomes, refits, options, input_paths)
        output_paths = [] if out is None else study.save(out, overwrite=overwrite, write_back=write_back)
    say(f"\n{study}")
    if output_paths:
        say(f"Wrote {', '.join(path.name for path in output_paths)} to {out}.")
    return study


def annotate(
    data: Any, k: int | Iterable[int] | None = None, *, key: str = "mvcpipe", **options: Any
) -> Study:
    """Cluster an AnnData or MuData object, and add the results to it in place.

    Parameters
    ----------
    data : AnnData or MuData
        Its `obs` gains `key`, `key_confidence` and, with several k, `key_k8` and so on. Its `obsm` gains
        `X_key` (the embedding) and `X_key_map` (the 2-D embedding), which is also stored as `X_tsne` or
        `X_umap` if the object has none.
    k : int or list of int, optional
        As for `analyse`.
    key : str
        The key of the results. Existing results with that key are replaced.
    **options
        The other options of `analyse`.

    Returns
    -------
    Study
        The cluster labels, the fitted model, the markers and the tests.
    """
    if not hasattr(data, "obsm"):
        raise InputError(f"annotate takes an AnnData or MuData object, not a {type(data).__name__}.")
    study = analyse(data, k, **options)
    add_results(study, data, key)
    return study


def _extract_paths(argument: Any) -> list[str]:
    """Return an empty list unless `argument` is a path or a sequence of paths."""
    items = argument if isinstance(argument, list | tuple) else [argument]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return []


def _read_dataset(
    view_paths: list[str], batch: Any, survival_columns: SurvivalColumns | None, read_options: dict[str, Any]
) -> Dataset:
    if survival_columns:  # exclude the outcome from the features, even if it is in a view's file
        drop_option = read_options.get("drop") or []
        dropped_columns = [drop_option] if isinstance(drop_option, str) else drop_option
        read_options = read_options | {"drop": [*dropped_columns, *survival_columns.names]}
    if batch_columns := list_batch_columns(batch):
        return read_views(view_paths, batch=batch_columns, **read_options)
    return convert_to_dataset(read_views(view_paths, **read_options), batch)


def _convert_in_memory_data(data: Any, batch: Any, read_options: dict[str, Any]) -> Dataset:
    if file_options := [name for name in read_options if name != "where"]:
        raise InputError(f"{file_options[0]} is not an option of analyse, unless data is paths.")
    conditions = [parse_condition(text) for text in to_list(read_options.get("where"))]
    dataset = convert_to_dataset(data, batch)
    if any(view is None for view in dataset.views):
        raise InputError("A view is None. Omit it, or use rows of NaN for the samples that lack it.")
    views = [convert_to_view(view, name) for view, name in zip(dataset.views, dataset.names, strict=True)]
    kinds: list[str | None] = [
        kind or infer_modality(x, name, feature_names)
        for x, name, feature_names, kind in zip(
            views, dataset.names, dataset.features, dataset.kinds, strict=True
        )
    ]
    return filter_samples(add_quality_metrics(replace(dataset, views=views, kinds=kinds)), conditions)


def _build_study(
    model: Any,
    dataset: Dataset,
    labels_by_k: dict[int, np.ndarray],
    outcomes: SurvivalOutcomes | None,
    refit_count: int | None,
    options: dict[str, Any],
    input_paths: list[str],
) -> Study:
    dataset = replace(dataset, kinds=[schema.kind for schema in model.view_schemas])
    unlabelled_dataset = replace(dataset, labels=None)
    views, labels = convert_to_views(unlabelled_dataset, model.view_schemas), model.labels_
    associations = []
    if dataset.annotations is not None:
        annotations = dataset.annotations.drop(columns=outcomes.columns.names if outcomes else [])
        associations = compute_associations(annotations, labels, model.k, dataset.batch)
    return Study(
        data=dataset,
        model=model,
        levels=labels_by_k,
        confidence=get_training_confidence(model, unlabelled_dataset),
        map=compute_embedding_2d(model.embedding_, labels, options["map"]),
        view_markers=find_markers(dataset, views, labels, model.k),
        association_tests=associations,
        survival=compare_survival(outcomes, labels) if outcomes else None,
        diagnostics=compute_diagnostics(model, dataset, views, refit_count),
        settings=collect_run_settings(model, dataset, options),
        input_paths=input_paths,
    )
