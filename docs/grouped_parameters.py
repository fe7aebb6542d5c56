"""A Griffe extension for numpydoc entries such as `a, b`, for which Griffe shows only the default of `a`."""

from itertools import groupby
from typing import Any

import griffe


class GroupedParameters(griffe.Extension):
    """Keeps such an entry as one item, with each parameter's own default."""

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        for section in obj.docstring.parsed if obj.docstring else ():
            if section.kind is griffe.DocstringSectionKind.parameters:
                groups = groupby(section.value, lambda entry: entry.description)
                section.value = [_merge_entries(list(entries), obj.parameters) for _, entries in groups]


def _merge_entries(
    entries: list[griffe.DocstringParameter], signature: griffe.Parameters
) -> griffe.DocstringParameter:
    merged_entry, *other_entries = entries
    if other_entries:
        merged_entry.value = ", ".join(str(signature[entry.name].default) for entry in entries)
        merged_entry.annotation = ", ".join(
            dict.fromkeys(str(signature[entry.name].annotation) for entry in entries)
        )
        merged_entry.name = ", ".join(entry.name for entry in entries)
    return merged_entry
