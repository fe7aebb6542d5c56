"""`ReadPlan`, the decisions on how to read parsed tables, and `apply_plan`, which executes them.

`inference.planner` infers a plan from the tables and the user's options, and `inference.schema_matching`
builds one from a fitted model's schemas.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from mvcpipe.data.arrays import View, to_dense
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.strings import format_values
from mvcpipe.data.value_rules import ValueRules, apply_value_rules
from mvcpipe.io.alignment import align_views, reindex_rows
from mvcpipe.io.assembly import AnnotationIndex, build_dataset, describe_missing_values, resolve_kind
from mvcpipe.io.class_columns import decode_one_hot
from mvcpipe.io.label_leakage import check_label_leakage
from mvcpipe.io.table import Column, Table, take_columns, transpose_values

type LabelEncoding = Literal["column", "row", "one_hot"]


@dataclass(frozen=True)
class ColumnPlan:
    """A column that is not a numeric feature: an annotation, the labels or a categorical variable."""

    name: str
    index: int
    """Its index among the table's annotations or, if `is_matrix_column`, its matrix columns."""
    _: KW_ONLY
    is_matrix_column: bool = False
    is_label: bool = False
    levels: tuple[str, ...] = ()
    """The values of a categorical variable that each get a one-hot feature."""


@dataclass(eq=False, kw_only=True)
class TablePlan:
    """How to derive one view or annotation table from a parsed table.

    Indices and names refer to the table after `transpose`. Indices of None select the whole axis.
    """

    table_index: int
    """The parsed table. Several plans have the same if it is split by feature type or by column type."""
    name: str
    source: str
    transpose: bool = False
    id_column: str = ""
    """The column that names the file's rows. They are the features if `transpose`."""
    row_indices: np.ndarray | None = None
    row_names: list[str] | None = None
    column_indices: np.ndarray | None = None
    """The matrix columns that are features. An index of -1 gives a column of zeros."""
    column_names: list[str] | None = None
    annotations: list[ColumnPlan] = field(default_factory=list)
    deferred_annotations: list[ColumnPlan] = field(default_factory=list)
    """The features that become annotations after alignment. Their indices count the selected columns."""
    one_hot_columns: list[ColumnPlan] = field(default_factory=list)
    """If not empty, the matrix is its columns at `numeric_indices`, followed by the one-hot code of these."""
    numeric_indices: list[int] = field(default_factory=list)
    value_rules: ValueRules = field(default_factory=ValueRules)
    label_encoding: LabelEncoding | None = None
    """How a label file stores its labels. They are all that is kept of it."""
    absent_mask: np.ndarray | None = None
    """The selected rows whose samples lack this view."""
    kind: str | None = None
    """None is inferred after alignment."""
    assay: str | None = None
    fitted_kind: str | None = None
    """The kind in a model's schema. Unlike `kind`, it does not make a graph's columns follow its rows."""
    is_required: bool = False
    """Whether failure to align this annotation table is an error instead of a note."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class ReadPlan:
    """The orientation, IDs and column roles of each table. It contains no feature values."""

    tables: list[TablePlan]
    label_index: AnnotationIndex | None = None
    """An index into `tables`, and one into its `annotations` followed by its `deferred_annotations`."""
    dropped_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def apply_plan(parsed_tables: Sequence[Table], plan: ReadPlan) -> Dataset:
    """Derive the tables of `plan`, align their samples and build the data set."""
    tables = [apply_table_plan(parsed_tables[entry.table_index], entry) for entry in plan.tables]
    view_indices = [index for index, table in enumerate(tables) if table.is_view]
    views, alignment_notes = align_views([tables[index] for index in view_indices])
    for index, view in zip(view_indices, views, strict=True):
        view = extract_deferred_annotations(view, plan.tables[index])
        tables[index] = replace(view, kind=plan.tables[index].fitted_kind or resolve_kind(view))
    views = [tables[index] for index in view_indices]

    notes = [*plan.notes, *alignment_notes, *describe_missing_values(views)]
    required_indices = [index for index, entry in enumerate(plan.tables) if entry.is_required]
    data = build_dataset(tables, views[0].row_names, plan.label_index, required_indices, notes)
    data.dropped = plan.dropped_columns
    data.value_rules = {tables[index].name: asdict(plan.tables[index].value_rules) for index in view_indices}
    if plan.label_index and data.labels is not None:
        table_index, column_index = plan.label_index
        label_name = tables[table_index].annotations[column_index].name
        for view, x in zip(views, data.views, strict=True):
            check_label_leakage(replace(view, values=x), data.labels, label_name)
    return data


def apply_table_plan(table: Table, plan: TablePlan) -> Table:
    """Return a new table. It shares the matrix of `table` if `plan` selects all of it."""
    x = select_values(table, plan, plan.column_indices)
    x = apply_value_rules(x, plan.value_rules, plan.row_names, plan.column_names)
    if plan.absent_mask is not None and plan.absent_mask.any():
        x = reindex_rows(x, np.where(plan.absent_mask, -1, np.arange(len(plan.absent_mask))), plan.source)
    result = Table(
        plan.name,
        plan.source,
        x,
        plan.row_names,
        plan.column_names,
        annotations=[select_column(table, plan, column) for column in plan.annotations],
        input_path=table.input_path,
        is_tabular=table.is_tabular and not plan.one_hot_columns,
        index_name=plan.id_column,
        kind=plan.kind,
        assay=plan.assay,
        notes=tuple(plan.notes),
    )
    if plan.label_encoding and (labels := decode_labels(result, plan.label_encoding)):
        return Table.from_columns(plan.source, [labels], plan.row_names)
    return result


def extract_deferred_annotations(view: Table, plan: TablePlan) -> Table:
    columns = [
        Column(column.name, view.get_column(column.index), is_label=column.is_label)
        for column in plan.deferred_annotations
    ]
    view = view.drop_columns([column.index for column in plan.deferred_annotations])
    return replace(view, annotations=[*view.annotations, *columns])


def select_values(table: Table, plan: TablePlan, column_indices: np.ndarray | None) -> View:
    """Return the rows that `plan` selects, at `column_indices`."""
    if not plan.one_hot_columns:
        return _slice_matrix(table, plan, column_indices)
    blocks = [
        _encode_one_hot(select_column(table, plan, entry), entry.levels, plan.value_rules)
        for entry in plan.one_hot_columns
    ]
    if plan.numeric_indices:
        blocks.insert(0, to_dense(_slice_matrix(table, plan, np.array(plan.numeric_indices))))
    return np.hstack(blocks) if column_indices is None else take_columns(np.hstack(blocks), column_indices)


def select_column(table: Table, plan: TablePlan, column_plan: ColumnPlan) -> Column:
    if column_plan.is_matrix_column:
        values = to_dense(_slice_matrix(table, plan, np.array([column_plan.index])))[:, 0]
        return Column(column_plan.name, values, is_label=column_plan.is_label)
    column = (table.text_rows if plan.transpose else table.annotations)[column_plan.index]
    column = replace(column, is_label=column_plan.is_label)
    return column if plan.row_indices is None else column.select_rows(plan.row_indices)


def decode_labels(table: Table, encoding: LabelEncoding) -> Column | None:
    """Return the labels of a label file, or None if `encoding` is "one_hot" and `table` is not."""
    if encoding == "column":
        return replace(table.annotations[0], is_label=True)
    if encoding == "row":
        tokens = np.concatenate([column.values for column in table.annotations])
        return Column("labels", tokens, is_label=True, is_raw=True)
    x = table.values
    if table.annotations and not table.is_view:
        x = np.column_stack([column.parse_values() for column in table.annotations])
    labels = decode_one_hot(x)
    return None if labels is None else Column("labels", labels, is_label=True)


def _slice_matrix(table: Table, plan: TablePlan, column_indices: np.ndarray | None) -> View:
    x = transpose_values(table.values) if plan.transpose else table.values
    if column_indices is not None:
        x = take_columns(x, column_indices)
    return x if plan.row_indices is None else x[plan.row_indices]


def _encode_one_hot(column: Column, levels: Sequence[str], rules: ValueRules) -> np.ndarray:
    """A value that is not in `levels` gives a row of NaN; of zeros for a model that predates `rules`."""
    tokens = np.array(format_values(column.parse_values()), object)
    level_indices = pd.Index(list(levels), dtype=object).get_indexer(tokens)
    indicators = level_indices[:, None] == np.arange(len(levels))
    missing_mask = level_indices < 0 if column.name in rules.categorical_columns else tokens == ""
    return np.where(missing_mask[:, None], np.nan, indicators).astype(np.float32)
