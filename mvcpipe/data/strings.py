"""Formats IDs, column names and batch names, so that the numbers 1 and 1.0 give the same string."""

from typing import Any


def format_value(value: Any) -> str:
    """Format 3.0 as '3', and a missing value as ''."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    import pandas as pd  # imported late, as a fit on arrays does not need pandas

    if pd.isna(value) is True:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def format_values(values: Any) -> list[str]:
    python_values = values.tolist() if hasattr(values, "tolist") else values
    return [value if type(value) is str else format_value(value) for value in python_values]
