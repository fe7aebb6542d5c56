"""Builds the `ReadPlan` of `read_like` from a model's schemas.

The schemas determine each table's view, orientation, features and categorical levels. They do not record the
ID column, which is inferred as in `read_views`.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvcpipe.data.dataset import Dataset
from mvcpipe.data.schema import ViewSchema
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.files import StrPath
from mvcpipe.io import tokens
from mvcpipe.io.class_columns import is_integer_valued
from mvcpipe.io.id_matching import compute_overlap, match_ids
from mvcpipe.io.inference import categorical, empty_rows, names, orientation, roles
from mvcpipe.io.inference.draft import TableDraft, create_drafts, require_views
from mvcpipe.io.inference.feature_types import split_by_feature_type
from mvcpipe.io.inference.ids import infer_id_columns
from mvcpipe.io.messages import join_names, quote_names
from mvcpipe.io.options import ReadOptions
from mvcpipe.io.read_plan import ReadPlan
from mvcpipe.io.table import ParsedInputs, Table, format_default_name

_MAX_UNUSED_ANNOTATION_COUNT = 100  # more unused columns are features, and are discarded


def restore_fitted_columns(table: Table, schemas: Sequence[ViewSchema]) -> Table:
    """Return `table` with the annotations that `schemas` used as features, or as feature names, restored."""
    for schema in schemas:
        # Older models were fitted on an array such as 60 × 1 × 384 as images.
        if len(schema.shape) > 1 and table.shape[1:] == (max(schema.shape),) == (math.prod(schema.shape),):
            table = replace(table, values=table.values.reshape(-1, *schema.shape))
        if not schema.columns:
            continue
        # Without a header, a feature may have the default name of a categorical or dropped column.
        fitted_names = set(schema.columns).difference(schema.rules.categorical_columns, schema.dropped)
        for column in [column for column in table.annotations if column.is_raw]:
            is_dense = isinstance(table.values, np.ndarray)
            if column.name in fitted_names and is_dense and tokens.are_mostly_numbers(column.values):
                numbers = [float(token) if tokens.is_number(token) else np.nan for token in column.values]
                column_names = [*table.list_column_names(), column.name]
                table = replace(
                    table, values=np.column_stack([table.values, numbers]), column_names=column_names
                )
            elif (
                not table.row_names
                and not _has_generic_columns(schema)
                and fitted_names <= set(column.values)
            ):
                table = replace(table, row_names=list(column.values))
            else:
                continue
            table = replace(table, annotations=[other for other in table.annotations if other is not column])
    return table


def build_plan_from_schemas(
    inputs: ParsedInputs, options: ReadOptions, schemas: Sequence[ViewSchema], paths: Sequence[StrPath | None]
) -> ReadPlan:
    """`paths` are the view files in the user's order, with None for a view that the samples lack."""
    drafts, annotation_drafts, _ = create_drafts(inputs)
    fitted_names = {name for schema in schemas for name in schema.columns or ()}
    reserved_columns = options.excluded_columns.union(fitted_names, options.categorical_columns)
    infer_id_columns(drafts + annotation_drafts, options.id_columns, reserved_columns)
    # A feature type that has its own input, with a selector, must not also come from the whole file.
    input_names = {draft.name for draft in drafts if not draft.table.feature_types}
    split_names = {
        name for schema in schemas if schema.name not in input_names for name in schema.columns or ()
    }
    drafts = [view for draft in drafts for view in _split_like_schemas(draft, schemas, split_names)]
    if all(schema.shape != [1] for schema in schemas):
        for draft in drafts:
            if draft.shape[1:] == (1,):  # it may be a label file
                roles.infer_roles_from_names(draft)

    excluded_names = {name for schema in schemas for name in schema.rules.excluded_names} - fitted_names
    for view in require_views(drafts):
        _drop_excluded_names(view, excluded_names)

    schema_by_view = _pair_with_schemas(_order_by_path(require_views(drafts), paths), schemas)
    drafts = [draft for draft in drafts if draft in schema_by_view or not draft.is_view]
    views = require_views(drafts)
    empty_rows.drop_spacer_rows(views)
    transpositions = {view: _is_transposed(view, schema) for view, schema in schema_by_view.items()}
    transpositions |= orientation.get_explicit_transpositions(drafts, options.orientations)
    notes = orientation.set_orientations(transpositions)
    for view, schema in schema_by_view.items():
        select_fitted_columns(view, schema)
        view.name, view.kind, view.fitted_kind = schema.name, None, schema.kind
    if not any(schema.zeros_are_values for schema in schemas):
        empty_rows.infer_absent_rows(views)
    return ReadPlan([draft.to_plan() for draft in drafts + annotation_drafts], notes=notes)


