"""Infers the ID column of each table: the column that names its rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from mvcpipe.data.arrays import to_dense
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io import tokens
from mvcpipe.io.class_columns import is_id_column, is_integer_valued
from mvcpipe.io.id_matching import compute_overlap
from mvcpipe.io.inference import names
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.messages import quote_names
from mvcpipe.io.read_plan import ColumnPlan
from mvcpipe.io.table import Column, format_default_name

_SUMMARY_ROW_NAMES = ("total", "totals", "grand total", "sum", "mean", "average")
_MIN_SCORE_MARGIN = 2  # a smaller lead, such as that of being the first column, is ambiguous
_EXPLICIT_ID_PRIOR = -8  # a column given as --id outweighs the evidence of names for transposition


@dataclass(eq=False)
class _Candidate:
    draft: TableDraft
    column: Column
    origin: ColumnPlan | int
    """Its entry in `draft.annotations`, or its index among the features."""

    @property
    def is_feature(self) -> bool:
        return isinstance(self.origin, int)

    @cached_property
    def ids(self) -> list[str]:
        return self.column.values.tolist() if self.column.is_raw else format_values(self.column.values)

    @cached_property
    def unique_fraction(self) -> float:
        observed_ids = list(filter(None, self.ids))
        return len(set(observed_ids)) / max(1, len(observed_ids))


type _CandidatesByDraft = dict[TableDraft, list[_Candidate]]


def infer_id_columns(
    drafts: list[TableDraft], id_columns: list[str], reserved_columns: frozenset[str]
) -> None:
    """Set `id_column` and `row_names`. `id_columns` are the user's; `reserved_columns` have other roles."""
    unindexed_drafts = [draft for draft in drafts if draft.is_tabular and not draft.row_names]
    candidates_by_draft = {
        draft: _list_candidates(draft, unindexed_drafts, id_columns, reserved_columns)
        for draft in unindexed_drafts
    }
    candidate_names = {
        candidate.column.name for candidates in candidates_by_draft.values() for candidate in candidates
    }
    available_names = candidate_names | {draft.id_column for draft in drafts}
    if missing_names := [name for name in id_columns if name not in available_names]:
        raise InputError(
            f"No table has the ID column {missing_names[0]!r}. "
            f"Text columns: {quote_names(sorted(candidate_names))}."
        )
    selected_candidates = [
        _select_candidate(draft, candidates_by_draft, drafts, id_columns) for draft in unindexed_drafts
    ]
    for candidate in filter(None, selected_candidates):
        _set_id_column(candidate, is_explicit=candidate.column.name in id_columns)


def _list_candidates(
    draft: TableDraft, drafts: list[TableDraft], id_columns: list[str], reserved_columns: frozenset[str]
) -> list[_Candidate]:
    """Return the raw annotations, and the unique integer features that are first or in another table too."""
    if len(draft.annotations) + draft.shape[1] < 2:
        return []
    if draft.shape == (1, 0) and draft.annotation_names[0] == format_default_name(0):  # one row of labels
        return []
    annotations = [_Candidate(draft, draft.get_annotation(entry), entry) for entry in draft.annotations]
    candidates = [entry for entry in annotations if entry.column.is_raw and not entry.column.is_label]
    if explicit_candidates := [
        entry for name in id_columns for entry in candidates if entry.column.name == name
    ]:
        return explicit_candidates[:1]
    candidates = [
        entry
        for entry in candidates
        if entry.column.name not in reserved_columns and not names.is_label(entry.column.name)
    ]
    if draft.shape[1] > 1 and draft.is_dense:
        other_names = {
            name
            for other in drafts
            if other is not draft
            for name in (*(other.column_names or ()), *other.annotation_names)
        }
        shared_indices = [index for index, name in enumerate(draft.column_names or ()) if name in other_names]
        has_first_column = any(entry.column.is_first for entry in annotations)
        for index in dict.fromkeys([0, *shared_indices[:3], *shared_indices[-3:]]):
            if draft.column_names and draft.column_names[index] in reserved_columns.difference(id_columns):
                continue
            x = draft.get_column(index)
            if (
                is_integer_valued(x)
                and len(np.unique(x, equal_nan=False)) == len(x)
                and np.isnan(x).mean() <= 0.5
            ):
                column = Column(draft.get_column_name(index), x, is_first=index == 0 and not has_first_column)
                candidates.append(_Candidate(draft, column, index))
    return candidates


def _select_candidate(
    draft: TableDraft,
    candidates_by_draft: _CandidatesByDraft,
    drafts: list[TableDraft],
    id_columns: list[str],
) -> _Candidate | None:
    if not (candidates := candidates_by_draft[draft]):
        return None
    first_candidate = candidates[0]
    if first_candidate.column.name in id_columns:
        return first_candidate
    is_plain_index = (
        len(candidates) == 1 and not first_candidate.is_feature and first_candidate.column.is_first
    )
    other_axes = []
    if not (is_plain_index and draft.is_view):
        for other in drafts:
            if other is not draft:
                axes = (other.row_names, other.column_names)
                other_axes += [axis for axis in axes if axis and not names.are_generic_names(axis)]
                other_axes += [
                    entry.ids for entry in candidates_by_draft.get(other, ()) if entry.unique_fraction > 0.5
                ]
    scores = {
        entry: score for entry in candidates if (score := _score_candidate(entry, other_axes)) is not None
    }
    if not scores:
        return None
    best, *alternatives = sorted(scores, key=lambda entry: -scores[entry])
    for alternative in alternatives:
        is_tie = scores[best] - scores[alternative] < _MIN_SCORE_MARGIN
        if is_tie and _has_conflicting_joins(best, alternative, candidates_by_draft):
            raise InputError(
                f"{draft.source}: both {best.column.name!r} and {alternative.column.name!r} could be the "
                "IDs, and they pair the samples differently. Name the ID column with --id (in Python: id=)."
            )
    return best


