"""pandas data frames, from the user or from a library's parser."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from mvcpipe.data.arrays import to_dense
from mvcpipe.data.strings import format_value, format_values
from mvcpipe.errors import InputError
from mvcpipe.io.formats.dialect import is_numeric_id_column
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.vector_columns import add_vector_views, format_element_names, parse_vectors
from mvcpipe.io.inference import names
from mvcpipe.io.table import Column, Table
from mvcpipe.io.tokens import MISSING_NUMBER_TOKENS, TYPE_INFERENCE_ROW_COUNT, are_mostly_numbers


def parse_stored_frame(frame: pd.DataFrame, source: str, request: ParseRequest) -> list[Table]:
    """Parse the data frame of a file. Each column of vectors is a view of its own."""
    text_columns = request.list_text_columns(format_values(frame.columns))
    frame, matrices = _extract_vector_columns(frame, source, text_columns)
    return add_vector_views(
        _build_table(frame, request.name, source, text_columns, frozenset()), matrices, text_columns
    )


def parse_data_frame(
    frame: pd.DataFrame,
    name: str,
    source: str,
    text_columns: frozenset[str] = frozenset(),
    feature_columns: frozenset[str] = frozenset(),
) -> Table:
    """Numeric columns form the matrix. Text, categoricals, dates and a non-default index are annotations.

    `text_columns` and `feature_columns` have those roles regardless of their values. A column of vectors
    gives one feature per element.
    """
    frame, matrices = _extract_vector_columns(frame, source, text_columns)
    table = _build_table(frame, name, source, text_columns, feature_columns)
    for column_name, x in matrices.items():
        column_names = [*table.list_column_names(), *format_element_names(column_name, x.shape[1])]
        table = replace(table, values=np.hstack([to_dense(table.values), x]), column_names=column_names)
    return table


def has_default_index(frame: pd.DataFrame) -> bool:
    """False for consecutive IDs, which pandas also represents as a `RangeIndex`."""
    index = frame.index
    return isinstance(index, pd.RangeIndex) and index.name is None and (index.start, index.step) == (0, 1)


def _extract_vector_columns(
    frame: pd.DataFrame, source: str, text_columns: frozenset[str]
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return `frame` without its columns of vectors, and the matrix of each."""
    column_names, matrices = format_values(frame.columns), {}
    for index, (name, dtype) in enumerate(zip(column_names, frame.dtypes, strict=True)):
        if dtype.kind != "O" or isinstance(dtype, pd.CategoricalDtype) or name in text_columns:
            continue
        if (x := parse_vectors(frame.iloc[:, index].to_numpy(), name, source)) is not None:
            matrices[name] = x
    return frame.loc[:, [name not in matrices for name in column_names]] if matrices else frame, matrices


def _build_table(
    frame: pd.DataFrame, name: str, source: str, text_columns: frozenset[str], feature_columns: frozenset[str]
) -> Table:
    column_names = format_values(frame.columns)
    annotations, feature_indices = [], []
    if not has_default_index(frame):
        for level, level_name in enumerate(frame.index.names):
            level_values = frame.index.get_level_values(level)
            annotations.append(_build_raw_column(format_value(level_name), level_values, is_first=not level))
    for index, (column_name, dtype) in enumerate(zip(column_names, frame.dtypes, strict=True)):
        is_first = index == 0 and not annotations
        is_feature = column_name in feature_columns or _is_feature(frame, index, dtype, column_name, is_first)
        if is_feature and column_name not in text_columns:
            feature_indices.append(index)
        else:
            annotations.append(_build_raw_column(column_name, frame.iloc[:, index], is_first))
    features = frame if len(feature_indices) == len(column_names) else frame.iloc[:, feature_indices]
    feature_names = [column_names[index] for index in feature_indices]
    x = _convert_to_matrix(features, source)
    return Table(name, source, x, None, feature_names, annotations=annotations, is_tabular=True)


def _build_raw_column(name: str, values: pd.Series | pd.Index, is_first: bool) -> Column:
    return Column(name, np.array(format_values(values), object), is_raw=True, is_first=is_first)


def _is_feature(frame: pd.DataFrame, column_index: int, dtype: np.dtype, name: str, is_first: bool) -> bool:
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind in "mM":
        return False
    if dtype.kind in "biufc" and not (names.is_id(name) or names.is_unnamed(name) or is_first):
        return True
    tokens = format_values(frame.iloc[:TYPE_INFERENCE_ROW_COUNT, column_index])
    if not are_mostly_numbers(tokens):
        return False
    # A data frame with generic column names wraps a plain array, which has no ID column.
    return names.is_generic_name(name) or not is_numeric_id_column(name, tokens, is_first, frame.shape[1])


def _convert_to_matrix(frame: pd.DataFrame, source: str) -> np.ndarray | sparse.csr_array:
    dtypes = set(frame.dtypes)
    if dtypes and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return sparse.csr_array(frame.sparse.to_coo())
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InputError(f"{source} must contain only real numbers. Complex data not supported.")
    if len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy()
    x = np.empty(frame.shape)
    for index, (name, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biuf":
            raw_values = column.astype(object).mask(column.isin(MISSING_NUMBER_TOKENS))
            column = pd.to_numeric(raw_values, errors="coerce")
            if len(invalid_rows := np.flatnonzero(column.isna() & raw_values.notna())):
                raise InputError(
                    f"{source} must contain only real numbers, but has {raw_values.iloc[invalid_rows[0]]!r} "
                    f"in row {invalid_rows[0] + 1} of the column {name!r}."
                )
        x[:, index] = column.to_numpy(np.float64, na_value=np.nan)
    return x
