"""Fragments of the reader's notes and error messages."""

from collections.abc import Sequence

ORIENTATION_HINT = (
    "Set the sample axis with --orientation rows or --orientation columns (in Python: orientation=)."
)


def join_names(names: Sequence[str], max_count: int = 6) -> str:
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def quote_names(names: Sequence[str], max_count: int = 6) -> str:
    return join_names([repr(name) for name in names], max_count)
