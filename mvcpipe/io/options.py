"""The options of `read_views` and `read_like`, normalised to lists."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mvcpipe.errors import InputError

type PerViewOption = str | Sequence[str | None] | None

AUTO = "auto"
"""The value of a per-view option that requests inference."""
COMBINE_CHOICES = ("samples", "views")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    id_columns: list[str] = field(default_factory=list)
    dropped_names: list[str] = field(default_factory=list)
    """Columns or views."""
    categorical_columns: list[str] = field(default_factory=list)
    label_column: str | None = None
    batch_columns: list[str] = field(default_factory=list)
    orientations: list[str] = field(default_factory=lambda: [AUTO])
    """One value for all views, or one per view. So is `kinds`."""
    kinds: list[str] = field(default_factory=lambda: [AUTO])
    combine: str | None = None
    """What files with the same features are: one of `COMBINE_CHOICES`, or None to infer it."""

    @property
    def excluded_columns(self) -> frozenset[str]:
        """The columns that an option excludes from the features."""
        return frozenset([*self.dropped_names, *to_list(self.label_column), *self.batch_columns])


def to_list(option: Any) -> list[Any]:
    if option is None:
        return []
    return [option] if isinstance(option, str | os.PathLike) else list(option)


def parse_combine_option(option: str | None) -> str | None:
    if option not in (None, *COMBINE_CHOICES):
        raise InputError(f"combine must be {' or '.join(COMBINE_CHOICES)}, not {option!r}.")
    return option


def parse_per_view_option(option: PerViewOption, choices: Sequence[str], option_name: str) -> list[str]:
    values = [value or AUTO for value in to_list(option)] or [AUTO]
    if invalid_values := [value for value in values if value not in (*choices, AUTO)]:
        raise InputError(
            f"The {option_name} must be {', '.join(choices)} or auto, not {invalid_values[0]!r}."
        )
    return values