def select_fitted_columns(view: TableDraft, schema: ViewSchema) -> None:
    """Apply the fitted value rules, and exclude the columns that fitting would have excluded.

    The model rejects any other extra column.
    """
    if not view.is_matrix or len(schema.shape) > 1:
        return
    if not view.one_hot_columns:
        categorical.restore_one_hot_columns(view, schema)
    view.value_rules = schema.rules
    _check_categorical_columns(view, schema)
    fitted_names, (width,) = schema.columns or [], schema.shape
    has_default_names = bool(fitted_names) and fitted_names[0].startswith("column ")
    if view.shape[1] > width and not view.column_names and has_default_names:
        view.column_names = view.list_column_names()
    if schema.modality.columns_are_samples and fitted_names:
        _reindex_graph_columns(view, fitted_names)
    if view.shape[1] > width and not view.row_names and _has_leading_ids(view, fitted_names):
        view.row_names = format_values(view.get_column(0))
        view.drop_columns([0])
        view.add_note("the IDs are the integers in the first column")
    if view.shape[1] <= width:
        return

    column_names, fitted_set = view.column_names, set(fitted_names)
    if (
        column_names
        and _contains_fitted_names(column_names, schema)
        and column_names[-1] not in column_names[:-1]
    ):
        unused_indices = [
            index
            for index, name in enumerate(column_names)
            if name not in fitted_set and _is_ignorable_column(view, index, schema)
        ]
    else:  # without usable names, only a last column of labels can be recognised
        unused_indices = [width] if view.shape[1] == width + 1 and _is_integer_column(view, width) else []
    if unused_indices:
        view.add_note(
            f"the model does not use {quote_names([view.get_column_name(i) for i in unused_indices])}"
        )
        if view.is_tabular and len(unused_indices) < _MAX_UNUSED_ANNOTATION_COUNT:
            view.move_to_annotations(unused_indices)
        else:
            view.drop_columns(unused_indices)


def reorder_views(data: Dataset, schemas: Sequence[ViewSchema]) -> Dataset:
    """Return `data` with one view per schema, matched by name. A view that `data` lacks is None."""
    view_by_name: dict[str, Any] = dict(zip(data.names, data.views, strict=True))
    features_by_name = dict(zip(data.names, data.features, strict=True))
    view_names = [schema.name for schema in schemas]
    notes = list(data.notes)
    if missing_names := [name for name in view_names if name not in view_by_name]:
        notes.append(f"Missing for all samples: {', '.join(missing_names)}.")
    views: list[Any] = [view_by_name.get(name) for name in view_names]
    features = [features_by_name.get(name) for name in view_names]
    kinds: list[str | None] = [schema.kind for schema in schemas]
    return replace(data, views=views, names=view_names, features=features, kinds=kinds, notes=notes)


def _split_like_schemas(
    draft: TableDraft, schemas: Sequence[ViewSchema], fitted_names: set[str]
) -> list[TableDraft]:
    """Split a table as the training file was: by feature type, or into numeric and categorical columns."""
    if draft.table.is_auxiliary:
        return [draft] if any(schema.name == draft.name for schema in schemas) else []
    if draft.table.feature_types and not any(_was_fitted_unsplit(draft, schema) for schema in schemas):
        return split_by_feature_type(draft, fitted_names)
    for schema in sorted(schemas, key=lambda schema: not schema.name.startswith(draft.name)):
        if schema.rules.categorical_columns:
            categorical.restore_one_hot_columns(draft, schema)
            if draft.one_hot_columns:
                break
        elif (
            schema.modality.is_one_hot
            and schema.columns
            and not _contains_fitted_names(draft.column_names, schema)
        ):
            levels_by_column = categorical.parse_fitted_levels(draft, schema.columns)
            has_names = draft.column_names or draft.annotations
            if levels_by_column and (
                has_names or _has_only_fitted_columns(draft, levels_by_column, schema, schemas)
            ):
                return [
                    draft,
                    replace(categorical.extract_one_hot_view(draft, levels_by_column), name=schema.name),
                ]
    return [draft]


