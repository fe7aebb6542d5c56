"""Finds the labels, in a label file or among the annotations."""

from dataclasses import replace

from mvcpipe.errors import InputError
from mvcpipe.io.assembly import AnnotationIndex
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.inference.roles import infer_roles_from_names
from mvcpipe.io.messages import join_names, quote_names
from mvcpipe.io.read_plan import decode_labels


def infer_label_file_plan(drafts: list[TableDraft]) -> TableDraft:
    """Return the one draft, with its `label_encoding` set, that yields the labels of a label file."""
    candidates = [candidate for draft in drafts for candidate in _list_candidates(draft, len(drafts) == 1)]
    candidates = [
        candidate
        for candidate in candidates
        if candidate.label_encoding != "column" or candidate.annotations[0].is_label
    ] or candidates
    if len(candidates) != 1:
        column_names = quote_names([candidate.annotation_names[0] for candidate in candidates])
        raise InputError(
            f"{drafts[0].table.input_path} must have one column of labels, or one named 'label'. It has "
            f"{column_names or 'only features'}. Pass it as --annotations, and name the column with --labels."
        )
    return candidates[0]


def find_label_column(drafts: list[TableDraft], label_name: str | None = None) -> AnnotationIndex | None:
    """Return the index of the annotation called `label_name`, or else of the first with the label role."""
    columns = {
        (table_index, column_index): column
        for table_index, draft in enumerate(drafts)
        for column_index, column in enumerate(draft.annotations + draft.deferred_annotations)
    }
    candidates = [
        index
        for index, column in columns.items()
        if (column.name == label_name if label_name else column.is_label)
    ]
    if label_name and not candidates:
        known_names = join_names(list(dict.fromkeys(column.name for column in columns.values())), 12)
        raise InputError(
            f"The labels {label_name!r} are neither a file nor a column. "
            + (known_names and f"Known: {known_names}.")
        )
    # Ground-truth classes take precedence over the clusters of an earlier analysis.
    return min(candidates, key=lambda index: "cluster" in columns[index].name.lower(), default=None)


def _list_candidates(draft: TableDraft, is_only_table: bool) -> list[TableDraft]:
    """Return one draft for each way in which the table may store the labels."""
    if draft.is_matrix and draft.shape[0] == 1 and draft.is_view:
        draft.swap_axes()
    elif draft.shape[0] == 1 and len(draft.annotations) > 2 and not draft.row_names:
        return [replace(draft, label_encoding="row")]
    if draft.shape[1:] == (1,):
        draft.move_to_annotations([0])
    infer_roles_from_names(draft)
    has_label_column = sum(column.is_label for column in draft.annotations) == 1
    if is_only_table and not has_label_column and decode_labels(draft.build_table(), "one_hot"):
        return [replace(draft, label_encoding="one_hot")]
    return [replace(draft, label_encoding="column", annotations=[column]) for column in draft.annotations]
