"""Converts data frames, AnnData and MuData objects to a data set. Column roles are inferred as for files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mvcpipe.data.dataset import Dataset
from mvcpipe.data.schema import ViewSchema
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.alignment import align_views
from mvcpipe.io.assembly import build_dataset, resolve_kind
from mvcpipe.io.formats.data_frame import has_default_index, parse_data_frame
from mvcpipe.io.formats.single_cell import parse_anndata_object
from mvcpipe.io.inference import roles
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.inference.feature_types import split_by_feature_type
from mvcpipe.io.inference.labels import find_label_column
from mvcpipe.io.inference.schema_matching import reorder_views, select_fitted_columns
from mvcpipe.io.messages import quote_names
from mvcpipe.io.read_plan import extract_deferred_annotations
from mvcpipe.io.table import Table


def convert_data_frames(views: list[Any], batch_columns: list[str]) -> Dataset:
    """Convert `views`, of which some are data frames. The samples keep the order of the first view."""
    views = _align_frames(views)
    data = Dataset(list(views), _list_default_names(views))
    frame_indices = [index for index, x in enumerate(views) if isinstance(x, pd.DataFrame)]
    drafts = [_infer_frame_roles(views[index], data.names[index], batch_columns) for index in frame_indices]
    tables = [draft.build_table() for draft in drafts]
    if len(drafts) > 1 and len(drafts) == len(views) and roles.can_defer_annotations(drafts):
        roles.infer_deferred_annotations(drafts, tables)
        tables = list(map(extract_deferred_annotations, tables, drafts, strict=True))

    arrays = [table.values for table in tables]
    if len({table.shape[0] for table in tables}) == 1:
        first_frame = views[frame_indices[0]]
        ids = None if has_default_index(first_frame) else format_values(first_frame.index)
        frame_data = build_dataset(tables, ids, find_label_column(drafts))
        data = replace(data, samples=ids, labels=frame_data.labels, annotations=frame_data.annotations)
        arrays = frame_data.views
    for index, table, x in zip(frame_indices, tables, arrays, strict=True):
        data.views[index], data.features[index] = x, table.column_names
        if annotation_names := [column.name for column in table.annotations]:
            data.notes.append(f"{table.name}: not features: {quote_names(annotation_names)}.")
    return data


def convert_anndata_objects(objects: list[Any]) -> Dataset:
    """Join AnnData objects by `obs_names`; or convert one MuData object, keeping its sample order."""
    drafts = [
        draft
        for data_object, name in zip(objects, _list_default_names(objects), strict=True)
        for table in parse_anndata_object(data_object, name)
        for draft in split_by_feature_type(TableDraft.from_table(table))
    ]
    for draft in drafts:
        if draft.is_view:
            roles.infer_roles_from_names(draft)
    tables = [draft.build_table() for draft in drafts]
    view_indices = [index for index, table in enumerate(tables) if table.is_view]
    views = [tables[index] for index in view_indices]
    ids = format_values(objects[0].obs_names)
    if any(view.row_names != ids for view in views):
        views, _ = align_views(views, ids if len(objects) == 1 else None)
        ids = views[0].row_names or ids
    for index, view in zip(view_indices, views, strict=True):
        tables[index] = replace(view, kind=resolve_kind(view))
    return replace(build_dataset(tables, ids, find_label_column(drafts)), notes=[])


def convert_to_schemas(views: list[Any], schemas: Sequence[ViewSchema]) -> Dataset:
    """Select the views and columns of `schemas` from new samples. MuData modalities are matched by name."""
    view_names = [schema.name for schema in schemas]
    observed_views = [x for x in views if x is not None]
    is_anndata = all(hasattr(x, "obs") for x in observed_views)
    if is_anndata:
        data = convert_anndata_objects(observed_views)
        if len(observed_views) < len(views) == len(schemas):
            data.names = [name for name, x in zip(view_names, views, strict=True) if x is not None]
        if set(data.names) <= set(view_names):
            data = reorder_views(data, schemas)
    else:
        data = Dataset(_align_frames(views), _list_default_names(views))
    for index, (x, schema) in enumerate(zip(data.views, schemas, strict=False)):
        if isinstance(x, pd.DataFrame):
            fitted_names = schema.columns or (
                format_values(x.columns) if [x.shape[1]] == schema.shape else []
            )
            frame = x.reset_index(drop=True)
            table = parse_data_frame(frame, schema.name, schema.name, feature_columns=frozenset(fitted_names))
        elif is_anndata and x is not None:
            table = Table(schema.name, schema.name, x, None, data.features[index])
        else:
            continue
        draft = TableDraft.from_table(table)
        select_fitted_columns(draft, schema)
        data.views[index], data.features[index] = draft.select_values(), draft.column_names
    return data


def _list_default_names(views: list[Any]) -> list[str]:
    return [f"view{index + 1}" for index in range(len(views))]


def _align_frames(views: list[Any]) -> list[Any]:
    """Order the rows of all data frames like those of the first. An array has no IDs to follow them by."""
    first_frame, *other_frames = frames = [x for x in views if isinstance(x, pd.DataFrame)]
    index = first_frame.index
    if all(len(frame) != len(index) or frame.index.equals(index) for frame in other_frames):
        return list(views)
    has_arrays = len(frames) < sum(x is not None for x in views)
    has_ids = index.is_unique and not any(map(has_default_index, frames))
    if (
        has_arrays
        or not has_ids
        or any(len(x) != len(index) or not index.isin(x.index).all() for x in frames)
    ):
        raise InputError("The data frames' indexes differ. Align them with reindex, or pass arrays.")
    return [None if x is None else x.reindex(index) for x in views]


def _infer_frame_roles(frame: pd.DataFrame, name: str, batch_columns: list[str]) -> TableDraft:
    table = parse_data_frame(frame.reset_index(drop=True), name, name, frozenset(batch_columns))
    draft = TableDraft.from_table(replace(table, input_path=name))
    roles.infer_roles_from_names(draft)
    if not draft.is_view:
        raise InputError(f"{name} has no features: it must have columns of real numbers.")
    return draft