def _drop_excluded_names(view: TableDraft, excluded_names: set[str]) -> None:
    """Drop the rows and columns that were statistics, totals or IDs in a training file."""
    row_indices, column_indices = (
        [index for index, name in enumerate(axis_names or ()) if name in excluded_names]
        for axis_names in (view.row_names, view.column_names)
    )
    if row_indices:
        view.keep_rows(np.delete(np.arange(view.shape[0]), row_indices))
    view.drop_columns(column_indices)


def _check_categorical_columns(view: TableDraft, schema: ViewSchema) -> None:
    if view.one_hot_columns or _contains_fitted_names(view.column_names, schema):
        return
    for name in schema.rules.categorical_columns:
        if name not in view.annotation_names + view.list_column_names():
            raise InputError(f"{view.source} lacks the column {name!r}, which the model was fitted on.")


def _order_by_path(views: list[TableDraft], paths: Sequence[StrPath | None]) -> list[TableDraft | None]:
    """Return `views` in the order of `paths`, keeping each None."""
    slots: list[TableDraft | None] = []
    for path in paths:
        if path is None:
            slots.append(None)
        else:
            slots += [
                view for view in views if view.table.input_path == os.fspath(path) and view not in slots
            ]
    return slots


def _pair_with_schemas(
    slots: list[TableDraft | None], schemas: Sequence[ViewSchema]
) -> dict[TableDraft, ViewSchema]:
    """Pair by position if `slots` has a None; otherwise by column names, view name, width, then position."""
    view_names = [schema.name for schema in schemas]
    has_placeholder = None in slots
    if len(slots) > len(schemas) and not has_placeholder:  # some views were dropped for fitting
        named_slots: list[TableDraft | None] = [view for view in slots if view and view.name in view_names]
        slots = named_slots if len(named_slots) == len(schemas) else slots
    if len(slots) > len(schemas) or (has_placeholder and len(slots) < len(schemas)):
        raise InputError(
            f"The model has {len(schemas)} view(s) ({join_names(view_names, 12)}), but got {len(slots)}."
        )
    if has_placeholder:
        return {view: schema for view, schema in zip(slots, schemas, strict=True) if view}

    views = [view for view in slots if view]
    schema_by_view = {}
    for view in views:
        candidates = [schema for schema in schemas if _is_compatible(view, schema)]
        for is_match in (_has_fitted_names, _has_view_name, _has_fitted_shape):
            candidates = [schema for schema in candidates if is_match(view, schema)] or candidates
        if len(candidates) == 1:
            schema_by_view[view] = candidates[0]
    if len(set(schema_by_view.values())) == len(views):
        return schema_by_view
    if len(views) == len(schemas):
        return dict(zip(views, schemas, strict=True))
    ambiguous_view = next((view for view in views if view not in schema_by_view), views[0])
    raise InputError(
        f"Cannot infer which of the model's views ({join_names(view_names, 12)}) {ambiguous_view.source} is. "
        "Give the files in that order, with - for each view that you lack."
    )


def _reindex_graph_columns(graph: TableDraft, fitted_ids: list[str]) -> None:
    """Order the columns like `fitted_ids`. A square graph without a header uses its row names."""
    axes = [graph.column_names, graph.row_names if graph.shape[0] == graph.shape[1] else None]
    column_ids = next((axis for axis in axes if axis and compute_overlap(axis, fitted_ids) > 0.5), None)
    if column_ids and len(set(column_ids)) == len(column_ids):
        graph.keep_columns(match_ids(fitted_ids, column_ids, f"{graph.source} and the model"))
        graph.column_names = fitted_ids
    elif graph.column_names and names.are_generic_names(graph.column_names):
        graph.column_names = None


