"""The reader of users' files, for the command line, the Python API and the workflow.

Both functions parse the files into tables, concatenate libraries, build a `ReadPlan`, apply it, and filter
the samples. They differ in how they build the plan.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mvcpipe.data.dataset import Dataset, assign_batch_columns, get_annotations
from mvcpipe.data.modality import MODALITIES
from mvcpipe.data.schema import parse_layout
from mvcpipe.files import StrPath
from mvcpipe.io.conditions import filter_samples, parse_condition
from mvcpipe.io.inference.orientation import ORIENTATIONS
from mvcpipe.io.inference.planner import infer_plan
from mvcpipe.io.inference.schema_matching import (
    build_plan_from_schemas,
    reorder_views,
    restore_fitted_columns,
)
from mvcpipe.io.inputs import parse_inputs, resolve_paths
from mvcpipe.io.libraries.combine import combine_libraries
from mvcpipe.io.libraries.naming import SOURCE_COLUMN, name_libraries
from mvcpipe.io.options import ReadOptions, parse_combine_option, parse_per_view_option, to_list
from mvcpipe.io.paths import split_selector
from mvcpipe.io.quality_metrics import add_quality_metrics
from mvcpipe.io.read_plan import apply_plan

type Paths = StrPath | Sequence[StrPath]
type Names = str | Sequence[str] | None
type Orientation = str | Sequence[str] | None


def read_views(
    paths: Paths | None = None,
    *,
    sample_sheet: StrPath | None = None,
    combine: str | None = None,
    where: str | Sequence[str] | None = None,
    labels: StrPath | None = None,
    orientation: Orientation = None,
    annotations: Paths | None = None,
    id: Names = None,
    drop: Names = None,
    categorical: Names = None,
    kind: str | Sequence[str | None] | None = None,
    batch: Names = None,
) -> Dataset:
    """Read the files of one or several libraries, and align the samples of their views.

    Parameters
    ----------
    paths : path or list of paths
        Files, or Cell Ranger directories. A selector may follow a colon, as in ``cells.h5ad:counts``.
        Files with the same features and different samples are libraries, and are concatenated.
    sample_sheet : path, optional
        Instead of `paths`, a table with one row per library: its file for each view, and any annotations.
    combine : {"samples", "views"}, optional
        Whether files with the same features are different samples, or views of the same samples. It is
        required if their IDs agree too.
    where : str or list of str, optional
        Conditions on annotations that a sample must meet, such as "mito_fraction<0.1" or "cluster in 0,2".
    labels : path or str, optional
        A file, or the name of a column, variable or annotation. By default, labels detected in the inputs
        are used. They are for scoring, and never become features.
    orientation : {"rows", "columns", "auto"} or list of those, optional
        The sample axis, for all views or for each.
    annotations : path or list of paths, optional
        Tables of sample metadata, joined by ID.
    id : str or list of str, optional
        The ID column. Each table uses the first of these that it has.
    drop : str or list of str, optional
        Columns that are annotations instead of features, or views to exclude.
    categorical : str or list of str, optional
        Columns of text or of integer codes that are categorical features.
    kind : str or list of str, optional
        The name of a modality, such as "rna", or "auto"; for all views or for each.
    batch : str or list of str, optional
        The column with each sample's batch, for batch correction. With several, each combination of their
        values is a batch.

    Returns
    -------
    Dataset
        Its `notes` list the reader's decisions.

    Raises
    ------
    InputError
        If a file is invalid or ambiguous. The message names the option that resolves an ambiguity.
    """
    label_path = labels if labels is not None and _is_label_file(labels) else None
    conditions = [parse_condition(text) for text in to_list(where)]
    options = ReadOptions(
        id_columns=to_list(id),
        dropped_names=to_list(drop),
        categorical_columns=to_list(categorical),
        label_column=None if labels is None or label_path else os.fspath(labels),
        batch_columns=to_list(batch),
        kinds=parse_per_view_option(kind, list(MODALITIES), "kind"),
        orientations=parse_per_view_option(orientation, ORIENTATIONS, "orientation"),
        combine=parse_combine_option(combine),
    )
    view_paths, annotation_paths, sheet = resolve_paths(paths, annotations, sample_sheet, options)
    inputs = parse_inputs(view_paths, annotation_paths, label_path, options)
    inputs, options = combine_libraries(inputs, options, sheet)
    data = apply_plan(inputs.tables, infer_plan(inputs, options))
    del inputs  # frees the parsed matrices, of which `data` may hold copies
    data = filter_samples(add_quality_metrics(data), conditions)
    return assign_batch_columns(data, options.batch_columns)


def read_like(
    layout: list[dict[str, Any]],
    paths: StrPath | Sequence[StrPath | None] | None = None,
    *,
    sample_sheet: StrPath | None = None,
    combine: str | None = None,
    where: str | Sequence[str] | None = None,
    orientation: Orientation = None,
    annotations: Paths | None = None,
    id: Names = None,
    batch: Names = None,
) -> Dataset:
    """Read new samples into the views and features that a model was fitted on.

    Parameters
    ----------
    layout : list of dict
        The model's ``layout_``.
    paths : path or list of paths
        As for `read_views`. None is a placeholder for a view that the samples lack.
    sample_sheet, combine, where, orientation, annotations, id, batch
        As for `read_views`.

    Returns
    -------
    Dataset
        With the model's views, in its order. A view that the samples lack is None.
    """
    schemas, conditions = parse_layout(layout), [parse_condition(text) for text in to_list(where)]
    fitted_features = [
        schema.columns for schema in schemas if schema.columns and not schema.modality.columns_are_samples
    ]
    options = ReadOptions(
        id_columns=to_list(id),
        dropped_names=list(schemas[0].dropped),
        categorical_columns=[name for schema in schemas for name in schema.rules.categorical_columns],
        batch_columns=to_list(batch),
        orientations=parse_per_view_option(orientation, ORIENTATIONS, "orientation"),
        combine=parse_combine_option(combine),
    )
    view_paths, annotation_paths, sheet = resolve_paths(paths, annotations, sample_sheet, options)
    given_paths = [path for path in view_paths if path is not None]
    inputs = parse_inputs(given_paths, annotation_paths, None, options)
    inputs = replace(
        inputs, view_tables=[restore_fitted_columns(table, schemas) for table in inputs.view_tables]
    )
    inputs, options = combine_libraries(inputs, options, sheet, fitted_features)
    plan = build_plan_from_schemas(inputs, options, schemas, view_paths)
    data = reorder_views(apply_plan(inputs.tables, plan), schemas)
    del inputs
    if SOURCE_COLUMN in options.batch_columns:
        data = _add_source_annotation(data, given_paths[0])
    data = filter_samples(add_quality_metrics(data), conditions, are_new_samples=True)
    return assign_batch_columns(data, options.batch_columns)


def _is_label_file(labels: StrPath) -> bool:
    """A column may be named like a directory, so only one with a format's suffix counts."""
    path = split_selector(labels)[0]
    return path.is_file() or (path.is_dir() and bool(path.suffix))


def _add_source_annotation(data: Dataset, path: StrPath) -> Dataset:
    """One new library has a source too, as the model was fitted on several."""
    annotations = get_annotations(data)
    if SOURCE_COLUMN in annotations:
        return data
    (library_name,) = name_libraries([os.fspath(path)])
    return replace(data, annotations=annotations.assign(**{SOURCE_COLUMN: library_name}))
