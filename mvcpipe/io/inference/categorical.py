"""Plans the one-hot code of categorical columns: one feature per level, named 'column=level'."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mvcpipe.data.arrays import get_stored_values
from mvcpipe.data.modality import CATEGORICAL, MEASUREMENTS
from mvcpipe.data.schema import ViewSchema
from mvcpipe.data.strings import format_values
from mvcpipe.data.value_rules import ValueRules
from mvcpipe.errors import InputError
from mvcpipe.io.class_columns import is_integer_valued
from mvcpipe.io.inference import names
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.messages import quote_names

MAX_TEXT_LEVEL_COUNT = 100
"""A text column with more distinct values is free text."""
MAX_INTEGER_LEVEL_COUNT = 20
"""An integer column with more distinct values is a measurement."""
MAX_REQUESTED_LEVEL_COUNT = 1000
"""Bounds the width of the dense code of a column in `--categorical`."""

type LevelsByColumn = dict[str, list[str]]


def encode_requested_columns(
    drafts: list[TableDraft], requested_names: list[str], excluded_columns: frozenset[str]
) -> None:
    """Make features of the columns `requested_names`, in the view of their table's numeric columns."""
    if conflicting_names := sorted(excluded_columns.intersection(requested_names)):
        raise InputError(
            f"The column {conflicting_names[0]!r} is in --categorical, but --drop, --batch or --labels "
            "excludes it from the features. Remove it from one of them."
        )
    known_names = [name for draft in drafts for name in (*draft.annotation_names, *draft.list_column_names())]
    if unknown_names := [name for name in requested_names if name not in known_names]:
        raise InputError(
            f"--categorical: no view file has the column {unknown_names[0]!r}. "
            f"The columns are {quote_names(known_names, 12)}."
        )
    for draft in drafts:
        _move_features_to_annotations(draft, requested_names)
    levels_by_column = _collect_levels(drafts, requested_names)
    for name, levels in levels_by_column.items():
        row_count = sum(draft.shape[0] for draft in drafts if name in draft.annotation_names)
        if not _has_few_levels(levels, row_count, MAX_REQUESTED_LEVEL_COUNT):
            raise InputError(
                f"The column {name!r} has {len(levels):,} distinct values in {row_count:,} rows, so it is "
                f"{'an ID, free text or a measurement' if levels else 'empty'}. Remove it from --categorical."
            )
    for draft in drafts:
        if own_levels := _select_levels(draft, levels_by_column):
            if draft.kind not in (None, MEASUREMENTS.name):
                raise InputError(
                    f"{draft.source} has the kind {draft.kind}, which cannot contain the categorical column "
                    f"{next(iter(own_levels))!r}. Put that column in a file of its own."
                )
            append_one_hot_columns(draft, own_levels)
            draft.add_note(f"categorical features: {quote_names(list(own_levels))}")


def encode_text_tables(drafts: list[TableDraft], excluded_columns: frozenset[str]) -> None:
    """Make features of the columns of repeated words. It is for inputs that have no other feature."""
    names_by_draft = {draft: _list_text_columns(draft, excluded_columns) for draft in drafts}
    levels_by_column = _collect_levels(drafts, {name for names in names_by_draft.values() for name in names})
    for draft, text_names in names_by_draft.items():
        own_levels = {
            name: levels_by_column[name]
            for name in text_names
            if _has_few_levels(levels_by_column[name], draft.shape[0], MAX_TEXT_LEVEL_COUNT)
        }
        if any(len(levels) > 1 for levels in own_levels.values()):
            append_one_hot_columns(draft, own_levels)
            draft.add_note(
                "it has no numeric column, so its columns of words are categorical features: "
                f"{quote_names(list(own_levels))}. If one is the class, name it with --labels"
            )


def append_one_hot_columns(draft: TableDraft, levels_by_column: LevelsByColumn) -> None:
    """Replace the columns in `levels_by_column` with their one-hot code, after the numeric features."""
    one_hot_view = extract_one_hot_view(draft, levels_by_column)
    draft.kind = MEASUREMENTS.name if draft.is_view else CATEGORICAL.name
    draft.column_names = [*draft.list_column_names(), *one_hot_view.list_column_names()]
    draft.numeric_indices, draft.column_indices = draft.list_table_indices(), None
    draft.one_hot_columns = one_hot_view.one_hot_columns
    draft.notes = [*draft.notes, *one_hot_view.notes]
    draft.has_samples_in_rows = True
    draft.update_rules(categorical_columns=list(levels_by_column), blanks_are_zeros=False)


