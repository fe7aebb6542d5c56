"""Infers for each view whether its samples are the rows or the columns.

A view's names and shape give it an orientation score, which is positive if the samples are the columns. Two
views get an agreement score if their sample axes match. The assignment with the highest total is selected,
and a small margin is an error.
"""

from functools import cache

import numpy as np

from mvcpipe.data.arrays import MAX_CHANNELS
from mvcpipe.data.modality import GRAPH
from mvcpipe.errors import InputError
from mvcpipe.io.id_matching import compute_overlap, match_ids
from mvcpipe.io.inference import names, sample_columns
from mvcpipe.io.inference.draft import TableDraft, assign_per_view_option, list_views
from mvcpipe.io.messages import ORIENTATION_HINT, join_names
from mvcpipe.io.options import AUTO

type Transpositions = dict[TableDraft, bool]
"""Whether to transpose each table."""

ORIENTATIONS = ("rows", "columns")

# The weights of the evidence, strongest first.
_SHARED_NAMES_SCORE = 7
_NAME_PATTERN_SCORE = 4  # barcodes, or gene symbols
_EQUAL_LENGTH_SCORE = 3
_INDEX_NAME_SCORE = 2  # low, as the top-left field often names the other axis
_MIN_TRANSPOSE_MARGIN = 2
_MIN_SHARED_COUNT_RATIO = 4  # so many times more shared names on one axis outweigh those on the other


def get_explicit_transpositions(drafts: list[TableDraft], orientations: list[str]) -> Transpositions:
    """Return the transpositions that the format or the user's `orientations` determine."""
    skips_images = orientations == ["columns"] and any(view.is_matrix for view in list_views(drafts))
    return {
        view: not view.has_samples_in_rows and orientation == "columns"
        for view, orientation in assign_per_view_option(orientations, drafts, "orientation").items()
        if view.is_view
        and (view.has_samples_in_rows or (orientation != AUTO and (view.is_matrix or not skips_images)))
    }


def detect_graph(view: TableDraft) -> None:
    """Mark a table with the same names on both axes as a graph, and order its columns like its rows."""
    row_names, column_names = view.row_names or [], view.column_names or []
    if len(row_names) != len(column_names) or not 2 < len(row_names) == len(set(row_names)) == len(
        set(column_names)
    ):
        return
    if compute_overlap(row_names, column_names) < 1 or all(
        map(names.are_generic_names, (row_names, column_names))
    ):
        return
    column_indices = match_ids(row_names, column_names, f"The axes of {view.source}")
    if (np.diff(column_indices) != 1).any():
        view.keep_columns(column_indices)
    view.kind, view.has_samples_in_rows, view.column_names = GRAPH.name, True, row_names


def infer_orientations(drafts: list[TableDraft], explicit_transpositions: Transpositions) -> list[str]:
    """Orient all views, and return notes. Annotation tables with IDs or labels are evidence."""
    transpositions = explicit_transpositions | {
        draft: False
        for draft in drafts
        if not draft.is_view and (draft.row_names or any(column.is_label for column in draft.annotations))
    }
    notes = []
    if undecided_views := [view for view in list_views(drafts) if view not in transpositions]:
        inferred_transpositions, margin = _select_transpositions(undecided_views, transpositions)
        transpositions |= inferred_transpositions
        if not margin:
            sources = join_names([view.source for view in undecided_views if not transpositions[view]], 1)
            notes.append(
                f"Assumed that the rows of {sources} are samples. "
                "If the columns are, pass --orientation columns."
            )
    return notes + set_orientations(transpositions)


