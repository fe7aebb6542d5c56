"""The immutable tables that parsers return and that a read plan is applied to."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View, take_columns_or_zeros, to_dense
from mvcpipe.data.modality import MODALITIES
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.inference import names
from mvcpipe.io.limits import check_axis_lengths
from mvcpipe.io.messages import quote_names
from mvcpipe.io.tokens import find_stray_text, parse_tokens

HASHTAG_TYPE = "Multiplexing Capture"
"""Cell Ranger's feature type for the tags that identify the sample that a cell came from."""
_STACK_ORIENTATION_PRIOR = -2  # a stack of vectors has its samples first, as a stack of images does
_MAX_CODE_COUNT = 10  # so few distinct numbers are codes, such as stages, among which '2b' is one more


@dataclass(frozen=True, eq=False)
class Column:
    """An annotation: one value per row, outside the feature matrix."""

    name: str
    values: np.ndarray
    _: KW_ONLY
    is_label: bool = False
    is_raw: bool = False
    """Whether `values` are the file's unparsed tokens, including those of numbers and missing values."""
    is_first: bool = False
    """Whether it is the first column of its file."""

    def parse_values(self) -> np.ndarray:
        """Stray text among measurements, such as '>89' among ages, is missing."""
        if not self.is_raw:
            return self.values
        values = parse_tokens(self.values)
        stray_mask = find_stray_text(self.values) if values.dtype == object else None
        if stray_mask is None or not self._is_measurement(stray_mask):
            return values
        return parse_tokens(np.where(stray_mask, "", self.values))

    def describe_stray_text(self) -> str | None:
        """Return a note on how `parse_values` reads a numeric column that has a few values of text."""
        if not self.is_raw or (stray_mask := find_stray_text(self.values)) is None:
            return None
        examples = quote_names(list(dict.fromkeys(self.values[stray_mask])), 3)
        outcome = "they are missing" if self._is_measurement(stray_mask) else "the column is text"
        return f"{stray_mask.sum():,} value(s) of {self.name!r} are not numbers ({examples}), so {outcome}"

    def _is_measurement(self, stray_mask: np.ndarray) -> bool:
        is_nominal = self.is_label or any(
            test(self.name) for test in (names.is_label, names.is_batch, names.is_id)
        )
        return not is_nominal and len(set(self.values[~stray_mask])) > _MAX_CODE_COUNT

    def select_rows(self, row_indices: np.ndarray) -> Column:
        return replace(self, values=self.values[row_indices])


class TableMixin:
    """What `Table` and `TableDraft` derive from their attributes `shape`, `column_names` and `kind`."""

    @property
    def is_view(self: Any) -> bool:
        return bool(self.shape[1] > 0)

    @property
    def is_matrix(self: Any) -> bool:
        return len(self.shape) == 2

    @property
    def columns_are_samples(self: Any) -> bool:
        return self.kind is not None and MODALITIES[self.kind].columns_are_samples

    def get_column_name(self: Any, column_index: int) -> str:
        """Return the name of a matrix column, or its default name if the table has no header."""
        return self.column_names[column_index] if self.column_names else format_default_name(column_index)

    def list_column_names(self: Any) -> list[str]:
        return [self.get_column_name(index) for index in range(self.shape[1])] if self.is_matrix else []


