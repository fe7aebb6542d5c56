"""Excel and OpenDocument workbooks."""

import csv
import io
from dataclasses import replace
from pathlib import Path

from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.formats.delimited import parse_lines
from mvcpipe.io.formats.merged_cells import fill_merged_cells, read_merged_ranges
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.vector_columns import split_text_vectors
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.messages import quote_names
from mvcpipe.io.table import Table


def parse_workbook(path: Path, request: ParseRequest) -> list[Table]:
    """Return one table per sheet. A sheet may have titles and blank rows, so it is parsed as text."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as workbook:
        if request.selector not in (None, *workbook.sheet_names):
            sheet_list = quote_names(workbook.sheet_names, 12)
            raise InputError(f"{path} has no sheet {request.selector!r}. It has {sheet_list}.")
        visible_names = [
            sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
        ]
        sheet_names = [request.selector] if request.selector else visible_names
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in sheet_names]
    sheets = [sheet for sheet in sheets if sheet.height]
    is_single_sheet = len(sheets) == 1 and not request.selector
    tables = []
    for sheet in sheets:
        source, name = (str(path), request.name) if is_single_sheet else (f"{path}:{sheet.name}", sheet.name)
        check_value_count(source, (sheet.total_height, sheet.total_width))
        rows = sheet.to_python(skip_empty_area=False)
        fill_merged_cells(rows, read_merged_ranges(sheet, path))
        lines = io.StringIO()
        csv.writer(lines, delimiter="\t", lineterminator="\n").writerows(map(format_values, rows))
        lines.seek(0)
        is_documentation = len(sheets) > 1 and all(isinstance(value, str) for row in rows for value in row)
        try:
            table = parse_lines(lines, source, replace(request, name=name), "\t")
        except InputError:
            if not is_documentation:
                raise
        else:
            tables += (
                split_text_vectors(table, request.text_columns) if request.purpose == "views" else [table]
            )
    return tables