def _is_transposed(view: TableDraft, schema: ViewSchema) -> bool:
    if view.one_hot_columns:
        return False
    row_names = {*(view.row_names or ()), *(row.name for row in view.table.text_rows)}
    if not row_names.isdisjoint(schema.rules.categorical_columns):
        return True
    if schema.modality.columns_are_samples and view.shape[0] == view.shape[-1]:
        return False
    has_features_in_rows = _contains_fitted_names(view.row_names, schema)
    has_features_in_columns = _contains_fitted_names(view.column_names, schema)
    if has_features_in_rows != has_features_in_columns and not _has_generic_columns(schema):
        return has_features_in_rows
    if view.shape[1:] == view.shape[:-1]:
        return has_features_in_rows and not has_features_in_columns
    if (
        view.shape[1:] == (view.shape[0] + 1,)
        and _is_integer_column(view, -1)
        and not _is_integer_column(view, -2)
    ):
        return False  # as many samples as features, and a column of labels
    return view.shape[:-1] == tuple(schema.shape)


def _is_ignorable_column(view: TableDraft, column_index: int, schema: ViewSchema) -> bool:
    """True if fitting would have excluded the column, or it is an extra gene of a single-cell file."""
    name = view.get_column_name(column_index)
    excluded_names = {*schema.dropped, *schema.rules.excluded_names}
    if not view.table.is_tabular or {name, f"{schema.name}:{name}"} & excluded_names:
        return True
    return names.is_label(name) or names.is_batch(name) or _is_integer_column(view, column_index)


def _was_fitted_unsplit(draft: TableDraft, schema: ViewSchema) -> bool:
    """True if `schema` is one view of all of the table's feature types."""
    has_several_types = len(set(draft.table.feature_types or ())) > 1
    return (
        _has_fitted_shape(draft, schema)
        and has_several_types
        and (not schema.columns or _has_fitted_names(draft, schema))
    )


def _has_only_fitted_columns(
    draft: TableDraft,
    levels_by_column: categorical.LevelsByColumn,
    schema: ViewSchema,
    schemas: Sequence[ViewSchema],
) -> bool:
    """True if a headerless table has only these categorical columns, and the fitted numeric ones."""
    numeric_names = next(
        (
            other.columns or []
            for other in schemas
            if categorical.format_categorical_name(other.name) == schema.name
        ),
        [],
    )
    return {*levels_by_column, *numeric_names} == set(map(format_default_name, range(draft.shape[1])))


def _has_leading_ids(view: TableDraft, fitted_names: list[str]) -> bool:
    if not _is_integer_column(view, 0) or not np.isfinite(values := view.get_column(0)).all():
        return False
    name = view.get_column_name(0)
    is_unused = (
        name not in fitted_names if view.column_names and fitted_names else not _is_integer_column(view, -1)
    )
    is_annotation = names.is_label(name) or names.is_batch(name)
    return is_unused and not is_annotation and len(np.unique(values)) == len(values)


def _is_integer_column(view: TableDraft, column_index: int) -> bool:
    """A negative `column_index` counts from the end."""
    return view.is_dense and bool(is_integer_valued(view.get_column(column_index % view.shape[1])))


def _is_compatible(view: TableDraft, schema: ViewSchema) -> bool:
    if tuple(schema.shape) in (view.shape[1:], view.shape[:-1]):
        return True
    return _has_fitted_names(view, schema) and not _has_generic_columns(schema)


def _has_view_name(view: TableDraft, schema: ViewSchema) -> bool:
    return f" {names.normalize_name(schema.name)} " in f" {names.normalize_name(view.name)} "


def _has_fitted_shape(view: TableDraft, schema: ViewSchema) -> bool:
    return view.shape[1:] == tuple(schema.shape)


def _has_fitted_names(view: TableDraft, schema: ViewSchema) -> bool:
    return any(_contains_fitted_names(axis, schema) for axis in (view.column_names, view.row_names))


def _contains_fitted_names(axis_names: list[str] | None, schema: ViewSchema) -> bool:
    return bool(axis_names and schema.columns and set(schema.columns) <= set(axis_names))


def _has_generic_columns(schema: ViewSchema) -> bool:
    return names.are_generic_names(schema.columns or [])