@dataclass(frozen=True, eq=False)
class Table(TableMixin):
    """A matrix or a stack of images, and its annotations. A table without matrix columns is not a view."""

    name: str
    source: str
    """Its name in messages: the file, and the sheet or variable."""
    values: Any
    row_names: list[str] | None = None
    column_names: list[str] | None = None
    _: KW_ONLY
    annotations: Sequence[Column] = ()
    text_rows: Sequence[Column] = ()
    """Rows of text, with one value per matrix column. Transposition makes them the annotations."""
    input_path: str = ""
    """The path that the user gave, with its selector."""
    is_tabular: bool = False
    """Whether it is a spreadsheet or data frame, in which any column may have any role."""
    index_name: str = ""
    """The name of the column that `row_names` come from."""
    has_samples_in_rows: bool = False
    """Whether the format guarantees that the rows are the samples."""
    orientation_prior: int = 0
    """The format's contribution to the orientation score. A positive value favours transposition."""
    kind: str | None = None
    assay: str | None = None
    """The kind that the file's metadata implies, provided that the values are counts."""
    feature_types: list[str] | None = None
    hashtag_mask: np.ndarray | None = None
    """The features that are hashtags, although their `feature_types` are those of antibodies."""
    absent_mask: np.ndarray | None = None
    """The rows that a mask variable of the file marks as missing."""
    is_auxiliary: bool = False
    """Whether it is a mask or one-hot labels: a view only for a model that was fitted on it."""
    notes: Sequence[str] = ()

    @classmethod
    def from_columns(cls, source: str, columns: list[Column], row_names: list[str] | None = None) -> Table:
        values = np.empty((len(columns[0].values) if columns else 0, 0))
        return cls(source, source, values, row_names, annotations=columns, has_samples_in_rows=True)

    @classmethod
    def from_array(cls, name: str, source: str, x: Any, rows: Any = None, columns: Any = None) -> Table:
        """Validate `x` and the names of its `rows` and `columns`. A dense or CSR `x` is not copied."""
        if x.dtype.kind not in "biuf":
            raise InputError(f"{source} has dtype {x.dtype}, but a view must contain real numbers.")
        if not 2 <= x.ndim <= 4 or 0 in x.shape:
            raise InputError(f"{source} has shape {x.shape}. A view is a matrix, or a stack of images.")
        check_axis_lengths(source, x.shape)
        if x.ndim > 2 and sum(length > 1 for length in x.shape[1:]) == 1:  # vectors, not images
            matrix = cls.from_array(name, source, x.reshape(x.shape[0], -1), rows, columns)
            matrix = replace(matrix, orientation_prior=_STACK_ORIENTATION_PRIOR)
            return matrix.with_note(f"removed the axes of length 1 from the shape {x.shape}")
        if not sparse.issparse(x):
            x = np.asarray(x).astype(x.dtype.newbyteorder("="), copy=False)
        else:
            if x.format in ("csr", "csc"):
                x.check_format()
            x = sparse.csr_array(x)
        for axis, length in ((rows, x.shape[0]), (columns, x.shape[-1])):
            if axis is not None and len(axis) != length:
                raise InputError(f"{source} has {len(axis):,} names for an axis of length {length:,}.")
        axis_names = (None if axis is None else format_values(axis) for axis in (rows, columns))
        return cls(name, source, x, *axis_names)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def get_column(self, column_index: int) -> np.ndarray:
        return to_dense(self.values[:, [column_index]])[:, 0]

    def with_note(self, text: str) -> Table:
        return replace(self, notes=[*self.notes, f"{self.source}: {text}."])

    def transpose(self) -> Table:
        """Return the transposed table. `annotations` are discarded, as they describe the features."""
        return replace(
            self,
            values=transpose_values(self.values),
            row_names=self.column_names,
            column_names=self.row_names,
            annotations=self.text_rows,
            text_rows=(),
        )

    def drop_columns(self, column_indices: Sequence[int]) -> Table:
        if not column_indices:
            return self
        kept_indices = np.delete(np.arange(self.shape[1]), column_indices)
        return replace(
            self,
            values=take_columns(self.values, kept_indices),
            column_names=self.column_names and [self.column_names[index] for index in kept_indices],
            text_rows=[row.select_rows(kept_indices) for row in self.text_rows],
        )


@dataclass(frozen=True)
class ParsedInputs:
    """The tables of all input files, by the purpose of the file."""

    view_tables: list[Table]
    annotation_tables: list[Table]
    label_tables: list[Table]

    @property
    def tables(self) -> list[Table]:
        """The list that `TablePlan.table_index` refers to."""
        return [*self.view_tables, *self.annotation_tables, *self.label_tables]


def format_default_name(column_index: int) -> str:
    """Return the name of a column in a table without a header."""
    return f"column {column_index + 1}"


def transpose_values(x: View) -> View:
    """Move the last axis to the front."""
    return np.moveaxis(x, -1, 0) if isinstance(x, np.ndarray) else sparse.csr_array(x.T)


def take_columns(x: View, column_indices: np.ndarray) -> View:
    """Return `x[:, column_indices]`, with a column of zeros for each index of -1."""
    if isinstance(x, np.ndarray) and x.flags.c_contiguous and (column_indices >= 0).all():
        return x.take(column_indices, axis=1)  # stays row-major, which saves a copy in `build_dataset`
    return take_columns_or_zeros(x, column_indices)