def set_orientations(transpositions: Transpositions) -> list[str]:
    """Record `transpositions` in their drafts, and return notes."""
    for draft, transpose in transpositions.items():
        if draft.is_view and draft.table.text_rows and not transpose:
            text_row = draft.table.text_rows[0]
            raise InputError(
                f"{draft.source}: {text_row.name!r} is a row of text, such as {max(text_row.values)[:40]!r}, "
                "among rows of numbers. If the samples are the columns, pass --orientation columns, "
                "and it becomes an annotation. Otherwise delete it."
            )
    transposed_views = [draft for draft, transpose in transpositions.items() if transpose]
    for view in transposed_views:
        if metadata_indices := sample_columns.find_non_sample_columns(view):
            metadata_names = [view.get_column_name(index) for index in metadata_indices]
            view.add_note(f"feature metadata, not samples: {join_names(metadata_names)}")
            view.record_exclusions(metadata_names)
            view.drop_columns(metadata_indices)
        view.swap_axes()
    view_names = join_names([view.name for view in transposed_views])
    return [f"Transposed, since the samples are in the columns: {view_names}."] if transposed_views else []


def _select_transpositions(views: list[TableDraft], fixed: Transpositions) -> tuple[Transpositions, float]:
    """Return the best assignment, and its margin over the best with the reference view flipped."""
    score_agreement = cache(_score_agreement)
    orientation_scores = {view: score_orientation(view) for view in views}
    reference = max(
        views, key=lambda view: (bool(view.row_names or view.column_names), view.shape[0] != view.shape[-1])
    )

    def compute_score(view: TableDraft, transpose: bool, assigned: Transpositions) -> float:
        agreements = [
            score_agreement(view, transpose, other, assigned[other], other in fixed) for other in assigned
        ]
        return orientation_scores[view] * (transpose - 0.5) + max(agreements, default=0)

    assignments, total_scores = [], []
    for transpose_reference in (False, True):
        assignment = {reference: transpose_reference}
        total_score = compute_score(reference, transpose_reference, fixed)
        assigned = fixed | assignment
        for view in views:
            if view is not reference:
                row_score, column_score = (
                    compute_score(view, False, assigned),
                    compute_score(view, True, assigned),
                )
                assignment[view] = column_score > row_score
                total_score += max(row_score, column_score)
        assignments.append(assignment)
        total_scores.append(total_score)

    margin = abs(total_scores[1] - total_scores[0])
    # Without evidence, assume more samples than features; but never transpose all views for that alone.
    is_wide = reference.is_matrix and reference.shape[0] < reference.shape[1]
    best_assignment = assignments[total_scores[1] > total_scores[0] if margin else is_wide]
    if all(best_assignment.values()) and margin < _MIN_TRANSPOSE_MARGIN:
        raise _create_ambiguity_error(reference)
    for view, transpose in best_assignment.items():
        axis_names = _get_sample_names(view, transpose), _get_sample_names(view, not transpose)
        if margin < _NAME_PATTERN_SCORE and names.are_axes_swapped(*axis_names):
            raise _create_ambiguity_error(view)
    return best_assignment, margin


def score_orientation(view: TableDraft) -> int:
    if not view.is_matrix:
        return _score_image_orientation(view)
    metadata_indices = sample_columns.find_named_metadata(view)
    row_names, column_names = view.row_names, view.column_names
    if column_names:
        indices = names.find_preferred_quantity(column_names) or range(len(column_names))
        column_names = [column_names[index] for index in indices if index not in metadata_indices]
    column_evidence = names.are_sample_names(column_names) + names.are_feature_names(row_names)
    row_evidence = names.are_sample_names(row_names) + names.are_feature_names(column_names)
    has_sample_index = names.is_sample_axis_name(view.id_column) and not names.are_axes_swapped(
        row_names, column_names
    )
    index_evidence = 1.5 * names.is_feature_axis_name(view.id_column) - has_sample_index
    leading_names = [*view.annotation_names, *(view.column_names or ())[: sample_columns.OUTER_COLUMN_COUNT]]
    return (
        view.orientation_prior
        + _NAME_PATTERN_SCORE * (column_evidence - row_evidence)
        + int(_INDEX_NAME_SCORE * index_evidence)
        + any(map(names.is_chromosome, leading_names))
        + _score_compound_metadata(leading_names, column_names)
        + _MIN_TRANSPOSE_MARGIN * any(names.is_sample_metadata(row.name) for row in view.table.text_rows)
    )


