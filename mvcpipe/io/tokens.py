"""Classifies and parses tokens. A token is the text of one field of a table."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

MISSING_TOKENS = frozenset(
    {"", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "-nan", "NAN", "NULL", "null"}
    | {"None", "?", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "'--"}
    # TCGA's clinical tables
    | {
        f"[{reason}]"
        for reason in ("Not Available", "Not Applicable", "Not Evaluated", "Unknown", "Discrepancy")
    }
    | {"[Not Reported]", "[Pending]", "Not Available", "not available", "Not Reported", "not reported"}
)
MISSING_NUMBER_TOKENS = MISSING_TOKENS | {".", "--", "missing", "Missing", "unknown", "Unknown"}
"""Missing in a numeric column. In a text column, the additional tokens may be class names."""
BOOLEAN_VALUES = {"true": 1.0, "false": 0.0}
TYPE_INFERENCE_ROW_COUNT = 200
"""The number of leading rows from which a column's type is inferred."""

_MAX_STRAY_TEXT_FRACTION = 0.1  # more text than this is not an exception in a numeric column
_DOTTED_DATE_PATTERN = r"\d+\.\d\d?\.\d"  # a group of thousands has three digits
_NUMBER_PATTERN = re.compile(
    rf"(?i)(?!{_DOTTED_DATE_PATTERN})[+−-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)|true|false"
)
_FORMATTED_NUMBER_PATTERN = re.compile(r"-?[$€£]?\s?-?\d{1,3}([\s'’,.]?\d{3})*([.,]\d+)?\s?[%$€£]?")
_INTEGER_PATTERN = re.compile(r"-?\d+")
_PLATE_WELL_PATTERN = re.compile(r"[A-P]([01]?\d|2[0-4])")
_DIGIT_STRING_PATTERN = re.compile(r"0\d+|\d{16,}")


def is_number(token: str) -> bool:
    return bool(_NUMBER_PATTERN.fullmatch(token))


def is_text(token: str) -> bool:
    return token not in MISSING_NUMBER_TOKENS and not is_number(token)


def are_integers(tokens: Iterable[str]) -> bool:
    return all(map(_INTEGER_PATTERN.fullmatch, tokens))


def are_mostly_numbers(tokens: Sequence[str] | np.ndarray) -> bool:
    """'1 200' and '5%' count as numbers, so that their column raises an error instead of being excluded."""
    if all(map(_NUMBER_PATTERN.fullmatch, tokens)):
        return True
    observed_tokens = [token for token in tokens if token not in MISSING_NUMBER_TOKENS]
    number_count = sum(
        is_number(token) or bool(_FORMATTED_NUMBER_PATTERN.fullmatch(token)) for token in observed_tokens
    )
    return 2 * number_count >= len(observed_tokens)


def has_digit_strings(tokens: list[str]) -> bool:
    """True if conversion to float would lose digits: leading zeros, or those beyond its precision."""
    return any(map(_DIGIT_STRING_PATTERN.fullmatch, tokens))


def are_plate_wells(tokens: list[str]) -> bool:
    """True for wells from A1 to P24 that span more than one row of the plate."""
    return all(map(_PLATE_WELL_PATTERN.fullmatch, tokens)) and len({token[0] for token in tokens}) > 1


def are_consecutive_integers(tokens: list[str]) -> bool:
    return are_integers(tokens) and all(int(left) + 1 == int(right) for left, right in pairwise(tokens))


def find_stray_text(tokens: np.ndarray) -> np.ndarray | None:
    """Return the mask of the few tokens of text in a column of numbers, or None for any other column."""
    leading_tokens = [token or "" for token in tokens[:TYPE_INFERENCE_ROW_COUNT]]
    if not are_mostly_numbers(leading_tokens) or has_digit_strings(leading_tokens):
        return None
    column = pd.Series(tokens, dtype=object)
    is_observed = column.notna() & ~column.isin(MISSING_NUMBER_TOKENS)
    is_stray = is_observed & pd.to_numeric(column, errors="coerce").isna()
    has_few_strays = 0 < is_stray.sum() <= _MAX_STRAY_TEXT_FRACTION * is_observed.sum()
    return is_stray.to_numpy() if has_few_strays else None


def parse_tokens(tokens: np.ndarray) -> np.ndarray:
    """Return numbers and NaN if every token is a number or missing; otherwise strings and None."""
    column = pd.Series(tokens, dtype=object)
    if not has_digit_strings(column[:TYPE_INFERENCE_ROW_COUNT].dropna().tolist()):
        try:
            return pd.to_numeric(column.mask(column.isin(MISSING_NUMBER_TOKENS))).to_numpy()
        except ValueError:
            pass
    return np.where(column.isin(MISSING_TOKENS), None, tokens)  # type: ignore[call-overload]