def split_categorical_view(draft: TableDraft, excluded_columns: frozenset[str]) -> list[TableDraft]:
    """Return `draft` without its categorical columns, and their view. `excluded_columns` stay annotations."""
    if not draft.is_matrix:
        raise InputError(f"{draft.source} contains images, which cannot be categorical.")
    text_names = _list_text_columns(draft, excluded_columns)
    text_columns = [draft.get_annotation(column) for column in draft.annotations if column.name in text_names]
    if not text_columns and draft.is_view:
        stored_values = get_stored_values(draft.select_values())
        if np.isin(stored_values[~np.isnan(stored_values)], (0, 1)).all():
            draft.kind = CATEGORICAL.name  # already one-hot
            return [draft]
    candidates = [(column.name, column.parse_values(), MAX_TEXT_LEVEL_COUNT) for column in text_columns]
    for index, name in enumerate(draft.list_column_names()):
        if is_integer_valued(values := draft.get_column(index)):
            candidates.append((name, values, MAX_INTEGER_LEVEL_COUNT))
    levels_by_column = {}
    for name, values, max_level_count in candidates:
        levels = _sort_levels(set(format_values(values)))
        if _has_few_levels(levels, len(values), max_level_count):
            levels_by_column[name] = levels
    if not levels_by_column:
        raise InputError(
            f"{draft.source} has no column with few distinct values, so it cannot be categorical."
        )
    view = extract_one_hot_view(draft, levels_by_column)
    view.add_note(f"categorical features: {quote_names(list(levels_by_column))}")
    if draft.is_view:
        view.name = format_categorical_name(draft.name)
    return [draft, view]


def restore_one_hot_columns(draft: TableDraft, schema: ViewSchema) -> None:
    """Encode the categorical columns of a new table with the fitted levels, if it has all of them."""
    column_names = schema.rules.categorical_columns
    if not column_names or not {*draft.list_column_names(), *draft.annotation_names} >= set(column_names):
        return
    levels_by_column: LevelsByColumn = {name: [] for name in column_names}
    for feature_name in schema.columns or ():
        if owners := [name for name in column_names if feature_name.startswith(f"{name}=")]:
            name = max(owners, key=len)
            levels_by_column[name].append(feature_name.removeprefix(f"{name}="))
    append_one_hot_columns(draft, levels_by_column)


def format_categorical_name(numeric_view_name: str) -> str:
    return f"{numeric_view_name}_categories"


def parse_fitted_levels(draft: TableDraft, feature_names: list[str]) -> LevelsByColumn | None:
    """Split each of `feature_names` into a column of `draft` and a level. Return None if one is missing."""
    column_names = {*draft.list_column_names(), *draft.annotation_names}
    levels_by_column: LevelsByColumn = {}
    for feature_name in feature_names:
        prefixes = (feature_name[:index] for index, character in enumerate(feature_name) if character == "=")
        if (name := next((prefix for prefix in prefixes if prefix in column_names), None)) is None:
            return None
        levels_by_column.setdefault(name, []).append(feature_name[len(name) + 1 :])
    return levels_by_column


def extract_one_hot_view(draft: TableDraft, levels_by_column: LevelsByColumn) -> TableDraft:
    """Move the columns in `levels_by_column` from `draft` to a new view."""
    _move_features_to_annotations(draft, levels_by_column)
    column_by_name = {column.name: column for column in draft.annotations}
    draft.annotations = [column for column in draft.annotations if column.name not in levels_by_column]
    view = replace(
        draft,
        one_hot_columns=[
            replace(column_by_name[name], levels=tuple(levels)) for name, levels in levels_by_column.items()
        ],
        column_indices=None,
        column_names=[f"{name}={level}" for name, levels in levels_by_column.items() for level in levels],
        annotations=[],
        value_rules=ValueRules(),
        notes=[],
        kind=CATEGORICAL.name,
        has_samples_in_rows=True,
    )
    check_value_count(view.source, view.shape)
    for column in view.one_hot_columns:
        observed_levels = set(format_values(view.get_annotation(column).parse_values()))
        if unseen_levels := sorted(observed_levels - {"", *column.levels}):
            view.add_note(
                f"the model has not seen {quote_names(unseen_levels)} in the column {column.name!r}"
            )
    return view


def _move_features_to_annotations(draft: TableDraft, column_names: Collection[str]) -> None:
    feature_names = draft.list_column_names()
    # In a file without a header, the parser has made annotations of those numbered as in the file.
    remaining_names = set(column_names).difference(draft.annotation_names)
    if column_indices := [index for index, name in enumerate(feature_names) if name in remaining_names]:
        draft.column_names = feature_names  # so that default names keep their numbers
        draft.move_to_annotations(column_indices)


def _list_text_columns(draft: TableDraft, excluded_columns: frozenset[str]) -> list[str]:
    return [
        column.name
        for column in map(draft.get_annotation, draft.annotations)
        if column.is_raw
        and not (column.is_label or column.name in excluded_columns or names.is_batch(column.name))
    ]


def _collect_levels(drafts: list[TableDraft], column_names: Collection[str]) -> LevelsByColumn:
    """Pool each column's levels over all tables, so that files of different samples get the same features."""
    values_by_column: dict[str, set[str]] = defaultdict(set)
    for draft in drafts:
        for column in draft.annotations:
            if column.name in column_names:
                values_by_column[column.name] |= set(
                    format_values(draft.get_annotation(column).parse_values())
                )
    return {name: _sort_levels(values) for name, values in values_by_column.items()}


def _select_levels(draft: TableDraft, levels_by_column: LevelsByColumn) -> LevelsByColumn:
    return {name: levels for name, levels in levels_by_column.items() if name in draft.annotation_names}


def _sort_levels(values: set[str]) -> list[str]:
    """The inner sort orders the levels that differ only in case."""
    return sorted(sorted(values - {""}), key=names.get_natural_sort_key)


def _has_few_levels(levels: list[str], row_count: int, max_level_count: int) -> bool:
    """True if the levels occur at least twice on average."""
    return 1 <= len(levels) <= min(max_level_count, max(2, row_count // 2))
