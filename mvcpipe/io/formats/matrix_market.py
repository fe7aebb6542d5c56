"""Matrix Market files, with the sidecar files that name their barcodes and features."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

from mvcpipe.data.modality import ATAC, RNA
from mvcpipe.errors import InputError
from mvcpipe.io.formats import cell_ranger
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.text_file import open_lines, split_lines, strip_compression_suffix
from mvcpipe.io.limits import check_axis_lengths, check_value_count
from mvcpipe.io.messages import join_names
from mvcpipe.io.table import Table
from mvcpipe.io.tokens import are_integers, are_mostly_numbers

type Axis = Literal["barcodes", "features"]
type Rows = list[list[str]]

_AXIS_BY_WORD: dict[str, Axis] = {
    "barcodes": "barcodes",
    "barcode": "barcodes",
    "cols": "barcodes",
    "colnames": "barcodes",
    "cellnames": "barcodes",
    "features": "features",  # before "genes", which it replaced
    "genes": "features",
    "peaks": "features",
    "rows": "features",
    "rownames": "features",
    "genenames": "features",
}
_GENERIC_WORDS = {"matrix", "mtx", "count", "counts", "names", "ids", "cell", "tsv", "txt", "csv", "bed"}
_SIDECAR_SUFFIXES = (".tsv", ".txt", ".csv", ".bed", ".mtx_cols", ".mtx_rows")
_GEO_SERIES_PATTERN = re.compile(r"gse\d+")


def is_matrix_market(path: Path) -> bool:
    return strip_compression_suffix(path).suffix.lower() == ".mtx"


def parse_matrix_market(path: Path, request: ParseRequest) -> list[Table]:
    from scipy import io

    row_count, column_count, entry_count, *_ = io.mminfo(path)
    check_value_count(str(path), (entry_count,))
    check_axis_lengths(str(path), (row_count, column_count))
    x = io.mmread(path, spmatrix=False)
    barcode_rows = _read_sidecar(path, "barcodes", (column_count, row_count))
    # Cell Ranger's layout is features × barcodes, which decides for a square matrix.
    is_transposed = len(barcode_rows) == column_count
    feature_counts = (row_count if is_transposed else column_count,) if barcode_rows else x.shape
    feature_rows = _read_sidecar(path, "features", feature_counts)
    if not barcode_rows and not feature_rows:
        return [
            cell_ranger.apply_selector(Table.from_array(request.name, str(path), x), request.selector, path)
        ]

    if is_transposed or (not barcode_rows and len(feature_rows) == row_count):
        x = x.T
    assay = RNA.name if feature_rows else None
    if feature_rows and _is_interval(feature_rows[-1]):
        feature_rows, assay = [[f"{row[0]}:{row[1]}-{row[2]}"] for row in feature_rows], ATAC.name
    name = request.name.removesuffix("matrix").strip("_-.") or path.resolve().parent.name
    barcodes = [row[0] for row in barcode_rows] or None
    feature_columns = list(zip(*feature_rows, strict=True))[:3]
    table = replace(cell_ranger.build_table(name, str(path), x, barcodes, *feature_columns), assay=assay)
    return [cell_ranger.apply_selector(table, request.selector, path)]


def find_sidecar_files(path: Path) -> list[Path]:
    """Return the files beside a Matrix Market file that may name its barcodes or features."""
    if not is_matrix_market(path) or not path.is_file():
        return []
    return [*_rank_sidecars(path, "barcodes"), *_rank_sidecars(path, "features")]


def _rank_sidecars(path: Path, axis: Axis) -> dict[Path, tuple[int, int]]:
    """Rank the files whose name has a word for `axis`, and no word that the name of the matrix lacks.

    So GSM1_barcodes.tsv belongs to GSM1_ctrl.mtx, and not to GSM2_stim.mtx. GEO also has one feature file for
    a whole series, whose name is arbitrary. The lowest rank is the most specific name.
    """
    matrix_words, ranks = set(_split_words(path)), {}
    for candidate in sorted(path.parent.iterdir()):
        words = _split_words(candidate)
        axis_word = next((word for word in reversed(words) if word in _AXIS_BY_WORD), "")
        suffix = strip_compression_suffix(candidate).suffix.lower()
        if _AXIS_BY_WORD.get(axis_word) != axis or suffix not in _SIDECAR_SUFFIXES or not candidate.is_file():
            continue
        words.remove(axis_word)
        is_series_file = axis == "features" and any(map(_GEO_SERIES_PATTERN.fullmatch, words))
        if (set(words) <= matrix_words or is_series_file) and _is_name_list(candidate):
            difference_count = len(matrix_words.symmetric_difference(words))
            ranks[candidate] = (difference_count, list(_AXIS_BY_WORD).index(axis_word))
    return ranks


def _read_sidecar(path: Path, axis: Axis, axis_lengths: tuple[int, ...]) -> Rows:
    """Return the rows of the most specific sidecar that has one of `axis_lengths`, without its header."""
    ranks = _rank_sidecars(path, axis)
    for rank in sorted(set(ranks.values())):
        rows_by_path = {sidecar: _read_rows(sidecar) for sidecar in ranks if ranks[sidecar] == rank}
        matches = {
            sidecar: rows if len(rows) in axis_lengths else rows[1:]
            for sidecar, rows in rows_by_path.items()
            if len(rows) in axis_lengths or len(rows) - 1 in axis_lengths
        }
        if matches:
            rows, *alternatives = matches.values()
            if any(alternative != rows for alternative in alternatives):
                file_names = join_names([sidecar.name for sidecar in matches])
                raise InputError(
                    f"The {axis} of {path} could be any of {file_names}. Keep one in its directory."
                )
            return rows
        if rank[0] == 0:
            sidecar, rows = rows_by_path.popitem()
            lengths = " or ".join(f"{length:,}" for length in axis_lengths)
            raise InputError(f"{sidecar} has {len(rows):,} names, but {path} has {lengths} {axis}.")
    return []


def _split_words(path: Path) -> list[str]:
    words = re.findall(r"[^\W_]+", strip_compression_suffix(path).name.lower())
    return [word for word in words if word not in _GENERIC_WORDS]


def _read_rows(path: Path, max_count: int | None = None) -> Rows:
    separator = "," if strip_compression_suffix(path).suffix.lower() == ".csv" else "\t"
    with open_lines(path) as lines:
        data_lines = (line for line in lines if line.strip() and not line.startswith("#"))
        rows = list(islice(split_lines(data_lines, separator), max_count))
    has_row_numbers = (
        len(rows) > 1 and len(rows[1]) > 1 and rows[0][0] in ("", "x") and rows[1][0] in ("0", "1")
    )
    return [row[1:] for row in rows[1:]] if has_row_numbers else rows  # as R and pandas write a vector


def _is_name_list(path: Path) -> bool:
    """False for a numeric table, such as the node features of a graph in features.csv."""
    if not (rows := _read_rows(path, 2)):
        return False
    return len(rows[-1]) == 1 or _is_interval(rows[-1]) or not are_mostly_numbers(rows[-1][1:])


def _is_interval(row: list[str]) -> bool:
    """True for a line of a BED file."""
    return (
        len(row) >= 3
        and bool(re.match(r"(?i)chr|\d\d?$|[xy]$|[a-z]+\d+\.\d$", row[0]))
        and are_integers(row[1:3])
    )
