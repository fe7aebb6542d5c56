"""Fills merged ranges, whose value a workbook stores only in their first cell."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The row and column indices of the first cell and of the last."""

_ODS_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_merged_ranges(sheet: Any, path: Path) -> list[CellRange]:
    """`sheet` is a CalamineSheet, which does not list the ranges of an OpenDocument file."""
    if path.suffix.lower() != ".ods":
        return list(sheet.merged_cell_ranges)
    with ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned" not in content:
        return []
    tables = ElementTree.fromstring(content).iter(f"{_ODS_NAMESPACE}table")
    table = next(table for table in tables if table.get(f"{_ODS_NAMESPACE}name") == sheet.name)
    ranges, top = [], 0
    for row in table.iter(f"{_ODS_NAMESPACE}table-row"):
        left = 0
        for cell in row:
            height, width = _get_ods_count(cell, "rows-spanned"), _get_ods_count(cell, "columns-spanned")
            if height * width > 1:
                ranges.append(((top, left), (top + height - 1, left + width - 1)))
            left += _get_ods_count(cell, "columns-repeated")
        top += _get_ods_count(row, "rows-repeated")
    return ranges


def fill_merged_cells(rows: list[list[Any]], ranges: list[CellRange]) -> None:
    """Modify `rows` in place. Titles, headings above the header and footnotes are not repeated across."""
    if not ranges or not rows:
        return
    filled_indices = [[index for index, value in enumerate(row) if value != ""] for row in rows]
    max_count = max(map(len, filled_indices))
    header_index = next((i for i, indices in enumerate(filled_indices) if 2 * len(indices) > max_count), 0)
    first_column_index = min((indices[0] for indices in filled_indices if indices), default=0)
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and left < len(rows[top]):
            is_in_body = top > header_index and left > first_column_index
            stop = min(right + 1, len(rows[top])) if is_in_body else left + 1
            for row in rows[top : bottom + 1]:
                row[left:stop] = [rows[top][left]] * (stop - left)


def _get_ods_count(element: ElementTree.Element, name: str) -> int:
    return int(element.get(f"{_ODS_NAMESPACE}number-{name}", 1))
