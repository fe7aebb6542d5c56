"""Replaces the parsed tables of several libraries by their concatenation.

This precedes the read plan, so that roles, levels and kinds are inferred once, from all samples.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from mvcpipe.errors import InputError
from mvcpipe.io.id_matching import match_ids
from mvcpipe.io.inference import orientation
from mvcpipe.io.inference.draft import TableDraft, create_drafts, list_views
from mvcpipe.io.inference.ids import infer_id_columns
from mvcpipe.io.libraries import concatenation, naming
from mvcpipe.io.libraries.comparison import MIN_OVERLAP, Comparator
from mvcpipe.io.libraries.grouping import (
    Library,
    ViewGroup,
    find_library,
    group_by_comparison,
    group_by_sheet,
    group_text_tables,
)
from mvcpipe.io.messages import join_names
from mvcpipe.io.options import AUTO, ReadOptions
from mvcpipe.io.sample_sheet import SampleSheet
from mvcpipe.io.table import Column, ParsedInputs, Table

type _TableByDraft = dict[TableDraft, Table]


def combine_libraries(
    inputs: ParsedInputs,
    options: ReadOptions,
    sheet: SampleSheet | None,
    fitted_features: Sequence[list[str]] | None = None,
) -> tuple[ParsedInputs, ReadOptions]:
    """Return the tables, and the options that remain to be applied. Both are unchanged without libraries.

    With libraries, `inputs.view_tables` is emptied, so that each matrix is freed once it is copied.
    `fitted_features` are the column names of a model's views.
    """
    is_views = options.combine == "views" or (not options.combine and _share_features(fitted_features or []))
    table_count = sum(table.is_view for table in inputs.view_tables) or sum(
        table.is_tabular for table in inputs.view_tables
    )
    if not sheet and (is_views or table_count < 2):
        return inputs, options
    drafts, annotation_drafts, label_drafts = create_drafts(inputs)
    drafts = [draft for draft in drafts if not draft.table.is_auxiliary]
    metadata_drafts = annotation_drafts + label_drafts
    fitted_names = {name for features in fitted_features or () for name in features}
    reserved_columns = options.excluded_columns.union(options.categorical_columns, fitted_names)
    infer_id_columns(drafts + metadata_drafts, options.id_columns, reserved_columns)

    known_ids = [
        draft.row_names for draft in drafts + metadata_drafts if draft.row_names and not draft.is_view
    ]
    transpositions = _get_explicit_transpositions(drafts, options, sheet)
    comparator = Comparator(transpositions, known_ids, fitted_features)
    if sheet:
        libraries, groups = group_by_sheet(drafts + annotation_drafts, sheet, comparator)
    elif list_views(drafts):
        libraries, groups = group_by_comparison(drafts, comparator, options.combine == "samples")
    else:
        libraries, groups = group_text_tables(drafts, options.combine == "samples")
    if not libraries:
        return inputs, options

    _name_libraries(libraries, sheet)
    for library in libraries:
        _assign_ids(library)
    library_drafts = {draft for library in libraries for draft in library.drafts}
    other_drafts = [draft for draft in drafts + metadata_drafts if draft not in library_drafts]
    options = _reduce_options(options, groups, other_drafts, transpositions)
    tables, source_table = _build_tables(libraries, other_drafts, sheet)
    metadata_tables = _concatenate_metadata(libraries, tables)
    result = ParsedInputs(
        [
            source_table,
            *(tables[draft] for draft in drafts if draft in other_drafts),
            *metadata_tables[False],
        ],
        [*metadata_tables[True], *(tables[draft] for draft in annotation_drafts if draft in other_drafts)],
        [tables[draft] for draft in label_drafts],
    )
    inputs.view_tables.clear()
    result.view_tables[1:1] = [_concatenate_group(group, tables, options) for group in groups]
    return result, options


def _share_features(fitted_features: Sequence[list[str]]) -> bool:
    """True if the model was fitted on views with the same features, so that new files are such views too."""
    return any(
        len(left & right) > MIN_OVERLAP * max(len(left), len(right))
        for left, right in combinations(map(set, fitted_features), 2)
    )


def _get_explicit_transpositions(
    drafts: list[TableDraft], options: ReadOptions, sheet: SampleSheet | None
) -> orientation.Transpositions:
    """With a sheet, a list of orientations has one per column of files."""
    if not sheet or len(options.orientations) != len(sheet.view_paths):
        try:
            return orientation.get_explicit_transpositions(drafts, options.orientations)
        except InputError:
            if sheet:
                raise
            return orientation.get_explicit_transpositions(drafts, [AUTO])  # it may count split views
    transpositions: orientation.Transpositions = {}
    for value, paths in zip(options.orientations, sheet.view_paths.values(), strict=True):
        column_drafts = [draft for draft in drafts if draft.table.input_path in paths]
        transpositions |= orientation.get_explicit_transpositions(column_drafts, [value])
    return transpositions


def _name_libraries(libraries: list[Library], sheet: SampleSheet | None) -> None:
    library_names = sheet.annotations.get(naming.SOURCE_COLUMN, []) if sheet else []
    if len(set(library_names) - {""}) < len(libraries):
        library_names = naming.name_libraries([library.path for library in libraries])
    for library, name in zip(libraries, library_names, strict=True):
        library.name = name


def _assign_ids(library: Library) -> None:
    """Spell each ID alike in all tables of `library`. A table without IDs is joined by position."""
    views = list_views(library.drafts) or library.drafts[:1]
    reference = next((view for view in views if view.row_names), views[0])
    reference_ids = reference.row_names or [str(row + 1) for row in range(reference.shape[0])]
    ids = dict.fromkeys(reference_ids)
    for draft in library.drafts:
        if not draft.row_names and draft.shape[0] == len(reference_ids):
            draft.row_names = reference_ids
        elif not draft.row_names and (draft.is_view or draft.is_required):
            raise InputError(
                f"{draft.source} has {draft.shape[0]:,} rows and no IDs, but {reference.source} has "
                f"{len(reference_ids):,} samples. Add an ID column to each, or name it with --id."
            )
        elif draft.row_names and draft is not reference:
            known_ids = list(ids)
            indices = match_ids(draft.row_names, known_ids, f"{draft.source} and {reference.source}")
            if (indices < 0).all() and (draft.is_view or draft.is_required):
                raise InputError(
                    f"{draft.source} shares no ID with {reference.source}, though they are of one library: "
                    f"they start with {draft.row_names[0]!r} and {known_ids[0]!r}."
                )
            draft.row_names = [
                known_ids[index] if index >= 0 else name
                for name, index in zip(draft.row_names, indices, strict=True)
            ]
            ids |= dict.fromkeys(draft.row_names if draft.is_view else ())
    library.ids = list(ids)


def _reduce_options(
    options: ReadOptions,
    groups: list[ViewGroup],
    other_drafts: list[TableDraft],
    transpositions: orientation.Transpositions,
) -> ReadOptions:
    """Remove the IDs, orientations and dropped sample columns that the concatenation has applied."""
    orientations = options.orientations
    if len(orientations) > 1:
        value_by_transposition = {None: AUTO, False: "rows", True: "columns"}
        other_values = [value_by_transposition[transpositions.get(view)] for view in list_views(other_drafts)]
        orientations = [AUTO] * len(groups) + other_values if other_values else [AUTO]
    transposed_views = [view for group in groups for view in group.drafts if view.transpose]
    discarded_names = {column.name for view in transposed_views for column in view.table.annotations}
    return replace(
        options,
        id_columns=[name for name in options.id_columns if any(name == d.id_column for d in other_drafts)],
        dropped_names=[name for name in options.dropped_names if name not in discarded_names],
        orientations=orientations,
    )


def _build_tables(
    libraries: list[Library], other_drafts: list[TableDraft], sheet: SampleSheet | None
) -> tuple[_TableByDraft, Table]:
    """Return each draft's table, with unique IDs, and the table of the libraries' annotations."""
    new_ids = naming.make_ids_unique(libraries)
    tables = {}
    for library in libraries:
        own_ids = set(library.ids)
        for draft in library.drafts:
            if draft.row_names and not draft.is_view:  # its other rows must not match another library
                draft.keep_rows(np.flatnonzero([name in own_ids for name in draft.row_names]))
            tables[draft] = _build_renamed_table(draft, new_ids[library])
    for draft in other_drafts:
        new_id_by_id = _translate_ids(draft, new_ids)
        tables[draft] = _build_renamed_table(draft, new_id_by_id) if new_id_by_id else draft.table
    source_table = _build_source_table(new_ids, sheet)
    if transposed_names := [draft.source for draft in tables if draft.transpose]:
        note = f"Transposed, since the samples are in the columns: {join_names(transposed_names)}."
        source_table = replace(source_table, notes=[*source_table.notes, note])
    return tables, source_table


def _build_renamed_table(draft: TableDraft, new_id_by_id: dict[str, str]) -> Table:
    return replace(
        draft.build_table(),
        row_names=draft.row_names and [new_id_by_id.get(name, name) for name in draft.row_names],
        has_samples_in_rows=True,
        feature_types=draft.table.feature_types,
        hashtag_mask=draft.table.hashtag_mask,
        absent_mask=draft.table.absent_mask,
    )


def _translate_ids(draft: TableDraft, new_ids: dict[Library, dict[str, str]]) -> dict[str, str]:
    """Return the new IDs for a table that is not part of a library, such as that of --annotations."""
    if not draft.row_names:
        return {}
    id_set = set(draft.row_names)
    original_ids = {sample_id for library in new_ids for sample_id in library.ids}
    if id_set.isdisjoint(original_ids):
        aliases = naming.build_id_aliases(new_ids)
        has_aliases = len(id_set & aliases.keys()) > MIN_OVERLAP * min(len(id_set), len(original_ids))
        return aliases if has_aliases else {}
    if all(id_set.isdisjoint(new_id_by_id) for new_id_by_id in new_ids.values()):
        return {}
    library = find_library(draft.row_names, list(new_ids), draft.source)
    return new_ids[library] if library else {}


def _build_source_table(new_ids: dict[Library, dict[str, str]], sheet: SampleSheet | None) -> Table:
    libraries = list(new_ids)
    library_names, sample_counts = (
        [entry.name for entry in libraries],
        [len(entry.ids) for entry in libraries],
    )
    ids = [new_ids[library].get(sample_id, sample_id) for library in libraries for sample_id in library.ids]
    columns = [Column(naming.SOURCE_COLUMN, np.repeat(np.array(library_names, object), sample_counts))]
    for name, values in sheet.annotations.items() if sheet else ():
        if (name, values) != (naming.SOURCE_COLUMN, library_names):
            columns.append(Column(name, np.repeat(np.array(values, object), sample_counts), is_raw=True))
    summaries = [f"{name} ({count:,})" for name, count in zip(library_names, sample_counts, strict=True)]
    notes = [
        f"Concatenated the samples of {len(libraries):,} libraries, which the annotation "
        f"{naming.SOURCE_COLUMN!r} names: {join_names(summaries)}."
    ]
    if renamed_ids := [new_id for new_id_by_id in new_ids.values() for new_id in new_id_by_id.values()]:
        notes.append(
            f"Appended the library's name to {len(renamed_ids):,} IDs that are in several, "
            f"as in {renamed_ids[0]!r}."
        )
    return replace(Table.from_columns("libraries", columns, ids), notes=notes)


def _concatenate_metadata(libraries: list[Library], tables: _TableByDraft) -> dict[bool, list[Table]]:
    """Concatenate each library's first annotation table, its second and so on. The key is `is_required`."""
    parts_by_key = defaultdict(list)
    for library in libraries:
        drafts = [draft for draft in library.drafts if draft.row_names and not draft.is_view]
        for index, draft in enumerate(drafts):
            parts_by_key[draft.is_required, index].append(tables[draft])
    result: dict[bool, list[Table]] = {False: [], True: []}
    for (is_required, _), parts in parts_by_key.items():
        result[is_required].append(concatenation.concatenate_annotation_tables(parts))
    return result


def _concatenate_group(group: ViewGroup, tables: _TableByDraft, options: ReadOptions) -> Table:
    parts = [tables.pop(draft) for draft in group.drafts]
    for draft in group.drafts:  # release the parsed matrices
        draft.table = replace(draft.table, values=None)
    if options.kinds == [AUTO]:
        concatenation.check_same_scale(parts)
    return concatenation.concatenate_views(parts, naming.name_view(group))
