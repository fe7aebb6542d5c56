"""Converts the objects of rdata's parser to arrays and data frames.

rdata's own converter discards names, dates and duplicate columns, and fails on attributes that it does not
expect. This one reads only the attributes that describe data.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvcpipe.data.strings import format_values
from mvcpipe.io.limits import check_axis_lengths

ATOMIC_TYPES = ("LGL", "INT", "REAL", "CPLX", "STR")

# The Matrix package names a class by its value type, its structure and its storage.
_MATRIX_CLASS_PATTERN = re.compile(r"[dlni](?P<structure>[gst])(?P<storage>[CRT]|(?<=g)e)Matrix")
_TIME_UNIT_BY_CLASS = {"Date": "D", "POSIXct": "s"}
_LATIN_1_FLAG, _UTF_8_FLAG = 4, 8  # in the header of an R string


@dataclass(frozen=True, eq=False)
class RObject:
    """A node of rdata's syntax tree. Its attributes and items are converted only on access."""

    node: Any
    encoding: str
    """The encoding of the strings that declare none."""

    @property
    def type_name(self) -> str:
        return str(self.node.info.type.name)

    @cached_property
    def attributes(self) -> dict[str, RObject]:
        return dict(self._wrap(self.node.attributes).iterate_pairs()) if self.node.attributes else {}

    @property
    def classes(self) -> list[str]:
        return self.get_strings("class") or []

    def get_strings(self, attribute_name: str) -> list[str] | None:
        attribute = self.attributes.get(attribute_name)
        return attribute.to_strings() if attribute else None

    def iterate_pairs(self) -> Iterator[tuple[str, RObject]]:
        """Yield the names and values of a pairlist."""
        pair = self
        while pair.type_name == "LIST":
            name = self._decode(self._wrap(pair.node.tag).node.value) if pair.node.tag else None
            yield name or "", self._wrap(pair.node.value[0])
            pair = self._wrap(pair.node.value[1])

    def list_items(self) -> list[RObject]:
        return list(map(self._wrap, self.node.value))

    def list_axis_names(self, attribute_name: str = "dimnames") -> list[list[str] | None]:
        """Return the row names and the column names of a matrix."""
        attribute = self.attributes.get(attribute_name)
        return [item.to_strings() for item in attribute.list_items()] if attribute else [None, None]

    def to_strings(self) -> list[str] | None:
        return format_values(self.to_array()) if self.type_name in ATOMIC_TYPES else None

    def to_array(self) -> np.ndarray:
        """Convert an atomic vector or array. A factor gives its levels, and a date a datetime."""
        values = self.node.value
        if self.type_name == "STR":
            values = np.array(list(map(self._decode, values)), object)
        elif "factor" in self.classes:
            values = np.array([None, *self.attributes["levels"].to_array()], object)[np.ma.filled(values, 0)]
        elif "integer64" in self.classes:  # bit64 stores integers in the bits of doubles
            values = np.ma.masked_equal(np.asarray(values, np.float64).view(np.int64), np.iinfo(np.int64).min)
        if isinstance(values, np.ma.MaskedArray):
            values = values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values.data
        if time_unit := next(filter(None, map(_TIME_UNIT_BY_CLASS.get, self.classes)), None):
            times = pd.to_datetime(values, unit=time_unit)
            values = np.array(times.date if time_unit == "D" else times, object)
        shape = self.attributes["dim"].to_array() if "dim" in self.attributes else -1
        return np.reshape(values, shape, order="F")

    def to_matrix(self, source: str) -> Any:
        """Convert an object of the Matrix package. Return None for any other S4 class."""
        if not self.classes or not (match := _MATRIX_CLASS_PATTERN.fullmatch(self.classes[0])):
            return None
        slots = {
            name: slot.to_array() for name, slot in self.attributes.items() if slot.type_name in ATOMIC_TYPES
        }
        shape = tuple(slots["Dim"].tolist())
        check_axis_lengths(source, shape)
        if match["storage"] == "e":
            return slots["x"].reshape(shape, order="F")
        indices = slots["j" if match["storage"] == "R" else "i"]
        values = slots["x"] if "x" in slots else np.ones(len(indices))  # a pattern matrix stores no values
        if match["storage"] == "T":
            x = sparse.coo_array((values, (indices, slots["j"])), shape)
        else:
            array_type = sparse.csr_array if match["storage"] == "R" else sparse.csc_array
            x = array_type((values, indices, slots["p"]), shape)
            x.check_format()
        if match["structure"] == "s":  # only one triangle is stored
            return x + sparse.triu(x, 1).T + sparse.tril(x, -1).T
        return x + sparse.eye_array(shape[0]) if self.get_strings("diag") == ["U"] else x

    def to_data_frame(self) -> pd.DataFrame:
        row_names = self.attributes["row.names"].to_array()
        is_automatic = len(row_names) == 2 and pd.isna(row_names[0])  # stored as NA and the row count
        index = pd.RangeIndex(abs(int(row_names[1]))) if is_automatic else pd.Index(row_names)
        columns = list(self._iterate_columns(""))
        frame = pd.DataFrame({number: values for number, (_, values) in enumerate(columns)}, index)
        return frame.set_axis([name for name, _ in columns], axis="columns")

    def _iterate_columns(self, prefix: str) -> Iterator[tuple[str, Any]]:
        """Yield a data frame's columns. A nested data frame or matrix gives several, named as in R."""
        items = self.list_items()
        for name, item in zip(self.get_strings("names") or [""] * len(items), items, strict=True):
            if "data.frame" in item.classes:
                yield from item._iterate_columns(f"{prefix}{name}.")
            elif item.type_name == "VEC" and "POSIXlt" not in item.classes:
                vectors = (x.to_array() if x.type_name in ATOMIC_TYPES else None for x in item.list_items())
                yield prefix + name, np.fromiter(vectors, object)
            elif item.type_name in ATOMIC_TYPES:
                yield from item._iterate_atomic_columns(prefix + name)

    def _iterate_atomic_columns(self, name: str) -> Iterator[tuple[str, Any]]:
        """Factors, dates and survival outcomes are categorical, so that they are never features."""
        values = self.to_array()
        is_annotation = bool({"factor", "Surv", *_TIME_UNIT_BY_CLASS} & set(self.classes))
        matrix = values.reshape(len(values), -1) if len(values) else values[:, None]
        suffixes = (self.list_axis_names()[1] if values.ndim == 2 else None) or range(1, matrix.shape[1] + 1)
        for suffix, column in zip(suffixes, matrix.T, strict=True):
            column_name = name if matrix.shape[1] == 1 else f"{name}.{suffix}"
            yield column_name, pd.Categorical(column) if is_annotation else column

    def _wrap(self, node: Any) -> RObject:
        return RObject(node.referenced_object or node, self.encoding)

    def _decode(self, string_node: Any) -> str | None:
        if string_node.value is None:
            return None
        flags = string_node.info.gp
        encoding = "utf_8" if flags & _UTF_8_FLAG else "latin_1" if flags & _LATIN_1_FLAG else self.encoding
        return str(string_node.value.decode(encoding, "backslashreplace"))
