"""Applies `--id` to formats that have their own IDs, such as AnnData's `obs_names` and GEO's accessions."""

from collections.abc import Sequence
from dataclasses import replace

from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.table import Table


def apply_id_columns(tables: list[Table], id_columns: Sequence[str]) -> list[Table]:
    """Rename the samples in the `tables` of one file by the first of `id_columns` that annotates them."""
    indexed_tables = [table for table in tables if table.row_names and not table.is_tabular]
    for name in id_columns:
        if any(table.index_name == name for table in indexed_tables):
            break
        id_pairs = [
            (table.row_names or [], format_values(column.values))
            for table in indexed_tables
            for column in table.annotations
            if column.name == name
        ]
        if id_pairs:
            return [
                _rename_samples(table, name, id_pairs) if table in indexed_tables else table
                for table in tables
            ]
    return tables


def _rename_samples(table: Table, column_name: str, id_pairs: list[tuple[list[str], list[str]]]) -> Table:
    """`id_pairs` has the old and the new IDs of each table with the column. The old IDs may repeat."""
    ids = next((new_ids for old_ids, new_ids in id_pairs if old_ids == table.row_names), None)
    if ids is None:
        new_by_old = {old: new for pair in id_pairs for old, new in zip(*pair, strict=True)}
        ids = [new_by_old.get(old_id, "") for old_id in table.row_names or ()]
    if not all(ids):
        raise InputError(
            f"{table.source}: the ID column {column_name!r} is empty for {ids.count(''):,} sample(s)."
        )
    return replace(
        table,
        row_names=ids,
        column_names=ids if table.columns_are_samples else table.column_names,
        index_name=column_name,
        annotations=[column for column in table.annotations if column.name != column_name],
    )