def _score_candidate(candidate: _Candidate, other_axes: list[list[str]]) -> int | None:
    """Score the evidence that a column contains the IDs, or return None if it cannot.

    `other_axes` are the row names, column names and candidate IDs of the other tables.
    """
    name, is_first = candidate.column.name, candidate.column.is_first
    leading_ids = list(filter(None, candidate.ids[: tokens.TYPE_INFERENCE_ROW_COUNT]))
    has_sample_id_name = names.is_sample_id(name)
    has_id_name = (names.is_id(name) and not names.is_batch(name)) or (
        is_first and (names.is_numeric_gene_id(name) or _has_id_values(candidate))
    )
    is_unnamed_index = is_first and names.is_unnamed(name)
    is_mostly_unique = candidate.unique_fraction > 0.5
    if not leading_ids or not (is_mostly_unique or has_sample_id_name or is_unnamed_index):
        return None

    are_integers = tokens.are_integers(leading_ids)
    has_digit_strings = tokens.has_digit_strings(leading_ids)
    are_row_numbers = tokens.are_consecutive_integers(leading_ids) and not has_digit_strings
    min_axis_length = 10 if are_integers else 0  # a few integers overlap by chance
    is_shared = is_mostly_unique and any(
        len(axis) >= min_axis_length and compute_overlap(candidate.ids, axis) > 0.5 for axis in other_axes
    )
    if not has_id_name and not is_unnamed_index:
        if candidate.is_feature or (tokens.are_mostly_numbers(leading_ids) and not has_digit_strings):
            if not (are_integers and (is_shared or (is_first and are_row_numbers))):
                return None
        elif not (is_first or is_shared):
            return None
    is_position = (
        names.is_position(name)
        or (not has_sample_id_name and tokens.are_plate_wells(leading_ids))
        or (is_unnamed_index and are_integers and not has_digit_strings)
    )
    return (
        (5 if has_sample_id_name else 2 * (has_id_name or is_unnamed_index))
        + is_first
        + 2 * (candidate.unique_fraction == 1)
        + 5 * is_shared
        - 8 * (not is_mostly_unique)
        - 6 * is_position
        - 4 * (are_row_numbers and (not has_sample_id_name or (name == "id" and not is_first)))
    )


def _has_id_values(candidate: _Candidate) -> bool:
    """True for a numeric column of IDs. In a table of ranks or large integers, the last column passes too."""
    if not candidate.is_feature:
        return False
    values, last_values = candidate.column.values, candidate.draft.get_column(candidate.draft.shape[1] - 1)
    has_id_name = names.has_id_suffix(candidate.column.name)
    return is_id_column(values, has_id_name, is_first=True) and (
        has_id_name or not is_id_column(last_values, has_id_name=False, is_first=True)
    )


def _has_conflicting_joins(
    left: _Candidate, right: _Candidate, candidates_by_draft: _CandidatesByDraft
) -> bool:
    """True if another table has both columns, and pairs their values differently."""
    if min(left.unique_fraction, right.unique_fraction) < 1:
        return False
    right_by_left = dict(zip(left.ids, right.ids, strict=True))
    return any(
        right_by_left.get(left_id, right_id) != right_id
        for draft, candidates in candidates_by_draft.items()
        if draft is not left.draft
        for other_left, other_right in permutations(candidates, 2)
        if (other_left.column.name, other_right.column.name) == (left.column.name, right.column.name)
        for left_id, right_id in zip(other_left.ids, other_right.ids, strict=True)
    )


def _set_id_column(candidate: _Candidate, is_explicit: bool) -> None:
    draft, name = candidate.draft, candidate.column.name
    if isinstance(candidate.origin, int):
        draft.drop_columns([candidate.origin])
    draft.annotations = [
        column
        for column in draft.annotations
        if column is not candidate.origin and not names.is_unnamed(column.name)
    ]
    draft.row_names, draft.id_column = candidate.ids, name
    if is_explicit and not names.is_feature_axis_name(name):
        draft.orientation_prior = _EXPLICIT_ID_PRIOR
    if candidate.is_feature or not candidate.column.is_first:
        draft.add_note(f"the IDs are the column {name!r}")
    _drop_non_sample_rows(draft, candidate.ids)


def _drop_non_sample_rows(draft: TableDraft, ids: list[str]) -> None:
    """Drop the empty rows, and a spreadsheet's trailing summary rows."""
    has_id = np.array(ids, object) != ""
    if not has_id.all() and not np.isnan(to_dense(draft.select_values()[~has_id])).all():
        raise InputError(f"{draft.source} has a row of values with no ID.")
    row_indices = np.flatnonzero(has_id)
    while len(row_indices) > 1 and names.normalize_name(ids[row_indices[-1]]) in _SUMMARY_ROW_NAMES:
        draft.add_note(f"skipped the summary row {ids[row_indices[-1]]!r}")
        row_indices = row_indices[:-1]
    if len(row_indices) < len(ids):
        draft.keep_rows(row_indices)
