"""Infers the `ReadPlan` of `read_views`. Each rule sees the decisions of the rules before it."""

from collections import Counter

import numpy as np

from mvcpipe.data.modality import MEASUREMENTS, MODALITIES
from mvcpipe.errors import InputError
from mvcpipe.io.alignment import align_views
from mvcpipe.io.assembly import resolve_kind
from mvcpipe.io.inference import (
    categorical,
    empty_rows,
    labels,
    non_features,
    orientation,
    roles,
    special_values,
)
from mvcpipe.io.inference.draft import (
    TableDraft,
    assign_per_view_option,
    create_drafts,
    list_views,
    require_views,
)
from mvcpipe.io.inference.feature_types import split_by_feature_type
from mvcpipe.io.inference.ids import infer_id_columns
from mvcpipe.io.limits import check_view_count
from mvcpipe.io.messages import join_names
from mvcpipe.io.options import AUTO, ReadOptions
from mvcpipe.io.paths import is_among_paths
from mvcpipe.io.read_plan import ReadPlan
from mvcpipe.io.table import ParsedInputs


def infer_plan(inputs: ParsedInputs, options: ReadOptions) -> ReadPlan:
    drafts, annotation_drafts, label_drafts = create_drafts(inputs)
    drafts = [
        view for draft in drafts if not draft.table.is_auxiliary for view in split_by_feature_type(draft)
    ]
    reserved_columns = options.excluded_columns.union(options.categorical_columns)
    infer_id_columns(drafts + annotation_drafts + label_drafts, options.id_columns, reserved_columns)

    label_name, metadata_drafts = options.label_column, annotation_drafts
    if label_drafts:
        label_drafts = [labels.infer_label_file_plan(label_drafts)]
        label_table = label_drafts[0].build_table()
        label_name = label_table.annotations[0].name
        metadata_drafts = [*annotation_drafts, TableDraft.from_table(label_table)]
        # A glob such as *.csv may have matched the label file too.
        label_path = label_drafts[0].table.input_path
        drafts = [
            draft
            for draft in drafts
            if draft.shape[1] > 1 or not is_among_paths(draft.table.input_path, [label_path])
        ]
    _deduplicate_view_names(list_views(drafts))
    for draft in drafts:
        if not set(draft.annotation_names).isdisjoint(options.categorical_columns):
            draft.has_samples_in_rows = True

    notes = _orient_and_exclude(drafts, metadata_drafts, options)
    for draft in drafts + annotation_drafts:
        roles.infer_roles_from_names(draft, label_name)
    for view in list_views(drafts):
        non_features.exclude_non_features(view)
    drafts = _assign_kinds(drafts, options)
    _encode_categorical_columns(drafts, options)

    views = require_views(drafts)
    empty_rows.infer_absent_rows(views)
    if roles.can_defer_annotations(views):
        aligned_views, _ = align_views([view.build_table() for view in views])
        roles.infer_deferred_annotations(views, aligned_views)

    drafts += annotation_drafts + label_drafts
    label_index = (len(drafts) - 1, 0) if label_drafts else labels.find_label_column(drafts, label_name)
    return ReadPlan(
        [draft.to_plan() for draft in drafts], label_index, sorted(options.excluded_columns), notes
    )


def _deduplicate_view_names(views: list[TableDraft]) -> None:
    check_view_count(len(views))
    name_counts = Counter(view.name for view in views)
    for view_number, view in enumerate(views, 1):
        if name_counts[view.name] > 1:
            view.name = f"{view.name}_{view_number}"


def _orient_and_exclude(
    drafts: list[TableDraft], metadata_drafts: list[TableDraft], options: ReadOptions
) -> list[str]:
    """Put the samples in the rows, and return notes. The excluded columns may be named on either axis."""
    views = list_views(drafts)
    transpositions = orientation.get_explicit_transpositions(drafts, options.orientations)
    for view in views:
        if (
            view.name in options.dropped_names
            and view.name not in view.list_column_names() + view.annotation_names
        ):
            _exclude_view(view)
    matched_names = {view.name for view in views}
    matched_names |= roles.exclude_columns(drafts + metadata_drafts, options.excluded_columns)

    views = list_views(drafts)
    empty_rows.drop_spacer_rows(views)
    transpositions = {view: transpose for view, transpose in transpositions.items() if view.is_view}
    for view in views:
        orientation.detect_graph(view)
        if view.columns_are_samples:
            transpositions[view] = False
    notes = orientation.infer_orientations(drafts + metadata_drafts, transpositions)

    matched_names |= roles.exclude_columns(drafts, options.excluded_columns)
    if unknown_names := [name for name in options.dropped_names if name not in matched_names]:
        annotation_names = [name for draft in drafts + metadata_drafts for name in draft.annotation_names]
        raise InputError(
            f"No column or view is named {unknown_names[0]!r}. "
            f"The annotations are: {join_names(annotation_names, 12) or 'none'}."
        )
    return notes


def _exclude_view(view: TableDraft) -> None:
    """Its `row_names` remain, as evidence for the orientation of the other views."""
    view.add_note("excluded by --drop")
    view.row_indices = view.column_indices = np.empty(0, int)
    view.column_names, view.annotations = None, []


def _assign_kinds(drafts: list[TableDraft], options: ReadOptions) -> list[TableDraft]:
    """Apply `options.kinds`, and infer the value rules.

    The kind of a square view is inferred here, as alignment must reindex a graph's columns.
    """
    requested_kinds = assign_per_view_option(options.kinds, drafts, "kind")
    result = []
    for draft in drafts:
        kind = requested_kinds.get(draft, AUTO)
        has_only_labels = not draft.is_view and all(column.is_label for column in draft.annotations)
        if kind != AUTO and MODALITIES[kind].is_one_hot and (len(options.kinds) > 1 or not has_only_labels):
            result += categorical.split_categorical_view(draft, options.excluded_columns)
            continue
        if kind != AUTO:
            draft.kind = kind
        if draft.is_view:
            special_values.infer_value_rules(draft, may_be_counts=kind != MEASUREMENTS.name)
        if draft.is_view and (draft.kind or draft.shape == (draft.shape[0],) * 2):
            draft.kind = resolve_kind(draft.build_table())
        result.append(draft)
    return result


def _encode_categorical_columns(drafts: list[TableDraft], options: ReadOptions) -> None:
    encoded_names = {column.name for draft in drafts for column in draft.one_hot_columns}  # by --kind
    if requested_names := [name for name in options.categorical_columns if name not in encoded_names]:
        categorical.encode_requested_columns(drafts, requested_names, options.excluded_columns)
    elif not list_views(drafts):
        categorical.encode_text_tables(drafts, options.excluded_columns)
    _deduplicate_view_names(list_views(drafts))