def _score_compound_metadata(leading_names: list[str], column_names: list[str] | None) -> int:
    """Rows with a mass are compounds. Unless the other columns resemble samples, that is ambiguous."""
    has_mass_to_charge = any(map(names.is_mass_to_charge, leading_names))
    if has_mass_to_charge and names.are_plausible_ids(column_names):
        return _NAME_PATTERN_SCORE
    has_mass = has_mass_to_charge or "mass" in map(names.normalize_name, leading_names)
    return int(has_mass and any(map(names.is_retention_time, leading_names)))


def _score_image_orientation(view: TableDraft) -> int:
    """Images have few channels, and their height more often equals their width than their count."""
    first_size, second_size, *_, last_size = view.shape
    if len(view.shape) == 4:
        if min(second_size, last_size) <= MAX_CHANNELS:
            return -_NAME_PATTERN_SCORE
        return _NAME_PATTERN_SCORE if min(first_size, view.shape[2]) <= MAX_CHANNELS else 0
    if second_size == last_size:
        return -_INDEX_NAME_SCORE
    if first_size == second_size and last_size > MAX_CHANNELS:
        return 1 + view.orientation_prior
    return 1 if view.orientation_prior > 0 and last_size > first_size else -1


def _score_agreement(
    view: TableDraft, transpose: bool, other: TableDraft, transpose_other: bool, is_other_fixed: bool
) -> int:
    """Score the match of two sample axes, by their names or else by their lengths."""
    # Two tall files with the same columns more often contain different samples than are both transposed.
    are_both_tall = all(draft.shape[0] > draft.shape[-1] for draft in (view, other))
    are_separate_files = view.table.input_path != other.table.input_path
    is_suspect = transpose and transpose_other and are_both_tall and are_separate_files and not is_other_fixed
    if is_suspect and not (view.row_names and _has_plausible_sample_columns(view)):
        return 0
    sample_names, other_names = _get_sample_names(view, transpose), _get_sample_names(other, transpose_other)
    if sample_names and other_names and not any(map(names.are_generic_names, (sample_names, other_names))):
        overlap = compute_overlap(sample_names, other_names)
        feature_axes = _get_sample_names(view, not transpose), _get_sample_names(other, not transpose_other)
        if overlap > 0.5 and not _is_minor_overlap(sample_names, other_names, *feature_axes):
            return _SHARED_NAMES_SCORE
        return int(overlap > 0)
    return _EQUAL_LENGTH_SCORE * (
        view.shape[-1 if transpose else 0] == other.shape[-1 if transpose_other else 0]
    )


def _is_minor_overlap(
    left: list[str], right: list[str], opposite_left: list[str] | None, opposite_right: list[str] | None
) -> bool:
    """True if two axes share only part of their names, and the opposite axes share many more."""
    if not opposite_left or not opposite_right or names.are_generic_names(opposite_left):
        return False
    shared_count = _count_shared_names(left, right)
    return (
        shared_count < max(len(left), len(right))
        and _count_shared_names(opposite_left, opposite_right) >= _MIN_SHARED_COUNT_RATIO * shared_count
        and not names.are_feature_names(opposite_left)
        and not names.are_sample_names(left)
    )


def _count_shared_names(left: list[str], right: list[str]) -> float:
    return compute_overlap(left, right) * min(len(left), len(right))


def _has_plausible_sample_columns(view: TableDraft) -> bool:
    return names.are_plausible_ids(view.column_names) or score_orientation(view) > 0


def _get_sample_names(draft: TableDraft, transpose: bool) -> list[str] | None:
    return draft.column_names if transpose else draft.row_names


def _create_ambiguity_error(view: TableDraft) -> InputError:
    first_axis, last_axis = (
        ("rows", "columns") if view.is_matrix else ("along the first axis", "along the last")
    )
    return InputError(
        f"Cannot infer whether the samples of {view.source} are the {view.shape[0]:,} {first_axis} "
        f"or the {view.shape[-1]:,} {last_axis}. {ORIENTATION_HINT}"
    )
