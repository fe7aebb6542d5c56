"""The conditions of --where. They are parsed, and never evaluated as code."""

import csv
import math
import operator
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mvcpipe.data.dataset import Dataset
from mvcpipe.data.modality import MODALITIES
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.inference.names import get_natural_sort_key
from mvcpipe.io.messages import quote_names

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NEGATIONS = ("!=", "not in")
_NAME = r"""\s*("[^"]+"|'[^']+'|[^<>=!]+?)"""
_COMPARISON_PATTERN = re.compile(rf"{_NAME}\s*(<=|>=|==|!=|<|>|=)\s*([^\s<>=].*?)\s*")
_MEMBERSHIP_PATTERN = re.compile(rf"{_NAME}\s+(not in|in)\s+(\S.*?)\s*")
_BOOLEAN_NAMES = ("true", "false")


@dataclass(frozen=True)
class Condition:
    text: str
    column_name: str
    operator: str
    values: list[str]

    def create_error(self, reason: str) -> InputError:
        return InputError(f"--where {self.text!r}: {reason}")


def parse_condition(text: str) -> Condition:
    if match := _COMPARISON_PATTERN.fullmatch(text):
        values = [_unquote(match[3])]
    elif match := _MEMBERSHIP_PATTERN.fullmatch(text):
        value_list = re.sub(r"^\[(.*)\]$|^\((.*)\)$", r"\1\2", match[3])
        quote = "'" if value_list.startswith("'") else '"'
        values = [
            value.strip() for value in next(csv.reader([value_list], quotechar=quote, skipinitialspace=True))
        ]
    else:
        raise InputError(
            f"--where {text!r} is not a condition. Write an annotation, one of < <= > >= == != or 'in', and "
            "a value, in quotes for the shell: 'mito_fraction<0.1', 'donor!=A' or 'cluster in 0,2'."
        )
    return Condition(text, _unquote(match[1]), match[2], values)


def filter_samples(data: Dataset, conditions: list[Condition], *, are_new_samples: bool = False) -> Dataset:
    """Keep the samples that meet all `conditions`. A missing value meets none.

    New samples, for a fitted model, may lack a value that a condition names, and keep all graph columns.
    """
    if not conditions:
        return data
    kept_mask, notes = np.ones(len(data), bool), list(data.notes)
    for condition in conditions:
        column = _get_column(data, condition)
        is_met = _test_column(column, condition, are_new_samples) & column.notna().to_numpy()
        if not (kept_mask & is_met).any():
            scope = (
                "no sample meets it" if kept_mask.all() else "no sample meets it and the earlier conditions"
            )
            raise condition.create_error(f"{scope}. {_describe_values(column[kept_mask])}")
        missing_count = column[kept_mask].isna().sum()
        notes.append(
            f"Kept {(kept_mask & is_met).sum():,} of {kept_mask.sum():,} samples, where {condition.text}"
            + (f"; {missing_count:,} of the others have no value." if missing_count else ".")
        )
        kept_mask &= is_met
    return replace(
        data if kept_mask.all() else _select_samples(data, kept_mask, are_new_samples), notes=notes
    )


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _get_column(data: Dataset, condition: Condition) -> pd.Series:
    name = condition.column_name
    if data.annotations is not None and name in data.annotations:
        return data.annotations[name]
    if any(name in (feature_names or ()) for feature_names in data.features):
        raise condition.create_error(f"{name!r} is a feature. To make it an annotation, pass it to --drop.")
    known_names = [] if data.annotations is None else list(map(str, data.annotations.columns))
    if name == "mito_fraction" and "total_counts" in known_names:
        raise condition.create_error(
            "no gene is named as mitochondrial, such as MT-CO1. Omit this condition."
        )
    raise condition.create_error(
        f"no annotation is named {name!r}. The annotations are: {quote_names(known_names, 20) or 'none'}."
    )


def _test_column(column: pd.Series, condition: Condition, allows_absent_values: bool) -> np.ndarray:
    if column.dtype.kind in "iuf":
        numbers = [_parse_number(value, condition) for value in condition.values]
        values = column.to_numpy(float, na_value=np.nan)
        if column.dtype == np.float32:  # 0.1 must equal the stored 0.1
            numbers = np.array(numbers, np.float32).tolist()
        if condition.operator in _ORDERINGS:
            return _ORDERINGS[condition.operator](values, numbers[0])
        return np.isin(values, numbers, invert=condition.operator in _NEGATIONS)

    if condition.operator in _ORDERINGS:
        raise condition.create_error(
            f"{condition.operator} needs numbers, but {column.name!r} is text. {_describe_values(column)}"
        )
    tokens, expected_tokens = format_values(column), condition.values
    levels = set(tokens) - {""}
    if {level.lower() for level in levels} <= set(_BOOLEAN_NAMES):
        tokens, expected_tokens = ([token.lower() for token in entry] for entry in (tokens, expected_tokens))
        levels = set(_BOOLEAN_NAMES)
    if not allows_absent_values and (absent_values := [v for v in expected_tokens if v not in levels]):
        raise condition.create_error(
            f"no sample has the value {absent_values[0]!r}. {_describe_values(column)}"
        )
    return pd.Index(tokens, dtype=object).isin(expected_tokens) != (condition.operator in _NEGATIONS)


def _parse_number(text: str, condition: Condition) -> float:
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise condition.create_error(
            f"{condition.column_name!r} is numeric, but {text!r} is not a number. "
            "Repeat --where for several conditions, and use 'in' for a list of values."
        )
    return number


def _describe_values(column: pd.Series) -> str:
    if column.dtype.kind in "iuf" and column.notna().any():
        return f"Its values range from {column.min():g} to {column.max():g}."
    levels = sorted(set(format_values(column)) - {""}, key=get_natural_sort_key)
    return f"Its values are: {quote_names(levels, 12) or 'all missing'}."


def _select_samples(data: Dataset, kept_mask: np.ndarray, are_new_samples: bool) -> Dataset:
    """Samples without IDs get their row numbers in the input, so that results can be traced to it."""
    rows = np.flatnonzero(kept_mask)
    ids = [data.samples[row] if data.samples else str(row + 1) for row in rows]
    views, features = list(data.views), list(data.features)
    for index, (x, kind) in enumerate(zip(data.views, data.kinds, strict=True)):
        if x is not None:
            views[index] = x[rows]
            if kind and MODALITIES[kind].columns_are_samples and not are_new_samples:
                views[index], features[index] = views[index][:, rows], ids
    annotations = None if data.annotations is None else data.annotations.iloc[rows].set_axis(ids)
    labels = None if data.labels is None else _renumber_labels(data.labels[rows])
    return replace(data, views=views, features=features, samples=ids, labels=labels, annotations=annotations)


def _renumber_labels(labels: np.ndarray) -> np.ndarray | None:
    """Return None for a single class, such as the one cluster of an earlier run that was selected."""
    classes = np.unique(labels[labels >= 0])
    return np.where(labels < 0, -1, np.searchsorted(classes, labels)) if len(classes) > 1 else None
