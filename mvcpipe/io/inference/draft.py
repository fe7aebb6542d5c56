"""`TableDraft`, the `TablePlan` under construction that each inference rule reads and updates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from mvcpipe.data.arrays import to_dense
from mvcpipe.data.value_rules import apply_value_rules
from mvcpipe.errors import InputError
from mvcpipe.io.messages import join_names
from mvcpipe.io.read_plan import ColumnPlan, TablePlan, apply_table_plan, select_column, select_values
from mvcpipe.io.table import Column, ParsedInputs, Table, TableMixin


@dataclass(eq=False, kw_only=True)
class TableDraft(TablePlan, TableMixin):
    """Presents `table` as the plan so far would produce it. Its methods change the plan, never `table`."""

    table: Table
    has_samples_in_rows: bool
    orientation_prior: int

    @classmethod
    def from_table(cls, table: Table, table_index: int = 0) -> TableDraft:
        return cls(
            table=table,
            table_index=table_index,
            name=table.name,
            source=table.source,
            id_column=table.index_name,
            row_names=table.row_names,
            column_names=table.column_names,
            annotations=_plan_columns(table.annotations),
            kind=table.kind,
            assay=table.assay,
            notes=list(table.notes),
            has_samples_in_rows=table.has_samples_in_rows,
            orientation_prior=table.orientation_prior,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.table.shape)
        if self.transpose:
            shape.insert(0, shape.pop())
        if self.one_hot_columns:
            shape[1] = len(self.numeric_indices) + sum(len(column.levels) for column in self.one_hot_columns)
        for axis, indices in enumerate((self.row_indices, self.column_indices)):
            if indices is not None:
                shape[axis] = len(indices)
        return tuple(shape)

    @property
    def is_tabular(self) -> bool:
        return self.table.is_tabular and not self.one_hot_columns

    @property
    def is_dense(self) -> bool:
        return isinstance(self.table.values, np.ndarray) or bool(self.one_hot_columns)

    @property
    def annotation_names(self) -> list[str]:
        return [column.name for column in self.annotations]

    def select_values(self, column_indices: Sequence[int] | None = None) -> Any:
        """Return the features at `column_indices`, or all with `value_rules` applied."""
        if column_indices is None:
            x = select_values(self.table, self, self.column_indices)
            return apply_value_rules(x, self.value_rules, self.row_names, self.column_names)
        return select_values(self.table, self, _compose_indices(self.column_indices, column_indices))

    def get_column(self, column_index: int) -> np.ndarray:
        return to_dense(self.select_values([column_index]))[:, 0]

    def get_annotation(self, column_plan: ColumnPlan) -> Column:
        return select_column(self.table, self, column_plan)

    def build_table(self) -> Table:
        return apply_table_plan(self.table, self)

    def to_plan(self) -> TablePlan:
        return TablePlan(**{field.name: getattr(self, field.name) for field in fields(TablePlan)})

    def add_note(self, text: str) -> None:
        self.notes.append(f"{self.source}: {text}.")

    def update_rules(self, **changes: Any) -> None:
        self.value_rules = replace(self.value_rules, **changes)

    def record_exclusions(self, excluded_names: list[str]) -> None:
        """Record rows or columns that are neither samples nor features, so that new files lose them too."""
        self.update_rules(excluded_names=[*self.value_rules.excluded_names, *excluded_names])

    def list_table_indices(self) -> list[int]:
        """Return the index of each feature among the matrix columns of `table`."""
        return _compose_indices(self.column_indices, range(self.shape[1])).tolist()

    def swap_axes(self) -> None:
        """Plan the transposition. The text rows replace the annotations, which describe the features."""
        self.transpose = True
        self.row_indices, self.column_indices = self.column_indices, self.row_indices
        self.row_names, self.column_names = self.column_names, self.row_names
        self.annotations = _plan_columns(self.table.text_rows)

    def keep_rows(self, row_indices: np.ndarray) -> None:
        self.row_indices = _compose_indices(self.row_indices, row_indices)
        self.row_names = self.row_names and [self.row_names[index] for index in row_indices]

    def keep_columns(self, column_indices: np.ndarray) -> None:
        self.column_indices = _compose_indices(self.column_indices, column_indices)
        self.column_names = self.column_names and [self.column_names[index] for index in column_indices]

    def drop_columns(self, column_indices: Sequence[int]) -> None:
        if column_indices:
            self.keep_columns(np.delete(np.arange(self.shape[1]), column_indices))

    def extract_columns(self, column_indices: Sequence[int]) -> list[ColumnPlan]:
        """Remove columns from the features, and return their plans for the caller to assign a role."""
        table_indices = _compose_indices(self.column_indices, column_indices).tolist()
        columns = [
            ColumnPlan(self.get_column_name(index), table_index, is_matrix_column=True)
            for index, table_index in zip(column_indices, table_indices, strict=True)
        ]
        self.drop_columns(column_indices)
        return columns

    def move_to_annotations(self, column_indices: Sequence[int]) -> None:
        self.annotations = [*self.annotations, *self.extract_columns(column_indices)]


def create_drafts(inputs: ParsedInputs) -> tuple[list[TableDraft], list[TableDraft], list[TableDraft]]:
    """Return drafts of the view tables, the annotation tables and the label tables."""
    drafts = {table: TableDraft.from_table(table, index) for index, table in enumerate(inputs.tables)}
    for table in inputs.annotation_tables:
        drafts[table].is_required = True
    return (
        [drafts[table] for table in inputs.view_tables],
        [drafts[table] for table in inputs.annotation_tables],
        [drafts[table] for table in inputs.label_tables],
    )


def list_views(drafts: list[TableDraft]) -> list[TableDraft]:
    return [draft for draft in drafts if draft.is_view]


def require_views(drafts: list[TableDraft]) -> list[TableDraft]:
    """Return the drafts that are views, and raise if there is none."""
    if views := list_views(drafts):
        return views
    paths = join_names(list(dict.fromkeys(draft.table.input_path for draft in drafts))) or "no files"
    raise InputError(f"No features in: {paths}. A feature is a column of numbers, or of repeated words.")


def assign_per_view_option(
    values: list[str], drafts: list[TableDraft], option_name: str
) -> dict[TableDraft, str]:
    """Pair an option's `values` with the views. A list may also count the tables that contain only text."""
    views = list_views(drafts)
    views_and_text_tables = [draft for draft in drafts if draft.is_view or draft.is_tabular]
    if len(values) == 1:
        return dict.fromkeys(views_and_text_tables, values[0])
    for targets in (views, views_and_text_tables):
        if len(targets) == len(values):
            return dict(zip(targets, values, strict=True))
    raise InputError(
        f"Give the {option_name} once, or for each of the {len(views)} views "
        f"({join_names([view.name for view in views], 12)}); not {len(values)} times."
    )


def _plan_columns(columns: Sequence[Column]) -> list[ColumnPlan]:
    return [ColumnPlan(column.name, index, is_label=column.is_label) for index, column in enumerate(columns)]


def _compose_indices(
    outer_indices: np.ndarray | None, inner_indices: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Return `outer_indices[inner_indices]`, where None is the identity and -1 stays -1."""
    indices = np.asarray(inner_indices, int)
    return indices if outer_indices is None else np.where(indices < 0, -1, outer_indices[indices])
