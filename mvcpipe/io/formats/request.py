"""The arguments that every parser takes besides the path."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

type Purpose = Literal["views", "labels", "annotations"]


@dataclass(frozen=True)
class ParseRequest:
    name: str
    """The file's name without its suffixes."""
    selector: str | None = None
    """The text after the colon in `file.h5ad:counts`."""
    text_columns: frozenset[str] = frozenset()
    """The columns that an option names. They need not be numeric."""
    purpose: Purpose = "views"
    """For labels and annotations, no column needs to be numeric."""

    def list_text_columns(self, column_names: Iterable[str]) -> frozenset[str]:
        """Return the columns of a data frame that need not be numeric."""
        return frozenset(column_names) if self.purpose == "annotations" else self.text_columns
