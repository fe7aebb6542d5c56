"""Infers the values that do not mean what they say: missing-value codes, blanks and an empty triangle."""

import numpy as np

from mvcpipe.data.modality_inference import has_long_tail
from mvcpipe.data.strings import format_values
from mvcpipe.data.value_rules import is_triangular
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.messages import join_names, quote_names

_LONG_CODES = [
    *(int(str(digit) * length) for digit in (7, 8, 9) for length in range(3, 10)),
    *(997, 998, 9997, 9998, 999.9, 999.99, 9999.9, 9999.99),
]
_SHORT_CODES = [9, 77, 88, 97, 98, 99, 99.9, 99.99]
_CODES = np.array(
    [*_LONG_CODES, *_SHORT_CODES, *(-code for code in (*_LONG_CODES, *_SHORT_CODES)), -8, -7, -1]
)
"""The conventions of surveys, laboratories and instruments. Each is a code only where it is an outlier."""
_MIN_LONG_CODE = 777  # a measurement rarely equals such a number even once
_MIN_CODE_COUNT = 3  # the occurrences that make a shorter code improbable as a measurement
_MIN_SCALE_VALUE_COUNT = 10  # among fewer distinct values, -1 is a level, as in -1, 0, 1
_MIN_UNNAMED_GRAPH_SIZE = 10  # as for a symmetric matrix
_MIN_BLANK_FRACTION = 0.1  # fewer blanks are as plausible as failed measurements
_MIN_COUNT_FEATURE_COUNT = 10  # a few skewed integer columns may be prices or laboratory values
_MAX_COUNT_THRESHOLD = 10  # read counters omit the counts below a threshold of up to about this
_SUBSAMPLE_VALUE_COUNT = 2_000_000


def infer_value_rules(view: TableDraft, may_be_counts: bool) -> None:
    """Set the `value_rules` of an oriented view. `may_be_counts` is False if the user's kind rules it out."""
    if not (view.is_dense and view.is_matrix):
        return
    x = view.select_values()
    if has_empty_triangle(view):
        view.update_rules(is_triangular=True)
        view.add_note("it has one triangle of a symmetric matrix, which was mirrored")
    elif view.columns_are_samples:
        return
    elif may_be_counts and _has_blanks_for_zeros(x):
        view.update_rules(blanks_are_zeros=True)
        view.add_note(
            "read the blanks as 0, as it contains counts and no 0. "
            "If they are missing, pass --kind measurements"
        )
    elif x.dtype.kind != "b" and x.dtype.itemsize > 1:  # a byte is a pixel or a flag
        _infer_missing_codes(view, x)


def has_empty_triangle(view: TableDraft) -> bool:
    is_square = view.is_dense and view.shape == (view.shape[0],) * 2
    is_graph_sized = view.columns_are_samples or view.shape[0] >= _MIN_UNNAMED_GRAPH_SIZE
    return is_square and is_graph_sized and is_triangular(view.select_values())


def _has_blanks_for_zeros(x: np.ndarray) -> bool:
    """True for counts, proportions or presence marks that have many blanks, and no 0."""
    if x.dtype.kind != "f" or not np.isnan(x[:: 1 + x.size // _SUBSAMPLE_VALUE_COUNT]).any():
        return False
    if not np.fmin.reduce(x, axis=None) > 0:
        return False
    x = x[:: 1 + x.size // _SUBSAMPLE_VALUE_COUNT]
    x = x[~np.isnan(x).all(1)]
    observed_mask = ~np.isnan(x)
    values = x[observed_mask]
    if len(values) >= (1 - _MIN_BLANK_FRACTION) * x.size:
        return False
    totals = np.nansum(x, 1)
    if values.max() == values.min() == 1 or (len(x) > 2 and np.allclose(totals, totals[0], rtol=1e-3)):
        return True
    if x.shape[1] < _MIN_COUNT_FEATURE_COUNT or (values % 1).any():
        return False
    if values.min() > _MAX_COUNT_THRESHOLD or not has_long_tail(values):
        return False
    # Grades and ages are neither overdispersed nor mostly 1.
    columns = x[:, observed_mask.any(0)]
    means = np.nanmean(columns, 0)
    return bool(np.mean((np.nanvar(columns, 0) > 2 * means) | (means < 2)) > 0.7)


def _infer_missing_codes(view: TableDraft, x: np.ndarray) -> None:
    minima, maxima = np.fmin.reduce(x), np.fmax.reduce(x)
    codes = _CODES.astype(np.result_type(x.dtype, np.float32))
    candidate_indices = np.flatnonzero(np.isin(minima, codes[codes < 0]) | np.isin(maxima, codes[codes > 0]))
    ordinary_extremes = np.concatenate([extremes[~np.isin(extremes, codes)] for extremes in (minima, maxima)])
    counts_by_code: dict[float, dict[int, int]] = {}
    for index in candidate_indices.tolist():
        for code, count in _count_outlying_codes(x[:, index], codes).items():
            counts_by_code.setdefault(code, {})[index] = count

    missing_codes, coded_indices = [], set()
    for code, count_by_column in sorted(counts_by_code.items()):
        # Among thousands of counts, some column's maximum is 99 by chance. Then others' are near it.
        neighbour_count = np.count_nonzero(abs(ordinary_extremes - code) < abs(code) / 2)
        min_count = 1 if abs(code) >= _MIN_LONG_CODE or code <= -99 else _MIN_CODE_COUNT
        if sum(count_by_column.values()) >= min_count + neighbour_count:
            missing_codes.append(code)
            coded_indices |= set(count_by_column)
    if not missing_codes:
        return
    is_exempt = np.any(
        [(minima <= code + abs(code) / 2) & (maxima >= code - abs(code) / 2) for code in missing_codes], 0
    )
    column_names = view.list_column_names()
    exempt_names = [column_names[index] for index in np.flatnonzero(is_exempt) if index not in coded_indices]
    view.update_rules(missing_codes=missing_codes, code_exempt_columns=exempt_names)
    view.add_note(
        f"read {join_names(format_values(missing_codes))} as missing, being far from the other values of "
        f"{quote_names([column_names[index] for index in sorted(coded_indices)])}"
    )


def _count_outlying_codes(column: np.ndarray, codes: np.ndarray) -> dict[float, int]:
    """Return the number of occurrences of each of `codes` that is outside the column's distribution."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    is_code = np.isin(values, codes)
    ordinary_values = values[~is_code].astype(float)
    if len(ordinary_values) < 2:
        return {}
    low, high = ordinary_values[0], ordinary_values[-1]
    count_by_code = {}
    for value, count in zip(values[is_code], counts[is_code], strict=True):
        code = round(float(value), 2)
        gap = max(low - code, code - high)
        if code == -1:
            is_continuation = low == 0 and not (ordinary_values % 1).any() and count <= counts[values == 0][0]
            is_outlier = low >= 0 and len(ordinary_values) >= _MIN_SCALE_VALUE_COUNT and not is_continuation
            is_outlier = is_outlier and values[0] == -1 and 2 * count < counts.sum()
        elif code < 0:
            is_outlier = gap >= high - low or (low >= 0 and gap > 0)
        else:
            # A repeated value just above the others is an instrument's limit.
            is_spike = code >= _MIN_LONG_CODE and count >= _MIN_CODE_COUNT and gap > code / 10
            is_outlier = gap >= high - low or is_spike
        if is_outlier:
            count_by_code[code] = int(count)
    return count_by_code
