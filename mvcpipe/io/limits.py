"""Size limits, which reject an input before it exhausts memory. docs/files.md lists them."""

import math

from mvcpipe.errors import InputError

MAX_FILE_BYTES = 2**35
MAX_VALUE_COUNT = 2**31
MAX_AXIS_LENGTH = 20_000_000
MAX_LINE_LENGTH = 2**26
MAX_VIEW_COUNT = 64
MAX_ANNOTATION_COUNT = 10_000


def check_value_count(source: str, shape: tuple[int, ...]) -> None:
    if (value_count := math.prod(shape)) > MAX_VALUE_COUNT:
        raise InputError(f"{source} has {value_count:,} values. The limit is {MAX_VALUE_COUNT:,} per view.")


def check_axis_lengths(source: str, shape: tuple[int, ...]) -> None:
    if max(shape) > MAX_AXIS_LENGTH:
        raise InputError(f"{source} has {max(shape):,} rows or columns. The limit is {MAX_AXIS_LENGTH:,}.")


def check_view_count(view_count: int) -> None:
    if view_count > MAX_VIEW_COUNT:
        raise InputError(f"Too many views: the limit is {MAX_VIEW_COUNT}.")
